"""Medians and robust scale, for kernels and for Python. Arrays are contiguous and finite."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    from_parts,
    is_complex,
    largest,
    load,
    maximum,
    minimum,
    total,
    where,
    zeros,
)

REFERENCE = 2048
"""How many samples an `auto` estimate looks at."""
_COUNTED = 2**22  # single precision counts exactly only so far


@kernel(inline=False)
def _split(values: NDArray[Any], pivot: Any) -> tuple[int, Any, Any]:
    """How many values are at most `pivot`, the largest of those, and the smallest of the rest."""
    count, whole = 0, len(values) - len(values) % LANES
    under, over = zeros(values) - math.inf, zeros(values) + math.inf
    for first in range(0, whole, _COUNTED):
        counts = zeros(values)
        for n in range(first, min(first + _COUNTED, whole), LANES):
            lanes = load(values, n)
            low = lanes <= pivot
            counts += where(low, 1.0, zeros(values))
            under = maximum(under, where(low, lanes, -math.inf))
            over = minimum(over, where(low, math.inf, lanes))
        count += int(total(counts))
    below, above = largest(under), -largest(-over)
    for value in values[whole:]:
        count += value <= pivot
        below = max(below, value) if value <= pivot else below
        above = above if value <= pivot else min(above, value)
    return count, below, above


@kernel(inline=False)
def order_statistic(values: NDArray[Any], rank: int) -> Any:
    """`np.sort(values)[rank]` of real values, by counting: nothing is moved or allocated."""
    real = values.dtype.type
    low, high = real(-math.inf), real(math.inf)
    before, through = 0, len(values)  # the ranks from `low` to `high`
    pivot, probe = values[len(values) // 2], 0
    while True:
        count, under, over = _split(values, pivot)
        if rank in (count - 1, count):
            return under if rank < count else over
        candidates = through - before
        if count > rank:
            high, through = under, count
        else:
            low, before = over, count
        if low == high:
            return low
        pivot = real(low + (high - low) * ((rank + 0.5 - before) / (through - before)))
        # Interpolation fails across outliers and ties; a sample from the range does not.
        if not low <= pivot < high or 8 * (through - before) > 7 * candidates:
            pivot = low = low if low > -math.inf else _split(values, low)[2]
            for _ in range(16):
                probe = (probe + 2654435761) % len(values)
                if low <= values[probe] < high:
                    pivot = values[probe]
                    break


@kernel(inline=False)
def median(values: NDArray[Any]) -> Any:
    """The median of real values."""
    lower = order_statistic(values, (len(values) - 1) // 2)
    count, _, upper = _split(values, lower)
    return lower if 2 * count > len(values) else values.dtype.type(lower / 2 + upper / 2)


@kernel(inline=False)
def median_centre(values: NDArray[Any], scratch: NDArray[Any]) -> Any:
    """The median; of complex values, that of each part. `scratch` is real, and at least as long."""
    part = scratch[: len(values)]
    for n in range(len(values)):
        part[n] = values[n].real
    real = median(part)
    for n in range(len(values) if is_complex(values) else 0):
        part[n] = values[n].imag
    return from_parts(values, real, median(part) if is_complex(values) else real)


@kernel(inline=False)
def robust_scale(values: NDArray[Any], centre: Any, scratch: NDArray[Any]) -> float:
    """The median distance from `centre`, scaled to equal the rms of Gaussian noise.

    Where most values equal the centre, as in silence or coarse quantization, it is 1.25 times a
    mean distance that outliers cannot inflate. Only constant values give 0.
    """
    distances = scratch[: len(values)]
    for n in range(len(values)):
        distances[n] = abs(values[n] - centre)
    typical = median(distances)
    if typical > 0:
        return float(typical / (0.8326 if is_complex(values) else 0.6745))
    others = len(values) - _split(distances, typical)[0]
    return float(
        1.25 * others / len(values) * order_statistic(distances, len(values) - 1 - others // 2)
    )


def centre_and_scale(values: NDArray[Any]) -> tuple[Any, float]:
    """Both at once, from Python, for an array of any layout and number type."""
    values = np.array(values, np.result_type(values, np.float32)).reshape(-1)
    scratch = np.empty(len(values), values.real.dtype)
    centre = values.dtype.type(median_centre(values, scratch))
    return centre, robust_scale(values, centre, scratch)
