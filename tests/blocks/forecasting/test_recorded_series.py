"""A quick part of the accuracy benchmarks, on real series."""

import numpy as np
import pytest
from reference import series as sr

from corrflow.blocks import KRLSTPredictor


def test_forecasts_beat_the_naive_ones_also_through_outliers(data):
    clean, spoilt, naive, covered = [], [], [], []
    for case in (case for name in sr.FILES for case in sr.recorded_cases(data, name)):
        steps = len(case.future)
        forecast, lower, upper = sr.forecast(case.past, steps)
        clean.append(case.mase(forecast))
        covered.append(case.covered(lower, upper))
        spoilt.append(case.mase(sr.forecast(sr.with_outliers(case.past), steps).forecast))
        naive.append(case.mase(np.resize(case.past[-case.seasons[-1] :], steps)))
    assert np.mean(clean) < 0.7 * np.mean(naive)
    assert np.mean(spoilt) < 1.25 * np.mean(clean)
    assert 0.9 < np.mean(covered) < 0.98


def test_the_laser_is_forecast_better_than_by_the_kernel_tracker(data):
    x = np.loadtxt(data / "series/santafe.dat")
    online = KRLSTPredictor(forecast_length=50)(x[:1000], outputs=["forecast"])
    ours = sr.forecast(x[:1000], 50).forecast
    assert abs(ours - x[1000:1050]).mean() < abs(online - x[1000:1050]).mean()


@pytest.mark.parametrize("spoil", [np.copy, sr.with_glitches])
def test_alarms_find_more_windows_than_a_rolling_median(data, spoil):
    ours = theirs = 0
    for _, x, windows in sr.labelled(data):
        alarms = sr.alarms(spoil(x))
        ours += sr.windows_found(alarms, windows)
        theirs += sr.windows_found(sr.median_alarms(spoil(x), 200, len(alarms)), windows)
    assert ours > theirs
