"""Telling a signal's offset from the mean that any finite stretch of it has by chance."""

from typing import Any

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2

_CHANCE = 64
"""In squared standard errors of white noise. It is high because coloured noise has larger ones."""


@kernel
def clear_offset(mean: Any, variance: float, count: int) -> Any:
    """Return the mean of `count` samples if it is clearly an offset, and 0 if it may be chance.

    Between the two it fades, so that a signal less this offset has no steps.
    """
    square, chance = abs2(mean * 1.0), _CHANCE * variance / count
    if square >= 4 * chance:
        return mean * 1.0
    return mean * max((square - chance) / (3 * chance), 0.0)
