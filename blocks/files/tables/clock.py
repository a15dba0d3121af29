"""Stage 4: what the times in a table stand for: their unit, their origin and their dates."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Calendar
from corrflow.runtime.block.calendar import DAY, MONTH
from corrflow.runtime.block.signal import hertz

from ..options import CommonOptions
from ..timing import even_rate
from . import dates, headings
from .table import Column, Table

_UNIX_EPOCH, _SPREADSHEET_EPOCH = np.datetime64("1970-01-01"), np.datetime64("1899-12-30")
_UNIX_TIMES = 9.4e8, 2.2e9  # the years 2000 to 2039; other large numbers are likelier uptimes
_SERIAL_DATES = 25_569, 73_051  # the years 1970 to 2099
_SAME_RATE = 0.02  # two clocks of one recording differ by no more than this
_PART_SECONDS = {
    "date": 1,
    "clock": 1,
    "hour": 3600,
    "minute": 60,
    "second": 1,
    "millisecond": 1e-3,
}


@dataclass(frozen=True)
class Stamp:
    """The columns that together tell a row's time, by part: `number`, `date`, `clock`, `year`…"""

    parts: Mapping[str, Column]

    @classmethod
    def of(cls, column: Column) -> Self:
        return cls({column.kind if column.kind in ("date", "clock") else "number": column})

    @property
    def first(self) -> Column:
        return next(iter(self.parts.values()))

    def __str__(self) -> str:
        return " with ".join(map(str, self.parts.values()))


@dataclass(frozen=True)
class Times:
    """The time of each row."""

    source: str
    values: NDArray[Any]
    """In the file's own unit, where their rounding still shows."""
    unit: float | None
    """The seconds in that unit. None for row numbers."""
    zero: float = 0.0
    """The value at which the signal's clock shows 0."""
    calendar: Calendar | None = None
    meaning: str = ""
    doubt: str = ""
    """A warning, if the unit is only assumed."""

    @property
    def seconds(self) -> NDArray[Any]:
        return np.asarray((self.values - self.zero) * (self.unit or 1))

    @property
    def start(self) -> float:
        return float(np.nan_to_num(self.values[0] - self.zero)) * (self.unit or 1)

    def spelt(self, row: int) -> str:
        if self.calendar:
            return str(self.calendar.dates(self.seconds[row]).astype("M8[ms]")).removesuffix(".000")
        return f"{self.values[row]:.12g}"


def unix_unit(value: float) -> float | None:
    """The unit in which a number is a Unix time of these decades."""
    low, high = _UNIX_TIMES
    return next((unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if low < value * unit < high), None)


def times_of(
    table: Table, stamp: Stamp, options: CommonOptions, *, of_events: bool = False
) -> Times:
    parts = {part: table.values[column] for part, column in stamp.parts.items()}
    if "number" in parts:
        return _from_numbers(table, stamp.first, options, of_events)
    if list(parts) == ["clock"]:
        return _from_clock(table, stamp.first, options, of_events)
    if list(parts) == ["year"]:
        return _from_years(str(stamp), parts["year"])
    if "clock" in parts:
        parts["clock"] = time_of_day(table, stamp.parts["clock"])
    if "date" in parts and stamp.first.kind == "number":
        days = _from_numbers(table, stamp.first, CommonOptions(), of_events=True)
        if not days.calendar:
            raise BlockError(f"{stamp.first} holds no dates.", parameter="time_column")
        parts["date"] = Calendar(_UNIX_EPOCH).seconds(days.calendar.dates(days.seconds))
    seconds = sum(parts[part] * size for part, size in _PART_SECONDS.items() if part in parts)
    if "year" in parts:
        month = parts.get("month", 3 * parts.get("quarter", 1) - 2)
        seconds = seconds + _unix_seconds(parts["year"], month, parts.get("day", 1))
    is_utc = any(dates.has_zone(column.example) for column in stamp.parts.values())
    times = from_dates(str(stamp), np.asarray(seconds), is_utc, in_months=not of_events)
    if table.knows_days:
        return times
    doubt = f"{stamp} does not show which is the day, so its dates are not used. Set `date_order`."
    return dataclasses.replace(times, calendar=None, doubt=doubt)


def time_of_day(table: Table, column: Column) -> NDArray[Any]:
    """Beside a date, 10:05 is five past ten."""
    return np.asarray(table.values[column] * (60 if dates.has_two_fields(column.example) else 1))


def _unix_seconds(year: NDArray[Any], month: Any, day: Any) -> NDArray[Any]:
    months = 12 * (year - 1970) + month - 1
    first = np.nan_to_num(months).astype(int).astype("M8[M]").astype("M8[D]").astype(float)
    return np.where(np.isnan(months), np.nan, (first + day - 1) * DAY)


def _first(values: NDArray[Any]) -> float:
    return next((float(value) for value in values if np.isfinite(value)), 0.0)


def from_dates(source: str, seconds: NDArray[Any], is_utc: bool, in_months: bool = True) -> Times:
    """They count from the earliest. Dates that all fall on one day of the month count months."""
    known = seconds if np.isfinite(seconds).all() else seconds[np.isfinite(seconds)]
    zero = float(known.min()) if len(known) else 0.0
    calendar = Calendar(np.datetime64(round(zero * 1e6), "us"), utc=is_utc)
    if in_months and len(known) == len(seconds) > 1 and not np.any((seconds[:100] - zero) % DAY):
        days = (seconds // DAY).astype(int).astype("M8[D]")
        months = days.astype("M8[M]")
        day_numbers = (days - months).astype(int) + 1
        is_last = (days + 1).astype("M8[M]") != months
        day = 31 if is_last.all() else int(day_numbers.max())
        is_monthly = ((day_numbers == day) | is_last).all() and not np.any((seconds - zero) % DAY)
        if is_monthly and months.min() < months.max():
            counts, monthly = months.astype(float), dataclasses.replace(calendar, day_of_month=day)
            return Times(source, counts, MONTH, float(counts.min()), monthly, "months")
    return Times(source, seconds, 1.0, zero, calendar, "dates")


def _from_years(source: str, years: NDArray[Any]) -> Times:
    """A year may have a fraction, as 1949.083 stands for February."""
    months = 12 * (years - 1970)
    if np.nanmax(np.abs(months - np.rint(months))) < 0.07:  # the rounding of two decimals
        months = np.rint(months)
    zero = int(np.floor(np.nanmin(months)))
    return Times(source, months, MONTH, zero, Calendar(np.datetime64(zero, "M"), 1), "years")


def _from_clock(table: Table, column: Column, options: CommonOptions, of_events: bool) -> Times:
    """Clock times may pass midnight, or the full hour if they show only minutes and seconds."""
    values, meaning = table.values[column], "clock times"
    if dates.has_two_fields(column.example):
        in_hours = _shows_hours(table, column, options, of_events)
        values = values * 60 if in_hours else values
        meaning = "hours and minutes" if in_hours else "minutes and seconds"
    if not of_events and (np.diff(values) < 0).any():
        turn = 3600 if column.example.count(":") == 1 and np.nanmax(values) < 3600 else DAY
        wraps = np.cumsum(np.diff(values, prepend=values[0]) <= -turn / 2)
        values = values + turn * wraps
    return Times(str(column), values, 1.0, meaning=meaning)


def _shows_hours(table: Table, column: Column, options: CommonOptions, of_events: bool) -> bool:
    """Whether 10:05 is five past ten."""
    if options.time_unit != "auto":
        return options.time_unit in ("h", "min")
    heading, values = f"{column.heading} {column.unit}".lower(), table.values[column]
    if re.search(r"h:m|\(h\)|\bhours?\b|uhrzeit|time of day", heading):
        return True
    if of_events or re.search(r"m:s|min:sec", heading) or np.nanmax(values) > 24 * 60:
        return False
    if (np.diff(values) <= -12 * 60).any():  # past midnight
        return True
    raise BlockError(
        f"{column.example!r} in {column} of {table.path.name} may be hours and minutes, or minutes "
        "and seconds. Choose `h` for the first, or `s` for the second.",
        parameter="time_unit",
    )


def _from_numbers(table: Table, column: Column, options: CommonOptions, of_events: bool) -> Times:
    values, source = table.values[column], str(column)
    first, start = _first(values), values[:1000][np.isfinite(values[:1000])]
    is_whole, step = (
        not np.any(start % 1),
        float(np.median(np.diff(start))) if start[1:].size else 0,
    )
    unit = headings.SECONDS.get(options.time_unit) or stated_unit(column)
    is_serial = _SERIAL_DATES[0] <= first < _SERIAL_DATES[1]
    if unit is None and re.search("date|datum|month|day", column.name, re.IGNORECASE):
        if is_whole and (compact := _from_compact_dates(source, values)):
            return compact
        unit = DAY if is_serial else None
    if unit == DAY and is_serial:
        offset = float((_SPREADSHEET_EPOCH - _UNIX_EPOCH).astype(int))
        seconds = np.round((values + offset) * DAY, 3)  # a spreadsheet keeps milliseconds
        if step * DAY > 0.99 and np.nanmax(np.abs(seconds - np.rint(seconds))) < 0.45:
            seconds = np.rint(seconds) if _is_whole(step * DAY) else seconds
        times = from_dates(source, seconds, is_utc=False, in_months=not of_events)
        return dataclasses.replace(times, meaning="a spreadsheet's serial dates")
    if (unix := unix_unit(first)) and (unit == unix or (unit is None and _is_unix(start, unix))):
        meaning = f"Unix time in {_symbol(unix)}"
        return Times(source, values, unix, 0.0, Calendar(_UNIX_EPOCH, utc=True), meaning)
    if unit := unit or _unit_from_rate(column, step):
        return Times(source, values, unit, meaning=f"in {_symbol(unit)}")

    where = f"{column} of {table.path.name}"
    if first > 1e11:
        raise BlockError(f"{where} is too large for seconds.", parameter="time_unit")
    if column.unit:
        message = f"{where} is in {column.unit!r}, which is no known unit of time. Choose one."
        raise BlockError(message, parameter="time_unit")
    if is_serial and not of_events and _could_be_days(step):
        raise BlockError(
            f"{where} may hold a spreadsheet's serial dates, or seconds. Choose `d` or `s`.",
            parameter="time_unit",
        )
    doubt = f"{column} has whole numbers and no unit, and is taken as seconds. `time_unit` decides."
    return Times(source, values, 1.0, meaning="in s", doubt=doubt * (is_whole and len(start) > 1))


def _is_whole(seconds: float) -> bool:
    """A serial date with five decimals is right to about a second."""
    return abs(seconds - round(seconds)) < 0.01 or seconds > 30


def _symbol(unit: float) -> str:
    return next(name for name, seconds in headings.SECONDS.items() if seconds == unit)


def stated_unit(column: Column) -> float | None:
    """From the unit, or from a name such as `millis`, `in ms` or `seconds_elapsed`."""
    if column.unit:
        return next(filter(None, map(headings.seconds_in, column.unit.split())), None)
    return next(filter(None, map(headings.seconds_in, re.split("[ _]", column.name))), None)


def _unit_from_rate(column: Column, step: float) -> float | None:
    """The unit in which the steps agree with the rate that the heading states."""
    per_sample = step * (column.rate or 0)
    return next((unit for unit in (1e-3, 1e-6, 1e-9) if 0.7 < per_sample * unit < 1.4), None)


def _is_unix(values: NDArray[Any], unit: float) -> bool:
    """A phone's uptime in nanoseconds can be as large, but its steps would be long and ragged."""
    has_long_steps = len(values) > 1 and np.median(np.diff(values)) >= 1e6
    return unit in (1, 1e-9) or not (has_long_steps and np.any(values % round(1 / unit)))


def _could_be_days(step: float) -> bool:
    """Seconds have steps such as 0.004, where days have 1/1440, a half, one or seven."""
    is_short_decimal = step > 0 and abs(float(f"{step:.1e}") / step - 1) < 1e-4
    return step in (1, 7, 28, 30, 31) or (0 < step < 1 and not (is_short_decimal and step < 0.1))


def _from_compact_dates(source: str, values: NDArray[Any]) -> Times | None:
    """2024, 202403 or 20240305."""
    low, high = np.nanmin(values), np.nanmax(values)
    if low >= 1000 and high < 3000:
        return _from_years(source, values)
    if low >= 100_000 and high < 300_000:
        values = 100 * values + 1
    elif not (low >= 10_000_000 and high < 30_000_000):
        return None
    year, month, day = values // 10_000, values // 100 % 100, values % 100
    if np.any((month < 1) | (month > 12) | (day < 1) | (day > 31)):
        return None
    return from_dates(source, _unix_seconds(year, month, day), is_utc=False)


def counted(table: Table, column: Column) -> Times:
    """Row numbers. Those that wrap round are counted on, and then start from 0."""
    values = table.values[column]
    if not (falls := np.diff(values, prepend=values[0]) < 0).any():
        return Times(str(column), values, None)
    turn = np.nanmax(values) - np.nanmin(values) + 1
    return Times(str(column), values + turn * np.cumsum(falls), None, zero=_first(values))


def best_times(
    table: Table, stamps: Sequence[Stamp], options: CommonOptions
) -> tuple[Stamp, Times]:
    """Of several clocks for the same rows: an even one, with a known unit, that starts near 0."""
    if len(stamps) == 1:
        return stamps[0], times_of(table, stamps[0], options)
    found, refusals = [], []
    for stamp in stamps:
        try:
            found.append((stamp, times := times_of(table, stamp, options), rate_of(times)))
        except BlockError as refusal:
            refusals.append(refusal)
    if not found:
        raise refusals[0]

    def rank(candidate: tuple[Stamp, Times, float | None]) -> tuple[Any, ...]:
        _, times, rate = candidate
        stalls = 0 if rate else np.mean(~(np.diff(times.values) > 0))
        return rate is None, stalls, bool(times.doubt), bool(times.calendar), abs(times.start)

    (stamp, best, rate), *others = sorted(found, key=rank)
    for _, other, other_rate in others:
        if rate and other_rate and not other.doubt and abs(other_rate / rate - 1) > _SAME_RATE:
            raise BlockError(
                f"{best.source} gives {hertz(rate)}, and {other.source} {hertz(other_rate)}. "
                "Choose one.",
                parameter="time_column",
            )
        own, theirs = (times.seconds[-1] - times.seconds[0] for times in (best, other))
        if other.calendar and not best.calendar and abs(theirs - own) <= 1 + _SAME_RATE * own:
            epoch: Any = other.calendar.dates(other.start - best.start)[()]
            best = dataclasses.replace(best, calendar=Calendar(epoch, utc=other.calendar.utc))
    return stamp, best


def rate_of(times: Times) -> float | None:
    """The rate of evenly spaced times, in hertz, or per row number."""
    pace = even_rate(times.values) if len(times.values) > 1 else None
    return pace and in_hertz(pace, times.unit or 1)


def in_hertz(pace: float, unit: float) -> float:
    """Round the error of the division away, in the rate or in the period."""
    if unit == 1:
        return pace
    return float(f"{pace / unit:.15g}") if pace >= unit else 1 / float(f"{unit / pace:.15g}")
