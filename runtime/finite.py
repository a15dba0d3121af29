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
    finite = np.isfinite(items)
    if np.count_nonzero(finite) == finite.size:  # quicker than `all` on a short array
        return None
    return int(np.argmin(finite.reshape(len(items), -1).all(axis=1)))
