"""The support vector machine, as a baseline for features of most information."""

from typing import Annotated, Any

import numpy as np

from corrflow.runtime import Auto, BlockError, Param, kernel, state

from ..common.feature_rows import fill_bumps, fill_filtered, place_of_largest, standardised
from ..common.training import Values, over_tiles, typical_distance
from ..maths.subsampling import some_of
from .classifiers import Classifier

_SETTLED = 1e-3
"""How far a sample may stay from where its multiplier says that it is."""
_STEPS, _ROUNDS = 1000, 1000
_GROUP = 96  # samples


class SVMClassifier(Classifier):
    """A support vector machine with a Gaussian kernel, for each class against the rest.

        maximise Σ αᵢ − ½ Σ αᵢ·αⱼ·dᵢ·dⱼ·k(xᵢ − xⱼ), with d = ±1, Σ α·d = 0 and 0 ≤ α ≤ penalty

    It is solved for two multipliers at a time. `margin` is the lead of the best class's machine.
    Distances are Euclidean, so channels need comparable units.

    >>> SVMClassifier()([0, 9], labels=[1, 1, 2, 2], train=[-1, 1, -8, 8])
    array([1, 2])
    """

    kernel_size: Annotated[
        float | Auto,
        Param("Width σ of the kernel, in the unit of x; `auto` is half the median distance", gt=0),
    ] = "auto"
    penalty: Annotated[float, Param("Cost C of a sample that crosses the margin", gt=0, le=1e6)] = (
        1.0
    )
    max_samples: Annotated[
        int,
        Param(
            "Most samples to learn from; they are drawn from all over a longer record",
            ge=100,
            le=12_000,
        ),
    ] = 5000

    supports: Values = state(learned=True)
    """The support vectors, less the centre and in kernel sizes."""
    weights: Values = state(learned=True)
    """α·d, indexed [class, support vector]."""
    biases: Values = state(learned=True)
    size: float = state(0.0, learned=True)

    def shapes(self, channels: int) -> dict[str, Any]:
        shapes = {"supports": ("supports", channels), "weights": ("classes", "supports")}
        return shapes | {"biases": ("classes",)}

    def learn(self, samples: Values, members: Values) -> None:
        drawn = np.arange(len(samples))[some_of(len(samples), self.max_samples)]
        drawn = np.union1d(drawn, np.unique(members, return_index=True)[1])  # rare classes too
        samples, members = samples[drawn], members[drawn]
        self.centre = np.median(samples[some_of(len(samples), 65)], axis=0)
        self.size = (
            typical_distance(samples) / 2 if self.kernel_size == "auto" else self.kernel_size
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
        self.biases = np.zeros(len(weights))
        for member, own in enumerate(weights[: 1 if len(weights) == 2 else None]):
            shortfalls = np.where(members == member, 1.0, -1.0)
            highest = self.penalty * (members == member)
            for _ in range(_ROUNDS):
                self.context.progress((member + 0.5) / len(weights))
                gap, self.biases[member] = _optimise(
                    gram, highest, highest - self.penalty, own, shortfalls
                )
                if gap < _SETTLED:
                    break
            else:
                raise BlockError("is too large for classes that overlap so.", parameter="penalty")
        if len(weights) == 2:
            weights[1], self.biases[1] = -weights[0], -self.biases[0]
        used = weights.any(axis=0)
        self.supports, self.weights = scaled[used], weights.compress(used, axis=1)
        self.context.progress(1)

    def evidence(self, x: Values) -> Values:
        evidence, unit = np.empty((len(self.classes), len(x))), np.full(x.shape[1], self.size)

        def some(first: int, stop: int) -> None:
            bumps = np.empty((len(self.supports), stop - first))
            fill_bumps(standardised(x, first, stop, self.centre, unit), self.supports, 1, bumps)
            for weights, bias, row in zip(self.weights, self.biases, evidence, strict=True):
                fill_filtered(bumps, weights[None], bias, row[first:stop])

        cost = self.supports.size / 8 + 2 * len(self.supports)
        over_tiles(some, len(x), _GROUP, cost, self.context.progress)
        return evidence.T

    def report(self) -> dict[str, Any]:
        return (
            {"kernel_size": self.size, "support_vectors": len(self.supports)} if self.size else {}
        )


@kernel(inline=False)
def _optimise(
    gram: Values, highest: Values, lowest: Values, weights: Values, shortfalls: Values
) -> tuple[float, float]:
    """Move weight α·d to the sample whose output is furthest short, from where that gains most.

    Returns how far from the optimum this began its last step, and the bias.
    """
    scores, gap, bias = np.empty(len(weights)), 0.0, 0.0
    for _ in range(_STEPS):
        for n in range(len(scores)):
            scores[n] = shortfalls[n] - 1e300 * (weights[n] >= highest[n])
        i = place_of_largest(scores)
        for n in range(len(scores)):
            scores[n] = -shortfalls[n] - 1e300 * (weights[n] <= lowest[n])
        most, row = shortfalls[i], gram[i]
        gap = most + scores[place_of_largest(scores)]
        bias = most - gap / 2
        if gap < _SETTLED:
            break
        for n in range(len(scores)):
            scores[n] = max(most + scores[n], 0.0) ** 2 / (1 + 1e-9 - row[n])
        j = place_of_largest(scores)
        other, room, spare = gram[j], highest[i] - weights[i], weights[j] - lowest[j]
        step = min((most - shortfalls[j]) / (2 + 2e-9 - 2 * row[j]), room, spare)
        weights[i] = highest[i] if step == room else weights[i] + step
        weights[j] = lowest[j] if step == spare else weights[j] - step
        for n in range(len(scores)):
            shortfalls[n] -= step * (row[n] - other[n])
    return gap, bias
