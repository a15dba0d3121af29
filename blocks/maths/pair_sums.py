"""Sums of a kernel over all pairs of points and samples that are vectors, in SIMD tiles."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, in_parallel, kernel
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import (
    LANES,
    abs2,
    exp2,
    largest,
    load,
    log2,
    minimum,
    store,
    total,
    zeros,
)

from .kernels import LOG2_E

Progress = Callable[[float], None]

PARTS = 8
"""Threads share this many partial sums, so that the number of threads cannot change a result."""
MAX_PAIRS = 2**40
PAIRS_AT_A_TIME = 2**27
"""How many pairs are summed between two looks at whether the user has stopped the run."""
_TILE = 512  # samples that stay in the cache


class Pairs:
    """Sums exp(−|(point − sample) / √2·size|^alpha) over weighted samples, at each point.

    Points and samples are both rows. If they are the same array, each pair is computed only once.
    """

    def __init__(
        self,
        points: NDArray[Any],
        samples: NDArray[Any],
        shares: NDArray[Any],
        size: float,
        alpha: float = 2,
    ):
        if len(points) * len(samples) > MAX_PAIRS:
            raise BlockError(
                f"would sum over more than {MAX_PAIRS:.1e} pairs. Use a window, or fewer samples."
            )
        # In this unit the Gaussian is 2^(−distance²).
        self._unit, self._alpha = size / math.sqrt(LOG2_E / 2), float(alpha)
        self._points, self._symmetric = points / self._unit, points is samples
        self._columns, self._shares = _in_columns(read_only(samples), shares, self._unit)

    def means(self, progress: Progress) -> NDArray[Any]:
        """Return the mean of the kernel at each point."""
        return np.asarray(self._sums(np.zeros(len(self._points)), 0, progress)[0])

    def logs_far_out(self, progress: Progress) -> NDArray[Any]:
        """Return the logs of the Gaussian's `means`, for points where those would underflow."""
        floor = _nearest(self._points, self._columns)
        return np.asarray(np.log(self._sums(floor, 0, progress)[0]) - floor / LOG2_E)

    def slopes(self, progress: Progress) -> NDArray[Any]:
        """Return the gradient of the Gaussian's mean at each point."""
        slopes = self._sums(np.zeros(len(self._points)), len(self._columns), progress)[1:]
        return np.asarray(slopes.T * (2 / LOG2_E / self._unit))

    def _sums(self, floor: NDArray[Any], slopes: int, progress: Progress) -> NDArray[Any]:
        """Return a row of sums, then `slopes` rows of their derivatives.

        `floor` is taken off each point's squared distances, to keep its sum from underflowing.
        """
        count, others = len(self._points), len(self._shares)
        sums = np.zeros((1 + slopes, count))
        mirrored = np.zeros((PARTS, 1 + slopes, others if self._symmetric else 0))
        row = others * (1 + len(self._columns) // 8)  # the cost of one point, in pairs
        batch = 2 * PARTS * LANES * (PAIRS_AT_A_TIME // (2 * PARTS * LANES * row) + 1)
        given = self._points, self._columns, self._shares, self._alpha, floor, sums, mirrored
        for low in range(0, count, batch):
            high = min(low + batch, count)
            work = functools.partial(_add_pairs, *given, low, high)
            in_parallel(work, PARTS, (high - low) * others / PARTS)
            progress(high / count)
        return sums + mirrored.sum(axis=0)[:, :count] if self._symmetric else sums


@kernel(inline=False)
def _in_columns(
    samples: NDArray[Any], shares: NDArray[Any], unit: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the samples as columns, and their shares, both padded to whole lanes.

    The padding repeats the last sample, with a share of 0.
    """
    count = -(-len(samples) // LANES) * LANES
    columns, padded = np.empty((samples.shape[1], count)), np.empty(count)
    for n in range(count):
        padded[n] = shares[n] if n < len(shares) else 0.0
        for k in range(len(columns)):
            columns[k, n] = samples[min(n, len(samples) - 1), k] / unit
    return columns, padded


@kernel
def _squared_distance(columns: NDArray[Any], n: int, point: NDArray[Any]) -> Any:
    squared = zeros(point)
    for k in range(len(point)):
        squared += abs2(load(columns[k], n) - point[k])
    return squared


@kernel(inline=False)
def _add_pairs(
    points: NDArray[Any],
    columns: NDArray[Any],
    shares: NDArray[Any],
    alpha: float,
    floor: NDArray[Any],
    sums: NDArray[Any],
    mirrored: NDArray[Any],
    low: int,
    high: int,
    first: int,
    stop: int,
) -> None:
    """Add the kernel to `sums[0]` and its slopes to further rows, for some parts of the points.

    If the points are the samples, each pair is met once, and its other half goes to `mirrored`.
    """
    terms, symmetric = np.empty(_TILE), mirrored.shape[2] > 0
    for group in range(low, high, LANES):
        part = group // LANES % (2 * PARTS)
        part = min(part, 2 * PARTS - 1 - part)  # to and fro, as early groups have more pairs
        if not first <= part < stop:
            continue
        for tile in range(group if symmetric else 0, len(shares), _TILE):
            end = min(tile + _TILE, len(shares))
            for j in range(group, min(group + LANES, high)):
                point = points[j]
                for n in range(tile, end, LANES):
                    store(terms, n - tile, _squared_distance(columns, n, point))
                for n in range(0, end - tile, LANES):
                    exponent = load(terms, n)
                    if alpha != 2:
                        exponent = LOG2_E * exp2(log2(exponent * (1 / LOG2_E)) * (alpha / 2))
                    store(terms, n, exp2(minimum(floor[j] - exponent, 0.0)))
                for row in range(len(sums)):
                    values, back = zeros(terms), mirrored[part, row]
                    share = (-shares[j] if row else shares[j]) if symmetric else 0.0
                    for n in range(tile, end, LANES):
                        term = load(terms, n - tile)
                        if row:
                            term *= load(columns[row - 1], n) - point[row - 1]
                        values += term * load(shares, n)
                        if symmetric and n > group:
                            store(back, n, load(back, n) + term * share)
                    sums[row, j] += total(values)


@kernel(inline=False)
def _nearest(points: NDArray[Any], columns: NDArray[Any]) -> NDArray[Any]:
    """Return each point's squared distance from its nearest sample."""
    squared = np.empty(len(points))
    for j in range(len(points)):
        least = zeros(squared) + math.inf
        for n in range(0, columns.shape[1], LANES):
            least = minimum(least, _squared_distance(columns, n, points[j]))
        squared[j] = -largest(-least)
    return squared
