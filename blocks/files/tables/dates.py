"""Dates and clock times as people and programs write them."""

import datetime
import functools
import re

from corrflow.runtime.block.calendar import DAY

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:letters]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for letters in (3, 4, None)
} | {"q1": 1, "q2": 4, "q3": 7, "q4": 10}
_YEAR, _SHORT_YEAR = r"(?P<year>\d{4})", r"(?P<year>\d{4}|\d\d)"
_MONTH, _NAMED = r"(?P<month>\d\d?)", r"(?P<month>[a-z]{3,9}|q[1-4])\.?"
_DAY = r"(?P<day>\d\d?)"
_DATES = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?{form}", re.IGNORECASE)
    for form in (
        rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",  # 2024-03-05
        rf"(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.]{_SHORT_YEAR}",  # 05/03/2024, 3/5/24
        rf"{_DAY}\.?[-/ ]*{_NAMED}[-/ ]*{_SHORT_YEAR}",  # 5 Mar 2024
        rf"{_NAMED} +{_DAY},? +{_YEAR}",  # March 5, 2024
        rf"{_YEAR}[-/ ]?{_NAMED}(?:[-/ ]{_DAY})?",  # 2024 Mar, 2024-Q1, 2024-Mar-05
        rf"{_YEAR}[-/m]{_MONTH}",  # 2024-03, 2024M03
        r"(?P<count>[1-9]\d?)-(?P<month>\d\d)",  # 1-03: years that count from 1
        rf"{_MONTH}[-/]{_YEAR}",  # 03/2024
        rf"{_NAMED}[-/ ]{_SHORT_YEAR}",  # Mar-24, Q1 2024
    )
]
_CLOCK = re.compile(
    r"(?<!\d)(\d+):(\d\d?)(?::(\d\d?))?(?:[.,:](\d+))?(?: ?(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?P<zone>Z|UTC|GMT|(?P<hours>[+-]\d\d):?(?P<minutes>\d\d)?))?",
    re.IGNORECASE,
)
_LONGEST = 48  # characters of a date with its time
_FIRST_SHORT_YEAR = 40  # so 39 is 2039, and 40 is 1940
_UNIX_DAY = datetime.date(1970, 1, 1).toordinal()


def moment(cell: str, day_first: bool = True) -> float | None:
    """The seconds from 1970 to a date, or those of a clock time. 1:02 alone is 62 seconds."""
    clock, date = _parts(cell)
    if not date:
        return _clock_seconds(clock, has_date=False) if clock else None
    if (days := _days(date, day_first)) is None:
        return None
    return days * DAY + (_clock_seconds(clock, has_date=True) if clock else 0.0)


def kind_of(cell: str) -> str:
    """`date`, `clock`, or nothing."""
    if len(cell) > _LONGEST or (moment(cell) is None and moment(cell, day_first=False) is None):
        return ""
    return "date" if _parts(cell)[1] else "clock"


def month(cell: str) -> float | None:
    """The number of a month from its name, or that of a quarter's first month."""
    return _MONTHS.get(cell.lower())


def has_two_fields(cell: str) -> bool:
    """Whether a clock time such as 10:05 could be hours and minutes, or minutes and seconds."""
    clock = _CLOCK.search(cell)
    return bool(clock and not (clock[3] or clock[4] or clock["half"]))


def has_zone(cell: str) -> bool:
    return bool((clock := _CLOCK.search(cell)) and clock["zone"])


def has_two_orders(cell: str) -> bool:
    """Whether a date begins with its day or its month. With points, it is always the day."""
    return bool(re.match(r"\D*\d\d?[-/]\d\d?[-/]\d", _parts(cell)[1]))


def _parts(cell: str) -> tuple[re.Match[str] | None, str]:
    """The clock time in a cell, and the rest of it."""
    if not (clock := _CLOCK.search(cell)):
        return None, cell.strip("[]")
    return clock, (cell[: clock.start()].removesuffix("T") + cell[clock.end() :]).strip(" [],_")


def _clock_seconds(clock: re.Match[str], has_date: bool) -> float:
    first, second, third, fraction, half, _, zone_hours, zone_minutes = clock.groups()
    part = float(f"0.{fraction}") if fraction else 0.0
    if not (third or has_date or half):
        return 60 * int(first) + int(second) + part
    hours = int(first) % 12 + 12 * (half.lower() == "p") if half else int(first)
    minutes = 60 * hours + int(second)
    if zone_hours:
        minutes -= 60 * int(zone_hours) + int(zone_hours[0] + (zone_minutes or "0"))
    return 60 * minutes + int(third or 0) + part


@functools.lru_cache(maxsize=64)  # rows that follow each other mostly have the same date
def _days(text: str, day_first: bool) -> int | None:
    """The days from 1970 to a date, or to the first of a month or quarter."""
    if not (found := next(filter(None, (form.fullmatch(text) for form in _DATES)), None)):
        return None
    parts = found.groupdict()
    if "first" in parts:
        pair = parts["first"], parts["second"]
        parts["day"], parts["month"] = pair if day_first or "." in text else pair[::-1]
    year = int(parts.get("count") or parts["year"])
    if len(parts.get("year", "")) == 2:
        year += 2000 if year < _FIRST_SHORT_YEAR else 1900
    try:
        number = _MONTHS.get(parts["month"].lower()) or int(parts["month"])
        return datetime.date(year, number, int(parts.get("day") or 1)).toordinal() - _UNIX_DAY
    except ValueError:
        return None
