"""Ports, buffering, tails and tags, with a stand-in for GNU Radio's scheduler."""

import numpy as np
import pytest

from corrflow import blocks
from corrflow.interop.gnuradio.layout import Layout, item_type
from corrflow.interop.gnuradio.pump import Pump
from corrflow.runtime import Block, In, InputError, Items, Real


def drive(pump, *inputs, tags=None):
    """Give random numbers of items and of room. Returns the items and the tags of each output."""
    random, taken = np.random.default_rng(1), 0
    items = {name: [] for name in pump.queues}
    found = {name: [] for name in pump.queues}
    while pump.has_ready or not pump.finished:
        if not pump.has_ready:
            count = min(random.integers(1, 900), *(len(x) - taken for x in inputs), pump.chunk)
            own = [(n - taken, tag) for n, tag in (tags or {}).items() if 0 <= n - taken < count]
            chunks = [x[taken : taken + count].copy() for x in inputs]
            pump.feed(chunks, count, own) if count else pump.finish()
            for chunk in chunks:
                chunk[:] = 0  # GNU Radio reuses its buffers
            taken += count
        for name, queue in pump.queues.items():
            room = np.empty(random.integers(1, 700), item_type(pump.layout.signals[name]))
            first = queue.sent
            count, placed = queue.send(room)
            items[name].append(room[:count])
            found[name] += [(first + place, tag) for place, tag in placed]
    return {name: np.concatenate(parts) for name, parts in items.items()}, found


@pytest.fixture
def x(rng):
    return rng.standard_t(3, 5003).astype(np.float32)


@pytest.mark.parametrize(
    "block",
    [blocks.RunningMedian(), blocks.Decimate(factor=7), blocks.Frames(length=64, hop=48)],
    ids=repr,
)
def test_all_samples_arrive_with_the_tail(block, x):
    items, _ = drive(Pump(Layout(block)), x)
    expected = block(x)
    expected = expected if isinstance(expected, tuple) else [expected]
    for given, wanted in zip(items.values(), expected, strict=True):
        np.testing.assert_array_equal(given, wanted, strict=True)


def test_a_source_and_a_head_end_by_themselves(x):
    source = blocks.ConstantSource(value=2, length=1234)
    assert drive(Pump(Layout(source)))[0]["y"].tolist() == [2] * 1234
    pump = Pump(Layout(blocks.Head(samples=10)))
    pump.feed([x], 11)
    assert pump.finished and pump.queues["y"].ready == 10


def test_a_source_that_is_cut_short_makes_no_more():
    pump = Pump(Layout(blocks.ConstantSource(length=10**15)))
    pump.feed([], 5)
    pump.abandon()
    assert pump.finished and pump.queues["y"].written == 5


def test_events_are_messages_and_tags_on_their_samples():
    x = np.zeros(5003, np.float32)
    x[100:1500] = x[5000:] = 1  # one burst is long, and one ends with the signal
    pump = Pump(Layout(blocks.Threshold(level=0.5), rate=100, outputs=["above", "tagged"]))
    items, tags = drive(pump, x)
    np.testing.assert_array_equal(items["tagged"], x)
    np.testing.assert_array_equal(items["above"], x.astype(np.uint8), strict=True)
    assert [(port, fields["time"]) for port, fields in pump.messages] == [
        ("bursts", 1.0),
        ("bursts", 50.0),
    ]
    assert tags == {"above": [], "tagged": list(zip([100, 5000], pump.messages, strict=True))}
    assert not pump.needed_tag_delay


@pytest.mark.parametrize("as_flowgraph", [False, True])
def test_tags_wait_for_a_block_that_starts_with_a_preview(as_flowgraph, load, rng):
    x = rng.normal(size=100_000).astype(np.float32)
    x[5::9000] = 100
    subject = blocks.PeakPicker()
    starts = subject(x)["start"].tolist()
    if as_flowgraph:
        subject = load(
            "ports: {inputs: {x: a}, outputs: {peaks: a}}\nblocks: {a: {type: peak_picker}}"
        )
    _, tags = drive(Pump(Layout(subject, outputs=["tagged"]), tag_delay=100), x)
    assert [position for position, _ in tags["tagged"]] == starts and 5 in starts


def test_a_late_event_gives_the_delay_that_it_needed():
    x = np.zeros(5003, np.float32)
    x[100:3000] = 1
    layout = Layout(blocks.Threshold(level=0.5), outputs=["tagged"])
    [(position, event)] = drive(pump := Pump(layout, tag_delay=10), x)[1]["tagged"]
    assert position > 100 == event.fields["start"]
    assert drive(Pump(layout, pump.needed_tag_delay), x)[1]["tagged"] == [(100, event)]


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (blocks.RunningMedian(), [0, 700, 4900]),
        (blocks.Decimate(factor=7), [0, 100, 700]),
        (blocks.Skip(samples=50), [0, 650, 4850]),
    ],
    ids=repr,
)
def test_the_inputs_tags_stay_at_their_time(block, expected, x):
    _, tags = drive(Pump(Layout(block, rate=48e3)), x, tags={0: "a", 700: "b", 4900: "c"})
    for found in tags.values():
        assert found == list(zip(expected, "abc", strict=True))


def test_tags_pass_an_output_that_keeps_no_step(x):
    class Positive(Block):
        def work(self, x: In[Real], y: Items[Real]) -> None:
            y.extend(x[x > 0])

    items, tags = drive(Pump(Layout(Positive())), x, tags={0: "a", 4000: "b"})
    np.testing.assert_array_equal(items["y"], x[x > 0])
    assert tags["y"] == [(0, "a"), ((x[:4000] > 0).sum(), "b")]


def test_a_flowgraph_is_one_block(load, x):
    graph = load("""
        variables: {factor: 2}
        parameters: [factor]
        ports: {inputs: {x: smooth}, outputs: {y: fewer, bursts: find}}
        blocks:
          smooth: {type: running_median}
          fewer: {type: decimate, factor: factor}
          find: {type: threshold, level: 0.3}
        connections: [smooth -> fewer -> find]
    """)
    layout = Layout(graph, rate=1e3, outputs=["y", "tagged"], settings={"factor": 7})
    items, tags = drive(Pump(layout), x, tags={700: "a"})
    y = blocks.Decimate(factor=7)(blocks.RunningMedian()(x).median)
    starts = blocks.Threshold(level=0.3)(y).bursts["start"]
    np.testing.assert_array_equal(items["y"], y)
    assert tags["y"] == [(100, "a")] and len(starts)
    assert [n for n, tag in tags["tagged"] if tag != "a"] == (7 * starts).tolist()


def test_a_score_reports_in_a_message(x):
    drive(pump := Pump(Layout(blocks.ErrorScore())), x, x + 2)
    assert pump.messages[-1].port == "report"
    assert pump.messages[-1].fields["mse"] == pytest.approx(4)


def test_a_live_change_acts_at_once_and_in_the_next_run():
    layout, ones, room = Layout(blocks.Gain()), np.ones(2, np.float32), np.empty(4, np.float32)
    pump = Pump(layout)
    pump.feed([ones], 2)
    pump.set({"gain": 3})
    pump.feed([ones], 2)
    pump.queues["y"].send(room)
    assert room.tolist() == [1, 1, 3, 3]
    assert drive(Pump(layout), ones)[0]["y"].tolist() == [3, 3]


@pytest.mark.parametrize(
    ("block", "options", "message"),
    [
        (blocks.Normalize(), {}, "needs the whole record"),
        (blocks.EventIntervals(), {}, "GNU Radio gives only samples"),
        (blocks.Gain(), {"dtype": np.int16}, "float32 or complex64"),
        (blocks.Gain(), {"outputs": ["tagged"]}, "no output of samples 'tagged'"),
        (blocks.Gain(), {"inputs": {"x": 0}}, "at least 1"),
        (blocks.Gain(), {"rate": -1}, "above 0"),
        (blocks.Add(), {"inputs": {"a": 1}}, "needs its input 'b'"),
        (blocks.PitchTracker(), {}, "needs the sample rate"),
    ],
)
def test_what_cannot_work_is_refused_beforehand(block, options, message):
    with pytest.raises(InputError, match=message):
        Layout(block, **options)
