"""Scoring a pitch track against the truth."""

import collections
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Block,
    BlockError,
    In,
    Inlet,
    Param,
    Real,
    Signal,
    Vector,
    kernel,
    state,
)
from corrflow.runtime.simd import log2

_CENTS = 1200  # in an octave
_FINEST = 10  # bins in a cent, of the histogram from which the median fine error is read


@kernel(inline=False)
def _count_errors(
    truth: NDArray[Any], f0: NDArray[Any], tolerance: float, cents: NDArray[Any]
) -> tuple[int, int]:
    """Count the true voices and the gross errors, and add the fine ones to their bins."""
    sounding = gross = 0
    for n in range(len(truth)):
        for true in truth[n]:
            if not true > 0:
                continue
            best = 0.0
            for estimate in f0[n]:
                best = estimate if abs(estimate - true) < abs(best - true) else best
            best /= true
            sounding += 1
            if abs(best - 1) > tolerance:
                gross += 1
            else:
                cents[min(int(abs(log2(best)) * _CENTS * _FINEST + 0.5), len(cents) - 1)] += 1
    return sounding, gross


class PitchScore(Block, accepts_nan=True, score="lowest gross_error_percent"):
    """Score a pitch track against the truth, which is 0 or NaN where there is no voice.

    The gross error is the share of truly voiced items that are off by more than `tolerance`,
    whatever `voiced` says; the fine error is the median distance of the rest. The voicing error
    is the share of all items at which `voiced` is wrong. Each item is held against the truth
    nearest in time, so their rates may differ. Each true voice takes the nearest estimate.

    >>> PitchScore()([100, 201, 50, 80], [100, 200, 100, 0])["gross_error_percent"]
    33.33
    """

    tolerance: Annotated[
        float, Param("Largest relative error in pitch that does not count as gross", gt=0, lt=1)
    ] = 0.2

    signals: dict[str, Signal] = state({})
    waiting: dict[str, NDArray[Any]] = state({})
    """By port, the items that have arrived and cannot be scored yet."""
    scored: int = state(0)
    dropped: int = state(0)
    """How many items of the truth have been used and discarded."""
    counts: collections.Counter[str] = state(collections.Counter())
    cents: NDArray[Any] = state()

    def setup(self, f0: Inlet, truth: Inlet, voiced: Inlet | None) -> None:
        if bool(f0.signal.rate) != bool(truth.signal.rate):
            raise BlockError("needs the rate of both 'f0' and 'truth'. Give `rate` to the source.")
        if voiced and voiced.signal.period != f0.signal.period:
            raise BlockError("'voiced' must have the rate of 'f0'.")
        for inlet in filter(None, (f0, truth, voiced)):
            inlet.free = True
            self.signals[inlet.name] = inlet.signal
            self.waiting[inlet.name] = np.empty((0, *inlet.shape))
        self.cents = np.zeros(_CENTS * _FINEST + 1, np.int64)

    def work(
        self, f0: In[Vector[Real]], truth: In[Vector[Real]], voiced: In[Vector[Real]] | None
    ) -> None:
        waiting = self.waiting
        for name, items in ("f0", f0), ("truth", truth), ("voiced", voiced):
            if items is not None:
                waiting[name] = np.concatenate([waiting[name], items])
        estimates, known = [name for name in waiting if name != "truth"], len(waiting["truth"])
        if not known:
            return
        places = self._places(min(len(waiting[name]) for name in estimates) + 1)
        first = int(np.searchsorted(places, -1e-6))
        ready = int(np.searchsorted(places[:-1], self.dropped + known - 1 + 1e-6))
        nearest = np.ceil(places - 0.5).astype(np.intp) - self.dropped
        truth = waiting["truth"].take(nearest[first:ready], axis=0)
        self._score(truth, *(waiting[name][first:ready] for name in estimates))
        for name in estimates:
            waiting[name] = waiting[name][ready:]
        passed = min(max(int(nearest[ready]), 0), known - 1)
        waiting["truth"] = waiting["truth"][passed:]
        self.scored, self.dropped = self.scored + ready, self.dropped + passed

    def _places(self, count: int) -> NDArray[Any]:
        """Return where the next `count` estimates lie, in items of the truth."""
        f0, truth = self.signals["f0"], self.signals["truth"]
        items = np.arange(self.scored, self.scored + count, dtype=float)
        return items * (f0.period / truth.period) + (f0.start - truth.start) / truth.period

    def _score(
        self, truth: NDArray[Any], f0: NDArray[Any], voiced: NDArray[Any] | None = None
    ) -> None:
        sounding, gross = _count_errors(truth, f0, self.tolerance, self.cents)
        self.counts.update(items=len(truth), voiced=sounding, gross=gross)
        if voiced is not None:
            self.counts["voicing"] += int(
                ((voiced > 0).sum(axis=1) != (truth > 0).sum(axis=1)).sum()
            )

    def report(self) -> dict[str, Any]:
        counts, ranks = self.counts, self.cents.cumsum()
        results: dict[str, Any] = {"voiced_items": counts["voiced"]}
        if counts["voiced"]:
            results["gross_error_percent"] = round(100 * counts["gross"] / counts["voiced"], 2)
        if ranks[-1]:
            results["fine_error_cents"] = int(np.searchsorted(ranks, ranks[-1] / 2)) / _FINEST
        if counts["items"] and "voiced" in self.signals:
            results["voicing_error_percent"] = round(100 * counts["voicing"] / counts["items"], 2)
        return results
