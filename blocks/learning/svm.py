"""The support vector machine, as a baseline for features of most information."""

import math
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import Auto, Param, kernel, state

from ..maths.robust import median
from .classifiers import Classifier
from .rows import fill_bumps, fill_filtered, standardised
from .training import Values, over_tiles, some_of

_SETTLED = 1e-3
"""How far a sample may stay from where its multiplier says that it is."""
_MOST_SWEEPS = 2000
_GROUP = 64  # samples


class SVMClassifier(Classifier):
    """A support vector machine with a Gaussian kernel, for each class against the rest.

        maximise Σ αᵢ − ½ Σ αᵢ·αⱼ·dᵢ·dⱼ·(k(xᵢ − xⱼ) + 1), with 0 ≤ α ≤ penalty and d = ±1

    Cortes and Vapnik (1995), with the bias as a constant feature. That frees the multipliers from
    each other, so they are set one at a time. `margin` is the lead of the best class's machine.
    Distances are Euclidean, so channels need comparable units.

    >>> SVMClassifier()([0, 9], labels=[1, 1, 2, 2], train=[-1, 1, -8, 8])
    array([1, 2])
    """

    kernel_size: Annotated[
        float | Auto, Param("σ, in the unit of x; auto is half the median distance", gt=0)
    ] = "auto"
    penalty: Annotated[float, Param("C, the cost of a sample inside the margin", gt=0, le=1e6)] = (
        1.0
    )
    max_samples: Annotated[
        int, Param("Of a longer record, so many are drawn to learn from", ge=100, le=16_384)
    ] = 5000

    supports: Values = state(learned=True)
    """The support vectors, less the centre and in kernel sizes."""
    weights: Values = state(learned=True)
    """α·d, indexed [class, support vector]."""
    size: float = state(0.0, learned=True)

    def shapes(self, channels: int) -> dict[str, Any]:
        return {"supports": ("supports", channels), "weights": ("classes", "supports")}

    def learn(self, samples: Values, members: Values) -> None:
        drawn = np.arange(len(samples))[some_of(len(samples), self.max_samples)]
        drawn = np.union1d(drawn, np.unique(members, return_index=True)[1])  # rare classes too
        # In the record's order, neighbours would undo each other's steps.
        drawn = np.random.default_rng(0).permutation(drawn)
        samples, members = samples[drawn], members[drawn]
        self.centre = np.median(samples[:65], axis=0)
        self.size = (
            _typical_distance(samples) / 2 if self.kernel_size == "auto" else self.kernel_size
        )
        scaled = ((samples - self.centre) / self.size).clip(-1e15, 1e15)
        gram, halves = np.empty((len(scaled),) * 2, np.float32), np.square(scaled).sum(axis=1) / 2

        def fill(first: int, stop: int) -> None:
            exponents = scaled[first:stop] @ scaled.T
            exponents -= halves
            exponents -= halves[first:stop, None]
            np.exp(exponents.clip(-40, 0, out=gram[first:stop]), out=gram[first:stop])

        cost = len(scaled) * (3 + scaled.shape[1] / 20)
        over_tiles(fill, len(scaled), _GROUP, cost, self.context.progress)
        np.fill_diagonal(gram, 1)
        weights = np.zeros((len(self.classes), len(scaled)))
        for member, own in enumerate(weights[: 1 if len(weights) == 2 else None]):
            signs, outputs = np.where(members == member, 1.0, -1.0), np.zeros(len(scaled))
            for _ in range(_MOST_SWEEPS):
                self.context.progress(member / len(weights))
                if _sweep(gram, signs, self.penalty, own, outputs) < _SETTLED:
                    break
        if len(weights) == 2:
            weights[1] = -weights[0]
        used = weights.any(axis=0)
        self.supports, self.weights = scaled[used], weights.compress(used, axis=1)
        self.context.progress(1)

    def evidence(self, x: Values) -> Values:
        evidence, unit = np.empty((len(self.classes), len(x))), np.full(x.shape[1], self.size)
        biases = self.weights.sum(axis=1)

        def some(first: int, stop: int) -> None:
            bumps = np.empty((len(self.supports), stop - first))
            fill_bumps(standardised(x, first, stop, self.centre, unit), self.supports, 1, bumps)
            for weights, bias, row in zip(self.weights, biases, evidence, strict=True):
                fill_filtered(bumps, weights[None], bias, row[first:stop])

        cost = self.supports.size / 8 + 2 * len(self.supports)
        over_tiles(some, len(x), 3 * _GROUP // 2, cost, self.context.progress)
        return evidence.T

    def report(self) -> dict[str, Any]:
        return (
            {"kernel_size": self.size, "support_vectors": len(self.supports)} if self.size else {}
        )


def _typical_distance(samples: Values) -> float:
    from scipy.spatial.distance import pdist

    distances = pdist(samples[:128])
    if distances.any():
        return float(median(distances[distances > 0]))
    return math.hypot(*np.ptp(samples, axis=0)) or 1.0


@kernel(inline=False)
def _sweep(gram: Values, signs: Values, penalty: float, weights: Values, outputs: Values) -> float:
    """Give each α·d in turn its best value. Returns the largest shortfall that this mended."""
    largest = 0.0
    for i in range(len(signs)):
        wanted = (weights[i] + (signs[i] - outputs[i]) / 2) * signs[i]
        change = min(max(wanted, 0.0), penalty) * signs[i] - weights[i]
        if abs(change) > min(penalty, 1.0) * _SETTLED / 8:
            weights[i] += change
            largest, row = max(largest, 2 * abs(change)), gram[i]
            for j in range(len(signs)):
                outputs[j] += change * (row[j] + 1.0)
    return largest
