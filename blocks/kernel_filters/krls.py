"""Kernel recursive least squares, sparsified by approximate linear dependence."""

from typing import Annotated, Any, NamedTuple

from numpy.typing import NDArray

from corrflow.runtime import Param, kernel, state

from .basis import LeastSquaresModel, insert, project
from .dictionary import Dictionary, cheapest, evaluate
from .linear import LinearPredictor
from .loop import Lesson, learning_loop
from .matrices import add_outer, add_scaled, dot, multiply, set_cross, square
from .roles import Filter, Predictor

LEAST_CONFIDENCE = 0.01
DISPLACE = 0.25
"""At the budget, a centre makes room if it is worth less than this share of the new input."""


class KRLS(NamedTuple):
    dictionary: Dictionary
    threshold: float
    inverse: NDArray[Any]
    covariance: NDArray[Any]
    """Of the values of f at the centres, in units of the noise."""
    scratch: NDArray[Any]


@kernel
def _learn(model: KRLS, lesson: Lesson) -> None:
    dictionary, threshold, inverse, covariance, scratch = model
    point, target, error, trust = lesson
    projection, gain, spare = scratch[0], scratch[1], scratch[2]
    used, novelty = dictionary.used[0], 1 - project(dictionary, inverse, projection)
    slot = used if novelty > threshold else -1
    if slot == dictionary.budget:
        for j in range(used):
            spare[j] = 1 / inverse[j, j]  # each centre's own novelty
        slot = cheapest(spare, dictionary.freshness, dictionary.row, used, DISPLACE * novelty)
    if slot >= 0:
        insert(dictionary, inverse, spare, slot, point, 1.0, target - (1 - trust) * error)
        set_cross(covariance, slot, 0.0, projection, used)
        covariance[slot, slot] = 1 / max(trust, LEAST_CONFIDENCE)
    else:
        multiply(covariance, projection, gain, used)
        spread = 1 / trust + dot(projection, gain, used)
        add_outer(covariance, -1 / spread, gain, used)
        multiply(inverse, gain, spare, used)
        add_scaled(dictionary.weights, error / spread, spare, used)


class _KRLS(LeastSquaresModel):
    threshold: Annotated[
        float, Param("ν: the novelty that earns an input a centre", ge=1e-6, lt=1, live=True)
    ] = 0.01

    covariance: NDArray[Any] = state(learned=True)

    loop = learning_loop(evaluate, _learn)

    def forget(self) -> None:
        super().forget()
        self.covariance = square(self.budget)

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
