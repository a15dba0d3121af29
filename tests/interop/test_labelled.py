"""Calls on pandas and xarray objects, against calls on their numbers and pandas' own arithmetic."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from corrflow import blocks
from corrflow.runtime import InputError

PULSE = np.array([1, 1, 1, -1, -1, 1, -1.0])
COUNT = 2000
INDEXES = {
    "dates": (pd.date_range("2024-03-01", periods=COUNT, freq="10ms"), 100),
    "hours over a change of the clocks": (
        pd.date_range("2024-03-01", periods=COUNT, freq="h", tz="Europe/Berlin"),
        1 / 3600,
    ),
    "days over one": (pd.date_range("2020", periods=COUNT, tz="America/New_York"), 1 / 86400),
    "ends of months": (pd.date_range("1801-02-28", periods=COUNT, freq="ME"), 1 / 2629746),
    "quarters": (pd.period_range("1701", periods=COUNT, freq="Q"), 1 / (3 * 2629746)),
    "durations": (pd.to_timedelta(5 + np.arange(COUNT) / 360, "s"), 360),
    "seconds": (pd.Index(-1 + np.arange(COUNT) / 44100, name="time"), 44100),
    "milliseconds": (pd.Index(np.arange(COUNT) * 4, name="Time (ms)"), 250),
    "rounded seconds": (pd.Index((np.arange(COUNT) / 128).round(3), name="t"), 128),
}


@pytest.fixture
def x(rng):
    x = rng.standard_normal(COUNT)
    x[700:707] += 9 * PULSE
    return x


@pytest.mark.parametrize(("index", "rate"), INDEXES.values(), ids=INDEXES)
def test_an_index_gives_the_rate_and_labels_the_results(x, index, rate):
    series = pd.Series(x, index, name="lead")
    shifted = blocks.FrequencyShift(frequency=rate / 7)
    expected = pd.Series(shifted(x, rate=rate), index, name="lead")
    pd.testing.assert_series_equal(shifted(series), expected, check_exact=True)

    score, _, detections = blocks.MatchedFilter(template=PULSE)(series)
    assert score.index.equals(index[:-6])
    assert (detections["start"].tolist(), detections["time"].tolist()) == ([700], [index[700]])
    assert detections.attrs["rate"] == rate


def test_a_table_keeps_its_columns_and_unit(rng):
    table = pd.DataFrame(rng.standard_normal((COUNT, 2)), INDEXES["dates"][0], ["C3", 4])
    table.attrs = {"units": "µV", "subject": 7}
    means = blocks.FIRFilter(taps=[0.5, 0.5])(table)
    pd.testing.assert_frame_equal(means[1:], table.rolling(2).mean()[1:])
    assert means.attrs == table.attrs


def test_a_new_rate_gives_a_new_index(x):
    series = pd.Series(x, INDEXES["dates"][0])
    faster = blocks.Resample(new_rate=250)(series)
    expected = pd.date_range("2024-03-01", periods=5000, freq="4ms")
    assert faster.index.equals(expected)
    assert blocks.Resample(new_rate=25)(series).index.equals(series.index[::4])


def test_a_forecast_goes_on_from_the_last_date(x):
    months = pd.Series(x[:300], pd.period_range("2000-01", periods=300, freq="M"))
    forecast = blocks.KLMSPredictor(forecast_length=3)(months, outputs=["forecast"])
    assert list(map(str, forecast.index)) == ["2025-01", "2025-02", "2025-03"]


def test_vectors_get_their_scale_as_columns(x):
    series = pd.Series(x, INDEXES["dates"][0])
    spectra = blocks.STFT(length=50)(series)
    np.testing.assert_allclose(spectra.columns, np.fft.rfftfreq(50, 0.01))
    assert spectra.columns.name == "frequency (Hz)"
    both = blocks.STFT(length=50)(pd.DataFrame({"a": series, "b": 2 * series}))
    np.testing.assert_array_equal(both["a"], spectra)


def test_without_times_the_values_are_those_of_the_array(x):
    series = pd.Series(x, np.arange(COUNT) * 0.5 + 400)  # such as wavelengths
    plain, labelled = (blocks.MatchedFilter(template=PULSE)(each) for each in (x, series))
    np.testing.assert_array_equal(labelled.score, plain.score)
    assert labelled.detections.to_records(index=False).tolist() == plain.detections.tolist()


def test_a_given_rate_goes_before_the_index(x):
    series, shifted = pd.Series(x, INDEXES["dates"][0]), blocks.FrequencyShift(frequency=3)
    np.testing.assert_array_equal(shifted(series, rate=20), shifted(x, rate=20))
    assert shifted(series, rate=20).index.equals(series.index)


def test_uneven_times_give_no_rate_and_say_so(x):
    series = pd.Series(x, pd.bdate_range("2010", periods=COUNT))
    with pytest.warns(UserWarning, match="not evenly spaced") as caught:
        detections = blocks.MatchedFilter(template=PULSE)(series).detections
    assert caught[0].filename == __file__
    assert detections["time"].tolist() == [series.index[700]]


def test_tables_of_events_go_in_again(x):
    x[1200:1207] += 9 * PULSE
    series = pd.Series(x, pd.date_range("2024-03-01", periods=COUNT, freq="10ms", tz="Asia/Tokyo"))
    found = blocks.MatchedFilter(template=PULSE)(series).detections
    intervals = blocks.EventIntervals()(found)
    assert intervals[["time", "interval"]].to_numpy().tolist() == [[series.index[1200], 5.0]]
    truth = pd.DataFrame({"time": series.index[[701, 1210]].tz_convert("UTC"), "label": "N"})
    assert blocks.DetectionScore()(found, truth)["hits"] == 1
    assert blocks.DetectionScore()(found[:0], truth)["misses"] == 2


def test_missing_values_of_nullable_columns_are_nan():
    table = pd.DataFrame({"a": pd.array([1, None, 3], "Int64"), "b": [0.5, 1, 2]})
    assert blocks.FillGaps()(table)["a"].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: blocks.Gain()(pd.DataFrame({"when": ["a"], "v": [1]})), "column 'when' holds"),
        (lambda: blocks.EventIntervals()(pd.DataFrame({"onset": [1]})), "needs a column 'time'"),
        (lambda: blocks.EventIntervals()(pd.DataFrame({"time": ["noon"]})), "must be seconds"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_data_array_may_have_time_last(rng):
    coordinates = {"lead": ["I", "II"], "time": INDEXES["dates"][0], "side": ("lead", [0, 1])}
    array = xr.DataArray(rng.standard_normal((2, COUNT)), coordinates, ("lead", "time"), "ecg")
    array.attrs["units"] = "mV"
    delayed = blocks.Delay(samples="30 ms")(array)
    xr.testing.assert_identical(delayed, array.shift(time=3, fill_value=0))

    spectra = blocks.STFT(length=50)(array)
    assert spectra.dims == ("lead", "time", "frequency")
    assert (spectra.side.values.tolist(), spectra.frequency.units) == ([0, 1], "Hz")
    plain = blocks.STFT(length=50)(array.values[1], rate=100)
    np.testing.assert_array_equal(spectra.sel(lead="II"), plain)


def test_a_coordinate_in_other_units_gives_its_rate(x):
    array = xr.DataArray(x, {"time": ("time", np.arange(COUNT) * 4.0, {"units": "ms"})})
    assert blocks.MatchedFilter(template=PULSE)(array).detections.attrs["rate"] == 250
