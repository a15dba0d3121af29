"""The similarity of a signal to itself at a lag, from which correlograms and pitch are made."""

from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import load, maximum, zeros

from ..maths.kernels import gaussian

GAUSSIAN, BIWEIGHT, SQUARE = range(3)
"""Measures of a difference u: exp(−u²/2); max(1 − u², 0)², at a fifth of the cost; and −u²."""


@kernel
def similarity(
    samples: NDArray[Any], width: int, origin: int, midpoints: NDArray[Any], lag: int, measure: int
) -> Any:
    """Return Σ measure(s[n − lag/2] − s[n + lag/2]) over n = origin + midpoints, as lanes.

    `samples` is flat, with `width` numbers at each time. Pairs lie about their midpoint, so that
    every lag describes the same moment.
    """
    sums = zeros(samples)
    early = origin - lag // 2 * width
    late = early + lag * width
    for n in midpoints:
        u = load(samples, early + n * width) - load(samples, late + n * width)
        if measure == BIWEIGHT:
            root = maximum(1 - u * u, 1e-9)  # a limit of 0 would take two instructions
            sums += root * root
        elif measure == GAUSSIAN:
            sums += gaussian(u, 1.0)
        else:
            sums -= u * u
    return sums
