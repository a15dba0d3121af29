"""Columns to and from Arrow through their buffers, as its own conversions import pandas."""

from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray

from .table import EMPTY

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def copy_column(column: Any, values: NDArray[Any], flaws: NDArray[Any]) -> None:
    """Fill `values` and `flaws` from float64 numbers, or from times, which become seconds."""
    per_second, first = _PER_SECOND.get(getattr(column.type, "unit", "")), 0
    for chunk in filter(len, column.chunks):
        span, (valid, data) = slice(first, first + len(chunk)), chunk.buffers()
        stored = np.frombuffer(data, "i8" if per_second else "f8", len(chunk), 8 * chunk.offset)
        values[span], first = stored / per_second if per_second else stored, span.stop
        if chunk.null_count:
            bits = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")
            flaws[span] = EMPTY * (1 - bits[chunk.offset :][: len(chunk)])
            values[span][flaws[span] > 0] = np.nan


def to_arrow(column: NDArray[Any]) -> Any:
    """Numbers, or text in which all items have the same number of ASCII characters."""
    if column.dtype.kind == "U":
        data = column.astype(f"S{len(column[0]) if len(column) else 1}")
        ends = np.arange(len(data) + 1, dtype=np.int64) * data.itemsize
        buffers = [None, pyarrow.py_buffer(ends), pyarrow.py_buffer(data.tobytes())]
        return pyarrow.Array.from_buffers(pyarrow.large_string(), len(data), buffers)
    buffers = [None, pyarrow.py_buffer(np.ascontiguousarray(column))]
    return pyarrow.Array.from_buffers(pyarrow.from_numpy_dtype(column.dtype), len(column), buffers)
