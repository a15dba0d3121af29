"""Where the numbers are in a text file, and what its heading says about them.

General sniffers find a delimiter, but take a scope's preamble for data or drop it with the first
rows. So the columns are learnt from rows well inside the table, and followed up to its top.
"""

import csv
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from corrflow.runtime import BlockError

from ..options import TextOptions
from . import words

_DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
_HEAD_LINES, _HEAD_CHARACTERS, _BODY_SAMPLE = 1000, 2**22, 24
_MOST_COLUMNS = 2**17
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)|%|//")  # but not #DIV/0!
_DIGIT = re.compile(r"\d")
_SPOILT = re.compile(r"[(<>~+-]?[\d.].*|.*\s[+-]?\d*[.,]?\d+")  # a number with something added
_PLAINLY_SPOILT = re.compile(r"[^\w:/]*\d[\d.,]*[^\w:/]*|[a-z]+ -?\d+[.,]\d+")  # and so no name
_STATED = re.compile(
    r"sampl\w*[ _]?(?:(?P<rate>rate|freq\w*)|interval|period)\W*?(?:[(\[](?P<before>[\w/]+)[)\]])?"
    r"[\s\"=:,;]+(?P<value>\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)[\s\",;]*(?P<after>[\w/]*)",
    re.IGNORECASE,
)
Row = Sequence[str]


@dataclass(frozen=True)
class Column:
    index: int
    name: str
    unit: str
    kind: str
    """`number`, `clock`, `date`, `text`, `aside`, or `empty` as far as the first lines show."""

    def __str__(self) -> str:
        return f"column {self.name!r}" if self.name else f"column {self.index}"


@dataclass(frozen=True)
class Layout:
    encoding: str
    delimiter: str
    mark: str
    mark_is_given: bool
    header_lines: int
    columns: tuple[Column, ...]
    rate: float | None
    start: float | None
    """These two, if the heading states them."""
    warnings: tuple[str, ...]

    def value(self, cell: str, column: Column) -> float | None:
        if column.kind in ("clock", "date"):
            return words.moment(cell)
        return words.number(cell, self.mark, self.mark_is_given)

    def __str__(self) -> str:
        name = next(name for name, sign in _DELIMITERS.items() if sign == self.delimiter)
        parts = [f"{name}s"] * (len(self.columns) > 1) + ["decimal commas"] * (self.mark == ",")
        return ", ".join([*parts, f"data from line {self.header_lines + 1}"])


class NoNumbers(BlockError):
    """The file has a heading at most."""


def open_text(path: Path, encoding: str) -> TextIO:
    try:
        return path.open(encoding=encoding, errors="replace")
    except LookupError:
        raise BlockError(f"there is no encoding {encoding!r}.", parameter="encoding") from None


def split(line: str, delimiter: str) -> list[str]:
    """The tidy cells of one line."""
    line = line.replace("\t", " ").strip() if delimiter == " " else line
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [words.tidy(cell) for cell in cells]


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def layout_of(path: Path, options: TextOptions) -> Layout:
    given = None if options.header_lines == "auto" else options.header_lines
    with open_text(path, options.encoding) as file:
        head = file.read(2**15)
        while head.count("\n") < (given or 0) + _HEAD_LINES and (
            more := file.read(min(3 * len(head), _HEAD_CHARACTERS - len(head)))
        ):
            head += more
    if "\0" in head[:1000]:
        raise BlockError(
            f"{path.name} is not text in {options.encoding}. A spreadsheet's 'Unicode text' is "
            "utf-16; for raw samples, set `sample_type`.",
            parameter="encoding",
        )
    lines = head.split("\n", (given or 0) + _HEAD_LINES)
    if len(lines) > (given or 0) + _HEAD_LINES or len(head) == _HEAD_CHARACTERS:
        lines.pop()
    _unwrap(lines)
    usable = [n for n in range(given or 0, len(lines)) if not _COMMENT.match(lines[n])]
    with_digits = (lines[n] for n in reversed(usable) if _DIGIT.search(lines[n]))
    inside = list(itertools.islice(with_digits, 3 * _BODY_SAMPLE))[::-1]
    enough = 3 if inside and len(inside[-1]) > 1000 else _BODY_SAMPLE
    inside = inside[-min(max(len(inside) // 3, 3), enough) :]
    delimiter = _delimiter(path, lines, inside, options)
    sample = [row for line in inside if any(map(words.is_value, row := split(line, delimiter)))]
    if not sample:
        raise NoNumbers(f"{path.name} has no rows of numbers in its first {len(lines):,} lines.")

    rows = _Rows(lines, delimiter)
    numeric = [index for index, cells in enumerate(_columns(sample)) if _mostly_values(cells)]
    numeric = numeric or [next(i for i, cell in enumerate(sample[-1]) if words.is_value(cell))]
    first, doubts = (given, []) if given is not None else _first_row(path, rows, usable, numeric)
    body = [row for n in usable if first <= n < first + enough and any(row := rows[n])]
    names, units = _heading([rows[n] for n in range(first)], numeric)
    if len(cells := _columns([names, *body, *sample])) > _MOST_COLUMNS:
        raise BlockError(
            f"{path.name} has over {_MOST_COLUMNS:,} columns. Save a row for each sample."
        )
    # Tektronix lists its settings beside the first rows.
    margin = numeric[0] if body and body[0][0] == "Record Length" else 0
    columns = tuple(
        _column(index, _cell(names, index), _cell(units, index), column[1:], index < margin)
        for index, column in enumerate(cells)
    )
    values = (_cell(rows[n], index) for n in usable if n >= first for index in numeric)
    mark = _mark(path, values, delimiter, options)
    rate, start = _stated_clock(lines[: max(first, 20)], names, units, mark)
    is_given = options.decimal != "auto"
    return Layout(
        options.encoding, delimiter, mark, is_given, first, columns, rate, start, tuple(doubts)
    )


def _unwrap(lines: list[str]) -> None:
    """Join the lines of a quoted cell, leaving empty ones, so that all keep their numbers."""
    odd = [n for n, line in enumerate(lines) if '"' in line and line.count('"') % 2]
    for first, last in zip(odd[::2], odd[1::2], strict=False):
        if last - first < 10 and not _DIGIT.match(lines[first + 1]):
            lines[first : last + 1] = [" ".join(lines[first : last + 1])] + [""] * (last - first)


class _Rows(dict[int, list[str]]):
    """The cells of each line, split when first asked for. A comment may hold the names."""

    def __init__(self, lines: Sequence[str], delimiter: str):
        self.lines, self.delimiter = lines, delimiter

    def __missing__(self, number: int) -> list[str]:
        if is_comment(line := self.lines[number]):
            line = re.sub(r"^(#|%|//)+ *(?=[\w\"'])", "", line)
        if self.delimiter == " ":  # a name keeps its unit
            line = re.sub(r"(?<=[^\W\d]) +(?=[(\[])", "", line)
        return self.setdefault(number, split(line, self.delimiter))


def _cell(row: Row, index: int) -> str:
    return row[index] if index < len(row) else ""


def _columns(rows: Iterable[Row]) -> list[tuple[str, ...]]:
    return list(itertools.zip_longest(*rows, fillvalue=""))


def _mostly_values(cells: Sequence[str]) -> bool:
    return 2 * sum(map(words.is_value, cells)) >= len(cells)


def _delimiter(
    path: Path, lines: Sequence[str], inside: Sequence[str], options: TextOptions
) -> str:
    if options.delimiter != "auto":
        return _DELIMITERS[options.delimiter]

    def fitness(delimiter: str) -> float:
        if not any(delimiter in line or (delimiter == " " and "\t" in line) for line in inside):
            return 0
        rows = [split(line[:10_000], delimiter) for line in inside]
        cells = [cell for row in rows for cell in row if not words.NO_VALUE.fullmatch(cell)]
        splits = 2 * sum(len(row) > 1 for row in rows) >= len(rows)
        return splits * sum(map(words.is_value, cells)) / max(len(cells), 1)

    # Commas and spaces also occur inside numbers and dates, so they come last.
    signs = [sign for sign in _DELIMITERS.values() if (sign, options.decimal) != (",", "comma")]
    scores = {sign: fitness(sign) * (2 if sign in "\t;|" else 1) for sign in signs}
    scores[" "] *= scores[" "] >= 0.5  # a sentence has a number in it here and there
    best = max(signs, key=scores.__getitem__)
    if not scores[best]:
        return "\t"  # one column
    if best != "," or options.decimal != "auto" or "." in inside[-1]:
        return best
    # Pairs of whole numbers may be one column with decimal commas.
    counted = [line.strip() for line in lines if re.fullmatch(r"[\s\d,.eE+-]*\d\s*", line)]
    if not counted or not all(re.fullmatch(r"[+-]?\d+(,\d+([eE][+-]?\d+)?)?", c) for c in counted):
        return ","
    above = (
        [line for line in lines[: lines.index(counted[0])] if line] if counted[0] in lines else []
    )
    if above and "," in above[-1]:
        return ","
    if above or any(re.match(r"-0,|.*,0\d", line) for line in counted):
        return ";"
    raise BlockError(
        f"{counted[-1]!r} in {path.name} may be two columns, or one number with a decimal comma. "
        "Choose `point` for two columns, or `comma` for one.",
        parameter="decimal",
    )


def _mark(path: Path, cells: Iterable[str], delimiter: str, options: TextOptions) -> str:
    if options.decimal != "auto":
        return "." if options.decimal == "point" else ","
    doubtful = ""
    for cell in cells:
        marks = [mark for mark in ".," if words.number(cell, mark) is not None]
        if len(marks) == 1 and not _THOUSANDS.fullmatch(cell):
            return marks[0]
        doubtful = doubtful or cell * (len(marks) == 1)
    usual = "," if delimiter == ";" else "."
    if not doubtful or usual in doubtful:
        return usual
    raise BlockError(
        f"{doubtful!r} in {path.name} may have decimals, or be in the thousands. Say which "
        "decimal mark it uses: `point` or `comma`.",
        parameter="decimal",
    )


def _first_row(
    path: Path, rows: _Rows, usable: Sequence[int], numeric: Sequence[int]
) -> tuple[int, list[str]]:
    """The first full row of values, or the damaged ones just above it, which must not be lost."""

    def cells(line: int) -> list[str]:
        row = rows[line]
        return [_cell(row, index) for index in numeric]

    def is_setting(line: int) -> bool:
        return _cell(rows[line], 0).endswith(("=", ":"))

    full = (n for n in usable if all(map(words.is_value, cells(n))) and not is_setting(n))
    first = next(full, usable[-1])
    for line in (n for n in reversed(usable) if n < first and any(rows[n])):
        lead, *others = row = cells(line)
        if is_setting(line) or (others == [str(n) for n in range(len(others) or 1)] and not lead):
            break  # the second is how pandas heads columns that have no names
        # Dashes across the table underline its names, or say that they have no units.
        is_lost = all(map(words.NO_VALUE.fullmatch, row)) and "".join(row).strip("-")
        if not (is_lost or any(map(words.is_value, row)) or _PLAINLY_SPOILT.fullmatch(lead)):
            break
        if not (words.is_value(lead) or words.NO_VALUE.fullmatch(lead) or _SPOILT.fullmatch(lead)):
            if words.is_time(lead) or not all(map(words.is_value, others)):
                break
            return first, [
                f"line {line + 1} of {path.name}, which starts with {lead!r}, is taken for part "
                "of the heading. `header_lines` decides."
            ]
        first = line
    return first, []


def _heading(rows: Sequence[Row], numeric: Sequence[int]) -> tuple[Row, Row]:
    """The row of names and the row of units; either may be empty."""

    def labels(row: Row) -> list[str]:
        return [_cell(row, index) for index in numeric]

    def could_name(row: Row) -> bool:
        named = labels(row)
        if not all(named[len(named) > 1 :]) or re.search(r"\w *=|[=:]$", row[0]):
            return False
        return not any(map(words.is_value, named)) or not row[0] or words.is_time(row[0])

    rows = [row for row in rows if "".join(row).strip("-=")]
    units: Row = ()
    if len(rows) > 1:
        above, last = rows[-2], [cell for cell in labels(rows[-1]) if cell]
        like_units = last and 2 * sum(map(words.is_unit, last)) >= len(last)
        below_names = any(map(words.is_time, above)) and not any(map(words.is_time, rows[-1]))
        if could_name(above) and not any(map(words.is_value, last)) and (like_units or below_names):
            units = rows.pop()
    # Between the names and the data there may be settings for each channel, but no other words.
    for row in reversed(rows):
        if could_name(row) or any(map(words.is_time, row)):
            return row, units
        if not any(map(words.is_value, labels(row))):
            break
    return (), units


def _column(index: int, heading: str, unit: str, cells: Sequence[str], is_margin: bool) -> Column:
    name, own_unit = words.name_and_unit(heading)
    filled = [cell for cell in cells if not words.NO_VALUE.fullmatch(cell)]
    if is_margin:
        kind = "aside"
    elif not filled:
        kind = "empty"
    elif not _mostly_values(filled):
        kind = "text"
    elif 2 * sum(words.moment(cell) is not None for cell in filled) > len(filled):
        kind = "date" if any(map(words.is_date, filled)) else "clock"
    else:
        kind = "number"
    return Column(index, name, words.symbol(unit) or own_unit, kind)


def _stated_clock(
    lines: Sequence[str], names: Row, units: Row, mark: str
) -> tuple[float | None, float | None]:
    """From Rigol's `Start` and `Increment`, or from a line such as `Sample rate: 2 kHz`."""
    below = {n.lower(): words.number(cell, mark) for n, cell in zip(names, units, strict=False)}
    if (increment := below.get("increment") or 0) > 0:
        return float(f"{1 / increment:.15g}"), below.get("start")
    for found in filter(None, map(_STATED.search, map(words.tidy, lines))):
        value, unit = words.number(found["value"], mark), found["before"] or found["after"]
        prefix = re.fullmatch(r"([kKMG]?)(?i:Hz|Sa?/s|sps|)", unit)
        if value and found["rate"] and prefix:
            return value * {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}[prefix[1]], None
        if value and not found["rate"] and (seconds := words.seconds_in(unit or "s")):
            return float(f"{1 / (value * seconds):.15g}"), None
    return None, None
