"""`Receiver` beside GNU Radio's blanker, matched filter, symbol sync, equalizer and Costas loop."""

import sys
import time
from pathlib import Path

from harness import heading, race, restart_steadily, row
from peers import gnuradio_link

from corrflow.blocks import Receiver
from corrflow.runtime import Flowgraph

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference.links import POINTS
from reference.radio import link

PEER = "GNU Radio's chain, on all cores"


def streamed(block, x, chunk):
    stream = block.stream(rate=2)
    for first in range(0, len(x), chunk):
        stream(x[first : first + chunk])
    stream.finish()


def compare(job, x, ours, name="qpsk", ratio=2):
    """The rival's time leaves out its start, and the building of its graph."""
    theirs = [None, None]
    if gnuradio_link.has_gnuradio():
        runs = [gnuradio_link.receive(x, POINTS[name], ratio)[1:] for _ in range(2)]
        theirs = list(map(min, zip(*runs, strict=True)))
    row(job, race(ours, repeats=3)[0], PEER, theirs[0])
    started = time.process_time()
    ours()
    return job, time.process_time() - started, "The same, in CPU time", theirs[1]


def array_call(job, name="qpsk", count=250_000, ratio=2, **settings):
    x, sent = link(name, {"qpsk": 18, "16qam": 25}[name], 0, count, ratio=ratio, **settings)
    block = Receiver(symbol_rate=1, constellation=name, preamble=sent[:256])
    times = compare(job, x, lambda: block(x, rate=ratio), name, ratio)
    return block, x, times


if __name__ == "__main__":
    restart_steadily()
    heading("Receiver")
    block, x, times = array_call("QPSK, 500,000 symbols, 1% impulses", count=500_000)
    row(*times)
    graph = Flowgraph()
    graph.add("array_source", "radio", values=x, rate=2)
    graph.add(block, "receiver")
    graph.connect("radio", "receiver")
    compare("The same in a flowgraph", x, graph.run)
    compare("As a stream, 8,192 samples at a time", x, lambda: streamed(block, x, 8192))
    array_call("250,000 symbols, no impulses", share=0)
    array_call("Low-passed impulses", kind="low-passed")
    array_call("5% impulses", share=0.05)
    array_call("16-QAM", "16qam")
    array_call("4 samples a symbol", ratio=4)
    array_call("One burst of 40,000 symbols", count=40_000)
    array_call("One burst of 2,000 symbols", count=2000)
