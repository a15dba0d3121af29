"""Short vectors in SIMD lanes. A tile is the part of the lanes that is worth computing."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import aligned_zeros
from corrflow.runtime.simd import LANES, lane_numbers, load, store, where

HALF = LANES // 2


def lane_zeros(count: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line: `count`, and enough more to load lanes from any tile."""
    return aligned_zeros((-(-count // HALF) * HALF + HALF,), dtype)


def aligned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts on a cache line. SIMD updates of it take a third less time."""
    copy = lane_zeros(array.size, array.dtype)[: array.size].reshape(array.shape)
    copy[:] = array
    return copy


def lane_matrix(rows: int, columns: int, dtype: DTypeLike) -> NDArray[Any]:
    return lane_zeros(rows * columns, dtype)[: rows * columns].reshape(rows, columns)


@kernel
def first_lanes(lanes: Any, count: int) -> Any:
    return lanes if count >= LANES else where(lane_numbers(lanes) < count, lanes, 0.0)


@kernel
def lower_half(lanes: Any) -> Any:
    """Zeros in the other lanes, which the compiler then does not compute, nor add, as −0."""
    return where(lane_numbers(lanes) < HALF, lanes, -0.0)


@kernel
def store_half(x: NDArray[Any], at: int, lanes: Any) -> None:
    store(x, at, where(lane_numbers(x) < HALF, lanes, load(x, at)))


@kernel
def tile_size(x: NDArray[Any]) -> int:
    """All the lanes of a few doubles would overflow the registers."""
    return HALF if np.finfo(x.dtype).bits == 64 else LANES


@kernel
def tile(x: NDArray[Any], lanes: Any) -> Any:
    return lower_half(lanes) if tile_size(x) == HALF else lanes


@kernel
def first_of_tile(x: NDArray[Any], lanes: Any, count: int) -> Any:
    return tile(x, lanes if count >= tile_size(x) else first_lanes(lanes, count))


@kernel
def store_tile(x: NDArray[Any], at: int, lanes: Any) -> None:
    if tile_size(x) == HALF:
        store_half(x, at, lanes)
    else:
        store(x, at, lanes)
