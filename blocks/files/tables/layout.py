"""Stage 2: where the table is in a text, and what its heading says about each column.

General sniffers find a delimiter, but take a scope's preamble for data or drop it with the first
rows. So the columns are learnt from rows well inside the table, and followed up to its top.
"""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from corrflow.runtime import BlockError
from corrflow.runtime.spreadsheet import as_written

from ..options import CommonOptions
from . import cells, dates, headings
from .dialect import DELIMITERS, Dialect, commas_are_decimal, decimal_mark, likeliest_delimiter
from .exporters import Exporter, recognise
from .preamble import Preamble, is_setting
from .table import Column, Kind, with_distinct_names
from .text import Text

_HEAD_LINES, _HEAD_CHARACTERS = 1000, 2**22
_SAMPLE_ROWS = 24
_MARGIN_LINES = 20  # settings beside the data end within these
_MOST_COLUMNS = 2**17
_DIGIT = re.compile(r"\d")
_SPOILT = re.compile(r"[(<>~+-]?[\d.].*|.*\s[+-]?\d*[.,]?\d+")  # a number with something added
_PLAINLY_SPOILT = re.compile(r"[^\w:/]*\d[\d.,]*[^\w:/]*|[a-z]+ -?\d+[.,]\d+")  # and so no name
Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    text: Text
    exporter: Exporter
    dialect: Dialect
    header_lines: int
    columns: tuple[Column, ...]
    start: float | None
    warnings: tuple[str, ...]
    day_first: bool = True

    def value(self, cell: str, column: Column) -> float | None:
        if column.kind in ("clock", "date"):
            return dates.moment(cell, self.day_first)
        if column.kind == "month":
            return dates.month(cell)
        return cells.number(cell, self.dialect.mark, self.dialect.mark_is_given)

    def details(self) -> dict[str, str]:
        """What was decided, for people."""
        text, parts = self.text, []
        if text.sheet:
            parts.append(f"sheet {text.sheet!r}")
        elif len(self.columns) > 1:
            parts += [f"{name}s" for name, d in DELIMITERS.items() if d == self.dialect.delimiter]
        if self.dialect.mark == ",":
            parts.append("decimal commas")
        if text.encoding and not text.encoding.lower().startswith("utf-8"):
            parts.append(text.encoding)
        parts.append(f"data from line {self.header_lines + 1}")
        written_by = {"written by": self.exporter.name} if self.exporter.name else {}
        return written_by | {"layout": ", ".join(parts)}


class NoNumbers(BlockError):
    """The file has a heading at most."""


class _Head:
    """The first lines of a text. Each is split into cells when first asked for."""

    def __init__(self, text: Text, options: CommonOptions):
        self.path = text.path
        given = None if options.header_lines == "auto" else options.header_lines
        wanted = (given or 0) + _HEAD_LINES
        with text.open() as file:
            head = file.read(2**15)
            while head.count("\n") < wanted and (
                more := file.read(min(3 * len(head), _HEAD_CHARACTERS - len(head)))
            ):
                head += more
        self.exporter = exporter = recognise(head)
        if "\0" in head[:1000] and not exporter.name:
            raise BlockError(
                f"{self.path.name} is not text in {text.encoding}. If it is a table, give its "
                "`encoding`; if it holds raw samples, their `sample_type`."
            )
        if given is None and exporter.heading is not None:
            heading = re.match(exporter.heading, head)
            given = heading[0].count("\n") if heading else None
        self.header_lines = given
        """The number of lines above the data, if the user or the exporter tells it."""
        self.lines = head.split("\n", wanted)
        if len(self.lines) > wanted or len(head) == _HEAD_CHARACTERS:
            self.lines.pop()
        if exporter.has_quotes:
            _unwrap(self.lines)
        self.is_remark = re.compile(exporter.remarks).match
        self.usable = [
            n for n in range(given or 0, len(self.lines)) if not self.is_remark(self.lines[n])
        ]
        self.inside = self._inside()
        """Some lines that are surely rows of the table."""
        self.dialect = Dialect(self._delimiter(text, options), has_quotes=exporter.has_quotes)
        self._rows: dict[int, list[str]] = {}

    def _inside(self) -> list[str]:
        """The last third of the lines with digits, up to a limit."""
        with_digits = (self.lines[n] for n in reversed(self.usable) if _DIGIT.search(self.lines[n]))
        lines = list(itertools.islice(with_digits, 3 * _SAMPLE_ROWS))[::-1]
        most = 3 if lines and len(lines[-1]) > 1000 else _SAMPLE_ROWS
        return lines[-min(max(len(lines) // 3, 3), most) :]

    def _delimiter(self, text: Text, options: CommonOptions) -> str:
        if text.sheet:
            return "\t"
        if options.delimiter != "auto":
            return DELIMITERS[options.delimiter]
        if self.exporter.delimiter:
            return self.exporter.delimiter
        best = likeliest_delimiter(self.inside, options)
        if best != "," or options.decimal != "auto" or "." in self.inside[-1]:
            return best
        lines = [self.lines[n] for n in self.usable]
        lines = [s for s in lines if s[:1].isdecimal() or not is_setting(s, self.exporter, ",")]
        if self.header_lines:  # the last of these may have the names
            lines.insert(0, self.lines[self.header_lines - 1])
        return ";" if commas_are_decimal(self.path, lines) else ","

    def row(self, number: int) -> list[str]:
        """A comment may hold the names, so its sign is left out."""
        if number not in self._rows:
            if self.is_remark(line := self.lines[number]):
                line = re.sub(r"^ *(#|%|//|;|!)+ *(?=[\w\"'])", "", line)
            if self.dialect.delimiter == " ":  # a name keeps its unit
                line = re.sub(r"(?<=[^\W\d]) +(?=[(\[])", "", line)
            self._rows[number] = self.dialect.split(line)
        return self._rows[number]

    def is_setting(self, number: int) -> bool:
        if _cell(self.row(number), 0).endswith(("=", ":")):
            return True
        return is_setting(self.lines[number], self.exporter, self.dialect.delimiter)


def find_layout(text: Text, options: CommonOptions) -> Layout:
    head = _Head(text, options)
    path, exporter = text.path, head.exporter
    sample = [row for row in map(head.dialect.split, head.inside) if any(map(cells.is_value, row))]
    if not sample:
        raise NoNumbers(
            f"{path.name} has no rows of numbers in its first {len(head.lines):,} lines."
        )
    numeric = [index for index, column in enumerate(_columns(sample)) if _mostly_values(column)]
    numeric = numeric or [next(i for i, cell in enumerate(sample[-1]) if cells.is_value(cell))]
    given = head.header_lines
    first, doubts = _first_row(head, numeric) if given is None else (given, [])
    below = [n for n in head.usable if n >= first]

    dialect = dataclasses.replace(head.dialect, mark_is_given=options.decimal != "auto")
    mark = "," if options.decimal == "comma" else "."
    if options.decimal == "auto":
        values = (_cell(head.row(n), index) for n in below for index in numeric)
        mark = decimal_mark(path, values, dialect.delimiter, may_group=not exporter.name)
    dialect = dataclasses.replace(dialect, mark=mark)

    rows = [row for n in below[: len(head.inside)] if any(row := head.row(n))] + sample
    above = head.lines[: _MARGIN_LINES if exporter.margin else first]
    width = max(index + 1 for row in sample for index, cell in enumerate(row) if cell)
    preamble = Preamble("\n".join(above), exporter, dialect, width)
    columns = _described_columns(head, preamble, _heading(head, first, numeric), rows)
    return Layout(text, exporter, dialect, first, columns, preamble.start(), tuple(doubts))


def _unwrap(lines: list[str]) -> None:
    """Join the lines of a quoted cell, leaving empty ones, so that all keep their numbers."""
    odd = [n for n, line in enumerate(lines) if '"' in line and line.count('"') % 2]
    for first, last in zip(odd[::2], odd[1::2], strict=False):
        if last - first < 10 and not _DIGIT.match(lines[first + 1]):
            lines[first : last + 1] = [" ".join(lines[first : last + 1])] + [""] * (last - first)


def _cell(row: Row, index: int) -> str:
    return row[index] if index < len(row) else ""


def _columns(rows: Iterable[Row]) -> list[tuple[str, ...]]:
    return list(itertools.zip_longest(*rows, fillvalue=""))


def _mostly_values(column: Sequence[str]) -> bool:
    return 2 * sum(map(cells.is_value, column)) >= len(column)


def _first_row(head: _Head, numeric: Sequence[int]) -> tuple[int, list[str]]:
    """The first full row of values, or the damaged ones just above it, which must not be lost."""

    def values(line: int) -> list[str]:
        return [_cell(head.row(line), index) for index in numeric]

    def is_full(line: int) -> bool:
        return all(map(cells.is_value, values(line))) and not head.is_setting(line)

    first = next(filter(is_full, head.usable), head.usable[-1])
    for line in (n for n in reversed(head.usable) if n < first and any(head.row(n))):
        lead, *others = row = values(line)
        # pandas heads columns that have no names with their numbers.
        is_numbering = not lead and others == [str(n) for n in range(len(others) or 1)]
        is_top = not any(any(head.row(n)) for n in head.usable if n < line)
        if head.is_setting(line) or (is_numbering and is_top):
            break
        # Dashes across the table underline its names, or say that they have no units.
        is_lost = all(map(cells.NO_VALUE.fullmatch, row)) and "".join(row).strip("-")
        if not (is_lost or any(map(cells.is_value, row)) or _PLAINLY_SPOILT.fullmatch(lead)):
            break
        if not (cells.is_value(lead) or cells.NO_VALUE.fullmatch(lead) or _SPOILT.fullmatch(lead)):
            if _names_the_rows(lead) or not all(map(cells.is_value, others)):
                break
            return first, [
                f"line {line + 1}, which starts with {lead!r}, is taken for part of the heading. "
                "`header_lines` decides."
            ]
        first = line
    return first, []


def _names_the_rows(heading: str) -> bool:
    """Beside such a heading, the others are names even if they are numbers."""
    name = headings.name_and_unit(heading)[0]
    is_short = name.lower() in ("t", "x", "date")
    return bool(is_short or headings.is_time(heading) or headings.COUNTER.fullmatch(name))


def _heading(head: _Head, first: int, numeric: Sequence[int]) -> tuple[Row, Row]:
    """The row of names and the row of units above line `first`; either may be empty."""

    def labels(row: Row) -> list[str]:
        return [_cell(row, index) for index in numeric]

    def could_name(row: Row) -> bool:
        named = labels(row)
        if not all(named[len(named) > 1 :]) or re.search(r"\w *:?=|[=:]$", row[0]):
            return False
        return not any(map(cells.is_value, named)) or not row[0] or _names_the_rows(row[0])

    def is_prose(line: int) -> bool:
        """A comment holds the names only if it looks like a row of them."""
        row, width = head.row(line), len(head.row(min(first, len(head.lines) - 1)))
        is_sentence = any(row[width:]) or ": " in row[0] or any(map(cells.is_value, row))
        return bool(
            head.is_remark(head.lines[line]) and is_sentence and not _names_the_rows(row[0])
        )

    lines = [n for n in range(first) if "".join(head.row(n)).strip("-=")]
    rows = [head.row(n) for n in lines if not (head.is_setting(n) or is_prose(n))]
    units: Row = ()
    if len(rows) > 1:
        above, last = rows[-2], [cell for cell in labels(rows[-1]) if cell]
        like_units = last and 2 * sum(map(headings.is_unit, last)) >= len(last)
        below_names = any(map(headings.is_time, above)) and not any(map(headings.is_time, rows[-1]))
        if could_name(above) and not any(map(cells.is_value, last)) and (like_units or below_names):
            units = rows.pop()
    # Between the names and the data there may be settings for each channel, but no other words.
    for row in reversed(rows):
        if could_name(row) or any(map(headings.is_time, row)):
            return row, units
        if not any(map(cells.is_value, labels(row))):
            break
    return (), units


def _described_columns(
    head: _Head, preamble: Preamble, heading: tuple[Row, Row], rows: Sequence[Row]
) -> tuple[Column, ...]:
    """What the exporter's preamble states comes before what the rows of the heading suggest."""
    exporter, rates, stated_units = head.exporter, preamble.rates(), preamble.units()
    names, units = (preamble.names(), ()) if exporter.names else heading
    if len(contents := _columns([names, *rows])) > _MOST_COLUMNS:
        raise BlockError(
            f"{head.path.name} has over {_MOST_COLUMNS:,} columns. Save a row for each sample."
        )
    columns = []
    for index, (title, *content) in enumerate(contents):
        title = as_written(title)
        name, unit = headings.name_and_unit(title)
        if exporter.name_with_unit and (parts := re.fullmatch(exporter.name_with_unit, title)):
            name, unit = parts[1], parts[2]
        stated = _cell(units, index) or _cell(stated_units, index)
        if len(stated_units) == 1 < len(contents):  # it is that of the channels
            is_channel = not _names_the_rows(title) and (title or index)
            stated = _cell(units, index) or unit or (stated_units[0] if is_channel else "")
        if stated := headings.symbol(stated):
            is_part_of_name = unit not in (stated, "") and not headings.is_unit(unit)
            name, unit = title if is_part_of_name and not headings.is_time(title) else name, stated
        filled = [cell for cell in content if not cells.NO_VALUE.fullmatch(cell)]
        in_margin = index < exporter.margin
        columns.append(
            Column(
                index,
                title,
                name,
                unit,
                "text" if in_margin else _kind(filled),
                example=next(filter(cells.is_value, filled), ""),
                rate=rates[0] if len(rates) == 1 else (*rates[index:], None)[0],
                is_aside=in_margin or bool(name and re.fullmatch(exporter.aside, name)),
            )
        )
    return with_distinct_names(columns)


def _kind(filled: Sequence[str]) -> Kind:
    if not filled:
        return "empty"
    if not _mostly_values(filled):
        return "month" if all(map(dates.month, filled)) else "text"
    kinds = Counter(map(dates.kind_of, [cell for cell in filled if cells.is_value(cell)][:5]))
    if kinds[""] > kinds["date"] + kinds["clock"]:
        return "number"
    return "date" if kinds["date"] else "clock"
