"""The lanes of one track: their signals and marks, their scales, and their names and readouts."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PyQt6.QtCore import QPointF, QRect, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QMouseEvent, QPainter, QPen, QPixmap

from corrflow.runtime.plotting.panels import Image, Line, Points

from .. import theme
from ..outline import extent
from ..times import round_step
from . import gutter
from .content import Content, Ink
from .painting import Scale, paint_image, paint_line, paint_marks, paint_points, paint_ticks
from .review import Review, Reviews, Status
from .strip import CENTRED, Strip, notches
from .view import GUTTER, Range, View

_GRIP_PIXELS = 6  # within which a click takes an event
_FEW_ROWS = 16  # with more, an image's scale ends in the middle of its outer rows, as at 0 Hz
_SCALE_STEPS = 12  # the ends of a scale move in such steps, and so rest while panning


class Lanes(Strip):
    rearranged = pyqtSignal()
    """Lanes have been hidden or shown."""

    def __init__(self, key: str, view: View, reviews: Reviews):
        super().__init__(view)
        self.key, self.reviews = key, reviews
        self.content = Content()
        self.events = ""
        self.truth: NDArray[Any] = np.empty(0)
        self.limits: Range | None = None
        self.channels = 0
        self.hidden: set[int] = set()
        self.chosen_scales: dict[int, Range] = {}
        self.scales: dict[int, Scale] = {}
        self.drawn: list[list[Ink]] = []
        """The layers of each lane, as they were last painted."""
        self._before_solo: set[int] = set()
        self._picture: tuple[QRect, QPixmap] | None = None
        self._mouse: QPointF | None = None
        self._grips_event = False
        self._moving_to: float | None = None
        view.moved.connect(self.redraw)
        reviews.changed.connect(self.redraw)
        reviews.picked.connect(self.redraw)

    @property
    def shown(self) -> list[int]:
        """The lanes that are not hidden. A spectrogram has one, whatever channels it is of."""
        return [lane for lane in range(len(self.content.names)) if lane not in self.hidden] or [0]

    @property
    def review(self) -> Review | None:
        return self.reviews.lists.get(self.events)

    def redraw(self) -> None:
        if self.view.everything:
            self.chosen_scales.clear()
        self._picture = None
        self.update()

    def resizeEvent(self, event: Any) -> None:
        self.redraw()

    def hide_lanes(self, hidden: set[int]) -> None:
        if len(hidden) < self.channels:
            self.hidden = hidden
            self.rearranged.emit()
            self.redraw()

    def solo(self, lane: int) -> None:
        """Show one lane alone or, if it is alone, those that were shown before."""
        if self.shown == [lane]:
            self.hide_lanes(self._before_solo)
        else:
            self._before_solo = self.hidden
            self.hide_lanes(set(range(len(self.content.names))) - {lane})
            self.view.choose(self.key, lane)

    def box_of(self, lane: int) -> QRectF:
        height = self.height() / len(self.shown)
        return QRectF(GUTTER, self.shown.index(lane) * height, self.view.pixels, height)

    def lane_at(self, point: QPointF) -> int:
        shown = self.shown
        return shown[min(max(int(point.y() / self.height() * len(shown)), 0), len(shown) - 1)]

    # Painting

    def _range_of(self, lane: int, inks: list[Ink]) -> Range:
        if lane in self.chosen_scales:
            return self.chosen_scales[lane]
        if images := [ink.content for ink in inks if isinstance(ink.content, Image)]:
            (low, high), rows = sorted(images[-1].y_range), images[-1].values.shape[1]
            inset = (high - low) / rows / 2 if rows > _FEW_ROWS else 0
            return (round(low + inset, 9), high - inset) if high > low else (low, low + 1)
        ends = [end for ink in inks for end in extent(ink.content.y) or ()] or [-1.0, 1.0]
        low, high = min(ends), max(ends)
        least, most = self.limits or (low, high)
        if low < most and high > least and not self.view.everything:
            low, high = max(low, least), min(high, most)
        size = max(high - low, 1e-12 * abs(low)) if high > low else abs(low) or 1.0
        if not 1e-300 < size < 1e300:
            return -1.0, 1.0
        step = round_step(size / _SCALE_STEPS / 2)
        return math.ceil(low / step - 1.6) * step, math.floor(high / step + 1.6) * step

    def _draw(self, visible: QRect) -> QPixmap:
        view, colours, picture = self.view, theme.current(), self.blank_picture()
        view.density = self.devicePixelRatioF()
        self.drawn, self.scales = self.content.layers(view), {}
        painter = QPainter(picture)
        for lane in self.shown:
            box, inks = self.box_of(lane), self.drawn[lane]
            if box.bottom() < visible.top() or box.top() > visible.bottom():
                continue
            scale = self.scales[lane] = Scale(box, *self._range_of(lane, inks))
            painter.setClipRect(box)
            if self.shown.index(lane) % 2 == 0:
                painter.fillRect(box, QColor(colours.canvas))
            for ink in inks:
                if isinstance(layer := ink.content, Line):
                    paint_line(painter, view, scale, layer, ink.colour)
                elif isinstance(layer, Points):
                    paint_points(painter, view, scale, layer, ink.colour)
                else:
                    paint_image(painter, view, scale, layer)
            self._draw_marks(painter, lane, scale)
            painter.setClipping(False)
            gutter.paint_scale(painter, scale, inks)
        painter.setPen(QColor(colours.muted))
        painter.drawText(self.plot_box(), CENTRED, self.content.remark)
        painter.end()
        return picture

    def _rows_in(self, review: Review, lane: int) -> NDArray[Any]:
        """Return the rows of the events in view that belong in a lane."""
        shown = self.view.among(review.times)
        if "channel" in (review.records.dtype.names or ()) and len(self.content.names) > 1:
            shown &= review.records["channel"] == lane
        elif lane != self.shown[0]:
            shown[:] = False
        return np.flatnonzero(shown)

    def _draw_marks(self, painter: QPainter, lane: int, scale: Scale) -> None:
        view, box = self.view, scale.box
        if lane == self.shown[0]:
            true = view.x(self.truth[view.among(self.truth)])
            paint_ticks(painter, true, box.bottom() - 7, 7, QColor(theme.current().series[2]))
        if review := self.review:
            rows = self._rows_in(review, lane)
            for status in map(Status, np.unique(review.status[rows])):
                times = review.times[rows[review.status[rows] == status]]
                heights = scale.y(_peaks(self.drawn[lane], times, (scale.low + scale.high) / 2))
                paint_marks(painter, box, view.x(times), heights, status)

    def readouts(self) -> list[list[Ink]]:
        """Return each lane's values under the cursor, or else under the playhead."""
        time, mouse = self.view.pointed_time, self._mouse
        if not self.view.shows(time):
            return [[] for _ in self.content.names]
        scale = self.scales.get(self.lane_at(mouse)) if mouse else None
        return self.content.readout(time, scale.value(mouse.y()) if scale and mouse else None)

    def paintEvent(self, event: Any) -> None:
        visible = self.visibleRegion().boundingRect() | event.rect()
        if not (self._picture and self._picture[0].contains(visible)):
            self._picture = visible, self._draw(visible)
        painter, view, content = QPainter(self), self.view, self.content
        painter.drawPixmap(0, 0, self._picture[1])
        readouts, several = self.readouts(), len(content.names) > 1
        pointed = self.lane_at(self._mouse) if self._mouse and self._mouse.x() < GUTTER else None
        for lane, scale in self.scales.items():
            look = gutter.Look(
                content.names[lane],
                content.unit,
                readouts[lane],
                is_chosen=several and view.lane == (self.key, lane),
                has_buttons=several and lane == pointed,
                is_solo=several and self.shown == [lane],
            )
            gutter.paint_label(painter, scale, look)
        painter.setClipRect(self.plot_box())
        if (review := self.reviews.active) and review.source.clock == view.clock:
            time = self.reviews.time if self._moving_to is None else self._moving_to
            band = QPen(theme.faded(theme.current().accent, 0.16), 2 * _GRIP_PIXELS)
            self.paint_upright(painter, view, time, band)
        self.paint_cursors(painter, with_playhead=view.playhead != self.reviews.time)
        painter.end()

    # The mouse

    def wheelEvent(self, event: Any) -> None:
        lane = self.lane_at(event.position())
        if not (event.modifiers() & Qt.KeyboardModifier.ControlModifier and lane in self.scales):
            super().wheelEvent(event)
            return
        scale, factor = self.scales[lane], 1.3 ** -notches(event)
        about = scale.value(event.position().y())
        self._rescale(
            lane, about - (about - scale.low) * factor, about + (scale.high - about) * factor
        )

    def _rescale(self, lane: int, low: float, high: float) -> None:
        if 1e-12 * abs(low) < high - low < 1e300:
            self.chosen_scales[lane], self.view.everything = (low, high), False
            self.redraw()

    def _is_on_current_event(self, x: float) -> bool:
        time = self.reviews.time
        return time is not None and abs(self.view.x(time) - x) <= _GRIP_PIXELS

    def mousePressEvent(self, event: Any) -> None:
        at, lane = event.position(), self.lane_at(event.position())
        button = gutter.button_at(self.box_of(lane), at) if len(self.content.names) > 1 else ""
        if button == gutter.SOLO:
            self.solo(lane)
        elif button == gutter.HIDE:
            self.hide_lanes(self.hidden | {lane})
        else:
            self.view.choose(self.key, lane)
            self._grips_event = self._is_on_current_event(at.x())
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:
        self._mouse = event.position()
        super().mouseMoveEvent(event)
        if self._is_on_current_event(self._mouse.x()):
            self.setCursor(Qt.CursorShape.SizeHorCursor)

    def leaveEvent(self, event: Any) -> None:
        self._mouse = None
        super().leaveEvent(event)

    def drag(self, before: QPointF, now: QPointF) -> None:
        if self._grips_event:
            self._moving_to = min(max(self.view.time(now.x()), self.view.left), self.view.right)
            return
        lane = self.view.lane[1]
        if lane in self.chosen_scales and (scale := self.scales.get(lane)):
            shift = scale.value(before.y()) - scale.value(now.y())
            self._rescale(lane, *(end + shift for end in self.chosen_scales[lane]))
        super().drag(before, now)

    def mouseReleaseEvent(self, event: Any) -> None:
        super().mouseReleaseEvent(event)
        time, self._moving_to, reviews = self._moving_to, None, self.reviews
        if time is not None and reviews.active and reviews.row is not None:
            reviews.active.move(reviews.row, time)

    def click(self, event: QMouseEvent) -> None:
        view, reviews, lane = self.view, self.reviews, self.lane_at(event.position())
        time = view.time(event.position().x())
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            if self.review:
                reviews.open(self.events, reviews.filter)
            if reviews.active and reviews.active.source.clock == view.clock:
                reviews.add(time, lane)
            return
        rows = self._rows_in(review, lane) if (review := self.review) else np.empty(0, int)
        distances = abs(view.x(review.times[rows]) - event.position().x()) if review else rows
        if distances.min(initial=_GRIP_PIXELS + 1) <= _GRIP_PIXELS:
            reviews.open(self.events, reviews.filter)
            reviews.pick(int(rows[distances.argmin()]), go=False)
        else:
            reviews.pick(None)
        view.seek(time)


def _peaks(inks: list[Ink], times: NDArray[Any], middle: float) -> NDArray[Any]:
    """Return the first line's values at some times: of a pixel's extremes, the one further out."""
    line = inks[0].content if inks else None
    if not isinstance(line, Line) or len(line.x) < 2:
        return np.full(len(times), middle)
    after = np.searchsorted(line.x, times).clip(1, len(line.x) - 1)
    nearest = after - (times - line.x[after - 1] < line.x[after] - times)
    is_outline = line.x[0] == line.x[1]  # its pixel or, at a border, the next holds the sample
    reach = np.arange(-3, 4) if is_outline else np.zeros(1, int)
    near = np.nan_to_num(line.y[np.add.outer(nearest, reach).clip(0, len(line.y) - 1)], nan=middle)
    usual = np.median(known) if len(known := line.y[np.isfinite(line.y)]) else middle
    return np.asarray(near[np.arange(len(times)), abs(near - usual).argmax(axis=1)])
