"""The base of all that lies along the time axis, and the axis and the overview themselves."""

from typing import Any

import numpy as np
from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPen, QPixmap, QWheelEvent
from PyQt6.QtWidgets import QWidget

from corrflow.runtime.plotting.panels import Line, Points

from .. import theme
from ..outline import Outline
from ..tape import Tape
from ..times import duration, ticks
from .painting import Scale, colour_of, paint_line, paint_ticks
from .review import ERRORS, Reviews, Status
from .view import GUTTER, View

_DRAG_PIXELS = 4  # that the mouse must move for a click to become a drag
_ZOOM_PER_NOTCH = 1.3
_EDGE_PIXELS = 4  # within which the edge of a span can be gripped
CENTRED = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip


def notches(event: QWheelEvent) -> float:
    return event.angleDelta().y() / 120


class Strip(QWidget):
    """The wheel zooms, a drag pans or marks a span, and a click places the playhead."""

    def __init__(self, view: View):
        super().__init__()
        self.view = view
        self.setMouseTracking(True)
        self._press: QPointF | None = None
        self._last = QPointF()
        self._anchor: float | None = None
        """The time of the span's fixed end, while the other is dragged."""
        self.dragged = False
        view.pointed.connect(self.update)
        view.moved.connect(self.update)

    def plot_box(self) -> QRectF:
        return QRectF(GUTTER, 0, self.view.pixels, self.height())

    def wheelEvent(self, event: Any) -> None:
        view, x, turn = self.view, event.position().x(), event.angleDelta()
        if x < GUTTER:
            event.ignore()  # there it scrolls through the lanes
        elif abs(turn.x()) > abs(turn.y()):
            view.pan(-turn.x() / 120 * view.width / 10)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            view.pan(-notches(event) * view.width / 10)
        else:
            view.zoom(_ZOOM_PER_NOTCH ** -notches(event), view.time(x))

    def _gripped_span(self, x: float) -> float | None:
        """Return the span's far end, if its near one is under the mouse."""
        span = self.view.span or ()
        near = [end for end in span if abs(self.view.x(end) - x) <= _EDGE_PIXELS]
        return sum(span) - near[0] if near else None

    def mousePressEvent(self, event: Any) -> None:
        view, x = self.view, event.position().x()
        if event.button() == Qt.MouseButton.LeftButton and x >= GUTTER:
            self._press = self._last = event.position()
            marks = view.spanning or event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self._anchor, self.dragged = view.time(x) if marks else self._gripped_span(x), False

    def mouseMoveEvent(self, event: Any) -> None:
        view, at = self.view, event.position()
        if self._press is None:
            resizes = self._gripped_span(at.x()) is not None
            self.setCursor(Qt.CursorShape.SizeHorCursor if resizes else Qt.CursorShape.ArrowCursor)
        elif self.dragged or (at - self._press).manhattanLength() >= _DRAG_PIXELS:
            self.dragged = True
            if self._anchor is None:
                self.drag(self._last, at)
            else:
                view.mark((self._anchor, view.time(at.x())), finished=False)
            self._last = at
        view.point(view.time(at.x()) if self.plot_box().contains(at) else None)

    def mouseReleaseEvent(self, event: Any) -> None:
        press, self._press = self._press, None
        if press is not None and not self.dragged:
            self.click(event)
        elif press is not None and self._anchor is not None:
            self.view.mark((self._anchor, self.view.time(event.position().x())))

    def mouseDoubleClickEvent(self, event: Any) -> None:
        if event.position().x() >= GUTTER and not event.modifiers():
            self.view.show_all()
        else:
            self.mousePressEvent(event)

    def leaveEvent(self, event: Any) -> None:
        self.view.point(None)

    def drag(self, before: QPointF, now: QPointF) -> None:
        self.view.pan(self.view.time(before.x()) - self.view.time(now.x()))

    def click(self, event: QMouseEvent) -> None:
        self.view.seek(self.view.time(event.position().x()))

    def paint_cursors(self, painter: QPainter, *, with_playhead: bool) -> None:
        """Paint the span, the playhead and the cursor."""
        view, colours, box = self.view, theme.current(), self.plot_box()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        if span := self.view.span:
            left, right = np.clip(view.x(np.array(span)), box.left() - 2, box.right() + 2)
            painter.setPen(QPen(QColor(colours.accent), 0))
            painter.setBrush(theme.faded(colours.accent, 0.14))
            painter.drawRect(QRectF(left, -1, right - left, box.height() + 1))
        if with_playhead:
            self.paint_upright(painter, view, view.playhead, QPen(QColor(colours.text), 0))
        dashed = QPen(QColor(colours.muted), 0, Qt.PenStyle.DashLine)
        self.paint_upright(painter, view, self.view.cursor, dashed)

    def paint_upright(self, painter: QPainter, view: View, time: float | None, pen: QPen) -> None:
        if view.shows(time):
            painter.setPen(pen)
            painter.drawLine(QLineF(view.x(time), 0, view.x(time), self.height()))

    def blank_picture(self) -> QPixmap:
        picture = QPixmap(self.size() * self.devicePixelRatioF())
        picture.setDevicePixelRatio(self.devicePixelRatioF())
        picture.fill(QColor(theme.current().surface))
        return picture


class TimeAxis(Strip):
    """The ticks, and over them the time under the cursor or the length of the span."""

    def __init__(self, view: View):
        super().__init__(view)
        self.setFixedHeight(18)

    def labels(self) -> dict[float, str]:
        return ticks(self.view.clock, self.view.left, self.view.right, self.view.pixels)

    def readout(self) -> str:
        view = self.view
        if view.cursor is None:
            return ""
        is_inside = (
            view.span and view.span[0] - view.period <= view.cursor <= view.span[1] + view.period
        )
        length = f"   Δt {duration(view.clock, view.span[1] - view.span[0])}" if view.span else ""
        return view.spelt(view.cursor) + (length if is_inside else "")

    def paintEvent(self, event: Any) -> None:
        view, colours, painter = self.view, theme.current(), QPainter(self)
        painter.setFont(theme.font(10))
        painter.fillRect(QRectF(GUTTER, 0, view.pixels, 1), QColor(colours.border))
        painter.setPen(QColor(colours.muted))
        painter.drawText(QRectF(8, 2, GUTTER, 16), Qt.AlignmentFlag.AlignVCenter, view.clock.label)
        for time, text in self.labels().items():
            painter.drawLine(QLineF(view.x(time), 0, view.x(time), 3))
            painter.drawText(self._box_of(painter, time, text), CENTRED, text)
        if view.cursor is not None:
            box = self._box_of(painter, view.cursor, text := self.readout())
            painter.fillRect(box.adjusted(-12, 0, 12, 0), QColor(colours.surface))
            painter.fillRect(box.adjusted(-4, 0, 4, 0), QColor(colours.text))
            painter.setPen(QColor(colours.surface))
            painter.drawText(box, CENTRED, text)
        painter.end()

    def _box_of(self, painter: QPainter, time: float, text: str) -> QRectF:
        width = painter.fontMetrics().horizontalAdvance(text)
        return QRectF(min(self.view.x(time) - width / 2, self.width() - width - 4), 3, width, 14)


class Overview(Strip):
    """The whole recording with its errors, and a frame around the part in view, to drag."""

    def __init__(self, view: View, reviews: Reviews):
        super().__init__(view)
        self.reviews, self.whole = reviews, View()
        self.source: Tape | Line | Points | None = None
        self._picture: tuple[object, QPixmap] | None = None
        self.setFixedHeight(26)
        self.setToolTip("Click or drag to move the view")
        reviews.changed.connect(self.redraw)

    def redraw(self) -> None:
        self._picture = None
        self.update()

    def take(self, source: Tape | Line | Points | None) -> None:
        if source is not self.source:
            self.source = source
            self.redraw()

    def _line(self) -> Line | None:
        source, view = self.source, (self.whole.left, self.whole.right, self.whole.columns)
        if not isinstance(source, Tape):
            return (
                Line(*Outline(source.x, source.y, indexed=False).within(*view)) if source else None
            )
        times, values = source.outline(*view)
        return Line(times, values[:, 0])

    def _draw(self) -> QPixmap:
        whole, colours, picture = self.whole, theme.current(), self.blank_picture()
        painter, box = QPainter(picture), self.plot_box().adjusted(0, 2, 0, -2)
        painter.fillRect(box, QColor(colours.canvas))
        if line := self._line():
            known = line.y[np.isfinite(line.y)]  # a few impulses must not flatten the rest
            low, high = np.quantile(known, [0.01, 0.99]) if len(known) else (0, 1)
            painter.setClipRect(box)
            scale = Scale(box, low, high if high > low else low + 1)
            paint_line(painter, whole, scale, line, theme.faded(colours.muted, 0.6))
        if (review := self.reviews.active) and review.source.clock == self.view.clock:
            for status in (*ERRORS, Status.MOVED, Status.ADDED):
                x = whole.x(review.times[review.status == status])
                paint_ticks(painter, x[x >= GUTTER], box.top(), box.height(), colour_of(status))
        painter.end()
        return picture

    def paintEvent(self, event: Any) -> None:
        view, whole, colours = self.view, self.whole, theme.current()
        (whole.left, whole.right), whole.pixels = view.extent, view.pixels
        whole.density = self.devicePixelRatioF()
        key = view.extent, view.pixels, self.size(), colours
        if not self._picture or self._picture[0] != key:
            self._picture = key, self._draw()
        painter = QPainter(self)
        painter.drawPixmap(0, 0, self._picture[1])
        painter.setFont(theme.font(10))
        painter.setPen(QColor(colours.muted))
        length = duration(view.clock, whole.width)
        painter.drawText(QRectF(8, 0, GUTTER, self.height()), Qt.AlignmentFlag.AlignVCenter, length)
        left, width = whole.x(view.left), max(whole.x(view.right) - whole.x(view.left), 4)
        painter.setPen(QPen(QColor(colours.accent), 1.5))
        painter.setBrush(theme.faded(colours.accent, 0.12))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.drawRoundedRect(QRectF(left, 1.5, width, self.height() - 3), 2, 2)
        self.paint_upright(painter, whole, view.playhead, QPen(QColor(colours.text), 0))
        painter.end()

    def mousePressEvent(self, event: Any) -> None:
        view, time = self.view, self.whole.time(event.position().x())
        if not view.shows(time):
            view.centre(time)
        self._last = event.position()

    def mouseMoveEvent(self, event: Any) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            before, self._last = self._last, event.position()
            self.view.pan(self.whole.time(self._last.x()) - self.whole.time(before.x()))

    def wheelEvent(self, event: Any) -> None:
        self.view.zoom(_ZOOM_PER_NOTCH ** -notches(event))
