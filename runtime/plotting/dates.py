"""The ticks of a time axis that shows dates. Both renderers use these."""

import datetime

import numpy as np

from ..block.calendar import Calendar, as_text

# The dates that Python's datetime, and so the locator, can hold with room for a further tick.
_EARLIEST, _LATEST = np.datetime64("0001-01-02", "us"), np.datetime64("9000-01-01", "us")
_SHORTEST = 1e-3
"""Seconds. In a shorter view the locator's floating-point days are too coarse."""


def date_ticks(calendar: Calendar, left: float, right: float, most: int) -> dict[float, str]:
    """The labels of at most `most` round dates between two times, by their time on the clock."""
    from matplotlib import dates  # slow to import, and the editor seldom needs it

    left, right = np.clip([left, right], *calendar.seconds([_EARLIEST, _LATEST]))
    if not right - left > _SHORTEST:
        return {}
    first, last = (
        date.item().replace(tzinfo=datetime.UTC) for date in calendar.dates([left, right])
    )
    days = dates.AutoDateLocator(minticks=2, maxticks=max(most, 5)).tick_values(first, last)
    naive = [
        date.replace(tzinfo=None) for date in dates.num2date(days[days > dates.date2num(_EARLIEST)])
    ]
    # To the nearest 100 µs, which hides the rounding of the locator's days.
    ticks = np.array(naive, "M8[us]") + np.timedelta64(50, "us")
    ticks = ticks.astype("M8[100us]").astype("M8[us]")
    times = calendar.seconds(ticks)
    inside = np.flatnonzero((left <= times) & (times <= right))
    shown = inside[:: max(-(-len(inside) // max(most, 1)), 1)]
    return dict(zip(times[shown].tolist(), as_text(ticks[shown]).tolist(), strict=True))
