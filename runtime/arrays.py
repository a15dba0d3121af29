"""Arrays as kernels like them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no SIMD register's numbers straddle two."""
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    return _aligned(np.empty, shape, dtype)


def aligned_copy(array: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    copy = aligned_empty(array.shape, array.dtype if dtype is None else dtype)
    copy[...] = array
    return copy


def _aligned(make: Callable[..., Any], shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    memory = make(math.prod(shape) * np.dtype(dtype).itemsize + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def as_bytes(records: NDArray[Any]) -> NDArray[Any]:
    """A view of records without their fields, which NumPy would copy one by one."""
    return records.view(f"V{records.itemsize}")


def copy_into(target: NDArray[Any], items: NDArray[Any]) -> NDArray[Any]:
    """Fill `target` with samples or records, and return it."""
    if items.dtype.names and items.dtype == target.dtype:
        as_bytes(target)[:] = as_bytes(items)
    else:
        target[:] = items
    return target


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that cannot be written to.

    A kernel compiles once for arrays that it may write to, and again for others. One whose arrays
    are all read-only, and that assigns no field, can run on all threads.
    """
    view = array.view()
    view.setflags(write=False)
    return view


def shared_copy(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """An aligned and read-only copy, for a table that many runs or threads use."""
    return read_only(aligned_copy(array, dtype))


def array_bytes(holder: Any, depth: int = 3) -> int:
    """The size of the arrays in an object's fields, and in the lists and objects there."""
    if isinstance(holder, np.ndarray):
        return holder.nbytes if all(holder.strides) else 0  # not a broadcast view
    if not depth or isinstance(holder, type):
        return 0
    fields = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})
    parts = holder if isinstance(holder, list | tuple) else fields.values()
    return sum(array_bytes(part, depth - 1) for part in parts)
