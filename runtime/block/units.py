"""Durations and frequencies that are written with a unit: `10 ms`, `160 samples`, `2.4 MHz`."""

import contextlib
import math
import re
from dataclasses import dataclass
from decimal import Decimal

from ..errors import BlockError
from .calendar import DAY, MONTH, YEAR

SAMPLES, SECONDS, HERTZ = "samples", "s", "Hz"

# Each spelling's base unit and size. Decimals keep `2.4 MHz` exactly equal to 2.4e6.
_UNITS = {
    **dict.fromkeys(("samples", "sample", "taps"), (SAMPLES, "1")),
    **dict.fromkeys(("us", "µs", "μs"), (SECONDS, "1e-6")),
    "ns": (SECONDS, "1e-9"),
    "ms": (SECONDS, "1e-3"),
    "s": (SECONDS, "1"),
    "min": (SECONDS, "60"),
    **dict.fromkeys(("h", "hour", "hours"), (SECONDS, "3600")),
    **dict.fromkeys(("d", "day", "days"), (SECONDS, str(DAY))),
    **dict.fromkeys(("week", "weeks"), (SECONDS, str(7 * DAY))),
    **dict.fromkeys(("month", "months"), (SECONDS, str(MONTH))),
    **dict.fromkeys(("year", "years"), (SECONDS, str(YEAR))),
    "mHz": (HERTZ, "1e-3"),
    "Hz": (HERTZ, "1"),
    "kHz": (HERTZ, "1e3"),
    "MHz": (HERTZ, "1e6"),
    "GHz": (HERTZ, "1e9"),
}
_TIMES = "ns, us, ms, s, min, h, days, weeks, months or years"
_ADVICE = {
    SAMPLES: f"a duration: write samples, {_TIMES}",
    SECONDS: f"a duration: write samples, {_TIMES}",
    HERTZ: "a frequency: write mHz, Hz, kHz, MHz or GHz",
}
# A number and a word. The word is not j, which makes an imaginary number.
_QUANTITY = re.compile(
    r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)\s*(?![jJ]\s*$)([^\W\d_]+)\s*"
)


@dataclass(frozen=True, repr=False)
class Duration:
    """A time that is given in seconds for a parameter in samples, or the reverse.

    It waits in this form until the block is set up, and the sample rate is known.
    """

    amount: float
    unit: str

    def __str__(self) -> str:
        return f"{self.amount!r} {self.unit}".replace(".0 ", " ")

    def __repr__(self) -> str:
        return repr(str(self))

    def converted(self, rate: float) -> float:
        """Seconds as samples, or samples as seconds."""
        return self.amount * rate if self.unit == SECONDS else self.amount / rate


def has_unit(text: object) -> bool:
    """Whether a value is a number followed by a word, which may be a mistyped unit."""
    return isinstance(text, str) and bool(_QUANTITY.fullmatch(text))


def base_unit(unit: str) -> str | None:
    """What a parameter with this declared unit counts, if users may write it with units."""
    return _UNITS[unit][0] if unit in (SAMPLES, "taps", SECONDS, HERTZ) else None


def convert(text: str, wanted: str) -> float | Duration:
    """The quantity in a base unit, or a `Duration` where that takes a sample rate."""
    match = _QUANTITY.fullmatch(text)
    assert match
    base, size = _UNITS.get(match[2], (None, "0"))
    if base is None or (base == HERTZ) != (wanted == HERTZ):
        raise BlockError(f"cannot be in {match[2]!r:.40}. It is {_ADVICE[wanted]}.")
    amount = float(Decimal(match[1]) * Decimal(size))
    return amount if base == wanted else Duration(amount, base)


def hertz_in(text: str) -> float | None:
    """The frequency that a text spells; None if it is anything else."""
    with contextlib.suppress(BlockError):
        if has_unit(text) and isinstance(amount := convert(text, HERTZ), float):
            return amount
    return None


def ends_in_seconds(span: str) -> tuple[float, float]:
    """The ends of a span such as `1.5..2`, `..90 s` or `10..20 ms`, whose unit serves for both.

    Raises `ValueError` for other text.
    """
    start, stop = (end.strip() for end in span.split(".."))
    if start and not has_unit(start) and (last := _QUANTITY.fullmatch(stop)):
        start = f"{start} {last[2]}"
    return _seconds(start) if start else -math.inf, _seconds(stop) if stop else math.inf


def _seconds(text: str) -> float:
    amount = convert(text, SECONDS) if has_unit(text) else float(text)
    if isinstance(amount, Duration):
        raise BlockError(f"is a span of time: write its ends in {_TIMES}.")
    return amount
