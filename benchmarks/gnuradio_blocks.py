"""corrflow's blocks inside GNU Radio, beside their own streams.

It needs a Python that imports both: this one, or the one that GNURADIO_PYTHON names.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import GNURADIO_PYTHON, speed_up, table

from corrflow import blocks
from corrflow.interop.gnuradio import wrap
from corrflow.runtime import Flowgraph

CHUNK = 2**16
SECONDS = 0.4  # for each timing
RADIO, AUDIO = 2.4e6, 48e3
MOST_CHUNKS = 1000
LONG_BUFFER = {"buffer_size": 500_000}
CHAIN = """
corrflow: 1
ports: {inputs: {x: blank}, outputs: {y: fewer}}
blocks: {blank: {type: blanker}, fewer: {type: decimate, factor: 8}}
connections: [blank -> fewer]
"""


def jobs(folder):
    random = np.random.default_rng(0)
    real = random.standard_t(3, CHUNK).astype(np.float32)
    noise = random.standard_t(3, 2 * CHUNK).astype(np.float32).view(np.complex64)
    qpsk = np.exp(0.5j * np.pi * (random.integers(0, 4, CHUNK) + 0.5)).astype(np.complex64)
    (folder / "chain.yaml").write_text(CHAIN)
    detector = blocks.CorrentropyMatchedFilter(template=qpsk[:64])
    equalizer = blocks.MEEEqualizer(constellation="qpsk", training=qpsk[:500])
    yield "Correntropy matched filter, complex", detector, RADIO, [noise], {}
    yield "MEE equalizer", equalizer, RADIO, [qpsk + noise / 30], {}
    yield "MCC filter, 32 taps", blocks.MCCFilter(length=32), RADIO, [real, real[::-1].copy()], {}
    yield "KLMS predictor", blocks.KLMSPredictor(), RADIO, [real], {}
    yield "Pitch tracker, 48 kHz", blocks.PitchTracker(), AUDIO, [real], {}
    yield "The same, buffer size 500,000", blocks.PitchTracker(), AUDIO, [real], LONG_BUFFER
    graph = Flowgraph.load(folder / "chain.yaml")
    yield "Flowgraph of a blanker and a decimator", graph, RADIO, [noise], {}
    yield "Blanker, complex", blocks.Blanker(), RADIO, [noise], {}
    yield "Gain, complex", blocks.Gain(gain=2), RADIO, [noise], {}


def own_stream(subject, rate, inputs, chunks):
    stream, started = subject.stream(rate=rate), time.perf_counter()
    for _ in range(chunks):
        stream(*inputs)
    stream.finish()
    return time.perf_counter() - started


def in_gnuradio(subject, rate, inputs, chunks, options):
    """Without a subject, it times the lightest of GNU Radio's own blocks."""
    from gnuradio import blocks as radio
    from gnuradio import gr

    top = gr.top_block()
    if subject is None:
        top.connect(block := radio.multiply_const_cc(2), radio.null_sink(8))
    else:
        block = wrap(subject, inputs[0].dtype, rate=rate, **options)
    with tempfile.TemporaryDirectory() as folder:
        for port, x in enumerate(inputs):
            x.tofile(path := f"{folder}/{port}")
            source = radio.file_source(x.itemsize, path, True)
            top.connect(source, radio.head(x.itemsize, chunks * CHUNK), (block, port))
        started = time.perf_counter()
        top.run()
        return time.perf_counter() - started


def rows(folder):
    for name, subject, rate, inputs, options in jobs(folder):
        own_stream(subject, rate, inputs, 1)
        chunks = max(round(4 * SECONDS / own_stream(subject, rate, inputs, 4)), 2)
        job = subject, rate, inputs, min(chunks, MOST_CHUNKS)
        times = [(own_stream(*job), in_gnuradio(*job, options)) for _ in range(3)]
        own, inside = job[-1] * CHUNK / 1e6 / np.min(times, axis=0)
        yield name, speed_up(own), speed_up(inside), f"{inside / own:.2f}"
    noise = [np.ones(CHUNK, np.complex64)]
    seconds = min(in_gnuradio(None, RADIO, noise, MOST_CHUNKS, {}) for _ in range(3))
    yield "GNU Radio's own Multiply Const", "", speed_up(MOST_CHUNKS * CHUNK / 1e6 / seconds), ""


def has_both(python):
    command = [python, "-c", "import gnuradio.gr, corrflow.runtime"]
    return shutil.which(python) and not subprocess.run(command, capture_output=True).returncode


if __name__ == "__main__":
    if has_both(sys.executable):
        print("\n### Blocks inside GNU Radio\n")
        print(
            "MS/s in single precision, at a sample rate of 2.4 MHz unless one is given. The stream "
            f"is fed {CHUNK:,} samples at a time. In GNU Radio they come from a file source, "
            "through a head."
        )
        with tempfile.TemporaryDirectory() as folder:
            table(["Job", "Own stream", "In GNU Radio", "Ratio"], rows(Path(folder)))
    elif has_both(GNURADIO_PYTHON):
        subprocess.run([GNURADIO_PYTHON, __file__], check=True)
    else:
        print("\n### Blocks inside GNU Radio\n\nNot measured: no Python here imports both.")
