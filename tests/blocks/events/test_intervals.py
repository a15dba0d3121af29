import numpy as np
import pytest
from numpy.testing import assert_allclose

from corrflow import blocks

MEASURES = "per_minute", "sdnn_ms", "rmssd_ms", "pnn50"


def events(times):
    return np.rec.fromarrays([np.rint(1000 * times).astype(int), times], names="start,time")


def measured(times, **settings):
    report = blocks.EventIntervals(**settings)(events(times), outputs=[])
    return [report[name] for name in MEASURES]


def by_definition(times):
    intervals = np.diff(times)
    steps = np.diff(intervals)
    spreads = 1000 * intervals.std(ddof=1), 1000 * np.sqrt(np.mean(steps**2))
    return [60 / intervals.mean(), *spreads, 100 * np.sum(abs(steps) > 0.05) / len(intervals)]


def heartbeats(rng, count=3000):
    """The interval swings with the breath, and slowly between 0.6 and 1 s."""
    beat = np.arange(count)
    slow = 0.8 + 0.2 * np.sin(beat / 100)
    return np.cumsum(slow + 0.04 * np.sin(1.3 * beat) + rng.normal(0, 0.01, count))


def test_a_clean_rhythm_gives_the_textbook_values(rng):
    times = 1e6 + heartbeats(rng)
    assert_allclose(measured(times), by_definition(times), rtol=1e-9)
    intervals = blocks.EventIntervals()(events(times))
    assert_allclose(intervals["time"], times[1:], rtol=0)
    assert_allclose(intervals["per_minute"], 60 / np.diff(times))


def test_the_values_equal_neurokit(rng):
    neurokit = pytest.importorskip("neurokit2")
    samples = np.rint(256 * heartbeats(rng, 300)).astype(int)
    theirs = neurokit.hrv_time(samples, 256).iloc[0]
    expected = 60_000 / theirs.HRV_MeanNN, theirs.HRV_SDNN, theirs.HRV_RMSSD, theirs.HRV_pNN50
    assert_allclose(measured(samples / 256), expected)


def test_missed_and_extra_beats_hardly_move_the_values(rng):
    times = heartbeats(rng)
    faulty = np.sort(np.append(times[rng.random(3000) > 0.02], rng.uniform(0, times[-1], 60)))
    assert_allclose(measured(faulty), by_definition(times), rtol=0.05)
    assert_allclose(measured(faulty, tolerance=None), by_definition(faulty))
    assert by_definition(faulty)[2] > 3 * by_definition(times)[2]


def test_random_spikes_keep_all_their_intervals(rng):
    times = np.cumsum(rng.exponential(0.1, 2000))
    assert_allclose(measured(times), by_definition(times))
    assert not blocks.EventIntervals()(events(times), outputs=[])["regular"]


def test_a_stream_is_eleven_events_late(rng):
    assert len(blocks.EventIntervals().stream()(events(heartbeats(rng, 101)))) == 100 - 11


@pytest.mark.parametrize("count", range(3))
def test_too_few_events_report_only_what_they_can(count):
    report = blocks.EventIntervals()(events(np.arange(count) / 2), outputs=[])
    assert report.get("per_minute") == (120 if count == 2 else None)
    assert "sdnn_ms" not in report
