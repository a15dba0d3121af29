"""Choosing a model's scale from the first inputs, and noticing when later ones outgrow it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel

MOST_POINTS = 100
"""The most points whose pairwise distances are measured, as that work grows with their square."""
REVIEW = 96
"""The samples that lie out of range are counted over stretches of this many."""
OUT_OF_RANGE = REVIEW // 3
"""This many in one stretch are too many for impulses, so a new warm-up is collected."""
STILL_OUT_OF_RANGE = 0.25
"""If this share of the new warm-up is out of range too, the model starts again from it."""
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


def quantile(values: NDArray[Any], share: float) -> Any:
    """Return `np.quantile` down the first axis.

    On the few values of a warm-up, NumPy's own takes 2 to 16 times as long, which would add a sixth
    to a short call.
    """
    ranked, place = np.sort(values, axis=0), share * (len(values) - 1)
    fraction = place % 1
    return ranked[math.floor(place)] * (1 - fraction) + ranked[math.ceil(place)] * fraction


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


@kernel(inline=False)
def steps_in_range(
    samples: NDArray[Any], centre: NDArray[Any], reach: NDArray[Any], range_counts: NDArray[Any]
) -> int:
    """Return how many samples come before the signal is found to have outgrown its scale.

    `range_counts` carries the samples seen in this stretch, and those out of range, between calls.
    """
    seen, outside = range_counts[0], range_counts[1]
    for n in range(len(samples)):
        if outside >= OUT_OF_RANGE:
            return n
        if seen == REVIEW:
            seen = outside = 0
        is_outside = False
        for channel in range(len(centre)):
            is_outside |= abs(samples[n, channel] - centre[channel]) > reach[channel]
        seen, outside = seen + 1, outside + is_outside
    range_counts[0], range_counts[1] = seen, outside
    return len(samples)
