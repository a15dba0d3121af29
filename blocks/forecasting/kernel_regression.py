"""Kernel ridge regression from the last samples to the next, for series with nonlinear dynamics.

It is the batch form of the kernel RLS predictors. It takes far longer than the other models, so a
small trial first decides whether it beats a linear model at all.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

FEWEST_SAMPLES = 200
"""A shorter series cannot teach a nonlinear map."""
TRIAL_GAIN = 0.85
"""In the trial, the kernel model's error must be below this share of the linear model's."""
ORDERS, WIDTHS, RIDGES = (6, 12, 24), (0.35, 0.7, 1.4), (1e-9, 1e-6, 1e-4, 1e-2, 1.0)
"""The settings that are tried. Widths are in rms distances between points."""
ENSEMBLE = 3
"""The best few settings are averaged, as their forecasts stray in different ways."""
# The trial, the search of settings and the final fit each take more samples and centres.
_TRIAL_SAMPLES, _SEARCH_SAMPLES, _FITTED_SAMPLES = 600, 2000, 4000
_TRIAL_CENTRES, _SEARCH_CENTRES, _CENTRES = 64, 200, 500
_TRAINING_SHARE = 0.75  # the rest of the samples judge a setting
_LOWEST_EXPONENT = -60.0  # smaller kernel values would make slow subnormal numbers in products


class Setting(NamedTuple):
    """The settings of one model, after its mean error on samples that it has not seen."""

    error: float
    order: int
    width: float
    ridge: float


class _Features:
    """Gaussian kernels around some of the training points."""

    def __init__(self, points: NDArray[Any], count: int, width: float):
        self.centres = points[np.linspace(0, len(points) - 1, min(count, len(points))).astype(int)]
        variance = width**2 * 2 * points.var(axis=0).sum()
        self.sharpness = 1 / max(variance, np.finfo(float).eps)
        self.halves = (self.centres**2).sum(axis=1) / 2

    def __call__(self, points: NDArray[Any]) -> NDArray[Any]:
        exponents = points @ self.centres.T
        exponents -= self.halves
        exponents -= (points**2).sum(axis=1, keepdims=True) / 2
        exponents *= self.sharpness
        return np.asarray(np.exp(exponents.clip(_LOWEST_EXPONENT, out=exponents), out=exponents))


def _embedded(x: NDArray[Any], order: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each window of `order` samples, and the sample after it."""
    return sliding_window_view(x[:-1], order).copy(), x[order:]


def _solve(gram: NDArray[Any], moments: NDArray[Any], ridge: float) -> NDArray[Any]:
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), moments)


def _validated(rows: NDArray[Any], targets: NDArray[Any]) -> tuple[float, float]:
    """Fit the first rows, and return the least mean error on the others, with its ridge."""
    split = int(_TRAINING_SHARE * len(rows))
    gram, moments = rows[:split].T @ rows[:split], targets[:split] @ rows[:split]
    return min(
        (float(abs(rows[split:] @ _solve(gram, moments, ridge) - targets[split:]).mean()), ridge)
        for ridge in RIDGES
    )


def _tried(x: NDArray[Any], order: int, width: float, centres: int) -> Setting:
    points, targets = _embedded(x - x.mean(), order)
    features = _Features(points[: int(_TRAINING_SHARE * len(points))], centres, width)
    error, ridge = _validated(features(points), targets)
    return Setting(error, order, width, ridge)


def _fit(x: NDArray[Any], setting: Setting, centres: int) -> Callable[[NDArray[Any]], NDArray[Any]]:
    """Return a function from windows of samples to the samples that follow them."""
    mean, low, high = x.mean(), x.min(), x.max()
    points, targets = _embedded(x - mean, setting.order)
    features = _Features(points, centres, setting.width)
    rows = features(points)
    weights = _solve(rows.T @ rows, targets @ rows, setting.ridge)
    return lambda windows: (features(windows - mean) @ weights + mean).clip(low, high)


def trial(x: NDArray[Any]) -> NDArray[Any] | None:
    """Return a small kernel model's one-step predictions, or None if a linear model is as good."""
    if len(x) < FEWEST_SAMPLES:
        return None
    recent, order = x[-_TRIAL_SAMPLES:], ORDERS[0]
    setting = _tried(recent, order, WIDTHS[1], _TRIAL_CENTRES)
    linear_error, _ = _validated(*_embedded(recent - recent.mean(), order))
    if not setting.error < TRIAL_GAIN * linear_error:
        return None
    return np.concatenate(
        [x[:order], _fit(x[-_FITTED_SAMPLES:], setting, _TRIAL_CENTRES)(_embedded(x, order)[0])]
    )


def kernel_regression(
    x: NDArray[Any], origins: NDArray[Any], steps: int, progress: Callable[[float], None]
) -> NDArray[Any]:
    """Forecast from each origin, by running the best few models on their own output.

    The backtest's origins share one fit, to what precedes them all.
    """
    settings = sorted(
        _tried(x[: origins[0]][-_SEARCH_SAMPLES:], order, width, _SEARCH_CENTRES)
        for order, width in itertools.product(ORDERS, WIDTHS)
    )
    futures = np.zeros((len(origins), steps))
    for rank, setting in enumerate(settings[:ENSEMBLE]):
        for rows in slice(None, -1), slice(-1, None):
            starts, order = origins[rows], setting.order
            predict = _fit(x[: starts[0]][-_FITTED_SAMPLES:], setting, _CENTRES)
            paths = np.empty((len(starts), order + steps))
            paths[:, :order] = x[starts[:, None] + np.arange(-order, 0)]
            for step in range(steps):
                paths[:, order + step] = predict(paths[:, step : step + order])
                progress(rank / ENSEMBLE)
            futures[rows] += paths[:, order:]
    return futures / ENSEMBLE
