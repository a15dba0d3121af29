"""What separates the cells of a table, and what marks the decimals of its numbers."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corrflow.runtime import BlockError

from ..options import CommonOptions
from . import cells, headings

DELIMITERS = {"tab": "\t", "semicolon": ";", "bar": "|", "comma": ",", "space": " "}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE_NUMBERS = re.compile(r"[+-]?\d+(?:,[+-]?\d+(?:[eE][+-]?\d+)?)*")
_ODD_WHOLE_NUMBER = re.compile(r"(?:^|,)-0,|,0\d")  # natural only as a part of a decimal


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    mark: str = "."
    mark_is_given: bool = False
    has_quotes: bool = True

    def rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        quoting: Any = csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, quoting=quoting)

    def split(self, line: str) -> list[str]:
        """The tidy cells of one line."""
        line = line.replace("\t", " ").strip() if self.delimiter == " " else line
        return [cells.tidy(cell) for cell in next(self.rows([line]), [])]

    def squeezed(self, text: str) -> str:
        """Aligned columns, with one space between them."""
        if self.delimiter != " ":
            return text
        text = text.replace("\t", " ")
        while "  " in text:
            text = text.replace("  ", " ")
        return text.replace("\n ", "\n").replace(" \n", "\n").strip(" ") or "\n"


def likeliest_delimiter(sample: Sequence[str], options: CommonOptions) -> str:
    """The sign that splits some lines of a table into the most numbers."""

    def fitness(delimiter: str) -> float:
        if not any(delimiter in line or (delimiter == " " and "\t" in line) for line in sample):
            return 0
        rows = [Dialect(delimiter).split(line[:10_000]) for line in sample]
        filled = [cell for row in rows for cell in row if not cells.NO_VALUE.fullmatch(cell)]
        splits = 2 * sum(len(row) > 1 for row in rows) >= len(rows)
        if delimiter == " ":  # a sentence has a number in it here and there, but seldom first
            leads = sum(bool(row) and cells.is_value(row[0]) for row in rows)
            splits = splits and (leads == len(rows) or _share_of_values(filled) >= 0.5)
        return splits * _share_of_values(filled)

    # Commas and spaces also occur inside numbers and dates, so they come last.
    signs = [sign for sign in DELIMITERS.values() if (sign, options.decimal) != (",", "comma")]
    scores = {sign: fitness(sign) * (2 if sign in "\t;|" else 1) for sign in signs}
    best = max(signs, key=scores.__getitem__)
    return best if scores[best] else "\t"  # one column


def _share_of_values(row: Sequence[str]) -> float:
    return sum(map(cells.is_value, row)) / max(len(row), 1)


def commas_are_decimal(path: Path, lines: Sequence[str]) -> bool:
    """Whether rows such as `12,5` hold one number each. `lines` has no comments or settings."""
    numeric = [n for n, line in enumerate(lines) if re.fullmatch(r"[\s\d,.eE+-]*\d\s*", line)]
    rows = [lines[n].strip() for n in numeric]
    if not rows or not all(map(_WHOLE_NUMBERS.fullmatch, rows)):
        return False
    above = [line for line in lines[: numeric[0]] if line.strip()]
    names = Dialect(",").split(above[-1]) if above else []
    widths = {row.count(",") + 1 for row in rows}
    if max(widths) > 2:
        if len(names) < 2 or 2 * len(names) != max(widths):
            return False
        raise BlockError(
            f"{rows[-1]!r:.60} in {path.name} has two cells for each name, so its commas seem to "
            "be both separators and decimal marks. Save it with semicolons, or choose `point`.",
            parameter="decimal",
        )
    could_be_unit = len(names) == 2 and ", " in above[-1] and headings.is_unit(names[1])  # U, mV
    if len(names) > 1 and widths == {2} and not (could_be_unit and len(names[0]) > 1):
        return False
    if len(names) == 1 or any(map(_ODD_WHOLE_NUMBER.search, rows)):
        return True
    raise BlockError(
        f"{rows[-1]!r} in {path.name} may be two columns, or one number with a decimal comma. "
        "Choose `point` for two columns, or `comma` for one.",
        parameter="decimal",
    )


def decimal_mark(path: Path, values: Iterable[str], delimiter: str, may_group: bool) -> str:
    """The first number that reads in only one way decides. 1,234 does not, if it `may_group`."""
    doubtful = ""
    for cell in values:
        marks = [mark for mark in ".," if cells.number(cell, mark) is not None]
        if len(marks) == 1 and not (may_group and _THOUSANDS.fullmatch(cell)):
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
