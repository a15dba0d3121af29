"""Kernel recursive least squares, sparsified by approximate linear dependence."""

from typing import Annotated, Any, NamedTuple

from numpy.typing import NDArray

from corrflow.runtime import Param, kernel, state

from .basis import LeastSquaresModel, insert, project
from .dictionary import Dictionary, evaluate, least_useful
from .linear import LinearPredictor
from .loop import Sample, learning_loop
from .matrices import add_outer, add_scaled, dot, multiply, set_row_and_column, square_matrix
from .roles import Filter, Predictor

LEAST_CONFIDENCE = 0.01
"""The least weight with which a new centre starts, so that its variance stays bounded."""
DISPLACE = 0.25
"""At the budget, a centre makes room if it is worth less than this share of the new input."""


class KRLS(NamedTuple):
    """The settings and arrays of a kernel RLS model, for `learning_loop`."""

    dictionary: Dictionary
    threshold: float
    inverse: NDArray[Any]
    covariance: NDArray[Any]
    """The covariance of f's values at the centres, in units of the noise."""
    scratch: NDArray[Any]


@kernel
def _learn(model: KRLS, sample: Sample) -> None:
    """Make a novel point a centre; for any other, take an RLS step on its projection."""
    dictionary, threshold, inverse, covariance, scratch = model
    point, target, error, weight = sample
    projection, gain, spare = scratch[0], scratch[1], scratch[2]
    used, novelty = dictionary.used[0], 1 - project(dictionary, inverse, projection)
    slot = used if novelty > threshold else -1
    if slot == dictionary.budget:
        for j in range(used):
            spare[j] = 1 / inverse[j, j]  # each centre's own novelty
        slot = least_useful(spare, dictionary.freshness, dictionary.row, used, DISPLACE * novelty)
    if slot >= 0:
        insert(dictionary, inverse, spare, slot, point, 1.0, target - (1 - weight) * error)
        set_row_and_column(covariance, slot, 0.0, projection, used)
        covariance[slot, slot] = 1 / max(weight, LEAST_CONFIDENCE)
    else:
        multiply(covariance, projection, gain, used)
        innovation_variance = 1 / weight + dot(projection, gain, used)
        add_outer(covariance, -1 / innovation_variance, gain, used)
        multiply(inverse, gain, spare, used)
        add_scaled(dictionary.weights, error / innovation_variance, spare, used)


class _KRLS(LeastSquaresModel):
    """The parameters and state that the KRLS filter and predictor share."""

    threshold: Annotated[
        float,
        Param(
            "Novelty ν above which an input becomes a centre; smaller keeps more",
            ge=1e-6,
            lt=1,
            live=True,
        ),
    ] = 0.01

    covariance: NDArray[Any] = state(learned=True)

    loop = learning_loop(evaluate, _learn)

    def reset(self) -> None:
        super().reset()
        self.covariance = square_matrix(self.budget)

    def model(self) -> KRLS:
        return KRLS(self.dictionary(), self.threshold, self.inverse, self.covariance, self.scratch)


_REMEDY = "Raise threshold, or lower kernel_size."


class KRLSFilter(
    Filter,
    _KRLS,
    remedy=_REMEDY,
    examples=[{"budget": 20, "length": 2, "warm_up": 50, "criterion": "mcc"}],
):
    """Learn a nonlinear system by kernel recursive least squares (ALD-KRLS).

    It minimises Σ g(e) · (desired − offset − f(u))² over all the past, with f a sum of kernels and
    u the last `length` samples of x. An input becomes a centre if the others cannot express it:

        novelty = 1 − kᵀK⁻¹k > threshold

    At the `budget` it displaces a far more redundant or stale centre, if there is one. g is 1 for
    `mse`; `mcc` makes it a Gaussian of twice the error's running scale.

    Engel, Mannor and Meir (2004). It learns in far fewer samples than `KLMSFilter`, at a cost that
    grows with the square of the centres. It never forgets: on a changing system, use `KRLSTFilter`.

    >>> x = np.random.default_rng(0).uniform(-1, 1, 3000)
    >>> error = KRLSFilter(length=2)(x, x * np.roll(x, 1)).error  # no linear filter can
    >>> print(error[-500:].std() < 0.05)
    True
    """


class KRLSPredictor(
    Predictor, _KRLS, remedy=_REMEDY, baseline=LinearPredictor, examples=[{"budget": 20}]
):
    """Predict a nonlinear series by kernel recursive least squares (ALD-KRLS).

    This is `KRLSFilter` from the `order` samples up to x[n − horizon] to x[n]. It suits short,
    clean records of fixed dynamics, and loses to `LinearPredictor` on linear processes and trends.

    >>> x = np.sin(np.arange(300.0)) ** 3
    >>> bool(abs(KRLSPredictor()(x).error[-100:]).max() < 0.02)
    True
    """
