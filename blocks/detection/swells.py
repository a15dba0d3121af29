"""The test that keeps a swell of the baseline from detection.

The noise's centre cuts across the crests of a drift, and flattens at the ends of a signal. What it
leaves there can pass for a pulse whose other samples are impulses. So each candidate's window,
with its margins, is also fitted by a straight line, with the pulse and without it.
"""

from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, lane_numbers, load, log2, store, total, where, zeros

_STEPS = 4  # of reweighting; the line then hardly moves
_CLEARLY = 3.0  # bits of likelihood; a weak pulse in noise seldom costs more than it gains


@kernel(inline=False)
def is_swell(window: NDArray[Any], residual: NDArray[Any]) -> bool:
    """Whether a line alone fits a window clearly better than it does what the pulse leaves.

    Both are in units of the noise, and are overwritten.
    """
    _subtract_line(window)
    _subtract_line(residual)
    return _cost(residual) - _cost(window) > _CLEARLY


@kernel(inline=False)
def _subtract_line(x: NDArray[Any]) -> None:
    """Subtract the straight line that most samples lie near."""
    for _ in range(_STEPS):
        level = slope = zeros(x)
        mass = inertia = real = zeros(load(x, 0).real)
        for k in range(0, len(x), LANES):
            sample, place = load(x, k), lane_numbers(real) + (k - (len(x) - 1) / 2)
            weight = where(place < len(x) / 2, 1.0 / (1.0 + abs2(sample)), 0.0)
            level, mass = level + weight * sample, mass + weight
            slope, inertia = slope + weight * place * sample, inertia + weight * place * place
        offset, tilt = total(level) / total(mass), total(slope) / total(inertia)
        for k in range(0, len(x), LANES):
            place = lane_numbers(real) + (k - (len(x) - 1) / 2)
            store(x, k, load(x, k) - offset - place * tilt)


@kernel
def _cost(residual: NDArray[Any]) -> float:
    """The negative log-likelihood of Cauchy noise, in bits."""
    cost = zeros(load(residual, 0).real)
    for k in range(0, len(residual), LANES):
        cost = cost + log2(1.0 + abs2(load(residual, k)))
    return float(total(cost))
