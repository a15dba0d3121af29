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
from corrflow.runtime.simd import LANES, largest, load, maximum, total, where, zeros

from .robust import RMS_PER_MEAN, order_statistic

WINDOW = 2 * LANES
REFRESH = 16
"""The quantile is computed at every this many samples, and at each of the first few."""
_QUARTILE = 1.15  # the upper quartile of the magnitude of real Gaussian noise whose rms is 1
_JUST_OVER = 1.15001  # gives back a little more than the last quartile, in spite of rounding
_RANK = 3 * WINDOW // 4
_COUNT, _SCALE = WINDOW, WINDOW + 1  # where the memory keeps these, after the magnitudes


def scale_memory(dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return the state of a `running_scale`: recent magnitudes, their count and the last scale."""
    return np.zeros(WINDOW + 2, dtype)


@kernel(inline=False)
def quartile_scale(magnitudes: NDArray[Any]) -> float:
    """Return the scale of errors from the upper quartile of their magnitudes.

    It is σ for real Gaussian errors. If that quartile is 0, the scale comes from the mean instead.
    """
    quartile = order_statistic(magnitudes, 3 * len(magnitudes) // 4)
    if quartile > 0:
        return float(quartile / _QUARTILE)
    summed = 0.0
    for magnitude in magnitudes:
        summed += magnitude
    return RMS_PER_MEAN * summed / len(magnitudes)


@kernel
def _count_up_to(first: Any, second: Any, edge: Any) -> int:
    ones = zeros(first) + 1
    return int(total(where(first <= edge, ones, 0.0) + where(second <= edge, ones, 0.0)))


@kernel(inline=False)
def _stepped_scale(memory: NDArray[Any]) -> float:
    """Return the `quartile_scale` of a full window, or 0 if ties or zeros are in the way.

    It steps from the last quartile to the new one, which is only a few ranks away.
    """
    first, second = load(memory, 0), load(memory, LANES)
    edge = memory.dtype.type(_JUST_OVER * memory[_SCALE])
    surplus = _count_up_to(first, second, edge) - _RANK
    sign = memory.dtype.type(1 if surplus > 0 else -1)
    lower, upper, edge = first * sign, second * sign, edge * sign
    for _ in range(max(surplus, 1 - surplus)):
        below = where(lower < edge, lower, -np.inf), where(upper < edge, upper, -np.inf)
        edge = largest(maximum(below[0], below[1]))
    edge *= sign
    is_found = 0 < edge < np.inf and _count_up_to(first, second, edge) == _RANK + 1
    return float(edge / _QUARTILE) if is_found else 0.0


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
        stepped = _stepped_scale(memory) if count >= WINDOW else 0.0
        memory[_SCALE] = stepped or quartile_scale(memory[: min(count, WINDOW)])
    return memory[_SCALE]
