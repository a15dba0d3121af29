"""Replacing the outliers and the missing samples of a record by what their neighbours suggest."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel

from .profiles import moving_average
from .quantiles import (
    ENDS,
    MEDIAN,
    NEIGHBOURS,
    local_residuals,
    running_median,
    typical,
    typical_nearby,
)

TYPICAL = 0.8
"""The quantile of the residuals that is their typical size. The rest may be outliers."""
THRESHOLD = 4.0
"""An outlier is this many typical residuals off, which is about 5σ of Gaussian noise."""
SUSPECT, LOW_THRESHOLD = 3.0, 2.6
"""Where residuals beyond the first (4σ) are frequent, the threshold falls to the second (3.3σ)."""
LAST_SAMPLES = 5.0
"""The last samples must be this many times as far off, as a false alarm there costs most."""
JUMP = 2.0
"""That caution ends at this many typical distances of the whole series from its median."""
CLIP = 2.5
"""The limit of `clipped`, in typical residuals."""
_STRETCH = 40  # samples behind a local scale: 5% of outliers hardly ever fill a fifth of them
_FREQUENT = 0.02  # a share of outliers above which one more is no surprise
_RARE = 0.005  # so small a share of them does not bend the trend, so one pass will do
_FAR = 1e15  # times the typical sample; an outlier is cut to this, so that its powers are finite
_ROUNDING = 1e-12  # of a series scaled to about 1; smaller residuals are no outliers


def clipped(x: NDArray[Any]) -> NDArray[Any]:
    """Return the series with its spikes cut down. A season that consists of spikes still shows."""
    residuals = local_residuals(x)
    limit = CLIP * typical(residuals, TYPICAL) or abs(residuals).mean()
    return np.asarray(x - residuals + np.minimum(np.maximum(residuals, -limit), limit))


def _seasonal_part(x: NDArray[Any], guide: NDArray[Any], seasons: Sequence[int]) -> NDArray[Any]:
    """Return the sum of the seasons, each the median of the same phase in the nearest cycles.

    The trend is taken from `guide`, which is the series without its worst outliers.
    """
    total = np.zeros(len(x))
    for period in seasons:
        trend = moving_average(guide - total, period)
        total += running_median(x - total - trend, period)
    return total


def _bridged(x: NDArray[Any], bad: NDArray[Any]) -> NDArray[Any]:
    """Return the series with lines across its bad samples."""
    (good,) = (~bad).nonzero()
    return x if len(good) == len(x) else np.interp(np.arange(len(x)), good, x[good])


def normalised(x: NDArray[Any], missing: NDArray[Any]) -> tuple[NDArray[Any], float]:
    """Return the series scaled to about 1, with lines across its gaps, and its unit."""
    known = x[~missing]
    size = typical(known, MEDIAN) or abs(known).max()
    unit = math.ldexp(0.5, math.frexp(size)[1])  # divides exactly
    return _bridged(np.minimum(np.maximum(x, -_FAR * unit), _FAR * unit) / unit, missing), unit


class _Fit(NamedTuple):
    """A series taken apart, so that x = gain · (level + residuals) + offset."""

    gain: NDArray[Any]
    offset: NDArray[Any]
    residuals: NDArray[Any]


def _fit(x: NDArray[Any], guide: NDArray[Any], seasons: Sequence[int]) -> _Fit:
    """Take out the seasons as an offset or as a gain, whichever leaves less, and then the level."""
    offset = _seasonal_part(x, guide, seasons)
    added = _Fit(np.ones(len(x)), offset, local_residuals(x - offset))
    if not seasons or (least := guide.min()) <= 0:
        return added
    gain = np.exp(_seasonal_part(np.log(np.maximum(x, least / 2)), np.log(guide), seasons))
    multiplied = _Fit(gain, np.zeros(len(x)), local_residuals(x / gain))
    return min(added, multiplied, key=lambda fit: typical(fit.gain * fit.residuals, TYPICAL))


@kernel(inline=False)
def _too_far(
    distances: NDArray[Any], usual: NDArray[Any], recent: float, far: float
) -> NDArray[Any]:
    """Return which distances are outliers, given their usual sizes and the recent changes' size."""
    sizes, suspects = np.empty(len(distances)), 0
    for n in range(len(sizes)):
        # The last samples may begin a new level or faster growth, unless they jump `far`.
        may_go_on = n >= len(sizes) - ENDS and distances[n] <= far
        sizes[n] = distances[n] / (LAST_SAMPLES * max(usual[n], recent) if may_go_on else usual[n])
        suspects += sizes[n] > SUSPECT
    return sizes > (LOW_THRESHOLD if suspects > _FREQUENT * len(sizes) else THRESHOLD)


def _outliers(residuals: NDArray[Any], adjusted: NDArray[Any], gain: NDArray[Any]) -> NDArray[Any]:
    """Return which residuals are too large. `adjusted` has no seasons and no large outliers."""
    # A running median follows a smooth series exactly, so the changes set a floor for the scale.
    changes = adjusted[1:] - adjusted[:-1]
    least = max(typical(residuals, TYPICAL), typical(changes, MEDIAN), _ROUNDING)
    usual = np.maximum(typical_nearby(residuals, TYPICAL, _STRETCH), least)
    far = JUMP * typical(adjusted - np.sort(adjusted)[len(adjusted) // 2], TYPICAL)
    recent = typical(changes[-NEIGHBOURS:], MEDIAN)
    return _too_far(abs(residuals) * np.minimum(gain, 1), usual, recent, far)


def repaired(
    x: NDArray[Any], guide: NDArray[Any], missing: NDArray[Any], seasons: Sequence[int]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the series with its outliers and missing samples replaced, and where the outliers are.

    An outlier lies far from the seasons and the local level. A second pass looks again, with the
    first one's outliers out of the trend. `x` has lines across the samples that are `missing`, and
    `guide` is `clipped(x)`.
    """
    outliers, known = np.zeros(len(x), bool), ~missing
    for _ in range(2):
        gain, offset, residuals = _fit(x, guide, seasons)
        outliers[known] = _outliers(residuals[known], ((guide - offset) / gain)[known], gain[known])
        bad = outliers | missing
        if not (count := np.count_nonzero(bad)):
            return x, outliers
        guide = np.where(bad, _bridged((x - offset) / gain, bad) * gain + offset, x)
        if count < _RARE * len(x):
            break
    return guide, outliers
