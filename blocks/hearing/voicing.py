"""What makes a periodic sound unvoiced all the same: it is too quiet, or outside the range."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, kernel

from .framing import Overlap
from .voice import COLUMNS, LEVEL, OUTSIDE, PITCH, STRENGTH, Grid

_SUSTAINED = 10  # steps that a voiced sound must last to set the level; a bang is shorter
_FADE = 0.999  # of that level in each step: about 1 dB a second
_AUTO = 30.0  # dB below that level, where the automatic gate closes
_CLEAR = 0.8  # the strength of a clear voice, which a room's noise seldom reaches
_RECENT = 4  # steps over which a voice must be clear, and the peak of an echo is taken
_ECHO_FADE = 0.977  # in each step: 20 dB a second, as in a hall that rings for 3 s
_BEATING = 2.0  # an echo swells by less than this factor
_MAINS = (50.0, 60.0, 100.0, 120.0)  # Hz; hum is clear too, but no voice
_MAINS_TOLERANCE = 0.025  # tapes and turntables run fast or slow by so much
_NOTE = 10  # steps in a row, which are a note and not a creak or a clink
_SLIP = 5  # a note that leaves the range for fewer steps, as at its end, has not left it
_HELD = 1.03  # the most that a note's pitch changes in a step
_OCTAVES, _ROWS_PER_OCTAVE = 10, 48  # of the table of notes, which spans all the candidates

_NOTE_STATE = np.dtype(
    [("pitch", "f8"), ("mean", "f8"), ("steps_held", "i8"), ("steps_outside", "i8")]
)


@kernel
def _is_hum(pitch: float) -> bool:
    distance = math.inf
    for hum in _MAINS:
        distance = min(distance, abs(pitch / hum - 1))
    return distance < _MAINS_TOLERANCE


@kernel(inline=False)
def _gate(
    track: NDArray[Any], share: float, adapts: bool, last: NDArray[Any], loud: NDArray[Any]
) -> None:
    """Mark the steps above a share of the voice's level. `track` begins `_SUSTAINED` − 1 early.

    That level is the fading peak of sustained voice. If it `adapts`, it falls at once to a clear
    voice that is too loud for an echo. An echo keeps fading, and does not return once the sound has
    been quieter, which bounds it. `last` carries the voice's level and that bound between calls.
    """
    voice, echo = last[0], last[1]
    for k in range(len(loud)):
        now, sustained, peak, clear = k + _SUSTAINED - 1, math.inf, 0.0, adapts
        for j in range(k, now + 1):
            sustained = min(sustained, track[j, LEVEL] if track[j, STRENGTH] > 0.5 else 0.0)
        for j in range(now - _RECENT + 1, now + 1):
            peak = max(peak, track[j, LEVEL])
            clear &= track[j, STRENGTH] > _CLEAR and not _is_hum(track[j, PITCH])
        level = track[now, LEVEL]
        voice, echo = max(voice * _FADE, sustained), min(echo * _ECHO_FADE, peak)
        if clear and level > _BEATING * echo:
            voice, echo = min(voice, level), level
        loud[k] = level > share * voice
    last[0], last[1] = voice, echo


class LevelGate:
    """Compares each step's level with that of the voice of late."""

    def __init__(self) -> None:
        self._track, self._last = Overlap(_SUSTAINED - 1, (len(COLUMNS),), float), np.zeros(2)

    def __call__(self, track: NDArray[Any], decibels: float | Auto) -> NDArray[Any]:
        """Return which steps of a track are less than so many decibels below that voice."""
        share = 10 ** (-(_AUTO if decibels == "auto" else decibels) / 20)
        loud = np.empty(len(track), bool)
        _gate(self._track.join(track[:, 0]), share, decibels == "auto", self._last, loud)
        return loud


@kernel(inline=False)
def _watch(
    track: NDArray[Any], grid: tuple[float, float, float], last: NDArray[Any], notes: NDArray[Any]
) -> None:
    """Note the pitch and the level of each step of a held note, if it is the loudest in its row.

    `grid` is the first candidate, fmin and fmax. `last` carries the note between calls.
    """
    lowest, fmin, fmax = grid
    note = last[0]
    for k in range(len(track)):
        pitch, level = track[k, 0, OUTSIDE], track[k, 0, LEVEL]
        note.steps_outside = note.steps_outside + 1 if pitch else 0
        if not pitch and track[k, 0, STRENGTH] > 0.5:
            pitch = min(max(track[k, 0, PITCH], fmin), fmax)
        is_held = note.pitch / _HELD < pitch < note.pitch * _HELD
        note.pitch, note.steps_held = pitch, note.steps_held + 1 if is_held else 1
        note.mean += (pitch - note.mean) / min(note.steps_held, _NOTE)  # notes bend at their ends
        if note.steps_held >= _NOTE and not 0 < note.steps_outside < _SLIP:
            row = min(max(int(_ROWS_PER_OCTAVE * math.log2(note.mean / lowest)), 0), len(notes) - 1)
            if level > notes[row, 1]:
                notes[row, 0], notes[row, 1] = note.mean, level


class RangeWatch:
    """Remembers the notes that were held, also those outside the range."""

    def __init__(self, grid: Grid):
        self._grid, self._last = (grid.lowest, grid.fmin, grid.fmax), np.zeros(1, _NOTE_STATE)
        self._notes = np.zeros((_OCTAVES * _ROWS_PER_OCTAVE, 2))

    def __call__(self, track: NDArray[Any]) -> None:
        _watch(track, self._grid, self._last, self._notes)

    def extremes(self) -> tuple[float, float] | None:
        """Return the lowest and the highest pitch, of the notes that were not as faint as hum."""
        pitches, levels = self._notes.T
        pitches = pitches[levels > levels.max() * 10 ** (-_AUTO / 20)]
        return (float(pitches[0]), float(pitches[-1])) if len(pitches) else None
