"""Deciding which candidates are clicks, from the figures that `detection` gives for each.

How far a peak must stand out depends on the record. Among many clear clicks a doubtful one is
probably a click too, and in a clean recording it is probably music.
"""

from typing import NamedTuple

import numpy as np

from .prediction import Array


class _Limit(NamedTuple):
    """What a click must exceed, in a clean recording and in a worn one."""

    clean: float
    worn: float
    floor: float
    """The limit approaches this as the strictness falls."""
    if_loud: float
    """Added for each unit of loudness from 0.5 to 2.5, as a mistake then costs more."""

    def at(self, wear: float, strictness: float, loudness: Array) -> Array:
        usual = self.clean + wear * (self.worn - self.clean)
        extra = self.if_loud * np.clip(loudness - 0.5, 0, 2)
        return np.asarray(self.floor + strictness * (usual - self.floor) + extra)


# Clean drums reach a height of about 14 and an isolation of 5, and a trumpet 15 and 2. The crackle
# of a worn record goes down to the noise, and is seldom louder than half the music's rms.
_HEIGHT = _Limit(clean=14, worn=5, floor=0, if_loud=1.5)
_ISOLATION = _Limit(clean=5, worn=1.5, floor=1, if_loud=1.75)
# A very loud click bends the predictor, which lowers its height and its isolation.
_GROSS_CLEAN = {"loudness": 7, "height": 14, "isolation": 4.0}
_GROSS_WORN = {"loudness": 4, "height": 12, "isolation": 2.5}
_TOWERING = {"height": 18, "isolation": 2.5}  # on a worn record, a click even at a note's start
_BURST = 2.0  # the loudness from which a burst is taken, whatever the sound does after it
_NOVELTY = 1.6, 3.0  # clean and worn; steady music gives about 1.2, and a struck chime 30
_ONSET = 1.5  # steady music varies by this much; a stronger onset calls for more isolation
_MOST_ONSET = 5.0, 2.0  # by up to this factor, clean and worn, as clicks fall on onsets too
_SLACK = 8  # samples by which a click's place may differ between the channels


def count_clear(found: Array) -> int:
    """Return how many candidates are signs of wear: they stand far out of steady music."""
    isolated = found["isolation"] > _ISOLATION.clean * np.maximum(found["onset"] / _ONSET, 1)
    steady = (found["novelty"] < _NOVELTY[0]) & (found["repeats"] == 0)
    return int(np.count_nonzero(isolated & steady & (found["height"] > _HEIGHT.clean)))


def choose(channels: list[Array], wear: float, strictness: float) -> list[Array]:
    """Return the clicks among each channel's candidates. `wear` is 0 if clean, and 1 if worn.

    A scratch seldom touches only one wall of the groove, so a candidate at the time of a click in
    the other channel is a click too.
    """
    taken = [_is_click(found, wear, strictness) for found in channels]
    if len(channels) == 1:
        return [channels[0][taken[0]]]
    left, right = channels
    return [
        left[taken[0] | _during(left["peak"], right[taken[1]])],
        right[taken[1] | _during(right["peak"], left[taken[0]])],
    ]


def _during(times: Array, clicks: Array) -> Array:
    """Return which of the times lie within one of the clicks, or just beside one."""
    begun = np.searchsorted(np.sort(clicks["start"]) - _SLACK, times, "right")
    return np.asarray(begun > np.searchsorted(np.sort(clicks["stop"]) + _SLACK, times))


def _is_click(found: Array, wear: float, strictness: float) -> Array:
    height, isolation, loudness = found["height"], found["isolation"], found["loudness"]
    onset = np.clip(found["onset"] / _ONSET, 1, np.interp(wear, [0, 1], _MOST_ONSET))
    high = height > _HEIGHT.at(wear, strictness, loudness)
    isolated = isolation > onset * _ISOLATION.at(wear, strictness, loudness)
    steady = found["novelty"] < np.interp(wear, [0, 1], _NOVELTY)
    clear = high & isolated & steady
    clear |= found["abrupt"] & (loudness > _BURST * strictness) & (isolation > _ISOLATION.worn)
    if wear > 0.5:
        return np.asarray(clear | _exceeds(found, _GROSS_WORN) | _exceeds(found, _TOWERING))
    return np.asarray((clear | (_exceeds(found, _GROSS_CLEAN) & steady)) & (found["repeats"] < 2))


def _exceeds(found: Array, limits: dict[str, float]) -> Array:
    return np.asarray(np.all([found[name] > least for name, least in limits.items()], axis=0))
