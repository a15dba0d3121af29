"""Kernel affine projection, and its simplest case, normalised kernel LMS."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Param, kernel, state
from corrflow.runtime.simd import LANES, load, store

from .dictionary import Dictionary, DictionaryModel, admit, evaluate, expand, nearest, padded, put
from .linear import LinearPredictor
from .loop import Sample, learning_loop
from .matrices import add_scaled, dot, solve
from .online import Criterion
from .roles import Filter, Predictor


class Memory(NamedTuple):
    """The last training samples, in a ring."""

    points: NDArray[Any]
    """Laid out like a dictionary's centres."""
    targets: NDArray[Any]
    weights: NDArray[Any]
    """Each sample's correntropy weight."""
    rows: NDArray[Any]
    """H, the kernels between those samples and the centres."""
    gram: NDArray[Any]
    """H · Hᵀ"""
    seen: NDArray[Any]
    """How many samples there have been, as an array so that kernels can change it."""


class Projection(NamedTuple):
    """The settings and arrays of an affine projection model, for `learning_loop`."""

    dictionary: Dictionary
    step_size: float
    coherence: float
    regularization: float
    memory: Memory
    system: NDArray[Any]
    scratch: NDArray[Any]


@kernel
def _add_centre(model: Projection, sample: Sample) -> None:
    """Make the point a centre if no centre is too like it, and update H and H · Hᵀ."""
    dictionary, (points, targets, _, rows, gram, _) = model.dictionary, model.memory
    similarity = dictionary.row[nearest(dictionary.row, dictionary.used[0])]
    if similarity > model.coherence:
        return
    offer = model.step_size * sample.weight * abs(sample.error) * (1 - similarity)
    slot, column = admit(dictionary, sample.point, offer), model.scratch
    if slot >= 0:
        expand(points, targets, column, len(rows), sample.point)
        for i in range(len(rows)):
            for j in range(len(rows)):
                gram[i, j] += column[i] * column[j] - rows[i, slot] * rows[j, slot]
        for i in range(len(rows)):
            rows[i, slot] = column[i]


@kernel
def _learn(model: Projection, sample: Sample) -> None:
    """Store the sample, and step towards the weights that fit all the stored ones."""
    _add_centre(model, sample)
    dictionary, (points, targets, weights, rows, gram, seen) = model.dictionary, model.memory
    used, newest = dictionary.used[0], seen[0] % len(rows)
    seen[0] += 1
    put(points, newest, sample.point)
    targets[newest], weights[newest] = sample.target, sample.weight
    for first in range(0, used, LANES):
        store(rows[newest], first, load(dictionary.row, first))

    system, errors = model.system, model.scratch
    for i in range(len(rows)):
        gram[i, newest] = gram[newest, i] = dot(rows[i], dictionary.row, used)
        errors[i] = weights[i] * (targets[i] - dot(rows[i], dictionary.weights, used))
    for i in range(len(rows)):
        for j in range(len(rows)):
            system[i, j] = gram[i, j] + model.regularization * (i == j)
    solve(system, errors)
    for i in range(len(rows)):
        add_scaled(dictionary.weights, model.step_size * errors[i], rows[i], used)


class _Normalised(DictionaryModel):
    """Kernel affine projection with a memory of one sample, which is normalised kernel LMS."""

    step_size: Annotated[
        float, Param("Step size η; larger learns faster and is noisier", gt=0, lt=2, live=True)
    ] = 0.3
    coherence: Annotated[
        float,
        Param(
            "Coherence μ₀: an input becomes a centre if no kernel at it exceeds this",
            gt=0,
            le=1,
            live=True,
        ),
    ] = 0.7
    regularization: Annotated[
        float,
        Param("Regularization ε of each step; larger damps the noise", ge=1e-9, le=1e6, live=True),
    ] = 1.0
    criterion: Criterion = "mse"

    # These make up `Memory`. Model files store them by name, so `trusts` (its weights) and
    # `lessons` (its `seen`) must keep theirs.
    points: NDArray[Any] = state(learned=True)
    targets: NDArray[Any] = state(learned=True)
    trusts: NDArray[Any] = state(learned=True)
    rows: NDArray[Any] = state(learned=True)
    gram: NDArray[Any] = state(learned=True)
    lessons: NDArray[Any] = state(learned=True)

    loop = learning_loop(evaluate, _learn)
    distance_share = 0.25  # wider kernels overlap so much that these steps converge slowly

    def memory_length(self) -> int:
        return 1

    def reset(self) -> None:
        super().reset()
        count = self.memory_length()
        self.points, self.lessons = self.tiles(count, math.inf), np.zeros(1, np.int64)
        self.targets, self.trusts = np.zeros((2, count))
        self.rows, self.gram = np.zeros((count, padded(self.budget))), np.zeros((count, count))

    def model(self) -> Projection:
        memory = Memory(self.points, self.targets, self.trusts, self.rows, self.gram, self.lessons)
        settings = self.step_size, self.coherence, self.regularization
        scratch = np.empty_like(self.gram), np.empty_like(self.targets)
        return Projection(self.dictionary(), *settings, memory, *scratch)

    def cost(self) -> int:
        return super().cost() + self.memory_length() * (3 * self.budget + self.gram.size)


class _Affine(_Normalised):
    """Kernel affine projection with a longer memory."""

    memory: Annotated[int, Param("Number of recent samples that each step fits", ge=1, le=64)] = 5
    step_size: Annotated[
        float, Param("Step size η; larger learns faster and is noisier", gt=0, lt=2, live=True)
    ] = 0.1

    def memory_length(self) -> int:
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

    >>> x = np.random.default_rng(0).uniform(-1, 1, 3000)
    >>> error = KNLMSFilter(length=2)(x, x * np.roll(x, 1)).error  # no linear filter can
    >>> print(error[-500:].std() < 0.05)
    True
    """


class KNLMSPredictor(
    Predictor, _Normalised, remedy=_REMEDY, baseline=LinearPredictor, examples=[{"budget": 40}]
):
    """Predict a nonlinear series by normalised kernel LMS.

    This is `KNLMSFilter` from the `order` samples up to x[n − horizon] to x[n].

    >>> x = np.sin(np.arange(2000.0)) ** 3
    >>> print(KNLMSPredictor(order=4)(x).error[-100:].std() < 0.05)
    True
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

    >>> x = np.random.default_rng(0).uniform(-1, 1, 3000)
    >>> error = KAPFilter(length=2)(x, x * np.roll(x, 1)).error  # no linear filter can
    >>> print(error[-500:].std() < 0.05)
    True
    """


class KAPPredictor(
    Predictor, _Affine, remedy=_REMEDY, baseline=LinearPredictor, examples=[{"budget": 40}]
):
    """Predict a nonlinear series by kernel affine projection.

    This is `KAPFilter` from the `order` samples up to x[n − horizon] to x[n].

    >>> x = np.sin(np.arange(2000.0)) ** 3
    >>> print(KAPPredictor(order=4)(x).error[-100:].std() < 0.05)
    True
    """
