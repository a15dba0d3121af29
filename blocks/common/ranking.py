"""The receiver operating characteristic: how well scores tell true places from all others."""

import copy
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    Block,
    BlockError,
    Inlet,
    Param,
    Signal,
    in_parallel,
    kernel,
    state,
)

from ..maths.summaries import Feed, Thinned

_KEPT = 2**20
"""The most scores that are kept of each class."""
_LONGEST_WAIT = 2**20
"""Scores wait this many samples for their truth."""
_MAX_REACH = 2**16


class Classes:
    """Scores sorted into those at true places, and the others."""

    def __init__(self, reach: int):
        self.reach, self.settled = reach, 0
        self.marks: list[NDArray[np.int64]] = [np.empty(0, np.int64)]
        self.before = np.full(reach, -np.inf)
        self.true, self.false = Thinned(_KEPT), Thinned(_KEPT)

    def mark(self, places: NDArray[np.int64]) -> None:
        places = places[places >= 0]
        if self.settled and (places < self.settled + self.reach).any():
            raise BlockError(f"its truth comes over {_LONGEST_WAIT:,} samples after the scores.")
        if len(places):
            self.marks.append(places)

    def add(self, items: NDArray[Any], last: bool = False) -> None:
        count, reach = len(items) - (0 if last else _LONGEST_WAIT), self.reach
        scores = np.concatenate([self.before, items[: count + reach, 0], np.full(reach, -np.inf)])
        marks = np.sort(np.concatenate(self.marks))
        self.marks = [marks[marks >= self.settled + count - reach]]
        marks = marks[marks < self.settled + count + reach] - self.settled
        windows = np.lib.stride_tricks.sliding_window_view(scores, 2 * reach + 1)
        self.true.add(windows[marks[(marks >= 0) & (marks < count)]].max(axis=1))
        # Stretches far from a mark and near one take turns.
        edges = np.maximum.accumulate((marks[:, None] + [-reach, reach + 1]).ravel().clip(0, count))
        lengths = np.diff(edges, prepend=0, append=count)
        self.false.add(
            scores[reach : reach + count][(np.arange(len(lengths)) % 2 == 0).repeat(lengths)]
        )
        self.before, self.settled = scores[count : count + reach].copy(), self.settled + count

    def curve(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the false-alarm and detection rates at the corners; none if a class is empty."""
        true, false = self.true.items.astype(float, copy=False), self.false.items
        if not (len(true) and len(false)):
            return np.empty(0), np.empty(0)
        halves = np.array_split(false.astype(float, copy=False), 2)
        unsorted = [halves[0], true, halves[1]]  # so that two threads get a half each

        def sort(first: int, stop: int) -> None:
            for scores in unsorted[first:stop]:
                scores.sort()

        in_parallel(sort, len(unsorted), 4 * len(false))
        corners = _corners(true, halves[0], halves[1])
        return corners[0], corners[1]


@kernel(inline=False)
def _corners(true: NDArray[Any], first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Return the two rates just above and at each true score.

    All scores come sorted, the false ones in two halves.
    """
    rates, count = np.zeros((2, 2 * len(true) + 2)), 1
    unmet, left, right = len(true), len(first), len(second)
    while unmet:
        level = true[unmet - 1]
        for inclusive in False, True:
            left = _unmet(first, left, level, inclusive)
            right = _unmet(second, right, level, inclusive)
            unmet = _unmet(true, unmet, level, inclusive)
            rates[0, count] = 1 - (left + right) / (len(first) + len(second))
            rates[1, count] = 1 - unmet / len(true)
            count += 1
    rates[0, count] = rates[1, count] = 1
    return rates[:, : count + 1]


@kernel
def _unmet(ranked: NDArray[Any], count: int, level: float, inclusive: bool) -> int:
    """Return how many of the first `count` are left when those above the level, or at it, go."""
    while count and (ranked[count - 1] >= level if inclusive else ranked[count - 1] > level):
        count -= 1
    return count


def _example(length: int) -> dict[str, Any]:
    truth = np.arange(length) % 7 == 0
    return {"score": np.random.default_rng(0).normal(truth), "truth": truth}


class Ranking(Block, example_inputs=_example):
    """Pairs each input of scores with the truth."""

    tolerance: Annotated[
        float | Auto,
        Param(
            "An event gets the best score within this time of it; `auto` is two samples",
            unit="s",
            ge=0,
        ),
    ] = "auto"

    rankings: dict[str, Feed[Classes]] = state({})

    def prepare(self, truth: Inlet, *scores: Inlet | None) -> None:
        if truth.shape not in ((), (1,)) or truth.is_complex:
            raise BlockError(
                f"takes one real channel or events, not {truth.signal}.", parameter="truth"
            )
        for inlet in filter(None, scores):
            if inlet.shape != (1,):
                raise BlockError("takes one channel of scores.", parameter=inlet.name)
            inlet.free = truth.signal.is_events
            classes = Classes(self._reach(inlet.signal) if inlet.free else 0)
            self.rankings[inlet.name] = Feed(
                inlet.signal, classes, batch=2**18, overlap=_LONGEST_WAIT
            )

    def _reach(self, signal: Signal) -> int:
        reach = 2 if self.tolerance == "auto" else int(self.tolerance / signal.period + 1e-6)
        if reach > _MAX_REACH:
            raise BlockError(f"may cover {_MAX_REACH:,} samples at most.", parameter="tolerance")
        return reach

    def rank(self, truth: NDArray[Any], *scores: NDArray[Any] | None) -> None:
        given = (chunk for chunk in scores if chunk is not None)
        for feed, chunk in zip(self.rankings.values(), given, strict=True):
            if truth.dtype.names:
                places = np.rint((truth["time"] - feed.signal.start) / feed.signal.period)
            else:
                places = self.position + np.flatnonzero(truth > 0)
            feed.summary.mark(places.astype(np.int64))
            feed.extend(chunk)

    def curves(self) -> dict[str, tuple[NDArray[Any], NDArray[Any]]]:
        """Return the curve of each input that has seen both classes."""
        curves = {}
        for port, feed in self.rankings.items():
            classes = copy.deepcopy(feed.summary)
            if (waiting := feed.waiting()) is not None:
                classes.add(waiting, last=True)
            curves[port] = classes.curve()
        return {port: curve for port, curve in curves.items() if len(curve[0])}


def area(false_alarm: NDArray[Any], detection: NDArray[Any]) -> float:
    """Return the area under a curve."""
    return float(np.trapezoid(detection, false_alarm))
