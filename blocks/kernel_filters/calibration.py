"""Choosing a model's scale from the first inputs, and noticing when it no longer fits."""

import enum
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel

from ..maths.robust import quantile

MOST_POINTS = 100
"""The most points whose pairwise distances are measured, as that work grows with their square."""
REVIEW = 96
"""The samples that lie out of range are counted over stretches of this many."""
OUT_OF_RANGE = REVIEW // 3
"""This many in one stretch are too many for impulses, so a new warm-up is collected."""
STILL_OUT_OF_RANGE = 0.25
"""If this share of the new warm-up is out of range too, the model starts again from it."""
QUIET = 0.125
"""A signal that has fallen to this share of its size, by 18 dB, is too small for the kernels."""
LOUD_AGAIN = 0.15
"""One sample this far from a quiet signal's centre, in the earlier reach, ends the quiet spell."""
_ALIKE = 5  # a lower gain shrinks spread and steps alike, within this; a slow turn does not
_TYPICAL = 0.9  # the quantile of the deviations that is the spread; a tenth may be outliers
_RANGE = 2  # in spreads: 3.3σ of Gaussian noise, which one sample in a thousand exceeds


class WarmUp:
    """Collects the first points and targets, less the repeats of a constant lead-in."""

    def __init__(self, size: int):
        self.points: NDArray[Any] = np.empty((0, size))
        self.targets: NDArray[Any] = np.empty(0)

    def collect(self, points: NDArray[Any], targets: NDArray[Any], wanted: int) -> int:
        """Add points and targets until there are `wanted`. Returns how many steps that used."""
        first, stop = 0, min(wanted - len(self.points), len(points))
        if not len(self.points):
            stop = 1
        elif len(self.points) == 1:
            same = (points[:wanted] == self.points).all(axis=1)
            if same[0]:  # skip the repeats of the first point
                first = stop = len(same) if same.all() else int(same.argmin())
        self.points = np.concatenate([self.points, points[first:stop]])
        self.targets = np.concatenate([self.targets, targets[first:stop]])
        return stop


def thinned(points: NDArray[Any], most: int) -> NDArray[Any]:
    """Return at most `most` of the points, at a fixed stride."""
    return points[:: math.ceil(len(points) / most)]


def median_distance(points: NDArray[Any]) -> float:
    """Return the median distance between points that differ, or 1 if none do."""
    columns = thinned(points, MOST_POINTS).T.copy()
    squares = np.zeros((columns.shape[1],) * 2)
    for column in columns:  # SciPy's `pdist` takes longer to import than a whole run
        squares += np.subtract.outer(column, column) ** 2
    distances = np.sqrt(squares[np.tri(len(squares), k=-1, dtype=bool) & (squares > 0)])
    return float(quantile(distances, 0.5)) if len(distances) else 1.0


def extent(samples: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Return each channel's median, its spread (never 0), and how far its values may reach."""
    centre = quantile(samples, 0.5)
    deviations = abs(samples - centre)
    typical = quantile(deviations, _TYPICAL)
    spread: NDArray[Any] = np.where(typical > 0, typical, deviations.max(axis=0))
    spread = np.where(spread > 0, spread, spread.max() or 1)  # a constant channel follows the rest
    return centre, spread, _RANGE * typical


def typical_step(samples: NDArray[Any]) -> NDArray[Any]:
    """Return the size of each channel's larger changes from one sample to the next."""
    changes = np.diff(samples, axis=0) if len(samples) > 1 else np.zeros_like(samples)
    return np.asarray(quantile(abs(changes), _TYPICAL))


class Verdict(enum.Enum):
    """How the samples of a new warm-up compare with the model's scale."""

    FITS = enum.auto()
    OUTGROWN = enum.auto()
    QUIET = enum.auto()


class Scale(NamedTuple):
    """The signal that a model's `auto` kernel size was chosen for, channel by channel."""

    centre: NDArray[Any]
    reach: NDArray[Any]
    """How far from the centre the signal is expected."""
    step: NDArray[Any]
    """Its `typical_step`."""
    points: NDArray[Any]
    """Some points of its warm-ups, so that a wider scale covers them too."""

    def judge(self, samples: NDArray[Any]) -> Verdict:
        reach, step = extent(samples)[2], typical_step(samples)
        is_quiet = (reach <= QUIET * self.reach) & (step <= QUIET * self.step)
        is_alike = _ALIKE * reach * self.step >= step * self.reach
        if reach.any() and (is_quiet & is_alike).all():
            return Verdict.QUIET
        outside = (abs(samples - self.centre) > self.reach).any(axis=1)
        return Verdict.OUTGROWN if outside.mean() >= STILL_OUT_OF_RANGE else Verdict.FITS


class Watch(NamedTuple):
    """What `steps_in_scale` carries between calls."""

    counts: NDArray[Any]
    """The samples seen in this stretch, those out of range, and those that were not quiet."""
    previous: NDArray[Any]


@kernel(inline=False)
def steps_in_scale(samples: NDArray[Any], scale: Scale, watch: Watch) -> int:
    """Return how many samples come before the signal seems too large or small for the scale."""
    (centre, reach, step, _), (counts, previous) = scale, watch
    seen, outside, lively = counts[0], counts[1], counts[2]
    for n in range(len(samples)):
        if outside >= OUT_OF_RANGE or (seen == REVIEW and lively < REVIEW // 5):
            return n
        if seen == REVIEW:
            seen = outside = lively = 0
        is_outside = is_lively = False
        for channel in range(len(centre)):
            change = abs(samples[n, channel] - previous[channel])
            is_outside |= abs(samples[n, channel] - centre[channel]) > reach[channel]
            is_lively |= change > QUIET * step[channel]
            previous[channel] = samples[n, channel]
        seen, outside, lively = seen + 1, outside + is_outside, lively + is_lively
    counts[0], counts[1], counts[2] = seen, outside, lively
    return len(samples)
