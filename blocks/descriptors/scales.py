"""The robust centres and scales of samples in rows, from which kernel sizes follow."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import read_only

from ..maths.robust import median, robust_scale

_LOOKED_AT = 2**15
_SILENCE = 1e-280  # as at the end of a filter's ringing; a scale below it could not be inverted


@kernel(inline=False)
def _of_some(
    x: NDArray[Any], y: NDArray[Any], column: int, scratch: NDArray[Any]
) -> tuple[float, float]:
    """The centre and scale of two sets together; of many, from as many as fill `scratch`."""
    count = len(x) + len(y)
    values, lot = scratch[0, :count], np.uint64(1)
    for n in range(len(values)):
        index = n
        if count > len(values):  # at random, as a stride could fall in step with a tone
            lot = lot * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            index = int((n + (lot >> np.uint64(40)) / 2**24) * (count / len(values)))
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
    """`_of_some`, but of all if those are constant."""
    centre, scale = _of_some(x, y, column, scratch)
    if scale or len(x) + len(y) <= scratch.shape[1]:
        return centre, scale
    if _all_equal(x, column, centre) and _all_equal(y, column, centre):
        return centre, 0.0
    return _of_some(x, y, column, np.empty((2, len(x) + len(y))))


@kernel(inline=False)
def spreads(x: NDArray[Any], y: NDArray[Any], window: int, hop: int, count: int) -> NDArray[Any]:
    """`spread` in each of `count` windows."""
    most = min(window, len(x)) + min(window, len(y))
    scales, scratch = np.zeros(count), np.empty((2, min(most, _LOOKED_AT)))
    for n in range(count):
        a, b = x[n * hop : n * hop + window], y[n * hop : n * hop + window]
        for column in range(x.shape[1]):
            scale = _of_column(a, b, column, scratch)[1]
            scales[n] = math.hypot(scales[n], scale / math.sqrt(x.shape[1]))
    return scales


def spread(x: NDArray[Any], y: NDArray[Any] | None = None) -> float:
    """The root mean square of the columns' robust scales, in one set or in two together."""
    y = x[:0] if y is None else y
    return float(spreads(read_only(x), read_only(y), len(x) + len(y), 0, 1)[0])


def silverman(x: NDArray[Any], y: NDArray[Any] | None = None) -> float:
    """The Parzen window that best estimates a Gaussian density, with a robust scale."""
    return spread(x, y) * silverman_share(len(x) + (0 if y is None else len(y)), x.shape[1])


def silverman_share(count: int, dimensions: int) -> float:
    return math.pow(4 / (dimensions + 2) / count, 1 / (dimensions + 4))


def standardised(x: NDArray[Any]) -> NDArray[Any]:
    """Each column less its median, over its robust scale. A constant one becomes 0."""
    return read_only(_standardised(read_only(x)))


@kernel(inline=False)
def _standardised(x: NDArray[Any]) -> NDArray[Any]:
    standard, scratch = np.empty(x.shape), np.empty((2, min(len(x), _LOOKED_AT)))
    for column in range(x.shape[1]):
        centre, scale = _of_column(x, x[:0], column, scratch)
        for n in range(len(x)):
            standard[n, column] = (x[n, column] - centre) / (scale or 1.0)
    return standard
