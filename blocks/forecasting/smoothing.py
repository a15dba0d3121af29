"""Exponential smoothing, with a different set of gains in each SIMD lane.

    error = x[n] − (level + damping · slope + drift + season[n mod period])
    level ← level + damping · slope + drift + α · error
    slope ← damping · slope + β · error
    season[n mod period] ← season[n mod period] + γ · error

No optimiser picks the gains. The forecast is the mean over the lanes, each weighted by its
likelihood, which is also steadier on a short series than the single best set.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, exp2, largest, load, log2, maximum, store, total, zeros

_SLOPE_SAMPLES = 10  # or two cycles: the start of the series, which gives the first slope
_TINY = 1e-300  # keeps the logarithm of a perfect fit finite


def gains(
    levels: Sequence[float], slopes: Sequence[tuple[float, float]], seasons: Sequence[float]
) -> NDArray[Any]:
    """Return all combinations as rows of α, β, damping and γ, which must fill the lanes.

    `slopes` has pairs of β / α and damping, and `seasons` has values of γ / (1 − α).
    """
    sets = itertools.product(levels, slopes, seasons)
    table = [(a, a * b, damping, (1 - a) * c) for a, (b, damping), c in sets]
    return np.array(table).reshape(LANES, 4).T.copy()


LEVEL = gains((0.03, 0.05, 0.07, 0.1, 0.13, 0.16, 0.2, 0.25), [(0, 0)], (0, 0.1, 0.25, 0.5))
"""Gains for a level alone. They are low, since other models already start from the last sample."""
DAMPED = gains((0.1, 0.3, 0.6, 1), [(0.05, 0.98), (0.15, 0.95), (0.4, 0.9), (0.9, 0.85)], (0, 0.2))
"""Gains for a level and a damped slope."""
SLOW = gains((0.001, 0.002, 0.004, 0.007, 0.01, 0.015, 0.02, 0.03), [(0, 0)], (0, 0.1, 0.25, 0.5))
"""Gains for a level that ignores passing changes. One-step errors would never choose these."""


@kernel(inline=False, reorder=True)
def line_slope(x: NDArray[Any]) -> float:
    """Return the slope of the least-squares line."""
    moment, count = 0.0, len(x)
    for n in range(count):
        moment += (n - (count - 1) / 2) * x[n]
    return 12 * moment / (count**3 - count) if count > 1 else 0.0


@kernel
def _smooth(
    x: NDArray[Any], period: int, table: NDArray[Any], drift_share: float, future: NDArray[Any]
) -> None:
    alpha, beta, damping = load(table[0], 0), load(table[1], 0), load(table[2], 0)
    gamma = load(table[3], 0) * (1.0 if period > 1 else 0.0)
    season, drift = np.zeros(period * LANES), drift_share * line_slope(x)
    level, slope = zeros(x) + x[0], zeros(x) + line_slope(x[: max(2 * period, _SLOPE_SAMPLES)])
    energy, phase = zeros(x), 0
    for n in range(1, len(x)):
        phase = phase + 1 if phase + 1 < period else 0
        slope *= damping
        level += slope + drift
        seasonal = load(season, phase * LANES)
        error = x[n] - level - seasonal
        energy += error * error
        level += maximum(alpha, 1 / (n + 1)) * error  # at first, the mean of all samples so far
        slope += beta * error
        store(season, phase * LANES, seasonal + gamma * error)
    likelihood = log2(energy + _TINY) * (-len(x) / 2)
    weights = exp2(likelihood - largest(likelihood))
    weights /= total(weights)
    for step in range(len(future)):
        slope *= damping
        level += slope + drift
        seasonal = load(season, (len(x) + step) % period * LANES)
        future[step] = total(weights * (level + seasonal))


@kernel(inline=False)
def smoothing(
    pasts: NDArray[Any],
    origins: NDArray[Any],
    period: int,
    table: NDArray[Any],
    drift_share: float,
    futures: NDArray[Any],
) -> None:
    """Forecast each row of `pasts` from its origin.

    The drift is `drift_share` times the slope of the line through the past. With a share of ½ and
    no slope, this is the theta method.
    """
    for row in range(len(origins)):
        _smooth(pasts[row, : origins[row]], period, table, drift_share, futures[row])


@kernel(inline=False)
def mean_change(pasts: NDArray[Any], origins: NDArray[Any], futures: NDArray[Any]) -> None:
    """Continue each row of `pasts` from its origin, along the line from its first sample."""
    for row in range(len(origins)):
        first, last = pasts[row, 0], pasts[row, origins[row] - 1]
        for step in range(futures.shape[1]):
            futures[row, step] = last + (last - first) * (step + 1) / (origins[row] - 1)
