"""Where to cut a chain of kernels, so that threads share its work evenly."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from .node import Node

LEAST_GAIN = 1.2  # the predicted speed-up for which a second section is worth it; later ones, less
SECONDS_PER_BYTE = 1e-10  # for items that leave the cache, to be read by another core

Unit = list[Node]
"""Kernels that must stay on one thread: a single one, or those of a loop."""


def best_sections(
    units: Sequence[Unit], costs: NDArray[np.float64], writers: Mapping[int, Node], threads: int
) -> list[Sequence[Unit]]:
    """Runs of units, at most one for each thread. `costs` are the units' seconds so far."""
    best, least = [units], float(costs.sum())
    for count in range(2, min(threads, len(units)) + 1):
        bounds = _even_bounds(costs, count)
        sections = [units[first:stop] for first, stop in itertools.pairwise(bounds)]
        crossing = SECONDS_PER_BYTE * _crossing_bytes(sections, writers) / (len(sections) - 1)
        seconds = np.add.reduceat(costs, bounds[:-1]).max() + crossing
        if seconds * LEAST_GAIN ** (1 / (count - 1)) <= least:
            best, least = sections, seconds
    return best


def places_in(sections: Sequence[Sequence[Unit]]) -> dict[Node, int]:
    """The number of each kernel's section."""
    return {node: place for place, units in enumerate(sections) for unit in units for node in unit}


def _even_bounds(costs: NDArray[np.float64], count: int) -> list[int]:
    """Where up to `count` runs of about the same cost begin, and where the last one ends."""
    totals = costs.cumsum()
    shares = totals[-1] * np.arange(1, count) / count
    nearest = abs(totals[:-1] - shares[:, None]).argmin(axis=1) + 1
    return sorted({0, *nearest.tolist(), len(costs)})


def _crossing_bytes(sections: Sequence[Sequence[Unit]], writers: Mapping[int, Node]) -> int:
    """How much would so far have passed from one section to another. Python is in the first."""
    places = places_in(sections)
    crossing = {
        reader.wire.address: reader.wire.written * reader.wire.item_bytes
        for node, place in places.items()
        for reader in node.readers.values()
        if places.get(writers[reader.wire.address], 0) != place
    }
    return sum(crossing.values())
