"""Putting symbols on a constellation, and telling whether they lie on it."""

import cmath
import math
from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, conj

from .alphabet import squared_distance

_OUTLYING_POWER = 1.5  # times the outermost point's; the m-th power of more would swamp the mean


@kernel(inline=False)
def phase_error(symbols: NDArray[Any], gain: float, alphabet: Any) -> float:
    """Return the rotation of `gain` times the symbols, from their mean m-th power."""
    moment, symmetry = 0j, max(alphabet.symmetry, 1)
    for symbol in symbols:
        unit, power = symbol * (gain / alphabet.largest), conj(alphabet.upright)
        for _ in range(alphabet.symmetry):
            power *= unit
        if abs2(unit) < _OUTLYING_POWER:
            moment += power
    best = first = cmath.phase(moment) / symmetry
    # The rings of APSK differ in symmetry, so only some of the power's roots are upright.
    roots, least = symmetry // alphabet.rotations, math.inf
    for root in range(roots if roots > 1 else 0):
        angle, distances = first + math.tau * root / symmetry, 0.0
        for symbol in symbols:
            distances += math.sqrt(squared_distance(alphabet, symbol * cmath.rect(gain, -angle)))
        if distances < least:
            best, least = angle, distances
    return best


@kernel(inline=False)
def weigh_lock(
    symbols: NDArray[Any], decisions: NDArray[Any], alphabet: Any, evidence: NDArray[Any]
) -> None:
    """Set `evidence` to how much nearer each symbol is to the points than after a `half_turn`.

    Its mean is 0 for noise of any level, for silence and for a constellation that spins, and
    positive in lock. An impulse counts no more than a wrong decision.
    """
    limit = alphabet.spacing**2
    for k in range(len(symbols)):
        turned = squared_distance(alphabet, symbols[k] * alphabet.half_turn)
        evidence[k] = min(turned, limit) - min(abs2(symbols[k] - decisions[k]), limit)


@kernel
def is_evident(evidence: NDArray[Any], standard_errors: float) -> bool:
    """Return whether the mean of the evidence is so many standard errors above 0."""
    sums = squares = 0.0
    for value in evidence:
        sums, squares = sums + value, squares + value**2
    return sums > standard_errors * math.sqrt(squares)
