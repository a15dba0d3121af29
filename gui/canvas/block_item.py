"""A block on the canvas."""

import functools
import re
from typing import Any, NamedTuple

from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen, QPolygonF
from PyQt6.QtWidgets import QGraphicsItem

from corrflow.runtime.graph.model import Pin

from .. import theme
from ..widgets import tip
from .face import Face, PortLook

WIDTH = 170
_HEADER, _PORT_ROW, _VALUE_ROW, _LARGE_ROW, _PADDING = 36, 15, 14, 20, 10
FIRST_PORT = _HEADER + 4 + _PORT_ROW / 2
_LEGIBLE_ZOOM, _SUBTITLE_ZOOM = 0.72, 0.35
_LABEL_WIDTH = 76
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class Socket(NamedTuple):
    pin: Pin
    is_input: bool


class BlockItem(QGraphicsItem):
    def __init__(self, name: str, face: Face):
        super().__init__()
        self.name = name
        self._adopt(face)
        self.share: int | None = None
        """Per cent of the last run's time."""
        self.legal: set[Socket] | None = None
        """While a wire is dragged, the ports that it may end on."""
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemIsSelectable)
        self.setCacheMode(QGraphicsItem.CacheMode.DeviceCoordinateCache)

    def show_face(self, face: Face) -> None:
        if face != self.face:
            self.prepareGeometryChange()
            self._adopt(face)
            self.update()

    def _adopt(self, face: Face) -> None:
        self.face = face
        rows = max(len(face.inputs), len(face.outputs))
        self.height = _HEADER + rows * _PORT_ROW + len(face.values) * _VALUE_ROW + _PADDING
        self.sockets = self._sockets()
        self._bounds = self.body().adjusted(-11, -10, 8 + _LABEL_WIDTH, 6)
        self.setToolTip(tip(face.hint))

    def _sockets(self) -> dict[Socket, QPointF]:
        """Each port's centre, in the block's own coordinates."""
        return {
            Socket(Pin(self.name, port.name), is_input): QPointF(
                0 if is_input else WIDTH, FIRST_PORT + row * _PORT_ROW
            )
            for is_input, ports in ((True, self.face.inputs), (False, self.face.outputs))
            for row, port in enumerate(ports)
        }

    def anchor(self, socket: Socket) -> QPointF:
        """Where a wire ends in the scene. One to a port that does not exist ends at the heading."""
        fallback = QPointF(0 if socket.is_input else WIDTH, _HEADER / 2)
        return self.pos() + self.sockets.get(socket, fallback)

    def body(self) -> QRectF:
        return QRectF(0, 0, WIDTH, self.height)

    def boundingRect(self) -> QRectF:
        return self._bounds

    def shape(self) -> QPainterPath:
        path = QPainterPath()
        path.addRect(self.body())
        return path

    def paint(self, painter: QPainter, option: Any, widget: Any = None) -> None:
        face, colours = self.face, self.face.colours
        outline = QPainterPath()
        outline.addRoundedRect(self.body(), 7, 7)
        painter.fillPath(outline.translated(0, 2), theme.faded("black", 0.04 if face.off else 0.09))
        painter.fillPath(outline, QColor(colours.canvas))
        painter.setOpacity(0.45 if face.off else 1)
        painter.fillPath(outline, QColor(colours.raised))
        legible = painter.worldTransform().m11() > _LEGIBLE_ZOOM
        heading = QPainterPath()
        heading.addRect(0, 0, WIDTH, _HEADER if legible else self.height)
        family = colours.of_family(face.family) if face.family else QColor(colours.muted)
        painter.fillPath(outline & heading, theme.faded(family, 0.2))
        if self.share is not None:
            level = _HEADER - 1 if legible else self.height - 6
            bar = QRectF(0, level, WIDTH * self.share / 100, 2 if legible else 3)
            painter.fillRect(bar, QColor(colours.warning))
        (self._paint_text if legible else self._paint_name)(painter)
        painter.setOpacity(1)
        edge = colours.accent if self.isSelected() else colours.error if face.problems else ""
        pen = QPen(QColor(edge), 2) if edge else QPen(theme.faded(family, 0.55), 1)
        pen.setStyle(Qt.PenStyle.DashLine if face.off else Qt.PenStyle.SolidLine)
        painter.strokePath(outline, pen)
        centres = self.sockets
        if face.bypassed and face.inputs and face.outputs:
            start = next(iter(centres.values()))
            painter.setPen(QPen(QColor(colours.warning), 2))
            painter.drawLine(start, start + QPointF(WIDTH, 0))
        for (socket, centre), port in zip(centres.items(), face.inputs + face.outputs, strict=True):
            if port.label and legible:
                self._paint_label(painter, centre, port)
            self._paint_port(painter, socket, centre, port)
        if face.problems:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours.error))
            painter.drawEllipse(badge := QRectF(WIDTH - 10, -8, 17, 17))
            painter.setPen(QColor("white"))
            painter.setFont(theme.font(12, bold=True))
            painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, "!")

    def _paint_name(self, painter: QPainter) -> None:
        """From far away small print cannot be read, so the name and the type fill the block."""
        face, room = self.face, self.body().adjusted(7, 3, -7, -3)
        lines = []
        subtitle = face.subtitle * (painter.worldTransform().m11() > _SUBTITLE_ZOOM)
        for text, pixels, is_name in (self.name, 19, True), (subtitle, 16, False):
            font = theme.font(pixels, bold=is_name)
            colour = QColor(face.colours.text if is_name else face.colours.muted)
            lines += [(line, font, colour) for line in _two_lines(text, font, room.width())]
        lines = lines[: int(room.height() // _LARGE_ROW)]
        room.setTop(room.center().y() - len(lines) * _LARGE_ROW / 2)
        room.setHeight(_LARGE_ROW)
        for line, font, colour in lines:
            painter.setFont(font)
            painter.setPen(colour)
            painter.drawText(room, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, line)
            room.translate(0, _LARGE_ROW)

    def _paint_text(self, painter: QPainter) -> None:
        face, colours = self.face, self.face.colours
        room = WIDTH - 2 * _PADDING

        def write(text: str, top: float, colour: str, width: float, side: Any = _LEFT) -> int:
            text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(width))
            painter.setPen(QColor(colour))
            painter.drawText(QRectF(_PADDING, top, room, 16), side, text)
            return painter.fontMetrics().horizontalAdvance(text)

        painter.setFont(theme.font(10))
        write(face.subtitle, 18, colours.muted, room)
        used = 0
        if self.share is not None:
            used = write(f"{self.share}%", 4, colours.muted, room, _RIGHT) + 4
        width = room / 2 if face.inputs and face.outputs else room
        for ports, side in (face.inputs, _LEFT), (face.outputs, _RIGHT):
            for row, port in enumerate(ports):
                write(port.name, _HEADER + 3 + row * _PORT_ROW, colours.muted, width, side)
        top = _HEADER + 5 + max(len(face.inputs), len(face.outputs)) * _PORT_ROW
        if face.values:
            painter.fillRect(QRectF(_PADDING, top, room, 0.7), QColor(colours.border))
        for row, (key, value) in enumerate(face.values):
            taken = write(key, top + 1 + row * _VALUE_ROW, colours.muted, room * 0.55)
            write(value, top + 1 + row * _VALUE_ROW, colours.text, room - taken - 6, _RIGHT)
        painter.setFont(theme.font(12, bold=True))
        write(self.name, 4, colours.text, room - used)

    def _paint_label(self, painter: QPainter, at: QPointF, port: PortLook) -> None:
        colours = self.face.colours
        painter.setFont(theme.font(8))
        width = min(painter.fontMetrics().horizontalAdvance(port.label) + 6, _LABEL_WIDTH)
        box = QRectF(at.x() + 6, at.y() - 6, width, 12)
        painter.setPen(QPen(theme.faded(colours.of_kind(port.kind), 0.5), 0.8))
        painter.setBrush(QColor(colours.canvas))
        painter.drawRoundedRect(box, 4, 4)
        painter.setPen(QColor(colours.muted))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, port.label)

    def _paint_port(self, painter: QPainter, socket: Socket, at: QPointF, port: PortLook) -> None:
        """Round for samples, square for channels, a diamond for events; hollow if optional."""
        colours = self.face.colours
        colour = colours.of_kind(port.kind)
        if self.legal is not None and socket in self.legal:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.faded(colours.good, 0.45))
            painter.drawEllipse(at, 9, 9)
        elif self.legal is not None:
            colour = QColor(colours.border)
        painter.setPen(QPen(colour, 1.5))
        painter.setBrush(QColor(colours.raised) if port.optional else colour)
        if port.kind == "events":
            corners = (0, -5), (5, 0), (0, 5), (-5, 0)
            painter.drawPolygon(QPolygonF([at + QPointF(*corner) for corner in corners]))
        elif port.several:
            painter.drawRect(QRectF(at.x() - 3.5, at.y() - 3.5, 7, 7))
        else:
            painter.drawEllipse(at, 4, 4)


@functools.lru_cache(4096)
def _two_lines(text: str, font: QFont, width: float) -> list[str]:
    """Broken after the last word that fits."""
    metrics = QFontMetricsF(font)
    ends = [match.end() for match in re.finditer(r"[_ ]|$", text)]
    end = max((e for e in ends if metrics.horizontalAdvance(text[:e]) <= width), default=len(text))
    parts = filter(None, (text[:end], text[end:]))
    return [metrics.elidedText(part, Qt.TextElideMode.ElideMiddle, width) for part in parts]
