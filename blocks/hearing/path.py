"""The best path through a summary correlogram, decided a fixed number of steps late."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store, where

from .framing import Overlap

# The figures are gross errors on speech among dishes, as in docs/pitch.md, where these give 4.5%.
_JUMP = 0.5
"""The cost of moving an octave. Half of it gives 6.1%; twice it loses leaps in clean speech."""
_TILT = 0.18
"""A period twice as long has to score 2^this as much. None gives 7.6%, and twice this 6.8%."""
_HALF = 0.3
"""The share of the score at half a period that counts against that period. None gives 7.9%."""


@kernel
def vertex(before: Any, peak: Any, after: Any) -> tuple[Any, Any]:
    """Return the offset and height of the top of a parabola through three points.

    If the middle point is no peak, it is returned as it is.
    """
    offset = (after - before) / (2 * ((peak - before) + (peak - after)))
    offset = where((peak > before) & (peak >= after), offset, 0.0)
    return offset, peak + (after - before) * offset / 4


@kernel
def _score_lags(summary: NDArray[Any], first: int, gains: NDArray[Any]) -> None:
    """Set `gains` to what a path earns at each lag from `first` on."""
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
    best_ends: NDArray[Any],
) -> None:
    """Extend the best path to every lag by each row of `summary`: Viterbi's recursion.

    A move costs the distance between `places`, so one sweep up the lags and one down find the best
    origin of them all. `origins` gets those, and `best_ends` the lag of the best path at each step.
    """
    count, gains = len(totals), np.empty(len(totals), np.float32)
    for k in range(len(summary)):
        _score_lags(summary[k], first, gains)
        origin = origins[k]
        best, source = -np.inf, 0
        for m in range(count):
            if totals[m] + places[m] >= best:
                best, source = totals[m] + places[m], m
            totals[m], origin[m] = best - places[m], source
        best, most, best_end = -np.inf, -np.inf, 0
        for m in range(count - 1, -1, -1):
            if totals[m] - places[m] >= best:
                best, source = totals[m] - places[m], origin[m]
            totals[m], origin[m] = best + places[m] + weights[m] * gains[m], source
            if totals[m] >= most:
                most, best_end = totals[m], m
        best_ends[k] = best_end
        for m in range(count):
            totals[m] -= most


@kernel(inline=False)
def _trace_back(
    summary: NDArray[Any],
    first: int,
    origins: NDArray[Any],
    best_ends: NDArray[Any],
    periods: NDArray[Any],
    strengths: NDArray[Any],
) -> None:
    """Follow each step's best path back by the decision delay, and read off its peak there."""
    delay = len(origins) - len(best_ends)
    for k in range(len(best_ends)):
        m = best_ends[k]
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
    """Follows the peak among the lags from `first` to `last`, deciding `delay` steps late."""

    def __init__(self, first: int, last: int, delay: int):
        self._first = first
        octaves = np.log2(np.arange(first, last + 1) / np.sqrt(first * last))
        self._weights, self._places = 2 ** (-_TILT * octaves), _JUMP * octaves
        self._totals = np.zeros(len(octaves))
        self._origins = Overlap(delay, octaves.shape, np.int32)
        self._summary = Overlap(delay, (last + 2,))

    def __call__(self, summary: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return each step's period in samples, and its peak's height over the valley before."""
        steps = len(summary)
        origins, best_ends = self._origins.advance(steps), np.empty(steps, np.int64)
        new = origins[self._origins.kept :]
        _extend(summary, self._first, self._weights, self._places, self._totals, new, best_ends)
        periods, strengths = np.empty((2, steps))
        _trace_back(
            self._summary.join(summary), self._first, origins, best_ends, periods, strengths
        )
        return periods, strengths
