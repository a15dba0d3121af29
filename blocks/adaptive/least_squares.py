"""The classic adaptive filters: the baselines of the robust ones."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, BlockError, Param, kernel, state

from ..common.adaptive_fir import MAX_BIAS_STEP
from ..common.adaptive_rules import Gradient, Recursive, descend
from ..maths.fir_windows import magnitude
from .front_end import AdaptiveFilter, plant_example

LOWER_THE_STEP = "Lower step_size; or, if the signal's level is extreme, scale it first."
_AUTO_STEP = 0.1  # in units of 1/p: the default step of `NLMSFilter`, so that the two compare
_DIVERGED = 1e6  # growth of the weights' squared error: a thousandfold in amplitude
_LEAST_ERROR = 1e-6  # in scales of the error; it keeps the sign of 0 from being 0 / 0


class NLMSFilter(Gradient, AdaptiveFilter, remedy=LOWER_THE_STEP):
    """Learn the FIR filter that turns `x` into `desired`, by normalised least mean squares.

    w += μ · e · x* / (‖x‖² + 0.01p), where p is the mean of ‖x‖². `error` is `desired` less
    `output`, before the update. Each impulse in `desired` throws the weights off.

    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> desired = np.convolve(x, [1, -0.5])[:2000]
    >>> NLMSFilter(length=2)(x, desired, outputs=["weights"])[-1].round(3)
    array([ 1. , -0.5])
    """


class LMSFilter(AdaptiveFilter, remedy=LOWER_THE_STEP, example_inputs=plant_example):
    """Widrow and Hoff's least mean squares: w += μ · e · x*.

    μ is in the signal's units, and the filter diverges if it exceeds about 2/p, where p is the
    mean of ‖x‖². `auto` is 0.1/p, cut back during a surge of the input.

    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> desired = np.convolve(x, [1, -0.5])[:2000]
    >>> LMSFilter(length=2)(x, desired, outputs=["weights"])[-1].round(2)
    array([ 1. , -0.5])
    """

    step_size: Annotated[
        float | Auto,
        Param(
            "Step size μ, not normalised; `auto` is 0.1 over a window's mean energy",
            gt=0,
            live=True,
        ),
    ] = "auto"

    step: Any = state(np.float64(0))
    growth: float = state(1.0)
    """The factor by which steps that overshoot have raised the squared error of the weights."""

    def retune(self) -> None:
        super().retune()
        self.automatic = self.equalises = self.step_size == "auto"
        self.step = self.step if self.step_size == "auto" else np.float64(self.step_size)
        self.bias_step = min(_AUTO_STEP / self.span, MAX_BIAS_STEP)

    @kernel
    def learn(self, x: NDArray[Any], start: int, error: Any, weight: Any, energy: Any) -> None:
        if self.automatic:
            self.step = 1 / max((1 / _AUTO_STEP) * self.power, energy)
        else:
            normalised = self.step * energy
            self.growth = max(self.growth * (1 + normalised * (normalised - 2) / self.span), 1.0)
            if self.growth > _DIVERGED:
                raise BlockError("diverged. Lower step_size, or set it to auto.", self.step_in_call)
        descend(self, x, start, error, weight, self.step)

    def report(self) -> dict[str, Any]:
        return {"step_size": float(self.step)}


class SignErrorFilter(Gradient, AdaptiveFilter, baseline=NLMSFilter, example_inputs=plant_example):
    """Sign-error LMS, which minimises the mean absolute error.

    w += μ · s · sign(e) · x* / (‖x‖² + 0.01p). The running scale s of the error makes μ free of
    units. An impulse moves the weights as much as any other error does, where `MCCFilter`
    ignores it; in Gaussian noise this filter is about 3 dB worse than that one.

    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> desired = np.convolve(x, [1, -0.5])[:2000]
    >>> desired[::20] += 100
    >>> SignErrorFilter(length=2)(x, desired, outputs=["weights"])[-1].round(1)
    array([ 1. , -0.5])
    """

    scaling: Literal["none", "running"] = state("running")

    @kernel
    def error_weight(self, residual: Any) -> Any:
        return self.size / max(magnitude(residual), _LEAST_ERROR * self.size)


class RLSFilter(
    Recursive, AdaptiveFilter, remedy="Raise forgetting towards 1.", example_inputs=plant_example
):
    """Recursive least squares: the weights minimise Σ λ^(n − i) · |e[i]|² at every sample.

    It converges within a few lengths however coloured `x` is, at length² operations a sample.
    An impulse in `desired` spoils the weights until it is forgotten.

    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> desired = np.convolve(x, [1, -0.5])[:2000]
    >>> RLSFilter(length=2)(x, desired, outputs=["weights"])[-1].round(2)
    array([ 1. , -0.5])
    """
