"""Wires and notes on the canvas."""

from collections.abc import Callable
from typing import Any

from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QColor, QFocusEvent, QPainter, QPainterPath, QPainterPathStroker, QPen
from PyQt6.QtWidgets import QGraphicsItem, QGraphicsPathItem, QGraphicsTextItem, QStyle

from corrflow.runtime.graph.model import Connection

from .. import theme
from ..widgets import sure

_SELECTABLE = QGraphicsItem.GraphicsItemFlag.ItemIsSelectable


class WireItem(QGraphicsPathItem):
    def __init__(self, connection: Connection | None = None):
        super().__init__()
        self.connection = connection
        self.colour = QColor()
        self.events = self.dim = self.lit = False
        self._shape: QPainterPath | None = None
        self._bounds = QRectF()
        self.setFlag(_SELECTABLE, connection is not None)
        self.setZValue(-1)

    def follow(self, path: QPainterPath) -> None:
        self.setPos(0, 0)
        if path != self.path():
            self.prepareGeometryChange()
            self._shape, self._bounds = None, path.boundingRect().adjusted(-6, -6, 6, 6)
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


class NoteItem(QGraphicsTextItem):
    def __init__(self, index: int, written: Callable[["NoteItem"], None]):
        super().__init__()
        self.index, self.written = index, written
        self.setFlag(_SELECTABLE)
        self.setTextWidth(220)
        self.setFont(theme.font(12))
        sure(self.document()).setDocumentMargin(10)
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
