"""Adaptive filters that impulses in `desired` do not disturb."""

from typing import Annotated, Any

from corrflow.runtime import Param, kernel, state
from corrflow.runtime.simd import abs2, exp2, log2, maximum, minimum, times

from ..common.adaptive_rules import Correntropy, ErrorEntropy, Gradient, Recursive
from ..maths.kernels import LOG2_E
from .front_end import AdaptiveFilter, plant_example
from .least_squares import LOWER_THE_STEP, NLMSFilter, RLSFilter

_VANISHED = 2000  # the u^α at which exp(−u^α / 2) is 0, even in double precision
_LEAST_SQUARE = 1e-12  # the least u², as u^(α − 2) is infinite at 0 for α below 2


class MCCFilter(
    Correntropy,
    Gradient,
    AdaptiveFilter,
    baseline=NLMSFilter,
    remedy=LOWER_THE_STEP,
    example_inputs=plant_example,
):
    """Learn the FIR filter that turns `x` into `desired`, by maximum correntropy.

    w += μ · exp(−|e|² / 2σ²) · e · x* / (‖x‖² + 0.01p), after Singh and Principe (2009). `auto`
    keeps σ at twice the scale of the last 64 errors, so it ignores impulses but not a change of
    the plant. It loses its advantage in bursts that fill over a quarter of that window.

    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> desired = np.convolve(x, [1, -0.5])[:2000]
    >>> desired[::20] += 100
    >>> MCCFilter(length=2)(x, desired, outputs=["weights"])[-1].round(3)
    array([ 1. , -0.5])
    """


class GMCCFilter(
    Correntropy,
    Gradient,
    AdaptiveFilter,
    baseline=NLMSFilter,
    remedy=LOWER_THE_STEP,
    example_inputs=plant_example,
):
    """An adaptive FIR filter by generalized maximum correntropy, with kernel exp(−|e/σ|^α / 2).

    With u = |e|/σ, w += min(1, 2μ · u^(α − 2) · exp(−u^α / 2)) · e · x* / (‖x‖² + 0.01p), after
    Chen et al. (2016). α above 2 suits a background with light tails, such as uniform noise.

    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> desired = np.convolve(x, [1, -0.5])[:2000]
    >>> desired[::20] += 100
    >>> GMCCFilter(length=2)(x, desired, outputs=["weights"])[-1].round(1)
    array([ 1. , -0.5])
    """

    alpha: Annotated[
        float,
        Param(
            "Shape α of the kernel on the errors; 2 is Gaussian, and larger is flatter on top",
            ge=0.5,
            le=16,
            live=True,
        ),
    ] = 4.0

    factor: float = state(1.5)
    farthest: float = state(0.0)
    """The u² at which the kernel has fallen to 0. Beyond it, powers of u could overflow."""

    def retune(self) -> None:
        super().retune()
        self.farthest = _VANISHED ** (2 / self.alpha)

    @kernel
    def error_weight(self, residual: Any) -> Any:
        square = abs2(times(residual, 1 / self.size))
        square = minimum(maximum(square, _LEAST_SQUARE), self.farthest)
        slope = square if self.alpha == 4 else exp2(times(log2(square), self.alpha / 2 - 1))
        kernel_value = exp2(times(slope * square, -LOG2_E / 2))
        return minimum(times(slope * kernel_value, 2.0), 1 / self.step_size)


class MCCRLSFilter(
    Correntropy,
    Recursive,
    AdaptiveFilter,
    name="mcc_rls_filter",
    baseline=RLSFilter,
    remedy="Raise forgetting towards 1.",
    example_inputs=plant_example,
):
    """Recursive least squares with each error weighed by its correntropy, exp(−|e|² / 2σ²).

    The robust filter to choose when `x` is strongly coloured, as speech is. It takes length²
    operations a sample.

    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> desired = np.convolve(x, [1, -0.5])[:2000]
    >>> desired[::20] += 100
    >>> MCCRLSFilter(length=2)(x, desired, outputs=["weights"])[-1].round(1)
    array([ 1. , -0.5])
    """


class MEEFilter(ErrorEntropy, AdaptiveFilter, baseline=NLMSFilter, remedy=LOWER_THE_STEP):
    """Learn the FIR filter that turns `x` into `desired`, by minimum error entropy.

    It follows the stochastic information gradient of Erdogmus, Principe and Hild (2003). With Δ
    the difference from each of the last M samples and K = exp(−|Δe|² / 4σ²),
    w += 2μ · mean(K)^(α − 2) · Σ K·Δe·Δx* / (Σ‖Δx‖² + 0.02·M·p).

    Against impulses alone, `MCCFilter` does as well with less work. Differences hide what
    changes little in M samples, so the lowest frequencies of `x` are learned slowly.

    >>> x = np.random.default_rng(0).standard_normal(2000)
    >>> desired = np.convolve(x, [1, -0.5])[:2000]
    >>> desired[::20] += 100
    >>> MEEFilter(length=2)(x, desired, outputs=["weights"])[-1].round(1)
    array([ 1. , -0.5])
    """
