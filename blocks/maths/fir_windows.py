"""SIMD sums over a window: the `span` samples from sample `start` on, less a centre.

Signals and weights come as `parts`: real arrays, in which complex numbers stay interleaved.
Separating them would cost more than the sums do, and leave half the lanes of an equalizer idle.
The centre's type tells which kind they are. Weights are in the window's order, oldest first, then
zeros that fill the lanes. One sample must precede the window.

Squares of very large or very small samples do not fit in single precision. For those, each sum has
a slower form in double precision.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    abs2,
    conj,
    from_parts,
    is_complex,
    load,
    sqrt,
    store,
    total,
    where,
    zeros,
)

from .masks import has_bit
from .tiles import HALF, first_of_tile, store_tile, tile, tile_size

_HEADROOM = 1e8  # for sums over a window, and for terms that are far below the usual size


@kernel
def parts(array: NDArray[Any]) -> NDArray[Any]:
    """Return a real view of an array. Call it outside of loops, as it is not free."""
    return array.view(array.real.dtype)


@kernel
def sample(x: NDArray[Any], index: int, like: Any) -> Any:
    """Read the real or complex number at `index` from its parts. `like` tells which it is."""
    return from_parts(like, x[2 * index], x[2 * index + 1]) if is_complex(like) else x[index]


@kernel
def magnitude(value: Any) -> Any:
    """Return `abs(value)` without the slow `hypot` that a complex number would call."""
    return sqrt(abs2(value * 1.0)) if is_complex(value) else abs(value.real)


@kernel
def add_to(x: NDArray[Any], index: int, value: Any) -> None:
    """Add a real or complex value to the number at `index`, which is stored as parts."""
    x[2 * index if is_complex(value) else index] += value.real
    if is_complex(value):
        x[2 * index + 1] += value.imag


@kernel
def put(x: NDArray[Any], index: int, value: Any) -> None:
    """Set the real or complex number at `index`, which is stored as parts."""
    x[2 * index if is_complex(value) else index] = value.real
    if is_complex(value):
        x[2 * index + 1] = value.imag


@kernel
def fits(x: NDArray[Any], size: Any) -> bool:
    """Whether a positive number lies well inside the range of the precision of `x`."""
    return bool(_HEADROOM * np.finfo(x.dtype).tiny < size < np.finfo(x.dtype).max / _HEADROOM)


@kernel
def _conjugate(x: NDArray[Any], at: int, count: int, centre: Any) -> tuple[Any, Any]:
    """Load a tile of x*, less the centre; and of j·x* too, if the samples are complex."""
    plain, turned = load(x, at) - centre.real, zeros(x)
    if is_complex(centre):
        odd = has_bit(x, 1)
        plain = where(odd, centre.imag - load(x, at), plain)
        turned = where(odd, load(x, at - 1) - centre.real, load(x, at + 1) - centre.imag)
    return first_of_tile(x, plain, count), first_of_tile(x, turned, count)


@kernel
def respond(
    weights: NDArray[Any], x: NDArray[Any], start: int, span: int, centre: Any
) -> tuple[Any, Any]:
    """Return the filter's output Σ w·x, and the window's energy ‖x‖²."""
    if not is_complex(centre):
        products = squares = zeros(x)
        for k in range(0, span, tile_size(x)):
            plain = _conjugate(x, start + k, span - k, centre)[0]
            products = tile(x, products + load(weights, k) * plain)
            squares = tile(x, squares + plain * plain)
        return from_parts(centre, total(tile(x, products)), 0.0), total(tile(x, squares))
    real = imag = energy = x.dtype.type(0)  # three sums in lanes would overflow the registers
    for k in range(0, 2 * span, tile_size(x)):
        plain, turned = _conjugate(x, 2 * start + k, 2 * span - k, centre)
        energy += total(tile(x, plain * plain))
        real += total(tile(x, load(weights, k) * plain))
        imag += total(tile(x, load(weights, k) * turned))
    return from_parts(centre, real, imag), energy


@kernel
def move(
    weights: NDArray[Any], x: NDArray[Any], start: int, span: int, centre: Any, gain: Any
) -> None:
    """Take a gradient step: w += gain · x*."""
    width = 2 if is_complex(centre) else 1
    for k in range(0, width * span, tile_size(x)):
        plain, turned = _conjugate(x, width * start + k, width * span - k, centre)
        moved = load(weights, k) + plain * gain.real
        store_tile(weights, k, moved + turned * gain.imag if is_complex(centre) else moved)


@kernel
def difference_energy(
    x: NDArray[Any], start: int, span: int, hop: int, forces: NDArray[Any]
) -> Any:
    """Return Σ‖Δx‖², where each Δx is the change from one of the earlier windows with a force."""
    width, energy = 2 if is_complex(forces) else 1, x.dtype.type(0)
    for k in range(0, width * span, tile_size(x)):
        at, squares = width * start + k, zeros(x)
        now = load(x, at)
        for age in range(len(forces)):
            change = now - load(x, at - (age + 1) * hop * width)
            squares = tile(x, squares + change * change)
        energy += total(first_of_tile(x, squares, width * span - k))
    return energy


@kernel
def entropy_step(
    weights: NDArray[Any], x: NDArray[Any], start: int, span: int, hop: int, forces: NDArray[Any],
    gain: Any, scratch: NDArray[Any],
) -> None:  # fmt: skip
    """Take the step w += gain · Σ force · Δx*. `scratch` holds two sets of lanes."""
    width = 2 if is_complex(forces) else 1
    for k in range(0, width * span, tile_size(x)):
        at = width * start + k
        now, real, other = load(x, at), zeros(x), zeros(x)
        for age in range(len(forces)):
            change = now - load(x, at - (age + 1) * hop * width)
            real = tile(x, real + change * forces[age].real)
            if is_complex(forces):
                other = tile(x, other + change * forces[age].imag)
            else:  # two sums in turn, so that each term need not wait for the last
                real, other = other, real
        change = real + other
        if is_complex(forces):  # the other sum's real and imaginary parts change places
            store(scratch, HALF, other)
            before, after = load(scratch, HALF - 1), load(scratch, HALF + 1)
            change = where(has_bit(x, 1), before - real, after + real)
        store_tile(weights, k, load(weights, k) + first_of_tile(x, change, width * span - k) * gain)


@kernel(inline=False, reorder=True)
def energy_in_double(x: NDArray[Any], start: int, span: int, centre: Any) -> float:
    """Return the energy that `respond` does."""
    energy = 0.0
    for k in range(span):
        energy += abs2(sample(x, start + k, centre) * 1.0 - centre)
    return energy


@kernel(inline=False)
def move_in_double(
    weights: NDArray[Any], x: NDArray[Any], start: int, span: int, centre: Any, gain: Any
) -> None:
    """Take the step that `move` does."""
    for k in range(span):
        add_to(weights, k, gain * conj(sample(x, start + k, centre) * 1.0 - centre))


@kernel(inline=False)
def entropy_step_in_double(
    weights: NDArray[Any], x: NDArray[Any], start: int, span: int, hop: int, forces: NDArray[Any],
    step_size: float, regulariser: float,
) -> None:  # fmt: skip
    """Take the step w += step_size · Σ force · Δx* / (Σ‖Δx‖² + regulariser)."""
    energy = regulariser
    for k in range(start, start + span):
        for age in range(1, len(forces) + 1):
            energy += abs2(sample(x, k, forces) * 1.0 - sample(x, k - age * hop, forces))
    for k in range(start, start + span):
        for age in range(1, len(forces) + 1):
            change = sample(x, k, forces) * 1.0 - sample(x, k - age * hop, forces)
            add_to(weights, k - start, forces[age - 1] * conj(change) * (step_size / energy))
