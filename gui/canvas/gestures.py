"""What a drag on the canvas does, from the press to the release."""

from collections.abc import Callable

from PyQt6.QtCore import QPointF
from PyQt6.QtGui import QColor

from corrflow.runtime.editing.arrange import snapped
from corrflow.runtime.graph.model import Connection

from .. import edits, theme
from . import editing
from .block_item import Socket
from .items import WireItem
from .routing import wire_path
from .scene import Scene

_MAGNET = 16


class Gesture:
    def move(self, point: QPointF) -> str:
        """Follow the mouse. Returns what to tell the user there."""
        raise NotImplementedError

    def finish(self, point: QPointF) -> None:
        raise NotImplementedError

    def end(self) -> None:
        """Take away whatever showed the drag. Without `finish`, this cancels it."""


class Move(Gesture):
    """Moves the selection. A lone block without wires can be dropped into one."""

    def __init__(self, scene: Scene, start: QPointF):
        self.scene, self.start = scene, start
        self.names = set(scene.selected_blocks())
        self.origins = {i: i.pos() for i in scene.selectedItems() if not isinstance(i, WireItem)}
        carried = {c: sum(pin.block in self.names for pin in c) for c in scene.wires}
        self.origins |= {scene.wires[c]: QPointF() for c, ends in carried.items() if ends == 2}
        self.stretched = [c for c, ends in carried.items() if ends == 1]
        wired = {pin.block for connection in scene.wires for pin in connection}
        self.loose = min(self.names) if len(self.names) == 1 and not self.names & wired else None
        self.target: WireItem | None = None
        self.moved = False
        scene.dragging = True

    def move(self, point: QPointF) -> str:
        scene, shift = self.scene, point - self.start
        self.moved |= shift.manhattanLength() > 5
        if not self.moved:
            return ""
        for item, origin in self.origins.items():
            item.setPos(origin + QPointF(*snapped(shift.x(), shift.y())))
        scene.route(self.stretched)
        if self.target:
            self.target.light(False)
        self.target = None
        wire = scene.wire_at(point) if self.loose else None
        if self.loose and wire and wire.connection:
            fits = scene.splice(scene.document.infos[self.loose], wire.connection)
            self.target = wire if fits else None
            wire.light(bool(fits))
        return "Insert into this wire" if self.target else ""

    def finish(self, point: QPointF) -> None:
        scene, graph = self.scene, self.scene.placed()
        if self.loose and self.target and self.target.connection:
            info = scene.document.infos[self.loose]
            graph = editing.spliced(scene, graph, self.loose, info, self.target.connection)
        if self.moved:
            scene.document.edit("Move", graph)

    def end(self) -> None:
        self.scene.dragging = False
        if self.moved:
            self.scene.mirror()


class Wiring(Gesture):
    """Draws a wire from a port. Dragging from a fed input picks up the wire that feeds it."""

    def __init__(self, scene: Scene, socket: Socket, offer: Callable[[QPointF, Socket], None]):
        self.scene, self.pressed, self.start, self.offer = scene, socket, socket, offer
        self.lifted: Connection | None = None
        for connection in scene.wires if socket.is_input else ():
            source, target = edits.in_full(connection, scene.document.infos)
            if target == socket.pin:
                self.lifted, self.start = connection, Socket(source, False)
        if self.lifted:
            scene.wires[self.lifted].hide()
        self.wire = WireItem()
        self.wire.lit = True
        self.wire.setZValue(1)
        scene.addItem(self.wire)
        for item in scene.blocks.values():
            item.legal = {s for s in item.sockets if not scene.refusal(self.start, s)}
            item.update()
        self.move(scene.anchor(socket))

    def _aim(self, point: QPointF) -> Socket | None:
        """The port under the mouse or, over a block, the best of its ports."""
        if socket := self.scene.socket_at(point, _MAGNET):
            return socket
        item = self.scene.block_at(point)
        if not item or item.name == self.start.pin.block:
            return None
        fed, legal = self.scene.document.analysis.feeds, item.legal or set()
        sockets = [s for s in item.sockets if s.is_input != self.start.is_input]
        return min(sockets, key=lambda s: (s not in legal, s.pin in fed), default=None)

    def move(self, point: QPointF) -> str:
        scene, colours, aim = self.scene, theme.current(), self._aim(point)
        refusal = scene.refusal(self.start, aim) if aim and aim != self.start else None
        ends = [scene.anchor(self.start), scene.anchor(aim) if aim and not refusal else point]
        self.wire.colour = QColor(colours.error if refusal else colours.accent)
        start, end = ends[::-1] if self.start.is_input else ends
        self.wire.follow(wire_path(start, end))
        return refusal or ""

    def finish(self, point: QPointF) -> None:
        scene, aim = self.scene, self._aim(point)
        graph = scene.placed().without_connections(filter(None, [self.lifted]))
        if aim is None and self.lifted:
            scene.document.edit("Disconnect", graph)
        elif aim is None:
            self.offer(point, self.start)
        elif aim != self.pressed and not scene.refusal(self.start, aim):
            scene.document.edit("Connect", editing.joined(scene, graph, self.start, aim))

    def end(self) -> None:
        self.scene.removeItem(self.wire)
        if self.lifted in self.scene.wires:
            self.scene.wires[self.lifted].show()
        for item in self.scene.blocks.values():
            item.legal = None
            item.update()
