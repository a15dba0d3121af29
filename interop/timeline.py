"""An index as a signal's clock: the rate and start that it gives, and the labels of results."""

import contextlib
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Calendar, Signal
from corrflow.runtime.block.calendar import MONTH

_TIME_NAME = re.compile(r"(?:t|time|seconds)(?:[ _]*[(\[_ ](\w+)[)\]]?)?", re.IGNORECASE)
_JITTER = 0.25  # of a step. A stamp further from its place could belong to a lost sample.
_WHOLE = 1e-6  # of a sample: the rounding of times that are meant to fall on samples


@dataclass(frozen=True)
class Timeline:
    """The labels of an input's samples, and the clock that they stand for.

    Where they are no evenly spaced times, they are only labels, and time counts from sample 0.
    """

    index: Any
    rate: float | None = None
    start: float = 0.0
    calendar: Calendar | None = None
    is_clock: bool = False
    """The labels are the clock's times, so that times between and beyond them have labels too."""
    is_uneven: bool = False
    """The labels are times, but with gaps or out of order."""

    @classmethod
    def of(cls, index: Any, rate: float | None) -> "Timeline":
        """The timeline of an index. A `rate` that the caller gives goes before the index's own."""
        if not _holds_times(index) or len(index) < 2:
            return cls(index, rate)
        found = None if index.hasnans else _clock_of(index)
        if found and (rate is None or math.isclose(rate, found[0], rel_tol=1e-6)):
            return cls(index, rate or found[0], *found[1:], is_clock=True)
        return cls(index, rate, is_uneven=rate is None)

    @classmethod
    def through(cls, times: Any, before: float, rate: float | None) -> "Timeline":
        """The clock for an index of events' times, which starts `before` seconds ahead of them."""
        if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
            return cls(times[:0].rename("time"), rate, is_clock=True)
        in_utc = getattr(times, "tz", None) is not None
        first = _dates(times, in_utc=in_utc)[0] if len(times) else np.datetime64(0, "s")
        epoch = Calendar(first.astype("M8[us]")).dates([-before])[0]
        return cls(times[:0], rate, 0.0, Calendar(epoch, utc=in_utc), is_clock=True)

    @property
    def timing(self) -> dict[str, Any]:
        """The fields of a `Signal` on this clock."""
        return {"rate": self.rate, "start": self.start, "calendar": self.calendar}

    def index_for(self, signal: Signal, count: int) -> Any:
        """The labels of an output's items: the input's own, wherever they fall on its samples."""
        first, stride = self._positions(signal.start), signal.period * (self.rate or 1)
        last = first + (count - 1) * stride
        on_samples = all(abs(each - round(each)) < _WHOLE for each in (first, stride, last))
        if on_samples and round(stride) and 0 <= round(first) <= round(last) < len(self.index):
            return self.index[round(first) : round(last) + 1 : round(stride)]
        times = signal.start + np.arange(count) * signal.period
        if self.is_clock:
            return self._on_clock(times)
        positions = self._positions(times)
        if isinstance(self.index, pd.RangeIndex):
            positions = self.index.start + positions * self.index.step
        return pd.Index(np.rint(positions).astype(int) if on_samples else positions, name="sample")

    def labels_at(self, times: NDArray[Any]) -> Any:
        """The times of events in the index's own terms. An index of no times leaves them alone."""
        if not _holds_times(self.index):
            return times
        if not len(self.index):
            return self._on_clock(times) if self.is_clock else times
        positions = self._positions(times)
        nearest = np.rint(positions).clip(0, len(self.index) - 1).astype(int)
        if self.is_clock and (abs(positions - nearest) > _WHOLE).any():
            return self._on_clock(times)
        return self.index[nearest]

    def seconds_of(self, labels: Any) -> NDArray[Any]:
        """The times on the clock of labels such as `labels_at` gives."""
        given = pd.Index(labels)
        if _holds_times(self.index) and not self.is_clock:
            return np.asarray(self.index.searchsorted(given) / (self.rate or 1))
        if isinstance(given, pd.TimedeltaIndex):
            return np.asarray(given.total_seconds())
        if given.dtype.kind in "iuf" or not len(given):
            return np.asarray(np.asarray(given, float) * (_seconds_per_label(self.index) or 1))
        if not (self.calendar and isinstance(given, pd.DatetimeIndex | pd.PeriodIndex)):
            wanted = "dates or seconds" if self.calendar else "seconds, as its signal has no dates"
            raise BlockError(f"the times of its events must be {wanted}, not {given.dtype}.")
        return self.calendar.seconds(_dates(given, in_utc=self.calendar.utc))

    def _positions(self, times: Any) -> Any:
        return (times - self.start) * (self.rate or 1)

    def _on_clock(self, times: NDArray[Any]) -> Any:
        index = self.index
        if isinstance(index, pd.TimedeltaIndex):
            return pd.to_timedelta(times, "s").rename(index.name)
        if not self.calendar:
            return pd.Index(times / (_seconds_per_label(index) or 1), name=index.name)
        dates = pd.DatetimeIndex(self.calendar.dates(times), name=index.name)
        if isinstance(index, pd.PeriodIndex):
            return dates.to_period(index.freq)
        if self.calendar.utc:
            return dates.tz_localize("UTC").tz_convert(index.tz)
        # Of an hour that the clocks repeat it takes the first; one that they skip moves on.
        earlier = np.ones(len(dates), bool)
        return dates.tz_localize(index.tz, ambiguous=earlier, nonexistent="shift_forward")


def _holds_times(index: Any) -> bool:
    is_timed = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex)
    return is_timed or _seconds_per_label(index) is not None


def _seconds_per_label(index: Any) -> float | None:
    """Plain numbers are times only under a name that says so, such as `t` or `Time (ms)`."""
    if index.dtype.kind in "fiu" and (named := _TIME_NAME.fullmatch(str(index.name))):
        with contextlib.suppress(ValueError):
            return float(pd.Timedelta(1, named[1] or "s") / pd.Timedelta(1, "s"))
    return None


def _dates(index: Any, *, in_utc: bool) -> NDArray[Any]:
    dates = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if dates.tz is not None:
        dates = dates.tz_convert(None) if in_utc else dates.tz_localize(None)
    return np.asarray(dates)


def _clock_of(index: Any) -> tuple[float, float, Calendar | None] | None:
    """The rate, start and calendar of evenly spaced times; None for others."""
    if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        size = _seconds_per_label(index)
        seconds = np.asarray(index * size if size else index / pd.Timedelta(1, "s"))
        rate = _rate_of(seconds - seconds[0])
        return (rate, float(seconds[0]), None) if rate else None
    local = _dates(index, in_utc=False)
    if monthly := _monthly(local):
        return monthly
    # Hours are even in UTC, and days on the local clock, also when that changes for the summer.
    in_utc = getattr(index, "tz", None) is not None and local[1] - local[0] < np.timedelta64(
        23, "h"
    )
    dates = _dates(index, in_utc=True) if in_utc else local
    rate = _rate_of((dates - dates[0]) / np.timedelta64(1, "s"))
    return (rate, 0.0, Calendar(dates[0].astype("M8[us]"), utc=in_utc)) if rate else None


def _monthly(dates: NDArray[Any]) -> tuple[float, float, Calendar] | None:
    """The clock of dates that lie a whole number of months apart."""
    if dates[1] - dates[0] < np.timedelta64(28, "D"):
        return None
    months = dates.astype("M8[M]")
    step = int((months[1] - months[0]).astype(int))
    latest_day = int((dates.astype("M8[D]") - months).astype(int).max()) + 1
    for day in (31, latest_day) if step else ():
        calendar = Calendar(dates[0].astype("M8[us]"), day)
        if (calendar.dates(np.arange(len(dates)) * step * MONTH) == dates).all():
            return 1 / (step * MONTH), 0.0, calendar
    return None


def _rate_of(elapsed: NDArray[Any]) -> float | None:
    """The roundest rate that fits stamps which begin at 0, if they are evenly spaced."""
    steps = len(elapsed) - 1
    step = float(elapsed[-1]) / steps
    error = float(abs(elapsed - np.arange(steps + 1) * step).max())
    if not error < _JITTER * step:
        return None
    slack = max(2 * error / steps, 1e-14 * step)
    for digits in range(12):
        for rate in float(f"{1 / step:.{digits}e}"), 1 / float(f"{step:.{digits}e}"):
            if abs(1 / rate - step) <= slack:
                return rate
    return 1 / step
