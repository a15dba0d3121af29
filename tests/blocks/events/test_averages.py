import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from corrflow import blocks

RATE = 100
WINDOW = {"before": 0.2, "after": 0.4}


def events(places):
    return np.rec.fromarrays([places, places / RATE], names="start,time")


def shape(offsets):
    return np.exp(-((offsets / 3) ** 2)) - 0.4 * np.exp(-(((offsets - 15) / 6) ** 2))


def train(places, length, gains=1.0):
    return (gains * shape(np.arange(length)[:, None] - places)).sum(axis=1)


def rms(x):
    return np.sqrt(np.mean(abs(x) ** 2))


@pytest.fixture
def places(rng):
    return np.cumsum(rng.integers(70, 110, 200))


def test_the_plain_average_is_the_mean_of_the_whole_windows(rng, places):
    x = rng.normal(size=(places[-1], 2)) + 1j
    given = events(np.append(5, places))
    average = blocks.EventAverage(**WINDOW, robust=False)(x, given, rate=RATE)
    assert_allclose(average, np.mean([x[n - 20 : n + 40] for n in places[:-1]], axis=0))


def test_the_robust_average_ignores_impulses_and_costs_little_without_them(rng, places):
    clean, expected = 50 + train(places, places[-1] + 50), 50 + shape(np.arange(-20, 40))

    def error(noise, robust):
        average = blocks.EventAverage(**WINDOW, robust=robust)
        return rms(average(clean + noise, events(places), rate=RATE) - expected)

    gaussian, cauchy = rng.normal(0, 0.1, len(clean)), 0.1 * rng.standard_cauchy(len(clean))
    assert error(gaussian, True) < 1.2 * error(gaussian, False)
    assert error(cauchy, True) < 0.02 < error(cauchy, False) / 10


def test_a_streamed_average_holds_only_the_signal_since_the_latest_event(rng):
    stream = blocks.EventAverage(**WINDOW).stream(rate=RATE)
    for chunk in range(300):  # the events come two chunks late
        stream(rng.normal(size=100), events(np.array([100 * chunk - 150])))
    assert sum(map(len, stream.state.held)) < 300
    assert stream.report["count"] == 298


def test_the_average_is_timed_from_the_event(load, tmp_path):
    graph = load("""
        blocks:
          pulses: {type: pulse_source, template: [1, 3, 2], interval: 50, length: 999, rate: 100}
          late: {type: skip, samples: 120}
          average: {type: event_average, before: 0.01, after: 0.03}
          save: {type: file_sink, path: average.csv}
        connections: [pulses -> late -> average -> save, pulses.pulses -> average.events]
    """)
    graph.run(out=tmp_path)
    saved = np.loadtxt(tmp_path / "average.csv", delimiter=",", skiprows=1)
    assert_allclose(saved, [[-0.01, 0], [0, 1], [0.01, 3], [0.02, 2]], atol=1e-9)


def test_subtraction_follows_each_pulse_and_leaves_the_rest(rng, places):
    length = places[-1] + 10  # the last pulse is cut off
    pulses = train(places + rng.uniform(-0.5, 0.5, 200), length, rng.uniform(0.7, 1.3, 200))
    rest = 1000 + rng.normal(0, 0.003, length) + 20 * (rng.random(length) < 0.005)

    def left(**settings):
        subtract = blocks.SubtractAverage(**WINDOW, **settings)
        return rms(subtract(pulses + rest, events(places), rate=RATE) - rest) / rms(pulses)

    assert left() < 0.04
    assert 0.1 < left(fit=False) < 0.3


def test_overlapping_windows_subtract_each_sample_once():
    places = np.arange(40, 4000, 45)
    x = train(places, 4000)
    y = blocks.SubtractAverage(before=0.4, after=0.8)(x, events(places), rate=RATE)
    assert np.ptp(y[100:-100]) < 1e-3


def test_too_few_events_leave_the_signal_alone(rng):
    x = rng.normal(size=500)
    with pytest.warns(UserWarning, match="subtracted nothing"):
        y = blocks.SubtractAverage(**WINDOW)(x, events(np.array([100, 300])), rate=RATE)
    assert_array_equal(y, x)


def test_subtraction_runs_on_an_endless_signal(load):
    graph = load("""
        blocks:
          pulses: {type: pulse_source, template: [1, 3, 2], interval: 100, rate: 100}
          find: {type: peak_picker, level: 2.5}
          cancel: {type: subtract_average, before: 0.2, after: 0.4}
          first: {type: head, samples: 200000}
        connections: [pulses -> cancel -> first, pulses -> find -> cancel.events]
    """)
    result = graph.run()
    assert result["cancel.subtracted"] > 1900
    assert abs(result["first.y"]).max() < 1e-9
