"""Kernel LMS on random Fourier features."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Array, BlockError, Param, kernel, state
from corrflow.runtime.simd import LANES, load, minimum, store, total, zeros

from .dictionary import KernelModel, padded
from .linear import LinearPredictor
from .loop import Sample, learning_loop
from .matrices import add_scaled
from .online import Criterion
from .roles import Filter, Predictor

_SINE = tuple((-1) ** n * math.tau ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(10))
"""The Taylor series of sin 2πt, exact in double precision for a quarter of a turn."""


class Features(NamedTuple):
    """The settings and arrays of a random-feature model, for `learning_loop`."""

    step_size: float
    """The KLMS step size over the expected energy of the features."""
    frequencies: NDArray[Any]
    """The frequencies in turns, laid out like a dictionary's centres."""
    phases: NDArray[Any]
    weights: NDArray[Any]
    values: NDArray[Any]
    """The features of the point last evaluated."""


@kernel
def _cosine(turns: Any, single: bool) -> Any:
    """Return cos 2πt for lanes, which `math.cos` does not take."""
    rounder = 1.5 * 2.0 ** (23 if single else 52)  # adding it drops the fraction
    angle = 0.25 - minimum(abs(turns - ((turns + rounder) - rounder)), 0.5)
    squared, series = angle * angle, zeros(turns)
    for n in range(5 if single else 9, -1, -1):
        series = series * squared + _SINE[n]
    return series * angle


@kernel
def _evaluate(model: Features, point: NDArray[Any]) -> float:
    _, frequencies, phases, weights, values = model
    sums = zeros(weights)
    for first in range(0, len(weights), LANES):
        tile, turns = frequencies[first * len(point) :], load(phases, first)
        for k in range(len(point)):
            turns += load(tile, k * LANES) * point[k]
        features = _cosine(turns, weights.itemsize == 4)
        store(values, first, features)
        sums += features * load(weights, first)
    return float(total(sums))


@kernel
def _learn(model: Features, sample: Sample) -> None:
    change = model.step_size * sample.weight * sample.error
    add_scaled(model.weights, change, model.values, len(model.weights))


class _RandomFeatures(KernelModel):
    """The parameters and state that the random-feature filter and predictor share."""

    budget: Annotated[int, Param("Number of random features", ge=1, le=1_000_000)] = 512
    step_size: Annotated[
        float, Param("Step size η; larger learns faster and is noisier", gt=0, le=1, live=True)
    ] = 0.2
    criterion: Criterion = "mse"
    features: Annotated[
        Array | None,
        Param(
            "Your own features, one in each row: ω·σ with the newest sample first, then the phase "
            "b; empty to draw them"
        ),
    ] = None

    frequencies: NDArray[Any] = state(learned=True)
    phases: NDArray[Any] = state(learned=True)
    weights: NDArray[Any] = state(learned=True)

    loop = learning_loop(_evaluate, _learn)
    single_precision = True

    def reset(self) -> None:
        if self.frequencies is None:
            self._lay_out_features()
        self.weights = np.zeros_like(self.phases)

    def _lay_out_features(self) -> None:
        """Draw the features, or take the given ones, and store them in tiles."""
        size, table = self.point_size, self.features
        self.frequencies = self.tiles(self.budget, 0)
        if table is None:
            random = self.context.random()
            phases = random.uniform(0, math.tau, self.budget)
            table = np.column_stack([random.standard_normal((self.budget, size)), phases])
        elif table.shape != (self.budget, size + 1) or np.iscomplexobj(table):
            message = f"must be {self.budget} rows (the budget) of {size + 1} real numbers."
            raise BlockError(message, parameter="features")
        turns = np.pad(table / math.tau, [(0, padded(self.budget) - self.budget), (0, 0)])
        oldest_first = turns[:, :-1].reshape(-1, LANES, self.window, self.channels)[:, :, ::-1]
        self.frequencies[:] = np.moveaxis(oldest_first, 1, -1).reshape(-1)
        self.phases = turns[: self.budget, -1].astype(self.precision)

    def model(self) -> Features:
        arrays = self.frequencies, self.phases, self.weights, np.empty_like(self.weights)
        return Features(2 * self.step_size / self.budget, *arrays)


_REMEDY = "Lower step_size."


class RandomFeatureFilter(
    Filter,
    _RandomFeatures,
    remedy=_REMEDY,
    examples=[{"budget": 40, "length": 2, "warm_up": 50, "criterion": "mcc"}],
):
    """Learn a nonlinear system by kernel LMS on random Fourier features (RFF-KLMS).

    With u the last `length` samples of x, ω ~ N(0, I / σ²) and b uniform, this is LMS on

        z(u) = √(2 / budget) · cos(ω·u + b),    for which z(u)·z(v) ≈ exp(−|u − v|² / 2σ²)

    Singh, Ahuja and Moulin (2012). It keeps no inputs, and costs the same from the first sample.
    It loses to `KLMSFilter` where the inputs fill little of their space.

    >>> x = np.random.default_rng(0).uniform(-1, 1, 3000)
    >>> error = RandomFeatureFilter(length=2)(x, x * np.roll(x, 1)).error  # no linear filter can
    >>> print(error[-500:].std() < 0.05)
    True
    """


class RandomFeaturePredictor(
    Predictor, _RandomFeatures, remedy=_REMEDY, baseline=LinearPredictor, examples=[{"budget": 40}]
):
    """Predict a nonlinear series by kernel LMS on random Fourier features (RFF-KLMS).

    This is `RandomFeatureFilter` from the `order` samples up to x[n − horizon] to x[n].

    >>> x = np.sin(np.arange(2000.0)) ** 3
    >>> print(RandomFeaturePredictor(order=4)(x).error[-100:].std() < 0.05)
    True
    """
