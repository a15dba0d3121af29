import sys
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from corrflow import blocks

from . import RATE, job

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from reference import bearings

WINDOW = {"before": 0.002, "after": 0.004}


def events_at(starts):
    return np.rec.fromarrays([starts, starts / RATE], names="start,time").view(np.ndarray)


def beats(signal, count):
    return events_at(np.cumsum(signal.random.integers(100, 120, count)))


def signal_with_events(signal, block):
    return {"x": signal(), "events": beats(signal, signal.length // 121)}


def windows_of(block, x, events):
    lead, width = round(block.before * RATE), round((block.before + block.after) * RATE)
    starts = events["start"][events["start"] + width - lead <= len(x)] - lead
    return starts, sliding_window_view(x, width)[starts]


@job(
    blocks.SelectEvents,
    small={"field": "time", "low": 0.1},
    inputs=lambda signal, block: {"events": beats(signal, signal.length)},
)
def _(block, events):
    return {"NumPy": lambda: events[events["time"] >= block.low]}


@job(
    blocks.MergeEvents,
    inputs=lambda signal, block: {port: beats(signal, signal.length) for port in "ab"},
)
def _(block, a, b):
    def merged():
        joined = np.concatenate([a, b])
        return joined[joined["time"].argsort(kind="stable")]

    return {"NumPy": merged}


@job(
    blocks.EventIntervals,
    inputs=lambda signal, block: {"events": beats(signal, signal.length)},
)
def _(block, events):
    def variability():
        intervals = np.diff(events["time"])
        median = ndimage.median_filter(intervals, 21)
        normal = np.where(abs(intervals - median) <= block.tolerance * median, intervals, np.nan)
        steps = np.diff(normal)
        spreads = np.nanstd(normal), np.nanmean(steps**2), np.mean(abs(steps) > 0.05)
        return 60 / intervals, np.nanmean(normal), spreads

    return {"SciPy and NumPy": variability}


@job(blocks.EventAverage, small=WINDOW, inputs=signal_with_events, shortest=1000)
def _(block, x, events):
    def median():
        windows = windows_of(block, x, events)[1]
        return np.median(windows.view(windows.real.dtype), axis=0)

    return {"NumPy median": median}


@job(blocks.SubtractAverage, small=WINDOW, inputs=signal_with_events, shortest=1000)
def _(block, x, events):
    def subtracted():
        """The median of each group of windows, fitted by plain least squares."""
        starts, windows = windows_of(block, x, events)
        y = x.copy()
        for first in range(0, len(starts), block.count):
            group = slice(first, first + block.count)
            shape = np.median(windows[group], axis=0)
            basis = np.column_stack([shape, np.gradient(shape)])
            pulses = basis @ np.linalg.lstsq(basis, windows[group].T)[0]
            y[starts[group, None] + np.arange(len(shape))] -= pulses.T
        return y

    return {"NumPy": subtracted}


def knocks_in_noise(signal, block):
    return {"x": signal() * (1 + 9 * (np.arange(signal.length) % 77 < 6)).astype(signal.dtype)}


@job(blocks.RepetitionRate, inputs=knocks_in_noise, shortest=2000, least_long=120_000)
def _(block, x):
    def rate():
        return bearings.envelope_spectrum(x, RATE, bearings.most_impulsive_band(x, RATE))

    return {"SciPy kurtogram and envelope spectrum": rate}
