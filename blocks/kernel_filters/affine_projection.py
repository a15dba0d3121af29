"""Kernel affine projection, and its simplest case, normalised kernel LMS."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Param, kernel, state
from corrflow.runtime.simd import LANES, load, store

from .dictionary import Dictionary, DictionaryModel, admit, evaluate, expand, nearest, padded, put
from .linear import LinearPredictor
from .loop import Lesson, learning_loop
from .matrices import add_scaled, dot, solve
from .online import Criterion
from .roles import Filter, Predictor


class Memory(NamedTuple):
    """The last lessons, in a ring. H, their kernels with the centres, is `rows`."""

    points: NDArray[Any]
    """Laid out like a dictionary's centres."""
    targets: NDArray[Any]
    trusts: NDArray[Any]
    rows: NDArray[Any]
    gram: NDArray[Any]
    """H · Hᵀ"""
    lessons: NDArray[Any]


class Projection(NamedTuple):
    dictionary: Dictionary
    step_size: float
    coherence: float
    regularization: float
    memory: Memory
    system: NDArray[Any]
    scratch: NDArray[Any]


@kernel
def _add_centre(model: Projection, lesson: Lesson) -> None:
    dictionary, (points, targets, _, rows, gram, _) = model.dictionary, model.memory
    closeness = dictionary.row[nearest(dictionary.row, dictionary.used[0])]
    if closeness > model.coherence:
        return
    offer = model.step_size * lesson.trust * abs(lesson.error) * (1 - closeness)
    slot, column = admit(dictionary, lesson.point, offer), model.scratch
    if slot >= 0:
        expand(points, targets, column, len(rows), lesson.point)
        for i in range(len(rows)):
            for j in range(len(rows)):
                gram[i, j] += column[i] * column[j] - rows[i, slot] * rows[j, slot]
        for i in range(len(rows)):
            rows[i, slot] = column[i]


@kernel
def _learn(model: Projection, lesson: Lesson) -> None:
    _add_centre(model, lesson)
    dictionary, (points, targets, trusts, rows, gram, lessons) = model.dictionary, model.memory
    used, newest = dictionary.used[0], lessons[0] % len(rows)
    lessons[0] += 1
    put(points, newest, lesson.point)
    targets[newest], trusts[newest] = lesson.target, lesson.trust
    for first in range(0, used, LANES):
        store(rows[newest], first, load(dictionary.row, first))

    system, errors = model.system, model.scratch
    for i in range(len(rows)):
        gram[i, newest] = gram[newest, i] = dot(rows[i], dictionary.row, used)
        errors[i] = trusts[i] * (targets[i] - dot(rows[i], dictionary.weights, used))
    for i in range(len(rows)):
        for j in range(len(rows)):
            system[i, j] = gram[i, j] + model.regularization * (i == j)
    solve(system, errors)
    for i in range(len(rows)):
        add_scaled(dictionary.weights, model.step_size * errors[i], rows[i], used)


class _Normalised(DictionaryModel):
    step_size: Annotated[
        float, Param("η; larger learns faster and is noisier", gt=0, lt=2, live=True)
    ] = 0.3
    coherence: Annotated[
        float,
        Param("μ₀: a new centre has no kernel above this", gt=0, le=1, live=True),
    ] = 0.7
    regularization: Annotated[float, Param("ε; larger damps noise", ge=1e-9, le=1e6, live=True)] = (
        1.0
    )
    criterion: Criterion = "mse"

    points: NDArray[Any] = state(learned=True)
    targets: NDArray[Any] = state(learned=True)
    trusts: NDArray[Any] = state(learned=True)
    rows: NDArray[Any] = state(learned=True)
    gram: NDArray[Any] = state(learned=True)
    lessons: NDArray[Any] = state(learned=True)

    loop = learning_loop(evaluate, _learn)
    distance_share = 0.25  # wider kernels overlap so much that these steps converge slowly

    def remembered(self) -> int:
        return 1

    def forget(self) -> None:
        super().forget()
        count = self.remembered()
        self.points, self.lessons = self.tiles(count, math.inf), np.zeros(1, np.int64)
        self.targets, self.trusts = np.zeros((2, count))
        self.rows, self.gram = np.zeros((count, padded(self.budget))), np.zeros((count, count))

    def model(self) -> Projection:
        memory = Memory(self.points, self.targets, self.trusts, self.rows, self.gram, self.lessons)
        settings = self.step_size, self.coherence, self.regularization
        scratch = np.empty_like(self.gram), np.empty_like(self.targets)
        return Projection(self.dictionary(), *settings, memory, *scratch)

    def cost(self) -> int:
        return super().cost() + self.remembered() * (3 * self.budget + self.gram.size)


class _Affine(_Normalised):
    memory: Annotated[int, Param("Recent samples that each step fits", ge=1, le=64)] = 5
    step_size: Annotated[
        float, Param("η; larger learns faster and is noisier", gt=0, lt=2, live=True)
    ] = 0.1

    def remembered(self) -> int:
        return self.memory


_REMEDY = "Lower step_size, or raise regularization."


class KNLMSFilter(
    Filter, _Normalised, remedy=_REMEDY, examples=[{"budget": 40, "length": 2, "warm_up": 50}]
):
    """Learn a nonlinear system by normalised kernel LMS, with the coherence criterion.

    With h the kernels between the centres and the last `length` samples of x:

        weights ← weights + step_size · error · h / (regularization + hᵀh)

    Richard, Bermudez and Honeine (2009). Every step adjusts every weight, so it makes do with few
    centres. It converges more slowly than `KAPFilter`.
    """


class KNLMSPredictor(
    Predictor, _Normalised, remedy=_REMEDY, baseline=LinearPredictor, examples=[{"budget": 40}]
):
    """Predict a nonlinear series by normalised kernel LMS.

    This is `KNLMSFilter` from the `order` samples up to x[n − horizon] to x[n].
    """


class KAPFilter(
    Filter,
    _Affine,
    remedy=_REMEDY,
    examples=[{"budget": 40, "length": 2, "warm_up": 50, "criterion": "mcc"}],
):
    """Learn a nonlinear system by kernel affine projection, with the coherence criterion.

    With H the kernels between the last `memory` inputs and the centres, and d their targets:

        weights ← weights + step_size · Hᵀ (regularization · I + H Hᵀ)⁻¹ (d − H · weights)

    Richard, Bermudez and Honeine (2009). It converges faster than `KNLMSFilter` where successive
    inputs are alike, and amplifies noise more.
    """


class KAPPredictor(
    Predictor, _Affine, remedy=_REMEDY, baseline=LinearPredictor, examples=[{"budget": 40}]
):
    """Predict a nonlinear series by kernel affine projection.

    This is `KAPFilter` from the `order` samples up to x[n − horizon] to x[n].
    """
