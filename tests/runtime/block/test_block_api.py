import numpy as np
import pytest
import sample_blocks as s

from corrflow.blocks import Add, FIRFilter, Gain, GaussianNoise
from corrflow.runtime import Block, In, InputError, Learner, Out, Real, RunError, check_block, state
from corrflow.runtime.block.spec import snake_case
from corrflow.runtime.testing.conformance import ConformanceError


@pytest.mark.parametrize("cls", s.GOOD)
def test_sample_blocks_conform(cls):
    check_block(cls)


class DependsOnChunks(Block):
    def work(self, x: In[Real], y: Out[Real]):
        y[:] = np.cumsum(x)


class SkipsOutput(Block):
    def work(self, x: In[Real], y: Out[Real]):
        y[x > 0] = 1


RUNS = []


class Leaks(Block):
    def begin(self):
        RUNS.append(self)

    def work(self, x: In[Real], y: Out[Real]):
        y[:] = len(RUNS)


class Widens(Block):
    def setup(self, y):
        y.dtype = np.float64

    def work(self, x: In[Real], y: Out[Real]):
        y[:] = x


class NeedsTwo(Block):
    def setup(self, x):
        x.whole = True

    def work(self, x: In[Real], y: Out[Real]):
        y[:] = x[1]


@pytest.mark.parametrize(
    ("cls", "fault"),
    [
        (DependsOnChunks, "in chunks"),
        (SkipsOutput, "unwritten"),
        (Leaks, "state between runs"),
        (Widens, "into double"),
        (NeedsTwo, "index 1 is out of bounds for axis 0 with size 0"),
    ],
)
def test_jig_names_the_fault(cls, fault):
    with pytest.raises(ConformanceError, match=fault):
        check_block(cls)


def test_array_call_keeps_precision(rng):
    x = rng.standard_normal(100).astype("f4")
    y = s.SoftClip(level=2)(x)
    assert y.dtype == np.float32
    np.testing.assert_allclose(y, 2 * np.tanh(x / 2), rtol=1e-6)


def test_strided_integer_and_big_endian_input():
    x = np.arange(20, dtype=">i2")[::2]
    np.testing.assert_array_equal(Gain(gain=0.5)(x), np.arange(10.0), strict=True)


def test_channels_run_separately(rng):
    x = rng.standard_normal((3000, 3))
    np.testing.assert_array_equal(s.Accumulate()(x), np.cumsum(x, axis=0))
    np.testing.assert_array_equal(Add()(x, x[:, 0]), x + x[:, :1])
    events = s.Above()(x)
    assert sorted(zip(events["start"], events["channel"], strict=True)) == [
        *map(tuple, np.argwhere(x > 2))
    ]


def test_optional_ports_choices_and_methods():
    x = np.array([1.0, 3, 2])
    assert s.Accumulate(mode="max")(x).tolist() == [1, 3, 3]
    both = s.Accumulate()(x, weight=x, outputs=["y", "twice"])
    assert (both.y.tolist(), both.twice.tolist()) == ([1, 10, 14], [2, 20, 28])


@pytest.mark.parametrize(
    ("pad", "mode"), [("zero", "constant"), ("edge", "edge"), ("reflect", "symmetric")]
)
@pytest.mark.parametrize("length", [1, 2, 7, 101])
def test_framing_pads_like_numpy(pad, mode, length):
    x = np.arange(1.0, length + 1)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, (3, 12), mode), 16)
    np.testing.assert_array_equal(s.Frames(pad=pad)(x), windows[::4])


def test_nan_padding_shows_a_block_where_the_signal_ends():
    class Remaining(Block):
        def setup(self, x):
            x.lookahead, x.pad = 2, "nan"

        def work(self, x: In[Real], y: Out[Real]):
            y[:] = np.convolve(np.isfinite(x), [1, 1, 1], "valid")

    assert Remaining()([5, 0, 0, 0]).tolist() == [3, 3, 2, 1]


def test_events_carry_sample_and_time():
    events = s.Above()([0, 5, 0, 0, 7], rate=10)
    assert events.tolist() == [(1, 0.1, 5), (4, 0.4, 7)]


def test_stream_live_change_and_report():
    stream = Gain(gain=2).stream()
    first = stream([1.0, 1.0])
    stream.set(gain=3)
    assert (first.tolist(), stream([1.0]).tolist()) == ([2, 2], [3])
    with pytest.raises(InputError, match="complex"):
        stream.set(gain=1j)
    stream = s.Accumulate().stream()
    stream([1.0, 2.0])
    assert stream.report == {"total": 3}
    with pytest.raises(InputError, match="cannot change"):
        stream.set(mode="max")
    stream.finish()
    with pytest.raises(InputError, match="has finished"):
        stream([1.0])


def test_endless_source_streams():
    stream = GaussianNoise().stream(seed=3)
    np.testing.assert_array_equal(np.r_[stream(10), stream(90)], GaussianNoise(length=100)(seed=3))
    with pytest.raises(InputError, match="endless"):
        GaussianNoise()()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: s.SoftClip(level=0), InputError, "level: must be a number, above 0"),
        (lambda: s.SoftClip(level=True), InputError, "must be a number"),
        (lambda: s.SoftClip(levle=1), InputError, "Did you mean 'level'"),
        (lambda: s.Accumulate(mode="summ"), InputError, "Did you mean 'sum'"),
        (lambda: FIRFilter(), InputError, "taps: is required"),
        (lambda: FIRFilter(taps=[1, np.nan]), InputError, "NaN"),
        (lambda: s.SoftClip()([1j]), InputError, "takes real samples, but gets complex samples"),
        (lambda: s.SoftClip()("text"), InputError, "array of numbers"),
        (lambda: Add()([1, 2], [1, 2, 3]), InputError, "'a' has 2 samples and 'b' has 3"),
        (lambda: s.SoftClip()([1, 2, np.nan]), RunError, "at sample 2: cannot take the NaN"),
        (lambda: s.Explode(at=70_000)(np.ones(10**5)), RunError, "at sample 70000: diverged"),
        (lambda: setattr(s.SoftClip(), "level", 2), AttributeError, "immutable"),
    ],
)
def test_errors_name_their_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_declarations_are_checked():
    with pytest.raises(TypeError, match="'x'"):

        class Clash(Block):
            x: float = 1.0

            def work(self, x: In[Real]): ...

    with pytest.raises(TypeError, match="Annotate 'x'"):

        class Bare(Block):
            def work(self, x): ...


def test_type_names():
    names = map(snake_case, ["MEEEqualizer", "GCMP", "FIRFilter", "CSClustering", "SoftClip"])
    assert list(names) == ["mee_equalizer", "gcmp", "fir_filter", "cs_clustering", "soft_clip"]


def test_learned_state_is_saved_and_loaded(tmp_path):
    model = tmp_path / "model.npz"
    s.Subtract(save_to=model)([0.0], training=[2.0, 4.0])
    assert s.Subtract(load_from=model)([10.0]).tolist() == [7]
    with pytest.raises(RunError, match="number of channels"):
        s.Subtract(load_from=model)(np.ones((4, 2)))
    np.savez(model, corrflow_model=np.array([object()]))
    with pytest.raises(RunError, match="not a corrflow model"):
        s.Subtract(load_from=model)([1.0])


def test_a_sources_second_output_ends_with_its_first():
    class Both(Block):
        def setup(self, a, b):
            a.length, b.per_step = 3, 2

        def work(self, a: Out[Real], b: Out[Real]):
            a[:], b[:] = 1, 2

    assert [len(output) for output in Both()()] == [3, 6]


def test_traits_come_from_every_base():
    class Tolerant(Block, accepts_nan=True): ...

    class Both(s.SoftClip, Tolerant, remedy="None."): ...

    assert np.isnan(Both()([np.nan])).all()


def test_long_channels_equal_single_ones_and_a_fault_names_its_sample(rng):
    x = 3 * rng.standard_normal((40_003, 9))
    for block in s.Frames(pad="reflect"), s.Repeat(), s.FrameMean(), s.Count(), s.Accumulate():
        expected = np.stack([block(channel) for channel in x.T], axis=1)
        np.testing.assert_array_equal(block(x), expected)
    np.testing.assert_allclose(s.Subtract()(x, x[:, 0]), x - x[:, 0].mean())
    np.testing.assert_allclose(s.Subtract()(x, x[:999]), x - x[:999].mean(axis=0))
    with pytest.raises(RunError) as failure:
        s.Explode(at=33_333)(x)
    assert failure.value.sample == 33_333


def test_a_block_may_take_channels_together():
    class Total(Block):
        joint: bool = False

        def joins_channels(self, port):
            return self.joint

        def work(self, x: In[Real], y: Out[Real]):
            y[:] = x.reshape(len(y), -1).sum(axis=1)

    assert Total()([[1, 2], [3, 4]]).tolist() == [[1, 2], [3, 4]]
    assert Total(joint=True)([[1, 2], [3, 4]]).tolist() == [3, 7]


def test_a_model_file_may_lack_an_optional_field(tmp_path):
    class Level(Learner):
        level: float = state(0.0, learned=True)
        gain: float = state(2.0, learned=True, optional=True)

        def work(self, x: In[Real], y: Out[Real]):
            y[:] = self.gain * x + self.level

    path = tmp_path / "model.npz"
    for stored, expected in ({"0/level": 5.0}, 7), ({"0/level": 5.0, "0/gain": 3.0}, 8):
        np.savez(path, corrflow_model=1, block="level", **stored)
        assert Level(load_from=path)([1.0]).tolist() == [expected]
    np.savez(path, corrflow_model=1, block="level", **{"0/gain": 3.0})
    with pytest.raises(RunError, match="other settings"):
        Level(load_from=path)([1.0])
