"""Finding the delay and the rotation between decisions and the symbols that were sent."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .constellations import Decider

_SIGNIFICANT = 25  # a match's power over that of chance, which real symbols pass once in 10⁶
_AS_GOOD = 0.95  # of the best match; the nearest such wins, as the symbols may repeat themselves


class Alignment(NamedTuple):
    """Decision n + `delay`, times `turn`, is symbol n."""

    delay: int = 0
    turn: complex = 1


def best_alignment(
    decide: Decider, found: NDArray[Any], sent: NDArray[Any], lead: int, delays: range, near: int
) -> tuple[Alignment, bool]:
    """Return the alignment at which two stretches of labels match best, and whether that is clear.

    `lead` is the number of the first of `found`, less that of the first of `sent`.
    """
    points = decide.points - decide.points.mean()
    decided, truth = points[found], points[sent]
    size = 1 << (len(found) + len(sent)).bit_length()
    matches = np.fft.ifft(np.fft.fft(truth, size) * np.fft.fft(decided, size).conj())
    tried = np.arange(max(delays.start, lead - len(sent) + 1), min(delays.stop, lead + len(found)))
    matches = matches[lead - tried]
    (good,) = np.nonzero(abs(matches) >= _AS_GOOD * abs(matches).max())
    best = good[abs(tried[good] - near).argmin()]
    turns = decide.symmetries()
    turn = turns[(turns.conj() * matches[best]).real.argmax()]
    by_chance = np.vdot(decided, decided).real * np.mean(abs(truth) ** 2)
    is_clear = bool(abs(matches[best]) ** 2 > _SIGNIFICANT * by_chance)
    return Alignment(int(tried[best]), complex(turn)), is_clear
