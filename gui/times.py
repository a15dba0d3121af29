"""Times as the timeline writes them, and as the user types them."""

import math
import re

import numpy as np

from corrflow.runtime.block.calendar import DAY, YEAR, DateUnit, as_text
from corrflow.runtime.errors import InputError
from corrflow.runtime.plotting.dates import date_ticks

from .engine.messages import Clock

_NUMBER = r"\d+\.?\d*(?:e[-+]?\d+)?|\.\d+"
_TIME = re.compile(rf"(-?)(?:(?:(\d+):)?(\d+):)?({_NUMBER}) *(\w*)")
_UNITS = {"": 1, "s": 1, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "min": 60, "h": 3600}
_LONG_UNITS = ("years", YEAR), ("days", DAY), ("h", 3600)
_NUMBER_PIXELS, _DATE_PIXELS = 90, 140  # the room for a tick's label


def round_step(least: float) -> float:
    """Return the smallest of 1, 2, 5, 10, 20, … that is at least this large."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)


def _decimals(detail: float) -> int:
    return max(math.ceil(-math.log10(detail) - 1e-9), 0)


def spelt(clock: Clock, time: float, detail: float) -> str:
    """Return a time with enough digits to tell apart those that lie `detail` apart."""
    if not clock.calendar:
        return f"{time:.{_decimals(detail)}f}"
    sizes: list[tuple[DateUnit, float]] = [("D", DAY / 2), ("m", 60), ("s", 1), ("ms", 1e-3)]
    unit: DateUnit = next((unit for unit, size in sizes if detail >= size), "us")
    return str(as_text(clock.calendar.dates([time]), unit)[0])


def duration(clock: Clock, length: float) -> str:
    if clock.label == "Sample":
        return f"{length:,.0f} samples"
    units = [*(_LONG_UNITS if clock.calendar else ()), ("s", 1.0), ("ms", 1e-3)]
    unit, size = next((each for each in units if length >= each[1]), ("µs", 1e-6))
    return f"{length / size:.5g} {unit}"


def ticks(clock: Clock, left: float, right: float, pixels: int) -> dict[float, str]:
    if clock.calendar:
        return date_ticks(clock.calendar, left, right, max(pixels // _DATE_PIXELS, 1))
    step = round_step((right - left) * _NUMBER_PIXELS / pixels)
    times = np.arange(math.ceil(left / step), math.floor(right / step) + 1) * step
    return {time: spelt(clock, time + 0.0, step) for time in times.tolist()}


def typed_time(clock: Clock, text: str) -> float:
    """Read `90`, `250 ms`, `1:30.5` or, on a clock with dates, `2014-07-15 12:00`."""
    text = text.strip()
    try:
        if clock.calendar:
            time = float(clock.calendar.seconds(np.datetime64(text.replace(" ", "T"), "us")))
        elif (match := _TIME.fullmatch(text)) and match[5] in _UNITS:
            time = 3600 * int(match[2] or 0) + 60 * int(match[3] or 0)
            time = (time + float(match[4]) * _UNITS[match[5]]) * (-1 if match[1] else 1)
        else:
            time = math.nan
    except ValueError:
        time = math.nan
    if not math.isfinite(time):
        example = "2014-07-15 12:00" if clock.calendar else "90, 250 ms or 1:30.5"
        raise InputError(f"Type a time such as {example}, or two with .. between them.")
    return time
