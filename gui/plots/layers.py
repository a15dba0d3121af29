"""Lines, points and images as pyqtgraph items. Each draws only what is in view."""

import functools
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from corrflow.runtime.plotting.panels import Image, Line, Panel, Points

from .. import theme
from ..outline import Outline, cell_at, extent
from ..widgets import polygon

Range = tuple[float, float]
_MOST_SYMBOLS = 3000
_MOST_PIXELS = 2048
_TICK = QPainterPath(QPointF(0, -0.5))
_TICK.lineTo(0, 0.5)


def _on_axis(values: Any, log: bool) -> NDArray[Any]:
    array = np.asarray(values)
    array = array if array.dtype.kind == "f" else array.astype(float)
    if not log:
        return array
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log10(array))


class Drawn:
    """One layer. Its coordinates are those of the view: on a log axis, logarithms."""

    item: Any
    x_extent: Range | None = None
    y_extent: Range | None = None

    def take(self, layer: Any, panel: Panel) -> None:
        raise NotImplementedError

    def show(self, left: float, right: float, columns: int) -> Range | None:
        """Draw the part that is in view, and return its vertical extent."""
        return self.y_extent

    def value_at(self, x: float, y: float) -> float | None:
        return None


class DrawnLine(Drawn):
    def __init__(self, colour: str):
        self.item = pg.PlotCurveItem(pen=pg.mkPen(colour, width=1))

    def take(self, layer: Line, panel: Panel) -> None:
        x, y = _on_axis(layer.x, panel.log_x), _on_axis(layer.y, panel.log_y)
        if panel.log_x:
            x, y = x[np.isfinite(x)], y[np.isfinite(x)]
        self.outline = Outline(x, y)
        self.x_extent = extent(x[[0, -1]] if self.outline.ordered else x)

    def show(self, left: float, right: float, columns: int) -> Range | None:
        x, y = self.outline.within(left, right, columns * 9 // 8)  # so no pixel is skipped
        # Smoothing costs by the length of ink, which only a sparse line can afford.
        self.item.setData(x, y, connect="finite", antialias=len(x) < 500)
        return extent(y)

    def value_at(self, x: float, y: float) -> float | None:
        xs = self.outline.x
        if not (self.outline.ordered and xs[0] <= x <= xs[-1]):
            return None
        after = max(int(np.searchsorted(xs, xs.dtype.type(x))), 1)
        return float(self.outline.y[after - (x - xs[after - 1] < xs[after] - x)])


class _Dots(pg.GraphicsObject):  # type: ignore[misc]
    """Very many points at once, which a scatter item would paint one by one."""

    def __init__(self, colour: str):
        super().__init__()
        self.colour, self.points = colour, QPolygonF()

    def place(self, x: NDArray[Any], y: NDArray[Any]) -> None:
        self.prepareGeometryChange()
        self.points = polygon(x, y)
        self.update()

    def boundingRect(self) -> QRectF:
        return QRectF(self.viewRect() or QRectF())

    def viewTransformChanged(self) -> None:
        self.prepareGeometryChange()
        super().viewTransformChanged()

    def paint(self, painter: QPainter, *_: Any) -> None:
        many = len(self.points) > _MOST_SYMBOLS
        pen = QPen(theme.faded(self.colour, 0.6 if many else 0.8), 2 if many else 4)
        pen.setCapStyle(Qt.PenCapStyle.SquareCap if many else Qt.PenCapStyle.RoundCap)
        points = painter.transform().map(self.points)
        painter.resetTransform()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, not many)
        painter.setPen(pen)
        painter.drawPoints(points)


class DrawnPoints(Drawn):
    def __init__(self, colour: str, layer: Points):
        if layer.sizes is not None:
            self.item = pg.ScatterPlotItem(pen=None, brush=theme.faded(colour, 0.6), antialias=True)
        elif layer.marker == "dot":
            self.item = _Dots(colour)
        else:
            symbol = "o" if layer.marker == "ring" else _TICK
            pen, clear = pg.mkPen(colour, width=1.4), QColor(0, 0, 0, 0)
            self.item = pg.ScatterPlotItem(
                symbol=symbol, size=9, pen=pen, brush=clear, antialias=True
            )

    def take(self, layer: Points, panel: Panel) -> None:
        x, y = _on_axis(layer.x, panel.log_x), _on_axis(layer.y, panel.log_y)
        finite = np.isfinite(x) & np.isfinite(y)
        self.x, self.y = x[finite], y[finite]
        self.sizes = None if layer.sizes is None else np.rint(2 + 13 * layer.sizes[finite])
        self.x_extent, self.y_extent = extent(self.x), extent(self.y)

    def show(self, left: float, right: float, columns: int) -> Range | None:
        shown = np.flatnonzero((self.x >= left) & (self.x <= right))
        heights = extent(self.y[shown])
        if isinstance(self.item, _Dots):
            self.item.place(self.x[shown], self.y[shown])
            return heights
        if heights and len(shown) > _MOST_SYMBOLS:  # of those that cover each other, one is enough
            column = np.rint((self.x[shown] - left) / (right - left) * columns / 3)
            row = np.rint((self.y[shown] - heights[0]) / (heights[1] - heights[0] or 1) * 63)
            shown = shown[np.unique(64 * column + row, return_index=True)[1]]
        sizes = {} if self.sizes is None or not len(shown) else {"size": self.sizes[shown]}
        self.item.setData(self.x[shown], self.y[shown], **sizes)
        return heights


@functools.cache
def colour_map() -> Any:
    return pg.colormap.get("viridis")


class DrawnImage(Drawn):
    def __init__(self) -> None:
        self.item = pg.ImageItem(axisOrder="col-major")
        self.item.setColorMap(colour_map())
        self.levels = 0.0, 1.0

    def take(self, layer: Image, panel: Panel) -> None:
        self.layer = layer
        self.x_extent, self.y_extent = layer.x_range, layer.y_range
        low, high = layer.levels or extent(layer.values) or (0, 1)
        self.levels = low, high if high > low else low + 1

    def show(self, left: float, right: float, columns: int) -> Range | None:
        values, (x0, x1), (y0, y1) = self.layer.values, self.layer.x_range, self.layer.y_range
        width = (x1 - x0) / len(values) if values.size else 0
        first, stop = 0, len(values)
        if width > 0:
            ends = (left - x0) / width, (right - x0) / width + 1
            first, stop = np.clip(ends, 0, stop).astype(int)
        part = values[first:stop]
        self.item.setVisible(bool(part.size))
        if len(part) > min(2 * columns, _MOST_PIXELS):  # the greatest, so a brief burst still shows
            step = -(-len(part) // min(2 * columns, _MOST_PIXELS))
            whole = len(part) // step * step
            rest = [np.fmax.reduce(part[whole:], keepdims=True)] if whole < len(part) else []
            part = np.concatenate(
                [np.fmax.reduce(part[:whole].reshape(-1, step, part.shape[1]), 1), *rest]
            )
            stop = first + len(part) * step
        if part.size:
            self.item.setImage(part.astype(np.float32), levels=self.levels)
            self.item.setRect(
                QRectF(x0 + first * width, y0, (stop - first) * width or 1, y1 - y0 or 1)
            )
        return self.y_extent

    def value_at(self, x: float, y: float) -> float | None:
        return cell_at(self.layer, x, y)


def drawn(layer: Line | Points | Image, colour: str) -> Drawn:
    if isinstance(layer, Image):
        return DrawnImage()
    return DrawnLine(colour) if isinstance(layer, Line) else DrawnPoints(colour, layer)
