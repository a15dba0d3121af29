"""The amplitude c that gives a window r and an atom φ the most generalized correntropy."""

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

_STEPS = 3


@kernel
def _loss_and_step(
    window: NDArray[Any], atom: NDArray[Any], c: Any, alpha: float, beta: float
) -> tuple[float, Any]:
    """Σ[1 − exp(−|e/β|^α)] for e = r − c·φ, and the reweighted least-squares change of c."""
    loss, mass, pull = zeros(abs2(c)), zeros(abs2(c)), zeros(c)
    heaviest = 1e3 ** (2 - alpha) if alpha < 2 else 1e30  # the weight of a perfect fit is infinite
    for m in range(0, len(atom), LANES):
        shape = load(atom, m)
        error = load(window, m) - shape * c
        square = minimum(maximum(abs2(error * (1 / beta)), 1e-30), 1e30)
        if alpha == 2:
            z = minimum(square, 50.0)
        elif alpha == 1:
            z = minimum(sqrt(square), 50.0)
        else:
            z = minimum(exp2(log2(square) * (alpha / 2)), 50.0)
        similarity = exp2(z * -LOG2_E)
        # Under a wide kernel, 1 − similarity would be all rounding error.
        loss += where(z < 0.01, z * (1.0 - z * (0.5 - z * (1 / 6))), 1.0 - similarity)
        weight = similarity if alpha == 2 else minimum(similarity * z / square, heaviest)
        pull += weight * error * conj(shape)
        mass += weight * abs2(shape)
    return total(loss), total(pull) * (1 / (total(mass) + 1e-300))


@kernel(inline=False)
def fit_amplitude(
    window: NDArray[Any], atom: NDArray[Any], c: Any, alpha: float, beta: float
) -> tuple[Any, float]:
    """Improve `c`, and give its gain Σ[w(r − c·φ) − w(r)]. A step that loses is halved."""
    number = window.dtype.type
    trial, step, damping = number(0), number(0), 1 / max(alpha - 1, 1.0)
    unexplained = least = 0.0
    for turn in range(_STEPS + 2):  # nothing, the first guess, then the steps
        loss, change = _loss_and_step(window, atom, trial, alpha, beta)
        if turn == 0:
            unexplained = loss
        elif turn == 1 or loss <= least:
            c, least, step = trial, loss, number(change)
        else:
            damping /= 2
        trial = number(c + step * damping)
    return c, unexplained - least
