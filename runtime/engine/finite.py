"""Finding NaN and infinity."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..native.jit import kernel
from ..native.structs import memory_at
from .threads import in_parallel

_PIECE_BYTES = 2**20
_PIECE_NANOSECONDS = 30_000


@kernel(reorder=True)
def all_finite(values: Any) -> bool:
    """For a flat array of floats."""
    total = values.dtype.type(0)
    for n in range(len(values)):  # an iterator would not vectorise
        total += values[n] * values.dtype.type(0)
    return total == 0  # type: ignore[no-any-return]


@kernel(inline=False)
def finite_at(address: int, size: int, float_bytes: int) -> bool:
    """For `size` bytes of memory. With `float_bytes` 0, they hold no floats."""
    if float_bytes == 4:
        return all_finite(memory_at(address, size // 4, np.float32))
    return float_bytes == 0 or all_finite(memory_at(address, size // 8, np.float64))


def float_bytes(dtype: np.dtype[Any]) -> int:
    return {"f": 4, "F": 4, "d": 8, "D": 8}.get(dtype.char, 0)


def floats_of(array: NDArray[Any]) -> NDArray[Any]:
    """Real or complex floats as a flat, real array; a view, if they are contiguous."""
    flat = array.ravel()
    return flat if flat.dtype.kind == "f" else flat.view(flat.dtype.char.lower())


def first_not_finite(items: NDArray[Any]) -> int | None:
    """The index of the first item that holds any, in an array of floats."""
    floats = floats_of(items)
    if all_finite(floats) if floats.nbytes <= _PIECE_BYTES else _all_finite_in_parallel(floats):
        return None
    return int(np.argmin(np.isfinite(items).reshape(len(items), -1).all(axis=1)))


def _all_finite_in_parallel(floats: NDArray[Any]) -> bool:
    piece, verdicts = _PIECE_BYTES // floats.itemsize, []

    def check(first: int, stop: int) -> None:
        verdicts.append(all_finite(floats[first * piece : stop * piece]))

    in_parallel(check, -(-len(floats) // piece), _PIECE_NANOSECONDS)
    return all(verdicts)
