"""The items that mirror a document: what is where, and what is selected."""

import zlib
from collections.abc import Iterable
from typing import Any

from PyQt6.QtCore import QPointF, QRectF, pyqtSignal
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QGraphicsScene

from corrflow.runtime.block.signal import kind_of
from corrflow.runtime.editing.arrange import COLUMN, arrange, snapped
from corrflow.runtime.graph.model import Connection, Graph

from .. import edits, ports, theme
from ..document import Document
from ..engine.messages import BlockInfo, PortInfo
from ..widgets import tip
from ..wording import describe_signal
from .block_item import BlockItem, Socket
from .face import face_of
from .items import NoteItem, WireItem
from .routing import wire_path

_REACH = 10
_PORT_SPACING = 90
USUAL_HEIGHT = 110


class Scene(QGraphicsScene):
    picked = pyqtSignal()
    """The selection has changed. Unlike `selectionChanged`, never while items are half updated."""
    added = pyqtSignal(str)

    def __init__(self, document: Document):
        super().__init__(-1e5, -1e5, 2e5, 2e5)
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.document = document
        self.blocks: dict[str, BlockItem] = {}
        self.wires: dict[Connection, WireItem] = {}
        self.notes: dict[int, NoteItem] = {}
        self._arranged: tuple[Any, dict[str, tuple[float, float]]] = None, {}
        self._ends: dict[Connection, Connection] = {}
        self._busy = self.dragging = False
        document.changed.connect(self.mirror)
        document.analysed.connect(self.mirror)
        document.reported.connect(self._show_shares)
        self.selectionChanged.connect(self._selection_changed)
        self.mirror()

    def mirror(self) -> None:
        """Bring the items up to date, touching only those that differ."""
        document, graph, self._busy = self.document, self.document.graph, True
        drawable = [c for c in graph.connections if all(p.block in graph.blocks for p in c)]
        notes, selected = edits.notes_of(graph), len(self.selectedItems())
        groups: Any = (self.blocks, graph.blocks), (self.wires, set(drawable)), (self.notes, notes)
        for items, wanted in groups:
            for key in [key for key in items if key not in wanted]:
                self.removeItem(items.pop(key))
        wired = {edits.in_full(connection, document.infos).source for connection in drawable}
        for name in graph.blocks:
            face = face_of(document, name, wired)
            if name not in self.blocks:
                self.addItem(self.blocks.setdefault(name, BlockItem(name, face)))
            self.blocks[name].show_face(face)
        if not self.dragging:
            for name, place in self._places().items():
                self.blocks[name].setPos(*place)
        self._mirror_wires(drawable)
        for index, note in notes.items():
            if index not in self.notes:
                self.addItem(self.notes.setdefault(index, NoteItem(index, self._note_written)))
            item = self.notes[index]
            item.setPos(note.x, note.y)
            item.setDefaultTextColor(QColor(theme.current().text))
            if item.toPlainText() != note.text:
                item.setPlainText(note.text)
        self._busy = False
        if selected != len(self.selectedItems()):
            self._selection_changed()

    def _mirror_wires(self, connections: Iterable[Connection]) -> None:
        document = self.document
        for connection in connections:
            if connection not in self.wires:
                self.addItem(self.wires.setdefault(connection, WireItem(connection)))
            wire, signal = self.wires[connection], document.signal(connection)
            source, target = self._ends[connection] = edits.in_full(connection, document.infos)
            declared = self.port(Socket(source, False))
            kind = kind_of(signal.dtype) if signal else declared.port.kind if declared else ""
            faces = [self.blocks[pin.block].face for pin in connection]
            dim = any(face.off and not face.bypassed for face in faces)
            look = theme.current().of_kind(kind), kind == "events", dim
            if look != (wire.colour, wire.events, wire.dim):
                wire.colour, wire.events, wire.dim = look
                wire.update()
            about = describe_signal(signal) if signal else ""
            wire.setToolTip(tip(f"{source} → {target}\n{about}".strip()))
        self.route(self.wires)

    def route(self, connections: Iterable[Connection]) -> None:
        boxes = [item.body().translated(item.pos()) for item in self.blocks.values()]
        for connection in connections:
            source, target = self._ends[connection]
            start, end = self.anchor(Socket(source, False)), self.anchor(Socket(target, True))
            lane = 4 * (zlib.crc32(str(source).encode()) % 4)
            self.wires[connection].follow(wire_path(start, end, boxes, lane))

    def _places(self) -> dict[str, tuple[float, float]]:
        """The file's places, and below them automatic ones for the blocks that have none."""
        graph = self.document.graph
        given = {name: graph.layout[name] for name in graph.blocks if name in graph.layout}
        given |= self._port_places(given)
        heights = {n: item.height for n, item in self.blocks.items() if n not in given}
        key = list(heights), graph.connections, self.document.library.loaded
        if key != self._arranged[0]:  # typing a value must not shuffle the blocks
            top = max((y + self.blocks[n].height + 40 for n, (_, y) in given.items()), default=0)
            places = arrange(graph, heights)
            self._arranged = key, {name: snapped(x, y + top) for name, (x, y) in places.items()}
        return given | self._arranged[1]

    def _port_places(self, given: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        """Ports without a place stand in a column on either side of the blocks that have one."""
        graph, places = self.document.graph, {}
        others = [at for name, at in given.items() if name not in ports.port_blocks(graph)]
        for kind, outer, side in ((ports.INPUT, min, -1), (ports.OUTPUT, max, 1)) if others else ():
            x, y = outer(others)
            for row, name in enumerate(ports.port_blocks(graph, kind)):
                places[name] = snapped(x + side * COLUMN, y + row * _PORT_SPACING)
        return places | given

    def _show_shares(self) -> None:
        shares = self.document.frame.shares
        for name, item in self.blocks.items():
            if (share := round(100 * shares.get(name, 0)) or None) != item.share:
                item.share = share
                item.update()

    def _selection_changed(self) -> None:
        if not self._busy:
            chosen = set(self.selected_blocks())
            for (source, target), wire in self.wires.items():
                wire.light(source.block in chosen or target.block in chosen)
            self.picked.emit()

    def _note_written(self, item: NoteItem) -> None:
        note = edits.Note(item.toPlainText(), item.x(), item.y())
        graph = edits.with_notes(self.document.graph, {item.index: note})
        self.document.edit("Edit note", graph, merge=("note", item.index))

    # What is where

    def bounds(self) -> QRectF:
        """The room that all items take, with a margin."""
        bounds = QRectF()
        for item in self.items():
            is_block = isinstance(item, BlockItem)  # its own bounds leave room for labels
            bounds |= item.mapRectToScene(
                item.shape().boundingRect() if is_block else item.boundingRect()
            )
        return bounds.adjusted(-24, -16, 24, 16)

    def port(self, socket: Socket) -> PortInfo | None:
        info = self.document.infos[socket.pin.block]
        return (info.inputs if socket.is_input else info.outputs).get(socket.pin.port)

    def anchor(self, socket: Socket) -> QPointF:
        return self.blocks[socket.pin.block].anchor(socket)

    def socket_at(self, point: QPointF, reach: float = _REACH) -> Socket | None:
        distances = {
            socket: (item.pos() + centre - point).manhattanLength()
            for item in self.items(
                QRectF(point.x() - reach, point.y() - reach, 2 * reach, 2 * reach)
            )
            if isinstance(item, BlockItem)
            for socket, centre in item.sockets.items()
        }
        near = [socket for socket, distance in distances.items() if distance <= 1.4 * reach]
        return min(near, key=distances.__getitem__, default=None)

    def block_at(self, point: QPointF) -> BlockItem | None:
        return next((item for item in self.items(point) if isinstance(item, BlockItem)), None)

    def wire_at(self, point: QPointF) -> WireItem | None:
        items = self.items(QRectF(point.x() - 8, point.y() - 8, 16, 16))
        return next((i for i in items if isinstance(i, WireItem) and i.connection), None)

    def free_spot(self, centre: QPointF) -> QPointF:
        """The first place to the right where a new block covers no other."""
        room = QRectF(centre.x() - COLUMN / 2, centre.y() - 50, COLUMN, USUAL_HEIGHT)
        while any(isinstance(item, BlockItem) for item in self.items(room)):
            room.translate(30, 0)
        return QPointF(room.center().x(), centre.y())

    def refusal(self, start: Socket, end: Socket) -> str | None:
        """Why two ports cannot be joined."""
        if start.is_input == end.is_input:
            return f"Both are {'inputs' if start.is_input else 'outputs'}."
        source, target = (end, start) if start.is_input else (start, end)
        output, input_ = self.port(source), self.port(target)
        signal = self.document.analysis.signals.get(source.pin)
        cause = output and input_ and edits.refusal(output, signal, input_)
        return f"{target.pin} {cause}." if cause else None

    def fitting_port(self, info: BlockInfo, socket: Socket) -> str | None:
        """The port by which a new block could join a socket."""
        if not (port := self.port(socket)):
            return None
        if socket.is_input:
            return edits.fitting_output(info, port)
        return edits.fitting_input(info, port, self.document.analysis.signals.get(socket.pin))

    def splice(self, info: BlockInfo, wire: Connection) -> tuple[str, str] | None:
        """The input and output by which a block could be put into a wire."""
        source, target = edits.in_full(wire, self.document.infos)
        into = self.fitting_port(info, Socket(source, False))
        out_of = self.fitting_port(info, Socket(target, True))
        return (into, out_of) if into and out_of else None

    # The selection

    def selected_blocks(self) -> list[str]:
        return [name for name, item in self.blocks.items() if item.isSelected()]

    def selected_wires(self) -> list[Connection]:
        return [connection for connection, item in self.wires.items() if item.isSelected()]

    def selected_notes(self) -> dict[int, edits.Note]:
        return {
            index: edits.Note(item.toPlainText(), item.x(), item.y())
            for index, item in self.notes.items()
            if item.isSelected()
        }

    def select(self, names: Iterable[str]) -> None:
        self._busy = True
        self.clearSelection()
        for name in self.blocks.keys() & set(names):
            self.blocks[name].setSelected(True)
        self._busy = False
        self._selection_changed()

    def select_all(self) -> None:
        self.select(self.blocks)
        for note in self.notes.values():
            note.setSelected(True)

    def placed(self) -> Graph:
        """The graph with everything where it stands now."""
        places = {name: snapped(item.x(), item.y()) for name, item in self.blocks.items()}
        graph = self.document.graph
        changed = {name: at for name, at in places.items() if self.blocks[name].isSelected()}
        graph = graph.with_places(places | dict(graph.layout) | changed)
        return edits.with_notes(graph, notes) if (notes := self.selected_notes()) else graph
