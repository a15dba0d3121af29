"""Repeated calls and short chunks take short cuts, which must not show."""

import gc
import math
import weakref

import numpy as np
import pytest
import sample_blocks as s

from corrflow.blocks import Delay, Divide, FIRFilter, Gain, Head, LevelScore, LowPass, Skip
from corrflow.runtime import Block, In, Out, Real, RunError, state
from corrflow.runtime.engine import calls


def replayed():
    return isinstance(next(reversed(calls._recent.values())), calls.Replay)


@pytest.mark.parametrize("shape", [0, 1, 5, 100, (100, 3)])
@pytest.mark.parametrize("cls", [cls for cls in s.GOOD if cls.spec.inputs])
def test_a_repeated_call_equals_a_first_one(cls, shape, rng):
    for example in cls.spec.traits.examples:
        signals = [3 * rng.standard_normal(shape) for _ in range(4)]
        results = [cls(**example)(x) for x in signals]
        assert replayed()
        np.testing.assert_equal(results, [cls(**example).stream().finish(x) for x in signals])


def test_repeated_scores_start_afresh_and_keep_their_results(rng):
    signals = rng.standard_normal((5, 100))
    reports = [LevelScore()(x) for x in signals]
    assert replayed()
    np.testing.assert_allclose([report["mean"] for report in reports], signals.mean(axis=1))


@pytest.mark.parametrize("block", [Gain(gain=3), Skip(), Head(samples=99_999), LowPass(cutoff=0.1)])
@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2"])
def test_repeated_long_calls_equal_a_first_one(monkeypatch, rng, block, dtype):
    monkeypatch.setattr(calls, "_MOST_SECONDS", math.inf)
    signals = (99 * rng.standard_normal((600_001, 4))).astype(dtype).T
    results = [block(x, rate=1) for x in signals]
    for x, result in zip(signals, results, strict=True):
        np.testing.assert_array_equal(result, block.stream(rate=1).finish(x), strict=True)


def test_a_repeated_long_call_names_a_fault_and_keeps_no_array(monkeypatch):
    monkeypatch.setattr(calls, "_MOST_SECONDS", math.inf)
    a, b = np.ones(300_000), np.full(300_000, 4.0)
    results = [weakref.ref(Divide()(a, b)) for _ in range(3)]
    assert replayed()
    assert results[-1]() is None
    b[123_456] = 0
    with pytest.raises(RunError) as failure:
        Divide()(a, b)
    assert failure.value.sample == 123_456
    b[123_456] = 4
    assert (Divide()(a, b) == 0.25).all()
    given = weakref.ref(a)
    del a, failure
    gc.collect()
    assert given() is None


def test_blocks_that_differ_share_nothing():
    x = np.arange(5.0)
    for _ in range(3):
        for gain in 2, 3, 2j:
            np.testing.assert_array_equal(Gain(gain=gain)(x), gain * x, strict=True)
        np.testing.assert_array_equal(Delay(samples=2)(x), [0, 0, 0, 1, 2])
        for taps in [1, 2], [2, 1]:
            np.testing.assert_allclose(FIRFilter(taps=taps)(x), np.convolve(x, taps)[:5])


def test_a_repeated_call_still_names_a_fault_and_then_recovers():
    block, x = s.Accumulate(), np.ones(9)
    for spoilt, message in (np.nan, "cannot take the NaN"), (1e308, "became NaN or infinite"):
        for _ in range(3):
            np.testing.assert_array_equal(block(x), np.arange(1, 10))
        with pytest.raises(RunError, match=message):
            block(np.r_[x[:7], spoilt, spoilt])


def test_a_file_that_setup_reads_is_read_each_time(tmp_path):
    class Scaled(Block):
        path: object = state()
        factor: float = state()

        def setup(self):
            self.path = tmp_path / "factor"
            self.factor = float(self.path.read_text())

        def work(self, x: In[Real], y: Out[Real]):
            y[:] = self.factor * x

    for factor in range(5):
        (tmp_path / "factor").write_text(str(factor))
        assert Scaled()(np.ones(1)) == factor


def test_short_and_long_chunks_may_alternate(rng):
    x = rng.standard_normal(60_000)
    chunks = np.split(x, np.cumsum([9, 9, 9, 20_000, 0, 1, 700, 20_000, 3, 3]))
    for block in Delay(samples=5000), s.Frames(pad="reflect"), s.Repeat(), s.Above():
        stream = block.stream()
        outputs = [*map(stream, chunks), stream.finish()]
        np.testing.assert_array_equal(np.concatenate(outputs), block(x))


def test_short_chunks_name_the_sample_of_a_fault():
    stream = s.Explode(at=57).stream()
    for _ in range(5):
        stream(np.ones(10))
    with pytest.raises(RunError, match="cannot take") as refusal:
        stream(np.array([1, np.nan]))
    with pytest.raises(RunError, match="diverged") as failure:
        stream(np.ones(10))
    assert (refusal.value.sample, failure.value.sample) == (51, 57)
