"""The robust scale of a stream of errors, for kernels that learn sample by sample.

    self.recent = scale_memory(x.real_dtype)  # in setup
    scale = running_scale(self.recent, abs(error))  # in work

Three quarters of the errors set the scale, so it ignores up to a quarter of outliers, yet follows
a real rise in the error within a quarter of its window.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, largest, load, maximum, where

from .robust import RMS_PER_MEAN, count_up_to, order_statistic

WINDOW = 2 * LANES
REFRESH = 16
"""Samples between two computations of the quantile, once there are as many."""
_RANK = 3 * WINDOW // 4
_COUNT, _SCALE = WINDOW, WINDOW + 1


def scale_memory(dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """All the state of `running_scale`: the recent magnitudes, their count and the last scale."""
    return np.zeros(WINDOW + 2, dtype)


@kernel(inline=False)
def quartile_scale(magnitudes: NDArray[Any]) -> float:
    """The upper quartile ÷ 1.15, which is σ for real Gaussian errors; if 0, 1.25 times the mean."""
    quartile = order_statistic(magnitudes, 3 * len(magnitudes) // 4)
    if quartile > 0:
        return float(quartile / 1.15)
    summed = 0.0
    for magnitude in magnitudes:
        summed += magnitude
    return RMS_PER_MEAN * summed / len(magnitudes)


@kernel(inline=False)
def _window_scale(memory: NDArray[Any], count: int) -> float:
    """`quartile_scale` of the first values. The last quartile is only a few ranks away."""
    if count == WINDOW:
        window, edge = memory[:WINDOW], memory.dtype.type(1.15001 * memory[_SCALE])
        surplus = count_up_to(window, edge) - _RANK
        sign = memory.dtype.type(1 if surplus > 0 else -1)
        for _ in range(surplus if surplus > 0 else 1 - surplus):
            first, second = load(memory, 0) * sign, load(memory, LANES) * sign
            first = where(first < edge * sign, first, -np.inf)
            edge = sign * largest(maximum(first, where(second < edge * sign, second, -np.inf)))
        if 0 < edge < np.inf and count_up_to(window, edge) == _RANK + 1:  # ties can mislead it
            return float(edge / 1.15)
    return quartile_scale(memory[:count])


@kernel
def running_scale(memory: NDArray[Any], magnitude: Any) -> Any:
    """Take in one more |error|, and give the `quartile_scale` of the last 64.

    It is 0 only if they all were: skip the update then. NaN and infinity count as 0, so that a
    filter that diverges runs on to the runtime's check.
    """
    count = max(int(memory[_COUNT]), 0)  # it may come from a damaged file
    stored = memory.dtype.type(magnitude)
    memory[count % WINDOW] = stored if stored < np.inf else 0
    count += 1
    memory[_COUNT] = count if count < 2 * WINDOW else WINDOW  # stays exact in single precision
    if count % REFRESH == 0 or count < REFRESH or (memory[_SCALE] == 0 and magnitude > 0):
        memory[_SCALE] = _window_scale(memory, min(count, WINDOW))
    return memory[_SCALE]
