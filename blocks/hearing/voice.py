"""One voice's pitch, from the stages in a row.

All stages advance in steps of about 10 ms. A stage with a delay of d steps answers its k-th step
of input with news of the moment at which step k − d began.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, total

from .framing import Overlap
from .lags import SQUARE, likeness
from .path import PathFinder, vertex
from .summary import Summariser
from .waveform import Resampler, Standardiser, cancel

PITCH, STRENGTH, STRONGEST, LEVEL, LOUDEST = COLUMNS = range(5)
"""The columns of a track."""

_MARGIN = 3  # steps of waveform on each side of the moment in question
_FINE_LAG = 45  # samples; a short period is measured over as many cycles as fit in this
_FADE = 0.999  # of a record level or strength in each step: about 1 dB a second


@dataclass(frozen=True)
class Grid:
    """The times and lags at which a range of pitch is examined."""

    fmin: float
    fmax: float
    step: int
    """Input samples in a step."""
    inner_step: int
    inner_rate: float

    @classmethod
    def choose(cls, fmin: float, fmax: float, rate: float) -> "Grid":
        """10 ms and 6 kHz for voices; for other ranges, as many periods and samples."""
        seconds = max(0.6 / fmin, min(0.01, 12 / fmax), 10 / rate)
        step = round(seconds * rate)
        inner_step = round(max(10 * fmax, min(100 * fmin, 6000)) * seconds)
        return cls(fmin, fmax, step, inner_step, inner_step * rate / step)


@kernel(inline=False)
def _refine(x: NDArray[Any], step: int, midpoints: NDArray[Any], periods: NDArray[Any]) -> None:
    """Move each period to the waveform's own best match, if that is close by.

    Correntropy's peaks are too sharp to interpolate well; those of squared differences are not.
    """
    scores = np.empty(5)
    for k in range(len(periods)):
        cycles = max(int(_FINE_LAG / periods[k]), 1)
        lag = round(cycles * periods[k])
        for j in range(5):
            scores[j] = total(likeness(x, 1, (k + _MARGIN) * step, midpoints, lag + j - 2, SQUARE))
        for j in range(1, 4):
            if scores[j - 1] < scores[j] >= scores[j + 1]:
                offset = vertex(scores[j - 1], scores[j], scores[j + 1])[0]
                periods[k] = (lag + j - 2 + offset) / cycles


@kernel(inline=False)
def _follow_record(values: NDArray[Any], record: float, out: NDArray[Any]) -> float:
    for k in range(len(values)):
        record = max(record * _FADE, values[k])
        out[k] = record
    return record


class Voice:
    """Call it with whole steps of signal, to get a row of the track for each, `delay` late."""

    def __init__(self, grid: Grid, patience: int, dtype: DTypeLike, robust: bool, alone: bool):
        step, rate = grid.inner_step, grid.inner_rate
        first, last = math.floor(rate / grid.fmax), math.ceil(rate / grid.fmin)
        self._grid, self._alone = grid, alone
        self.standardise = Standardiser(grid.step, dtype, robust)
        self._resample = Resampler(grid.step, step)
        self._summarise = Summariser(rate, step, grid.fmin, last + 2, robust)
        self._find_path = PathFinder(first, last, patience)
        wait = self._summarise.delay + patience
        self.delay = Standardiser.DELAY + Resampler.DELAY + wait
        self._waveform = Overlap((wait + _MARGIN) * step)
        self._levels = Overlap(self.delay - Standardiser.LEVEL_DELAY, (), float)
        self._cancelled = Overlap(1, (), float)
        self._loudest = self._strongest = 0.0
        runs = 3 * step // LANES
        self._midpoints = LANES * np.arange(runs) - LANES * runs // 2

    def __call__(self, x: NDArray[Any]) -> NDArray[Any]:
        grid = self._grid
        standard, levels = self.standardise(x)
        waveform = self._resample(standard)
        track = np.empty((len(COLUMNS), len(levels)))
        self._periods, track[STRENGTH] = self._find_path(self._summarise(waveform))
        self._heard = self._waveform.join(waveform)
        if self._alone:
            _refine(self._heard, grid.inner_step, self._midpoints, self._periods)
        track[PITCH] = grid.inner_rate / self._periods
        track[LEVEL] = self._levels.join(levels)[: len(levels)]
        self._strongest = _follow_record(track[STRENGTH], self._strongest, track[STRONGEST])
        self._loudest = _follow_record(levels, self._loudest, track[LOUDEST])
        return track.T

    def remainder(self) -> NDArray[Any]:
        """The last call's steps without this voice, at the inner rate and one more step late."""
        step = self._grid.inner_step
        out = np.empty((len(self._periods), step), np.float32)
        cancel(self._heard, (_MARGIN - 1) * step, self._cancelled.join(self._periods), out)
        return out.reshape(-1)
