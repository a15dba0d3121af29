"""Tracking one voice: condition the waveform, score the candidates, find the path, and refine it.

All stages advance in steps of about 10 ms. If a stage has a delay of d steps, its output for step k
describes the moment at which step k − d began. Each call takes whole frames of two steps.
"""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import kernel

from . import evidence, path, salience
from .evidence import PER_OCTAVE, Evidence
from .framing import Overlap
from .network import Network
from .path import PathFinder
from .refinement import Refiner
from .waveform import Conditioner, cancel

PITCH, STRENGTH, LEVEL, OUTSIDE = COLUMNS = range(4)
"""The columns of a track. `OUTSIDE` is the true pitch where that is out of range, or else 0."""
WIDEST = (40.0, 3500.0)
"""The range in hertz that the networks know. For others, the signal is slowed down or sped up."""
TOLERANCE = 2 ** (20 / 1200)
"""A pitch that is 20 cents outside the range counts as at its end."""

_VOICE_FMIN = 60.0  # Hz; a slower signal is sped up until its fmin is here
_LEAST_SAMPLES = 10  # of the input in a step
_MARGIN = 3  # steps of waveform on each side of a step from which a voice is cancelled
_WHOLE = 0.015  # a ratio of two pitches that is so near to a whole number makes them one sound


@dataclasses.dataclass(frozen=True)
class Grid:
    """The steps and the candidates with which a range of pitch is examined."""

    fmin: float
    fmax: float
    step: int
    """Input samples in a step."""
    steps_per_second: float
    oversampling: int
    """1, or a power of two for a range that is wider than `WIDEST`."""

    @classmethod
    def choose(cls, fmin: float, fmax: float, rate: float) -> "Grid":
        """Return the grid for a range of pitch at a sample rate."""
        lowest, highest = WIDEST
        nominal = evidence.RATE / evidence.STEP
        # The speed is the signal's own frequency over the nominal one that the networks see.
        speed = max(1 if fmin >= lowest else fmin / _VOICE_FMIN, fmax / highest)
        speed = min(speed, fmin / lowest, rate / nominal / _LEAST_SAMPLES)
        step = round(rate / nominal / speed)
        if rate / step < nominal * speed * 0.98:  # rounding must not lose the top of the range
            step -= 1
        oversampling = 2 ** max(math.ceil(math.log2(fmax / highest / speed) - 1e-9), 0)
        return cls(fmin, fmax, step, rate / step, oversampling)

    @property
    def inner_step(self) -> int:
        """Samples in a step after resampling."""
        return evidence.STEP * self.oversampling

    @property
    def inner_rate(self) -> float:
        return self.inner_step * self.steps_per_second

    @property
    def lowest(self) -> float:
        """The first candidate, in hertz."""
        return evidence.LOWEST / evidence.RATE * evidence.STEP * self.steps_per_second

    def place(self, pitch: float) -> float:
        """Return where a pitch lies among the candidates."""
        return PER_OCTAVE * math.log2(pitch / self.lowest)


@kernel(inline=False)
def _find_outside(
    track: NDArray[Any], rivals: NDArray[Any], lowest: float, fmin: float, fmax: float
) -> None:
    """Fill the column `OUTSIDE`.

    A sound outside the range may lend its strength to a multiple or a fraction of its pitch inside.
    One that is unrelated to a voice in the range is a noise, which the range is meant to exclude.
    """
    for k in range(len(track)):
        pitch, voiced, outside = track[k, PITCH], track[k, STRENGTH] > 0.5, 0.0
        if voiced and not fmin / TOLERANCE <= pitch <= fmax * TOLERANCE:
            outside = pitch
        elif rivals[k] >= 0:
            rival = lowest * 2 ** (rivals[k] / PER_OCTAVE)
            ratio = max(rival / pitch, pitch / rival)
            if not voiced or (ratio > 1.5 and abs(ratio / round(ratio) - 1) < _WHOLE):
                outside = rival
        track[k, OUTSIDE] = outside


class RoughTracker:
    """Follows the pitch through the evidence to about a quarter tone.

    Its `delay` is from the waveform, and so includes that of the evidence.
    """

    def __init__(self, grid: Grid, decision_delay: int):
        places = evidence.candidates(grid.oversampling)
        first, last = math.floor(grid.place(grid.fmin)), math.ceil(grid.place(grid.fmax))
        self._first_octave = math.log2(grid.lowest / grid.inner_rate)
        self._network = Network(salience.SALIENCE, places)
        self._find_path = PathFinder(places, first, last, decision_delay)
        self.delay = Evidence.DELAY + salience.DELAY + decision_delay

    def __call__(self, features: NDArray[Any]) -> NDArray[Any]:
        """Return the rows of `PathFinder`, with the pitch in octaves above one turn a sample."""
        scores = self._network(features, salience.SALIENCE.weights, evidence.FRAME)
        found = self._find_path(scores.reshape(-1, scores.shape[2]))
        found[path.PLACE] = self._first_octave + found[path.PLACE] / PER_OCTAVE
        return found


class Analysis(NamedTuple):
    waveform: NDArray[Any]
    levels: NDArray[Any]
    features: NDArray[Any]


class Voice:
    """Tracks one voice. Each step of signal gives a row of the track, `delay` steps late."""

    def __init__(self, grid: Grid, decision_delay: int, dtype: DTypeLike, robust: bool):
        self._grid, step = grid, grid.inner_step
        self.condition = Conditioner(grid.step, step, dtype, robust)
        self._evidence = Evidence(grid.oversampling)
        self._track_roughly = RoughTracker(grid, decision_delay)
        self._refine = Refiner(step, self._track_roughly.delay)
        wait = self._track_roughly.delay + Refiner.DELAY
        self.delay = Conditioner.DELAY + wait
        self._rough, self._levels = Overlap(Refiner.DELAY, (3,), float), Overlap(wait, (2,), float)
        self._waveform, self._periods = Overlap((wait + _MARGIN) * step), Overlap(1, (), float)

    def analyse(self, x: NDArray[Any]) -> Analysis:
        """Run the first stages. They share no state with `follow`, so the two may run at once."""
        waveform, levels = self.condition(x)
        return Analysis(waveform, levels, self._evidence(waveform, levels[:, 0]))

    def follow(self, analysis: Analysis) -> NDArray[Any]:
        """Return the rows of the track for the next steps that were analysed."""
        grid, (self._newest, levels, features) = self._grid, analysis
        rough = self._track_roughly(features)
        self._turns = 2 ** self._refine(self._newest, rough[path.PLACE], rough[path.STRENGTH])
        rough = self._rough.join(rough.T)[: len(levels)]
        track = np.empty((len(levels), len(COLUMNS)))
        track[:, PITCH], track[:, STRENGTH] = self._turns * grid.inner_rate, rough[:, path.STRENGTH]
        scales, self._units = self._levels.join(levels)[: len(levels)].T
        track[:, LEVEL] = scales * self._units
        _find_outside(track, rough[:, path.RIVAL].copy(), grid.lowest, grid.fmin, grid.fmax)
        return track

    def remainder(self) -> NDArray[Any]:
        """Return the last call's steps without this voice, at the inner rate and one step later."""
        step = self._grid.inner_step
        out = np.empty((len(self._turns), step), np.float32)
        periods = self._periods.join(1 / self._turns)
        cancel(self._waveform.join(self._newest), (_MARGIN - 1) * step, periods, out)
        return np.ravel(out * self._units[:, None])
