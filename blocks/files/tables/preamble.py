"""The rate, the names and the units that the lines above a table state."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..timing import rate_of_step
from . import cells, dates, headings
from .dialect import Dialect
from .exporters import Exporter

_QUANTITY = re.compile(
    r"(?:CH\d:)?([+-]?\.?\d[\d.,]*(?<![.,])(?:e[+-]?\d+)?)\s?([^\W\d][\w/]*)?", re.I
)
_RATE_UNIT = re.compile(r"([kKMG]?)(?i:Hz|hertz|Sa?/s|sps|samples?(?:/s\w*)?|fps|)")
_RATE_ROW = re.compile(r"^(?P<value>(?:[\t,;| ]*[\d.]+ ?k?Hz\b)+)[\t,;| ]*$", re.MULTILINE)
_PREFIXES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
_LONGEST_SETTING = 2000  # characters; a longer line is a row of names


def is_setting(line: str, exporter: Exporter, delimiter: str) -> bool:
    """Whether a line states a rate or units, and so is neither a row of names nor one of data."""
    if len(line) > _LONGEST_SETTING:
        return False
    if (
        _RATE_ROW.match(line)
        or re.search(exporter.rate, line)
        or re.search(exporter.interval, line)
    ):
        return True
    found = isinstance(exporter.units, str) and re.search(exporter.units, line)
    return bool(found and _are_units(Dialect(delimiter).split(found["value"])))


def _are_units(row: Sequence[str]) -> bool:
    """A column may be called `Unit` too, and is then followed by other names."""
    filled = [cell for cell in row if cell]
    return bool(filled) and 2 * sum(map(headings.is_unit, filled)) >= len(filled)


@dataclass(frozen=True)
class Preamble:
    """Looks up the facts of an exporter in `text`, for a table of `width` columns."""

    text: str
    exporter: Exporter
    dialect: Dialect
    width: int

    def names(self) -> Sequence[str]:
        return self._row(self.exporter.names)

    def units(self) -> Sequence[str]:
        """A unit for each column, or a single one for all channels."""
        row = self._row(self.exporter.units)
        if self.exporter.units == Exporter.units and not _are_units(row):
            return ()
        filled = [cell for cell in row if cell]
        return filled if len(filled) == 1 and len(row) < self.width else row

    def rates(self) -> Sequence[float | None]:
        """A rate for each column, or a single one for all."""
        # A scope states the rate at which it sampled, and the interval of what it saved.
        for found in re.finditer(self.exporter.interval, self.text, re.MULTILINE):
            steps = [v * (headings.seconds_in(u or "s") or 0) for v, u in self._quantities(found)]
            if any(step > 0 for step in steps):
                return list(map(rate_of_step, steps))
        stated = re.finditer(self.exporter.rate, self.text, re.MULTILINE)
        for found in (*stated, *_RATE_ROW.finditer(self.text)):
            rates = [_hertz(*quantity) for quantity in self._quantities(found)]
            if any(rates):
                return rates
        return [None]

    def start(self) -> float | None:
        pattern = self.exporter.start
        if not (pattern and (found := re.search(pattern, self.text, re.MULTILINE))):
            return None
        return next((value for value, _ in self._quantities(found) if not math.isnan(value)), None)

    def _row(self, stated: str | tuple[str, ...]) -> Sequence[str]:
        if not isinstance(stated, str):
            return stated
        found = re.search(stated, self.text, re.MULTILINE)
        return self._aligned(found["value"]) if found else ()

    def _aligned(self, text: str) -> list[str]:
        """The cells after a key, which stands above the first column if there is one to spare."""
        is_list = self.dialect.delimiter not in text and '",' in text  # as in JSON
        row = (Dialect(",") if is_list else self.dialect).split(text)
        is_one_too_many = row and not row[0] and any(row[self.width :])
        return row[1:] if is_one_too_many else row

    def _quantities(self, found: re.Match[str]) -> list[tuple[float, str]]:
        """The number and unit of a setting, or those of each column. An empty cell gives NaN."""
        text, groups = found["value"], found.groupdict()
        unit = groups.get("unit") or groups.get("suffix") or ""
        if dates.kind_of(clock := text.strip(',;|\t "')) == "clock":
            return [((dates.moment(clock) or 0) if clock.count(":") == 2 else 0, "s")]
        row = self._aligned(text)
        matches = [_QUANTITY.fullmatch(cell) for cell in row]
        filled = sum(map(bool, row))
        is_grouped = re.fullmatch(r"\d+,\d{3}(?: ?[a-zA-Z/]+)?", text)  # 44,100 Hz
        if filled > 1 and filled == sum(map(bool, matches)) and not is_grouped:
            return [(self._number(m[1]), m[2] or unit) if m else (math.nan, "") for m in matches]
        if self.dialect.delimiter == "," and not is_grouped:
            text = text.replace(",", ";")  # so that no comma is taken for a decimal mark
        if not (first := _QUANTITY.search(text)):
            return []
        following = re.match(r'[,;|\t "(]+([^\W\d][\w/]*)', text[first.end() :])
        if following and (headings.seconds_in(following[1]) or _hertz(1, following[1])):
            unit = unit or following[1]
        return [(self._number(first[1]), first[2] or unit)]

    def _number(self, text: str) -> float:
        """A setting may have another decimal mark than the table has."""
        for mark in self.dialect.mark, ".", ",":
            if (value := cells.number(text, mark, certain=mark == ".")) is not None:
                return value
        return math.nan


def _hertz(value: float, unit: str) -> float | None:
    prefix = _RATE_UNIT.fullmatch(unit)
    return value * _PREFIXES[prefix[1]] if prefix and 0 < value < math.inf else None
