"""What users pass to a call or a stream, checked and put into plain types."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block.spec import Spec
from ..block.units import hertz_in
from ..errors import BlockError, suggestion

_NATIVE = frozenset(map(np.dtype, "?bBhHiIlLqQfdFD"))
_NEAREST = {"e": "f", "g": "d", "G": "D"}

# An array with over four times as many columns as rows was probably saved with time last. From
# how many columns on that is sure enough depends on what else it could be.
_SHAPE_RATIO = 4
_CHANNELS_OF_A_RECORD = 32
_CHANNELS_OF_A_CHUNK = 1025  # a chunk may be a few samples of a large array of sensors
_NUMBERS_IN_A_VECTOR = 8194  # an item may be a spectrum, or a long list of features


def sample_rate(rate: Any) -> float:
    """A rate in hertz, from any kind of number or from text such as `2.4 MHz`."""
    value = rate.item() if isinstance(rate, np.ndarray) and rate.size == 1 else rate
    if isinstance(value, str):
        value = hertz_in(value)
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or not 0 < float(value) < math.inf
    ):
        raise BlockError(f"rate must be a number above 0, not {rate}.")
    return float(value)


def whole_number(name: str, value: Any = None) -> int:
    """A count or a seed, from any kind of number that is whole and not negative."""
    if type(value) is int and value >= 0:
        return value
    number = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    if not isinstance(number, numbers.Real) or number < 0 or not float(number).is_integer():
        raise BlockError(f"{name} must be a whole number, at least 0, not {value}.")
    return int(number)  # type: ignore[call-overload, no-any-return]


def chosen_outputs(spec: Spec, names: Sequence[str] | None) -> tuple[str, ...]:
    """The outputs to return: by default, all that are not optional."""
    if names is None:
        return tuple(name for name, port in spec.outputs.items() if not port.optional)
    for name in names:
        if name not in spec.outputs:
            raise BlockError(f"has no output '{name}'. {suggestion(name, spec.outputs)}")
    return tuple(names)


def samples(port: str, chunk: Any, accepts_nan: bool) -> NDArray[Any]:
    """An input as an array of a type that the processor computes in."""
    if type(chunk) is not np.ndarray:
        chunk = (
            _unmasked(port, chunk, accepts_nan) if hasattr(chunk, "filled") else np.asarray(chunk)
        )
    dtype = chunk.dtype
    if chunk.ndim == 0 or not (dtype.kind in "biufc" or dtype.names) or dtype.hasobject:
        raise BlockError(f"input '{port}' must be an array of numbers, time first.")
    array: NDArray[Any] = chunk
    if dtype in _NATIVE:
        return array
    return array.astype(np.dtype(_NEAREST.get(dtype.char, dtype)).newbyteorder("="), copy=False)


def _unmasked(port: str, chunk: Any, accepts_nan: bool) -> NDArray[Any]:
    """A masked array with NaN for its masked samples, as the values there mean nothing."""
    values = np.asarray(chunk)
    if values.dtype.kind not in "biufc" or not np.ma.is_masked(chunk):
        return values
    mask = np.ma.getmaskarray(chunk)
    if not accepts_nan:
        raise BlockError(
            f"input '{port}' has masked samples, the first at {np.argwhere(mask)[0][0]:,}. "
            "Fill them first, as FillGaps does, or cut them out."
        )
    return np.where(mask, np.nan, values)


def require_time_first(spec: Spec, chunks: Mapping[str, NDArray[Any]], is_record: bool) -> None:
    """Refuse an array that has its channels in rows, as many audio and EEG libraries give."""
    for port, chunk in chunks.items():
        if chunk.ndim != 2:
            continue
        rows, columns = chunk.shape
        least = _CHANNELS_OF_A_RECORD if is_record else _CHANNELS_OF_A_CHUNK
        if spec.inputs[port].rank != 0:
            least = _NUMBERS_IN_A_VECTOR
        if rows and columns >= least and columns > _SHAPE_RATIO * rows:
            raise BlockError(
                f"input '{port}' has the shape {chunk.shape}, which would be {columns:,} channels "
                f"of {rows:,} samples. Time is the first axis: pass its transpose, {port}.T."
            )
