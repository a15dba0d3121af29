"""The stochastic information gradient (Erdogmus, Principe and Hild, 2003).

Rényi's quadratic entropy of some errors falls as their information potential rises: the mean, over
pairs, of K = exp(−|Δ|² / 4σ²), where Δ is the pair's difference and σ the Parzen window. A pair's
information force, K·Δ, says how hard to pull its two errors together. The stochastic gradient pairs
the newest error with only the last few, and each model applies the forces to its own weights.
"""

import math
from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import lane_numbers, load, store, total, where, zeros

from .kernels import gaussian, quick_gaussian
from .tiles import HALF, first_lanes, lower_half

STORED_ERRORS = 10
"""How many earlier errors each new one is paired with, unless a parameter says otherwise."""
BIAS_STEP = 0.05
"""Entropy ignores the errors' mean, so a bias follows their median over about 20 samples."""


@kernel
def information_force(difference: Any, size: Any) -> tuple[Any, Any]:
    """Return the force K·Δ and the kernel K, for numbers or lanes, real or complex."""
    similarity = gaussian(difference, math.sqrt(2) * size)
    return difference * similarity, similarity


@kernel
def information_forces(
    value: Any, others: NDArray[Any], count: int, size: Any, forces: NDArray[Any]
) -> float:
    """Set `forces` to those between `value` and the first `count` others. Returns the mean of K."""
    potential = 0.0
    for k in range(0, count, HALF):
        difference = value - load(others, k)
        similarity = quick_gaussian(difference, math.sqrt(2) * size)
        store(forces, k, lower_half(difference * similarity))
        potential += total(first_lanes(lower_half(similarity), count - k))
    return potential / count


@kernel
def pooled_forces(
    errors: NDArray[Any],
    count: int,
    memory: int,
    size: Any,
    forces: NDArray[Any],
    own: NDArray[Any],
) -> None:
    """Set `forces` to the sum of those on each of the `count` errors after the first, the newest.

    Each error of a batch, the first `len(own)`, is paired with the `memory` after it. It pushes
    them as `information_forces` has it, and is pushed back by as much. `own` is scratch.
    """
    for age in range(len(own)):
        own[age] = 0
    for k in range(0, count, HALF):
        others, ages, sums = load(errors, k + 1), lane_numbers(errors) + (k + 1), zeros(errors)
        for age in range(len(own)):
            difference = errors[age] - others
            force = difference * quick_gaussian(difference, math.sqrt(2) * size)
            is_paired = (ages > age) & (ages <= min(age + memory, count))
            force = lower_half(where(is_paired, force, 0.0))
            sums, own[age] = lower_half(sums + force), own[age] + total(force)
        store(forces, k, sums)
    for age in range(1, len(own)):
        forces[age - 1] -= own[age]
