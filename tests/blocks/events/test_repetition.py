import numpy as np
import pytest
from reference import bearings
from reference.bearings import RATE

from corrflow import blocks
from corrflow.blocks import RepetitionRate


def rate_of(x, rate=RATE, **settings):
    return RepetitionRate(**settings)(x, rate=rate).get("frequency")


@pytest.mark.parametrize("inner", [False, True])
@pytest.mark.parametrize(("snr_db", "slip"), [(20, 0.01), (-6, 0.01), (0, 0)])
def test_the_fault_is_named_and_not_its_shaft_or_a_harmonic(rng, inner, snr_db, slip):
    for _ in range(5):
        x, fault, _ = bearings.bearing(rng, 48_000, snr_db, inner, slip)
        assert rate_of(x) == pytest.approx(fault, rel=0.01)


@pytest.mark.parametrize("rate", [41.3, 107.7])
def test_faint_and_exactly_periodic_knocks_are_told_from_hum(rng, rate):
    since = np.arange(48_000) / RATE % (1 / rate)
    knocks = np.exp(-700 * since) * np.sin(2 * np.pi * 3200 * since)
    x = rng.normal(size=48_000) + 0.25 * knocks / knocks.std()  # at −12 dB
    assert rate_of(x) == pytest.approx(rate, rel=0.01)


def test_impulses_hide_the_fault_only_if_they_are_left_in(rng):
    x, fault, _ = bearings.bearing(rng, 48_000, 0, inner=False)
    x += x.std() * bearings.impulses(rng, len(x), 0.03)
    assert rate_of(x) == pytest.approx(fault, rel=0.01)
    assert rate_of(x, robust=False) is None


@pytest.mark.parametrize("period", [97.3, 2000])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_regular_clicks_give_their_rate_at_any_scale(rng, period, noise):
    x = rng.normal(0, noise, 48_000)
    x[np.arange(50, 48_000, period).astype(int)] += 1
    for scaled in x, 1e-12 * x, 1e6 + x:
        assert rate_of(scaled) == pytest.approx(RATE / period, rel=0.01)


def test_the_strikes_are_listed_at_their_times(rng):
    x, _, times = bearings.bearing(rng, 48_000, 0, inner=False)
    truth = np.rec.fromarrays([np.rint(times * RATE).astype(int), times], names="start,time")
    strikes = RepetitionRate()(x, rate=RATE, outputs=["strikes"])
    score = blocks.DetectionScore(tolerance=0.001)(strikes, truth)
    assert score["precision"] > 0.95
    assert score["sensitivity"] > 0.8


def test_a_long_signal_is_judged_in_pieces(rng):
    x, fault, _ = bearings.bearing(rng, 24_000, 0, inner=False)
    x = np.concatenate([rng.normal(size=24_000), x, np.zeros(100)])
    assert rate_of(x, length=24_000) == pytest.approx(fault, rel=0.01)
    strikes = RepetitionRate(length=24_000)(x, rate=RATE, outputs=["strikes"])
    assert 2 <= strikes["time"].min() < strikes["time"].max() < 4


@pytest.mark.parametrize("kind", bearings.STEADY)
def test_nothing_repeats_in_noise_tones_or_hum(rng, kind):
    for length in 300, 6000, 6000, 30_011:
        assert rate_of(bearings.STEADY[kind](rng, length)) is None


@pytest.mark.parametrize(
    ("trials", "chance"), [(100, 0.1), pytest.param(10_000, 1e-3, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("kind", ["coloured noise", "Cauchy noise"])
def test_false_alarms_stay_under_the_request_without_the_test_of_depth(rng, kind, trials, chance):
    signals = (bearings.STEADY[kind](rng, 8000) for _ in range(trials))
    alarms = sum(rate_of(x, false_alarm=chance, min_depth=0) is not None for x in signals)
    assert alarms <= trials * chance


@pytest.mark.parametrize("name", bearings.RECORDS)
def test_recorded_bearings(data, name):
    for _, x, rate, fault in bearings.recorded(data / "bearings", name):
        assert rate_of(x, rate) == (fault and pytest.approx(fault, rel=0.01))


@pytest.mark.parametrize(("gains", "rise"), [((0.01, 1), 0), ((1, 0.01), 0), ((1, 1), 200)])
def test_strikes_are_found_throughout_a_step_in_level_or_a_drift(rng, gains, rise):
    x = rng.normal(size=48_000) * (1 + 4 * (np.arange(48_000) % 120 < 10))
    x = x * np.repeat(gains, 24_000) + np.linspace(0, rise, 48_000)
    starts = RepetitionRate()(x, rate=RATE, outputs=["strikes"])["start"]
    on_time = starts[(starts + 10) % 120 < 20]
    assert np.bincount(on_time // 24_000, minlength=2).min() > 160  # of 200; 25 lie by the step
    assert len(on_time) > 0.97 * len(starts)


@pytest.mark.parametrize("cycles", [2, 4, 8])
def test_a_slow_tone_is_no_change_of_level_and_no_rhythm(rng, cycles):
    tone = 50 * np.sin(np.linspace(1, 1 + 2 * np.pi * cycles, 24_000))
    assert rate_of(tone + rng.normal(size=24_000)) is None
