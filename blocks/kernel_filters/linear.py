"""The linear predictor that the kernel predictors must beat."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Param, kernel, state
from corrflow.runtime.simd import LANES

from .dictionary import padded
from .loop import Sample, learning_loop
from .matrices import add_outer, add_scaled, dot, multiply, square_matrix
from .roles import Predictor

PRIOR_VARIANCE = 100.0
"""The variance with which each weight starts: so large that the result is least squares."""


class Linear(NamedTuple):
    """The settings and arrays of the linear model, for `learning_loop`."""

    recursive: bool
    step_size: float
    weights: NDArray[Any]
    covariance: NDArray[Any]
    inputs: NDArray[Any]
    """The point last evaluated, and a 1 for the intercept."""
    gain: NDArray[Any]


@kernel
def _evaluate(model: Linear, point: NDArray[Any]) -> float:
    for k in range(len(point)):
        model.inputs[k] = point[k]
    return dot(model.weights, model.inputs, len(point) + 1)


@kernel
def _learn(model: Linear, sample: Sample) -> None:
    recursive, step_size, weights, covariance, inputs, gain = model
    size = len(sample.point) + 1
    if recursive:
        multiply(covariance, inputs, gain, size)
        innovation_variance = 1 + max(dot(inputs, gain, size), 0.0)
        add_scaled(weights, sample.error / innovation_variance, gain, size)
        add_outer(covariance, -1 / innovation_variance, gain, size)
    else:
        add_scaled(weights, step_size * sample.error / dot(inputs, inputs, size), inputs, size)


class LinearPredictor(
    Predictor,
    remedy="Clip the signal's outliers first.",
    examples=[{}, {"method": "nlms", "horizon": 2}],
):
    """Predict a series as a weighted sum of its past: the baseline of the kernel predictors.

        prediction[n] = b + Σ w[k] · x[n − horizon − k],    k < order

    `rls` gives the least-squares fit to all the past, so no fixed linear predictor does much
    better. `nlms` is noisier, and follows change. Both lose on nonlinear dynamics and to impulses.

    >>> x = np.sin(np.arange(500.0))
    >>> print(abs(LinearPredictor(order=2)(x).error[-100:]).max() < 0.01)
    True
    """

    method: Annotated[
        Literal["rls", "nlms"],
        Param("How the weights are learned: recursive least squares, or normalised LMS"),
    ] = "rls"
    step_size: Annotated[float, Param("Step size of the `nlms` method", gt=0, lt=2, live=True)] = (
        0.2
    )

    weights: NDArray[Any] = state(learned=True)
    covariance: NDArray[Any] = state(learned=True)
    scratch: NDArray[Any] = state()

    loop = learning_loop(_evaluate, _learn)
    error_limit = 1e100  # an outlier that is first a target and then an input gives its square

    def reset(self) -> None:
        size = self.order + 1
        self.weights = np.zeros(padded(size) + LANES)
        self.scratch = np.zeros((2, padded(size) + LANES))
        self.scratch[0, self.order] = 1  # the input that the intercept multiplies
        self.covariance = square_matrix(size if self.method == "rls" else 0)
        np.fill_diagonal(self.covariance, PRIOR_VARIANCE)

    def model(self) -> Linear:
        learned = self.weights, self.covariance
        return Linear(self.method == "rls", self.step_size, *learned, *self.scratch)

    def cost(self) -> int:
        return self.covariance.size + self.order
