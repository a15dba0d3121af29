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


def quantile(values: NDArray[Any], share: float) -> Any:
    """`np.quantile` down the first axis, which takes several times as long on few values."""
    ranked, (below, part) = np.sort(values, axis=0), divmod(share * (len(values) - 1), 1)
    return ranked[int(below)] * (1 - part) + ranked[int(below) + (part > 0)] * part


def median_distance(points: NDArray[Any]) -> float:
    """The median distance between points that differ; 1 if none do."""
    columns = thinned(points, SAMPLE).T.copy()
    squares = np.zeros((columns.shape[1],) * 2)
    for column in columns:  # SciPy's `pdist` takes longer to import than a whole run
        squares += np.subtract.outer(column, column) ** 2
    distances = np.sqrt(squares[np.tri(len(squares), k=-1, dtype=bool) & (squares > 0)])
    return float(quantile(distances, 0.5)) if len(distances) else 1.0


def extent(samples: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each channel's median, a positive measure of its spread, and the reach of its values."""
    centre = quantile(samples, 0.5)
    deviations = abs(samples - centre)
    typical = quantile(deviations, 0.9)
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
