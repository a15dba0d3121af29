"""How well sources were separated, and samples labelled."""

from collections import Counter
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import AnyShape, Block, BlockError, In, Inlet, Param, Real, Vector, state

from ..common.training import FRAME, Values, whole_numbers, width

_MAX_PAIRS = 2**20


def _labels(length: int) -> dict[str, Values]:
    return {"estimate": np.arange(length // 4) % 3, "truth": np.arange(length // 4) % 6}


class SeparationScore(Block, score="highest sir_db"):
    """The signal-to-interference ratio of separated sources, whatever their order and gain.

    Each estimate is fitted as a sum of the true sources. Its ratio is the power of the source that
    it is paired with over that of the others; noise that is none of them does not count.

    >>> truth = np.random.default_rng(0).normal(size=(10_000, 2))
    >>> round(SeparationScore()(truth @ [[0.1, -5], [1, 0.5]], truth)["sir_db"])
    20
    """

    skip: Annotated[
        int,
        Param("Length of the start that is left out of the score", unit="samples", ge=0, le=2**53),
    ] = 0

    products: Values = state()
    """Of the columns 1, truth and estimate, less their first values."""
    origin: Values = state()
    sources: int = state(0)

    def setup(self, estimate: Inlet, truth: Inlet) -> None:
        if width(truth) < 2:
            raise BlockError("needs at least two true sources.")
        estimate.skip = truth.skip = self.skip
        estimate.frame = truth.frame = FRAME
        self.sources, columns = width(truth), 1 + width(truth) + width(estimate)
        self.products = np.zeros((1 + self.sources, columns))

    def work(self, estimate: In[Vector[Real]], truth: In[Vector[Real]]) -> None:
        columns = np.column_stack([np.ones(len(truth)), truth, estimate])
        if not self.position:
            self.origin = np.append(0, columns[0, 1:])
        columns -= self.origin
        self.products += columns[:, : 1 + self.sources].T @ columns

    def finish(self) -> None:
        if self.products[0, 0] <= self.sources:
            raise BlockError("has too few samples to score.")

    def report(self) -> dict[str, Any]:
        from scipy.optimize import linear_sum_assignment

        count, sums = self.products[0, 0], self.products[0, 1:]
        if count <= self.sources:
            return {}
        covariance = self.products[1:, 1:] - np.outer(sums[: self.sources], sums) / count
        spreads = np.sqrt(covariance.diagonal().clip(1e-300))
        own, cross = np.hsplit(covariance / spreads[:, None], [self.sources])
        powers = np.square(np.linalg.lstsq(own / spreads, cross)[0]) + 1e-300
        shares = powers / powers.sum(axis=0)
        paired = shares[linear_sum_assignment(shares, maximize=True)].clip(1e-15, 1 - 1e-15)
        ratios = 10 * np.log10(paired / (1 - paired))
        return {"sir_db": float(ratios.mean()), "worst_sir_db": float(ratios.min())}


class LabelScore(Block, score="highest rand_index", example_inputs=_labels):
    """How well labels agree with the truth.

    `accuracy` is the share that are equal. `rand_index`, the adjusted Rand index, ignores what the
    groups are called, as suits clusters: it is 1 for the same grouping, and about 0 for chance.

    >>> LabelScore()([1, 1, 0, 0], [0, 0, 1, 1])
    {'accuracy': 0.0, 'rand_index': 1.0}
    """

    pairs: Counter[tuple[int, int]] = state()

    def setup(self, estimate: Inlet, truth: Inlet) -> None:
        if width(estimate) != 1 or width(truth) != 1:
            raise BlockError("takes one channel of labels at each input.")
        estimate.dtype = truth.dtype = np.dtype(float)
        self.pairs = Counter()

    def work(self, estimate: In[AnyShape[Real]], truth: In[AnyShape[Real]]) -> None:
        estimates, truths = whole_numbers(estimate), whole_numbers(truth)
        found, true = np.unique(estimates), np.unique(truths)
        codes = found.searchsorted(estimates) * len(true) + true.searchsorted(truths)
        codes, counts = np.unique(codes, return_counts=True)
        pairs = zip(
            found[codes // len(true)].tolist(), true[codes % len(true)].tolist(), strict=True
        )
        self.pairs.update(dict(zip(pairs, counts.tolist(), strict=True)))
        if len(self.pairs) > _MAX_PAIRS:
            raise BlockError(f"has met over {_MAX_PAIRS:,} different pairs of labels.")

    def report(self) -> dict[str, Any]:
        if not (count := self.pairs.total()):
            return {}
        found: Counter[int] = Counter()
        true: Counter[int] = Counter()
        for (estimate, truth), times in self.pairs.items():
            found[estimate] += times
            true[truth] += times
        both, left, right = (
            sum(n * (n - 1) for n in counts.values()) for counts in (self.pairs, found, true)
        )
        chance = left * right / max(count * (count - 1), 1)
        room = (left + right) / 2 - chance
        return {
            "accuracy": sum(self.pairs[label, label] for label in true) / count,
            "rand_index": (both - chance) / room if room else 1.0,
        }
