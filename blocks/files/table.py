"""Comma-separated numbers, with or without a row of names."""

import contextlib
import csv
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Signal

from .recording import Recording, Write, pieces_of


def _read(path: Path) -> tuple[list[str], NDArray[Any]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        names = [cell.strip() for cell in next(csv.reader(file), [])]
    with contextlib.suppress(ValueError):
        np.array(names, float)
        names = []
    values = np.loadtxt(
        path, delimiter=",", quotechar='"', skiprows=int(bool(names)), ndmin=2, encoding="utf-8-sig"
    )
    return names, values


def describe(path: Path) -> Recording:
    names, values = _read(path)
    rate, start = None, 0.0
    if len(names) > 1 and names[0].lower() == "time":
        times, names, values = values[:, 0], names[1:], values[:, 1:]
        start, steps = float(times[0]), np.diff(times)
        if len(steps) and not 0 < steps.max() < 1.1 * steps.min():
            raise BlockError(
                f"the time steps of {path.name} are uneven: {steps.min():g} to {steps.max():g}."
            )
        rate = float(f"{1 / steps.mean():.9g}") if len(steps) else None
    return Recording(
        len(values), values.dtype, values.shape[1:], pieces_of(values), rate, start, names
    )


def read_events(path: Path) -> tuple[NDArray[Any], list[str], float | None]:
    names, values = _read(path)
    if "time" not in names and values.shape[1] != 1:
        raise BlockError(f"{path.name} needs a column called 'time'.")
    return values[:, names.index("time") if "time" in names else 0], [""] * len(values), None


def check(signal: Signal) -> None:
    if len(signal.shape) > 1:
        raise BlockError(f"a CSV file cannot hold {signal}. Use .npy.")


def _as_text(cell: str) -> str:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _columns(items: NDArray[Any], signal: Signal, first: int) -> dict[str, NDArray[Any]]:
    if signal.is_events:
        columns = {name: items[name] for name in signal.dtype.names or ()}
    else:
        names = signal.channel_names if signal.axes else [f"y{n}" for n in signal.channel_names]
        names = names if signal.shape else ["y"]
        columns = (
            {"time": signal.start + np.arange(first, first + len(items)) / signal.rate}
            if signal.rate
            else {}
        )
        for name, column in zip(names, items.reshape(len(items), len(names)).T, strict=True):
            columns[name if name not in columns else f"{name}_{len(columns)}"] = column
    parts: dict[str, NDArray[Any]] = {}
    for name, column in columns.items():
        is_complex = column.dtype.kind == "c"
        parts |= (
            {f"{name}_real": column.real, f"{name}_imag": column.imag}
            if is_complex
            else {name: column}
        )
    return parts


@contextlib.contextmanager
def writer(path: Path, signal: Signal) -> Iterator[Write]:
    count = 0

    def cells(column: NDArray[Any]) -> Any:
        if column.dtype.kind == "U":
            return map(_as_text, column)
        return column.astype(int if column.dtype.kind == "b" else column.dtype).astype(str)

    def write(items: NDArray[Any]) -> None:
        nonlocal count
        rows.writerows(zip(*map(cells, _columns(items, signal, count).values()), strict=True))
        count += len(items)

    with path.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(
            map(_as_text, _columns(np.empty((0, *signal.shape), signal.dtype), signal, 0))
        )
        yield write
