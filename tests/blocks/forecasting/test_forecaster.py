"""What a user of the forecaster relies on: seasons, outliers, intervals, dates and plain words."""

import csv

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

from corrflow.blocks import Forecaster, ForecastPlot, KRLSTPredictor, MackeyGlassSource
from corrflow.blocks.forecasting.autoregression import burg
from corrflow.blocks.forecasting.quantiles import running_median
from corrflow.flowgraphs import examples
from corrflow.runtime import CorrflowError, Flowgraph

pytestmark = pytest.mark.filterwarnings("ignore:.*no model beat")
SHAPE = np.array([0, -1, 2, 1, 1, 4, 7, 6, 3, 0, -3, 0]) / 20


def monthly(length, seed=0, noise=0.01):
    """A growing series whose season grows with it."""
    time = np.arange(length)
    wobble = noise * np.random.default_rng(seed).standard_normal(length)
    return (100 + 2 * time) * (1 + SHAPE[time % 12] + wobble)


def run(x, steps, **settings):
    stream = Forecaster(steps=steps, **settings).stream()
    return stream.finish(x), stream.report


def miss(x, truth, **settings):
    """The mean error as a share of the truth."""
    return np.mean(abs(Forecaster(steps=len(truth), **settings)(x).forecast / truth - 1))


def test_growing_season_is_found_and_continued():
    (forecast, lower, upper), report = run(monthly(120), 24)
    np.testing.assert_allclose(forecast, monthly(144, noise=0)[120:], rtol=0.04)
    assert (lower < forecast).all() and (forecast < upper).all()
    assert report["season"] == 12 and report["outliers"] == 0
    assert report["mase"] < 0.5 * report["naive_mase"]


def test_three_cycles_are_enough():
    assert run(monthly(36), 12)[1]["season"] == 12
    assert miss(monthly(36), monthly(48, noise=0)[36:]) < 0.04


@pytest.mark.parametrize("period", [5, 17, 100])
def test_unusual_period_is_found(period, rng):
    x = np.tile(np.linspace(0, 3, period), 10) + rng.normal(0, 0.2, 10 * period)
    assert run(x, 5)[1]["season"] == period


@pytest.mark.parametrize("period", [4, 10, 24, 100])
def test_pure_tone_is_a_season(period):
    assert run(np.sin(2 * np.pi * np.arange(8 * period + 3) / period + 1), 5)[1]["season"] == period


def test_day_and_week_together(rng):
    hour = np.arange(168 * 9)
    clean = 10 + np.sin(2 * np.pi * hour / 24) ** 3 * 4 - 3 * (hour // 24 % 7 > 4)
    outputs, report = run(clean[:-168] + rng.normal(0, 0.3, 168 * 8), 168)
    assert report["season"] == [24, 168]
    assert abs(outputs.forecast - clean[-168:]).mean() < 0.2


@pytest.mark.parametrize("last", [[-1], [-2], [-2, -1], [-3, -2, -1]])
@pytest.mark.parametrize("sign", [1, -1])
def test_outliers_do_not_move_the_forecast(last, sign, rng):
    x, truth = monthly(120), monthly(132, noise=0)[120:]
    x[[*rng.choice(110, 5, replace=False), *last]] += sign * 5 * x.std()
    assert run(x, 12)[1]["outliers"] - len(last) in (5, 6)
    assert miss(x, truth) < 0.03 < 0.08 < miss(x, truth, robust=False)


def test_a_new_level_is_followed(rng):
    x = np.r_[np.full(200, 10.0), np.full(8, 20)] + rng.normal(0, 0.1, 208)
    assert miss(x, np.full(5, 20)) < 0.03


def test_growth_that_speeds_up_is_no_outlier():
    x = 100 * np.exp(np.arange(44) ** 3 / 30_000)
    assert run(x[:40], 4)[1]["outliers"] == 0 and miss(x[:40], x[40:]) < 0.2


def test_a_trend_goes_on_through_outliers_at_the_end():
    x = np.r_[np.arange(30.0), 200, -150]
    np.testing.assert_allclose(Forecaster(steps=3)(x).forecast, [32, 33, 34], atol=0.1)


def test_two_cycles_of_a_given_season_are_enough():
    forecast = Forecaster(steps=3, season=3)([1.0, 5, 2, 1, 5, 2]).forecast
    np.testing.assert_allclose(forecast, [1, 5, 2], atol=0.01)


@pytest.mark.parametrize(("length", "period"), [(100, 1), (5, 1), (103, 4), (50, 12)])
def test_running_median_agrees_with_numpy(length, period, rng):
    x, count = rng.standard_normal(length), min(7, length // period)
    windows = sliding_window_view(x, (count - 1) * period + 1)[:, ::period]
    medians = running_median(x, period)[count // 2 * period :][: len(windows)]
    np.testing.assert_allclose(medians, np.median(windows, axis=1))


@pytest.mark.parametrize("gain", [100, 0.01])
def test_a_step_of_40_db_long_ago_is_forgotten(gain):
    x = monthly(252) * np.where(np.arange(252) < 80, 1, gain)
    assert miss(x[:240], x[240:]) < 0.04


def test_leading_silence_is_left_out():
    padded = Forecaster(steps=12)(np.r_[np.zeros(300), monthly(60)])
    np.testing.assert_array_equal(padded, Forecaster(steps=12)(monthly(60)))


def test_missing_samples_keep_the_phase():
    x = monthly(120)
    x[[0, 1, 30, 70, 71, 72, 73, 74, 117, 118, 119]] = np.nan
    assert miss(x, monthly(132, noise=0)[120:]) < 0.03


@pytest.mark.parametrize(("gain", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e9), (-1, 0)])
def test_tiny_huge_and_negative_levels(gain, offset):
    forecast = Forecaster(steps=12)(monthly(120) * gain + offset).forecast
    np.testing.assert_allclose((forecast - offset) / gain, monthly(132, noise=0)[120:], rtol=0.07)


@pytest.mark.parametrize("x", [np.full(50, 3.0), np.zeros(50), np.arange(50.0), np.arange(50) % 5])
def test_exact_patterns_are_continued(x):
    np.testing.assert_allclose(Forecaster(steps=10)(x[:40]).forecast, x[40:], atol=0.05)


def test_long_record_is_forecast_from_its_end(rng):
    x = np.sin(2 * np.pi * np.arange(1_001_440) / 1440)
    outputs, report = run(x[:-1440] + rng.normal(0, 0.1, 10**6), 1440)
    assert report["season"] == 1440 and abs(outputs.forecast - x[-1440:]).max() < 0.1


def test_random_walks_mostly_get_their_last_value(rng):
    walks = rng.standard_normal((20, 400)).cumsum(axis=1)
    naive = [x for x in walks if run(x, 5)[1]["model"] == "last value"]
    assert len(naive) >= 14
    with pytest.warns(UserWarning, match="no model beat the last value"):
        outputs, report = run(naive[0], 5)
    assert (outputs.forecast == naive[0][-1]).all() and report["mase"] == report["naive_mase"]


@pytest.mark.parametrize("pole", [0, 0.8, 1])
@pytest.mark.parametrize(("level", "least", "most"), [(0.95, 0.92, 0.99), (0.5, 0.45, 0.65)])
def test_intervals_cover_their_share(pole, level, least, most, rng):
    inside = []
    for x in lfilter([1], [1, -pole], rng.standard_normal((60, 310))):
        _, lower, upper = Forecaster(steps=10, level=level)(x[:300])
        inside.append((lower < x[300:]) & (x[300:] < upper))
    assert least < np.mean(inside) < most


@pytest.mark.parametrize("x", [np.arange(150.0), np.arange(150.0) ** 2, 1.03 ** np.arange(150)])
def test_smooth_curves_have_no_season(x):
    assert run(x, 10)[1]["season"] == 1


def test_a_very_long_forecast_stays_within_reason():
    forecast, lower, upper = Forecaster(steps=10_000)(monthly(144, noise=0.03))
    assert forecast.max() < 1e5 and (lower < forecast).all() and (forecast < upper).all()


def test_rare_sales_are_no_outliers(rng):
    outputs, report = run(rng.random(400) < 0.15, 10)
    assert report["outliers"] == 0 and np.median(outputs.upper) > 0.5


def test_counts_stay_above_zero(rng):
    x = rng.poisson(np.tile([0.1, 0.1, 1, 5, 9, 4, 1], 30))
    assert Forecaster(steps=14)(x).lower.min() == 0


def test_kernel_model_is_chosen_for_chaos():
    x = MackeyGlassSource(length=1030)()
    outputs, report = run(x[:1000], 30)
    online = KRLSTPredictor(forecast_length=30)(x[:1000], outputs=["forecast"])
    assert report["model"] == "kernel regression"
    assert abs(outputs.forecast - x[1000:]).mean() < abs(online - x[1000:]).mean()


def test_burg_finds_the_order_and_the_weights(rng):
    x = lfilter([1], [1, -1.2, 0.5], rng.standard_normal(5000))
    np.testing.assert_allclose(burg(x, 10, np.log(5000)), [1.2, -0.5], atol=0.04)


@pytest.mark.parametrize(
    ("x", "settings", "message"),
    [
        ([1.0, 2, 3], {}, "at least 6 samples, and the series has 3"),
        (np.full(40, np.nan), {}, "the series has 0"),
        (monthly(40), {"season": [0, 12]}, "season: each period must be from 1"),
        (monthly(20), {"season": 12}, "season: needs two cycles of 12 samples"),
        (np.r_[monthly(40), np.full(20_000, np.nan)], {}, "20,000 missing samples"),
    ],
)
def test_refusals_name_the_cause(x, settings, message):
    with pytest.raises(CorrflowError, match=message):
        Forecaster(**settings)(x)


def test_short_and_gappy_series_give_finite_ordered_bounds(rng):
    for length in range(8, 70):
        x = np.where(rng.random(length) < 0.3, np.nan, rng.poisson(3, length))
        x[:6] = rng.poisson(3, 6)
        for season in "auto", np.flatnonzero(np.isfinite(x))[-1] // 2:
            forecast, lower, upper = Forecaster(steps=length % 9 + 1, season=season)(x)
            assert (lower <= forecast).all() and (forecast <= upper).all() and upper.max() < 1e3


def test_plot_puts_the_forecast_after_the_past():
    stream = ForecastPlot().stream(rate=2)
    stream.draws = False
    stream.finish(past=[1, np.nan, 3], forecast=[4, 5], lower=[3, 3], upper=[5, 7])
    past, forecast, interval = stream.state.panel().layers
    assert past.x.tolist() == [0, 1] and forecast.x.tolist() == [1.5, 2]
    assert interval.y.tolist() == [3, 3, 7, 5, 3]


@pytest.mark.parametrize(
    ("future", "rows", "last"), [("auto", 24, "2001-12"), ("1 year", 12, "2000-12")]
)
def test_example_writes_a_dated_forecast(tmp_path, future, rows, last):
    months = np.arange("1990-01", "2000-01", dtype="M8[M]")
    lines = [f"{month},{value}" for month, value in zip(months, monthly(120), strict=True)]
    (tmp_path / "sales.csv").write_text("\n".join(["Month,Sales", *lines[:50], *lines[51:]]))
    settings = {"recording": str(tmp_path / "sales.csv"), "future": future, "horizon": 3}
    Flowgraph.load(examples()["forecast"]).run(settings, out=tmp_path)
    header, *table = csv.reader((tmp_path / "forecast.csv").read_text().splitlines())
    assert header == ["date", "forecast", "lower", "upper"]
    assert (len(table), table[0][0], table[-1][0]) == (rows, "2000-01", last)
    assert float(table[6][1]) == pytest.approx(monthly(127, noise=0)[-1], rel=0.03)
    assert len((tmp_path / "prediction.csv").read_text().splitlines()) == 121
