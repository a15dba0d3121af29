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
    total,
    where,
    zeros,
)

REFERENCE = 2048
"""How many samples an `auto` estimate looks at."""
KERNEL_SCALES = 3 / math.sqrt(2)
"""A detector's automatic kernel size, in standard deviations of the noise."""
GAUSSIAN_MAD = 0.6745
"""The median magnitude of real Gaussian noise whose rms is 1."""
COMPLEX_GAUSSIAN_MAD = 0.8326
"""The median magnitude of complex Gaussian noise whose rms is 1: √(ln 2)."""
RMS_PER_MEAN = 1.25
"""The rms of Gaussian noise over its mean magnitude: √(π/2)."""
_COUNTED = 2**22  # single precision counts exactly only so far
_PROBE_STEP = 2654435761  # a prime near 2³²/φ, so that successive probes land far apart
_PROBES = 16  # tries at drawing a value from the remaining range
_PROGRESS = 0.8  # a step that leaves more than this share of the miss in rank has stalled
_FEW = 4  # ranks: too few to measure the values' spacing, and few enough to step through


@kernel(inline=False)
def count_up_to(values: NDArray[Any], pivot: Any) -> int:
    """Return how many values are at most `pivot`."""
    count, whole = 0, len(values) - len(values) % LANES
    for first in range(0, whole, _COUNTED):
        counts = zeros(values)
        for n in range(first, min(first + _COUNTED, whole), LANES):
            counts += where(load(values, n) <= pivot, 1.0, zeros(values))
        count += int(total(counts))
    for value in values[whole:]:
        count += value <= pivot
    return count


@kernel(inline=False)
def next_to(values: NDArray[Any], pivot: Any, upwards: Any) -> Any:
    """Return the smallest value above `pivot` if `upwards`, and else the largest that is not."""
    whole, real = len(values) - len(values) % LANES, values.dtype.type
    found = zeros(values) - math.inf
    if upwards:  # the smallest value is found as the largest negated one
        for n in range(0, whole, LANES):
            found = maximum(found, where(load(values, n) > pivot, -load(values, n), -math.inf))
    else:
        for n in range(0, whole, LANES):
            found = maximum(found, where(load(values, n) <= pivot, load(values, n), -math.inf))
    best, sign = largest(found), real(-1 if upwards else 1)
    for value in values[whole:]:
        best = max(best, sign * value if (value > pivot) == upwards else real(-math.inf))
    return sign * best


@kernel(inline=False)
def _search(values: NDArray[Any], rank: int) -> tuple[Any, int]:
    """Return the value of a rank, and how many values are no larger.

    The count of values up to a pivot rises with the pivot, so the secant method on that count finds
    the rank in a few passes, each of them in SIMD. `low` and `high` bracket the answer, `miss` is
    the last pivot's distance from it in ranks, and `spacing` is the distance between neighbouring
    values as measured from the earlier pivot `anchor`.
    """
    real = values.dtype.type
    low, high = real(-math.inf), real(math.inf)
    before, through = 0, len(values)  # the ranks from `low` to `high`
    pivot, probe, miss, stalls = values[len(values) // 2], 0, math.inf, 0
    anchor, anchor_count, spacing = pivot, -1, math.nan
    while True:
        count = count_up_to(values, pivot)
        stalls = stalls + 1 if abs(rank + 0.5 - count) > _PROGRESS * abs(miss) else 0
        miss = rank + 0.5 - count
        if anchor_count < 0 or abs(count - anchor_count) > (_FEW if spacing > 0 else 0):
            spacing = (pivot - anchor) / (count - anchor_count)
            anchor, anchor_count = pivot, count
        edge = next_to(values, pivot, miss > 0) if stalls or abs(miss) < 1 else pivot
        if miss > 0:
            low, before = edge, count
        else:
            high, through = edge, count
        if abs(miss) < 1 or not low < high:
            return edge, through if miss < 0 else count_up_to(values, edge)
        pivot = real(edge + miss * spacing)
        if not low < pivot < high:
            pivot = real(low + (high - low) * ((rank + 0.5 - before) / (through - before)))
        # Interpolation fails across outliers and ties; a sample from the range does not.
        if not low <= pivot < high or (stalls > 1 and abs(miss) > _FEW):
            if not low > -math.inf:
                low = next_to(values, low, True)
            pivot = low
            for _ in range(_PROBES):
                probe = (probe + _PROBE_STEP) % len(values)
                if low <= values[probe] < high:
                    pivot = values[probe]
                    break


@kernel
def order_statistic(values: NDArray[Any], rank: int) -> Any:
    """Return `np.sort(values)[rank]` of real values. Nothing is moved or allocated."""
    return _search(values, rank)[0]


@kernel(inline=False)
def median(values: NDArray[Any]) -> Any:
    """Return the median of real values."""
    lower, count = _search(values, (len(values) - 1) // 2)
    if 2 * count > len(values):
        return lower
    return values.dtype.type(lower / 2 + next_to(values, lower, True) / 2)


@kernel(inline=False)
def median_centre(values: NDArray[Any], scratch: NDArray[Any]) -> Any:
    """Return the median; of complex values, that of each part.

    `scratch` is real, and at least as long as `values`.
    """
    part = scratch[: len(values)]
    for n in range(len(values)):
        part[n] = values[n].real
    real = median(part)
    if not is_complex(values):
        return from_parts(values, real, real)
    for n in range(len(values)):
        part[n] = values[n].imag
    return from_parts(values, real, median(part))


@kernel(inline=False)
def robust_scale(values: NDArray[Any], centre: Any, scratch: NDArray[Any]) -> float:
    """Return the median distance from `centre`, scaled to equal the rms of Gaussian noise.

    Where most values equal the centre, as in silence or coarse quantization, it is 1.25 times a
    mean distance that outliers cannot inflate. Only constant values give 0.
    """
    distances = scratch[: len(values)]
    for n in range(len(values)):
        distances[n] = abs(values[n] - centre)
    typical = median(distances)
    if typical > 0:
        return float(typical / (COMPLEX_GAUSSIAN_MAD if is_complex(values) else GAUSSIAN_MAD))
    others = len(values) - count_up_to(distances, typical)
    median_of_others = order_statistic(distances, len(values) - 1 - others // 2)
    return float(RMS_PER_MEAN * others / len(values) * median_of_others)


def centre_and_scale(values: NDArray[Any]) -> tuple[Any, float]:
    """Return `median_centre` and `robust_scale` of an array of any layout and type, from Python."""
    values = np.array(values, np.result_type(values, np.float32)).reshape(-1)
    scratch = np.empty(len(values), values.real.dtype)
    centre = values.dtype.type(median_centre(values, scratch))
    return centre, robust_scale(values, centre, scratch)


def quantile(values: NDArray[Any], share: float) -> Any:
    """Return `np.quantile` down the first axis, which on few values takes 2 to 16 times as long."""
    ranked, place = np.sort(values, axis=0), share * (len(values) - 1)
    fraction = place % 1
    return ranked[math.floor(place)] * (1 - fraction) + ranked[math.ceil(place)] * fraction


def inlier_scale(errors: NDArray[Any]) -> float:
    """Return the scale of real errors about 0, counting only those within three times that scale.

    Many outliers inflate `robust_scale`, as they move the median; here they are set aside in turn.
    """
    ranked, count = np.sort(abs(errors)), len(errors)
    for _ in range(6):
        scale = 1.4826 * ranked[count // 2]  # 1 / GAUSSIAN_MAD, as it is usually quoted
        count = int(np.searchsorted(ranked, 3 * scale, "right"))
    return float(scale)
