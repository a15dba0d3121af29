"""Selecting and wiring without a mouse."""

import math
from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import QPointF
from PyQt6.QtWidgets import QMenu

from corrflow.runtime.editing.arrange import COLUMN
from corrflow.runtime.graph.model import Connection

from .. import edits
from ..widgets import sure
from . import editing
from .block_item import WIDTH, Socket
from .scene import Scene

_MOST_TARGETS = 20
_SIDEWAYS = 2.5  # a step across the direction counts for this many along it


def neighbour(scene: Scene, start: str | None, dx: int, dy: int) -> str | None:
    """Return the nearest block in a direction; without a start, the first on the left."""
    centres = {name: item.pos() + item.body().center() for name, item in scene.blocks.items()}
    if start not in centres:
        return min(centres, key=lambda name: (centres[name].x(), centres[name].y()), default=None)
    costs = {}
    for name, centre in centres.items():
        step = centre - centres[start]
        if (along := step.x() * dx + step.y() * dy) > 1:
            costs[name] = along + _SIDEWAYS * abs(step.x() * dy + step.y() * dx)
    return min(costs, key=costs.__getitem__, default=None)


def fill_wire_menu(
    menu: QMenu,
    scene: Scene,
    block: str,
    offer: Callable[[QPointF, Socket], None],
    choose: Callable[[Connection], None],
) -> None:
    """List what each output of a block can be wired to, and then the wires that it has."""
    item, document = scene.blocks[block], scene.document
    outputs = [socket for socket in item.sockets if not socket.is_input]
    wires = {edits.in_full(connection, document.infos) for connection in scene.wires}
    fed = {wire.target for wire in wires}

    def connect(source: Socket, target: Socket) -> None:
        document.edit("Connect", editing.joined(scene, scene.placed(), source, target))

    def rank(target: Socket) -> tuple[bool, float]:
        """Inputs that wait for a wire come first, and of them the nearest."""
        is_waiting = target.pin not in fed and not sure(scene.port(target)).port.optional
        step = scene.anchor(target) - item.pos()
        return not is_waiting, math.hypot(step.x(), step.y())

    for source in outputs:
        choices = menu if len(outputs) == 1 else sure(menu.addMenu(f"Wire {source.pin.port} to"))
        inputs = [s for other in scene.blocks.values() if other is not item for s in other.sockets]
        legal = [
            socket
            for socket in inputs
            if not (scene.refusal(source, socket) or (source.pin, socket.pin) in wires)
        ]
        for target in sorted(legal, key=rank)[:_MOST_TARGETS]:
            text = f"{target.pin}" + (" (replaces its wire)" if target.pin in fed else "")
            choices.addAction(text, partial(connect, source, target))
        place = scene.free_spot(scene.anchor(source) + QPointF(COLUMN - WIDTH / 2, 0))
        choices.addAction("A new block…", partial(offer, place - QPointF(WIDTH / 2, 0), source))
    menu.addSeparator()
    for connection in scene.wires:
        if block in (connection.source.block, connection.target.block):
            menu.addAction(f"Select {connection}", partial(choose, connection))
