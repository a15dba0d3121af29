"""Replacing the outliers and the missing samples of a record by what their neighbours suggest."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from .profiles import moving_average

NEIGHBOURS = 7
"""The length of the running medians, which therefore ignore up to three outliers in a row."""
TYPICAL = 0.8
"""The quantile of the residuals that is their typical size. The rest may be outliers."""
THRESHOLD = 4.0
"""An outlier is this many typical residuals off, which is about 5σ of Gaussian noise."""
SUSPECT, LOW_THRESHOLD = 3.0, 2.6
"""Where residuals beyond the first (4σ) are frequent, the threshold falls to the second (3.3σ)."""
LAST_SAMPLES = 3.0
"""The last samples must be this many times as far off, as a false alarm there costs most."""
JUMP = 2.0
"""That caution ends at this many typical distances of the whole series from its median."""
CLIP = 2.5
"""The limit of `clipped`, in typical residuals."""
_STRETCH = 40  # samples behind a local scale: 5% of outliers hardly ever fill a fifth of them
_FREQUENT = 0.02  # a share of outliers above which one more is no surprise
_FAR = 1e15  # times the typical sample; an outlier is cut to this, so that its powers are finite
_ROUNDING = 1e-12  # of a series scaled to about 1; smaller residuals are no outliers


def _middle(values: NDArray[Any]) -> NDArray[Any]:
    """Return the median along the last axis. On short rows `np.median` takes four times as long."""
    ranked, count = np.sort(values), values.shape[-1]
    middle: NDArray[Any] = (ranked[..., count // 2] + ranked[..., (count - 1) // 2]) / 2
    return middle


def _typical(residuals: NDArray[Any]) -> NDArray[Any]:
    """Return the typical magnitude along the last axis."""
    return np.sort(abs(residuals))[..., int(TYPICAL * residuals.shape[-1])]


def _running_median(rows: NDArray[Any]) -> NDArray[Any]:
    """Return the running median down the first axis. The ends repeat the nearest whole window's."""
    length = min(NEIGHBOURS, len(rows))
    medians = _middle(sliding_window_view(rows, length, axis=0))
    return medians.take(np.arange(len(rows)) - length // 2, axis=0, mode="clip")


def _local_level(x: NDArray[Any]) -> NDArray[Any]:
    """Return the running median, with its ends continued along their slopes."""
    level, half = _running_median(x), NEIGHBOURS // 2
    if len(x) > 2 * NEIGHBOURS:
        ahead = np.arange(1, half + 1) / NEIGHBOURS
        level[-half:] += (level[-half - 1] - level[-half - 1 - NEIGHBOURS]) * ahead
        level[:half] += (level[half] - level[half + NEIGHBOURS]) * ahead[::-1]
    return level


def clipped(x: NDArray[Any]) -> NDArray[Any]:
    """Return the series with its spikes cut down. A season that consists of spikes still shows."""
    level = _local_level(x)
    residuals = x - level
    limit = CLIP * _typical(residuals) or np.mean(abs(residuals))
    return np.asarray(level + residuals.clip(-limit, limit))


def _seasonal_part(x: NDArray[Any], guide: NDArray[Any], seasons: Sequence[int]) -> NDArray[Any]:
    """Return the sum of the seasons, each the median of the same phase in the nearest cycles.

    The trend is taken from `guide`, which is the series without its worst outliers.
    """
    total = np.zeros(len(x))
    for period in seasons:
        detrended = x - total - moving_average(guide - total, period)
        spare = -len(x) % period  # the first cycle is completed from the third
        padded = np.concatenate([detrended[2 * period - spare : 2 * period], detrended])
        total += _running_median(padded.reshape(-1, period)).reshape(-1)[spare:]
    return total


def _local_size(residuals: NDArray[Any]) -> NDArray[Any]:
    """Return the typical magnitude around each sample, and at least that of the whole record."""
    length = min(_STRETCH, len(residuals))
    firsts = np.arange(len(residuals) - length, -1, -length // 2)[::-1]
    local = _typical(residuals[firsts[:, None] + np.arange(length)])
    local = np.maximum(local, _typical(residuals))
    return np.asarray(np.interp(np.arange(len(residuals)), firsts + length / 2, local))


def _bridged(x: NDArray[Any], bad: NDArray[Any]) -> NDArray[Any]:
    """Return the series with lines across its bad samples."""
    good = np.flatnonzero(~bad)
    return np.asarray(np.interp(np.arange(len(x)), good, x[good]))


def normalised(x: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """Return the series scaled to about 1, with lines across its gaps, and its unit."""
    missing = ~np.isfinite(x)
    sizes = np.sort(abs(x[~missing]))
    unit = math.ldexp(0.5, math.frexp(sizes[len(sizes) // 2] or sizes[-1])[1])  # divides exactly
    return _bridged(x.clip(-_FAR * unit, _FAR * unit) / unit, missing), unit


class _Fit(NamedTuple):
    """A series taken apart, so that x = gain · (level + residuals) + offset."""

    gain: NDArray[Any]
    offset: NDArray[Any]
    residuals: NDArray[Any]


def _fit(x: NDArray[Any], guide: NDArray[Any], seasons: Sequence[int]) -> _Fit:
    """Take out the seasons as an offset or as a gain, whichever leaves less, and then the level."""
    ones = np.ones(len(x))
    ways = [(ones, _seasonal_part(x, guide, seasons))]
    if seasons and guide.min() > 0:
        logs = np.log(np.maximum(x, guide.min() / 2))
        ways.append((np.exp(_seasonal_part(logs, np.log(guide), seasons)), 0 * ones))
    fits = []
    for gain, offset in ways:
        adjusted = (x - offset) / gain
        fits.append(_Fit(gain, offset, adjusted - _local_level(adjusted)))
    return min(fits, key=lambda fit: float(_typical(fit.gain * fit.residuals)))


def _outliers(fit: _Fit, guide: NDArray[Any], known: NDArray[Any]) -> NDArray[Any]:
    """Return which of the known samples lie too far from the fit."""
    adjusted = ((guide - fit.offset) / fit.gain)[known]
    # A running median follows a smooth series exactly, so the changes set a floor for the scale.
    usual = np.maximum(_local_size(fit.residuals[known]), _middle(abs(np.diff(adjusted))))
    distances = abs(fit.residuals * np.minimum(fit.gain, 1))[known]
    sizes = distances / (usual + _ROUNDING)
    # The last samples may begin a new level, unless they jump further than the series ever moves.
    last = slice(-(NEIGHBOURS // 2), None)
    spread = _typical(adjusted - _middle(adjusted))
    sizes[last] /= np.where(distances[last] > JUMP * spread, 1, LAST_SAMPLES)
    frequent = np.mean(sizes > SUSPECT) > _FREQUENT
    return np.asarray(sizes > (LOW_THRESHOLD if frequent else THRESHOLD))


def repaired(
    x: NDArray[Any], missing: NDArray[Any], seasons: Sequence[int]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the series with its outliers and missing samples replaced, and where the outliers are.

    An outlier lies far from the seasons and the local level. A second pass looks again, with the
    first one's outliers out of the trend. `x` has lines across the samples that are `missing`.
    """
    guide, outliers = clipped(x), np.zeros(len(x), bool)
    for _ in range(2):
        fit = _fit(x, guide, seasons)
        outliers[~missing] = _outliers(fit, guide, ~missing)
        bad = outliers | missing
        if not bad.any():
            return x, outliers
        guide = np.where(bad, _bridged((x - fit.offset) / fit.gain, bad) * fit.gain + fit.offset, x)
    return guide, outliers
