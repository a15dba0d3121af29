"""SIMD sums over a window: the `span` samples from sample `start` on, less a centre.

Signals and weights come as `parts`: real arrays, in which complex numbers stay interleaved.
Separating them would cost more than the sums do, and leave half the lanes of an equalizer idle.
The centre's type tells which kind they are. Weights are in the window's order, oldest first, then
zeros that fill the lanes. One sample must precede the window.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    abs2,
    conj,
    from_parts,
    is_complex,
    lane_numbers,
    load,
    store,
    total,
    where,
    zeros,
)


def lane_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros: at least `count`, in whole lanes."""
    return np.zeros(-(-count // LANES) * LANES, dtype)


@kernel
def parts(array: NDArray[Any]) -> NDArray[Any]:
    """A real view of an array. Take it outside of loops."""
    return array.view(array.real.dtype)


@kernel
def sample(x: NDArray[Any], index: int, like: Any) -> Any:
    """One number from its parts."""
    return from_parts(like, x[2 * index], x[2 * index + 1]) if is_complex(like) else x[index]


@kernel
def add_to(x: NDArray[Any], index: int, value: Any) -> None:
    x[2 * index if is_complex(value) else index] += value.real
    if is_complex(value):
        x[2 * index + 1] += value.imag


@kernel
def _is_real_part(like: Any) -> Any:
    halves, large = lane_numbers(like) * 0.5, 1 / np.finfo(like.dtype).eps
    return halves + large - large == halves  # true where they are whole; a constant once compiled


@kernel
def first_lanes(lanes: Any, count: int) -> Any:
    return lanes if count >= LANES else where(lane_numbers(lanes) < count, lanes, 0.0)


@kernel
def _conjugate(x: NDArray[Any], at: int, count: int, centre: Any) -> tuple[Any, Any]:
    """Lanes of x*, and of j·x* if the samples are complex."""
    if not is_complex(centre):
        return first_lanes(load(x, at) - centre.real, count), zeros(x)
    even = _is_real_part(x)
    plain = where(even, load(x, at) - centre.real, centre.imag - load(x, at))
    turned = where(even, load(x, at + 1) - centre.imag, load(x, at - 1) - centre.real)
    return first_lanes(plain, count), first_lanes(turned, count)


@kernel
def _is_double(x: NDArray[Any]) -> bool:
    """Lanes of doubles overflow the registers here, and the compiler's own vectors are faster."""
    return bool(np.finfo(x.dtype).bits == 64)


@kernel(reorder=True)
def respond(
    weights: NDArray[Any], x: NDArray[Any], start: int, span: int, centre: Any
) -> tuple[Any, Any]:
    """Σ w·x, and the window's energy ‖x‖²."""
    width = 2 if is_complex(centre) else 1
    real = imag = energy = x.dtype.type(0)
    if _is_double(x):
        window, output = x[width * start :], from_parts(centre, real, imag)
        for k in range(span):
            value = sample(window, k, centre) - centre
            output += sample(weights, k, centre) * value
            energy += abs2(value)
        return output, energy
    for k in range(0, width * span, LANES):
        plain, turned = _conjugate(x, width * start + k, width * span - k, centre)
        energy += total(plain * plain)
        real += total(load(weights, k) * plain)
        if is_complex(centre):
            imag += total(load(weights, k) * turned)
    return from_parts(centre, real, imag), energy


@kernel(reorder=True)
def move(
    weights: NDArray[Any], x: NDArray[Any], start: int, span: int, centre: Any, gain: Any
) -> None:
    """w += gain · x*"""
    width = 2 if is_complex(centre) else 1
    if _is_double(x):
        window = x[width * start :]
        for k in range(span):
            add_to(weights, k, conj(sample(window, k, centre) - centre) * gain)
        return
    for k in range(0, width * span, LANES):
        plain, turned = _conjugate(x, width * start + k, width * span - k, centre)
        moved = load(weights, k) + plain * gain.real
        store(weights, k, moved + turned * gain.imag if is_complex(centre) else moved)


@kernel
def gather(
    sums: NDArray[Any], x: NDArray[Any], start: int, span: int, hop: int, forces: NDArray[Any]
) -> Any:
    """With Δx the change from each earlier window, return Σ‖Δx‖².

    The two rows of `sums` get Σ Re(force)·Δx and Σ Im(force)·Δx.
    """
    width, spread = 2 if is_complex(forces) else 1, x.dtype.type(0)
    for k in range(0, width * span, LANES):
        at, count = width * start + k, width * span - k
        now, real, imag, squares = load(x, at), zeros(x), zeros(x), zeros(x)
        for age in range(len(forces)):
            change = now - load(x, at - (age + 1) * hop * width)
            real += change * forces[age].real
            squares += change * change
            if is_complex(forces):
                imag += change * forces[age].imag
        store(sums[0], k, real)
        if is_complex(forces):
            store(sums[1], k, imag)
        spread += total(first_lanes(squares, count))
    return spread


@kernel
def move_by(weights: NDArray[Any], sums: NDArray[Any], span: int, like: Any, gain: Any) -> None:
    """w += gain · Σ force · Δx*, from the sums of `gather`."""
    real, imag, gain = sums[0], sums[1], weights.dtype.type(gain)
    for k in range(span):
        if is_complex(like):
            weights[2 * k] += gain * (real[2 * k] + imag[2 * k + 1])
            weights[2 * k + 1] += gain * (imag[2 * k] - real[2 * k + 1])
        else:
            weights[k] += gain * real[k]
