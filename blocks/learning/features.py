"""Linear features that keep the most information about a class."""

import math
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import (
    AnyShape,
    Auto,
    Axis,
    BlockError,
    In,
    Inlet,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    state,
)

from ..common.feature_rows import project
from ..common.training import Trained, Values, classes_of, flat, training_record, width
from ..maths.subsampling import some_of
from .information import Measure, descend, euclidean_qmi
from .whitening import MAX_RANK, orthonormal, whitening

_SCOUTING = 600
"""Samples on which the starts are compared."""
_STEPS = 30
_SAMPLES_PER_COMPONENT = 10
_SAMPLES_PER_FEATURE = 5  # with fewer, some projection parts any two classes


def labelled_example(length: int) -> dict[str, Values]:
    labels = np.arange(length // 100) % 2
    points = np.random.default_rng(0).normal(size=(length // 4, 3))
    return {"x": points, "labels": labels, "train": points[: len(labels)] + 3 * labels[:, None]}


class QMIFeatures(Trained, examples=[{"starts": 1}], example_inputs=labelled_example):
    """Project vectors or images onto the few directions that say most about their class.

        maximise Σ_c ∫ (p(y, c) − p(y)·p(c))² dy over y = Wᵀz, with WᵀW = I and z the white input

    Príncipe, Fisher and Xu (2000). `labels` go with `train`, or with `x` if that is unconnected.

    Unlike linear discriminants, it finds classes that share a mean, such as rings. For Gaussian
    classes of one covariance, those do as well and cost less.

    >>> x = np.random.default_rng(0).normal(size=(600, 4))
    >>> feature = QMIFeatures(dimensions=1)(x, labels=abs(x[:, 2]) > 0.7)[:, 0]
    >>> print(abs(np.corrcoef(feature, x[:, 2])[0, 1]).round(1))  # the classes share their mean
    1.0
    """

    dimensions: Annotated[int, Param("Number of features to extract", ge=1, le=64)] = 2
    kernel_size: Annotated[
        float | Auto,
        Param(
            "Width σ of the Parzen window, as a share of the features' rms; `auto` is ½",
            ge=0.01,
            le=100,
        ),
    ] = "auto"
    components: Annotated[
        int | Auto,
        Param(
            "Number of principal components to search in; `auto` is one for every 10 samples",
            ge=1,
            le=MAX_RANK,
        ),
    ] = "auto"
    starts: Annotated[
        int, Param("Number of searches from different starts; the best is kept", ge=1, le=1000)
    ] = 3
    max_samples: Annotated[
        int, Param("Most samples that enter the sum over pairs", ge=100, le=4096)
    ] = 2000

    centre: Values = state(learned=True)
    projection: Values = state(learned=True)
    information: float = state(0.0, learned=True)
    size: float = state(0.5, learned=True)

    def setup(self, x: Inlet, labels: Inlet | None, train: Inlet | None, features: Outlet) -> None:
        self.arrange(x, train, labels=labels)
        self.expect(x, "dimensions")
        if self.dimensions > width(x):
            raise BlockError(f"is more than the {width(x)} channels.", parameter="dimensions")
        features.shape, features.unit = (self.dimensions,), ""
        features.axes = (Axis("channel", [f"feature {n}" for n in range(self.dimensions)]),)

    def begin(self, x: Values, labels: Values | None, train: Values | None) -> None:
        if labels is None:
            channels = math.prod(x.shape[1:])
            self.require_model(centre=(channels,), projection=(channels, self.dimensions))
            return
        samples = flat(training_record(x, train, self.dimensions + 2, labels))
        if len(samples) < _SAMPLES_PER_FEATURE * (self.dimensions + 1):
            self.context.warn(f"its features may be chance, from only {len(samples)} samples.")
        self.size = self.size if self.kernel_size == "auto" else self.kernel_size
        members, random = classes_of(labels)[1], self.context.random()
        affordable = min(max(len(samples) // _SAMPLES_PER_COMPONENT, 16), 128)
        most = max(affordable if self.components == "auto" else self.components, self.dimensions)
        found = whitening(samples, most, self.context.progress)
        if found.rank < self.dimensions:
            raise BlockError(
                f"is more than the input's rank, which is {found.rank}.", parameter="dimensions"
            )
        starts = _informed_starts(found.white.T, members[found.inliers], self.dimensions)
        starts += list(random.normal(size=(self.starts, found.rank, self.dimensions)))
        drawn = some_of(len(samples), self.max_samples)
        white, members = (samples[drawn] - found.centre) @ found.matrix, members[drawn]
        few = some_of(len(white), _SCOUTING)
        cost = self.cost(white[few], members[few], 0.3)
        fits = [descend(cost, start, _STEPS) for start in map(orthonormal, starts[: self.starts])]
        least, best = min(fits, key=lambda fit: fit[0])
        if len(white) > _SCOUTING:
            cost = self.cost(white, members, 0.7)
            least, best = descend(cost, orthonormal(best), _STEPS)
        self.centre, self.projection = found.centre, found.matrix @ orthonormal(best)
        self.information = float(np.exp(-least))
        self.context.progress(1)

    def cost(self, white: Values, members: Values, done: float) -> Measure:
        """−log QMI of a matrix's span, with its gradient."""
        information = euclidean_qmi(members == members[:, None], self.size)

        def cost(matrix: Values) -> tuple[float, Values]:
            self.context.progress(done)
            basis = orthonormal(matrix)
            value, forces = information(white @ basis)
            value, slope = max(value, 1e-12), white.T @ forces
            across = (slope - basis @ (basis.T @ slope)) @ np.linalg.inv(basis.T @ matrix)
            return -np.log(value), -across / value

        return cost

    def work(
        self,
        x: In[AnyShape[Real]],
        labels: In[AnyShape[Real]] | None,
        train: In[AnyShape[Real]] | None,
        features: Out[Vector[Real]],
    ) -> None:
        project(x, self.centre, self.projection, features, self.context.progress)

    def report(self) -> dict[str, Any]:
        return (
            {"information": self.information, "kernel_size": self.size} if self.information else {}
        )


def _informed_starts(white: Values, members: Values, dimensions: int) -> list[Values]:
    """The directions in which the means of the classes differ most, and those for covariances."""
    identity = np.eye(white.shape[1])
    spreads, means = np.zeros((2, *identity.shape))
    for member in np.unique(members):
        own = white[members == member]
        mean = own.mean(axis=0)
        excess = identity - (own - mean).T @ (own - mean) / len(own)
        spreads += len(own) * excess @ excess
        means += len(own) * np.outer(mean, mean)
    return [np.linalg.eigh(m)[1][:, -dimensions:] for m in (means + 1e-3 * spreads, spreads)]
