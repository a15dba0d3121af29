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
    state,
)

_CENTS = 1200  # in an octave
_FINEST = 10  # bins in a cent


class PitchScore(Block, accepts_nan=True, score="lowest gross_error_percent"):
    """Score a pitch track against the truth, which is 0 or NaN where there is no voice.

    The gross error is the share of truly voiced items that are off by more than `tolerance`,
    whatever `voiced` says; the fine error is the median distance of the rest. The voicing error
    is the share of all items at which `voiced` is wrong. Each item is held against the truth
    nearest in time, so their rates may differ. Each true voice takes the nearest estimate.

    >>> PitchScore()([100, 201, 50, 80], [100, 200, 100, 0])["gross_error_percent"]
    33.33
    """

    tolerance: Annotated[float, Param("The largest relative error that is fine", gt=0, lt=1)] = 0.2

    signals: dict[str, Signal] = state({})
    waiting: dict[str, NDArray[Any]] = state({})
    scored: int = state(0)
    dropped: int = state(0)
    """Items of the truth that have been let go."""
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
        estimates = [name for name in waiting if name != "truth"]
        times = self._times("f0", self.scored, min(len(waiting[name]) for name in estimates) + 1)
        true_times = self._times("truth", self.dropped, len(waiting["truth"]))
        if not len(true_times):
            return
        nearest = np.searchsorted((true_times[:-1] + true_times[1:]) / 2, times)
        ready = int(np.searchsorted(times[:-1], true_times[-1], "right"))
        known = np.flatnonzero(times[:ready] >= true_times[0])
        self._score(waiting["truth"][nearest[known]], *(waiting[name][known] for name in estimates))
        for name in estimates:
            waiting[name] = waiting[name][ready:]
        passed = max(int(nearest[ready]) - 1, 0)
        waiting["truth"] = waiting["truth"][passed:]
        self.scored, self.dropped = self.scored + ready, self.dropped + passed

    def _times(self, name: str, first: int, count: int) -> NDArray[Any]:
        signal = self.signals[name]
        return signal.start + (first + np.arange(count)) * signal.period

    def _score(
        self, truth: NDArray[Any], f0: NDArray[Any], voiced: NDArray[Any] | None = None
    ) -> None:
        sounding = truth > 0
        items = np.nonzero(sounding)[0]
        ratios = np.nan_to_num(f0[items] / truth[sounding][:, None])
        best = ratios[np.arange(len(items)), abs(ratios - 1).argmin(axis=1)]
        fine = best[abs(best - 1) <= self.tolerance]
        bins = np.rint(abs(np.log2(fine)) * _CENTS * _FINEST).astype(np.int64)
        np.add.at(self.cents, np.minimum(bins, len(self.cents) - 1), 1)
        self.counts.update(items=len(truth), voiced=len(items), gross=len(items) - len(fine))
        if voiced is not None:
            self.counts["voicing"] += int(((voiced > 0).sum(axis=1) != sounding.sum(axis=1)).sum())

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
