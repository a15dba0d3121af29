"""The canvas: mouse, keys, drops, zoom and pan."""

from pathlib import Path
from typing import Any

from PyQt6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, pyqtSignal
from PyQt6.QtGui import (
    QColor,
    QCursor,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QTransform,
    QWheelEvent,
)
from PyQt6.QtWidgets import QGraphicsView, QMenu, QToolTip

from corrflow.runtime.editing.arrange import GRID
from corrflow.runtime.graph.model import Connection

from .. import theme
from ..document import Document
from ..palette import BLOCK_MIME, Picker
from ..widgets import label, passing_menu, say, sure, tip
from ..wording import describe_signal
from . import editing, keyboard
from .block_item import BlockItem, Socket
from .gestures import Gesture, Move, Wiring
from .items import NoteItem, WireItem
from .picture import Minimap, paint_backdrop
from .scene import Scene

_LEAST_ZOOM, _READABLE_ZOOM, _MOST_ZOOM = 0.1, 0.42, 3.0
_ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}
_CHOOSING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier
_INVITATION = "Double-click and type to add a block,\nor drag one in, or drop a data file here."


class Canvas(QGraphicsView):
    wire_clicked = pyqtSignal(object)
    block_opened = pyqtSignal(str)
    file_dropped = pyqtSignal(object)
    """One that no source block reads."""

    def __init__(self, document: Document):
        super().__init__()
        self.document, self.diagram = document, Scene(document)
        self.diagram.setParent(self)  # or the garbage collector may delete it under its view
        self.setScene(self.diagram)
        self.gesture: Gesture | None = None
        self.picker: Picker | None = None
        self._grip: QPointF | None = None
        self._space = False
        self.fitting = True
        """Keep everything in view, until the user takes over."""
        self._least_fit = _READABLE_ZOOM
        self.remark = label(role="card", wrap=False)
        self.remark.setParent(self)
        self.remark.setMargin(6)
        self.remark.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.remark.hide()
        self.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.TextAntialiasing)
        self.setDragMode(QGraphicsView.DragMode.RubberBandDrag)
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.NoAnchor)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAcceptDrops(True)
        self.setMouseTracking(True)
        document.history.indexChanged.connect(self._end_gesture)  # its blocks may have gone
        self.diagram.added.connect(self.reveal)
        document.library.changed.connect(self._keep_fitted)
        document.changed.connect(sure(self.viewport()).update)
        self.menu: QMenu | None = None
        self._last_chosen: str | None = None
        self.minimap = Minimap(self, self.diagram)
        self.minimap.centred.connect(self._centre)
        for bar in self.horizontalScrollBar(), self.verticalScrollBar():
            sure(bar).valueChanged.connect(self.minimap.refresh)
        document.changed.connect(self.minimap.refresh)

    # Zoom and pan

    @property
    def zoom(self) -> float:
        return self.transform().m11()

    def zoom_by(self, factor: float, about: QPoint | None = None) -> None:
        about = self.rect().center() if about is None else about
        fixed, self.fitting = self.mapToScene(about), False
        scale = min(max(self.zoom * factor, _LEAST_ZOOM), _MOST_ZOOM)
        self.setTransform(QTransform.fromScale(scale, scale))
        self._pan(about - self.mapFromScene(fixed))

    def _pan(self, shift: QPoint) -> None:
        for bar, step in (
            (sure(self.horizontalScrollBar()), shift.x()),
            (sure(self.verticalScrollBar()), shift.y()),
        ):
            bar.setValue(bar.value() - step)

    def fit(self, least_zoom: float = _LEAST_ZOOM) -> None:
        """Show everything or, if that takes less than `least_zoom`, where the signals begin."""
        bounds = self.diagram.bounds()
        scale = min(self.width() / bounds.width(), self.height() / bounds.height(), 1.0)
        self.zoom_by(max(scale, least_zoom) / self.zoom)
        bounds.setWidth(min(bounds.width(), self.width() / self.zoom))
        middle = bounds.center()
        if bounds.height() * self.zoom > self.height() + 1:
            first = min(self.diagram.blocks.values(), key=lambda b: (b.x(), b.y()), default=None)
            reach = self.height() / self.zoom / 2
            level = first.y() if first else bounds.top()
            middle.setY(min(max(level, bounds.top() + reach), bounds.bottom() - reach))
        self.centerOn(middle)
        self.fitting, self._least_fit = True, least_zoom

    def _keep_fitted(self) -> None:
        if self.fitting:
            self.fit(self._least_fit)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._keep_fitted()
        self.minimap.refresh()

    def _centre(self, point: QPointF) -> None:
        self.fitting = False
        self.centerOn(point)

    def reveal(self, name: str) -> None:
        if item := self.diagram.blocks.get(name):
            self.diagram.select([name])
            self.ensureVisible(item, 10, 10)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """A wheel zooms; a touchpad pans, and zooms with Ctrl."""
        control = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        if event.phase() != Qt.ScrollPhase.NoScrollPhase and not control:
            self.fitting = False
            self._pan(event.pixelDelta())
        else:
            self.zoom_by(1.0015 ** event.angleDelta().y(), event.position().toPoint())

    def spot(self) -> QPointF:
        """Where to put something new: under the mouse, or else in the middle."""
        mouse = self.mapFromGlobal(QCursor.pos())
        return self.mapToScene(mouse if self.rect().contains(mouse) else self.rect().center())

    # Adding blocks

    def offer(
        self, point: QPointF, socket: Socket | None = None, wire: Connection | None = None
    ) -> None:
        """Let the user search for a block: one that fits the socket or the wire, if given."""
        diagram = self.diagram
        infos = [
            info
            for info in self.document.offered.values()
            if not socket or diagram.fitting_port(info, socket)
            if not wire or diagram.splice(info, wire)
        ]
        self.picker = Picker(self, infos)
        self.picker.chosen.connect(
            lambda kind: editing.add_block(diagram, kind, point, socket=socket, wire=wire)
        )
        self.picker.open_at(self.mapToGlobal(self.mapFromScene(point)))

    def dragEnterEvent(self, event: Any) -> None:
        event.setAccepted(event.mimeData().hasFormat(BLOCK_MIME) or event.mimeData().hasUrls())

    def dragMoveEvent(self, event: Any) -> None:
        self.dragEnterEvent(event)
        under = self.diagram.wire_at(self.mapToScene(event.position().toPoint()))
        info = self.document.offered.get(_dragged_type(event))
        for connection, wire in self.diagram.wires.items():
            wire.light(bool(wire is under and info and self.diagram.splice(info, connection)))

    def dragLeaveEvent(self, event: Any) -> None:
        for wire in self.diagram.wires.values():
            wire.light(False)

    def dropEvent(self, event: Any) -> None:
        point, self.fitting = self.mapToScene(event.position().toPoint()), False
        self.setFocus()
        if (kind := _dragged_type(event)) in self.document.offered:
            wire = self.diagram.wire_at(point)
            editing.add_block(self.diagram, kind, point, wire=wire.connection if wire else None)
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        for index, path in enumerate(paths):
            if not editing.add_file(self.diagram, path, point + QPointF(0, 100 * index)):
                self.file_dropped.emit(path)
        event.acceptProposedAction()

    # Mouse and keys

    def step_selection(self, dx: int, dy: int, *, extend: bool) -> None:
        """Select the next block in a direction, perhaps besides those that are selected."""
        diagram, chosen = self.diagram, self.diagram.selected_blocks()
        start = self._last_chosen if self._last_chosen in chosen else next(iter(chosen), None)
        if name := keyboard.neighbour(diagram, start, dx, dy):
            self._last_chosen = name
            diagram.select([*chosen, name] if extend else [name])
            self.ensureVisible(diagram.blocks[name], 10, 10)

    def offer_wires(self) -> None:
        """Open a menu of the wires that the selected block could have, and those that it has."""
        item = self.diagram.blocks[self.diagram.selected_blocks()[0]]
        menu = self.menu = passing_menu(self)
        keyboard.fill_wire_menu(menu, self.diagram, item.name, self.offer, self._choose_wire)
        menu.popup(self.mapToGlobal(self.mapFromScene(item.pos() + item.body().topRight())))
        menu.setActiveAction(next((a for a in menu.actions() if not a.isSeparator()), None))

    def _choose_wire(self, connection: Connection) -> None:
        self.diagram.clearSelection()
        self.diagram.wires[connection].setSelected(True)
        self.wire_clicked.emit(connection)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        diagram, point, button = self.diagram, self.mapToScene(event.pos()), event.button()
        item, self.fitting = self.itemAt(event.pos()), False
        self._end_gesture()
        if button == Qt.MouseButton.MiddleButton or self._space:
            self._grip = event.position()
            sure(self.viewport()).setCursor(Qt.CursorShape.ClosedHandCursor)
        elif button == Qt.MouseButton.LeftButton and (socket := diagram.socket_at(point)):
            self.gesture = Wiring(diagram, socket, self.offer)
        elif item is None or item.hasFocus():
            if button == Qt.MouseButton.LeftButton:
                super().mousePressEvent(event)
        else:
            diagram.setFocusItem(None)
            if event.modifiers() & _CHOOSING:
                item.setSelected(not item.isSelected())
            elif not item.isSelected():
                diagram.clearSelection()
                item.setSelected(True)
            if button == Qt.MouseButton.LeftButton and isinstance(item, WireItem):
                self.wire_clicked.emit(item.connection)
            elif button == Qt.MouseButton.LeftButton:
                self.gesture = Move(diagram, point)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self.mapToScene(event.pos())
        if self._grip is not None:
            self._pan((event.position() - self._grip).toPoint())
            self._grip = event.position()
        elif self.gesture:
            say(self.remark, self.gesture.move(point))
            self.remark.adjustSize()
            left = max(min(event.pos().x() + 14, self.width() - self.remark.width()), 0)
            self.remark.move(left, min(event.pos().y() + 16, self.height() - self.remark.height()))
        else:
            on_port = not event.buttons() and self.diagram.socket_at(point)
            shape = Qt.CursorShape.CrossCursor if on_port else Qt.CursorShape.ArrowCursor
            sure(self.viewport()).setCursor(shape)
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._grip = None
        sure(self.viewport()).unsetCursor()
        if self.gesture:
            self.gesture.finish(self.mapToScene(event.pos()))
            self._end_gesture()
        elif (
            self.rubberBandRect().isValid()
            or not self.itemAt(event.pos())
            or self.diagram.focusItem()
        ):
            super().mouseReleaseEvent(event)

    def _end_gesture(self) -> None:
        gesture, self.gesture = self.gesture, None
        if gesture:
            gesture.end()
            self.remark.hide()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        item, point = self.itemAt(event.pos()), self.mapToScene(event.pos())
        if event.button() != Qt.MouseButton.LeftButton or self.diagram.socket_at(point):
            self.mousePressEvent(event)
        elif isinstance(item, BlockItem):
            self.block_opened.emit(item.name)
        elif isinstance(item, NoteItem):
            item.begin_editing()
        else:
            self.offer(point, wire=item.connection if isinstance(item, WireItem) else None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        diagram, modifiers = self.diagram, event.modifiers()
        is_moving = diagram.selected_blocks() or diagram.selected_notes()
        if diagram.focusItem():
            super().keyPressEvent(event)
        elif event.key() == Qt.Key.Key_Escape and self.gesture:
            self._end_gesture()
        elif event.key() == Qt.Key.Key_Escape:
            diagram.clearSelection()
        elif event.key() == Qt.Key.Key_Space:
            self._space = True
        elif event.key() == Qt.Key.Key_Return and len(diagram.selected_blocks()) == 1:
            self.block_opened.emit(diagram.selected_blocks()[0])
        elif event.key() in _ARROWS and modifiers & _CHOOSING:
            extend = bool(modifiers & Qt.KeyboardModifier.ShiftModifier)
            self.step_selection(*_ARROWS[event.key()], extend=extend)
        elif event.key() in _ARROWS and is_moving:
            for item in diagram.selectedItems():
                if not isinstance(item, WireItem):
                    item.setPos(item.pos() + QPointF(*_ARROWS[event.key()]) * GRID)
            self.document.edit(
                "Move", diagram.placed(), merge=("nudge", *diagram.selected_blocks())
            )
        else:
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._space &= event.key() != Qt.Key.Key_Space or event.isAutoRepeat()

    def focusOutEvent(self, event: Any) -> None:
        self._space = False
        super().focusOutEvent(event)

    def event(self, event: Any) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and self.gesture:
            event.accept()  # an edit must not take a block from under the mouse
            return True
        return super().event(event)

    def viewportEvent(self, event: Any) -> bool:
        if event.type() == QEvent.Type.ToolTip:
            socket = self.diagram.socket_at(self.mapToScene(event.pos()))
            if socket and (declared := self.diagram.port(socket)):
                signal = self.document.analysis.signals.get(socket.pin)
                about = describe_signal(signal) if signal else str(declared.port)
                optional = " (optional)" * declared.port.optional
                QToolTip.showText(event.globalPos(), tip(f"{socket.pin}{optional}\n{about}"), self)
                return True
        return super().viewportEvent(event)

    def drawBackground(self, painter: QPainter, rect: QRectF) -> None:
        painter.save()
        paint_backdrop(painter, rect, self.zoom)
        if not (self.diagram.blocks or self.diagram.notes):
            painter.resetTransform()
            painter.setPen(QColor(theme.current().muted))
            painter.setFont(theme.font(15))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, _INVITATION)
        painter.restore()


def _dragged_type(event: Any) -> str:
    return bytes(event.mimeData().data(BLOCK_MIME)).decode()
