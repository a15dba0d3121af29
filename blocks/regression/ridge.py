"""Least squares on lagged features, in time linear in the record and in constant memory."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from corrflow.runtime import BlockError, kernel

from ..common.feature_rows import lag_products, tile_for
from ..common.training import Values, over_tiles
from ..maths.blas import one_blas_thread
from ..maths.kernel_sums import Progress

_RIDGES = 10.0 ** np.arange(-8, 6.1, 0.5)
_CAUTION = 1.4  # each degree of freedom counts as this many, against overfitting short records
_ROUNDING = 1e-13


class Moments(NamedTuple):
    """Means and covariances of the target and the features, ordered by lag and then feature."""

    samples: int
    mean: Values
    covariance: Values
    cross: Values
    target_mean: float
    target_variance: float


def moments(
    features: Callable[[int, int], Values],
    shape: tuple[int, int],
    desired: Values,
    offset: float,
    progress: Progress,
) -> Moments:
    """Of (lags, features) regressors, and the target `desired` − offset.

    `features(first, stop)` gives those behind desired[first:stop]: lags − 1 more columns. Only
    products with lag 0 are summed. The others are the same sums, but for their ends.
    """
    (lags, width), count = shape, len(desired)
    ends = np.empty((2, width, lags - 1))

    def sums_over(first: int, stop: int) -> Values:
        rows = np.empty((width + 1, stop - first + lags - 1))
        rows[:width], target = features(first, stop), rows[width, lags - 1 :]
        np.subtract(desired[first:stop], offset, out=target, dtype=float)
        if first == 0:
            ends[0] = rows[:width, : lags - 1]
        if stop == count:
            ends[1] = rows[:width, stop - first :]
        products, totals = lag_products(rows, width, lags).ravel(), rows[:, lags - 1 :].sum(axis=1)
        return np.concatenate([products, totals, [np.einsum("n,n", target, target)]])

    cost = lags * width * (width + 1) / 16 + 2 * width
    sums = (
        over_tiles(
            sums_over, count, max(tile_for(width), 4 * lags, min(4 * width, 512)), cost, progress
        )
        / count
    )
    products = sums[: -width - 2].reshape(width + 1, lags * width)
    mean, covariance = np.empty(lags * width), np.empty((lags * width, lags * width))
    mean[:width], level = sums[-width - 2 : -2], float(sums[-2])
    gained, lost = ends.transpose(0, 2, 1)[:, ::-1].reshape(2, -1).copy()
    _extend(products, gained, lost, 1 / count, mean, covariance)
    return Moments(count, mean, covariance, products[-1] - level * mean, level, sums[-1] - level**2)


@kernel(inline=False)
def _extend(
    products: Values, gained: Values, lost: Values, share: float, mean: Values, covariance: Values
) -> None:
    """From lag 0 to all pairs of lags: one lag later, a sum gains one sample and loses another."""
    width, size = len(products) - 1, len(mean)
    for i in range(size):
        for j in range(size):
            if i < width or j < width:
                covariance[i, j] = products[min(i, j), max(i, j)]
            else:
                change = gained[i - width] * gained[j - width] - lost[i - width] * lost[j - width]
                covariance[i, j] = covariance[i - width, j - width] + share * change
        if i >= width:
            mean[i] = mean[i - width] + share * (gained[i - width] - lost[i - width])
    for i in range(size):
        for j in range(size):
            covariance[i, j] -= mean[i] * mean[j]


@one_blas_thread()
def least_squares(covariance: Values, cross: Values) -> Values:
    """With the least ridge that rounding allows, as the matrix of a pure tone is singular."""
    from scipy.linalg.lapack import dposv

    for ridge in _ROUNDING, 1e-10, 1e-7, 1e-4:
        matrix = covariance.copy()
        matrix.flat[:: len(matrix) + 1] += ridge * (covariance.diagonal() + 1e-200)
        _, weights, failed = dposv(matrix.T, cross, lower=True, overwrite_a=True)
        if not failed:
            return np.asarray(weights)
    raise BlockError("cannot be fitted: a few samples are so large that rounding hides the rest.")


def ridge_regression(given: Moments, free: Values, progress: Progress) -> tuple[Values, float]:
    """The weights, and the ridge that generalised cross-validation chose for those not `free`."""
    held, free = np.flatnonzero(~free), np.flatnonzero(free)
    joint = np.column_stack([given.cross, given.covariance[:, held]])
    fits = least_squares(given.covariance[free][:, free], joint[free])
    # The other features are fitted to what the free ones leave. The target is row 0.
    left = np.vstack([np.append(given.target_variance, given.cross[held]), joint[held]])
    left -= joint[free].T @ fits
    progress(0.5)
    ridge = _best_ridge(left, given.samples - _CAUTION * (1 + len(free)), given.target_variance)
    progress(0.9)
    left.flat[:: len(left) + 1] += ridge
    weights = np.empty(len(given.cross))
    weights[held] = least_squares(left[1:, 1:], left[0, 1:])
    weights[free] = fits[:, 0] - fits[:, 1:] @ weights[held]
    progress(1)
    return weights, ridge


@one_blas_thread()
def _best_ridge(joint: Values, samples: float, variance: float) -> float:
    """Once the covariance of target and features is tridiagonal, each ridge takes linear time."""
    from scipy.linalg.lapack import dsytrd

    _, diagonal, beside, _, _ = dsytrd(joint.T, lower=True, lwork=32 * len(joint))
    errors, freedoms = np.empty((2, len(_RIDGES)))
    _try_ridges(diagonal, beside, _RIDGES, errors, freedoms)
    spare = np.maximum(samples - _CAUTION * freedoms, 1e-9)
    risks = np.maximum(errors, _ROUNDING * variance) / spare**2
    return float(_RIDGES[::-1][risks[::-1].argmin()])


@kernel(inline=False)
def _try_ridges(
    diagonal: Values, beside: Values, ridges: Values, errors: Values, freedoms: Values
) -> None:
    """Eliminate from the last row up, with each pivot's derivative by the ridge.

    The last pivot is the penalised error, and Σ derivative / pivot is the trace of the inverse.
    """
    for index, ridge in enumerate(ridges):
        taken, slope, freedom = 0.0, 0.0, 0.0
        for row in range(len(diagonal) - 1, 0, -1):
            pivot = max(diagonal[row] - taken, 0.0) + ridge
            freedom += 1 - ridge * (1 + slope) / pivot
            taken = beside[row - 1] ** 2 / pivot
            slope = taken * (1 + slope) / pivot
        errors[index], freedoms[index] = diagonal[0] - taken - ridge * slope, freedom
