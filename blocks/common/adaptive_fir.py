"""The adaptive FIR under every adaptive filter and equalizer: y = Σ w[k]·(x[n − k] − c) + b.

A block joins a front end, which says where the error comes from, to a rule from
`adaptive_rules.py`, which says what an error does to the weights.
"""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Axis, Inlet, Outlet, Param, kernel, state
from corrflow.runtime.simd import abs2, times

from ..maths.fir_windows import energy_in_double, fits, magnitude, sample
from ..maths.running_scale import running_scale, scale_memory
from ..maths.tiles import lane_zeros
from .models import CheckedModel

MAX_LENGTH = 8192
NEVER = 2**62
"""A step that no run reaches."""
WARM_UP = 8
"""How many errors only set the scale, before a robust rule makes its first update."""
MEMORY = 8192
"""The input's power and centre are means over this many steps, which outlasts a pause in speech."""
MAX_BIAS_STEP = 0.01
"""The bias is a mean over at least 100 errors, so that it adds little noise to the output."""
RECENTRE = 32
"""Steps between two moves of the centre, each of which costs a sum over the weights."""
SURGE = 100
"""An impulse raises the mean power only as a sample of this many times the mean would."""
_HEADROOM = 1e8  # over the least normal number; weights that shrink further make the sums slow
_LEAST_NORMALS = 2  # the least kernel size whose inverse is safely finite, in least normal numbers
_EXACT = 1e-15  # errors that have fallen to this share of their size are 0 in any precision


class AdaptiveFIR(CheckedModel):
    """The weights of an adaptive filter, and the running statistics of its input and errors.

    A front end calls `prepare` in its `setup`, and `adapt` for each output. A rule overrides
    `error_weight` and `learn`.
    """

    track_offset: Annotated[
        bool, Param("Learn a bias too, so that offsets in the signals do no harm")
    ] = True
    train_for: Annotated[
        int | None,
        Param(
            "Number of outputs after which the weights freeze; empty to keep learning",
            ge=1,
            lt=NEVER,
        ),
    ] = None
    frozen: Annotated[bool, Param("Use the weights without changing them", live=True)] = False

    span: int = state()
    """The number of weights."""
    hop: int = state()
    """Samples from one window to the next."""
    is_complex: bool = state()
    oldest_first: NDArray[Any] = state(learned=True)
    """The weights, in the layout that `fir_windows.py` describes."""
    centre: Any = state(learned=True)
    """c, the running mean of the input."""
    bias: Any = state(learned=True)
    power: Any = state(np.float64(0), learned=True)
    """p, the mean energy of a window: `span` times the running mean of |x − c|²."""
    seen: int = state(0, learned=True)
    """How many windows have been learned from, including those of a loaded model."""
    updates_in_a_row: int = state(0)
    """How many of the windows just before this one were learned from."""
    drift: Any = state()
    """The sum of x − c since the centre last moved."""
    bias_step: float = state(0.0)
    frozen_from: int = state()
    """The first output at which the weights no longer change."""

    scaling: Literal["none", "running"] = state("none")
    """Whether the rule needs the scale of the errors. Text is a constant once compiled."""
    recent: NDArray[Any] = state()
    """The state of the errors' `running_scale`."""
    factor: float = state(1.0)
    """The automatic `size`, in robust standard deviations of the error."""
    size: float = state(1.0)
    """σ, the size of the kernel on the errors."""
    automatic: bool = state(True)
    smallest: float = state()
    """Below this `size` the errors count as 0, unless they have never been much larger."""
    widest: float = state(0.0)
    """The largest automatic `size` so far."""

    def prepare(self, x: Inlet, span: int, hop: int = 1) -> None:
        """Make the state. The front end calls this; rules extend it, and may add history."""
        self.span, self.hop, self.is_complex = span, hop, x.is_complex
        self.expect_layout([span, hop, x.is_complex])
        self.oldest_first = lane_zeros(span * (1 + x.is_complex), x.real_dtype)
        self.centre = self.bias = self.drift = x.dtype.type(0)
        self.recent = scale_memory(x.real_dtype)
        self.smallest = _HEADROOM * float(np.finfo(x.dtype).tiny)
        x.history = span
        self.retune()

    def describe_layout(self, layout: Any) -> str:
        span, hop, is_complex = layout
        weights = f"{span} {'complex' if is_complex else 'real'} weights"
        return f"{weights} ({hop} to a symbol)" if hop > 1 else weights

    def shape_weights(self, weights: Outlet | None) -> None:
        """Describe the optional output that gives the weights at each step."""
        if weights:
            weights.shape, weights.unit, weights.axes = (self.span,), "", (Axis("tap"),)

    def retune(self) -> None:
        self.frozen_from = 0 if self.frozen else self.train_for or NEVER

    @property
    def taps(self) -> NDArray[Any]:
        """The weights so far, as `FIRFilter` takes them."""
        return self.weights_view()[::-1].copy()

    def weights_view(self) -> NDArray[Any]:
        """Return a view of the weights as real or complex numbers, oldest first."""
        return self.oldest_first.view(np.asarray(self.centre).dtype)[: self.span]

    def report(self) -> dict[str, Any]:
        return {}

    @kernel
    def error_weight(self, residual: Any) -> Any:
        """Return how much an error counts under the criterion. Least squares gives 1."""
        return 1.0

    def learn(self, x: NDArray[Any], start: int, error: Any, weight: Any, energy: Any) -> None:
        """Update the weights for the window at `start`. `x` is the signal's `parts`."""
        raise NotImplementedError

    @kernel
    def rescale(self, changes: NDArray[Any]) -> None:
        """Take note that the `hop` interleaved channels have grown by these factors."""


# These are functions, not methods, because each level of kernel methods is compiled twice.
@kernel
def adapt(
    fir: AdaptiveFIR, x: NDArray[Any], start: int, energy: Any, error: Any, residual: Any
) -> None:
    """Learn from one window: update the power, the kernel size, the weights and the bias.

    The criterion weighs `residual`. That is the error itself, except in the blind equalizers.
    """
    power_step = centre_step = 1 / MEMORY
    if fir.seen + 1 < MEMORY:  # plain means; the first centre counts as WARM_UP samples
        power_step, centre_step = 1 / (fir.seen + 1), 1 / (fir.seen + 1 + WARM_UP)
    ceiling = SURGE * fir.power if fir.power > 0 else np.inf
    newest = sample(x, start + fir.span - 1, error) - fir.centre
    power = abs2(newest * 1.0) * fir.span  # in double precision
    fir.power += power_step * (min(power, ceiling) - fir.power)
    if not (learn_from(fir, x, start, energy, error, residual) and fir.track_offset):
        return
    if power < ceiling:
        fir.drift += newest
    if fir.seen % RECENTRE == 0:  # the bias moves with the centre, so that the output does not
        before = fir.centre
        fir.centre += times(fir.drift, centre_step)
        fir.drift = 0
        fir.bias += (fir.centre - before) * dc_gain(fir.oldest_first, fir.span, error)


@kernel
def learn_from(
    fir: AdaptiveFIR, x: NDArray[Any], start: int, energy: Any, error: Any, residual: Any
) -> bool:
    """Update the kernel size, the weights and the bias. Returns whether the error counted."""
    fir.seen += 1
    if fir.scaling == "running" and fir.automatic:
        fir.size = fir.factor * running_scale(fir.recent, magnitude(residual))
        fir.widest = max(fir.widest, fir.size)
        if fir.seen <= WARM_UP or (fir.size < fir.smallest and _is_negligible(fir)):
            fir.updates_in_a_row = 0
            return False
    weight = fir.error_weight(residual)
    if fir.power > 0:
        exact = energy if fits(x, energy) else energy_in_double(x, start, fir.span, fir.centre)
        fir.learn(x, start, error, weight, exact)
    fir.updates_in_a_row += 1
    if fir.track_offset:
        bias_step = float(fir.bias_step)
        if fir.seen < MEMORY:  # a plain mean; the first bias counts as WARM_UP samples
            bias_step = max(bias_step, 1 / (fir.seen + WARM_UP))
        fir.bias += times(error, min(weight, 1.0) * bias_step)
    return True


@kernel
def _is_negligible(fir: AdaptiveFIR) -> bool:
    """Whether a tiny kernel size comes from an exact fit, and not from a tiny signal."""
    return fir.size <= max(fir.smallest / _HEADROOM * _LEAST_NORMALS, _EXACT * fir.widest)


@kernel(reorder=True)
def dc_gain(weights: NDArray[Any], span: int, like: Any) -> Any:
    """Return the sum of the weights."""
    total = sample(weights, 0, like)
    for k in range(1, span):
        total += sample(weights, k, like)
    return total


@kernel
def copy_taps(oldest_first: NDArray[Any], taps: NDArray[Any]) -> None:
    """Copy the weights into `taps`, newest first, as `FIRFilter` takes them."""
    for k in range(len(taps)):
        taps[k] = sample(oldest_first, len(taps) - 1 - k, taps)
