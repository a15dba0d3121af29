"""Least squares on lagged features, in time linear in the record and in constant memory."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..maths.kernel_sums import Progress
from .fitted import TILE

_RIDGES = 10.0 ** np.arange(-8, 6.1, 0.5)
_CAUTION = 1.4  # each degree of freedom counts as this many, against overfitting short records
_RANK = 1e-13


class Moments(NamedTuple):
    """Means and covariances of the target and the features, ordered by lag and then feature."""

    samples: int
    mean: NDArray[Any]
    covariance: NDArray[Any]
    cross: NDArray[Any]
    target_mean: float
    target_variance: float


def moments(
    features: Callable[[int, int], NDArray[Any]], taps: int, target: NDArray[Any], tell: Progress
) -> Moments:
    """`features(first, stop)` gives those behind target[first:stop]: taps − 1 more columns.

    Only products with lag 0 are summed. The others are the same sums, but for their ends.
    """
    count, head = len(target), features(0, 1)
    width = len(head)
    sums = np.zeros((taps, width + 2, width))
    for first in range(0, count, TILE):
        part = target[first : first + TILE]
        tile = features(first, first + len(part))
        newest = np.vstack([tile[:, taps - 1 :], part, np.ones(len(part))])
        row, step = tile.strides
        lagged = np.ndarray((taps, len(part), width), float, tile, 0, (step, step, row))
        sums += newest @ lagged[::-1]
        tell((first + len(part)) / count)
    sums /= count
    gained, lost = head.T[-2::-1], features(count - 1, count).T[:0:-1]
    products = np.empty((taps, width, taps, width))
    products[0] = sums[:, :width].transpose(1, 0, 2)
    products[:, :, 0] = sums[:, :width].transpose(0, 2, 1)
    products[1:, :, 1:] = np.multiply.outer(gained / count, gained)
    products[1:, :, 1:] -= np.multiply.outer(lost / count, lost)
    for lag in range(taps - 1):
        products[lag + 1, :, 1:] += products[lag, :, :-1]
    mean, level = sums[:, -1].ravel(), float(target.mean())
    covariance = products.reshape(len(mean), -1) - np.outer(mean, mean)
    cross = sums[:, -2].ravel() - level * mean
    return Moments(count, mean, covariance, cross, level, float(target.var()))


def solve(given: Moments, free: NDArray[np.bool_]) -> tuple[NDArray[Any], float]:
    """The weights, and the ridge that generalised cross-validation chose for those not `free`."""
    held, covariance = ~free, given.covariance
    powers, directions = np.linalg.eigh(covariance[np.ix_(free, free)])
    kept = powers > _RANK * powers[-1]
    whitener = directions[:, kept] / np.sqrt(powers[kept])
    explained, overlap = given.cross[free] @ whitener, covariance[np.ix_(held, free)] @ whitener
    if free.all():
        return whitener @ explained, 0.0

    # The other features are fitted to what the free ones leave.
    powers, directions = np.linalg.eigh(covariance[np.ix_(held, held)] - overlap @ overlap.T)
    powers = powers.clip(0)
    pull = (given.cross[held] - overlap @ explained) @ directions
    gains = 1 / (powers + _RIDGES[:, None])
    left = given.target_variance - explained @ explained - (gains * (2 - powers * gains)) @ pull**2
    spare = given.samples - _CAUTION * (1 + len(explained) + gains @ powers)
    risks = left.clip(_RANK * given.target_variance) / spare.clip(1e-9) ** 2
    best = len(risks) - 1 - risks[::-1].argmin()

    weights = np.empty(len(free))
    weights[held] = directions @ (gains[best] * pull)
    weights[free] = whitener @ (explained - weights[held] @ overlap)
    return weights, float(_RIDGES[best])
