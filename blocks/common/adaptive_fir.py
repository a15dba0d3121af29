"""The adaptive FIR under every adaptive filter and equalizer: y = Σ w[k]·(x[n − k] − c) + b.

A block joins a front end, which says where the error comes from, to a rule from
`adaptive_rules.py`, which says what an error does to the weights.
"""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Axis, Inlet, Outlet, Param, kernel, state
from corrflow.runtime.simd import abs2, times

from ..maths.fir_windows import magnitude, sample
from ..maths.running_scale import running_scale, scale_memory
from ..maths.tiles import lane_zeros
from .models import CheckedModel

MAX_LENGTH = 8192
NEVER = 2**62
WARM_UP = 8
"""Errors that only set the scale, before a robust rule's first update."""
MEMORY = 8192
"""The input's power and centre are means over so many steps, which outlasts a pause in speech."""
_RECENTRE = 32
_SURGE = 100  # a sample counts as at most so many times the mean power


class AdaptiveFIR(CheckedModel):
    track_offset: Annotated[
        bool, Param("Learn a bias too, so that offsets in the signals do no harm")
    ] = True
    train_for: Annotated[
        int | None, Param("Freeze after so many outputs; empty to keep learning", ge=1, lt=NEVER)
    ] = None
    frozen: Annotated[bool, Param("Use the weights without changing them", live=True)] = False

    span: int = state()
    hop: int = state()
    """Samples from one window to the next."""
    is_complex: bool = state()
    oldest_first: NDArray[Any] = state(learned=True)
    """The weights, as `fir_windows.py` takes them."""
    centre: Any = state(learned=True)
    bias: Any = state(learned=True)
    power: Any = state(np.float64(0), learned=True)
    """p, the mean energy of a window: `span` times the running mean of |x − c|²."""
    seen: int = state(0, learned=True)
    streak: int = state(0)
    """How many of the windows just before this one were learned from."""
    drift: Any = state()
    bias_rate: float = state(0.0)
    frozen_from: int = state()

    scaling: Literal["none", "running"] = state("none")
    """Whether the rule needs the scale of the errors. Text is a constant once compiled."""
    recent: NDArray[Any] = state()
    factor: float = state(1.0)
    """The automatic `size`, in robust standard deviations of the error."""
    size: float = state(1.0)
    automatic: bool = state(True)
    smallest: float = state()

    def prepare(self, x: Inlet, span: int, hop: int = 1) -> None:
        """The front end's `setup` calls this. Rules extend it, and may ask for more history."""
        self.span, self.hop, self.is_complex = span, hop, x.is_complex
        self.expect_layout([span, hop, x.is_complex])
        self.oldest_first = lane_zeros(span * (1 + x.is_complex), x.real_dtype)
        self.centre = self.bias = self.drift = x.dtype.type(0)
        self.recent = scale_memory(x.real_dtype)
        self.smallest = 1e8 * float(np.finfo(x.dtype).tiny)
        x.history = span
        self.retune()

    def describe_layout(self, layout: Any) -> str:
        span, hop, is_complex = layout
        weights = f"{span} {'complex' if is_complex else 'real'} weights"
        return f"{weights} ({hop} to a symbol)" if hop > 1 else weights

    def shape_weights(self, weights: Outlet | None) -> None:
        if weights:
            weights.shape, weights.unit, weights.axes = (self.span,), "", (Axis("tap"),)

    def retune(self) -> None:
        self.frozen_from = 0 if self.frozen else self.train_for or NEVER

    @property
    def taps(self) -> NDArray[Any]:
        """The weights so far, as `FIRFilter` takes them."""
        return self.weights_view()[::-1].copy()

    def weights_view(self) -> NDArray[Any]:
        """The weights as real or complex numbers, oldest first."""
        return self.oldest_first.view(np.asarray(self.centre).dtype)[: self.span]

    def report(self) -> dict[str, Any]:
        return {}

    @kernel
    def trust(self, misfit: Any) -> Any:
        """The criterion: how much an error counts, where least squares says 1."""
        return 1.0

    def learn(self, x: NDArray[Any], start: int, error: Any, trust: Any, energy: Any) -> None:
        """The update: change the weights for the window at `start`. `x` holds parts."""
        raise NotImplementedError


# Not methods, as each level of those compiles twice.
@kernel
def adapt(
    fir: AdaptiveFIR, x: NDArray[Any], start: int, energy: Any, error: Any, misfit: Any
) -> None:
    """Learn from one window. The criterion judges `misfit`: the error, except in blind rules."""
    fir.seen += 1
    share = early = 1 / MEMORY
    rate = float(fir.bias_rate)
    if fir.seen < MEMORY:  # plain means; the first centre and bias count as WARM_UP samples
        share, early = 1 / fir.seen, 1 / (fir.seen + WARM_UP)
        rate = max(rate, early)
    ceiling = _SURGE * fir.power if fir.power > 0 else np.inf
    newest = sample(x, start + fir.span - 1, error) - fir.centre
    fir.power += share * (min(abs2(newest) * fir.span, ceiling) - fir.power)
    if fir.scaling == "running" and fir.automatic:
        fir.size = fir.factor * running_scale(fir.recent, magnitude(misfit))
        if fir.seen <= WARM_UP or fir.size < fir.smallest:
            fir.streak = 0
            return
    trust = fir.trust(misfit)
    if fir.power > 0:
        fir.learn(x, start, error, trust, energy)
    fir.streak += 1
    if not fir.track_offset:
        return
    fir.bias += times(error, min(trust, 1.0) * rate)
    if abs2(newest) * fir.span < ceiling:
        fir.drift += newest
    if fir.seen % _RECENTRE == 0:  # the bias moves with the centre, so that the output does not
        before = fir.centre
        fir.centre += times(fir.drift, early)
        fir.drift = 0
        fir.bias += (fir.centre - before) * _sum(fir.oldest_first, fir.span, error)


@kernel(reorder=True)
def _sum(weights: NDArray[Any], span: int, like: Any) -> Any:
    total = sample(weights, 0, like)
    for k in range(1, span):
        total += sample(weights, k, like)
    return total


@kernel
def copy_taps(oldest_first: NDArray[Any], taps: NDArray[Any]) -> None:
    for k in range(len(taps)):
        taps[k] = sample(oldest_first, len(taps) - 1 - k, taps)
