"""Which of the windows above the threshold are detections."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel


@kernel
def _mark_peaks(
    places: NDArray[Any], heights: NDArray[Any], gap: int, is_peak: NDArray[Any]
) -> None:
    best = 0
    for index in range(len(places)):
        if places[index] - places[best] >= gap:
            is_peak[best], best = True, index
        elif heights[index] > heights[best]:
            best = index
    is_peak[best] = True


def pick_peaks(places: NDArray[Any], heights: NDArray[Any], gap: int) -> NDArray[Any]:
    """Which candidates have nothing higher within `gap` after them, and no peak before."""
    is_peak = np.zeros(len(places), bool)
    if len(places):
        _mark_peaks(np.array(places, np.int64), np.array(heights, float), gap, is_peak)
    return np.flatnonzero(is_peak)


@functools.cache
def candidate_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """A window above the threshold. Its `place` is its sample that a detection would give."""
    real = np.finfo(dtype).dtype
    fields = {"score": real, "amplitude": dtype, "template": np.int64, "frequency": real}
    return np.dtype([("place", np.int64), *fields.items()])


class PeakQueue:
    """Turns a stream of candidates into detections, in order and whatever its chunks are."""

    def __init__(self, dtype: np.dtype[Any], gap: int, each_template: bool):
        self.gap, self.each_template = gap, each_template
        self.held = np.empty(0, candidate_dtype(dtype))
        """Peaks that a higher one may yet replace, and candidates that others may yet precede."""

    def push(self, candidates: NDArray[Any], now: int) -> NDArray[Any]:
        """Returns the detections that are certain, given that later places are `now` or more."""
        if not len(candidates) and not len(self.held):
            return candidates
        joined = np.concatenate([self.held, candidates])
        joined = joined[np.lexsort([joined["template"], joined["place"]])]
        ready, early = np.split(joined, [np.searchsorted(joined["place"], now)])
        rivals = ready["template"] if self.each_template else np.zeros(len(ready), int)
        is_peak = np.zeros(len(ready), bool)
        for group in np.unique(rivals):
            own = np.flatnonzero(rivals == group)
            is_peak[own[pick_peaks(ready["place"][own], ready["score"][own], self.gap)]] = True
        is_certain = ready["place"] + self.gap <= now
        self.held = np.concatenate([ready[is_peak & ~is_certain], early])
        return np.asarray(ready[is_peak & is_certain])
