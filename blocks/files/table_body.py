"""The numbers of a table. Arrow reads them; only lines that it refuses go through Python."""

import csv
import functools
import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.csv
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from . import table_words as words
from .recording import check_size
from .table_layout import Column, Layout, is_comment, open_text, split

_BLOCK, _SMALL_BLOCK = 2**23, 2**14  # characters
_NOT_READ = ("text", "aside")
EMPTY, WORD = 1, 2


@dataclass(frozen=True)
class Body:
    """An item for each line below the heading. Do not change the arrays: they are cached."""

    columns: list[Column]
    values: NDArray[Any]
    """Columns by lines; NaN where there is a flaw."""
    flaws: NDArray[Any]
    """0, `EMPTY` or `WORD` for each value."""
    is_cut: bool
    """The last line has no line end."""


def cell_at(path: Path, layout: Layout, line: int, column: Column) -> str:
    with open_text(path, layout.encoding) as file:
        row = split(next(itertools.islice(file, line - 1, None), ""), layout.delimiter)
    return "".join(row[column.index :][:1])


@functools.lru_cache(maxsize=1)  # so that trying settings on a large file does not read it again
def read_body(path: Path, version: object, layout: Layout) -> Body:
    columns = [column for column in layout.columns if column.kind not in _NOT_READ]
    parts: list[tuple[NDArray[Any], NDArray[Any]]] = []
    line, is_cut = layout.header_lines + 1, False
    with open_text(path, layout.encoding) as file:
        for _ in range(layout.header_lines):
            file.readline()
        while text := file.read(_BLOCK) + file.readline(_BLOCK):
            if not parts:
                check_size(path, len(columns) * text.count("\n") * path.stat().st_size / len(text))
            is_cut = not text.endswith("\n")
            parts += _Reader(path, layout, columns).read(_squeezed(text, layout), line)
            line = layout.header_lines + 1 + sum(values.shape[1] for values, _ in parts)
    values, flaws = (np.concatenate(arrays, axis=1) for arrays in zip(*parts, strict=True))
    return Body(columns, values, flaws, is_cut)


def _squeezed(text: str, layout: Layout) -> str:
    """Aligned columns, with one space between them."""
    if layout.delimiter != " ":
        return text
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ")


@dataclass
class _Reader:
    path: Path
    layout: Layout
    columns: list[Column]

    def read(self, text: str, line: int) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
        try:
            yield self.quickly(text)
        except ValueError:
            middle = text.find("\n", len(text) // 2, -1) + 1
            if len(text) < _SMALL_BLOCK or not middle or text.count('"', 0, middle) % 2:
                yield self.slowly(text, line)
            else:
                yield from self.read(text[:middle], line)
                yield from self.read(text[middle:], line + text.count("\n", 0, middle))

    def quickly(self, text: str) -> tuple[NDArray[Any], NDArray[Any]]:
        layout, wanted = self.layout, [str(column.index) for column in self.columns]
        types = [
            pyarrow.timestamp("ns") if column.kind == "date" else pyarrow.float64()
            for column in self.columns
        ]
        width = text.partition("\n")[0].count(layout.delimiter) + 1
        names = [str(index) for index in range(max(width, int(wanted[0]) + 1))]
        if width > len(layout.columns) or layout.delimiter == layout.mark:
            raise ValueError
        table = pyarrow.csv.read_csv(
            pyarrow.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict(zip(wanted, types, strict=True)),
                null_values=[""],
                decimal_point=layout.mark,
                include_columns=wanted,
                include_missing_columns=True,
            ),
        )
        if '"' in text and len(table) != text.count("\n") + (not text.endswith("\n")):
            raise ValueError  # a quotation mark has joined lines
        values = np.empty((len(wanted), len(table)))
        flaws = np.zeros(values.shape, np.uint8)
        for index, column in enumerate(table.columns):
            _copy(column, values[index], flaws[index])
        return values, flaws

    def slowly(self, text: str, line: int) -> tuple[NDArray[Any], NDArray[Any]]:
        layout, lines = self.layout, text.count("\n") + (not text.endswith("\n"))
        values = np.full((len(self.columns), lines), np.nan)
        flaws = np.full(values.shape, EMPTY, np.uint8)
        for row, cells in rows_of(self.path, layout, text, line):
            for index, column in enumerate(self.columns):
                if cell := cells[column.index]:
                    value = layout.value(cell, column)
                    values[index, row - line] = np.nan if value is None else value
                    flaws[index, row - line] = WORD * (value is None)
        return values, flaws


def rows_of(path: Path, layout: Layout, text: str, line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, at full width, with its line. `text` starts at `line`."""
    source = ("\n" if is_comment(s) else s for s in io.StringIO(_squeezed(text, layout)))
    reader = csv.reader(source, delimiter=layout.delimiter, skipinitialspace=True)
    width, done = len(layout.columns), 0
    for row in reader:
        at, done, cells = line + done, reader.line_num, [words.tidy(cell) for cell in row]
        # A note may have several lines, but not ones that are rows of the table.
        inner = (s for cell in cells for s in cell.split("\n")[1:])
        if any(words.is_value(s.split(layout.delimiter)[0]) for s in inner):
            raise BlockError(f"line {at} of {path.name} opens a quotation that swallows rows.")
        if any(cells[width:]):
            raise BlockError(
                f"line {at} of {path.name} has {len(cells)} cells, where the table has {width}. "
                "Correct it, or check `delimiter` and `decimal`."
            )
        if any(cells):
            yield at, cells + [""] * (width - len(cells))


def _copy(column: Any, values: NDArray[Any], flaws: NDArray[Any]) -> None:
    """Through Arrow's buffers, as its own `to_numpy` imports pandas."""
    is_date, first = pyarrow.types.is_timestamp(column.type), 0
    for chunk in column.chunks:
        span, (valid, data) = slice(first, first + len(chunk)), chunk.buffers()
        stored = np.frombuffer(data, np.int64 if is_date else float, len(chunk), 8 * chunk.offset)
        values[span], first = stored / 1e9 if is_date else stored, span.stop
        if chunk.null_count:
            bits = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")
            flaws[span] = EMPTY * (1 - bits[chunk.offset :][: len(chunk)])
            values[span][flaws[span] > 0] = np.nan
