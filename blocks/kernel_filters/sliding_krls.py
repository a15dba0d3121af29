"""Kernel ridge regression on a sliding window."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Param, kernel, state

from .basis import LeastSquaresModel, insert
from .dictionary import Dictionary, evaluate
from .linear import LinearPredictor
from .loop import Sample, learning_loop
from .roles import Filter, Predictor


class SlidingKRLS(NamedTuple):
    """The settings and arrays of a sliding-window model, for `learning_loop`."""

    dictionary: Dictionary
    regularization: float
    inverse: NDArray[Any]
    scratch: NDArray[Any]
    seen: NDArray[Any]
    """How many samples there have been. Each takes the slot of the oldest."""


@kernel
def _learn(model: SlidingKRLS, sample: Sample) -> None:
    dictionary, regularization, inverse, scratch, seen = model
    slot, diagonal = seen[0] % dictionary.budget, 1 + regularization / sample.weight
    insert(dictionary, inverse, scratch, slot, sample.point, diagonal, sample.target)
    seen[0] += 1


class _SlidingKRLS(LeastSquaresModel):
    """The parameters and state that the sliding-window filter and predictor share."""

    regularization: Annotated[
        float,
        Param(
            "Regularization: the assumed power of the noise over that of the signal",
            ge=1e-6,
            le=1e6,
        ),
    ] = 0.01

    lessons: NDArray[Any] = state(learned=True)
    """The count of samples. Model files store it under this name."""

    loop = learning_loop(evaluate, _learn)

    def reset(self) -> None:
        super().reset()
        self.lessons = np.zeros(1, np.int64)

    def model(self) -> SlidingKRLS:
        arrays = self.inverse, self.scratch[0], self.lessons
        return SlidingKRLS(self.dictionary(), self.regularization, *arrays)


_REMEDY = "Raise regularization."


class SlidingKRLSFilter(
    Filter,
    _SlidingKRLS,
    remedy=_REMEDY,
    examples=[{"budget": 20, "length": 2, "warm_up": 50, "criterion": "mcc"}],
):
    """Follow a changing nonlinear system by sliding-window kernel RLS.

    The centres are the last `budget` inputs, and the weights are their kernel ridge regression:

        weights = (K + regularization · I)⁻¹ (desired − offset)

    `mcc` divides each input's regularization by the correntropy weight of its error.

    Van Vaerenbergh, Vía and Santamaría (2006). One window after a change it has forgotten the old
    system entirely. It knows no more than a window, so on a fixed system `KRLSFilter` does better.

    >>> x = np.random.default_rng(0).uniform(-1, 1, 3000)
    >>> error = SlidingKRLSFilter(length=2)(x, x * np.roll(x, 1)).error  # no linear filter can
    >>> print(error[-500:].std() < 0.05)
    True
    """


class SlidingKRLSPredictor(
    Predictor, _SlidingKRLS, remedy=_REMEDY, baseline=LinearPredictor, examples=[{"budget": 20}]
):
    """Predict a changing nonlinear series by sliding-window kernel RLS.

    This is `SlidingKRLSFilter` from the `order` samples up to x[n − horizon] to x[n].

    >>> x = np.sin(np.arange(2000.0)) ** 3
    >>> print(SlidingKRLSPredictor(order=4)(x).error[-100:].std() < 0.05)
    True
    """
