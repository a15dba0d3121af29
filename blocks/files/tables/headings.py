"""The words above a column: its name, its unit, and what they say about its role."""

import re
import unicodedata

TIME = re.compile(
    r"(?:(?:elapsed|rel\w*|sample) ?_?)?(?:time ?_?(?:stamp)?s?|zeit|temps|tiempo)|date ?[_/]?time"
    r"|x-axis|x_value|sec(?:ond)?s?|millis(?:ec\w*)?|micros(?:econds)?|in [mun]?s",
    re.IGNORECASE,
)
"""Names of a column that is time, whatever it holds."""
MAYBE_TIME = re.compile(
    r"[tx]|t[_ ]?\d+|ts|[mun]?s|minutes?|hours?|days?|utc"
    r"|.*(?:time|stamp|date|datum|zeit|elapsed|epoch|clock|unix).*",
    re.IGNORECASE,
)
"""Names of a column that is time if it rises. `Reaction time` is a channel."""
COUNTER = re.compile(
    r"#|(?-i:[ni])|id|n[or]\.?|num(?:ber)?|i(?:nde|d)?x|n?seq\w*|counter|cnt|unnamed: 0|rn"
    r"|(?:samples?|rec(?:ord)?|row|line|scan|frame|packet|pkt|reading|point|obs\w*|measurement)"
    r"[ _.]?(?:#|n[our]\w*\.?|n|i(?:nde|d)?x|id|count(?:er)?)?",
    re.IGNORECASE,
)
"""Names of a column that counts rows if it rises in whole numbers."""
SECONDS = {"d": 86400.0, "day": 86400.0, "h": 3600.0, "hr": 3600.0, "hour": 3600.0}
SECONDS |= {"min": 60.0, "minute": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "μs": 1e-6}
SECONDS |= {"ns": 1e-9, "ps": 1e-12, "msec": 1e-3, "usec": 1e-6, "μsec": 1e-6, "nsec": 1e-9}
SECONDS |= {"milli": 1e-3, "millisec": 1e-3, "millisecond": 1e-3}
SECONDS |= {"micro": 1e-6, "microsecond": 1e-6, "nanosecond": 1e-9}

_UNIT = re.compile(
    r"[(\[].*[)\]]|[pnuµμmckMG]?(?:[sVAWgmNKT]|Hz|Pa|Ω|bar)(?:/\w+\^?\d?)?|%|-|°\w?|dB\w*|min|h"
    r"|(?i:(?:milli|micro)?volts?|amp(?:ere)?s?|watts?|sec(?:ond)?s?|sequence|counts?|units?"
    r"|deg\w*|rad|rpm|bpm|ppm|mmHg|psi|lux)"
)
_NAME_AND_UNIT = re.compile(
    r"(.*?) *[(\[] *(.*?) *[)\]]|(.+?) *(?:/|,| in ) *(\S+)"
    r"|(t(?=[ _])|.*?(?:time(?:stamp)?|elapsed)|(?:onset|start|end|duration)(?=[ _]))"
    r"[ _]?([a-zµ]{2,}|(?<=[ _])[sh])",
    re.IGNORECASE,
)
# Brackets that hold no unit: a node or a part in SPICE, an axis, or a lead of an ECG.
_ALL_NAME = re.compile(r"[VI][a-z]?\([^)]+\)|.*[(\[](?:[XYZxyz]|I{1,3}|aV[RLF]|V[1-6]|\d+)[)\]]")
_SPICE_UNITS = re.compile(r"[VI]\((?:[kmuµn]?[VA]|[Vv]olts?)\)")
_SYMBOLS = {"volt": "V", "ampere": "A", "amp": "A", "watt": "W", "second": "s", "sec": "s"}


def is_unit(cell: str) -> bool:
    return bool(_UNIT.fullmatch(cell))


def symbol(unit: str) -> str:
    unit = unit[1:-1].strip() if unit[:1] + unit[-1:] in ("()", "[]") else unit
    return "" if unit in ("-", "Value") else _SYMBOLS.get(unit.lower().removesuffix("s"), unit)


def seconds_in(unit: str) -> float | None:
    unit = unit.casefold()  # which also makes one letter of the micro sign and mu
    return SECONDS.get(symbol(unit)) or SECONDS.get(unit.removesuffix("s"))


def name_and_unit(heading: str) -> tuple[str, str]:
    """From `Voltage (mV)`, `U / mV` or `time_ms`."""
    plain = re.sub("[（）［］]", lambda wide: unicodedata.normalize("NFKC", wide[0]), heading)
    if _ALL_NAME.fullmatch(plain) and not _SPICE_UNITS.fullmatch(plain):
        return heading, ""
    if found := _NAME_AND_UNIT.fullmatch(plain):
        name, unit = (part for part in found.groups() if part is not None)
        if found[1] or seconds_in(unit) or (found[3] and is_unit(unit)):
            return name, symbol(unit)
    return heading, ""


def is_time(heading: str) -> bool:
    return bool(TIME.fullmatch(name_and_unit(heading)[0]) or TIME.fullmatch(heading))
