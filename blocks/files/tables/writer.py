"""CSV files, with the fewest digits that read back to the same numbers."""

import contextlib
import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Signal
from corrflow.runtime.spreadsheet import as_text

from ..recording import Target, Write


def check(target: Target) -> None:
    signal = target.signal
    if len(signal.shape) > 1 or any(signal.dtype[name].shape for name in signal.dtype.names or ()):
        raise BlockError(f"a CSV file cannot hold {signal} like these. Use .npy or .mat.")


def _columns(items: NDArray[Any], signal: Signal, first: int) -> Iterator[tuple[str, NDArray[Any]]]:
    columns, unit = [(name, items[name]) for name in signal.dtype.names or ()], ""
    if not signal.is_events:
        if signal.rate:
            yield "time", signal.start + np.arange(first, first + len(items)) / signal.rate
        elif signal.start:  # such as years, or the place of a forecast
            yield "sample", signal.start + np.arange(first, first + len(items)) * signal.period
        names = signal.channel_names if signal.axes else [f"y{n}" for n in signal.channel_names]
        names, unit = names if signal.shape else ["y"], signal.unit and f" ({signal.unit})"
        # A row of bare numbers would read back as data.
        if (
            signal.axes
            and signal.shape
            and not isinstance(next(iter(signal.axes[0].values), ""), str)
        ):
            names = [
                f"{signal.axes[0].name} {name} {signal.axes[0].unit}".strip() for name in names
            ]
        columns = list(zip(names, items.reshape(len(items), len(names)).T, strict=True))
    for name, column in columns:
        if column.dtype.kind == "c":
            yield from ((f"{name}_real{unit}", column.real), (f"{name}_imag{unit}", column.imag))
        else:
            yield name + unit, column.astype(np.uint8) if column.dtype.kind == "b" else column


def _lines(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    for row in map(list, rows):
        # Where a spreadsheet splits at these, a formula could start after one.
        risky = any(sign in cell for cell in row for sign in ";\t\r")
        quoting: Any = csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL
        csv.writer(text, lineterminator="\n", quoting=quoting).writerow(row)
    return text.getvalue().encode()


def _arrow(column: NDArray[Any]) -> Any:
    """Through a buffer, as Arrow's own `array` imports pandas."""
    buffers = [None, pyarrow.py_buffer(np.ascontiguousarray(column))]
    return pyarrow.Array.from_buffers(pyarrow.from_numpy_dtype(column.dtype), len(column), buffers)


@contextlib.contextmanager
def writer(target: Target) -> Iterator[Write]:
    signal, count = target.signal, 0
    names = [name for name, _ in _columns(np.empty((0, *signal.shape), signal.dtype), signal, 0)]

    def write(items: NDArray[Any]) -> None:
        nonlocal count
        columns = [column for _, column in _columns(items, signal, count)]
        count += len(items)
        if signal.is_events:
            cells = [map(as_text, c) if c.dtype.kind == "U" else c.astype(str) for c in columns]
            file.write(_lines(zip(*cells, strict=True)))
        else:
            batch = pyarrow.RecordBatch.from_arrays([*map(_arrow, columns)], names)
            pyarrow.csv.write_csv(batch, file, pyarrow.csv.WriteOptions(include_header=False))

    with target.draft().open("wb") as file:
        file.write(_lines([map(as_text, names)]))
        yield write
