"""Random graphs give what their blocks give on whole arrays, for any chunk size and threads."""

import numpy as np
import pytest
import sample_blocks as s
import scipy.signal
from stand_ins import cut_at_once

from corrflow.blocks import Add, ArraySource, ConstantSource, Delay, FIRFilter, Gain, PeakPicker
from corrflow.runtime import Block, Event, Flowgraph, In, Out, Real, in_parallel, state


class Tally(Block):
    """The sum of the samples, and the number of events."""

    sums: np.ndarray = state()

    def setup(self, y):
        y.per_step, y.length, self.sums = 0, 2, np.zeros(2)

    def work(self, x: In[Real], events: In[Event], y: Out[Real]):
        self.sums[0] = np.cumsum(np.r_[self.sums[0], x])[-1]
        self.sums[1] += len(events)

    def finish(self, y):
        y[:] = self.sums


class Tiled(Block):
    """Shares its samples out among the threads."""

    def work(self, x: In[Real], y: Out[Real]):
        in_parallel(lambda a, b: np.negative(x[a:b], out=y[a:b]), len(x), 1e3)


class RandomGraph:
    """A graph, and beside it the array that each output should give."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.graph, self.expected, self.rates = Flowgraph(), {}, {}
        length = self.pick(0, 1, 2, 12, 63, 64, 1000, 2048, 6007)
        x = self.random.standard_normal(length)
        self.add(
            ArraySource(values=x, rate=6) if length else ConstantSource(length=0, rate=6), [], x, 6
        )
        for _ in range(self.random.integers(2, 12)):
            steps = self.chain, self.chain, self.join, self.join, self.loop, self.resample
            self.pick(*steps, self.endless, self.events)(self.pick(*self.rates))

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def add(self, block, sources, expected, rate):
        name = self.graph.add(block)
        for source, port in zip(sources, block.spec.inputs, strict=False):
            self.graph.connect(source, f"{name}.{port}")
        self.expected[name], self.rates[name] = expected, rate
        return name

    def apply(self, block, source, ratio=1):
        y = block(self.expected[source], outputs=["y"])
        return self.add(block, [source], y, self.rates[source] * ratio)

    def chain(self, source):
        size = self.pick(1, 2, 33, 700, 5000)
        blocks = (
            Delay(samples=size),
            s.Advance(samples=size),
            FIRFilter(taps=[0.5, -0.2, 0.1]),
            s.SoftClip(),
            s.FrameMean(),
            s.Centre(),
            Tiled(),
            s.Head(skip=size // 9, count=size),
        )
        self.apply(self.pick(*blocks), source)

    def events(self, source):
        """Two blocks emit them, natively and in Python, and a third takes them with samples."""
        x, rate = self.expected[source], self.rates[source]
        finder = self.pick(s.Above(level=self.pick(0, 2, 9)), PeakPicker(level=1, min_gap=1))
        found = self.add(finder, [source], finder(x, rate=rate), rate)
        del self.rates[found]  # so that no block for samples picks it
        self.add(Tally(), [source, found], np.array([x.sum(), len(self.expected[found])]), 0)
        del self.rates[next(reversed(self.rates))]

    def resample(self, source):
        factor = self.pick(2, 3)
        if self.pick(True, False):
            source = self.apply(s.Repeat(factor=factor), source, factor)
        self.apply(s.Decimate(factor=factor), source, 1 / factor)

    def join(self, a):
        x, rate = self.expected[a], self.rates[a]
        b = self.pick(
            *(
                n
                for n, y in self.expected.items()
                if n in self.rates
                if len(y) == len(x) and np.isclose(self.rates[n], rate)
            )
        )
        self.add(Add(), [a, b], x + self.expected[b], rate)

    def endless(self, a):
        ones = self.graph.add(ConstantSource())
        ahead = self.graph.add(
            self.pick(s.Advance(samples=3000), s.FrameMean(), s.Decimate(), Gain())
        )
        self.graph.connect(ones, ahead)
        self.add(Add(), [ahead, a], self.expected[a] + 1, self.rates[a])

    def loop(self, source):
        delays = [self.pick(1, 2, 50, 3000) for _ in range(self.pick(1, 2))]
        x, feedback = self.expected[source], np.r_[1, np.zeros(sum(delays) - 1), -0.5]
        y = scipy.signal.lfilter([1], feedback, x) if len(x) else x
        total = last = self.add(Add(), [source], y, self.rates[source])
        blocks = [Gain(gain=0.5), *(Delay(samples=delay) for delay in delays)]
        for index in self.random.permutation(len(blocks)):
            last = self.apply(blocks[index], last)
        self.graph.connect(last, f"{total}.b")


def check(seed, monkeypatch):
    made, results = RandomGraph(seed), []
    cut_at_once(monkeypatch, batch_bytes=made.pick(8, 800, 80_000))
    for chunk, threads in (None, "1"), (made.pick(3, 64, 1000), made.pick("2", "5")):
        monkeypatch.setenv("CORRFLOW_THREADS", threads)
        results.append(made.graph.run(chunk=chunk, keep=made.expected))
    for name, expected in made.expected.items():
        first, second = (result[name] for result in results)
        np.testing.assert_array_equal(first, second, err_msg=name)
        if expected.dtype.names:  # their times count from the source's start, and not the array's
            first, expected = first["start"], expected["start"]
        np.testing.assert_allclose(first, expected, atol=1e-9, err_msg=name, strict=True)


@pytest.mark.parametrize("first", range(0, 100, 25))
def test_some(first, monkeypatch):
    for seed in range(first, first + 25):
        check(seed, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("first", range(100, 10_000, 100))
def test_many(first, monkeypatch):
    for seed in range(first, first + 100):
        check(seed, monkeypatch)
