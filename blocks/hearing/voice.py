"""Tracking one voice: standardise, resample, summarise, find the path, and refine the period.

All stages advance in steps of about 10 ms. If a stage has a delay of d steps, its output for step k
describes the moment at which step k − d began.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, total

from .framing import Overlap
from .lags import SQUARE, similarity
from .path import PathFinder, vertex
from .summary import Summariser
from .waveform import Resampler, Standardiser, cancel

PITCH, STRENGTH, STRONGEST, LEVEL, LOUDEST = COLUMNS = range(5)
"""The columns of a track."""

_MARGIN = 3  # steps of waveform on each side of the moment in question
_FINE_LAG = 45  # samples; a short period is measured over as many cycles as fit in this
_FADE = 0.999  # of the peak level or strength in each step: about 1 dB a second

# A step lasts 10 ms for voices. For other ranges it keeps the periods that it has at their ends.
_VOICE_STEP = 0.01  # s
_LEAST_PERIODS = 0.6  # of fmin in a step, which is 10 ms at 60 Hz
_MOST_PERIODS = 12  # of fmax in a step, which is 10 ms at 1,200 Hz
_LEAST_SAMPLES = 10  # of the input in a step
# The inner rate is 6 kHz for voices, and likewise follows the range.
_VOICE_RATE = 6000  # Hz
_LEAST_PER_PERIOD = 10  # inner samples in a period of fmax, which is 6 kHz at 600 Hz
_MOST_PER_PERIOD = 100  # inner samples in a period of fmin, which is 6 kHz at 60 Hz


@dataclass(frozen=True)
class Grid:
    """The times and lags at which a range of pitch is examined."""

    fmin: float
    fmax: float
    step: int
    """Input samples in a step."""
    inner_step: int
    """Samples in a step after resampling to `inner_rate`."""
    inner_rate: float

    @classmethod
    def choose(cls, fmin: float, fmax: float, rate: float) -> "Grid":
        """Return the grid for a range of pitch at a sample rate."""
        seconds = min(_VOICE_STEP, _MOST_PERIODS / fmax)
        seconds = max(seconds, _LEAST_PERIODS / fmin, _LEAST_SAMPLES / rate)
        inner_rate = max(_LEAST_PER_PERIOD * fmax, min(_MOST_PER_PERIOD * fmin, _VOICE_RATE))
        step, inner_step = round(seconds * rate), round(inner_rate * seconds)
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
            scores[j] = total(
                similarity(x, 1, (k + _MARGIN) * step, midpoints, lag + j - 2, SQUARE)
            )
        for j in range(1, 4):
            if scores[j - 1] < scores[j] >= scores[j + 1]:
                offset = vertex(scores[j - 1], scores[j], scores[j + 1])[0]
                periods[k] = (lag + j - 2 + offset) / cycles


@kernel(inline=False)
def _follow_peak(values: NDArray[Any], peak: float, out: NDArray[Any]) -> float:
    """Set `out` to the slowly fading peak of the values, and return the last."""
    for k in range(len(values)):
        peak = max(peak * _FADE, values[k])
        out[k] = peak
    return peak


class Voice:
    """Tracks one voice. Each step of signal gives a row of the track, `delay` steps late.

    `alone` says that no other voice will be sought in its `remainder`, so that the period can be
    refined on the waveform.
    """

    def __init__(
        self, grid: Grid, decision_delay: int, dtype: DTypeLike, robust: bool, alone: bool
    ):
        step, rate = grid.inner_step, grid.inner_rate
        first, last = math.floor(rate / grid.fmax), math.ceil(rate / grid.fmin)
        self._grid, self._alone = grid, alone
        self.standardise = Standardiser(grid.step, dtype, robust)
        self._resample = Resampler(grid.step, step)
        self._summarise = Summariser(rate, step, grid.fmin, last + 2, robust)
        self._find_path = PathFinder(first, last, decision_delay)
        wait = self._summarise.delay + decision_delay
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
        self._recent = self._waveform.join(waveform)
        if self._alone:
            _refine(self._recent, grid.inner_step, self._midpoints, self._periods)
        track[PITCH] = grid.inner_rate / self._periods
        track[LEVEL] = self._levels.join(levels)[: len(levels)]
        self._strongest = _follow_peak(track[STRENGTH], self._strongest, track[STRONGEST])
        self._loudest = _follow_peak(levels, self._loudest, track[LOUDEST])
        return track.T

    def remainder(self) -> NDArray[Any]:
        """Return the last call's steps without this voice, at the inner rate and one step later."""
        step = self._grid.inner_step
        out = np.empty((len(self._periods), step), np.float32)
        cancel(self._recent, (_MARGIN - 1) * step, self._cancelled.join(self._periods), out)
        return out.reshape(-1)
