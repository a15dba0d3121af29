"""The robust centre and scale of each column of samples in rows. Kernel sizes follow from them.

All are `robust.robust_scale` about the median, on a subsample of a long record. Only a column that
is constant throughout has a scale of 0.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import read_only

from .robust import median, robust_scale
from .subsampling import next_at_random, some_of

_MOST_SAMPLES = 2**15  # enough for the scale of Gaussian noise to within 0.7%
_SILENCE = 1e-280  # as at the end of a filter's ringing; a scale below it could not be inverted


@kernel(inline=False)
def _of_subsample(
    x: NDArray[Any], y: NDArray[Any], column: int, scratch: NDArray[Any]
) -> tuple[float, float]:
    """Return a column's centre and scale in two sets together, from as many as fit `scratch`."""
    count = len(x) + len(y)
    values, generator = scratch[0, :count], np.uint64(1)
    for n in range(len(values)):
        index = n
        if count > len(values):
            index, generator = next_at_random(n, count / len(values), generator)
        value = x[index, column] if index < len(x) else y[index - len(x), column]
        values[n] = value if abs(value) > _SILENCE else 0.0
    centre = median(values)
    return centre, robust_scale(values, centre, scratch[1])


@kernel(inline=False)
def _all_equal(x: NDArray[Any], column: int, value: float) -> bool:
    equal = True
    for n in range(len(x)):
        equal &= x[n, column] == value
    return equal


@kernel
def _of_column(
    x: NDArray[Any], y: NDArray[Any], column: int, scratch: NDArray[Any]
) -> tuple[float, float]:
    """Return a column's centre and scale. If the subsample is constant, all samples are used."""
    centre, scale = _of_subsample(x, y, column, scratch)
    if scale or len(x) + len(y) <= scratch.shape[1]:
        return centre, scale
    if _all_equal(x, column, centre) and _all_equal(y, column, centre):
        return centre, 0.0
    return _of_subsample(x, y, column, np.empty((2, len(x) + len(y))))


@kernel(inline=False)
def _of_columns(x: NDArray[Any], most: int) -> NDArray[Any]:
    """Return the centres and the scales as two rows, from at most `most` samples."""
    found, scratch = np.empty((2, x.shape[1])), np.empty((2, min(len(x), most)))
    for column in range(x.shape[1]):
        found[0, column], found[1, column] = _of_column(x, x[:0], column, scratch)
    return found


def centres_and_scales(samples: NDArray[Any]) -> NDArray[Any]:
    """Return the columns' centres and scales as two rows, from a small subsample."""

    def of_all(rows: NDArray[Any]) -> NDArray[Any]:
        return _of_columns(read_only(np.ascontiguousarray(rows, float)), len(rows))

    found = of_all(samples[some_of(len(samples))])
    for column in np.flatnonzero(found[1] == 0):
        found[:, [column]] = of_all(samples[:, [column]])
    return found


def input_scales(samples: NDArray[Any]) -> NDArray[Any]:
    """Return `centres_and_scales`, but scale a channel that is mostly a pause by its loud part."""
    found = centres_and_scales(samples)
    distances = np.sort(abs(samples[some_of(len(samples), 256)] - found[0]), axis=0)
    np.maximum(found[1], floor_despite_pauses(distances), out=found[1])
    return found


def floor_despite_pauses(ranked: NDArray[Any]) -> Any:
    """Return the least believable typical value of sorted distances: a fifth of the top eighth's.

    The median of a signal that is mostly a pause tells only of the pause. For Gaussian noise this
    floor is 0.3σ, so it has no effect there.
    """
    return ranked[len(ranked) * 7 // 8] / 5


def standardised(x: NDArray[Any]) -> NDArray[Any]:
    """Return each column less its median, over its scale. A constant column becomes 0."""
    return read_only(_standardised(read_only(x)))


@kernel(inline=False)
def _standardised(x: NDArray[Any]) -> NDArray[Any]:
    standard, found = np.empty(x.shape), _of_columns(x, _MOST_SAMPLES)
    for column in range(x.shape[1]):
        centre, scale = found[0, column], found[1, column] or 1.0
        for n in range(len(x)):
            standard[n, column] = (x[n, column] - centre) / scale
    return standard


@kernel(inline=False)
def spreads(x: NDArray[Any], y: NDArray[Any], window: int, hop: int, count: int) -> NDArray[Any]:
    """Return the `spread` of each of `count` windows."""
    most = min(window, len(x)) + min(window, len(y))
    scales, scratch = np.zeros(count), np.empty((2, min(most, _MOST_SAMPLES)))
    for n in range(count):
        a, b = x[n * hop : n * hop + window], y[n * hop : n * hop + window]
        for column in range(x.shape[1]):
            scale = _of_column(a, b, column, scratch)[1]
            scales[n] = math.hypot(scales[n], scale / math.sqrt(x.shape[1]))
    return scales


def spread(x: NDArray[Any], y: NDArray[Any] | None = None) -> float:
    """Return the root mean square of the columns' scales, in one set or in two together."""
    y = x[:0] if y is None else y
    return float(spreads(read_only(x), read_only(y), len(x) + len(y), 0, 1)[0])


def silverman(x: NDArray[Any], y: NDArray[Any] | None = None) -> float:
    """Return the Parzen window that best estimates a Gaussian density, from a robust scale."""
    return spread(x, y) * silverman_share(len(x) + (0 if y is None else len(y)), x.shape[1])


def silverman_share(count: int, dimensions: int) -> float:
    """Return Silverman's window for samples whose standard deviation is 1."""
    return math.pow(4 / (dimensions + 2) / count, 1 / (dimensions + 4))
