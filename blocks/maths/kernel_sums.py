"""Sums of a Gaussian kernel over all pairs of samples, which never hold the pairs in memory.

Samples are the rows of a float64 matrix. Scalar ones take linear time; vectors take tiled SIMD
sums. Here `size` is the width of the kernel between two samples, √2 times a Parzen window's.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, in_parallel, kernel
from corrflow.runtime.simd import LANES, abs2, exp2, load, log2, minimum, store, zeros

from .kernels import LOG2_E
from .parzen_grid import Grid, log_sums_far_out

MAX_PAIRS = 2**40
GRID_FLOOR = 1e-7
"""Below this, a sum from the grid has lost its relative accuracy."""
Progress = Callable[[float], None]


class Samples(NamedTuple):
    values: NDArray[Any]
    weights: NDArray[Any] | None = None
    """Positive, and summing to 1; None for equal ones."""

    @property
    def shares(self) -> NDArray[Any]:
        return (
            np.full(len(self.values), 1 / len(self.values))
            if self.weights is None
            else self.weights
        )

    def ranked(self) -> "Samples":
        """Scalar samples in order, as a flat array."""
        if self.weights is None:
            return Samples(np.sort(self.values, axis=None))
        order = np.argsort(self.values, axis=None)
        return Samples(self.values.reshape(-1)[order], self.weights[order])


def grid_over(size: float, *ranked: NDArray[Any], fineness: int = 2) -> Grid:
    """A grid for Parzen windows of `size`."""
    return Grid(ranked[0] if len(ranked) == 1 else np.sort(np.concatenate(ranked)), size, fineness)


def log_sum_exp(logs: NDArray[Any]) -> float:
    top = logs.max()
    return float(top + np.log(np.exp(logs - top).sum()))


def log_mean_kernels(a: Samples, b: Samples | None, size: float, progress: Progress) -> list[float]:
    """The log of the mean of k(a − a′); given b, also of k(b − b′) and k(a − b)."""
    sets = [a] if b is None else [a, b]
    pairs = [(0, 0), (1, 1), (0, 1)][: 2 * len(sets) - 1]
    if a.values.shape[1] > 1:
        own = [math.log(_sum_within(s.values, s.shares, size, progress)) for s in sets]
        if b is None:
            return own
        return [*own, log_sum_exp(log_sums(a.values, b, size, progress) + np.log(a.shares))]
    sets = [samples.ranked() for samples in sets]
    grid = grid_over(size / math.sqrt(2), *(samples.values for samples in sets))
    masses = [grid.masses(*samples) for samples in sets]
    means = [
        np.sum(masses[i] * masses[j]) * 2 * math.sqrt(math.pi) * grid.fineness for i, j in pairs
    ]
    return [
        math.log(mean)
        if i == j or mean > GRID_FLOOR**2 * 1e4
        else _log_mean_apart(sets[i], sets[j], size)
        for mean, (i, j) in zip(means, pairs, strict=True)
    ]


def _sum_within(
    values: NDArray[Any], shares: NDArray[Any], size: float, progress: Progress
) -> float:
    """Σ shares · shares′ · k over all pairs. The pairs between two halves are summed only once."""
    _require_few(len(values) ** 2)
    half = len(values) // 2 if len(values) > 512 else 0
    left, right = slice(half or None), slice(half, None)
    across = (
        shares[left]
        @ _in_tiles(
            values[left], Samples(values[right], shares[right]), size, 2, None, False, progress
        )[0]
    )
    if not half:
        return float(across)
    return 2 * float(across) + sum(
        _sum_within(values[s], shares[s], size, progress) for s in (left, right)
    )


def _require_few(pairs: int) -> None:
    if pairs > MAX_PAIRS:
        raise BlockError(
            f"would sum over more than {MAX_PAIRS:.1e} pairs. Use a window, or fewer samples."
        )


def _log_mean_apart(a: Samples, b: Samples, size: float) -> float:
    """For sorted scalar sets so far apart that only the samples that face each other count."""
    after = np.searchsorted(b.values, a.values)
    neighbours = b.values[np.clip([after - 1, after], 0, len(b.values) - 1)]
    squares = (abs(neighbours - a.values).min(axis=0) / size) ** 2
    near = squares <= squares.min() + 80
    return log_sum_exp(far_logs(a.values[near], b, size) + np.log(a.shares[near]))


def far_logs(points: NDArray[Any], ranked: Samples, size: float) -> NDArray[Any]:
    logs = np.empty(len(points))
    log_sums_far_out(points, ranked.values, ranked.shares, size, logs)
    return logs


def log_sums(
    points: NDArray[Any], samples: Samples, size: float, progress: Progress, alpha: float = 2
) -> NDArray[Any]:
    """At each point, the log of the mean of exp(−|(point − sample) / (√2·size)|^alpha)."""
    if points.shape[1] == 1 and alpha == 2:
        order, sums, ranked = _on_grid(points, samples, size, slope=False)
        small = sums < GRID_FLOOR
        logs = np.empty(len(points))
        logs[order] = np.log(np.where(small, 1, sums))
        logs[order[small]] = far_logs(points[order[small], 0], ranked, size)
        return logs
    floor = np.zeros(len(points))
    sums = _in_tiles(points, samples, size, alpha, floor, False, progress)[0]
    if (small := np.flatnonzero(sums < 1e-200)).size and alpha == 2:
        nearest = np.empty(len(small))
        _nearest(*_scaled(points[small], samples.values, size), nearest)
        floor[small] = nearest
        sums[small] = _in_tiles(points[small], samples, size, alpha, nearest, False, progress)[0]
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(sums) - floor / LOG2_E)


def slopes(points: NDArray[Any], samples: Samples, size: float, progress: Progress) -> NDArray[Any]:
    """At each point, the gradient of the mean of k(point − sample)."""
    if points.shape[1] == 1:
        order, sums, _ = _on_grid(points, samples, size, slope=True)
        gradient = np.empty_like(points)
        gradient[order, 0] = sums * math.sqrt(2) / size
        return gradient
    pulls = _in_tiles(points, samples, size, 2, None, True, progress)[1:]
    return np.asarray(pulls.T / (math.sqrt(LOG2_E / 2) * size))


def _on_grid(
    points: NDArray[Any], samples: Samples, size: float, slope: bool
) -> tuple[Any, Any, Samples]:
    order, ranked = np.argsort(points, axis=None), samples.ranked()
    grid = grid_over(size / math.sqrt(2), points[order, 0], ranked.values)
    return (
        order,
        math.sqrt(2) * grid.smoothed(grid.masses(*ranked), points[order, 0], slope),
        ranked,
    )


def _scaled(points: NDArray[Any], values: NDArray[Any], size: float) -> tuple[Any, Any]:
    """Points in columns and samples in rows, in the unit in which the kernel is 2^(−distance²)."""
    centre, unit = np.median(values[:: len(values) // 64 + 1], axis=0), size / math.sqrt(LOG2_E / 2)
    return np.ascontiguousarray(((points - centre) / unit).T), np.ascontiguousarray(
        (values - centre) / unit
    )


def _in_tiles(
    points: NDArray[Any],
    samples: Samples,
    size: float,
    alpha: float,
    floor: NDArray[Any] | None,
    with_pulls: bool,
    progress: Progress,
) -> NDArray[Any]:
    _require_few(len(points) * len(samples.values))
    floor = np.zeros(len(points)) if floor is None else floor
    columns, rows = _scaled(points, samples.values, size)
    sums, shares = np.zeros((1 + with_pulls * len(columns), len(points))), samples.shares
    tile = max(min(2**14 // len(columns), 2**27 // len(points)), 1)  # in the cache, and soon done
    for first in range(0, len(rows), tile):
        own = rows[first : first + tile], shares[first : first + tile]
        work = functools.partial(_add_pairs, columns, *own, float(alpha), floor, sums)
        in_parallel(work, -(-len(points) // LANES), LANES * len(own[0]))
        progress(min((first + tile) / len(rows), 1))
    return sums


@kernel
def _squared_distance(columns: NDArray[Any], n: int, row: NDArray[Any]) -> Any:
    squared = zeros(row)
    for k in range(len(row)):
        squared += abs2(load(columns[k], n) - row[k])
    return squared


@kernel(inline=False)
def _add_pairs(
    columns: NDArray[Any],
    rows: NDArray[Any],
    shares: NDArray[Any],
    alpha: float,
    floor: NDArray[Any],
    sums: NDArray[Any],
    first: int,
    stop: int,
) -> None:
    """For some groups of points, add the kernel to `sums[0]`, and its pulls to further rows."""
    for n in range(first * LANES, stop * LANES, LANES):
        values, lowest = load(sums[0], n), load(floor, n)
        for j in range(len(rows)):
            exponent = _squared_distance(columns, n, rows[j])
            if alpha != 2:
                exponent = LOG2_E * exp2(log2(exponent * (1 / LOG2_E)) * (alpha / 2))
            term = exp2(minimum(lowest - exponent, 0.0)) * shares[j]
            values += term
            for k in range(len(sums) - 1):
                store(
                    sums[k + 1], n, load(sums[k + 1], n) + term * (rows[j, k] - load(columns[k], n))
                )
        store(sums[0], n, values)


@kernel(inline=False)
def _nearest(columns: NDArray[Any], rows: NDArray[Any], squared: NDArray[Any]) -> None:
    for n in range(0, len(squared), LANES):
        least = zeros(squared) + math.inf
        for j in range(len(rows)):
            least = minimum(least, _squared_distance(columns, n, rows[j]))
        store(squared, n, least)
