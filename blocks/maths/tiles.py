"""Short vectors in SIMD lanes.

A tile is the part of the lanes that is worth computing: all of them in single precision, and half
in double, where a few full sets of lanes would overflow the registers.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_zeros
from corrflow.runtime.simd import LANES, lane_numbers, load, store, where

HALF = LANES // 2


def lane_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Return `count` zeros on a cache line, and enough more to load lanes from any tile."""
    return aligned_zeros((-(-count // HALF) * HALF + HALF,), dtype)


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """Return a copy that starts on a cache line. SIMD updates of it take a third less time."""
    copy = lane_zeros(array.size, array.dtype)[: array.size].reshape(array.shape)
    copy[:] = array
    return copy


def lane_matrix(rows: int, columns: int, dtype: DTypeLike) -> NDArray[Any]:
    """Return a matrix of zeros that starts on a cache line."""
    return lane_zeros(rows * columns, dtype)[: rows * columns].reshape(rows, columns)


@kernel
def first_lanes(lanes: Any, count: int) -> Any:
    """Keep the first `count` lanes, and set the others to 0."""
    return lanes if count >= LANES else where(lane_numbers(lanes) < count, lanes, 0.0)


@kernel
def lower_half(lanes: Any) -> Any:
    """Set the upper lanes to −0, so that the compiler neither computes nor adds them."""
    return where(lane_numbers(lanes) < HALF, lanes, -0.0)


@kernel
def store_half(x: NDArray[Any], at: int, lanes: Any) -> None:
    """Store only the lower half of the lanes."""
    store(x, at, where(lane_numbers(x) < HALF, lanes, load(x, at)))


@kernel
def tile_size(x: NDArray[Any]) -> int:
    """Return how many lanes make a tile in the precision of `x`."""
    return HALF if np.finfo(x.dtype).bits == 64 else LANES


@kernel
def tile(x: NDArray[Any], lanes: Any) -> Any:
    """Keep the lanes of one tile."""
    return lower_half(lanes) if tile_size(x) == HALF else lanes


@kernel
def first_of_tile(x: NDArray[Any], lanes: Any, count: int) -> Any:
    """Keep the first `count` lanes of one tile."""
    return tile(x, lanes if count >= tile_size(x) else first_lanes(lanes, count))


@kernel
def store_tile(x: NDArray[Any], at: int, lanes: Any) -> None:
    if tile_size(x) == HALF:
        store_half(x, at, lanes)
    else:
        store(x, at, lanes)
