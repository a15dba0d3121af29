"""Sines, angles and magnitudes of SIMD lanes, right to a few units in the last place."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import is_complex, maximum, minimum, sqrt, where, zeros

_SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(10, 0, -1))
_ARCTAN_SERIES = np.array([(-1) ** k / (2 * k + 1) for k in range(19, 0, -1)])


def circle_constants(dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return five constants for `sine`: a rounder, the largest angle, and π in three parts.

    Adding the rounder to a number and taking it off again rounds that number to a whole one. The
    first two parts of π are so short that their multiples are exact (Cody and Waite's reduction).
    """
    if dtype == np.float32:
        return np.array([1.5 * 2**23, 8000, 3.140625, 9.67502593994140625e-4, 1.50995799e-7], dtype)
    parts = 3.14159265346825122833, 1.21542010126079319532e-10, 4.04453249759190126308e-21
    return np.array([1.5 * 2**52, 1e6, *parts], dtype)


@kernel
def sine(angle: Any, quarter: float, circle: Any) -> Any:
    """Return sin(angle + quarter·π), for a `quarter` of 0 or ½."""
    rounder = circle[0]
    turns = angle * (1 / math.pi) + quarter + rounder - rounder
    whole = turns - quarter
    rest = angle - whole * circle[2] - whole * circle[3] - whole * circle[4]
    square, series = rest * rest, zeros(angle)
    for coefficient in _SINE_SERIES:
        series = (series + coefficient) * square
    is_odd = abs(turns - 2 * (turns * 0.5 + rounder - rounder))
    return (rest + rest * series) * (1 - 2 * is_odd)


@kernel
def arctan2(y: Any, x: Any) -> Any:
    """Return the angle of x + jy, which is found from that in the first octant."""
    larger, slope = _octant(x, y)
    slope = where(larger == 0, 0 * slope, slope)  # NaN stays
    steep = slope > math.tan(math.pi / 8)
    slope = where(steep, (slope - 1) / (slope + 1), slope)
    square, series = slope * slope, zeros(x)
    for coefficient in _ARCTAN_SERIES:
        series = (series + coefficient) * square
    angle = slope + slope * series
    angle = where(steep, math.pi / 4 + angle, angle)
    angle = where(abs(y) > abs(x), math.pi / 2 - angle, angle)
    angle = where(x + 1 / x < 0, math.pi - angle, angle)  # the reciprocal tells −0 from 0
    return where(y + 1 / y < 0, -angle, angle)


@kernel
def magnitude(value: Any) -> Any:
    """Return |value|, also where its square would overflow or vanish."""
    if not is_complex(value):
        return abs(value.real)
    larger, slope = _octant(value.real, value.imag)
    return larger * sqrt(1 + slope * slope)


@kernel
def _octant(x: Any, y: Any) -> tuple[Any, Any]:
    """Return the larger of |x| and |y|, and the smaller over it. NaN in either gives NaN."""
    larger, smaller = maximum(abs(x), abs(y)), minimum(abs(y), abs(x))
    return larger, where(smaller == larger, 1.0, smaller / larger)
