"""The shape of each season, as it was known at each origin of a backtest."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel

MEMORY = 5.0
"""The age, in cycles, at which a cycle's weight in the profile has fallen by a factor of e."""
SHRINKAGE = 1.5
"""A harmonic loses this many times the power that noise alone would give it."""


@kernel(inline=False)
def moving_average(x: NDArray[Any], period: int) -> NDArray[Any]:
    """Return the mean of the cycle around each sample, with the ends continued along their slopes.

    `x` holds more than one cycle.
    """
    half, trend, summed = period // 2, np.empty(len(x)), 0.0
    last = len(x) - 1 - half
    for n in range(2 * half):
        summed += x[n]
    for n in range(half, last + 1):
        summed += x[n + half]
        ends = 0.0 if period % 2 else (x[n - half] + x[n + half]) / 2  # each counts half
        trend[n] = (summed - ends) / period
        summed -= x[n - half]
    span = min(period, last - half)
    for k in range(1, half + 1):
        share = k / max(span, 1)
        trend[half - k] = trend[half] + share * (trend[half] - trend[half + span])
        trend[last + k] = trend[last] + share * (trend[last] - trend[last - span])
    return trend


@kernel(inline=False)
def _weighted_cycles(
    pasts: NDArray[Any], origins: NDArray[Any], keep: float, profiles: NDArray[Any]
) -> None:
    """Average the detrended cycles of each past, a cycle counting `keep` times the next one."""
    period = profiles.shape[1]
    for row in range(len(origins)):
        x = pasts[row, : origins[row]]
        trend = moving_average(x, period)
        for phase in range(period):
            summed = weight = 0.0
            for n in range(phase, len(x), period):
                summed, weight = keep * summed + x[n] - trend[n], keep * weight + 1
            profiles[row, phase] = summed / weight


def _noise_power(x: NDArray[Any], period: int) -> NDArray[Any]:
    """Return the power of each harmonic in one cycle of noise, from how the cycles differ."""
    cycles = (x - moving_average(x, period))[len(x) % period :].reshape(-1, period)
    power = abs(np.fft.rfft(cycles - cycles.mean(axis=0))) ** 2
    power = power.sum(axis=0) / max(len(cycles) - 1, 1)
    return _smoothed(power)


def _smoothed(power: NDArray[Any]) -> NDArray[Any]:
    """Average each harmonic's power with that of its two neighbours."""
    index = np.arange(power.shape[-1])
    below, above = np.maximum(index - 1, 1).clip(max=index[-1]), np.minimum(index + 1, index[-1])
    return np.asarray((power[..., below] + 2 * power + power[..., above]) / 4)


def seasonal_parts(
    x: NDArray[Any], origins: NDArray[Any], seasons: Sequence[int], steps: int
) -> NDArray[Any]:
    """Return a row for each origin: the sum of the seasons, up to `steps` past the end of `x`.

    A profile is a weighted mean of the cycles before the origin. Its harmonics are shrunk as by a
    Wiener filter, so a long, smooth season needs no more cycles than a short one.
    """
    total, keep = np.zeros((len(origins), len(x) + steps)), np.exp(-1 / MEMORY)
    for period in seasons:
        pasts, profiles = x - total[:, : len(x)], np.empty((len(origins), period))
        _weighted_cycles(pasts, origins, keep, profiles)
        oldest = keep ** (origins[:, None] / period)
        cycles = (1 + keep) / (1 - keep) * (1 - oldest) / (1 + oldest)  # the effective number
        noise = SHRINKAGE * _noise_power(pasts[-1], period) / cycles
        harmonics = np.fft.rfft(profiles)
        power = _smoothed(abs(harmonics) ** 2) + np.finfo(float).tiny
        harmonics *= 1 - np.minimum(noise, power) / power
        harmonics[:, 0] = 0
        total += np.fft.irfft(harmonics, period)[:, np.arange(total.shape[1]) % period]
    return total
