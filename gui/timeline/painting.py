"""Lines, points, images and event marks, painted into a lane."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF

from corrflow.runtime.plotting.panels import Image, Line, Points

from .. import theme
from ..widgets import polygon
from .review import ERRORS, Status
from .view import Range, View

_FAR = 1e5  # pixels; Qt's rasteriser slows down or gives up on points that lie further out
_DOT_PIXELS = 7  # between samples, from which on each gets a dot
_MARK_PIXELS = 9  # between events on average, below which plain ones shrink to ticks
_MOST_SMOOTHED = 400  # points: smoothing costs by the length of ink
_TRIANGLE, _DIAMOND = [(0, -4), (4, 4), (-4, 4)], [(0, -4), (4, 0), (0, 4), (-4, 0)]


class Scale(NamedTuple):
    """A lane's place on the screen, and the values at its bottom and top."""

    box: QRectF
    low: float
    high: float

    @np.errstate(over="ignore")
    def y(self, value: Any) -> Any:
        part = (np.asarray(value, float) - self.low) / (self.high - self.low)
        return np.clip(self.box.bottom() - part * self.box.height(), -_FAR, _FAR)

    def value(self, y: float) -> float:
        return self.low + (self.box.bottom() - y) / self.box.height() * (self.high - self.low)


def paint_line(painter: QPainter, view: View, scale: Scale, line: Line, colour: QColor) -> None:
    x, y = view.x(line.x).clip(-_FAR, _FAR), scale.y(line.y)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, len(x) < _MOST_SMOOTHED)
    painter.setPen(QPen(colour, 0))
    known = ~np.isnan(y)
    if known.all():
        painter.drawPolyline(polygon(x, y))
    else:
        edges = np.flatnonzero(np.diff(known, prepend=False, append=False))
        for first, stop in edges.reshape(-1, 2):
            painter.drawPolyline(polygon(x[first:stop], y[first:stop]))
        painter.drawPoints(polygon(x[known], y[known]))  # a sample between two gaps has no line
    if len(x) > 1 and (x[-1] - x[0]) / (len(x) - 1) > _DOT_PIXELS:
        painter.setPen(QPen(colour, 4, cap=Qt.PenCapStyle.RoundCap))
        painter.drawPoints(polygon(x[known], y[known]))


def paint_points(painter: QPainter, view: View, scale: Scale, dots: Points, colour: QColor) -> None:
    known = ~np.isnan(dots.y)
    x, y, few = view.x(dots.x[known]), scale.y(dots.y[known]), len(dots.x) < 3000
    sizes = np.full(len(x), 4 if few else 2) if dots.sizes is None else 2 + 13 * dots.sizes[known]
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, few)
    for size in np.unique(sizes := np.rint(sizes)):
        cap = Qt.PenCapStyle.RoundCap if few else Qt.PenCapStyle.SquareCap
        painter.setPen(QPen(theme.faded(colour, 0.75 * colour.alphaF()), size, cap=cap))
        painter.drawPoints(polygon(x[sizes == size], y[sizes == size]))


@functools.cache
def colour_table() -> list[int]:
    from ..plots.layers import colour_map  # pyqtgraph takes a while to import

    return [
        QColor(*rgb).rgb() for rgb in colour_map().getLookupTable(nPts=256, alpha=False).tolist()
    ]


def _in_view(ends: Range, count: int, shown: Range, pixels: float) -> tuple[Any, Range]:
    """Return where each group of cells in view starts, and the range that they all cover."""
    size = (ends[1] - ends[0]) / count or 1
    first, stop = sorted((edge - ends[0]) / size for edge in shown)
    first, stop = max(math.floor(first), 0), min(math.ceil(stop), count)
    borders = np.linspace(first, stop, max(min(stop - first, int(pixels)), 0) + 1).astype(int)
    return borders, (ends[0] + first * size, ends[0] + stop * size)


def paint_image(painter: QPainter, view: View, scale: Scale, image: Image) -> None:
    """Where cells outnumber the pixels the greatest is shown, so that no burst or tone is lost."""
    values, (low, high) = image.values, image.levels or (0, 1)
    columns, (left, right) = _in_view(
        image.x_range, len(values), (view.left, view.right), view.columns
    )
    rows, (bottom, top) = _in_view(
        image.y_range, values.shape[1], scale[1:], scale.box.height() * view.density
    )
    if len(columns) < 2 or len(rows) < 2:
        return
    values = np.fmax.reduceat(values[: columns[-1], : rows[-1]], rows[:-1], axis=1)
    values = np.fmax.reduceat(values, columns[:-1])
    shades = np.nan_to_num((values - low) * (255 / (high - low or 1))).clip(0, 255)
    pixels = np.array(colour_table(), np.uint32)[shades.astype(np.uint8).T[::-1]].tobytes()
    picture = QImage(pixels, len(columns) - 1, len(rows) - 1, QImage.Format.Format_RGB32)
    corners = QPointF(view.x(left), scale.y(top)), QPointF(view.x(right), scale.y(bottom))
    painter.drawImage(QRectF(*corners), picture)


def colour_of(status: Status) -> QColor:
    colours = theme.current()
    by_status = {Status.DETECTED: colours.series[1], Status.REJECTED: colours.muted}
    return QColor(by_status.get(status, colours.error if status in ERRORS else colours.good))


GLYPHS = {
    Status.DETECTED: "○",
    Status.FALSE_ALARM: "✕",
    Status.MISSED: "▲",
    Status.ACCEPTED: "●",
    Status.REJECTED: "✕",
    Status.MOVED: "◆",
    Status.ADDED: "◆",
}
"""The marks as text, for legends and tables."""


def paint_ticks(
    painter: QPainter, x: NDArray[Any], top: float, length: float, colour: QColor
) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    for column in np.unique(np.floor(x)).tolist():
        painter.fillRect(QRectF(column, top, 1, length), colour)


def paint_marks(painter: QPainter, box: QRectF, x: Any, y: Any, status: Status) -> None:
    """Paint events of one status. An error also gets a line, so that it shows from any distance."""
    colour = colour_of(status)
    if status in ERRORS:
        paint_ticks(painter, x, box.top(), box.height(), theme.faded(colour, 0.45))
    if len(x) * _MARK_PIXELS > box.width():
        paint_ticks(painter, x, box.top(), 6, colour)
        return
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(colour, 1.4 if status == Status.DETECTED else 2))
    painter.setBrush(Qt.BrushStyle.NoBrush if status == Status.DETECTED else colour)
    for at in map(QPointF, x, np.clip(y, box.top() + 6, box.bottom() - 6)):
        if GLYPHS[status] in "○●":
            painter.drawEllipse(at, 4, 4)
        elif GLYPHS[status] == "✕":
            for slant in QPointF(4, 4), QPointF(4, -4):
                painter.drawLine(QLineF(at - slant, at + slant))
        else:
            corners = _TRIANGLE if status == Status.MISSED else _DIAMOND
            painter.drawPolygon(QPolygonF([at + QPointF(*corner) for corner in corners]))
