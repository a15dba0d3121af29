"""Running medians and typical sizes, which a few outliers do not move."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store, zeros

from ..maths.sorting import sort_columns, sorting_network

MEDIAN = 0.5
NEIGHBOURS = 7
"""The length of the running medians, which therefore ignore up to three outliers in a row."""
ENDS = NEIGHBOURS // 2
"""The samples at each end of a series on which no running median is centred."""
_NETWORK = sorting_network(NEIGHBOURS)


def typical(values: NDArray[Any], quantile: float) -> float:
    """Return a quantile of the magnitudes. `np.quantile` takes twenty times as long for a few."""
    sizes, rank = abs(values), int(quantile * len(values))
    sizes.partition(rank)
    return float(sizes[rank])


def typical_nearby(values: NDArray[Any], quantile: float, length: int) -> NDArray[Any]:
    """Return that quantile in stretches that overlap by half, with lines between their middles."""
    if len(values) <= length:
        return np.full(len(values), typical(values, quantile))
    firsts = np.arange(len(values) - length, -length // 2, -length // 2)[::-1]
    firsts[0] = 0
    stretches = abs(values)[firsts[:, None] + np.arange(length)]
    stretches.sort()
    sizes = stretches[:, int(quantile * length)]
    return np.asarray(np.interp(np.arange(len(values)), firsts + length / 2, sizes))


@kernel(inline=False)
def running_median(x: NDArray[Any], period: int) -> NDArray[Any]:
    """Return the running median of samples a period apart. The ends repeat the nearest one."""
    length = min(NEIGHBOURS, len(x) // period)
    medians, table = np.empty(len(x)), np.empty(NEIGHBOURS * LANES)
    first, count = length // 2 * period, len(x) - (length - 1) * period
    for n in range(0, count, LANES):
        for k in range(NEIGHBOURS):
            store(table, k * LANES, load(x, n + k * period) if k < length else zeros(x) + math.inf)
        sort_columns(table, _NETWORK)
        lower, upper = load(table, (length - 1) // 2 * LANES), load(table, length // 2 * LANES)
        store(medians, first + n, (lower + upper) / 2)
    for n in range(first - 1, -1, -1):
        medians[n] = medians[n + period]
    for n in range(first + count, len(x)):
        medians[n] = medians[n - period]
    return medians


@kernel(inline=False)
def local_residuals(x: NDArray[Any]) -> NDArray[Any]:
    """Return the series less its running median, whose ends continue along their slopes."""
    level = running_median(x, 1)
    if len(x) > 2 * NEIGHBOURS:
        first, last = ENDS, len(x) - 1 - ENDS
        for k in range(1, ENDS + 1):
            level[last + k] += (level[last] - level[last - NEIGHBOURS]) * k / NEIGHBOURS
            level[first - k] += (level[first] - level[first + NEIGHBOURS]) * k / NEIGHBOURS
    for n in range(len(x)):
        level[n] = x[n] - level[n]
    return level
