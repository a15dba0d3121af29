"""A chart's scales, and the box in which the mouse zooms and pans."""

import html
from typing import Any

import pyqtgraph as pg
from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QFontMetrics

from corrflow.runtime.block.calendar import Calendar
from corrflow.runtime.plotting.dates import date_ticks

from .. import theme
from ..wording import number

_PREFIXES = ("G", 1e9), ("M", 1e6), ("k", 1e3)
_DATE_PIXELS = 120  # the room for a label such as 2014-07-15 12:00:30


class Axis(pg.AxisItem):  # type: ignore[misc]
    def __init__(self, side: str, title: str, log: bool):
        self.title = ""
        super().__init__(side)
        self.title = title
        colours = theme.current()
        self.enableAutoSIPrefix(False)  # the unit is in the title
        self.setStyle(tickFont=theme.font(10), tickLength=3, maxTickLevel=1, maxTextLevel=1)
        self.setPen(colours.border)
        self.setTextPen(colours.muted)
        self.setLogMode(log)
        if title:
            self.setLabel(html.escape(title), color=colours.muted, **{"font-size": "10px"})
        self.setTickDensity(0.6 if side == "bottom" else 0.8)

    def resizeEvent(self, event: Any = None) -> None:
        """A title that is longer than its axis keeps its unit."""
        if self.title.strip() and self.orientation == "left" and self.label:
            metrics, words = QFontMetrics(theme.font(10)), self.title.split()
            while words[1:] and metrics.horizontalAdvance(" ".join(words)) > self.height() + 8:
                if words[0].startswith("("):
                    break
                del words[0]
            text = " ".join(words)
            self.labelText = html.escape(text[1:-1] if text[0] + text[-1] == "()" else text)
            self.label.setHtml(self.labelString())
        super().resizeEvent(event)

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> Any:
        for prefix, size in _PREFIXES:
            if not self.logMode and spacing >= size:
                return [f"{value / size:.9g}{prefix}" if value else "0" for value in values]
        return super().tickStrings(values, scale, spacing)

    def logTickStrings(self, values: list[float], *_: Any) -> list[str]:
        return [_short(10**value) if abs(value) < 300 else "" for value in values]


class DateAxis(Axis):
    """A bottom axis whose values are seconds on a source's clock, and whose ticks are dates."""

    def __init__(self, title: str, calendar: Calendar):
        self.calendar = calendar
        self._labels: dict[float, str] = {}
        super().__init__("bottom", title, log=False)

    def tickValues(self, minVal: float, maxVal: float, size: float) -> Any:
        self._labels = date_ticks(self.calendar, minVal, maxVal, int(size / _DATE_PIXELS))
        return [(maxVal - minVal, list(self._labels))]

    def tickStrings(self, values: list[float], scale: float, spacing: float) -> Any:
        return [self._labels[value] for value in values]


def _short(value: float) -> str:
    prefix, size = next((each for each in _PREFIXES if each[1] <= value < 1e12), ("", 1))
    return number(value / size, 3) + prefix


class Box(pg.ViewBox):  # type: ignore[misc]
    """The wheel zooms along x, or with Ctrl along y. Dragging pans, or with Shift marks a span."""

    spanned = pyqtSignal(float, float, bool)

    def __init__(self, square: bool):
        super().__init__(enableMenu=False, lockAspect=square, defaultPadding=0)
        self.square = square
        self.spanning = False
        self.free = [False, False]
        """The axes that the user has taken over."""
        self.disableAutoRange()

    def _take(self, axis: int | None) -> None:
        self.free = [self.free[each] or axis in (each, None) or self.square for each in (0, 1)]

    def wheelEvent(self, event: Any, axis: int | None = None) -> None:
        if axis is None and not self.square:
            axis = int(bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier))
        self._take(axis)
        super().wheelEvent(event, axis)

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        left = event.button() == Qt.MouseButton.LeftButton
        if left and (self.spanning or event.modifiers() & Qt.KeyboardModifier.ShiftModifier):
            event.accept()
            ends = (
                self.mapSceneToView(p).x() for p in (event.buttonDownScenePos(), event.scenePos())
            )
            self.spanned.emit(*sorted(ends), event.isFinish())
            return
        if axis is None and left and not self.free[1] and not self.square:
            axis = 0
        self._take(axis)
        super().mouseDragEvent(event, axis)
