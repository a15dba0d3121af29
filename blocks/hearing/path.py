"""The best path through a summary correlogram, decided a fixed number of steps late."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store, where

from .framing import Overlap

_JUMP = 0.5  # the cost of moving an octave
_TILT = 0.18  # a period twice as long has to score 2^this as much
_HALF = 0.3  # of the score at half the period, which counts against it


@kernel
def vertex(before: Any, peak: Any, after: Any) -> tuple[Any, Any]:
    """The offset and height of a parabola's top; the middle point's own if that is no peak."""
    offset = (after - before) / (2 * ((peak - before) + (peak - after)))
    offset = where((peak > before) & (peak >= after), offset, 0.0)
    return offset, peak + (after - before) * offset / 4


@kernel
def _rate_lags(summary: NDArray[Any], first: int, gains: NDArray[Any]) -> None:
    """What a path gains at each lag from `first` on."""
    for m in range(0, len(gains), LANES):
        lag = first + m
        heights = vertex(load(summary, lag - 1), load(summary, lag), load(summary, lag + 1))[1]
        store(gains, m, heights)
    valley = summary[0]
    for lag in range(first + len(gains)):  # the slope that leads down from lag 0 is no peak
        valley = min(valley, summary[lag])
        if valley <= 0:
            break
        if lag >= first:
            gains[lag - first] -= valley
    for lag in range(2 * first, first + len(gains)):
        half = summary[lag >> 1] + summary[(lag + 1) >> 1]
        gains[lag - first] -= _HALF / 4 * (half + abs(half))


@kernel(inline=False)
def _extend(
    summary: NDArray[Any],
    first: int,
    weights: NDArray[Any],
    places: NDArray[Any],
    totals: NDArray[Any],
    origins: NDArray[Any],
    leaders: NDArray[Any],
) -> None:
    """Viterbi's recursion. A move costs the distance between `places`, so two sweeps find all."""
    count, gains = len(totals), np.empty(len(totals), np.float32)
    for k in range(len(summary)):
        _rate_lags(summary[k], first, gains)
        origin = origins[k]
        best, source = -np.inf, 0
        for m in range(count):
            if totals[m] + places[m] >= best:
                best, source = totals[m] + places[m], m
            totals[m], origin[m] = best - places[m], source
        best, most, leader = -np.inf, -np.inf, 0
        for m in range(count - 1, -1, -1):
            if totals[m] - places[m] >= best:
                best, source = totals[m] - places[m], origin[m]
            totals[m], origin[m] = best + places[m] + weights[m] * gains[m], source
            if totals[m] >= most:
                most, leader = totals[m], m
        leaders[k] = leader
        for m in range(count):
            totals[m] -= most


@kernel(inline=False)
def _trace_back(
    summary: NDArray[Any],
    first: int,
    origins: NDArray[Any],
    leaders: NDArray[Any],
    periods: NDArray[Any],
    strengths: NDArray[Any],
) -> None:
    delay = len(origins) - len(leaders)
    for k in range(len(leaders)):
        m = leaders[k]
        for j in range(k + delay, k, -1):
            m = origins[j, m]
        scores, lag = summary[k], first + m
        # Moving costs something, so the path may lie on the side of its peak.
        for _ in range(2):
            if scores[lag + 1] > scores[lag] and lag + 1 < first + origins.shape[1]:
                lag += 1
            elif scores[lag - 1] > scores[lag] and lag > first:
                lag -= 1
        offset, height = vertex(scores[lag - 1], scores[lag], scores[lag + 1])
        periods[k], strengths[k] = lag + offset, height - max(scores[: lag + 1].min(), 0)


class PathFinder:
    """Follows the peak among the lags from `first` to `last`."""

    def __init__(self, first: int, last: int, delay: int):
        self._first = first
        octaves = np.log2(np.arange(first, last + 1) / np.sqrt(first * last))
        self._weights, self._places = 2 ** (-_TILT * octaves), _JUMP * octaves
        self._totals = np.zeros(len(octaves))
        self._origins = Overlap(delay, octaves.shape, np.int32)
        self._summary = Overlap(delay, (last + 2,))

    def __call__(self, summary: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The period in samples, and its peak's height above 0 or the valley before it."""
        steps = len(summary)
        origins, leaders = self._origins.advance(steps), np.empty(steps, np.int64)
        new = origins[self._origins.kept :]
        _extend(summary, self._first, self._weights, self._places, self._totals, new, leaders)
        periods, strengths = np.empty((2, steps))
        _trace_back(self._summary.join(summary), self._first, origins, leaders, periods, strengths)
        return periods, strengths
