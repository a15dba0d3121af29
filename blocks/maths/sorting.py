"""Sorting `LANES` short lists at once, with the same comparisons in every lane."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    from_parts,
    is_complex,
    load,
    maximum,
    minimum,
    store,
    where,
    zeros,
)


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
    return np.array(pairs, np.int64)


@kernel(inline=False)
def sort_columns(table: NDArray[Any], network: NDArray[np.int64]) -> None:
    """Sort each column of a flat table that has `LANES` real numbers in a row."""
    for pair in range(len(network)):
        _exchange(table, network[pair, 0] * LANES, network[pair, 1] * LANES)


@kernel(inline=False)
def column_medians(table: NDArray[Any]) -> Any:
    """Return the median of each column of such a table, of any height. It sorts the table.

    The comparisons are Batcher's again, as Knuth's merge exchange works them out on the way.
    """
    count, top = len(table) // LANES, 1
    while 2 * top < count:
        top *= 2
    bit = top
    while bit:
        distance, merged, wanted = bit, 2 * top, 0
        while merged > bit:
            for row in range(count - distance):
                if row & bit == wanted:
                    _exchange(table, row * LANES, (row + distance) * LANES)
            merged //= 2
            distance, wanted = merged - bit, bit
        bit //= 2
    lower, upper = load(table, (count - 1) // 2 * LANES), load(table, count // 2 * LANES)
    return where(lower < upper, lower / 2 + upper / 2, lower)


@kernel
def column_centres(table: NDArray[Any], spare: NDArray[Any]) -> Any:
    """Return those medians; of complex numbers, of each part. `spare` is real, and as long."""
    real = imag = zeros(spare)
    for part in range(2 if is_complex(table) else 1):
        for n in range(0, len(table), LANES):
            store(spare, n, load(table, n).imag if part else load(table, n).real)
        imag = column_medians(spare)
        real = real if part else imag
    return from_parts(table, real, imag)


@kernel
def _exchange(table: NDArray[Any], low: int, high: int) -> None:
    a, b = load(table, low), load(table, high)
    store(table, low, minimum(a, b))
    store(table, high, maximum(a, b))
