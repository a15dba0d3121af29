"""What the cells of a table mean: numbers as people write them, and the words above them."""

import contextlib
import datetime
import functools
import re
import unicodedata

TIME = re.compile(
    r"(?:(?:elapsed|rel\w*|sample) ?_?)?(?:time ?_?(?:stamp)?s?|zeit|temps|tiempo)|date ?[_/]?time"
    r"|x-axis|x_value|sec(?:ond)?s?|millis(?:econds)?|micros(?:econds)?|in [mun]?s",
    re.IGNORECASE,
)
MAYBE_TIME = re.compile(r"[tx]|date|[mun]?s", re.IGNORECASE)
COUNTER = re.compile(
    r"#|n|no\.?|i(?:nde|d)?x|row|year|seq\w*|samples?[ _]?(?:#|n\w*\.?|index)?", re.I
)
NO_VALUE = re.compile(r"|n/?a|null|none|-+|\?|#[\w/]+[!?]?", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[pnuµμmckMG]?(?:[sVAWgmNKT]|Hz|Pa|Ω|bar)(?:/\w+\^?\d?)?|%|-|°\w?|dB\w*|min|h"
    r"|(?i:volts?|amp(?:ere)?s?|watts?|sec(?:ond)?s?|sequence|counts?|units?|deg\w*|rad|rpm)"
)
_NAME_AND_UNIT = re.compile(
    r"(.*?) *[(\[] *(.*?) *[)\]]|(.+?) *(?:/|,| in ) *(\S+)"
    r"|(t(?=[ _])|time(?:stamp)?)[ _]?([a-zµ]{2,}|(?<=[ _])[sh])",
    re.IGNORECASE,
)
_SYMBOLS = {"volt": "V", "ampere": "A", "amp": "A", "watt": "W", "second": "s", "sec": "s"}
SECONDS = {"d": 86400.0, "day": 86400.0, "h": 3600.0, "hour": 3600.0, "min": 60.0, "minute": 60.0}
SECONDS |= {"s": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6, "ns": 1e-9, "ps": 1e-12}
SECONDS |= {"msec": 1e-3, "usec": 1e-6, "milli": 1e-3, "millisecond": 1e-3}
SECONDS |= {"micro": 1e-6, "microsecond": 1e-6, "nanosecond": 1e-9}
_PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")
_CLOCK = re.compile(r"\[?(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)\]?")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def tidy(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == "'" else cell


@functools.cache
def _grouped(mark: str, certain: bool) -> re.Pattern[str]:
    other, mark = re.escape("," if mark == "." else "."), re.escape(mark)
    # 1,234 alone may be a decimal in another convention, unless the user has said which is used.
    doubtful = "" if certain else rf"(?![+-]?\d+{other}\d+$)"
    return re.compile(rf"{doubtful}[+-]?[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+(?:{mark}\d*)?")


def number(cell: str, mark: str, certain: bool = False) -> float | None:
    """The value of a tidy cell, with `mark` before its decimals; None if it has none."""
    if mark == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    other = "," if mark == "." else "."
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if _grouped(mark, certain).fullmatch(cell):
        cell = re.sub(f"[{other} '’]", "", cell)
    if other in cell or "_" in cell:
        return None
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def moment(cell: str) -> float | None:
    """The seconds of a clock time such as 1:02.5, or of an ISO 8601 date."""
    if clock := _CLOCK.fullmatch(cell):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    if is_date(cell):
        with contextlib.suppress(ValueError):
            date = datetime.datetime.fromisoformat(cell)
            return date.replace(tzinfo=date.tzinfo or datetime.UTC).timestamp()
    return None


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell))


def is_value(cell: str) -> bool:
    """In any convention."""
    return not (number(cell, ".") is None and number(cell, ",") is None and moment(cell) is None)


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell))


def symbol(unit: str) -> str:
    unit = unit[1:-1].strip() if unit[:1] + unit[-1:] in ("()", "[]") else unit
    return "" if unit == "-" else _SYMBOLS.get(unit.lower().removesuffix("s"), unit)


def seconds_in(unit: str) -> float | None:
    unit = unit.casefold()  # which also makes one letter of the micro sign and mu
    return SECONDS.get(symbol(unit)) or SECONDS.get(unit.removesuffix("s"))


def name_and_unit(heading: str) -> tuple[str, str]:
    """From `Voltage (mV)`, `U / mV` or `time_ms`."""
    if found := _NAME_AND_UNIT.fullmatch(heading):
        name, unit = (part for part in found.groups() if part is not None)
        if found[1] or seconds_in(unit) or (found[3] and is_unit(unit)):
            return name, symbol(unit)
    return heading, ""


def is_time(heading: str) -> bool:
    return bool(TIME.fullmatch(name_and_unit(heading)[0]) or TIME.fullmatch(heading))
