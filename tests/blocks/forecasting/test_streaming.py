"""The seasonal predictor, the alarms that follow it, differences, and the score of predictions."""

import numpy as np
import pytest

from corrflow.blocks import (
    AnomalyDetector,
    Difference,
    ForecastScore,
    SeasonalPredictor,
    Undifference,
)
from corrflow.flowgraphs import examples
from corrflow.runtime import CorrflowError, Flowgraph

CLEAN = 50 + 10 * np.sin(2 * np.pi * np.arange(4000) / 24) ** 3


@pytest.fixture
def hourly(rng):
    return CLEAN + rng.normal(0, 0.5, len(CLEAN))


def alarms(x, **settings):
    return AnomalyDetector(**settings)(SeasonalPredictor()(x, outputs=["deviation"]))


def strong(x):
    """The starts of the alarms that noise alone could not raise."""
    return alarms(x, threshold=5)["start"].tolist()


@pytest.mark.parametrize("season", ["auto", 24])
@pytest.mark.parametrize("horizon", [1, 30])
def test_season_is_learned_through_outliers(hourly, rng, season, horizon):
    x = hourly + 100 * (rng.random(4000) < 0.05)
    prediction = SeasonalPredictor(season=season, horizon=horizon)(x).prediction
    # Two outliers in a row look like a step, and spoil one prediction in 400.
    assert np.quantile(abs(prediction - CLEAN)[500:], 0.99) < 1


@pytest.mark.parametrize("horizon", [1, 30])
def test_prediction_uses_nothing_newer_than_the_horizon(hourly, horizon):
    block, x = SeasonalPredictor(horizon=horizon), hourly[:400]
    for changed in 0, 23, 59, 71, 300:
        after = block(np.where(np.arange(400) < changed, x, x + 1)).prediction
        assert np.flatnonzero(after != block(x).prediction)[0] == changed + horizon


def test_random_walk_is_predicted_as_well_as_by_its_last_value(rng):
    x = rng.standard_normal(3000).cumsum()
    assert ForecastScore(skip=100)(SeasonalPredictor()(x).prediction, x)["mase"] < 1.03


def test_an_outlier_as_the_first_sample_is_soon_forgotten(rng):
    x = np.r_[1e9, rng.standard_normal(1000)]
    assert abs(SeasonalPredictor()(x, outputs=["deviation"]) - x)[200:].max() < 3


def test_gaps_keep_the_phase_and_raise_no_alarm(hourly):
    hourly[:7] = hourly[2000:2111] = np.nan
    prediction, error = SeasonalPredictor()(hourly)
    assert abs(prediction - CLEAN)[2000:2200].max() < 1.5 and np.isnan(error[2000:2111]).all()
    assert strong(hourly) == []


@pytest.mark.parametrize("gain", [1, 1e-30, 1e30])
def test_each_incident_gives_one_alarm(hourly, gain):
    hourly[1500:1560] = 50  # the season stops, though every value is an ordinary one
    hourly[3000:3060] += 8
    first, second = strong(gain * hourly)
    assert 1500 <= first < 1560 and 3000 <= second < 3060


def test_glitches_soon_fall_silent_and_mask_nothing(hourly):
    hourly[150::97] += 40
    hourly[3000:3010] += 6
    found = strong(hourly)
    assert len(found) <= 2 and 3000 <= found[-1] < 3012


def test_a_lone_spike_is_an_anomaly_unless_spikes_are_off(hourly):
    hourly[2000] += 20
    (event,) = alarms(hourly, threshold=5)
    assert event["start"] == 2000 and event["deviation"] == pytest.approx(20, abs=2)
    assert not len(alarms(hourly, threshold=5, spikes=False))


def test_gaussian_noise_gives_few_alarms(rng):
    assert 1 < len(AnomalyDetector()(rng.standard_normal(200_000))) / 20 < 5


@pytest.mark.parametrize("before", [0, 0.01])
def test_noise_that_starts_or_rises_by_40_db_is_not_alarmed_for_ever(rng, before):
    x = rng.standard_normal(8000) * np.where(np.arange(8000) < 1000, before, 1)
    found = AnomalyDetector(threshold=5)(x)["start"]
    assert 1000 <= found[0] < 1100 and len(found) <= 3 and found[-1] < 4000


def test_incident_at_the_very_end_is_reported(hourly):
    hourly[-3:] += 20
    assert strong(hourly)[0] >= 3997


def test_series_that_ends_in_the_warm_up_is_pointed_out(hourly):
    with pytest.warns(UserWarning, match="Lower `warm_up`"):
        alarms(hourly[:80])


def test_example_writes_dated_alarms(hourly, tmp_path):
    hourly[2400:2404] += 15
    hours = np.datetime64("2020-01-01T00:00") + np.arange(4000).astype("m8[h]")
    rows = [f"{hour},{value}" for hour, value in zip(hours, hourly, strict=True)]
    (tmp_path / "load.csv").write_text("\n".join(["time,load", *rows[:900], *rows[950:]]))
    settings = {"recording": str(tmp_path / "load.csv"), "threshold": 5}
    Flowgraph.load(examples()["anomalies"]).run(settings, out=tmp_path)
    _, row = (tmp_path / "anomalies.csv").read_text().splitlines()
    assert ",2020-04-10 0" in row


@pytest.mark.parametrize("lag", [1, 12])
def test_differences_are_undone(hourly, lag):
    changes = Difference(lag=lag)(hourly)
    np.testing.assert_array_equal(changes[lag:], hourly[lag:] - hourly[:-lag])
    np.testing.assert_allclose(Undifference(lag=lag)(changes), hourly)
    continued = Undifference(lag=lag)(changes[1001:1040], past=hourly[:1001])
    np.testing.assert_allclose(continued, hourly[1001:1040])


def test_too_short_a_past_is_refused():
    with pytest.raises(CorrflowError, match="lag: is more than the 2 samples"):
        Undifference(lag=3)([1.0], past=[1.0, 2])


@pytest.mark.parametrize("offset", [0, 1e6])
def test_score_owes_nothing_to_the_mean(hourly, offset):
    score = ForecastScore(lag=24, skip=100)(CLEAN + offset, hourly + offset)
    ours, naive = (CLEAN - hourly)[100:], hourly[100:] - hourly[76:-24]
    assert score["mase"] == pytest.approx(abs(ours).mean() / abs(naive).mean())
    assert score["skill_db"] == pytest.approx(10 * np.log10(naive @ naive / (ours @ ours)))


def test_soon_after_the_level_falls_it_does_as_well_as_the_last_value(rng):
    x = 10 * np.sin(np.arange(2400) * 2 * np.pi / 24) + rng.standard_normal(2400)
    x[:2000] *= 100
    assert SeasonalPredictor()(x).error[2100:].std() < 1.1 * np.diff(x[2100:]).std()
