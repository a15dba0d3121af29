"""A table's columns and their values, whatever file they came from."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..recording import index_of
from . import cells, headings

EMPTY, WORD = 1, 2
"""The flaws that a cell can have in place of a number."""
Kind = Literal["number", "clock", "date", "month", "text", "empty"]


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    name: str
    unit: str
    kind: Kind
    """What it holds. It is `empty` if the first lines show nothing."""
    example: str = ""
    """Its first cell that is not empty."""
    rate: float | None = None
    """The sample rate that the heading states for it."""
    is_aside: bool = False
    """The exporter's files are known to hold no channel here."""

    def __str__(self) -> str:
        return f"column {self.name!r}" if self.name else f"column {self.index}"


def with_distinct_names(columns: Sequence[Column]) -> tuple[Column, ...]:
    """Columns whose headings differ only in brackets keep those as a part of their names."""
    sharing: dict[str, set[str]] = {}
    for column in columns:
        sharing.setdefault(column.name, set()).add(column.heading)

    def distinct(column: Column) -> Column:
        if len(sharing[column.name]) == 1 or headings.TIME.fullmatch(column.name):
            return column
        is_unit = headings.is_unit(column.unit) or column.unit not in column.heading
        return dataclasses.replace(column, name=column.heading, unit=column.unit * is_unit)

    return tuple(map(distinct, columns))


def column_called(choice: int | str, columns: Sequence[Column], parameter: str) -> Column:
    """A column may be called by its name, its whole heading or its index."""
    names = [column.name or str(column.index) for column in columns]
    return columns[index_of(choice, names, parameter, [column.heading for column in columns])]


@dataclass(frozen=True)
class Table:
    """Do not change the arrays: they are cached."""

    path: Path
    columns: Sequence[Column]
    """All of them. Those without numbers are missing from `values` and `flaws`."""
    values: Mapping[Column, NDArray[Any]]
    """NaN where there is a flaw. Dates are seconds from 1970."""
    flaws: Mapping[Column, NDArray[Any]]
    """0, `EMPTY` or `WORD` for each value."""
    lines: range | NDArray[Any]
    """The number in the file of each row, from 1."""
    cell: Callable[[int, Column], str]
    """Looks up the text in a line and a column, for a message."""
    start: float | None = None
    """The time of the first sample, if the heading states it."""
    has_counter: bool = False
    """The exporter is known to count samples in the first column."""
    knows_days: bool = True
    """False if the days and months of the dates cannot be told apart."""
    details: Mapping[str, str] = dataclasses.field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def rows(self, which: slice | NDArray[Any]) -> Self:
        lines: Any = self.lines if isinstance(which, slice) else np.asarray(self.lines)
        return dataclasses.replace(
            self,
            values={column: values[which] for column, values in self.values.items()},
            flaws={column: flaws[which] for column, flaws in self.flaws.items()},
            lines=lines[which],
        )

    def only(self, columns: Iterable[Column]) -> Self:
        values = {column: self.values[column] for column in columns}
        return dataclasses.replace(self, values=values, flaws={c: self.flaws[c] for c in values})

    def noting(self, warning: str) -> Self:
        return dataclasses.replace(self, warnings=(*self.warnings, warning))

    def first_flaw(self, column: Column) -> tuple[int, str, str] | None:
        """The line and the text of a column's first cell without a number, and words for it."""
        if not (count := int(np.count_nonzero(self.flaws[column]))):
            return None
        line = int(self.lines[int(np.argmax(self.flaws[column] > 0))])
        cell = self.cell(line, column)
        found = f"{cell!r:.60} in {column}" if cell else f"an empty cell in {column}"
        return line, cell, found + f", one of {count:,} without a number" * (count > 1)

    def require_numbers(self, column: Column, remedy: str) -> None:
        if flaw := self.first_flaw(column):
            line, cell, found = flaw
            if cells.is_value(cell) and column.kind == "number":
                remedy += " If that is a number, set `decimal`."
            if line < 200 and cell.isalpha():
                remedy += " If it is a heading, set `header_lines`."
            raise BlockError(f"line {line} of {self.path.name} has {found}. {remedy}")
