"""Keep the filter's partitions on the echo, however late that comes. Lags are in frames."""

import numpy as np

from corrflow.runtime import kernel

from .monitor import Monitor
from .transform import Array

SPARE = 1
"""Partitions ahead of the echo's onset. They take a loudspeaker's pre-ringing, and clock drift."""

SEARCH = np.dtype([("lag", "i8"), ("frames", "i8")])
"""The most coherent lag beyond the partitions, and for how many frames it has been that."""

_CONFIRMATION = 8  # frames; a chance likeness of two voices ends sooner
_WORTH_MOVING = 0.25  # the missed energy, over that of the path which a move gives up
_ONSET = 0.01  # of the strongest partition's energy


@kernel(inline=False)
def find_lost_echo(search: Array, monitor: Monitor, energies: Array, first: int) -> int:
    """Return the lag of a strong echo beyond the partitions that start at `first`, or −1."""
    coherences, missed = monitor.coherences, monitor.missed
    best, known = 0, 0.0
    for lag in range(len(coherences)):
        best = lag if coherences[lag] > coherences[best] else best
    for energy in energies:
        known += energy
    state, is_covered = search[0], first <= best < first + len(energies)
    if is_covered or missed[best] <= _WORTH_MOVING * known or abs(best - state.lag) > 1:
        state.frames = 0
    state.lag, state.frames = best, state.frames + 1
    return best if state.frames > _CONFIRMATION else -1


@kernel(inline=False)
def follow_onset(energies: Array, first: int) -> int:
    """Return the lag for the first partition that puts the learned echo near the filter's start."""
    strongest, onset = energies.max(), 0
    while energies[onset] < _ONSET * strongest:
        onset += 1
    is_in_place = strongest == 0 or SPARE <= onset <= SPARE + 1
    return first if is_in_place else first + onset - SPARE
