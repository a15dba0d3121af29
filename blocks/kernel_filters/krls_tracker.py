"""The kernel RLS tracker: an online Gaussian process that forgets."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import In, Inlet, Out, Outlet, Param, Real, Vector, kernel, state
from corrflow.runtime.simd import LANES, load, store, zeros

from .basis import LeastSquaresModel, insert, project
from .dictionary import Dictionary, evaluate, padded
from .linear import LinearPredictor
from .loop import Sample, learning_loop
from .matrices import add_outer, add_scaled, dot, multiply, set_row_and_column, square_matrix
from .roles import Filter, Predictor

JITTER = 1e-6
"""Added to the kernel matrix's diagonal, so that it can be inverted."""


class Tracker(NamedTuple):
    """The settings and arrays of a KRLS tracker, for `learning_loop`."""

    dictionary: Dictionary
    forgetting: float
    noise: float
    inverse: NDArray[Any]
    prior: NDArray[Any]
    """The kernel matrix."""
    mean: NDArray[Any]
    covariance: NDArray[Any]
    """With `mean`, the posterior of f at the centres."""
    power: NDArray[Any]
    """The signal's power, which scales all variances, as a weighted sum and the sum of weights."""
    scratch: NDArray[Any]


@kernel(inline=False)
def _forget_and_multiply(
    covariance: NDArray[Any], prior: NDArray[Any], keep: float, scratch: NDArray[Any], used: int
) -> None:
    """Move Σ towards the prior, and set `scratch[1]` to Σ · `scratch[0]`, in one sweep."""
    for first in range(0, used, LANES):
        sums = zeros(scratch)
        for j in range(used):
            values = load(covariance[j], first) * keep + load(prior[j], first) * (1 - keep)
            store(covariance[j], first, values)
            sums += values * scratch[0, j]
        store(scratch[1], first, sums)


@kernel
def _uncertainty(model: Tracker, keep: float) -> tuple[float, float]:
    """Forget, then give the novelty of the point last evaluated and the variance of f there.

    `scratch` gets its projection, and its covariance with the centres.
    """
    projection, cross_covariance, used = (
        model.scratch[0],
        model.scratch[1],
        model.dictionary.used[0],
    )
    novelty = max(1 + JITTER - project(model.dictionary, model.inverse, projection), 0.0)
    _forget_and_multiply(model.covariance, model.prior, keep, model.scratch, used)
    return novelty, max(novelty + dot(projection, cross_covariance, used), 0.0)


@kernel
def _variance(model: Tracker) -> float:
    """Return the expected squared error at the point last evaluated."""
    power = model.power[0] / model.power[1] if model.power[1] > 0 else 0.0
    return power * (model.noise + _uncertainty(model, 1.0)[1])


@kernel(inline=False)
def _least_needed(
    weights: NDArray[Any],
    inverse: NDArray[Any],
    projection: NDArray[Any],
    novelty: float,
    residual: float,
) -> int:
    """Return the centre whose removal changes f least once the point is added.

    Returns −1 if that is the point itself.
    """
    slot, least = -1, abs(residual)
    for j in range(len(inverse)):
        share = projection[j] / novelty
        loss = abs(weights[j] - share * residual) / (inverse[j, j] + share * projection[j])
        if loss < least:
            slot, least = j, loss
    return slot


@kernel
def _learn(model: Tracker, sample: Sample) -> None:
    """Forget a little, condition the posterior on the sample, and keep the best centres."""
    dictionary, forgetting, noise, inverse, prior, mean, covariance, power, scratch = model
    projection, cross_covariance, used = scratch[0], scratch[1], dictionary.used[0]
    add_scaled(mean, math.sqrt(forgetting) - 1, mean, used)
    novelty, variance = _uncertainty(model, forgetting)
    expected, total_variance = dot(projection, mean, used), variance + noise / sample.weight
    innovation = (sample.target - expected) / total_variance
    add_scaled(mean, innovation, cross_covariance, used)
    add_outer(covariance, -1 / total_variance, cross_covariance, used)
    multiply(inverse, mean, dictionary.weights, used)
    power[0] = forgetting * power[0] + innovation**2 * total_variance
    power[1] = forgetting * power[1] + 1

    value = expected + innovation * variance
    slot = used if novelty >= JITTER else -1
    if slot == dictionary.budget:
        residual = value - dot(projection, mean, used)
        slot = _least_needed(dictionary.weights, inverse, projection, novelty, residual)
    if slot >= 0:
        insert(dictionary, inverse, scratch[2], slot, sample.point, 1 + JITTER, value)
        left = 1 - variance / total_variance
        set_row_and_column(prior, slot, 1.0, dictionary.row, used)
        set_row_and_column(covariance, slot, left, cross_covariance, used)
        mean[slot], covariance[slot, slot], prior[slot, slot] = value, left * variance, 1 + JITTER


class _Tracker(LeastSquaresModel):
    """The parameters and state that the KRLS-T filter and predictor share."""

    forgetting: Annotated[
        float,
        Param(
            "Forgetting factor λ; the memory is about 1 / (1 − λ) samples", gt=0, le=1, live=True
        ),
    ] = 0.9999
    regularization: Annotated[
        float,
        Param(
            "Regularization: the assumed power of the noise over that of the signal",
            ge=1e-6,
            le=1e6,
            live=True,
        ),
    ] = 0.01

    prior: NDArray[Any] = state(learned=True)
    mean: NDArray[Any] = state(learned=True)
    covariance: NDArray[Any] = state(learned=True)
    power: NDArray[Any] = state(learned=True)

    loop = learning_loop(evaluate, _learn, _variance)

    def reset(self) -> None:
        super().reset()
        self.prior, self.covariance = square_matrix(self.budget), square_matrix(self.budget)
        self.mean, self.power = np.zeros(padded(self.budget)), np.zeros(2)

    def model(self) -> Tracker:
        arrays = self.inverse, self.prior, self.mean, self.covariance, self.power, self.scratch
        return Tracker(self.dictionary(), self.forgetting, self.regularization, *arrays)


def _label(variance: Outlet | None, unit: str) -> None:
    """Give the `variance` output the square of the signal's unit."""
    if variance and unit:
        variance.unit = f"{unit}²"


_REMEDY = "Raise regularization, or lower kernel_size or budget."


class KRLSTFilter(
    Filter,
    _Tracker,
    remedy=_REMEDY,
    examples=[{"budget": 20, "length": 2, "warm_up": 50, "criterion": "mcc"}],
):
    """Track a nonlinear system, with error bars, by the kernel RLS tracker (KRLS-T).

    It keeps the Gaussian-process posterior N(μ, Σ) of f at `budget` centres, dropping the one that
    would be missed least. Before each sample the posterior decays towards the prior:

        μ ← √λ · μ,    Σ ← λ · Σ + (1 − λ) · K

    `variance` is the expected squared error of each output. `mcc` divides the noise power of each
    sample by the correntropy weight of its error.

    Van Vaerenbergh, Lázaro-Gredilla and Santamaría (2012). It is the slowest kernel filter.

    >>> x = np.random.default_rng(0).uniform(-1, 1, 3000)
    >>> error = KRLSTFilter(length=2)(x, x * np.roll(x, 1)).error  # no linear filter can
    >>> print(error[-500:].std() < 0.05)
    True
    """

    def setup(  # type: ignore[override]
        self, x: Inlet, desired: Inlet, output: Outlet, error: Outlet, variance: Outlet | None
    ) -> None:
        super().setup(x, desired, output, error)
        _label(variance, output.unit)

    def work(  # type: ignore[override]
        self,
        x: In[Vector[Real]],
        desired: In[Real],
        output: Out[Real],
        error: Out[Real],
        variance: Out[Real] | None,
    ) -> None:
        self.advance(x, desired, output, variance)
        np.subtract(desired, output, out=error)


class KRLSTPredictor(
    Predictor, _Tracker, remedy=_REMEDY, baseline=LinearPredictor, examples=[{"budget": 20}]
):
    """Predict a changing nonlinear series, with error bars, by the kernel RLS tracker (KRLS-T).

    This is `KRLSTFilter` from the `order` samples up to x[n − horizon] to x[n]. `variance` is the
    expected squared error of each prediction.

    >>> x = np.sin(np.arange(2000.0)) ** 3
    >>> print(KRLSTPredictor(order=4)(x).error[-100:].std() < 0.05)
    True
    """

    def setup(  # type: ignore[override]
        self, x: Inlet, forecast: Outlet | None, variance: Outlet | None
    ) -> None:
        super().setup(x, forecast)
        _label(variance, x.signal.unit)

    def work(  # type: ignore[override]
        self,
        x: In[Real],
        prediction: Out[Real],
        error: Out[Real],
        forecast: Out[Real] | None,
        variance: Out[Real] | None,
    ) -> None:
        self.follow(x, prediction, error, variance)
