"""Sums of a Gaussian kernel over all pairs of samples, which never hold the pairs in memory.

Samples are the rows of a float64 matrix. Those of one or two columns go through a grid; others take
tiled SIMD sums. `size` is the width of the kernel between two samples, √2 times a Parzen window's.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime.arrays import read_only

from . import plane_grid
from .pair_sums import Pairs
from .pair_sums import Progress as Progress
from .parzen_grid import FAR_REACH, Grid, log_sums_far_out
from .robust import next_to

GRID_FLOOR = 1e-7
"""Below this, a sum from the grid has lost its relative accuracy."""
_PRODUCT_FLOOR = 1e4 * GRID_FLOOR**2  # the same for the product of two densities, with a margin
_PAIR_FLOOR = 1e-200  # a direct sum below this is near to underflow
_NEGLIGIBLE_SQUARE = 80  # in kernel sizes; a pair this much further off counts e⁻⁴⁰ as much


class Samples(NamedTuple):
    """A set of samples in rows, and their weights."""

    values: NDArray[Any]
    weights: NDArray[Any] | None = None
    """The weights are positive and sum to 1. None stands for equal weights."""

    @property
    def shares(self) -> NDArray[Any]:
        """The weights as an array, also if they are equal."""
        count = len(self.values)
        return np.full(count, 1 / count) if self.weights is None else self.weights

    def mean_of(self, values: NDArray[Any]) -> float:
        """Return the weighted mean of a value for each sample.

        It avoids BLAS, whose threads would go on spinning on the cores that the sums need.
        """
        return float(np.add.reduce(values * self.shares))

    def ranked(self) -> "Samples":
        """Return scalar samples sorted, as a flat array."""
        if self.weights is None:
            return Samples(np.sort(self.values, axis=None))
        order = np.argsort(self.values, axis=None)
        return Samples(self.values.reshape(-1)[order], self.weights[order])


def log_sum_exp(logs: NDArray[Any]) -> float:
    """Return log Σ exp(logs) without underflow. SciPy's is slow to import."""
    top = logs.max()
    return float(top + np.log(np.exp(logs - top).sum()))


def log_mean_kernels(a: Samples, b: Samples | None, size: float, progress: Progress) -> list[float]:
    """Return the log of the mean of k(a − a′); given b, also those of k(b − b′) and k(a − b)."""
    sets = [a] if b is None else [a, b]
    if a.values.shape[1] > 1:
        own = [math.log(s.mean_of(mean_kernels(s.values, s, size, progress))) for s in sets]
        if b is None:
            return own
        return [*own, log_sum_exp(log_sums(a.values, b, size, progress) + np.log(a.shares))]
    grid = Grid(size / math.sqrt(2), *(samples.values for samples in sets))
    # The mean kernel is the integral of the product of two Parzen densities, times this factor.
    factor = 2 * math.sqrt(math.pi) * grid.fineness
    masses = [grid.masses(*samples) for samples in sets]
    own = [math.log(np.add.reduce(m * m) * factor) for m in masses]
    if b is None:
        return own
    across = np.add.reduce(masses[0] * masses[1]) * factor
    return [*own, math.log(across) if across > _PRODUCT_FLOOR else _log_mean_apart(a, b, size)]


def _log_mean_apart(a: Samples, b: Samples, size: float) -> float:
    """Return the log of the mean of k(a − b), for scalar sets that are too far apart for a grid.

    Only the samples that face the other set count.
    """
    points, b = a.values[:, 0], b.ranked()
    after = np.searchsorted(b.values, points)
    neighbours = b.values[np.clip([after - 1, after], 0, len(b.values) - 1)]
    squares = (abs(neighbours - points).min(axis=0) / size) ** 2
    near = squares <= squares.min() + _NEGLIGIBLE_SQUARE
    return log_sum_exp(far_logs(points[near], b, size) + np.log(a.shares[near]))


def far_logs(points: NDArray[Any], samples: Samples, size: float) -> NDArray[Any]:
    """Return `log_sums` for a flat array of points that lie far from all samples."""
    if not len(points):
        return points
    # Most samples lie deep between the points, where they count for nothing and need no sorting.
    values = read_only(samples.values.reshape(-1))
    middle = np.median(values[:: len(values) // 32 + 1])
    under = points[points <= middle].max(initial=-math.inf)
    over = points[points > middle].min(initial=math.inf)
    low, high = next_to(values, under, True), next_to(values, over, False)
    kept = np.flatnonzero((values <= low + FAR_REACH * size) | (values >= high - FAR_REACH * size))
    kept = kept[np.argsort(values[kept])]
    ranked, equal = values[kept], np.full(len(kept), 1 / len(values))
    shares = equal if samples.weights is None else samples.weights[kept]
    return log_sums_far_out(points, np.searchsorted(ranked, points), ranked, shares, size)


def mean_kernels(
    points: NDArray[Any], samples: Samples, size: float, progress: Progress, alpha: float = 2
) -> NDArray[Any]:
    """Return, at each point, the mean of exp(−|(point − sample) / (√2·size)|^alpha)."""
    if points.shape[1] == 1 and alpha == 2:
        return _on_grid(points, samples, size, math.sqrt(2), slope=False)
    if alpha == 2 and plane_grid.suits(points, samples.values):
        return plane_grid.sums_in_plane(
            points, samples.values, samples.shares, size, False, progress
        )
    return Pairs(points, samples.values, samples.shares, size, alpha).means(progress)


def log_sums(
    points: NDArray[Any], samples: Samples, size: float, progress: Progress
) -> NDArray[Any]:
    """Return the log of the Gaussian's `mean_kernels`, accurately however small they are."""
    means, scalar = mean_kernels(points, samples, size, progress), points.shape[1] == 1
    from_grid = scalar or plane_grid.suits(points, samples.values)
    small = means < (GRID_FLOOR if from_grid else _PAIR_FLOOR)
    logs: NDArray[Any] = np.log(np.where(small, 1, means))
    if scalar:
        logs[small] = far_logs(points[small, 0], samples, size)
    elif small.any():
        far = Pairs(points[small], samples.values, samples.shares, size)
        logs[small] = far.logs_far_out(progress)
    return logs


def slopes(points: NDArray[Any], samples: Samples, size: float, progress: Progress) -> NDArray[Any]:
    """Return, at each point, the gradient of the mean of k(point − sample)."""
    if points.shape[1] == 1:
        return _on_grid(points, samples, size, 2 / size, slope=True)[:, None]
    if plane_grid.suits(points, samples.values):
        return plane_grid.sums_in_plane(
            points, samples.values, samples.shares, size, True, progress
        )
    return Pairs(points, samples.values, samples.shares, size).slopes(progress)


def _on_grid(
    points: NDArray[Any], samples: Samples, size: float, factor: float, slope: bool
) -> NDArray[Any]:
    grid = Grid(size / math.sqrt(2), points, samples.values)
    return grid.smoothed(factor * grid.masses(*samples), points, slope)
