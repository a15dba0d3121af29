"""The shape of each season, as it was known at each origin of a backtest."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2

MEMORY = 5.0
"""The age, in cycles, at which a cycle's weight in the profile has fallen by a factor of e."""
SHRINKAGE = 1.5
"""A harmonic loses this many times the power that noise alone would give it."""
_KEEP = math.exp(-1 / MEMORY)  # a cycle counts this many times the next one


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
        trend[n] = (summed - ends) * (1 / period)
        summed -= x[n - half]
    span = min(period, last - half)
    for k in range(1, half + 1):
        share = k / max(span, 1)
        trend[half - k] = trend[half] + share * (trend[half] - trend[half + span])
        trend[last + k] = trend[last] + share * (trend[last] - trend[last - span])
    return trend


@kernel(inline=False)
def _weighted_cycles(pasts: NDArray[Any], origins: NDArray[Any], period: int) -> NDArray[Any]:
    """Return a row with the mean detrended cycle of each past, recent cycles counting for more.

    The whole cycles of the last past follow in further rows.
    """
    cycles = np.empty((len(origins) + origins[-1] // period, period))
    for row in range(len(origins)):
        x = pasts[row, : origins[row]]
        trend = moving_average(x, period)
        for phase in range(period):
            summed = weight = 0.0
            for n in range(phase, len(x), period):
                summed, weight = _KEEP * summed + x[n] - trend[n], _KEEP * weight + 1
            cycles[row, phase] = summed / weight
    n = len(x) % period
    for row in range(len(origins), len(cycles)):
        for phase in range(period):
            cycles[row, phase], n = x[n] - trend[n], n + 1
    return cycles


@kernel(inline=False)
def _smoothed(power: NDArray[Any], k: int) -> float:
    """Return the power of harmonic k, averaged with that of its two neighbours."""
    return float(power[max(k - 1, 1)] + 2 * power[k] + power[min(k + 1, len(power) - 1)]) / 4


@kernel(inline=False)
def _shrink(harmonics: NDArray[Any], origins: NDArray[Any], period: int) -> None:
    """Shrink the harmonics of the mean cycles by their noise, which the single cycles show."""
    cycles, count = harmonics[len(origins) :], harmonics.shape[1]
    noise, power = np.zeros(count), np.empty(count)
    for k in range(count):
        mean = 0j
        for row in range(len(cycles)):
            mean += cycles[row, k] * (1 / len(cycles))
        for row in range(len(cycles)):
            noise[k] += abs2(cycles[row, k] - mean) / max(len(cycles) - 1, 1)
    for row in range(len(origins)):
        oldest = _KEEP ** (origins[row] / period)
        averaged = (1 + _KEEP) / (1 - _KEEP) * (1 - oldest) / (1 + oldest)  # cycles, in effect
        for k in range(count):
            power[k] = abs2(harmonics[row, k])
        harmonics[row, 0] = 0
        for k in range(1, count):
            lost, had = SHRINKAGE * _smoothed(noise, k) / averaged, _smoothed(power, k)
            harmonics[row, k] *= 1 - lost / had if lost < had else 0.0


@kernel(inline=False)
def _move_season(
    profiles: NDArray[Any], origins: NDArray[Any], pasts: NDArray[Any], ahead: NDArray[Any]
) -> None:
    """Subtract each row's profile from `pasts`, and add its continuation to `ahead`."""
    period = profiles.shape[1]
    for row in range(len(origins)):
        for phase in range(period):
            for n in range(phase, origins[row], period):
                pasts[row, n] -= profiles[row, phase]
        for step in range(ahead.shape[1]):
            ahead[row, step] += profiles[row, (origins[row] + step) % period]


def without_seasons(
    x: NDArray[Any], origins: NDArray[Any], seasons: Sequence[int], steps: int
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return a row for each origin: `x` without its seasons up to there, and the seasons after it.

    A profile is a weighted mean of the cycles before the origin. Its harmonics are shrunk as by a
    Wiener filter, so a long, smooth season needs no more cycles than a short one.
    """
    pasts, ahead = x[None].repeat(len(origins), axis=0), np.zeros((len(origins), steps))
    for period in seasons:
        harmonics = np.fft.rfft(_weighted_cycles(pasts, origins, period))
        _shrink(harmonics, origins, period)
        _move_season(np.fft.irfft(harmonics[: len(origins)], period), origins, pasts, ahead)
    return pasts, ahead
