"""What an error does to the weights: criteria, which weigh it, and the updates that use them."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, BlockError, Inlet, Param, kernel, state
from corrflow.runtime.simd import LANES, conj, load, store, times, total, zeros

from ..maths.fir_windows import add_to, gather, move, move_by, sample
from ..maths.information_gradient import STORED_ERRORS, information_forces
from ..maths.kernels import gaussian
from ..maths.tiles import HALF, lane_matrix, lane_zeros, lower_half, store_half
from .adaptive_fir import AdaptiveFIR

REGULARISER = 0.01
"""The share of the mean energy that keeps a faint window from causing a large step."""
MAX_RECURSIVE_LENGTH = 512


class Correntropy(AdaptiveFIR):
    """Maximum correntropy: an error counts by exp(−|e|² / 2σ²)."""

    kernel_size: Annotated[
        float | Auto, Param("σ; `auto` follows the recent errors", gt=0, live=True)
    ] = "auto"

    scaling: Literal["none", "running"] = state("running")
    factor: float = state(2.0)

    def retune(self) -> None:
        super().retune()
        self.automatic = self.kernel_size == "auto"
        self.size = self.size if self.kernel_size == "auto" else self.kernel_size

    @kernel
    def trust(self, misfit: Any) -> Any:
        return gaussian(misfit, self.size)

    def report(self) -> dict[str, Any]:
        return super().report() | {"kernel_size": float(self.size)}


class Gradient(AdaptiveFIR):
    """The normalised stochastic gradient: w += μ · trust(e) · e · x* / (‖x‖² + 0.01p)."""

    step_size: Annotated[
        float, Param("μ; larger follows faster, smaller is more exact", gt=0, lt=2, live=True)
    ] = 0.1

    def retune(self) -> None:
        super().retune()
        self.bias_rate = min(self.step_size / self.span, 0.01)

    @kernel
    def learn(self, x: NDArray[Any], start: int, error: Any, trust: Any, energy: Any) -> None:
        gain = times(times(error, trust), self.step_size / (energy + REGULARISER * self.power))
        move(self.oldest_first, x, start, self.span, self.centre, gain)


class ErrorEntropy(Correntropy, Gradient):
    """Minimum error entropy, by the stochastic information gradient over the last M errors.

    w += 2μ · V^(α − 2) · Σ K·Δe·Δx* / (Σ‖Δx‖² + 0.02·M·p), with K = exp(−|Δe|² / 4σ²) and V the
    mean of K. Differences hide the errors' mean, so correntropy sets the bias.
    """

    memory: Annotated[int, Param("M, the past errors to compare with", ge=1, le=256)] = (
        STORED_ERRORS
    )
    alpha: Annotated[float, Param("Order of Rényi's entropy; 1 is Shannon's", ge=1, le=8)] = 2.0

    factor: float = state(1.0)
    errors: NDArray[Any] = state()
    """A ring of the past errors, twice over: from `newest` on they are in order of age."""
    newest: int = state(0)
    forces: NDArray[Any] = state()
    sums: NDArray[Any] = state()

    def prepare(self, x: Inlet, span: int, hop: int = 1) -> None:
        super().prepare(x, span, hop)
        self.errors = lane_zeros(2 * self.memory + LANES, x.dtype)
        self.forces = lane_zeros(self.memory, x.dtype)
        self.sums = lane_matrix(2, len(self.oldest_first) + LANES, x.real_dtype)
        x.history += self.memory * hop

    @kernel
    def learn(self, x: NDArray[Any], start: int, error: Any, trust: Any, energy: Any) -> None:
        errors, pairs = self.errors[self.newest :], min(self.streak, self.memory)
        if pairs:
            forces = self.forces[:pairs]
            potential = information_forces(error, errors, pairs, self.size, self.forces)
            spread = gather(self.sums, x, start, self.span, self.hop, forces)
            gain = 2 * self.step_size / (spread + 2 * REGULARISER * pairs * self.power)
            if self.alpha != 2:  # the floor keeps an outlier, whose V is 0, from a full step
                gain *= (potential + 0.01) ** (self.alpha - 2)
            move_by(self.oldest_first, self.sums, self.span, error, gain)
        self.newest = (self.newest or self.memory) - 1
        self.errors[self.newest] = self.errors[self.newest + self.memory] = error

    @kernel
    def trust(self, misfit: Any) -> Any:
        return gaussian(misfit, 2 * self.size)


class Recursive(AdaptiveFIR):
    """Recursive least squares, each error weighed by g = trust(e).

    w += g·P·x*·e / (λ + g·xᵀP·x*). P starts at 100·L/p, and is kept in double precision.
    """

    forgetting: Annotated[
        float | Auto, Param("λ; `auto` remembers 12.5 × length samples, or 200", ge=0.5, le=1)
    ] = "auto"

    retention: Any = state()
    inverse: NDArray[Any] = state(learned=True)
    """P, the inverse of the input's weighted correlation matrix."""
    regressor: NDArray[Any] = state()
    direction: NDArray[Any] = state()

    def prepare(self, x: Inlet, span: int, hop: int = 1) -> None:
        if span > MAX_RECURSIVE_LENGTH:
            raise BlockError(
                f"must be at most {MAX_RECURSIVE_LENGTH}: the work grows with its square.",
                parameter="length",
            )
        super().prepare(x, span, hop)
        automatic = 1 - 1 / max(12.5 * span, 200)
        self.retention = np.float64(automatic if self.forgetting == "auto" else self.forgetting)
        if self.retention**span < 1e-3:
            raise BlockError(
                f"forgets faster than {span} weights can be learned. Try {automatic:.4g}.",
                parameter="forgetting",
            )
        self.bias_rate = float(1 - self.retention)
        wide = np.promote_types(x.dtype, np.float64)
        self.regressor, self.direction = lane_zeros(span, wide), lane_zeros(span, wide)
        self.inverse = lane_matrix(span, len(self.regressor), wide)

    @kernel
    def learn(self, x: NDArray[Any], start: int, error: Any, trust: Any, energy: Any) -> None:
        inverse, prior = self.inverse, 100 * self.span / self.power
        if energy > 1e4 * self.power:  # P would lose all its digits
            return
        row = self.seen % self.span
        if not inverse[row, row].real > 0:  # at the start, or if rounding has spoiled P after all
            _restart(inverse, prior)
        for k in range(self.span):
            self.regressor[k] = sample(x, start + k, error) - self.centre
        gain = _absorb(inverse, self.regressor, self.direction, float(trust), self.retention)
        for k in range(self.span):
            add_to(self.oldest_first, k, gain * error * self.direction[k])
        _steady(inverse, row, 1e4 * prior, self.regressor, self.direction)

    def report(self) -> dict[str, Any]:
        return super().report() | {"forgetting": float(self.retention)}


@kernel(inline=False)
def _restart(inverse: NDArray[Any], prior: float) -> None:
    for row in range(len(inverse)):
        for column in range(len(inverse)):
            inverse[row, column] = prior if row == column else 0


@kernel(inline=False)
def _absorb(
    inverse: NDArray[Any], x: NDArray[Any], direction: NDArray[Any], trust: float, retention: float
) -> float:
    """Update P for one window. Leave P·x* in `direction`, and return its gain."""
    reach = 0.0
    for k in range(0, len(inverse), HALF):
        sums = zeros(x)
        for row in range(len(inverse)):
            sums = lower_half(sums + load(inverse[row], k) * x[row])
        store(direction, k, conj(sums))
        reach += total(lower_half((conj(sums) * load(x, k)).real))
    gain, growth = trust / (retention + trust * max(reach, 0.0)), 1 / retention
    for k in range(0, len(inverse), HALF):
        scaled = conj(load(direction, k)) * (gain * growth)
        for row in range(len(inverse)):
            store_half(inverse[row], k, load(inverse[row], k) * growth - scaled * direction[row])
    return gain


@kernel(inline=False)
def _steady(
    inverse: NDArray[Any], k: int, limit: float, unit: NDArray[Any], scratch: NDArray[Any]
) -> None:
    """Undo, for row k, the two ways in which P blows up.

    Rounding makes it lose its symmetry, and it grows without bound in the directions that a
    narrowband input does not excite.
    """
    for row in range(len(inverse)):
        inverse[row, k] = conj(inverse[k, row])
    inverse[k, k] = inverse[k, k].real
    if inverse[k, k].real > limit:
        for row in range(len(unit)):
            unit[row] = row == k
        _absorb(inverse, unit, scratch, 100 / limit, 1.0)
