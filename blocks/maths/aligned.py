"""Arrays that start on a cache line, so that no SIMD register's numbers straddle two."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    memory = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)


def shared_copy(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """A read-only one, for a table that many runs use."""
    copy = aligned_zeros(array.shape, dtype)
    copy[...] = array
    copy.setflags(write=False)
    return copy
