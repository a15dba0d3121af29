"""Fitting an atom's amplitude to a window by generalized correntropy."""

from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    abs2,
    conj,
    exp2,
    load,
    log2,
    maximum,
    minimum,
    sqrt,
    total,
    where,
    zeros,
)

from ..maths.kernels import LOG2_E

_STEPS = 3  # of reweighted least squares, from the screen's weighted fit
_BEST_FIT = 1e3  # β over the least error that counts: below α = 2, an error of 0 weighs infinitely
_TINY, _HUGE = 1e-30, 1e30  # limits that keep squares and their ratios within single precision
_VANISHED = 50.0  # an exponent beyond which the kernel is 0 for all purposes, but not subnormal
_SERIES_BELOW = 0.01  # an exponent below which 1 − exp(−z) is taken from its series


@kernel
def _loss_and_step(
    window: NDArray[Any], atom: NDArray[Any], c: Any, alpha: float, beta: float
) -> tuple[float, Any]:
    """Return Σ[1 − exp(−|e/β|^α)] for e = r − c·φ, and the reweighted least-squares step in c."""
    loss, total_weight, correlation = zeros(abs2(c)), zeros(abs2(c)), zeros(c)
    heaviest = _BEST_FIT ** (2 - alpha) if alpha < 2 else _HUGE
    for m in range(0, len(atom), LANES):
        shape = load(atom, m)
        error = load(window, m) - shape * c
        square = minimum(maximum(abs2(error * (1 / beta)), _TINY), _HUGE)
        if alpha == 2:
            z = minimum(square, _VANISHED)
        elif alpha == 1:
            z = minimum(sqrt(square), _VANISHED)
        else:
            z = minimum(exp2(log2(square) * (alpha / 2)), _VANISHED)
        similarity = exp2(z * -LOG2_E)
        # Under a wide kernel, 1 − similarity would be all rounding error.
        series = z * (1.0 - z * (0.5 - z * (1 / 6)))
        loss += where(z < _SERIES_BELOW, series, 1.0 - similarity)
        weight = similarity if alpha == 2 else minimum(similarity * z / square, heaviest)
        correlation += weight * error * conj(shape)
        total_weight += weight * abs2(shape)
    return total(loss), total(correlation) * (1 / (total(total_weight) + 1e-300))


@kernel(inline=False)
def fit_amplitude(
    window: NDArray[Any], atom: NDArray[Any], c: Any, alpha: float, beta: float
) -> tuple[Any, float]:
    """Improve the amplitude `c`, and return it with its gain Σ[w(r − c·φ) − w(r)].

    A step that raises the loss is tried again at half its length.
    """
    number = window.dtype.type
    trial, step, damping = number(0), number(0), 1 / max(alpha - 1, 1.0)
    unexplained = least = 0.0
    for turn in range(_STEPS + 2):  # no atom, then the first guess, then the steps
        loss, change = _loss_and_step(window, atom, trial, alpha, beta)
        if turn == 0:
            unexplained = loss
        elif turn == 1 or loss <= least:
            c, least, step = trial, loss, number(change)
        else:
            damping /= 2
        trial = number(c + step * damping)
    return c, unexplained - least
