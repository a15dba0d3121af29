"""Calendar time: the dates that a source's clock stands for.

Times on wires and in events are always seconds on the source's clock. A calendar turns them into
dates where they are shown or saved.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

DAY = 86_400
MONTH = 2_629_746
"""The seconds in a mean Gregorian month. A monthly series has a rate of 1 / MONTH."""
YEAR = 12 * MONTH

_MICROSECOND = np.timedelta64(1, "us")
# Far below a second in a month, and far above the rounding of start + n / rate.
_MONTH_ROUNDING = 1e-9

DateUnit = Literal["Y", "M", "D", "m", "s", "ms", "us"]
_UNITS: tuple[tuple[DateUnit, float], ...] = (
    ("Y", YEAR),
    ("M", MONTH),
    ("D", DAY),
    ("m", 60),
    ("s", 1),
    ("ms", 1e-3),
)


@dataclass(frozen=True)
class Calendar:
    """The date at which a source's clock shows 0, and whether it counts whole months.

    >>> monthly = Calendar(np.datetime64("1949-01"), day_of_month=1)
    >>> monthly.text([0, MONTH, 14 * MONTH], period=MONTH).tolist()
    ['1949-01', '1949-02', '1950-03']
    """

    epoch: np.datetime64
    day_of_month: int | None = None
    """For a series in months, quarters or years: the day on which its samples fall, with 31 for
    each month's last. On its clock every month then lasts `MONTH` seconds."""
    utc: bool = False
    """The dates are in UTC, and not local ones of an unknown zone."""

    def dates(self, seconds: ArrayLike) -> NDArray[np.datetime64]:
        """The dates, to the microsecond, of times on the clock."""
        times = np.asarray(seconds, float)
        if self.day_of_month is None:
            return np.asarray(self.epoch + np.rint(times * 1e6).astype("m8[us]"))
        whole = np.floor(times / MONTH + _MONTH_ROUNDING)
        part = times / MONTH - whole
        first, following = self._in_month(whole), self._in_month(whole + 1)
        return np.asarray(first + (following - first) * np.where(part > _MONTH_ROUNDING, part, 0))

    def seconds(self, dates: ArrayLike) -> NDArray[np.float64]:
        """The times on the clock of some dates."""
        given = np.asarray(dates, "M8[us]")
        if self.day_of_month is None:
            return np.asarray((given - self.epoch) / _MICROSECOND / 1e6)
        whole = (given.astype("M8[M]") - self.epoch.astype("M8[M]")).astype(int)
        whole = whole - (given < self._in_month(whole))
        first, following = self._in_month(whole), self._in_month(whole + 1)
        return np.asarray((whole + (given - first) / (following - first)) * MONTH)

    def _in_month(self, months_later: NDArray[Any]) -> NDArray[np.datetime64]:
        """The date of the sample that lies a whole number of months after the epoch."""
        assert self.day_of_month is not None
        month = self.epoch.astype("M8[M]") + months_later.astype("m8[M]")
        day = np.minimum(
            month.astype("M8[D]") + (self.day_of_month - 1), (month + 1).astype("M8[D]") - 1
        )
        time_of_day = self.epoch.astype("M8[us]") - self.epoch.astype("M8[D]")
        return np.asarray(day + time_of_day)

    def text(self, seconds: ArrayLike, period: float = 0.0) -> NDArray[np.str_]:
        """Times as ISO 8601 dates, all with the detail that samples `period` apart need.

        The detail does not depend on the times, so a file that is written in pieces is uniform.
        """
        unit = self._unit(period)
        has_zone = self.utc and unit not in ("Y", "M", "D")
        texts = as_text(self.dates(seconds), unit)
        return np.char.add(texts, "Z") if has_zone else texts

    def _unit(self, period: float) -> DateUnit:
        """The coarsest unit in which the epoch and all steps from it are whole numbers."""
        for unit, size in _UNITS:
            if unit in ("Y", "M") and self.day_of_month != 1:
                continue
            steps = period / (MONTH if self.day_of_month and size < MONTH else size)
            is_whole = steps > 0.5 and abs(steps - round(steps)) < 1e-9 * steps
            if is_whole and self.epoch == self.epoch.astype(f"M8[{unit}]"):
                return unit
        return "us"


def as_text(dates: NDArray[np.datetime64], unit: DateUnit | None = None) -> NDArray[np.str_]:
    """Dates as spreadsheets read them. By default they have the least detail that loses nothing."""
    exact = (unit for unit, _ in _UNITS if (dates == dates.astype(f"M8[{unit}]")).all())
    texts = np.asarray(np.datetime_as_string(dates, unit or next(exact, "us")))
    return np.char.replace(texts, "T", " ") if texts.size else texts
