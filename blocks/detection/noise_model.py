"""What a matched filter knows of the noise in each frame."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    abs2,
    conj,
    is_complex,
    lane_numbers,
    load,
    maximum,
    store,
    total,
    where,
    zeros,
)

from ..maths.kernels import gaussian
from ..maths.robust import median_centre, robust_scale

KERNEL_SCALES = 3 / math.sqrt(2)
"""The automatic kernel size, in robust standard deviations."""
_LARGEST = 1e12  # in standard deviations; sums of its square still fit single precision


@functools.cache
def noise_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    numbers = "scale", "kernel_size", "efficiency", "outliers", "colour"
    return np.dtype([("centre", dtype), *((name, float) for name in numbers)], align=True)


@kernel(inline=False)
def standardise(x: NDArray[Any], centre: Any, scale: float, standard: NDArray[Any]) -> None:
    for n in range(0, len(x), LANES):
        deviation = load(x, n) - centre
        size = maximum(abs(deviation.real), abs(deviation.imag))
        store(standard, n, deviation / maximum(size * (1 / _LARGEST), scale))


@kernel(inline=False)
def describe_noise(
    x: NDArray[Any], first: int, frame: int, span: int, kernel_size: float, noise: NDArray[Any]
) -> None:
    """Fill in `noise` for the frames of windows, each `span` long, that start at `x[first]`.

    A frame borrows what it lacks from earlier samples. A `kernel_size` of 0 is automatic.
    """
    size = -(-(frame + span - 1) // LANES) * LANES  # medians are quicker in whole lanes
    scratch, standard = np.empty(size, x.real.dtype), np.empty(size + LANES, x.dtype)
    for index in range(len(noise)):
        stop = min(first + (index + 1) * frame + span - 1, len(x))
        recent, model = x[max(stop - size, 0) : stop], noise[index]
        model["centre"] = centre = median_centre(recent, scratch)
        scale = robust_scale(recent, centre, scratch)
        model["scale"] = scale = scale if scale > np.finfo(scratch.dtype).tiny else 1.0
        model["kernel_size"] = kernel_size or KERNEL_SCALES * scale
        standardise(recent, centre, scale, standard)
        _describe_shape(standard[: len(recent)], model["kernel_size"] / scale, model)


@kernel
def _describe_shape(standard: NDArray[Any], size: float, model: Any) -> None:
    """The efficiency η = E[w·(1 − 2v)] / E[v·w²], with v = |n|²/2σ², makes scores unit normal."""
    parts = 1.0 if is_complex(standard) else 2.0
    slope = spread = outliers = power = lagged = zeros(load(standard, 0).real)
    for n in range(0, len(standard), LANES):
        noise = load(standard, n)
        weight = where(lane_numbers(slope) < len(standard) - n, gaussian(noise, size), 0.0)
        v = abs2(noise) * (0.5 / size**2)
        slope = slope + weight * (1.0 - parts * v)
        spread = spread + v * weight * weight
        outliers = outliers + where(abs2(noise) > 9.0, 1.0, zeros(slope))
        tame, following = _tame(noise), _tame(load(standard, n + 1))
        power = power + abs2(tame)
        lagged = lagged + (tame * conj(following)).real
    least = 0.1 * len(standard) * min(0.5 / size**2, 1.0)  # noise-free input has no spread
    model["efficiency"] = max(total(slope), 1e-3) / max(total(spread), least)
    model["outliers"] = total(outliers) / len(standard)
    model["colour"] = total(lagged) / (total(power) + 1)


@kernel
def _tame(standard: Any) -> Any:
    return where(abs2(standard) > 9.0, 0.0, standard)
