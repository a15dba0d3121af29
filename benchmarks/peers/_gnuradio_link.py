"""GNU Radio's transmitter and receive chain. The system's Python runs this file, as it has them.

    _gnuradio_link.py send|receive IN OUT SETTINGS

IN and OUT hold complex64 numbers, and SETTINGS is JSON. It prints the elapsed and the CPU time.
"""

import json
import sys
import time

import numpy as np
from gnuradio import blocks, channels, digital, filter, gr

ROLLOFF = 0.35


def pulse(gain, samples_per_symbol):
    return filter.firdes.root_raised_cosine(
        gain, samples_per_symbol, 1, ROLLOFF, 11 * samples_per_symbol + 1
    )


def send(samples_per_symbol, noise, carrier, ppm, echoes):
    """Root-raised-cosine pulses through the channel model."""
    return [
        filter.interp_fir_filter_ccf(
            samples_per_symbol, pulse(samples_per_symbol, samples_per_symbol)
        ),
        channels.channel_model(
            noise, carrier / samples_per_symbol, 1 + ppm * 1e-6, [complex(*e) for e in echoes], 1
        ),
    ]


def blanker(graph, source, level):
    """Zero the samples beyond a level, with the blocks that GNU Radio has for that."""
    power, beyond = blocks.complex_to_mag_squared(), blocks.threshold_ff(level**2, level**2)
    negated, kept = blocks.multiply_const_ff(-1), blocks.add_const_ff(1)
    gate, product = blocks.float_to_complex(), blocks.multiply_cc()
    graph.connect(source, power, beyond, negated, kept, gate, (product, 1))
    graph.connect(source, (product, 0))
    return product


def receive(samples_per_symbol, points, step, loop, clock_loop):
    """Matched filter, Gardner's symbol sync, CMA equalizer and carrier loop."""
    points = np.array([complex(*point) for point in points])
    constellation = digital.constellation_calcdist(
        points.tolist(), [], 4, 1, digital.constellation.NO_NORMALIZATION
    ).base()
    modulus = float(np.mean(abs(points) ** 4))
    chain = [
        filter.fir_filter_ccf(1, pulse(1, samples_per_symbol)),
        digital.symbol_sync_cc(digital.TED_GARDNER, samples_per_symbol, clock_loop, 1, 1, 0.01, 1),
        digital.linear_equalizer(
            11, 1, digital.adaptive_algorithm_cma(constellation, step, 1).base(), True, [], ""
        ),
    ]
    if len(points) == 4:
        return [*chain, digital.costas_loop_cc(loop, 4)]
    # The Costas loop is for PSK. This block has a decision-directed one, on its fifth output.
    scale = blocks.multiply_const_cc(modulus**0.5)
    return [*chain, scale, digital.constellation_receiver_cb(constellation, loop, -0.2, 0.2)]


def main(job, source_path, sink_path, text):
    settings, graph = json.loads(text), gr.top_block()
    source = last = blocks.file_source(gr.sizeof_gr_complex, source_path)
    if level := settings.pop("blanker", None):
        last = blanker(graph, source, level)
    chain = {"send": send, "receive": receive}[job](**settings)
    graph.connect(last, *chain)
    sink, port = blocks.file_sink(gr.sizeof_gr_complex, sink_path), 0
    if isinstance(chain[-1], digital.constellation_receiver_cb):
        for port, size in enumerate([1, 4, 4, 4]):
            graph.connect((chain[-1], port), blocks.null_sink(size))
        port = 4
    graph.connect((chain[-1], port), sink)
    started = time.perf_counter(), time.process_time()
    graph.run()
    print(time.perf_counter() - started[0], time.process_time() - started[1])
    sink.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
