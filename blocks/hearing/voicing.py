"""What makes a periodic sound unvoiced all the same: it is too quiet, or outside the range."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, kernel

from .framing import Overlap
from .voice import LEVEL, OUTSIDE, PITCH, STRENGTH, Grid

_SUSTAINED = 10  # steps that a voiced sound must last to set the level; a bang is shorter
_FADE = 0.999  # of that level in each step: about 1 dB a second
_AUTO = 30.0  # dB below that level, where the automatic gate closes
_FAINT = 0.1  # of that level; a voice that stays below it loses its softer sounds to the gate
_CLEAR = 0.8  # the strength of a clear voice, which a room's noise seldom reaches
_CHANGED = 12  # steps of faint, clear voice, which show that the level has changed
_DECAYING = 0.8  # a sound that falls below this share in `_SUSTAINED` steps is no held note
_STEADY = 0.03  # a sound that changes by less in those steps is no echo
_RISEN = 4.0  # nor is one that is 12 dB above its trough, which an echo's beating seldom is
_PLATEAU = 35  # nor one that lasts so many steps without decaying, however its level wavers
_MAINS = (50.0, 60.0, 100.0, 120.0)  # Hz; hum is clear too, but no voice
_MAINS_TOLERANCE = 0.025  # tapes and turntables run fast or slow by so much
_NOTE = 10  # steps in a row, which are a note and not a creak or a clink
_SLIP = 5  # a note that leaves the range for fewer steps, as at its end, has not left it
_HELD = 1.03  # the most that a note's pitch changes in a step
_OCTAVES, _ROWS_PER_OCTAVE = 10, 48  # of the table of notes, which spans all the candidates

_GATE_STATE = np.dtype(
    [
        ("loudest", "f8"),  # the fading peak of sustained voice
        ("trough", "f8"),  # the lowest level since the sound turned faint
        ("plateau", "f8"),  # the level from which a faint voice has not decayed
        ("on_plateau", "i8"),  # the steps since then
        ("too_quiet", "i8"),  # the steps of faint voice that was no echo, less the others
        ("sounding", "?"),  # whether the last step was a clear voice that passed the gate
    ]
)
_NOTE_STATE = np.dtype([("pitch", "f8"), ("steps_held", "i8"), ("steps_outside", "i8")])


@kernel(inline=False)
def _gate(
    track: NDArray[Any],
    voiced_levels: NDArray[Any],
    share: float,
    adapts: bool,
    last: NDArray[Any],
    loud: NDArray[Any],
) -> None:
    """Mark the steps above a share of the fading peak of sustained voice.

    If it `adapts`, a clear note may die away below that share, and a clear voice that stays below
    it becomes the new peak, unless it is an echo. `last` carries the state between calls.
    """
    kept = last[0]
    loudest, trough, too_quiet, sounding = kept.loudest, kept.trough, kept.too_quiet, kept.sounding
    plateau, on_plateau = kept.plateau, kept.on_plateau
    for k in range(len(loud)):
        level, earlier, sustained = track[k, 0, LEVEL], voiced_levels[k], math.inf
        for j in range(k, k + _SUSTAINED):
            sustained = min(sustained, voiced_levels[j])
        clear = adapts and track[k, 0, STRENGTH] > _CLEAR
        for hum in _MAINS:
            clear &= abs(track[k, 0, PITCH] - hum) > _MAINS_TOLERANCE * hum
        loud[k] = level > share * loudest or (sounding and level > _DECAYING * earlier)
        sounding, faint = clear and loud[k], level < _FAINT * loudest
        trough = min(trough, level) if faint else level
        is_new = level > _RISEN * trough or abs(level - earlier) < _STEADY * level
        too_quiet = too_quiet + 1 if clear and is_new and faint else max(too_quiet - 1, 0)
        if clear and faint and level > _DECAYING * plateau:
            on_plateau += 1
        else:
            plateau, on_plateau = level, 0
        loudest = max(loudest * _FADE, sustained)
        if too_quiet >= _CHANGED or on_plateau >= _PLATEAU:
            loudest, too_quiet = level, 0
    kept.loudest, kept.trough, kept.too_quiet, kept.sounding = loudest, trough, too_quiet, sounding
    kept.plateau, kept.on_plateau = plateau, on_plateau


class LevelGate:
    """Compares each step's level with that of the loudest voice of late."""

    def __init__(self) -> None:
        self._voiced_levels = Overlap(_SUSTAINED - 1, (), float)
        self._last = np.zeros(1, _GATE_STATE)

    def __call__(self, track: NDArray[Any], decibels: float | Auto) -> NDArray[Any]:
        """Return which steps of a track are less than so many decibels below that voice."""
        levels = self._voiced_levels.join(track[:, 0, LEVEL] * (track[:, 0, STRENGTH] > 0.5))
        share, loud = (
            10 ** (-(_AUTO if decibels == "auto" else decibels) / 20),
            np.empty(len(track), bool),
        )
        _gate(track, levels, share, decibels == "auto", self._last, loud)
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
        if note.steps_held >= _NOTE and not 0 < note.steps_outside < _SLIP:
            row = min(max(int(_ROWS_PER_OCTAVE * math.log2(pitch / lowest)), 0), len(notes) - 1)
            if level > notes[row, 1]:
                notes[row, 0], notes[row, 1] = pitch, level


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
