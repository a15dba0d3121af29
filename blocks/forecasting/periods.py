"""The `season` parameter, and the periods that a calendar suggests."""

from typing import Annotated

from corrflow.runtime import Auto, BlockError, Param, Signal
from corrflow.runtime.block.calendar import DAY, YEAR

LONGEST_SEASON = 100_000

Season = Annotated[
    int | tuple[int, ...] | Auto,
    Param(
        "Period with which the series repeats, or several such as [24, 168]; 1 for none",
        unit="samples",
        ge=1,
        le=LONGEST_SEASON,
    ),
]


def given_seasons(season: int | tuple[int, ...]) -> list[int]:
    """Return the periods that the parameter names, in rising order."""
    periods = season if isinstance(season, tuple) else (season,)
    if not all(1 <= period <= LONGEST_SEASON for period in periods):
        raise BlockError(f"each period must be from 1 to {LONGEST_SEASON:,}.", parameter="season")
    return sorted({*periods} - {1})


def as_parameter(seasons: list[int]) -> int | list[int]:
    """Return periods as a user would give them, for a report."""
    return seasons if len(seasons) > 1 else max(seasons, default=1)


def calendar_periods(signal: Signal) -> list[int]:
    """Return the samples in an hour, a day, a week and a year, if the signal has dates."""
    if not signal.calendar:
        return []
    periods = (round(span / signal.period) for span in (DAY / 24, DAY, 7 * DAY, YEAR))
    return [period for period in periods if period > 1]
