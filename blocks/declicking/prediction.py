"""Linear prediction, on which every stage of the declicker rests.

The sound s is modelled as autoregressive: a prediction-error filter a turns it into white noise,
e = a ∗ s. All arrays are contiguous and in double precision.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store, total, zeros

from ..maths.robust import GAUSSIAN_MAD, median

Array = NDArray[Any]

_NOISE_FLOOR = 1e-8  # white noise at −80 dB, which keeps the predictor of a pure tone stable
_LEAST_PIVOT = 1e-13  # of its diagonal entry; a smaller one is rounding error


@functools.lru_cache(16)
def tukey(length: int, sloping: float) -> Array:
    """Return a taper that rises and falls as a cosine over this share of its length."""
    from_end = 1 - abs(np.linspace(-1, 1, length))
    return np.sin(np.pi / 2 * np.minimum(from_end / sloping, 1)) ** 2


@kernel(inline=False)
def dot(a: Array, b: Array) -> float:
    """Return the dot product over the shorter of the two."""
    product = zeros(a)
    for n in range(0, min(len(a), len(b)), LANES):
        product += load(a, n) * load(b, n)
    return float(total(product))


@kernel(inline=False)
def correlate(x: Array, taps: Array, y: Array) -> None:
    """Set y[n] = Σ taps[k]·x[n + k], with zeros past the end of x."""
    # Taps that are LANES apart are taken in turn, so that each load serves two sets of outputs.
    for n in range(0, len(y), 2 * LANES):
        early, late = zeros(x), zeros(x)
        for first in range(min(LANES, len(taps))):
            samples = load(x, n + first)
            for k in range(first, len(taps), LANES):
                tap = taps[np.uint64(k)]
                early += samples * tap
                samples = load(x, n + k + LANES)
                late += samples * tap
        store(y, n, early)
        store(y, n + LANES, late)


@kernel(inline=False)
def fit_predictor(x: Array, taper: Array, a: Array, reverse: Array) -> None:
    """Set `a` to the prediction-error filter of the tapered x, and `reverse` to `a` backwards.

    So `correlate` with `reverse` gives the forward error, and with `a` the backward error.
    """
    order = len(a) - 1
    tapered, lags = np.empty(len(taper)), np.empty(order)
    for n in range(0, len(taper), LANES):
        store(tapered, n, load(x, n) * load(taper, n))
    correlate(tapered[1:], tapered, lags)  # from lag 1 on
    for k in range(order + 1):
        a[k] = reverse[order - k] = k == 0
    error = dot(tapered, tapered) * (1 + _NOISE_FLOOR) + 1e-300
    for m in range(1, order + 1):  # Levinson's recursion
        reflection = -dot(reverse[order - m + 1 :], lags) / error
        head, tail = a[: m + 1], reverse[order - m :]
        for k in range(0, m + 1, LANES):
            forward, backward = load(head, k), load(tail, k)
            store(head, k, forward + backward * reflection)
            store(tail, k, backward + forward * reflection)
        error *= 1 - reflection**2


@kernel(inline=False)
def error_scale(errors: Array) -> float:
    """Return the rms that the errors would have without their outliers."""
    sizes = np.empty(len(errors))
    for n in range(0, len(errors), LANES):
        store(sizes, n, abs(load(errors, n)))
    return float(median(sizes)) / GAUSSIAN_MAD


@kernel(inline=False)
def band_matrix(count: int, diagonals: int) -> Array:
    """Return a symmetric matrix of zeros for `solve`. Its entry (i, i + d) is at [i, d]."""
    return np.zeros((count, min(diagonals, count) + LANES))  # with room for a last SIMD load


@kernel
def _rows_above(i: int, diagonals: int) -> range:
    """Return the earlier rows that reach column i. As unsigned indices they need no wrapping."""
    return range(np.uint64(max(i - diagonals + 1, 0)), np.uint64(i))


@kernel(inline=False)
def solve(matrix: Array, values: Array) -> None:
    """Turn the right-hand side of a positive definite system into its solution, in place.

    The matrix is factored as UᵀDU (Cholesky's method without roots), which overwrites it.
    """
    count, width = matrix.shape
    flat, diagonals = matrix.reshape(-1), width - LANES
    factors, inverse_pivots = np.empty(count), np.empty(count)
    for i in range(count):
        least, value = _LEAST_PIVOT * matrix[i, 0], values[i]
        for k in _rows_above(i, diagonals):
            factors[k] = matrix[k, np.uint64(i) - k] * inverse_pivots[k]
            value -= factors[k] * values[k]
        for d in range(0, min(diagonals, count - i), LANES):
            entries = load(flat, i * width + d)
            for k in range(max(i + d - diagonals + 1, 0), i):
                entries -= load(flat, k * width + i - k + d) * factors[np.uint64(k)]
            store(flat, i * width + d, entries)
        values[i], inverse_pivots[i] = value, 1 / max(matrix[i, 0], least)
    for i in range(count - 1, -1, -1):
        values[i] = value = values[i] * inverse_pivots[i]
        for k in _rows_above(i, diagonals):
            values[k] -= matrix[k, np.uint64(i) - k] * value
