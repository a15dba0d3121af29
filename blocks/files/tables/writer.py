"""CSV files, with the fewest digits that read back to the same numbers."""

import contextlib
import csv
import dataclasses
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
from .arrow import to_arrow


def check(target: Target) -> None:
    signal = target.signal
    if len(signal.shape) > 1 or any(signal.dtype[name].shape for name in signal.dtype.names or ()):
        raise BlockError(f"a CSV file cannot hold {signal} like these. Use .npy or .mat.")


def _columns(items: NDArray[Any], signal: Signal, first: int) -> Iterator[tuple[str, NDArray[Any]]]:
    columns, unit = [(name, items[name]) for name in signal.dtype.names or ()], ""
    if signal.is_events and signal.calendar:
        period = signal.period if signal.rate else 0.0
        columns.append(("date", signal.calendar.text(items["time"], period)))
    if not signal.is_events:
        if signal.rate:
            times = signal.start + np.arange(first, first + len(items)) / signal.rate
            yield ("date", _dates(signal, times)) if signal.calendar else ("time", times)
        elif signal.start:  # such as the place of a forecast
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


def _dates(signal: Signal, times: NDArray[Any]) -> NDArray[Any]:
    """The detail of the dates must suit the first sample as well as the step."""
    assert signal.calendar
    epoch: Any = signal.calendar.dates(signal.start)[()]
    steps = signal.start / signal.period
    if abs(steps - round(steps)) < 1e-6 or signal.calendar.day_of_month:
        return signal.calendar.text(times, signal.period)
    return dataclasses.replace(signal.calendar, epoch=epoch).text(
        times - signal.start, signal.period
    )


def _lines(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    for row in map(list, rows):
        # Where a spreadsheet splits at these, a formula could start after one.
        risky = any(sign in cell for cell in row for sign in ";\t\r")
        quoting: Any = csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL
        csv.writer(text, lineterminator="\n", quoting=quoting).writerow(row)
    return text.getvalue().encode()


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
            batch = pyarrow.RecordBatch.from_arrays([*map(to_arrow, columns)], names)
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
            pyarrow.csv.write_csv(batch, file, options)

    with target.draft().open("wb") as file:
        file.write(_lines([map(as_text, names)]))
        yield write
