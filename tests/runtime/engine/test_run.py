import threading
import time

import numpy as np
import pytest
import sample_blocks as s
import scipy.signal

from corrflow.blocks import (
    Add,
    ArraySource,
    ConstantSource,
    Delay,
    FileSink,
    FIRFilter,
    Gain,
    GaussianNoise,
    NullSink,
    Offset,
)
from corrflow.runtime import END, Block, Flowgraph, In, InputError, Out, Real, RunError, state
from corrflow.runtime.testing.fixtures import player

chunks = pytest.mark.parametrize("chunk", [None, 1, 7, 1000])


def build(wiring, **blocks):
    graph = Flowgraph()
    for name, block in blocks.items():
        graph.add(block, name)
    for chain in wiring.split(";"):
        graph.connect(*chain.split())
    return graph


@pytest.fixture
def x(rng):
    return rng.standard_normal(5003)


@chunks
def test_multirate_diamond(x, chunk):
    graph = build(
        "x down up sum.a; x sum.b",
        x=ArraySource(values=x[:5001], rate=8),
        down=s.Decimate(factor=3),
        up=s.Repeat(factor=3),
        sum=Add(),
    )
    np.testing.assert_array_equal(
        graph.run(chunk=chunk)["sum"], np.repeat(x[:5001:3], 3) + x[:5001]
    )


@chunks
def test_branches_of_unequal_delay(x, chunk):
    graph = build(
        "x ahead sum.a; x late sum.b",
        x=ArraySource(values=x),
        ahead=s.Advance(samples=4000),
        late=Delay(samples=77),
        sum=Add(),
    )
    expected = np.r_[x[4000:], np.zeros(4000)] + np.r_[np.zeros(77), x[:-77]]
    np.testing.assert_array_equal(graph.run(chunk=chunk)["sum"], expected)


@chunks
@pytest.mark.parametrize("delay", [1, 3, 2500, 9000])
@pytest.mark.parametrize("order", ["sum gain delay sum.b", "sum delay gain sum.b"])
def test_loop_is_a_recursive_filter(x, chunk, delay, order):
    graph = build(
        f"x sum; {order}",
        x=ArraySource(values=x),
        sum=Add(),
        gain=Gain(gain=0.5),
        delay=Delay(samples=delay),
    )
    result = graph.run(chunk=chunk, keep=["sum", "gain", "delay"])
    expected = scipy.signal.lfilter([1], np.r_[1, np.zeros(delay - 1), -0.5], x)
    np.testing.assert_allclose(result["sum"], expected, atol=1e-12)
    assert len(result["gain"]) == len(result["delay"]) == len(x)


@chunks
def test_loop_with_history_and_look_ahead(x, chunk):
    graph = build(
        "x sum fir delay ahead sum.b",
        x=ArraySource(values=x),
        sum=Add(),
        fir=FIRFilter(taps=[0.3, 0.2, 0.1]),
        delay=Delay(samples=7),
        ahead=s.Advance(samples=5),
    )
    expected = scipy.signal.lfilter([1], [1, 0, -0.3, -0.2, -0.1], x)
    np.testing.assert_allclose(
        graph.run(chunk=chunk, keep=["sum"])["sum"][:-5], expected[:-5], atol=1e-12
    )


def test_loop_through_two_rates_and_a_python_block(x):
    x = x[:4096]
    graph = build(
        "x sum down mean up delay sum.b",
        x=ArraySource(values=x),
        sum=Add(),
        down=s.Decimate(),
        mean=s.FrameMean(),
        up=s.Repeat(),
        delay=Delay(samples=128),
    )
    expected = x.copy()
    for n in range(128, len(x), 128):
        expected[n : n + 128] += expected[n - 128 : n : 2].mean()
    np.testing.assert_allclose(graph.run(keep=["sum"])["sum"], expected)


def test_loop_without_input_is_cut_by_what_reads_it():
    graph = build(
        "count delay count; count head",
        count=Offset(offset=1),
        delay=Delay(),
        head=s.Head(skip=0, count=5),
    )
    assert graph.run()["head"].tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("inside", "message"),
    [
        (Gain(), "loop sum -> inside -> delay -> sum has no delay"),
        (s.FrameMean(), "too little delay.*'inside' waits for 64"),
        (s.Decimate(), "in the loop sum -> inside.*rates"),
    ],
)
def test_impossible_loops_are_refused(x, inside, message):
    delay = Delay(samples=0 if isinstance(inside, Gain) else 10)
    graph = build(
        "x sum inside delay sum.b", x=ArraySource(values=x), sum=Add(), inside=inside, delay=delay
    )
    with pytest.raises(InputError, match=message):
        graph.run()


@chunks
def test_whole_record_beside_a_stream(x, chunk):
    graph = build(
        "x centre sum.a; x sum.b; x learn; x learn.training",
        x=ArraySource(values=x),
        centre=s.Centre(),
        sum=Add(),
        learn=s.Subtract(),
    )
    result = graph.run(chunk=chunk)
    np.testing.assert_allclose(result["sum"], 2 * x - x.mean())
    np.testing.assert_allclose(result["learn"], x - x.mean())
    assert result["centre.mean"] == [x.mean()]


def test_whole_record_limits_are_refused_beforehand():
    for length, message in (None, "endless"), (10**9, "limit is 2 GiB"):
        with pytest.raises(InputError, match=message):
            build("x centre", x=ConstantSource(length=length), centre=s.Centre()).run()


@chunks
def test_event_times_are_on_the_source_clock(chunk):
    x = np.zeros(3000)
    x[2410] = 5
    graph = build(
        "x head down above",
        x=ArraySource(values=x, rate=100),
        head=s.Head(skip=10, count=2900),
        down=s.Decimate(factor=4),
        above=s.Above(),
    )
    (event,) = graph.run(chunk=chunk)["above"]
    assert (event["start"], event["time"]) == (600, pytest.approx(24.1))


@chunks
def test_endless_input_is_cut_for_all_its_readers(x, chunk, tmp_path):
    graph = build(
        "noise sum.a; x sum.b; noise save",
        noise=GaussianNoise(),
        x=ArraySource(values=x, rate=50),
        sum=Add(),
        save=FileSink(path="n.npy"),
    )
    run = graph.prepare(chunk=chunk, out=tmp_path)
    np.testing.assert_array_equal(run.execute()["sum"], np.load(tmp_path / "n.npy") + x)
    assert str(run.plan.bindings["sum"].signals["y"]) == "real samples at 50 Hz"


@chunks
def test_lengths_that_show_only_at_the_end(chunk):
    graph = build("a sum.a; b sum.b", a=s.Ramp(count=1000), b=s.Ramp(count=9000), sum=Add())
    with pytest.raises(RunError, match="'a' has 1,000 samples and 'b' has 9,000"):
        graph.run(chunk=chunk)
    graph = build("a sum.a; b sum.b", a=s.Ramp(count=1000), b=ConstantSource(), sum=Add())
    np.testing.assert_array_equal(graph.run(chunk=chunk)["sum"], np.arange(1, 1001))


def test_mixed_types_are_promoted():
    a, b = np.arange(5, dtype="f4"), np.arange(5) * 1j
    graph = build("a sum.a; b sum.b", a=player(a, "a"), b=player(b, "b"), sum=Add())
    np.testing.assert_array_equal(graph.run()["sum"], a + b, strict=True)


def test_random_streams_follow_seed_and_name():
    def noise(seed, **others):
        graph = Flowgraph()
        for name, block in {
            **others,
            "a": GaussianNoise(length=9),
            "b": GaussianNoise(length=9),
        }.items():
            graph.add(block, name)
        return graph.run(seed=seed)

    assert (noise(1)["a"] == noise(1, other=GaussianNoise(length=5))["a"]).all()
    assert (noise(1)["a"] != noise(1)["b"]).all()
    assert (noise(1)["a"] != noise(2)["a"]).all()


def test_buffers_do_not_grow_with_the_signal():
    def capacity(length):
        graph = build(
            "x ahead sum.a; x sum.b; sum sink",
            x=ConstantSource(length=length),
            ahead=s.Advance(samples=50_000),
            sum=Add(),
            sink=NullSink(),
        )
        run = graph.prepare()
        run.execute()
        return sum(wire.capacity for wire in run.network.wires.values())

    assert capacity(10**8) == capacity(10**6) < 500_000


def test_live_change_acts_between_chunks():
    graph = build("x gain", x=s.Ramp(count=5000), gain=Gain())
    run = graph.prepare()
    y = run.execute(lambda run: run.set("gain.gain", -1))["gain"]
    change = int(np.argmax(y < 0))
    assert 0 < change < 5000
    np.testing.assert_array_equal(y, np.arange(5000) * np.where(np.arange(5000) < change, 1, -1))


@chunks
def test_failures_name_block_and_sample_and_keep_earlier_results(x, chunk, tmp_path):
    (tmp_path / "y.npy").write_text("earlier")
    broken = np.where(np.arange(len(x)) == 4321, np.nan, x)
    cases = [
        (x, s.Explode(at=4321), "last, at sample 4321: diverged"),
        (broken, s.SoftClip(), "last, at sample 4321: cannot take the NaN or infinity in gain.y"),
        (
            np.where(np.arange(len(x)) >= 4320, 1e308, x),
            s.Accumulate(),
            "last, at sample 4321: its output 'y' became NaN",
        ),
    ]
    for values, block, message in cases:
        graph = build(
            "x gain last save",
            x=player(values, "x"),
            gain=Gain(),
            last=block,
            save=FileSink(path="y.npy"),
        )
        with pytest.raises(RunError, match=message):
            graph.run(chunk=chunk, out=tmp_path)
        assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_stopping_finite_input_leaves_a_partial_file(tmp_path):
    graph = build("x save", x=s.Ramp(count=10**9), save=FileSink(path="y.npy"))
    result = graph.prepare(out=tmp_path).execute(lambda run: run.stop())
    assert result.partial and result.files == list(tmp_path.iterdir()) == [
        tmp_path / "y.partial.npy"
    ]
    saved = np.load(result.files[0])
    assert len(saved) and (saved == np.arange(len(saved))).all()


def test_stopping_a_live_source_keeps_the_name_and_the_tail(tmp_path):
    graph = build(
        "x ahead save",
        x=s.Ramp(count=700, live=True),
        ahead=s.Advance(),
        save=FileSink(path="y.npy"),
    )
    run = graph.prepare(out=tmp_path)
    result = run.execute(lambda run: run.network.nodes["x"].worker.position == 700 and run.stop())
    assert result.stopped and not result.partial
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.r_[5:700, np.zeros(5)])


def test_another_thread_can_stop_a_native_graph():
    run = build("x gain sink", x=ConstantSource(), gain=Gain(), sink=NullSink()).prepare()
    threading.Timer(0.2, run.stop).start()
    assert run.execute().stopped


def test_an_endless_part_does_not_starve_a_finite_one(x):
    x = np.tile(x, 40)
    graph = build(
        "x centre; forever sink",
        x=ArraySource(values=x),
        centre=s.Centre(),
        forever=ConstantSource(),
        sink=NullSink(),
    )
    run = graph.prepare()
    result = run.execute(lambda run: run.network.nodes["centre"].finished and run.stop())
    np.testing.assert_allclose(result["centre.y"], x - x.mean())


@pytest.mark.parametrize("source", [ConstantSource(), s.Ramp(count=10**12, live=True)])
def test_a_head_on_a_side_branch_does_not_end_an_endless_run(source):
    graph = build("x head; x sink", x=source, head=s.Head(), sink=NullSink())
    run = graph.prepare()
    result = run.execute(lambda run: run.network.nodes["sink"].position > 50_000 and run.stop())
    assert result.stopped and not result.partial
    assert len(result["head"]) == 100


def test_a_head_ends_an_endless_source_that_nothing_else_needs():
    graph = build("x head; x gain", x=ConstantSource(), head=s.Head(), gain=Gain())
    assert not graph.run().stopped


class Stuck(Block):
    def work(self, y: Out[Real]):
        return 0


def test_a_source_that_gives_nothing_and_does_not_end_is_named(monkeypatch):
    monkeypatch.setattr("corrflow.runtime.engine.node._MOST_EMPTY_POLLS", 20)
    with pytest.raises(RunError, match=r"well, at sample 0: has stalled"):
        build("well sink", well=Stuck(), sink=NullSink()).run()
    with pytest.raises(RunError, match="has stalled"):
        Stuck()()


def test_a_source_may_wait_for_its_items(monkeypatch):
    class Late(Block):
        calls: int = state(0)

        def work(self, y: Out[Real]):
            self.calls += 1
            time.sleep(0.002)
            y[0] = 7
            return {60: 1, 61: END}.get(self.calls, 0)

    monkeypatch.setattr("corrflow.runtime.engine.node._MOST_EMPTY_POLLS", 20)
    assert Late()().tolist() == [7]


class FirstTwo(Block):
    first: np.ndarray = state()

    def setup(self, x):
        x.skip, x.preview = 4000, 2

    def begin(self, x):
        self.first = x.copy()

    def work(self, x: In[Real], y: Out[Real]):
        y[:] = self.first.sum()


@chunks
def test_a_preview_has_the_first_items_also_if_the_steps_skip_them(x, chunk):
    y = build("x two", x=ArraySource(values=x), two=FirstTwo()).run(chunk=chunk)["two"]
    assert y.tolist() == [x[0] + x[1]] * 1003
