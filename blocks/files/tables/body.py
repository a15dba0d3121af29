"""The values of a table. Arrow reads them; only lines that it refuses go through Python."""

import collections
import functools
import io
import itertools
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TextIO

import numpy as np
import pyarrow
import pyarrow.csv
from numpy.typing import NDArray

from corrflow.runtime import BlockError
from corrflow.runtime.engine.threads import thread_count

from ..recording import check_size
from . import cells
from .arrow import copy_column
from .layout import Layout
from .preamble import Preamble
from .table import EMPTY, WORD, Column, Table

_BLOCK, _SMALL_BLOCK, _LONGEST_LINE = 2**19, 2**14, 2**26  # characters
_MOST_THREADS = 8
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(Z|[+-][\d:]+)?)?")
_SUMMARY = re.compile(r"(?:grand )?(?:totals?|summe?|sum|mean|average):?", re.IGNORECASE)
Part = tuple[NDArray[Any], NDArray[Any]]
"""The values and the flaws of some lines, with a row for each column."""


@functools.lru_cache(maxsize=2)  # so that trying settings on a large file does not read it again
def read_body(layout: Layout, version: object) -> Table:
    """A row for each line of the table, from its first number to its last."""
    path, reader = layout.text.path, _Reader(layout)
    columns, count, size = reader.columns, 0, path.stat().st_size
    values, flaws = np.empty((len(columns), 0)), np.empty((len(columns), 0), np.uint8)
    is_cut, done = False, 0
    with layout.text.open() as file:
        for _ in range(layout.header_lines):
            file.readline()
        for text, quick in _attempts(file, reader):
            is_cut, done = not text.endswith("\n"), done + len(text)
            for some, their_flaws in reader.mend(text, layout.header_lines + 1 + count, quick):
                stop = count + some.shape[1]
                if stop > values.shape[1]:
                    expected = stop * max(size / done, 1)
                    check_size(path, len(columns) * expected)
                    values, flaws = (
                        _widened(a, count, int(1.5 * expected)) for a in (values, flaws)
                    )
                values[:, count:stop], flaws[:, count:stop], count = some, their_flaws, stop
    if not count:
        raise BlockError(f"{path.name} has no rows below its heading.")
    if flaws[:, :count].all():
        raise BlockError(f"{path.name} has no numbers with that mark.", parameter="decimal")
    filled = [n for n, c in enumerate(columns) if c.kind != "empty" or not flaws[n, :count].all()]
    table = table_of(
        layout,
        {columns[n]: values[n, :count] for n in filled},
        {columns[n]: flaws[n, :count] for n in filled},
        range(layout.header_lines + 1, layout.header_lines + 1 + count),
    )
    table = _trimmed(table, is_cut)
    return table.rows(~np.isin(table.lines, reader.remarks)) if reader.remarks else table


def table_of(
    layout: Layout,
    values: dict[Column, NDArray[Any]],
    flaws: dict[Column, NDArray[Any]],
    lines: range | NDArray[Any],
) -> Table:
    def cell(line: int, column: Column) -> str:
        with layout.text.open() as file:
            row = layout.dialect.split(next(itertools.islice(file, line - 1, None), ""))
        return "".join(row[column.index :][:1])

    return Table(
        layout.text.path,
        layout.columns,
        values,
        flaws,
        lines,
        cell,
        layout.start,
        layout.exporter.has_counter,
        details=layout.details(),
        warnings=layout.warnings,
    )


def _trimmed(table: Table, is_cut: bool) -> Table:
    """Without the text below the table, a last line that `is_cut`, and empty rows at its ends."""
    flaws = list(table.flaws.values())
    if not any(column.any() for column in flaws):
        return table
    worst, least = np.max(flaws, axis=0), np.min(flaws, axis=0)
    stop = len(least) - int(np.argmin(least[::-1] > 0))
    if (footer := stop + np.flatnonzero(worst[stop:] == WORD)).size:
        line = int(table.lines[footer[0]])
        if cells.is_value(table.cell(line, next(iter(table.flaws)))):
            stop = int(footer[-1]) + 1  # numbers after all, with the other decimal mark
        else:
            table = table.noting(f"the text from line {line} on is left out.")
    if stop > 1 and flaws[0][stop - 1]:
        line = int(table.lines[stop - 1])
        if _SUMMARY.fullmatch(table.cell(line, table.columns[0])):
            table, stop = table.noting(f"the summary in line {line} is left out."), stop - 1
    if is_cut and stop == len(least) > 1 and flaws[-1][-1] and not flaws[-1][-2]:
        stop -= 1
        table = table.noting(
            f"the last line is truncated: {stop:,} of {stop + 1:,} rows are whole."
        )
    is_blank = (least == EMPTY) & (worst == EMPTY)
    return table.rows(slice(int(np.argmin(is_blank)), stop))


def _attempts(file: TextIO, reader: "_Reader") -> Iterator[tuple[str, Part | None]]:
    """Blocks of whole lines, and what Arrow makes of each. It works a few blocks ahead."""
    texts = iter(lambda: file.read(_BLOCK) + file.readline(_LONGEST_LINE), "")
    yield from ((text, reader.quickly(text)) for text in itertools.islice(texts, 1))
    with ThreadPoolExecutor(threads := min(thread_count(), _MOST_THREADS)) as pool:
        started = ((text, pool.submit(reader.quickly, text)) for text in texts)
        ahead = collections.deque(itertools.islice(started, 2 * threads))
        while ahead:
            text, attempt = ahead.popleft()
            ahead.extend(itertools.islice(started, 1))
            yield text, attempt.result()


def _widened(array: NDArray[Any], used: int, room: int) -> NDArray[Any]:
    wider = np.empty((len(array), room), array.dtype)
    wider[:, :used] = array[:, :used]
    return wider


def _arrow_type(column: Column) -> Any:
    """Arrow parses numbers and ISO 8601 dates. Other dates come as text, for Python to parse."""
    if column.kind in ("number", "empty"):
        return pyarrow.float64()
    if iso := _ISO_DATE.fullmatch(column.example):
        return pyarrow.timestamp("us", "UTC" if iso[1] else None)
    return pyarrow.string()


class _Reader:
    """Turns blocks of lines into values."""

    def __init__(self, layout: Layout):
        self.layout = layout
        self.columns = [column for column in layout.columns if column.kind != "text"]
        self.types = {str(column.index): _arrow_type(column) for column in self.columns}
        self.remarks: list[int] = []
        """The numbers of the lines that were comments, or headings of later segments."""
        self.find_remark = re.compile(f"^(?:{layout.exporter.remarks})", re.MULTILINE).search

    def mend(self, text: str, line: int, quick: Part | None) -> Iterator[Part]:
        """Halve a text that Arrow has refused, to leave as little as possible to Python."""
        middle = text.find("\n", len(text) // 2, -1) + 1
        if quick:
            yield quick
        elif len(text) < _SMALL_BLOCK or not middle or text.count('"', 0, middle) % 2:
            yield self.slowly(text, line)
        else:
            for half in text[:middle], text[middle:]:
                yield from self.mend(half, line, self.quickly(half))
                line += half.count("\n")

    def quickly(self, text: str) -> Part | None:
        dialect = self.layout.dialect
        text = dialect.squeezed(text)
        width = text.count(dialect.delimiter, 0, text.find("\n") + 1 or None) + 1
        names = [str(index) for index in range(max(width, self.columns[0].index + 1))]
        if width > len(self.layout.columns) or dialect.delimiter == dialect.mark:
            return None
        # Where the first cell must be a number, Arrow itself refuses a comment.
        if self.types.get("0") in (None, pyarrow.string()) and self.find_remark(text):
            return None
        try:
            table = pyarrow.csv.read_csv(
                pyarrow.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(text) + 1024, column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=dialect.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=self.types,
                    null_values=[""],
                    decimal_point=dialect.mark,
                    include_columns=list(self.types),
                    include_missing_columns=True,
                ),
            )
        except pyarrow.ArrowInvalid:
            return None
        if '"' in text and len(table) != text.count("\n") + (not text.endswith("\n")):
            return None  # a quotation mark has joined lines
        values = np.empty((len(self.columns), len(table)))
        flaws = np.zeros(values.shape, np.uint8)
        for index, (column, parsed) in enumerate(zip(self.columns, table.columns, strict=True)):
            if parsed.type == pyarrow.string():
                texts = [cells.tidy(cell or "") for cell in parsed.to_pylist()]
                values[index], flaws[index] = parse_cells(self.layout, column, texts)
            else:
                copy_column(parsed, values[index], flaws[index])
        return values, flaws

    def slowly(self, text: str, line: int) -> Part:
        layout, lines = self.layout, text.count("\n") + (not text.endswith("\n"))
        values = np.full((len(self.columns), lines), np.nan)
        flaws = np.full(values.shape, EMPTY, np.uint8)
        rows = dict(rows_of(layout, text, line))
        for number, row in rows.items():
            check_width(layout, number, row)
        places = np.array(list(rows), int) - line
        for index, column in enumerate(self.columns):
            texts = [row[column.index] for row in rows.values()]
            values[index, places], flaws[index, places] = parse_cells(layout, column, texts)
        for number, content in enumerate(text.split("\n"), line):
            if self.find_remark(content):
                self.remarks.append(number)
                self._check_same_rate(content, number)
        return values, flaws

    def _check_same_rate(self, remark: str, line: int) -> None:
        layout = self.layout
        stated = {column.rate for column in layout.columns} - {None}
        preamble = Preamble(remark, layout.exporter, layout.dialect, len(layout.columns))
        if stated and not set(preamble.rates()) - {None} <= stated:
            raise BlockError(
                f"line {line} of {layout.text.path.name} starts a segment with another rate. Save "
                "each segment in a file of its own."
            )


def parse_cells(layout: Layout, column: Column, texts: list[str]) -> Part:
    """The values and the flaws of some cells of one column."""
    found = [layout.value(text, column) if text else None for text in texts]
    flaws = [
        0 if value is not None else WORD if text else EMPTY
        for value, text in zip(found, texts, strict=True)
    ]
    return np.array(found, float), np.array(flaws, np.uint8)


def rows_of(layout: Layout, text: str, line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, at full width, with its line. `text` starts at `line`."""
    dialect, is_remark = layout.dialect, re.compile(layout.exporter.remarks).match
    reader: Any = dialect.rows(
        "\n" if is_remark(content) else content for content in io.StringIO(dialect.squeezed(text))
    )
    done = 0
    for raw in reader:
        at, done, row = line + done, reader.line_num, [cells.tidy(cell) for cell in raw]
        # A note may have several lines, but not ones that are rows of the table.
        inner = (content for cell in row for content in cell.split("\n")[1:])
        if any(cells.is_value(content.split(dialect.delimiter)[0]) for content in inner):
            name = layout.text.path.name
            raise BlockError(f"line {at} of {name} opens a quotation that swallows rows.")
        if any(row):
            yield at, row + [""] * (len(layout.columns) - len(row))


def check_width(layout: Layout, line: int, row: list[str]) -> None:
    """Only a comment may follow the last column."""
    width = len(layout.columns)
    if any(row[width:]) and not row[width].startswith("#"):
        raise BlockError(
            f"line {line} of {layout.text.path.name} has {len(row)} cells, where the table has "
            f"{width}. Correct it, or check `delimiter` and `decimal`."
        )
