"""What all tracks share: the times in view, the cursor, the playhead and the marked span."""

import math
from typing import Any, TypeGuard

from PyQt6.QtCore import QObject, pyqtSignal

from ..engine.messages import Clock
from ..times import spelt

Range = tuple[float, float]
GUTTER = 136
"""The pixels to the left of the time axis, for the lanes' names and readouts."""
_FEWEST_SAMPLES = 4  # in view, at the closest zoom


class View(QObject):
    moved = pyqtSignal()
    """The times in view have changed."""
    pointed = pyqtSignal()
    """The cursor or the playhead has moved."""
    marked = pyqtSignal()
    """The span has been marked or cleared, or another lane has been chosen."""
    sought = pyqtSignal(float)
    """The user has put the playhead somewhere."""

    def __init__(self) -> None:
        super().__init__()
        self.clock = Clock()
        self.extent: Range = (0.0, 1.0)
        self.left, self.right = self.extent
        self.period = 1e-3
        """The time between the closest samples of any track."""
        self.pixels = 100
        self.density = 1.0
        """The screen's own pixels in each of those."""
        self.taken = False
        """The user has chosen the view, so that a new run leaves it."""
        self.everything = False
        """All is to be shown, also the values beyond a plot's `limit`."""
        self.cursor: float | None = None
        self.playhead: float | None = None
        self.span: Range | None = None
        self.spanning = False
        """A plain drag marks a span."""
        self.lane: tuple[str, int] = ("", 0)
        """The track and the channel that were last clicked."""

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def columns(self) -> int:
        return math.ceil(self.pixels * self.density)

    @property
    def pointed_time(self) -> float | None:
        """The time under the cursor, or else that of the playhead."""
        return self.playhead if self.cursor is None else self.cursor

    def shows(self, time: float | None) -> TypeGuard[float]:
        return time is not None and self.left <= time <= self.right

    def among(self, times: Any) -> Any:
        """Return which of some times are in view."""
        return (times >= self.left) & (times <= self.right)

    def x(self, time: Any) -> Any:
        return GUTTER + (time - self.left) * (self.pixels / self.width)

    def time(self, x: float) -> float:
        return self.left + (x - GUTTER) * self.width / self.pixels

    def spelt(self, time: float) -> str:
        return spelt(self.clock, time, max(self.width / self.pixels, self.period / 2))

    def fit(self, extent: Range, period: float, first: Range) -> None:
        """Take new data. Until the user chooses a view, it is the part `first`."""
        self.period = period
        self.extent = extent[0], max(extent[1], extent[0] + period)
        if self.everything or not self.taken:
            left, right = max(first[0], self.extent[0]), min(first[1], self.extent[1])
            self._set(*(self.extent if self.everything or right <= left else (left, right)))
        else:
            self._set(self.left, self.right)

    def _set(self, left: float, right: float) -> None:
        """The mouse stays where it is, so the cursor comes to point at another time."""
        (start, end), x = self.extent, None if self.cursor is None else self.x(self.cursor)
        width = min(max(right - left, _FEWEST_SAMPLES * self.period), end - start)
        self.left = min(max((left + right - width) / 2, start), end - width)
        self.right = self.left + width
        self.cursor = None if x is None else self.time(x)
        self.moved.emit()

    def show(self, left: float, right: float) -> None:
        self.taken, self.everything = True, False
        self._set(left, right)

    def show_all(self) -> None:
        self.everything = True
        self._set(*self.extent)

    def pan(self, shift: float) -> None:
        self.show(self.left + shift, self.right + shift)

    def zoom(self, factor: float, about: float | None = None) -> None:
        """Make the view `factor` times as wide, while the time `about` stays in its place."""
        about = (self.left + self.right) / 2 if about is None else about
        factor = max(factor, _FEWEST_SAMPLES * self.period / self.width)
        self.show(about - (about - self.left) * factor, about + (self.right - about) * factor)

    def centre(self, time: float, widest: float = float("inf")) -> None:
        half = min(self.width, widest) / 2
        self.show(time - half, time + half)

    def point(self, time: float | None) -> None:
        self.cursor = time
        self.pointed.emit()

    def place(self, time: float | None) -> None:
        self.playhead = time
        self.pointed.emit()

    def seek(self, time: float) -> None:
        self.place(time)
        self.sought.emit(time)

    def mark(self, span: Range | None, *, finished: bool = True) -> None:
        if span:
            left, right = max(min(span), self.extent[0]), min(max(span), self.extent[1])
            span = (left, right) if right > left else None
        self.span = span
        self.pointed.emit()
        if finished:
            self.spanning = False
            self.marked.emit()

    def choose(self, track: str, channel: int) -> None:
        if self.lane != (track, channel):
            self.lane = track, channel
            self.pointed.emit()
            self.marked.emit()
