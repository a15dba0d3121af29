"""Wires and notes on the canvas."""

from collections.abc import Callable
from typing import Any

from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QFocusEvent, QPainter, QPainterPath, QPainterPathStroker, QPen
from PyQt6.QtWidgets import QGraphicsItem, QGraphicsPathItem, QGraphicsTextItem, QStyle

from corrflow.runtime.graph import Connection

from .. import theme

_LABEL_WIDTH, _LABEL_HEIGHT = 62, 24
_SELECTABLE = QGraphicsItem.GraphicsItemFlag.ItemIsSelectable


def curve(start: QPointF, end: QPointF) -> QPainterPath:
    """From an output to an input. One that leads back swings round underneath."""
    path, ahead = QPainterPath(start), end.x() - start.x()
    if ahead > -20:
        pull = QPointF(min(max(ahead / 2, 35), 140), 0)
        path.cubicTo(start + pull, end - pull, end)
        return path
    level = (start.y() + end.y()) / 2
    if abs(start.y() - end.y()) < 150:
        level = max(start.y(), end.y()) + 80
    pull, turn, back = QPointF(45, 0), QPointF(start.x(), level), QPointF(end.x(), level)
    path.cubicTo(start + pull, turn + pull, turn)
    path.lineTo(back)
    path.cubicTo(back - pull, end - pull, end)
    return path


class WireItem(QGraphicsPathItem):
    def __init__(self, connection: Connection | None = None):
        super().__init__()
        self.connection = connection
        self.colour = QColor()
        self.text = ""
        self.events = self.dim = self.lit = False
        self._shape: QPainterPath | None = None
        self._bounds = QRectF()
        self._label = QRectF()
        self.setFlag(_SELECTABLE, connection is not None)
        self.setZValue(-1)

    def join(self, start: QPointF, end: QPointF) -> None:
        path = curve(start, end)
        if path != self.path():
            self.prepareGeometryChange()
            self._shape = None
            self._label = QRectF(
                start.x() + 8, start.y() - _LABEL_HEIGHT - 2, _LABEL_WIDTH, _LABEL_HEIGHT
            )
            self._bounds = path.boundingRect().adjusted(-6, -6, 6, 6).united(self._label)
            self.setPath(path)

    def boundingRect(self) -> QRectF:
        return self._bounds

    def shape(self) -> QPainterPath:
        if self._shape is None:
            stroker = QPainterPathStroker()
            stroker.setWidth(11)
            self._shape = stroker.createStroke(self.path())
        return self._shape

    def light(self, lit: bool) -> None:
        if lit != self.lit:
            self.lit = lit
            self.update()

    def paint(self, painter: QPainter, option: Any, widget: Any = None) -> None:
        colours = theme.current()
        if self.isSelected():
            painter.strokePath(self.path(), QPen(theme.faded(colours.accent, 0.35), 8))
        strong = self.lit or self.isSelected()
        opacity = 0.25 if self.dim else 1 if strong else 0.5 if self.events else 0.85
        width = 2.6 if strong else 1.3 if self.events else 1.8
        scale = painter.worldTransform().m11()
        # Qt draws a hairline many times faster, and from far away nobody can tell.
        pen = QPen(theme.faded(self.colour, opacity), width if width * scale > 0.9 else 0)
        painter.strokePath(self.path(), pen)
        if self.text and scale > 0.45:
            painter.setFont(theme.font(9))
            painter.setPen(QColor(colours.muted))
            painter.drawText(self._label, Qt.AlignmentFlag.AlignBottom, self.text)


class NoteItem(QGraphicsTextItem):
    def __init__(self, index: int, written: Callable[["NoteItem"], None]):
        super().__init__()
        self.index, self.written = index, written
        self.setFlag(_SELECTABLE)
        self.setTextWidth(220)
        self.setFont(theme.font(12))
        self.document().setDocumentMargin(10)
        self.setZValue(-2)

    def begin_editing(self) -> None:
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextEditorInteraction)
        self.setFocus()
        cursor = self.textCursor()
        cursor.select(cursor.SelectionType.Document)
        self.setTextCursor(cursor)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        cursor = self.textCursor()
        cursor.clearSelection()
        self.setTextCursor(cursor)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)

    def keyPressEvent(self, event: Any) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.clearFocus()
        else:
            super().keyPressEvent(event)
            self.written(self)

    def paint(self, painter: QPainter, option: Any, widget: Any = None) -> None:
        colours = theme.current()
        painter.setPen(QPen(QColor(colours.accent if self.isSelected() else colours.border), 1.5))
        painter.setBrush(QColor(colours.note))
        painter.drawRoundedRect(self.boundingRect().adjusted(1, 1, -1, -1), 5, 5)
        option.state &= ~(QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_HasFocus)
        super().paint(painter, option, widget)
