"""Linear models: the next sample as a weighted sum of earlier ones."""

import math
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


@kernel(inline=False)
def burg(x: NDArray[Any], most: int, penalty: float) -> NDArray[Any]:
    """Return the weights of x[n − 1], x[n − 2], … by Burg's method, which gives a stable model.

    Their number, up to `most`, minimises len(x) · log(error power) + penalty · number.
    """
    forward, backward, weights = x[1:].copy(), x[:-1].copy(), np.empty((most + 1, most))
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
def centred_changes(x: NDArray[Any], lag: int) -> tuple[NDArray[Any], float]:
    """Return x[n] − x[n − lag], or x itself for a lag of 0, less its mean, and that mean."""
    changes, mean = np.empty(len(x) - lag), 0.0
    for n in range(len(changes)):
        changes[n] = x[n + lag] - x[n] if lag else x[n]
        mean += changes[n]
    mean /= len(changes)
    for n in range(len(changes)):
        changes[n] -= mean
    return changes, mean


@kernel(inline=False)
def autoregression(
    pasts: NDArray[Any], origins: NDArray[Any], lag: int, futures: NDArray[Any]
) -> None:
    """Forecast each row of `pasts` from its origin, by a model of its changes over `lag` samples.

    With a lag of 0 the forecast returns to the mean, with 1 it keeps level and trend, and with a
    period it keeps the last cycle. No origin gets more weights than the last, which saves time.
    """
    most = MOST_LAGS
    for row in range(len(origins) - 1, -1, -1):
        past, future = pasts[row, : origins[row]], futures[row]
        changes, mean = centred_changes(past, lag)
        weights = burg(changes, min(most, len(changes) // SAMPLES_PER_LAG + 1), AIC)
        if row == len(origins) - 1:
            most = len(weights)
        for step in range(len(future)):
            value = 0.0
            for k in range(len(weights)):
                value += weights[k] * (future if step > k else changes)[step - 1 - k]
            future[step] = value
        for step in range(len(future)):
            future[step] += mean + ((future if step >= lag else past)[step - lag] if lag else 0.0)


@kernel(inline=False)
def is_random_walk(x: NDArray[Any]) -> bool:
    """Return whether the changes show neither a drift nor any dependence on earlier changes."""
    (changes, mean), energy = centred_changes(x, 1), 0.0
    for change in changes:
        energy += change * change
    if (mean * len(changes)) ** 2 > DRIFT**2 * energy:
        return False
    return not len(burg(changes, min(MOST_LAGS, len(x) // SAMPLES_PER_LAG + 1), math.log(len(x))))
