"""The numbers of a table. Arrow reads them; only lines that it refuses go through Python."""

import collections
import csv
import functools
import io
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow
import pyarrow.csv
from numpy.typing import NDArray

from corrflow.runtime import BlockError
from corrflow.runtime.engine.threads import thread_count

from ..recording import check_size
from . import words
from .layout import Column, Layout, is_comment, open_text, split

_BLOCK, _SMALL_BLOCK, _LONGEST_LINE = 2**19, 2**14, 2**26  # characters
_MOST_THREADS = 8
_NOT_READ = ("text", "aside")
EMPTY, WORD = 1, 2
Part = tuple[NDArray[Any], NDArray[Any]]
"""The values and the flaws of some lines."""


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
    reader, count, size = _Reader(path, layout, columns), 0, path.stat().st_size
    values, flaws = np.empty((len(columns), 0)), np.empty((len(columns), 0), np.uint8)
    is_cut, done = False, 0
    with open_text(path, layout.encoding) as file:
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
    return Body(columns, values[:, :count], flaws[:, :count], is_cut)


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


def _squeezed(text: str, layout: Layout) -> str:
    """Aligned columns, with one space between them."""
    if layout.delimiter != " ":
        return text
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ") or "\n"


@dataclass
class _Reader:
    path: Path
    layout: Layout
    columns: list[Column]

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
        text = _squeezed(text, self.layout)
        layout, wanted = self.layout, [str(column.index) for column in self.columns]
        types = [
            pyarrow.timestamp("ns") if column.kind == "date" else pyarrow.float64()
            for column in self.columns
        ]
        width = text.count(layout.delimiter, 0, text.find("\n") + 1 or None) + 1
        names = [str(index) for index in range(max(width, int(wanted[0]) + 1))]
        if width > len(layout.columns) or layout.delimiter == layout.mark:
            return None
        try:
            table = pyarrow.csv.read_csv(
                pyarrow.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(text) + 1024, column_names=names
                ),
                pyarrow.csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=dict(zip(wanted, types, strict=True)),
                    null_values=[""],
                    decimal_point=layout.mark,
                    include_columns=wanted,
                    include_missing_columns=True,
                ),
            )
        except pyarrow.ArrowInvalid:
            return None
        if '"' in text and len(table) != text.count("\n") + (not text.endswith("\n")):
            return None  # a quotation mark has joined lines
        values = np.empty((len(wanted), len(table)))
        flaws = np.zeros(values.shape, np.uint8)
        for index, column in enumerate(table.columns):
            _copy(column, values[index], flaws[index])
        return values, flaws

    def slowly(self, text: str, line: int) -> Part:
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
