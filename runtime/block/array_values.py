"""The values of array parameters, and what is known of those that were read from files."""

import functools
import importlib.metadata
import math
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import BlockError, explain

_MOST_RATIO = 1000  # of two rates; also the largest denominator with which it is approximated
# Rates that are measured from a file's rounded time stamps differ by about this much.
_SAME_RATE = 1e-4


class Origin(NamedTuple):
    """Where an array came from, and what its reader found besides the numbers."""

    path: Path
    files: Sequence[Path]
    """All that were read."""
    rate: float | None
    warnings: Sequence[str]


class FileArray(np.ndarray[Any, Any]):
    """An array with its `origin`. Arrays that are computed from it have none."""

    origin: Origin | None = None

    def __reduce__(self) -> Any:
        return _with_origin, (np.asarray(self), self.origin)


def _with_origin(array: NDArray[Any], origin: Origin | None) -> NDArray[Any]:
    marked = array.view(FileArray)
    marked.origin = origin
    return marked


def origin_of(value: object) -> Origin | None:
    return value.origin if isinstance(value, FileArray) else None


class Numbers(list[Any]):
    """An array as a graph holds it. Runs take `array`, as reading a long list is slow."""

    def __init__(self, array: NDArray[Any]):
        super().__init__(array.tolist())
        self.array = array.copy()


def checked_array(value: Any, *, time_last: bool) -> NDArray[Any]:
    """A read-only copy of numbers, or a file's. Raises `TypeError` for any other kind of value.

    With `time_last`, the channels of a file that has a sample rate become rows.
    """
    origin = origin_of(value)
    if isinstance(value, str | Path):
        value, origin = _read(Path(value))
        value = np.moveaxis(value, 0, -1) if time_last and origin.rate else value
    array = np.array(value, order="C")
    if array.dtype.kind not in "biufc" or array.ndim == 0:
        raise TypeError
    if array.size == 0:
        raise BlockError("has no values.")
    if hasattr(value, "filled") and np.ma.is_masked(value):
        raise BlockError("has masked values. Fill them in first.")
    if not np.isfinite(array).all():
        raise BlockError("holds NaN or infinity.")
    array.flags.writeable = False
    return _with_origin(array, origin) if origin else array


def _read(path: Path) -> tuple[NDArray[Any], Origin]:
    try:
        found: tuple[NDArray[Any], Origin] = _reader()(path)
    except (OSError, ValueError, MemoryError) as error:
        raise BlockError(explain(error)) from None
    return found


@functools.cache
def _reader() -> Any:
    """File formats are the library's business, so the runtime finds their reader as a plugin."""
    reader, *_ = importlib.metadata.entry_points(group="corrflow.arrays")
    return reader.load()


def rates_differ(first: float | None, second: float | None) -> bool:
    """Whether two sample rates are both known, and are not the same."""
    return bool(first and second and not math.isclose(first, second, rel_tol=_SAME_RATE))


def resampled(waveforms: NDArray[Any], ratio: float) -> NDArray[Any]:
    """Waveforms along the last axis at `ratio` times their rate, with the same start."""
    import scipy.signal  # it takes a second to import

    if not 1 / _MOST_RATIO <= ratio <= _MOST_RATIO:
        raise BlockError(f"would have to be resampled by more than {_MOST_RATIO:,} times.")
    up, down = Fraction(ratio).limit_denominator(_MOST_RATIO).as_integer_ratio()
    # A pulse's baseline need not be zero, and padding with zeros would make its ends ring.
    result = scipy.signal.resample_poly(waveforms * 1.0, up, down, axis=-1, padtype="edge")
    return np.ascontiguousarray(result)
