"""Calls on arrays and streams: what they accept, and that none depends on an earlier one."""

import copy
import gc
import pickle
import signal
import weakref
from fractions import Fraction

import numpy as np
import pytest
import sample_blocks as s

from corrflow.blocks import (
    Delay,
    Divide,
    FileSink,
    FillGaps,
    FIRFilter,
    Gain,
    GaussianNoise,
    Head,
    KLMSPredictor,
    LevelScore,
    LowPass,
    MixChannels,
    Skip,
)
from corrflow.runtime import Block, In, InputError, Out, Real, RunError, kernel, state

SETTING = {"factor": 0}


class Configured(Block):
    factor: float = state(0.0)

    def setup(self):
        self.factor = float(SETTING["factor"])

    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(x)):
            y[n] = self.factor * x[n]


def test_setup_runs_for_every_call(monkeypatch):
    block = Configured()
    for factor in range(1, 6):
        monkeypatch.setitem(SETTING, "factor", factor)
        assert block(np.ones(1)) == factor


def test_repeated_scores_start_afresh_and_keep_their_results(rng):
    signals = rng.standard_normal((5, 100))
    reports = [LevelScore()(x) for x in signals]
    np.testing.assert_allclose([report["mean"] for report in reports], signals.mean(axis=1))


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2"])
def test_long_calls_take_any_layout_and_number_type(rng, dtype):
    x = (99 * rng.standard_normal((600_001, 2))).astype(dtype)[:, 0]
    np.testing.assert_allclose(Gain(gain=3)(x), 3.0 * x, rtol=1e-6)
    np.testing.assert_array_equal(Skip()(x), x[1000:])
    np.testing.assert_array_equal(Head(samples=599_999)(x), x[:-2])
    np.testing.assert_array_equal(Delay(samples=7)(x), np.r_[np.zeros(7), x[:-7]])


def test_a_call_holds_on_to_no_array():
    gc.disable()  # a circle of references would keep a recording in memory until the next sweep
    try:
        a = np.ones(300_000)
        references = weakref.ref(a), weakref.ref(Divide()(a, a).base)
        del a
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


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


def test_a_refused_chunk_leaves_all_inputs_as_they_were():
    stream = Divide().stream()
    for size in 3, 100_000:
        with pytest.raises(RunError, match="its input 'b'"):
            stream(np.full(size, 9.0), np.full(size, np.nan))
        assert stream(np.array([6.0]), np.array([2.0])).tolist() == [3]


@pytest.mark.parametrize(
    "rate",
    [
        np.uint16(44100),
        np.int32(44100),
        np.float32(44100),
        np.array(44100),
        Fraction(44100),
        "44.1 kHz",
    ],
)
def test_any_kind_of_number_is_a_rate(rate, rng):
    x, block = rng.standard_normal(99), LowPass(cutoff=np.uint16(15000))
    np.testing.assert_array_equal(block(x, rate=rate), LowPass(cutoff=15000)(x, rate=44100.0))


def test_any_kind_of_whole_number_is_a_seed_or_a_count():
    expected = GaussianNoise(length=200)(seed=200)
    stream = GaussianNoise().stream(seed=np.uint8(200))
    np.testing.assert_array_equal(stream(np.uint8(200)), expected)


@pytest.mark.parametrize(
    "options",
    [{"rate": 0}, {"rate": "fast"}, {"rate": True}, {"rate": 1j}, {"seed": -1}, {"seed": 0.5}],
)
def test_a_bad_rate_or_seed_is_named(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be"):
        Gain()([1.0], **options)


def test_masked_samples_are_never_used():
    x = np.ma.masked_equal([1, 2, -9999, 4], -9999)
    with pytest.raises(InputError, match="masked samples, the first at 2"):
        s.Accumulate()(x)
    np.testing.assert_array_equal(Gain(gain=2)(x), [2, 4, np.nan, 8])
    np.testing.assert_array_equal(FillGaps()(x), [1, 2, 3, 4])
    np.testing.assert_array_equal(s.Accumulate()(x[:2]), [1, 3])
    with pytest.raises(InputError, match="masked values"):
        FIRFilter(taps=x)


@pytest.mark.parametrize("block", [s.Accumulate(), Delay(), Head(), MixChannels()])
def test_an_array_with_time_last_is_refused(block):
    x = np.ones((2, 48000))
    for run in block, block.stream():
        with pytest.raises(InputError, match=r"48,000 channels of 2 samples.*x\.T"):
            run(x)
    assert len(block(x.T)) in (48000, 1000)


def test_shapes_that_may_be_meant_are_taken():
    assert Gain()(np.ones((2, 48000))).shape == (2, 48000)  # right whichever axis is time
    assert s.Accumulate()(np.ones((200, 306))).shape == (200, 306)
    assert s.Accumulate().stream()(np.ones((1, 64))).shape == (1, 64)


def test_several_outputs_survive_pickling(rng):
    block = pickle.loads(pickle.dumps(s.Centre()))
    outputs = block(rng.standard_normal(9))
    restored = pickle.loads(pickle.dumps(outputs))
    assert type(restored) is type(outputs)
    np.testing.assert_array_equal(restored.mean, outputs.mean)


@pytest.mark.parametrize("block", [KLMSPredictor(), s.Frames(pad="reflect"), s.FrameMean()])
@pytest.mark.parametrize("shape", [(900,), (900, 2)])
@pytest.mark.parametrize("cut", [0, 2, 500])
def test_a_deep_copy_of_a_stream_goes_on_by_itself(block, shape, cut, rng):
    x, stream = rng.standard_normal(shape), block.stream()
    stream(x[:cut])
    twin = copy.deepcopy(stream)
    stream.finish(-x[cut:])
    fresh = block.stream()
    fresh(x[:cut])
    np.testing.assert_equal(twin.finish(x[cut:]), fresh.finish(x[cut:]))


def test_a_copied_source_keeps_its_random_numbers():
    stream = GaussianNoise().stream()
    stream(5)
    np.testing.assert_array_equal(copy.deepcopy(stream)(9), stream(9))


def test_copies_that_cannot_be_right_are_refused(tmp_path):
    stream = FileSink(path=tmp_path / "x.npy").stream()
    stream(np.ones(3))
    with pytest.raises(InputError, match="cannot be copied"):
        copy.deepcopy(stream)
    for copier in copy.copy, pickle.dumps:
        with pytest.raises(TypeError, match="deepcopy"):
            copier(stream)
    stream.finish()


class Slow(Block):
    """Takes about a tenth of a millisecond for each sample."""

    total: float = state(0.0)

    @kernel
    def work(self, x: In[Real], y: Out[Real]):
        for n in range(len(x)):
            for _ in range(10_000):
                self.total = np.sin(self.total + x[n])
            y[n] = self.total


def test_a_slow_kernel_returns_to_python_long_before_its_chunk_ends():
    def interrupt(*_):
        raise KeyboardInterrupt

    Slow()(np.ones(1))
    stream, before = Slow().stream(), signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    try:
        with pytest.raises(KeyboardInterrupt):
            stream.finish(np.ones(200_000))
    finally:
        signal.signal(signal.SIGALRM, before)
    assert stream.state.position < 20_000
