"""The first inputs set the scale; later ones are watched in case they outgrow it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel

SAMPLE = 100
"""The most points whose pairwise distances are measured."""
REVIEW = 96
"""Samples between two reviews of the scale."""
STRAYS = REVIEW // 3
"""So many of them out of reach are no longer impulses."""
STILL_ASTRAY = 0.25
"""The share of the following samples that must then be out of reach, for a new scale."""


class WarmUp:
    """Collects the first points and targets, less the repeats of a constant lead-in."""

    def __init__(self, size: int):
        self.points: NDArray[Any] = np.empty((0, size))
        self.targets: NDArray[Any] = np.empty(0)

    def collect(self, points: NDArray[Any], targets: NDArray[Any], wanted: int) -> int:
        """Take from these until there are `wanted`. Returns how many steps that used."""
        first = 0
        if not len(self.points):
            stop = 1
        elif len(self.points) == 1 and (same := (points[:wanted] == self.points).all(axis=1))[0]:
            first = stop = len(same) if same.all() else int(same.argmin())
        else:
            stop = min(wanted - len(self.points), len(points))
        self.points = np.concatenate([self.points, points[first:stop]])
        self.targets = np.concatenate([self.targets, targets[first:stop]])
        return stop


def thinned(points: NDArray[Any], most: int) -> NDArray[Any]:
    return points[:: -(-len(points) // most)]


def median_distance(points: NDArray[Any]) -> float:
    """The median distance between points that differ; 1 if none do."""
    from scipy.spatial.distance import pdist

    distances = pdist(thinned(points, SAMPLE))
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def extent(samples: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each channel's median, a positive measure of its spread, and the reach of its values."""
    centre = np.median(samples, axis=0)
    deviations = abs(samples - centre)
    typical: Any = np.quantile(deviations, 0.9, axis=0)
    spread: NDArray[Any] = np.where(typical > 0, typical, deviations.max(axis=0))
    return centre, np.where(spread > 0, spread, spread.max() or 1), 2 * typical


@kernel(inline=False)
def steps_in_reach(
    samples: NDArray[Any], centre: NDArray[Any], reach: NDArray[Any], tally: NDArray[Any]
) -> int:
    """How many samples come before the scale is found outgrown. `tally` is (seen, out of reach)."""
    seen, strays = tally[0], tally[1]
    for n in range(len(samples)):
        if strays >= STRAYS:
            return n
        if seen == REVIEW:
            seen = strays = 0
        stray = False
        for channel in range(len(centre)):
            stray |= abs(samples[n, channel] - centre[channel]) > reach[channel]
        seen, strays = seen + 1, strays + stray
    tally[0], tally[1] = seen, strays
    return len(samples)
