import math
import threading
from typing import Literal

import numpy as np
import pytest
from sample_blocks import Above, Accumulate, Explode, SoftClip

from corrflow.blocks import (
    Autocorrentropy,
    CorrentropyMatchedFilter,
    Delay,
    Divide,
    Envelope,
    Expression,
    FIRFilter,
    FrequencyShift,
    LevelScore,
    PulseShaper,
    RenyiEntropy,
    Resample,
    Threshold,
)
from corrflow.runtime import Block, BlockError, In, Out, Real, RunError, in_parallel, kernel, state
from corrflow.runtime.arrays import read_only
from corrflow.runtime.engine import sharing


def test_tiles_are_shared_out_once_each_and_errors_come_back(monkeypatch):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    together = threading.Barrier(3, timeout=30)
    done = in_parallel(lambda *span: (together.wait(), span)[1], 10, 1e5)
    assert done == [(0, 3), (3, 6), (6, 10)]
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda first, stop: 1 / (stop - 10), 10, 1e9)


def test_work_may_itself_be_parallel(monkeypatch):
    monkeypatch.setenv("CORRFLOW_THREADS", "2")
    counts = np.zeros((20, 30), int)

    def rows(first, stop):
        for row in counts[first:stop]:
            in_parallel(lambda a, b, row=row: row[a:b].__iadd__(1), len(row), 1e9)

    in_parallel(rows, len(counts), 1e9)
    assert (counts == 1).all()


@pytest.mark.parametrize(
    ("block", "shape"),
    [
        (CorrentropyMatchedFilter(template=np.hanning(30), false_alarm=1e-3), 70_001),
        (SoftClip(), (30_011, 7)),
        (RenyiEntropy(alpha=3), (1501, 2)),
        (Autocorrentropy(lags=300), 9001),
        (Autocorrentropy(lags=3000, kernel_size=3), 9001),
    ],
)
def test_output_does_not_depend_on_threads(monkeypatch, rng, block, shape):
    x, outputs = rng.standard_t(5, shape), []
    for threads in "1", "2", "5":
        monkeypatch.setenv("CORRFLOW_THREADS", threads)
        outputs.append(block(x))
    np.testing.assert_equal(outputs[1:], [outputs[0]] * 2)


class Latch(Block):
    """Has no state to show until a large sample comes; then it changes a number or an array."""

    where: Literal["number", "array"] = "number"
    held: float = state(0.0)
    kept: np.ndarray = state()

    def setup(self):
        self.kept = np.zeros(1)

    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(x)):
            if x[n] > 99:
                raise BlockError("too large.", n)
            if x[n] > 9 and self.where == "number":
                self.held = x[n]
            elif x[n] > 9:
                self.kept[0] = x[n]
            y[n] = math.tanh(x[n]) + self.held + self.kept[0]


@pytest.mark.parametrize("where", ["number", "array"])
@pytest.mark.parametrize("at", [5, 70_000, 400_000, 900_000])
def test_state_that_changes_late_reaches_all_later_samples(monkeypatch, rng, where, at):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    x, n = rng.standard_normal(900_001), np.arange(900_001)
    x[at] = 10
    np.testing.assert_allclose(Latch(where=where)(x), np.tanh(x) + 10 * (n >= at), atol=1e-12)


def test_a_kernel_that_is_shared_out_names_the_sample_of_its_fault(monkeypatch):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    with pytest.raises(RunError) as failure:
        Explode(at=1_234_567)(np.zeros(2_000_000))
    assert failure.value.sample == 1_234_567


class Ramp(Block):
    """Depends on the position, and on a table."""

    table: np.ndarray = state()

    def setup(self):
        self.table = read_only(np.ones(1))

    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(x)):
            y[n] = math.tanh(x[n]) + self.table[0] * (self.position + n)


class Boastful(Accumulate):
    stateless: bool = state(True)


class Dithered(Block):
    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(x)):
            y[n] = x[n] + np.random.random()  # noqa: NPY002


def is_shared(monkeypatch, block, x):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    calls, share = [], sharing.share
    monkeypatch.setattr(sharing, "share", lambda *given: calls.append(share(*given)))
    block(x, rate=1)
    return bool(calls)


@pytest.mark.parametrize("block", [Latch(), Latch(where="array"), Boastful(), Dithered(), Above()])
def test_a_kernel_that_could_keep_state_stays_on_one_thread(monkeypatch, block):
    assert not is_shared(monkeypatch, block, np.zeros(200_000))


def test_each_thread_gets_its_own_position(monkeypatch, rng):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    x = rng.standard_normal(900_001)
    np.testing.assert_allclose(Ramp()(x), np.tanh(x) + np.arange(len(x)), atol=1e-9)


@pytest.mark.parametrize(
    "block",
    [
        Expression(formula="x * sin(n) + t"),
        FIRFilter(taps=np.hanning(999)),
        FrequencyShift(frequency=0.123),
        PulseShaper(),
        Ramp(),
        Delay(samples=5),
        Envelope(),
        Resample(up=3, down=7),
    ],
)
def test_stateless_blocks_equal_a_stream_in_order(monkeypatch, rng, block):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    x, stream = rng.standard_normal(1_000_003), block.stream(rate=1)
    in_order = [*map(stream, np.array_split(x, 99)), stream.finish()]
    np.testing.assert_array_equal(block(x, rate=1), np.concatenate(in_order))
    assert is_shared(monkeypatch, block, x)
    stream = block.stream(rate=1)
    in_halves = [*map(stream, np.array_split(x, 2)), stream.finish()]
    np.testing.assert_array_equal(np.concatenate(in_halves), np.concatenate(in_order))


class Start(Block):
    """Reads only a part of its input."""

    def setup(self, x, y):
        x.skip, y.length = 100, 200_000

    def work(self, x: In[Real], y: Out[Real]):
        y[:] = x


@pytest.mark.parametrize(
    "block", [Ramp(), Latch(), PulseShaper(), Start(), RenyiEntropy(), Threshold(), LevelScore()]
)
@pytest.mark.parametrize("at", [0, 65_540, 654_321, 900_000])
def test_a_long_array_is_checked_wherever_it_is_not_finite(monkeypatch, block, at):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    x = np.sin(np.arange(900_001))
    x[at] = x[-1] = np.nan
    with pytest.raises(RunError, match="NaN or infinity in its input 'x'") as failure:
        block(x)
    assert failure.value.sample == at


def test_a_long_output_that_is_not_finite_names_its_first_such_sample(monkeypatch):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    with pytest.raises(RunError, match="its output 'y'") as failure:
        Divide()(np.ones(2_000_000), np.arange(1, 2_000_001) % 765_433)
    assert failure.value.sample == 765_432
