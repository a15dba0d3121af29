"""Real series, ways to spoil them, and how forecasts and alarms are scored on them."""

import json
import warnings
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from corrflow.blocks import AnomalyDetector, FileSource, Forecaster, SeasonalPredictor
from corrflow.runtime import Flowgraph

FILES = {
    "airline-passengers": ((12,), 12),
    "monthly-mean-temp": ((12,), 12),
    "monthly-robberies": ((12,), 12),
    "monthly-writing-paper-sales": ((12,), 12),
    "monthly-sunspots": ((1,), 24),
    "sunspots": ((1,), 11),
    "co2": ((52,), 52),
    "nyc_taxi": ((48, 336), 48),
    "ambient_temperature_system_failure": ((24,), 24),
}
"""The seasons that rivals are told, and the steps to forecast."""
MEDIAN_LENGTHS = 12, 50, 200, 1000


class Case(NamedTuple):
    past: np.ndarray
    future: np.ndarray
    seasons: tuple

    def mase(self, forecast):
        lag = self.seasons[0]
        return abs(forecast - self.future).mean() / abs(self.past[lag:] - self.past[:-lag]).mean()

    def covered(self, lower, upper):
        return np.mean((lower <= self.future) & (self.future <= upper))


def read(path, gaps):
    with warnings.catch_warnings(action="ignore"):
        return FileSource(path=path, channel=0, gaps=gaps)()


def recorded_cases(data, name):
    """The last three stretches of a file, each with up to 3,000 samples before it."""
    x, (seasons, steps) = read(data / f"series/{name}.csv", "interpolate"), FILES[name]
    ends = len(x) - steps * np.arange(1, 4)
    return [Case(x[:end][-3000:], x[end : end + steps], seasons) for end in ends]


def with_outliers(x):
    """Move 5% of the samples, and one of the last three, by five standard deviations."""
    random = np.random.default_rng(len(x))
    hit = random.random(len(x)) < 0.05
    hit[-random.integers(1, 4)] = True
    return x + hit * 5 * x.std() * random.choice([-1, 1], len(x))


def forecast(past, steps, **settings):
    with warnings.catch_warnings(action="ignore"):
        return Forecaster(steps=steps, **settings)(past)


def labelled(data):
    """Each labelled series with NaN in its gaps, and the windows of its anomalies in samples."""
    for name, windows in json.loads((data / "series/anomaly-windows.json").read_text()).items():
        graph = Flowgraph()
        graph.add("file_source", "file", path=data / "series" / name, channel=0, gaps="nan")
        signal = graph.prepare().plan.signals["file", "y"]
        places = (signal.calendar.seconds(windows) - signal.start) / signal.period
        yield name.removesuffix(".csv"), read(data / "series" / name, "nan"), places


def with_glitches(x):
    """Move one sample in 200 by five standard deviations."""
    random = np.random.default_rng(0)
    return x + (random.random(len(x)) < 0.005) * 5 * np.nanstd(x) * random.choice([-1, 1], len(x))


def alarms(x):
    return AnomalyDetector()(SeasonalPredictor()(x, outputs=["deviation"]))["start"]


def median_alarms(x, length, count):
    """The samples furthest from the median of those before them, at least 50 apart."""
    known = np.flatnonzero(np.isfinite(x))
    earlier = sliding_window_view(np.pad(x[known], (length, 0), "reflect")[:-1], length)
    distances, found = np.zeros(len(x)), []
    distances[known] = abs(x[known] - np.median(earlier, axis=1))
    for _ in range(count):
        found.append(peak := distances.argmax())
        distances[max(peak - 50, 0) : peak + 50] = -1
    return np.array(found)


def windows_found(starts, windows):
    return sum(((first <= starts) & (starts <= last)).any() for first, last in windows)
