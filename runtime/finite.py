"""Finding NaN and infinity."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .native.jit import kernel


@kernel(reorder=True)
def all_finite(values: Any) -> bool:
    """For a flat array of floats."""
    total = values.dtype.type(0)
    for n in range(len(values)):  # an iterator would not vectorise
        total += values[n] * values.dtype.type(0)
    return total == 0  # type: ignore[no-any-return]


def floats_of(arrays: Iterable[NDArray[Any]]) -> list[NDArray[Any]]:
    """Flat, real views of those contiguous arrays that could hold NaN."""
    return [a.reshape(-1).view(a.dtype.char.lower()) for a in arrays if a.dtype.char in "fdFD"]


def first_not_finite(items: NDArray[Any]) -> int | None:
    """The index of the first item that holds any, in an array of floats."""
    flat = items.ravel()
    if all_finite(flat if flat.dtype.kind == "f" else flat.view(flat.real.dtype)):
        return None
    return int(np.argmin(np.isfinite(items).reshape(len(items), -1).all(axis=1)))
