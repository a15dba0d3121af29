"""Feeding the signal to one `Voice` or two, in batches that two threads can share."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import in_parallel, kernel

from .evidence import FRAME
from .framing import Overlap
from .voice import COLUMNS, Analysis, Grid, Voice

_BATCH = 64  # frames at a time, whose evidence stays in the cache
_NANOSECONDS = 4000  # that analysing or following a frame takes, roughly
_SETTLED = 10  # steps of silence, beyond the delay, after which the track no longer changes


@kernel(inline=False)
def _count_constant(
    x: NDArray[Any], value: float, count: int, out: NDArray[Any]
) -> tuple[float, int]:
    """Set `out` to how many successive rows of `x` have held one value, going on from `count`."""
    for k in range(len(out)):
        changes = 0
        for sample in x[k]:
            changes += sample != value
        out[k] = count = 0 if changes else count + 1
        value = float(x[k, -1])
    return value, count


def _together(jobs: list[Callable[[], Any]], nanoseconds: float) -> list[Any]:
    """Return the results of independent jobs, which get a thread each if they take long enough."""
    parts = in_parallel(lambda a, b: [job() for job in jobs[a:b]], len(jobs), nanoseconds)
    return [result for part in parts for result in part]


class Pipeline:
    """Tracks one voice, or also a second in what the first leaves, `delay` steps late.

    Once digital silence has flushed the stages, its further steps are skipped.
    """

    def __init__(self, count: int, grid: Grid, decision_delay: int, dtype: DTypeLike, robust: bool):
        self._frame, self.first = FRAME * grid.step, Voice(grid, decision_delay, dtype, robust)
        self._second, self.delay = None, self.first.delay
        if count == 2:
            inner = dataclasses.replace(grid, step=grid.inner_step)
            self._second = Voice(inner, decision_delay, float, robust)
            self._first_track = Overlap(1 + self._second.delay, (len(COLUMNS),), float)
            self.delay += self._first_track.kept
        self._track = Overlap(1, (count, len(COLUMNS)), float)
        self._constant = 0.0, 0

    def __call__(self, x: NDArray[Any]) -> NDArray[Any]:
        """Return the track of whole frames of signal, as steps × voices × `COLUMNS`."""
        x = x.reshape(-1, self._frame)
        constant = np.empty(len(x), np.int64)
        self._constant = _count_constant(x, *self._constant, constant)
        needed = FRAME * constant <= self.delay + _SETTLED
        x = x if needed.all() else x[needed]
        track = self._track.advance(FRAME * len(x))
        # One batch is followed while the next is analysed.
        waiting: list[Callable[[], Any]] = []
        for done in range(0, len(x), _BATCH):
            batch = x[done : done + _BATCH]
            analyse = functools.partial(self.first.analyse, batch.reshape(-1))
            analysis = _together([*waiting, analyse], _NANOSECONDS * len(batch))[-1]
            rows = track[1 + FRAME * done :][: FRAME * _BATCH]
            waiting = [functools.partial(self._follow, analysis, rows)]
        _together(waiting, 0)
        return track.take(needed.repeat(FRAME).cumsum(), axis=0)

    def _follow(self, analysis: Analysis, rows: NDArray[Any]) -> None:
        rows[:, 0] = self.first.follow(analysis)
        if self._second:
            rows[:, 0] = self._first_track.join(rows[:, 0])[: len(rows)]
            rows[:, 1] = self._second.follow(self._second.analyse(self.first.remainder()))
