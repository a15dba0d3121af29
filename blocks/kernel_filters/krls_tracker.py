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
from .loop import Lesson, learning_loop
from .matrices import add_outer, add_scaled, dot, multiply, set_cross, square
from .roles import Filter, Predictor

JITTER = 1e-6
"""Added to the kernel matrix's diagonal, so that it can be inverted."""


class Tracker(NamedTuple):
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
    projection, shared, used = model.scratch[0], model.scratch[1], model.dictionary.used[0]
    novelty = max(1 + JITTER - project(model.dictionary, model.inverse, projection), 0.0)
    _forget_and_multiply(model.covariance, model.prior, keep, model.scratch, used)
    return novelty, max(novelty + dot(projection, shared, used), 0.0)


@kernel
def _variance(model: Tracker) -> float:
    power = model.power[0] / model.power[1] if model.power[1] > 0 else 0.0
    return power * (model.noise + _uncertainty(model, 1.0)[1])


@kernel(inline=False)
def _least_missed(
    weights: NDArray[Any],
    inverse: NDArray[Any],
    projection: NDArray[Any],
    novelty: float,
    misfit: float,
) -> int:
    """The centre whose loss would change f least once the point is added; −1 for the point."""
    slot, least = -1, abs(misfit)
    for j in range(len(inverse)):
        share = projection[j] / novelty
        loss = abs(weights[j] - share * misfit) / (inverse[j, j] + share * projection[j])
        if loss < least:
            slot, least = j, loss
    return slot


@kernel
def _learn(model: Tracker, lesson: Lesson) -> None:
    dictionary, forgetting, noise, inverse, prior, mean, covariance, power, scratch = model
    projection, shared, used = scratch[0], scratch[1], dictionary.used[0]
    add_scaled(mean, math.sqrt(forgetting) - 1, mean, used)
    novelty, variance = _uncertainty(model, forgetting)
    expected, spread = dot(projection, mean, used), variance + noise / lesson.trust
    surprise = (lesson.target - expected) / spread
    add_scaled(mean, surprise, shared, used)
    add_outer(covariance, -1 / spread, shared, used)
    multiply(inverse, mean, dictionary.weights, used)
    power[0] = forgetting * power[0] + surprise**2 * spread
    power[1] = forgetting * power[1] + 1

    value, slot = expected + surprise * variance, used if novelty >= JITTER else -1
    if slot == dictionary.budget:
        misfit = value - dot(projection, mean, used)
        slot = _least_missed(dictionary.weights, inverse, projection, novelty, misfit)
    if slot >= 0:
        insert(dictionary, inverse, scratch[2], slot, lesson.point, 1 + JITTER, value)
        left = 1 - variance / spread
        set_cross(prior, slot, 1.0, dictionary.row, used)
        set_cross(covariance, slot, left, shared, used)
        mean[slot], covariance[slot, slot], prior[slot, slot] = value, left * variance, 1 + JITTER


class _Tracker(LeastSquaresModel):
    forgetting: Annotated[
        float, Param("λ; the memory is about 1 / (1 − λ) samples", gt=0, le=1, live=True)
    ] = 0.9999
    regularization: Annotated[
        float, Param("Noise power over signal power", ge=1e-6, le=1e6, live=True)
    ] = 0.01

    prior: NDArray[Any] = state(learned=True)
    mean: NDArray[Any] = state(learned=True)
    covariance: NDArray[Any] = state(learned=True)
    power: NDArray[Any] = state(learned=True)

    loop = learning_loop(evaluate, _learn, _variance)

    def forget(self) -> None:
        super().forget()
        self.prior, self.covariance = square(self.budget), square(self.budget)
        self.mean, self.power = np.zeros(padded(self.budget)), np.zeros(2)

    def model(self) -> Tracker:
        arrays = self.inverse, self.prior, self.mean, self.covariance, self.power, self.scratch
        return Tracker(self.dictionary(), self.forgetting, self.regularization, *arrays)


def _label(variance: Outlet | None, unit: str) -> None:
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
