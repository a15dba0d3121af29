import numpy as np
import pytest
from numpy.testing import assert_array_equal

from corrflow import blocks
from corrflow.runtime import InputError, RunError


def events(times, rate=100, **fields):
    columns = {"start": np.rint(np.multiply(times, rate)).astype(int), "time": times, **fields}
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


def test_selection_splits_events_by_all_conditions(rng):
    sizes, labels = rng.normal(size=500), rng.choice(["N", "V", "AB"], 500)
    given = events(np.arange(500) / 10, size=sizes, label=labels)
    select = blocks.SelectEvents(field="size", low=-1, high=0.5, labels=["N", "AB"], span="5..40")
    wanted = [
        -1 <= event["size"] <= 0.5 and event["label"] != "V" and 5 <= event["time"] < 40
        for event in given
    ]
    selected, rejected = select(given, outputs=["selected", "rejected"])
    assert_array_equal(selected, given[wanted])
    assert_array_equal(rejected, given[np.logical_not(wanted)])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"field": "width", "low": 1}, "no real field 'width', only start, time, height"),
        ({"field": "height"}, "goes with `low`"),
        ({"low": 1}, "goes with `low`"),
        ({"field": "height", "low": 2, "high": 1}, "not be above"),
        ({"labels": ["N"]}, "no labels"),
    ],
)
def test_selection_names_a_bad_condition(settings, cause):
    with pytest.raises(InputError, match=cause):
        blocks.SelectEvents(**settings)(events([1.0], height=[2.0]))


def test_merging_is_a_stable_sort_however_the_inputs_arrive(rng):
    times = [np.sort(rng.integers(0, 200, 150)) / 10 for _ in range(3)]
    given = [events(own, number=1000 * index + np.arange(150)) for index, own in enumerate(times)]
    expected = np.concatenate(given)[np.argsort(np.concatenate(times), kind="stable")]
    pieces = [np.split(own, np.sort(rng.integers(0, 150, 20))) for own in given]
    stream = blocks.MergeEvents().stream()
    early = np.concatenate([stream(*chunks) for chunks in zip(*pieces, strict=True)])
    merged = np.concatenate([early, stream.finish()])
    assert len(early) > 400
    assert_array_equal(merged["number"], expected["number"])
    assert_array_equal(merged["input"], expected["number"] // 1000)


def test_merging_keeps_every_field():
    a, b = events([1.0], label=["N"]), events([2.0], label=["long"], size=[3])
    assert blocks.MergeEvents()(a, b).tolist() == [(100, 1, "N", 0, 0), (200, 2, "long", 3, 1)]
    with pytest.raises(InputError, match="'label' is text at one input"):
        blocks.MergeEvents()(a, events([2.0], label=[1]))
    with pytest.raises(RunError, match="'b' are not in order"):
        blocks.MergeEvents()(a, events([2.0, 1.0]))


def test_merged_events_count_the_samples_of_the_first_input(load):
    graph = load("""
        blocks:
          slow: {type: pulse_source, template: [1], interval: 100, length: 1000, rate: 100}
          fast: {type: pulse_source, template: [1], interval: 700, length: 10000, rate: 1000}
          merge: {type: merge_events}
        connections: [slow.pulses -> merge.a, fast.pulses -> merge.b]
    """)
    merged = graph.run()["merge.merged"]
    assert set(merged["input"]) == {0, 1}
    assert_array_equal(merged["start"], np.rint(100 * merged["time"]))


def test_a_field_is_plotted_against_time():
    stream = blocks.EventPlot(field="size_db", span="2..").stream()
    stream(events([1.0, 2.0, 3.0], size_db=[5, 6, 7]))
    (points,) = stream.state.panel().layers
    assert (points.x.tolist(), points.y.tolist()) == ([2, 3], [6, 7])
    assert stream.state.panel().y_label == "Size (dB)"


def test_merging_can_drop_what_another_input_has_found():
    a, b = events([1.0, 1.2, 5.0], duration=[0.1, 1, 0]), events([0.95, 2.25, 3.0, 5.0])
    assert blocks.MergeEvents(min_gap=0.1)(a, b)["time"].tolist() == [0.95, 1.2, 3, 5]
