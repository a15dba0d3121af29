"""Linear models: the next sample as a weighted sum of earlier ones."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store, total, zeros

MOST_LAGS = 40
SAMPLES_PER_LAG = 6
"""A shorter series gets fewer lags."""
AIC = 2.0
"""Akaike's penalty for one more weight."""
DRIFT = 2.0
"""A mean change of this many standard errors is a drift."""
RIDGE = 3e-4
"""The ridge of the seasonal regression, as a share of its inputs' energy."""


@kernel(inline=False)
def burg(x: NDArray[Any], most: int, penalty: float) -> NDArray[Any]:
    """Return the weights of x[n − 1], x[n − 2], … by Burg's method, which gives a stable model.

    Their number, up to `most`, minimises len(x) · log(error power) + penalty · number.
    """
    forward, backward, weights = x[1:].copy(), x[:-1].copy(), np.zeros((most + 1, most))
    best, least, criterion = 0, 0.0, 0.0
    for order in range(1, most + 1):
        products, energies = zeros(x), zeros(x)
        for n in range(0, len(forward), LANES):
            ahead, behind = load(forward, n), load(backward, n)
            products += ahead * behind
            energies += ahead * ahead + behind * behind
        if not total(energies) > 0:
            break
        reflection = 2 * total(products) / total(energies)
        for k in range(order - 1):
            weights[order, k] = (
                weights[order - 1, k] - reflection * weights[order - 1, order - 2 - k]
            )
        weights[order, order - 1] = reflection
        criterion += len(x) * math.log(max(1 - reflection**2, 1e-16)) + penalty
        if criterion < least:
            best, least = order, criterion
        for n in range(0, len(forward), LANES):
            ahead, behind = load(forward, n), load(backward, n)
            store(forward, n, ahead - behind * reflection)
            store(backward, n, behind - ahead * reflection)
        forward, backward = forward[1:], backward[:-1]
    return weights[best, :best]


@kernel(inline=False)
def _extend(
    past: NDArray[Any], lags: NDArray[Any], weights: NDArray[Any], future: NDArray[Any]
) -> None:
    """Fill `future` by running the model on its own output."""
    for step in range(len(future)):
        value = 0.0
        for k in range(len(weights)):
            source = step - lags[k]
            value += weights[k] * (future[source] if source >= 0 else past[len(past) + source])
        future[step] = value


@kernel(inline=False)
def _forecast_each(pasts: NDArray[Any], origins: NDArray[Any], futures: NDArray[Any]) -> None:
    lags = np.arange(1, MOST_LAGS + 1)
    for row in range(len(origins)):
        past, mean = pasts[row, : origins[row]].copy(), 0.0
        for value in past:
            mean += value / len(past)
        for n in range(len(past)):
            past[n] -= mean
        weights = burg(past, min(MOST_LAGS, len(past) // SAMPLES_PER_LAG + 1), AIC)
        _extend(past, lags, weights, futures[row])
        for step in range(futures.shape[1]):
            futures[row, step] += mean


def autoregression(pasts: NDArray[Any], origins: NDArray[Any], steps: int) -> NDArray[Any]:
    """Forecast each row of `pasts` from its origin, by a model that returns to the mean."""
    futures = np.empty((len(origins), steps))
    _forecast_each(pasts, origins, futures)
    return futures


def integrated(pasts: NDArray[Any], origins: NDArray[Any], steps: int) -> NDArray[Any]:
    """Forecast each row by an autoregression of its differences, which keeps level and trend."""
    changes = autoregression(np.diff(pasts), origins - 1, steps)
    return np.asarray(pasts[np.arange(len(origins)), origins - 1, None] + changes.cumsum(axis=1))


def is_random_walk(x: NDArray[Any]) -> bool:
    """Return whether the changes show neither a drift nor any dependence on earlier changes."""
    changes = np.diff(x)
    drifts = changes.mean() ** 2 * len(changes) > DRIFT**2 * changes.var()
    most = min(MOST_LAGS, len(x) // SAMPLES_PER_LAG + 1)
    return not (drifts or len(burg(changes - changes.mean(), most, math.log(len(x)))))


def seasonal_lags(seasons: Sequence[int], length: int) -> NDArray[Any]:
    """Return the lags of `seasonal_regression`: the last few, and those around earlier cycles."""
    cycles = [k * period for period in seasons for k in (1, 2, 3) if k * period < length / 2]
    return np.array(sorted({1, 2, 3, *(cycle + k for cycle in cycles for k in (0, 1, 2))}))


def seasonal_regression(
    x: NDArray[Any], origins: NDArray[Any], steps: int, lags: NDArray[Any]
) -> NDArray[Any]:
    """Forecast from each origin by least squares on the samples at `lags`."""
    mean = x[: origins[0]].mean()
    x = x - mean
    rows = x[np.arange(lags[-1], len(x))[:, None] - np.concatenate([[0], lags])]
    parts = np.split(rows, origins[:-1] - lags[-1])
    sums = np.cumsum([part.T @ part for part in parts], axis=0)
    ridges = (RIDGE * sums[:, :1, :1] + np.finfo(float).eps) * np.eye(len(lags))
    weights = np.linalg.solve(sums[:, 1:, 1:] + ridges, sums[:, 1:, :1])[..., 0]
    futures = np.empty((len(origins), steps))
    for origin, row, future in zip(origins, weights, futures, strict=True):
        _extend(x[:origin], lags, row, future)
    return np.asarray(futures + mean)
