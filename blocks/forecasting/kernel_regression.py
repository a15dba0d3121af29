"""Kernel ridge regression from the last samples to the next, for series with nonlinear dynamics.

It is the batch form of the kernel RLS predictors. It takes longer than all other models together,
so a small trial first decides whether it beats a linear model at all.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, exp2, largest, load, minimum, store, total, zeros

from ..maths.kernels import LOG2_E
from .autoregression import centred_changes

FEWEST_SAMPLES = 200
"""A shorter series cannot teach a nonlinear map."""
TRIAL_GAIN = 0.85
"""In the trial, the kernel model's error must be below this share of the linear model's."""
ORDERS = 8, 12, 24
"""The forecast is the median of a model of each order. Picking the best does no better."""
WIDTH = 0.5
"""The kernel size, in rms distances between windows. 0.35 and 0.7 do a little worse."""
RIDGES = 1e-8, 1e-6, 1e-4, 1e-2, 1.0
"""Each model takes the one that best predicts samples that it has not seen."""
CENTRES, FITTED = 5 * LANES, 4000
"""A model has this many kernels, and learns from this many of the last samples."""
_TRIAL_ORDER, _TRIAL_WIDTH, _TRIAL_CENTRES, _TRIAL_SAMPLES = 6, 1.0, LANES, 600
_TRIAL_RIDGES = 1e-6, 1e-2  # for a clean series and for a noisy one
_TRAINING_SHARE = 0.75  # of the trial's samples; the rest judge it
_TINY = 1e-100  # keeps the sharpness finite for a constant series
_FARTHEST = 90.0  # kernel values below 2^−90 would make slow subnormal numbers in products


class Features(NamedTuple):
    """Gaussian kernels around some of a series' windows."""

    rows: NDArray[Any]
    """A row for each kernel and a last one for the next sample, with a column for each window."""
    centres: NDArray[Any]
    """Where in the series each kernel's window starts."""
    sharpness: float
    """A kernel is 2^(−sharpness · squared distance)."""


@kernel(inline=False)
def _place_kernels(x: NDArray[Any], order: int, features: Features) -> None:
    """Fill in the features. Each centre is the window that lies furthest from the earlier ones."""
    rows, centres, sharpness = features
    gaps, centre = np.empty(rows.shape[1]), 0
    gaps[:] = math.inf
    for number in range(len(centres)):
        centres[number], row, widest, tile = centre, rows[number], -1.0, 0
        for n in range(0, len(row), LANES):
            distances = zeros(x)
            for k in range(order):
                distances += abs2(load(x, n + k) - x[centres[number] + k])
            store(row, n, exp2(-minimum(distances * sharpness, _FARTHEST)))
            nearest = minimum(load(gaps, n), distances)  # which is 0 past the last window
            store(gaps, n, nearest)
            gap = largest(nearest)
            if gap > widest:
                widest, tile = gap, n
        centre = tile
        while gaps[centre] < widest:
            centre += 1


def _features(x: NDArray[Any], order: int, count: int, width: float) -> Features:
    """Return `count` kernels for a series whose mean is 0."""
    variance = width**2 * 2 * order * (x @ x) / len(x)
    sharpness = LOG2_E / 2 / max(variance, _TINY)
    features = Features(np.empty((count + 1, len(x) - order)), np.empty(count, int), sharpness)
    _place_kernels(x, order, features)
    features.rows[-1] = x[order:]
    return features


@kernel(inline=False)
def _solve(gram: NDArray[Any], ridge: float) -> NDArray[Any]:
    """Return the weights of ridge regression by Cholesky's method, and then −1 for the target.

    The target is the last row and column of `gram`. So weights · rows is the error.
    """
    size, factor, weights = len(gram) - 1, np.empty(gram.shape), np.empty(len(gram))
    for i in range(size):
        for first in range(i, size + 1, LANES):
            part = load(gram[i], first)
            for k in range(i):
                part -= load(factor[k], first) * factor[k, i]
            store(factor[i], first, part)
        pivot = math.sqrt(abs(factor[i, i]) + ridge)  # rounding can make it negative
        for first in range(i, size + 1, LANES):
            store(factor[i], first, load(factor[i], first) * (1 / pivot))
        factor[i, i] = pivot
    weights[size] = -1
    for i in range(size - 1, -1, -1):
        summed = 0.0
        for k in range(i + 1, size + 1):
            summed -= factor[i, k] * weights[k]
        weights[i] = summed / factor[i, i]
    return weights


class Fit(NamedTuple):
    """A ridge regression on the first columns of some rows."""

    error: float
    """The mean error on the other columns."""
    ridge: float
    weights: NDArray[Any]
    gram: NDArray[Any]


def _fit(rows: NDArray[Any], split: int, ridges: tuple[float, ...]) -> Fit:
    """Fit the columns before `split`, with the ridge that does best on the others."""
    gram = rows[:, :split] @ rows[:, :split].T
    weights = np.array([_solve(gram, ridge) for ridge in ridges])
    errors = abs(weights @ rows[:, split:]).sum(axis=1) / (rows.shape[1] - split)
    best = errors.argmin()
    return Fit(errors[best], ridges[best], weights[best], gram)


def is_nonlinear(x: NDArray[Any]) -> bool:
    """Return whether a small kernel model predicts the next sample better than a linear one."""
    if len(x) < FEWEST_SAMPLES:
        return False
    x = centred_changes(x[-_TRIAL_SAMPLES:], 0)[0]
    kernels = _features(x, _TRIAL_ORDER, _TRIAL_CENTRES, _TRIAL_WIDTH).rows
    count = kernels.shape[1]
    lagged = np.array([x[k : k + count] for k in range(_TRIAL_ORDER + 1)])
    split = int(_TRAINING_SHARE * count)
    linear_error = _fit(lagged, split, _TRIAL_RIDGES).error
    return bool(_fit(kernels, split, _TRIAL_RIDGES).error < TRIAL_GAIN * linear_error)


def predictions(x: NDArray[Any]) -> NDArray[Any]:
    """Return the series with its last samples as a small kernel model predicts them."""
    rows = _features(centred_changes(x[-FITTED:], 0)[0], _TRIAL_ORDER, 2 * LANES, WIDTH).rows
    errors = _solve(rows @ rows.T, max(_TRIAL_RIDGES)) @ rows
    return np.concatenate([x[: -len(errors)], x[-len(errors) :] + errors])


@kernel(inline=False)
def _continue(
    paths: NDArray[Any],
    centres: NDArray[Any],
    sharpness: float,
    weights: NDArray[Any],
    limits: tuple[float, float],
) -> None:
    """Run the model on its own output along each path. `centres` has a column for each kernel."""
    order, count = centres.shape
    for step in range(paths.shape[1] - order):
        for row in range(len(paths)):
            sums = zeros(weights)
            for first in range(0, count, LANES):
                distances = zeros(weights)
                for k in range(order):
                    distances += abs2(load(centres[k], first) - paths[row, step + k])
                sums += exp2(distances * -sharpness) * load(weights, first)
            paths[row, step + order] = min(max(total(sums), limits[0]), limits[1])


def _of_order(x: NDArray[Any], origins: NDArray[Any], steps: int, order: int) -> NDArray[Any]:
    """Forecast from each origin. Those of the backtest share one fit, to what precedes them all."""
    first = max(origins[0] - FITTED, 0)
    rows, starts, sharpness = _features(x[first:], order, CENTRES, WIDTH)
    split = origins[0] - first - order
    early = _fit(rows, split, RIDGES)
    final = _solve(early.gram + rows[:, split:] @ rows[:, split:].T, early.ridge)
    window, paths = np.arange(order), np.empty((len(origins), order + steps))
    paths[:, :order] = x[origins[:, None] - order + window]
    centres, limits = x[first + starts + window[:, None]], (x.min(), x.max())
    _continue(paths[:-1], centres, sharpness, early.weights, limits)
    _continue(paths[-1:], centres, sharpness, final, limits)
    return paths[:, order:]


def kernel_regression(x: NDArray[Any], origins: NDArray[Any], steps: int) -> NDArray[Any]:
    """Forecast from each origin, within the range of the series."""
    x, mean = centred_changes(x, 0)
    forecasts = [_of_order(x, origins, steps, order) for order in ORDERS]
    return np.asarray(np.sort(forecasts, axis=0)[len(ORDERS) // 2] + mean)
