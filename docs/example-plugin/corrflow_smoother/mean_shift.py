from typing import Any

from numpy.typing import NDArray

from corrflow.blocks.maths.kernels import gaussian
from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, lane_numbers, load, total, where, zeros


@kernel
def mean_shift(values: NDArray[Any], centre: Any, size: float) -> Any:
    """One step towards the nearest mode: the mean, weighted by the kernel around `centre`."""
    weights, pull = zeros(values), zeros(values)
    for n in range(0, len(values), LANES):
        distance = load(values, n) - centre
        weight = where(lane_numbers(values) < len(values) - n, gaussian(distance, size), 0.0)
        weights += weight
        pull += weight * distance
    return centre + total(pull) / total(weights)
