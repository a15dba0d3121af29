"""What an error does to the weights: criteria, which weigh it, and the updates that use them."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, BlockError, Inlet, Param, kernel, state
from corrflow.runtime.simd import LANES, conj, load, store, times, total, zeros

from ..maths.fir_windows import (
    add_to,
    difference_energy,
    entropy_step,
    entropy_step_in_double,
    fits,
    move,
    move_in_double,
    sample,
)
from ..maths.information_gradient import STORED_ERRORS, information_forces, pooled_forces
from ..maths.kernels import gaussian, quick_gaussian
from ..maths.tiles import HALF, lane_matrix, lane_zeros, lower_half, store_half
from .adaptive_fir import MAX_BIAS_STEP, AdaptiveFIR

REGULARISER = 0.01
"""The share of the mean energy that keeps a faint window from causing a large step."""
POTENTIAL_FLOOR = 0.01
"""Added to the information potential, lest an outlier, whose potential is 0, get a full step."""
MAX_RECURSIVE_LENGTH = 512

# The automatic λ remembers this many samples for each weight, and at least the second number.
# For 16 weights that is λ = 0.995, with which the accuracy in docs/adaptive.md was measured.
_MEMORY_PER_WEIGHT, _LEAST_MEMORY = 12.5, 200
_LEAST_REMEMBERED = 1e-3  # λ^length; below this, fewer samples count than there are weights
_PRIOR = 100  # P starts at this over a sample's power: so weak that the first samples outweigh it
_SURGE = 1e4  # a window with this many times the usual energy would cost P all its digits
_LONGEST_BATCH = 7  # steps; with the usual memory, their errors just fill half a set of lanes
_BATCH_STEP = 0.4  # the most that the step sizes of a batch add up to, which is safely stable
_GROWTH = 1e4  # how far P may grow beyond its start, in a direction that the input does not excite


class Correntropy(AdaptiveFIR):
    """The maximum correntropy criterion, which weighs an error by exp(−|e|² / 2σ²)."""

    kernel_size: Annotated[
        float | Auto,
        Param(
            "Width σ of the kernel on the errors; `auto` follows their recent scale",
            gt=0,
            live=True,
        ),
    ] = "auto"

    scaling: Literal["none", "running"] = state("running")
    factor: float = state(2.0)

    def retune(self) -> None:
        super().retune()
        self.automatic = self.kernel_size == "auto"
        self.size = self.size if self.kernel_size == "auto" else self.kernel_size

    @kernel
    def error_weight(self, residual: Any) -> Any:
        return gaussian(residual, self.size)

    def report(self) -> dict[str, Any]:
        return super().report() | {"kernel_size": float(self.size)}


class Gradient(AdaptiveFIR):
    """The normalised stochastic gradient: w += μ · weight(e) · e · x* / (‖x‖² + 0.01p)."""

    step_size: Annotated[
        float,
        Param(
            "Normalised step size μ; larger follows faster, smaller is more exact",
            gt=0,
            lt=2,
            live=True,
        ),
    ] = 0.1

    def retune(self) -> None:
        super().retune()
        self.bias_step = min(self.step_size / self.span, MAX_BIAS_STEP)

    @kernel
    def learn(self, x: NDArray[Any], start: int, error: Any, weight: Any, energy: Any) -> None:
        descend(self, x, start, error, weight, self.step_size / (energy + REGULARISER * self.power))


@kernel
def descend(
    fir: AdaptiveFIR, x: NDArray[Any], start: int, error: Any, weight: Any, step: float
) -> None:
    """Take a gradient step: w += step · weight · error · x*."""
    size = abs(error.real) + abs(error.imag)
    if size == 0 or (fits(x, step) and fits(x, step * size)):
        gain = times(times(error, step), weight) if size else error
        move(fir.oldest_first, x, start, fir.span, fir.centre, gain)
    else:
        move_in_double(fir.oldest_first, x, start, fir.span, fir.centre, error * step * weight)


class ErrorEntropy(Correntropy, Gradient):
    """Minimum error entropy, by the stochastic information gradient over the last M errors.

    w += 2μ · V^(α − 2) · Σ K·Δe·Δx* / (Σ‖Δx‖² + 0.02·M·p), with K = exp(−|Δe|² / 4σ²) and V the
    mean of K. Differences hide the errors' mean, so correntropy sets the bias.
    """

    memory: Annotated[
        int, Param("Number M of past errors that each new one is compared with", ge=1, le=256)
    ] = STORED_ERRORS
    alpha: Annotated[float, Param("Order α of Rényi's entropy; 1 is Shannon's", ge=1, le=8)] = 2.0

    factor: float = state(1.0)
    errors: NDArray[Any] = state()
    """A ring of the past errors, stored twice so that a slice from `newest` is in order of age."""
    newest: int = state(0)
    updates: Literal["single", "batched"] = state("single")
    is_batched: bool = state(False)
    batch: int = state(1)
    """If `batched`, the weights move once in this many steps, by the sum of their gradients."""
    forces: NDArray[Any] = state()
    own_forces: NDArray[Any] = state()
    lanes: NDArray[Any] = state()
    """Scratch for `pooled_forces` and for `entropy_step`."""

    def prepare(self, x: Inlet, span: int, hop: int = 1) -> None:
        super().prepare(x, span, hop)
        kept = self.memory + _LONGEST_BATCH
        self.errors, self.forces = lane_zeros(2 * kept + LANES, x.dtype), lane_zeros(kept, x.dtype)
        self.own_forces = np.zeros(_LONGEST_BATCH, x.dtype)
        self.lanes = lane_zeros(2 * LANES, x.real_dtype)
        x.history += (kept - 1) * hop

    def retune(self) -> None:
        super().retune()
        stable = max(int(_BATCH_STEP / self.step_size), 1)
        self.batch = min(stable, _LONGEST_BATCH) if self.alpha == 2 else 1

    @kernel
    def learn(self, x: NDArray[Any], start: int, error: Any, weight: Any, energy: Any) -> None:
        kept, run = self.memory + _LONGEST_BATCH, self.updates_in_a_row
        batch = self.batch if self.updates == "batched" and self.is_batched else 1
        self.newest = self.newest - 1 if self.newest else kept - 1
        self.errors[self.newest] = self.errors[self.newest + kept] = error
        if not run or (batch > 1 and np.uint32(run) % np.uint32(batch)):
            return
        errors, ages = self.errors[self.newest :], min(run, self.memory + batch - 1)
        forces, weights, step = self.forces[:ages], self.oldest_first, 2.0 * self.step_size
        # This comes first, as the processor can work on it while it waits for the error.
        regulariser = 2 * REGULARISER * ages * self.power
        differences = difference_energy(x, start, self.span, self.hop, forces) + regulariser
        if batch > 1:
            own = self.own_forces[:batch]
            pooled_forces(errors, ages, self.memory, self.size, self.forces, own)
            step *= ages / min(ages, self.memory)  # as the energy is that of more differences
        elif self.alpha == 2:  # apart, so that the potential is not computed
            information_forces(error, errors[1:], ages, self.size, self.forces)
        else:
            potential = information_forces(error, errors[1:], ages, self.size, self.forces)
            step *= (potential + POTENTIAL_FLOOR) ** (self.alpha - 2)
        if fits(x, differences) and fits(x, (self.size * 1.0) ** 2):
            gain = step / differences
            entropy_step(weights, x, start, self.span, self.hop, forces, gain, self.lanes)
        else:
            entropy_step_in_double(
                weights, x, start, self.span, self.hop, forces, step, regulariser
            )

    @kernel
    def error_weight(self, residual: Any) -> Any:
        """Weigh the error for the bias alone, by a kernel twice as wide as the Parzen window."""
        return quick_gaussian(residual, 2 * self.size)


class Recursive(AdaptiveFIR):
    """Recursive least squares, each error weighed by g = weight(e).

    w += g·P·x*·e / (λ + g·xᵀP·x*). P starts at 100·L/p, and is kept in double precision.
    """

    forgetting: Annotated[
        float | Auto,
        Param(
            "Forgetting factor λ; `auto` remembers 12.5 × length samples, and at least 200",
            ge=0.5,
            le=1,
        ),
    ] = "auto"

    forgetting_factor: Any = state()
    """λ, once `auto` is resolved."""
    inverse: NDArray[Any] = state(learned=True)
    """P, the inverse of the input's weighted correlation matrix."""
    regressor: NDArray[Any] = state()
    direction: NDArray[Any] = state()
    """P·x*, along which the weights move."""

    def prepare(self, x: Inlet, span: int, hop: int = 1) -> None:
        if span > MAX_RECURSIVE_LENGTH:
            raise BlockError(
                f"must be at most {MAX_RECURSIVE_LENGTH // hop}: the work grows with its square.",
                parameter="length",
            )
        super().prepare(x, span, hop)
        automatic = 1 - 1 / max(_MEMORY_PER_WEIGHT * span, _LEAST_MEMORY)
        self.forgetting_factor = np.float64(
            automatic if self.forgetting == "auto" else self.forgetting
        )
        if self.forgetting_factor**span < _LEAST_REMEMBERED:
            raise BlockError(
                f"forgets faster than {span} weights can be learned. Try {automatic:.4g}.",
                parameter="forgetting",
            )
        self.bias_step = float(1 - self.forgetting_factor)
        double = np.promote_types(x.dtype, np.float64)
        self.regressor, self.direction = lane_zeros(span, double), lane_zeros(span, double)
        self.inverse = lane_matrix(span, len(self.regressor), double)

    @kernel
    def learn(self, x: NDArray[Any], start: int, error: Any, weight: Any, energy: Any) -> None:
        inverse, prior = self.inverse, _PRIOR * self.span / self.power
        if energy > _SURGE * self.power:
            return
        row = self.seen % self.span
        if not inverse[row, row].real > 0:  # at the start, or if rounding has spoiled P after all
            _restart(inverse, prior)
        for k in range(self.span):
            self.regressor[k] = sample(x, start + k, error) - self.centre
        gain = _update_inverse(
            inverse, self.regressor, self.direction, float(weight), self.forgetting_factor
        )
        for k in range(self.span):
            add_to(self.oldest_first, k, gain * error * self.direction[k])
        _stabilise(inverse, row, _GROWTH * prior, self.regressor, self.direction)

    @kernel
    def rescale(self, changes: NDArray[Any]) -> None:
        factors = self.regressor
        for k in range(self.span):
            factors[k] = 1 / changes[k % self.hop]
        for row in range(self.span):
            for column in range(self.span):
                self.inverse[row, column] *= factors[row].real * factors[column].real

    def report(self) -> dict[str, Any]:
        return super().report() | {"forgetting": float(self.forgetting_factor)}


@kernel(inline=False)
def _restart(inverse: NDArray[Any], prior: float) -> None:
    """Set P to `prior` times the identity."""
    for row in range(len(inverse)):
        for column in range(len(inverse)):
            inverse[row, column] = prior if row == column else 0


@kernel(inline=False)
def _update_inverse(
    inverse: NDArray[Any],
    x: NDArray[Any],
    direction: NDArray[Any],
    weight: float,
    forgetting: float,
) -> float:
    """Update P for one window. Leave P·x* in `direction`, and return its gain."""
    leverage = 0.0
    for k in range(0, len(inverse), HALF):
        sums = zeros(x)
        for row in range(len(inverse)):
            sums = lower_half(sums + load(inverse[row], k) * x[row])
        store(direction, k, conj(sums))
        leverage += total(lower_half((conj(sums) * load(x, k)).real))
    gain, growth = weight / (forgetting + weight * max(leverage, 0.0)), 1 / forgetting
    for k in range(0, len(inverse), HALF):
        scaled = conj(load(direction, k)) * (gain * growth)
        for row in range(len(inverse)):
            store_half(inverse[row], k, load(inverse[row], k) * growth - scaled * direction[row])
    return gain


@kernel(inline=False)
def _stabilise(
    inverse: NDArray[Any], k: int, limit: float, unit: NDArray[Any], scratch: NDArray[Any]
) -> None:
    """Undo, for row k, the two ways in which P blows up.

    Rounding makes it lose its symmetry, and it grows without bound in the directions that a
    narrowband input does not excite.
    """
    for row in range(len(inverse)):
        inverse[row, k] = conj(inverse[k, row])
    inverse[k, k] = inverse[k, k].real
    if inverse[k, k].real > limit:  # a faint pseudo-sample along this axis cuts it to a hundredth
        for row in range(len(unit)):
            unit[row] = row == k
        _update_inverse(inverse, unit, scratch, 100 / limit, 1.0)
