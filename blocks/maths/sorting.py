"""Sorting `LANES` short lists at once, with the same comparisons in every lane."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import LANES, load, maximum, minimum, store


@functools.lru_cache(16)
def sorting_network(size: int) -> NDArray[np.int64]:
    """The pairs of places that Batcher's odd-even merge sort compares, in order."""
    pairs = []
    for merged in (2**power for power in range((size - 1).bit_length())):
        distance = merged
        while distance:
            for first in range(distance % merged, size - distance, 2 * distance):
                for low in range(first, min(first + distance, size - distance)):
                    if low // (2 * merged) == (low + distance) // (2 * merged):
                        pairs.append((low, low + distance))
            distance //= 2
    return read_only(np.array(pairs, np.int64).reshape(-1, 2))


@kernel(inline=False)
def sort_columns(table: NDArray[Any], network: NDArray[np.int64]) -> None:
    """Sort each column of a flat table that has `LANES` real numbers in a row."""
    for pair in range(len(network)):
        low, high = network[pair, 0] * LANES, network[pair, 1] * LANES
        a, b = load(table, low), load(table, high)
        store(table, low, minimum(a, b))
        store(table, high, maximum(a, b))
