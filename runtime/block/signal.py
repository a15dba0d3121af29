"""What travels on a wire, apart from the numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .calendar import DAY, MONTH, YEAR, Calendar


class Axis(NamedTuple):
    """One axis of a signal's items: channels with names, or a scale such as lag or frequency."""

    name: str
    values: Sequence[float] | Sequence[str] = ()
    unit: str = ""


@dataclass(frozen=True)
class Signal:
    """The type of a wire. A structured `dtype` means events."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...] = ()
    """The shape of one item: () for samples, (channels,), or (rows, columns)."""
    rate: float | None = None
    """Items per second, if the source knows."""
    start: float = 0.0
    """When item 0 lies on the source's clock: in seconds, or without a rate in its samples."""
    length: int | None = None
    endless: bool = False
    unit: str = ""
    axes: tuple[Axis, ...] = ()
    pace: float = 1.0
    """Items per item of the source: what stands in for an unknown rate."""
    sources: frozenset[str] = frozenset()
    searched: tuple[float, float] | None = None
    """For events: the times between which they were looked for, if that is known."""
    calendar: Calendar | None = None
    """The dates that its times stand for, if the source knows."""

    @property
    def is_events(self) -> bool:
        return self.dtype.names is not None

    @property
    def period(self) -> float:
        """The time from one item to the next, in the unit of `start`."""
        return 1 / (self.rate or self.pace)

    @property
    def channel_names(self) -> list[str]:
        named = self.axes[0].values if self.axes else ()
        return [str(name) for name in named or range(self.shape[0] if self.shape else 1)]

    def __str__(self) -> str:
        if self.is_events:
            return "events"
        items = f"{kind_of(self.dtype)} samples"
        if len(self.shape) == 1:
            items = f"{self.shape[0]} channel{'s' * (self.shape[0] != 1)} of {items}"
        elif self.shape:
            items = f"{kind_of(self.dtype)} {'×'.join(map(str, self.shape))} matrices"
        if self.rate and self.calendar and self.rate < 1:
            return f"{items} every {_time_step(self.period)}"
        return f"{items} at {hertz(self.rate)}" if self.rate else items


def kind_of(dtype: np.dtype[Any]) -> str:
    kinds = {"f": "real", "c": "complex", "i": "integer", "u": "integer", "b": "boolean"}
    return "events" if dtype.names else kinds[dtype.kind]


def _time_step(seconds: float) -> str:
    """The time between samples, in the largest unit of which it is a whole number."""
    units = ("year", YEAR), ("month", MONTH), ("day", DAY), ("hour", 3600), ("minute", 60)
    for unit, size in units:
        if math.isclose(count := round(seconds / size), seconds / size):
            return unit if count == 1 else f"{count} {unit}s"
    return f"{seconds:.9g} s"


def hertz(rate: float) -> str:
    for prefix, size in ("G", 1e9), ("M", 1e6), ("k", 1e3):
        if rate >= size:
            return f"{rate / size:.9g} {prefix}Hz"
    return f"{rate:.9g} Hz"
