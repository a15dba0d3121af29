"""Blocks that users write: plugins and subgraphs."""

import tempfile
from pathlib import Path

from harness import gnuradio_seconds, heading, race, row

from corrflow.runtime import Flowgraph, use_plugins
from corrflow.runtime.editing.grouping import group
from corrflow.runtime.graph.file import write_graph

PLUGIN = """
from corrflow.runtime import Block, In, Out, Real, kernel, state

class MyGain(Block, elementwise=True, accepts_nan=True):
    gain: float = 1.0

    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        gain = self.gain
        for n in range(len(x)):
            y[n] = gain * x[n]

class PlainGain(Block):
    gain: float = 1.0

    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(x)):
            y[n] = self.gain * x[n]

class Follower(Block):
    attack: float = 0.3
    release: float = 0.01
    level: float = state(0.0)

    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(x)):
            step = abs(x[n]) - self.level
            self.level += step * (self.attack if step > 0 else self.release)
            y[n] = self.level

class TunedFollower(Follower):
    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        level, attack, release = self.level, self.attack, self.release
        for n in range(len(x)):
            step = abs(x[n]) - level
            level += step * (attack if step > 0 else release)
            y[n] = level
        self.level = level
"""

GNURADIO_ENVELOPE = """
class Envelope(gr.sync_block):
    def __init__(self):
        gr.sync_block.__init__(self, "envelope", [np.float32], [np.float32])
        self.attack, self.release, self.level = 0.3, 0.01, 0.0

    def work(self, inputs, outputs):
{}
        return len(inputs[0])
"""
AS_WRITTEN = """
        x, y = inputs[0], outputs[0]
        for n in range(len(x)):
            step = abs(x[n]) - self.level
            self.level += step * (self.attack if step > 0 else self.release)
            y[n] = self.level
"""
TUNED = """
        level, attack, release, y = self.level, self.attack, self.release, []
        for size in np.abs(inputs[0]).tolist():
            step = size - level
            level += step * (attack if step > 0 else release)
            y.append(level)
        outputs[0][:], self.level = y, level
"""


def chain(samples, *kinds, **parameters):
    graph = Flowgraph()
    source = graph.add("constant_source", length=samples, dtype="float32")
    middle = [graph.add(kind, **parameters) for kind in kinds]
    graph.connect(source, *middle, graph.add("null_sink"))
    return graph


def against_built_in(folder, samples=100_000_003):
    kinds = "gain", "my_gain", "plain_gain", "gain"
    *graphs, grouped = (chain(samples, *[kind] * 5, gain=1.5) for kind in kinds)
    gains = [name for name in grouped.graph.blocks if name.startswith("gain")]
    path = folder / "gains.yaml"
    grouped.graph, inner, _ = group(grouped.graph, gains, path, grouped.registry)
    write_graph(inner, path)
    built_in, *others = race(*(graph.run for graph in (*graphs, grouped)), repeats=4)
    jobs = "from a plugin", "from a plugin that keeps the NaN check", "in a subgraph"
    for job, seconds in zip(jobs, others, strict=True):
        row(f"Five gains {job}, 10⁸ samples", seconds, "The built-in block", built_in)


def against_gnuradio(samples=20_000_000, theirs=1_000_000):
    cases = [
        ("the same plain loop", "follower", AS_WRITTEN),
        ("both tuned by hand", "tuned_follower", TUNED),
    ]
    for style, kind, body in cases:
        (ours,) = race(chain(samples, kind).run, repeats=3)
        seconds = gnuradio_seconds("[Envelope()]", theirs, setup=GNURADIO_ENVELOPE.format(body))
        job = f"A recursive envelope follower, {style}, per 10⁶ samples"
        row(job, ours * theirs / samples, "GNU Radio Python block", seconds)


if __name__ == "__main__":
    heading("Custom blocks")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "mine.py").write_text(PLUGIN)
        use_plugins(scratch)
        against_built_in(Path(scratch))
        against_gnuradio()
