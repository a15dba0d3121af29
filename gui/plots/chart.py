"""A panel's layers on their axes, with a cursor and a span."""

import math
from collections.abc import Iterable
from typing import Any

import pyqtgraph as pg
from PyQt6.QtCore import QPointF, QSignalBlocker, Qt, pyqtSignal
from PyQt6.QtGui import QPainter

from corrflow.runtime.plotting.panels import Image, Panel, Points, Table

from .. import theme
from ..engine.messages import Clock
from ..times import spelt
from ..wording import number
from .axes import Axis, Box, DateAxis
from .layers import Drawn, DrawnImage, Range, colour_map, drawn
from .overlay import own_layers


def structure(panel: Panel) -> object:
    """What must stay the same for a chart to take a panel's data in place."""
    layers = [(type(a), getattr(a, "label", ""), getattr(a, "marker", "")) for a in panel.layers]
    scales = panel.log_x, panel.log_y, panel.square, panel.calendar
    return layers, panel.x_label, panel.y_label, scales


def colours(panel: Panel) -> list[str]:
    series, own = theme.current().series, own_layers(panel)
    earlier = [theme.current().muted] * (len(panel.layers) - own)
    return [series[index % len(series)] for index in range(own)] + earlier


class Chart(pg.GraphicsView):  # type: ignore[misc]
    pointed = pyqtSignal(str)
    """The values under the cursor, or the span's."""
    span_marked = pyqtSignal(float, float)

    def __init__(self, panel: Panel):
        super().__init__(background=theme.current().surface)
        self.panel, self.box = panel, Box(panel.square)
        self._drawing = False
        axes = {
            "bottom": DateAxis(panel.x_label, panel.calendar)
            if panel.calendar
            else Axis("bottom", panel.x_label, panel.log_x),
            "left": Axis("left", panel.y_label, panel.log_y),
        }
        axes["left"].setWidth(58 if panel.y_label else 44)
        axes["bottom"].setHeight(31 if panel.x_label else 18)
        self.plot = pg.PlotItem(viewBox=self.box, axisItems=axes, enableMenu=False)
        self.plot.hideButtons()
        self.setCentralItem(self.plot)
        self.setRenderHint(QPainter.RenderHint.TextAntialiasing)
        self.layers: list[Drawn] = [
            drawn(layer, colour)
            for layer, colour in zip(panel.layers, colours(panel), strict=True)
            if not isinstance(layer, Table)
        ]
        for earlier in self.layers[own_layers(panel) :]:
            earlier.item.setZValue(-1)
        self.bar = self._colour_bar()
        muted, accent = theme.current().muted, theme.current().accent
        self.hair = pg.InfiniteLine(pen=pg.mkPen(muted, style=Qt.PenStyle.DashLine))
        self.region = pg.LinearRegionItem(brush=theme.faded(accent, 0.18), pen=pg.mkPen(accent))
        for item in *(layer.item for layer in self.layers), self.hair, self.region:
            self.box.addItem(item, ignoreBounds=True)
        self.hair.hide()
        self.region.hide()
        self.take(panel)
        self.box.sigXRangeChanged.connect(self._redraw)
        self.box.sigResized.connect(self._redraw)
        self.box.spanned.connect(self._span)
        self.region.sigRegionChangeFinished.connect(self._span_adjusted)
        self.scene().sigMouseMoved.connect(self._point)

    def _colour_bar(self) -> Any:
        for layer in self.panel.layers:
            if isinstance(layer, Image):
                bar = pg.ColorBarItem(colorMap=colour_map(), interactive=False, width=8)
                bar.axis.setStyle(tickFont=theme.font(10))
                bar.axis.setTextPen(theme.current().muted)
                bar.axis.setPen(theme.current().border)
                bar.axis.setWidth(40)
                bar.getAxis("left").setWidth(6)
                self.plot.layout.addItem(bar, 2, 5)
                return bar
        return None

    def take(self, panel: Panel, streaming: bool = False) -> None:
        self.panel, self.streaming = panel, streaming
        for target, layer in zip(self.layers, panel.layers, strict=False):
            target.take(layer, panel)
            if isinstance(target, DrawnImage):
                target.levels = self._steady(self.bar.levels(), target.levels)
                if target.levels != self.bar.levels():
                    self.bar.setLevels(target.levels)
        self._redraw()

    def _steady(self, old: Range, new: Range) -> Range:
        """While data streams in, a scale moves only when it must: that is calmer, and cheaper."""
        if not self.streaming:
            return new
        fits = old[0] <= new[0] and new[1] <= old[1] and new[1] - new[0] > 0.7 * (old[1] - old[0])
        return (old[0], old[1]) if fits else _union([new], 0.05)

    def reset(self) -> None:
        self.box.free = [False, False]
        self.region.hide()
        self._redraw()

    def zoom_to(self, left: float, right: float) -> None:
        self.box.free[0] = True
        self.region.hide()
        self.box.setXRange(left, right)

    def visible(self) -> Range:
        """The range of x, in the data's own units."""
        left, right = self.box.viewRange()[0]
        return self._value(left, self.panel.log_x), self._value(right, self.panel.log_x)

    def _redraw(self) -> None:
        if self._drawing:
            return
        self._drawing, panel, box = True, self.panel, self.box
        only_points = all(isinstance(layer, Points) for layer in panel.layers)
        margin = 0.04 if (panel.square or only_points) and not self.bar else 0
        across = _union((layer.x_extent for layer in self.layers), margin)
        left, right = box.viewRange()[0] if box.free[0] else across
        columns = max(round(box.width() * self.devicePixelRatioF()), 100)
        heights = [layer.show(left, right, columns) for layer in self.layers]
        upright = _union(heights, 0 if self.bar else 0.06)
        if not self.bar:
            upright = self._steady(box.viewRange()[1], upright)
        if panel.y_range and not panel.log_y:
            upright = panel.y_range
        elif panel.y_range and min(panel.y_range) > 0:
            upright = math.log10(panel.y_range[0]), math.log10(panel.y_range[1])
        if not all(box.free):
            box.setRange(xRange=(left, right), yRange=None if box.free[1] else upright, padding=0)
        box.prepareForPaint()  # left to the paint, it would ask for a second one
        self._drawing = False

    @staticmethod
    def _value(position: float, log: bool) -> float:
        return float(10 ** min(position, 300)) if log else position

    def _point(self, position: QPointF) -> None:
        inside = self.box.sceneBoundingRect().contains(position)
        self.hair.setVisible(inside)
        if self.region.isVisible() or not inside:
            return
        at, panel = self.box.mapSceneToView(position), self.panel
        self.hair.setPos(at.x())
        values = [v for layer in self.layers if (v := layer.value_at(at.x(), at.y())) is not None]
        values = [at.y(), *values] if self.bar or not values else values[:4]
        heights = ", ".join(f"{self._value(value, panel.log_y):.5g}" for value in values)
        self.pointed.emit(f"{self._spelt(at.x())}:  {heights}")

    def _spelt(self, x: float) -> str:
        """A place on the x axis. A date has as much detail as a pixel has."""
        if not self.panel.calendar:
            return number(self._value(x, self.panel.log_x), 7)
        left, right = self.visible()
        return spelt(Clock(calendar=self.panel.calendar), x, (right - left) / self.width())

    def _span(self, left: float, right: float, finished: bool) -> None:
        with QSignalBlocker(self.region):
            self.region.setRegion((left, right))
        self.region.show()
        start, stop = (self._value(end, self.panel.log_x) for end in (left, right))
        self.pointed.emit(f"{self._spelt(left)} to {self._spelt(right)}, Δ {stop - start:.5g}")
        if finished and right > left:
            self.span_marked.emit(left, right)

    def _span_adjusted(self) -> None:
        left, right = self.region.getRegion()
        self._span(left, right, True)

    def resizeEvent(self, event: Any) -> None:
        """Axes with one scale take their image's shape, or else stay nearly square."""
        super().resizeEvent(event)
        if not (plot := getattr(self, "plot", None)):
            return
        plot.layout.setContentsMargins(0, 6, 8, 2)
        if self.panel.square:
            plot.layout.activate()
            width, height, aspect = self.box.width(), self.box.height(), self._aspect()
            across, down = max(width - aspect * height, 0) / 2, max(height - width / aspect, 0) / 2
            plot.layout.setContentsMargins(across, 6 + down, 8 + across, 2 + down)

    def _aspect(self) -> float:
        for layer in self.panel.layers:
            if isinstance(layer, Image):
                (left, right), (bottom, top) = layer.x_range, layer.y_range
                return abs((right - left) or 1) / abs((top - bottom) or 1)
        return 1.2

    def leaveEvent(self, event: Any) -> None:
        super().leaveEvent(event)
        self.hair.hide()
        if not self.region.isVisible():
            self.pointed.emit("")

    def mouseDoubleClickEvent(self, event: Any) -> None:
        self.reset()


def _union(ranges: Iterable[Range | None], margin: float) -> Range:
    ends = [end for each in ranges if each for end in each] or [0, 1]
    low, high = min(ends), max(ends)
    room = (high - low) * margin if high > low else abs(low) / 10 or 1
    return low - room, high + room
