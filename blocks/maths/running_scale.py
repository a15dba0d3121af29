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
from corrflow.runtime.simd import LANES, largest, load, maximum, where, zeros

from .robust import order_statistic

WINDOW = 64
REFRESH = 16
"""Samples between two computations of the quantile, once there are as many."""
_COUNT, _SCALE = WINDOW, WINDOW + 1


def scale_memory(dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """All the state of `running_scale`: the recent magnitudes, their count and the last scale."""
    return np.zeros(WINDOW + 2, dtype)


@kernel(inline=False)
def quartile_scale(magnitudes: NDArray[Any]) -> float:
    """The upper quartile ÷ 1.15, which is σ for real Gaussian errors; if 0, 1.25 times the mean."""
    return _scale_of(magnitudes, order_statistic(magnitudes, 3 * len(magnitudes) // 4))


@kernel(inline=False)
def _window_scale(memory: NDArray[Any], count: int) -> float:
    """`quartile_scale` of a few values, by ranking them all: a search would mispredict more."""
    quartile = zeros(memory)
    for first in range(0, WINDOW, LANES):
        values, ranks = load(memory, first), zeros(memory)
        for other in memory[:count]:
            ranks += where(values > other, 1.0, zeros(memory))
        quartile = maximum(quartile, where(ranks <= 3 * count // 4, values, 0.0))
    return _scale_of(memory[:count], largest(quartile))


@kernel
def _scale_of(magnitudes: NDArray[Any], quartile: Any) -> float:
    if quartile > 0:
        return float(quartile / 1.15)
    total = 0.0
    for magnitude in magnitudes:
        total += magnitude
    return 1.25 * total / len(magnitudes)


@kernel
def running_scale(memory: NDArray[Any], magnitude: Any) -> Any:
    """Take in one more |error|, and give the `quartile_scale` of the last 64.

    It is 0 only if they all were: skip the update then. NaN and infinity count as 0, so that a
    filter that diverges runs on to the runtime's check.
    """
    count = int(memory[_COUNT])
    memory[count % WINDOW] = magnitude
    if not memory[count % WINDOW] < np.inf:
        memory[count % WINDOW] = 0
    count += 1
    memory[_COUNT] = count if count < 2 * WINDOW else WINDOW  # stays exact in single precision
    if count % REFRESH == 0 or count < REFRESH or (memory[_SCALE] == 0 and magnitude > 0):
        memory[_SCALE] = _window_scale(memory, min(count, WINDOW))
    return memory[_SCALE]
