"""The edits that act on a scene: at a place in it, or on its selection."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QPointF

from corrflow.runtime.editing.arrange import COLUMN, arrange, snapped
from corrflow.runtime.graph.file import graph_text, parse_graph
from corrflow.runtime.graph.locations import relative_name
from corrflow.runtime.graph.model import Connection, Entry, Graph, Pin

from .. import edits, ports
from ..document import Document
from ..engine.messages import BlockInfo
from .block_item import FIRST_PORT, WIDTH, Socket
from .items import WireItem
from .scene import USUAL_HEIGHT, Scene

_PORT_NAMES = {ports.INPUT: "x", ports.OUTPUT: "y"}


def joined(scene: Scene, graph: Graph, a: Socket, b: Socket) -> Graph:
    source, target = (b, a) if a.is_input else (a, b)
    document = scene.document
    known = document.offered
    infos = {n: document.infos.get(n) or known[e.type] for n, e in graph.blocks.items()}
    dropped = document.analysis.dropped  # also blocks inside subgraphs, or since deleted
    switched = {name for name, e in graph.blocks.items() if name in dropped and not e.bypass}
    return edits.connected(graph, infos, source.pin, target.pin, switched)


def spliced(scene: Scene, graph: Graph, name: str, info: BlockInfo, wire: Connection) -> Graph:
    """Put a block into a wire, and move what follows aside if there is no room."""
    if not (ends := scene.splice(info, wire)):
        return graph
    source, target = edits.in_full(wire, scene.document.infos)
    graph = graph.without_connections([wire])
    graph = joined(scene, graph, Socket(source, False), Socket(Pin(name, ends[0]), True))
    graph = joined(scene, graph, Socket(Pin(name, ends[1]), False), Socket(target, True))
    left, right = graph.layout[source.block][0], graph.layout[target.block][0]
    if 0 < right - left < 2 * COLUMN:
        shift = left + 2 * COLUMN - right
        places = {n: (x + shift, y) for n, (x, y) in graph.layout.items() if x >= right}
        graph = graph.with_places(places | {name: (left + COLUMN, graph.layout[name][1])})
    return graph


def add_block(
    scene: Scene,
    kind: str,
    centre: QPointF,
    parameters: Mapping[str, Any] | None = None,
    *,
    socket: Socket | None = None,
    wire: Connection | None = None,
) -> None:
    """Add a block, joined to a socket or put into a wire where it fits."""
    graph, info = scene.placed(), scene.document.offered[kind]
    name = graph.free_name(_PORT_NAMES.get(kind) or _name_for(Path(kind)))
    if socket:  # its port goes to the mouse, but not over the wire's label
        side = -1 if socket.is_input else 1
        x = centre.x() + side * WIDTH / 2
        beside = graph.layout[socket.pin.block][0] + WIDTH / 2 + side * COLUMN
        centre = QPointF(beside if abs(x - beside) < COLUMN - WIDTH else x, centre.y())
    graph = _with_block(graph, name, Entry(kind, parameters or {}), centre)
    if socket and (port := scene.fitting_port(info, socket)):
        graph = joined(scene, graph, socket, Socket(Pin(name, port), not socket.is_input))
    elif wire:
        graph = spliced(scene, graph, name, info, wire)
    _commit(scene, name, graph)


def add_file(scene: Scene, path: Path, centre: QPointF) -> bool:
    """Give a file to the source under it, or else to a new one. False if none reads it."""
    document, graph = scene.document, scene.document.graph
    text, readers = edits.path_text(graph, path), document.library.catalogue.readers
    under = scene.block_at(centre)
    if under and (key := _file_parameter(document, under.name)):
        document.edit(f"Set {key}", edits.with_value(graph, under.name, key, text))
        scene.select([under.name])
    elif kind := readers.get(path.suffix.lower()):
        add_block(scene, kind, centre, {"path": text})
    else:
        return False
    return True


def _file_parameter(document: Document, block: str) -> str | None:
    """The parameter that takes a dropped file: of a source, or of a subgraph that reads one."""
    info = document.infos[block]
    if info.type in document.library.catalogue.readers.values() or document.file_of(block):
        return next((key for key, p in info.parameters.items() if "input" in p.kinds), None)
    return None


def add_subgraph(scene: Scene, path: Path, centre: QPointF) -> None:
    graph = scene.placed()
    name = graph.free_name(_name_for(path))
    kind = relative_name(path, graph.folder)
    _commit(scene, name, _with_block(graph, name, Entry(kind), centre))


def _name_for(path: Path) -> str:
    return re.sub(r"\W|^(?=\d)", "_", path.stem)


def _with_block(graph: Graph, name: str, entry: Entry, centre: QPointF) -> Graph:
    """`centre` comes to lie level with the block's first ports."""
    place = snapped(centre.x() - WIDTH / 2, centre.y() - FIRST_PORT)
    return graph.with_block(name, entry).with_places({name: place})


def _commit(scene: Scene, name: str, graph: Graph) -> None:
    scene.document.edit(f"Add {name}", graph)
    scene.select([name])
    scene.added.emit(name)


def add_note(scene: Scene, at: QPointF) -> None:
    note = edits.Note("Note", at.x(), at.y())
    scene.document.edit("Add note", edits.with_notes(scene.placed(), {}, note))
    scene.notes[max(scene.notes)].begin_editing()


def delete(scene: Scene) -> None:
    graph = scene.placed().without_blocks(scene.selected_blocks())
    graph = graph.without_connections(scene.selected_wires())
    graph = edits.with_notes(graph, dict.fromkeys(scene.selected_notes()))
    if scene.selectedItems():
        scene.clearSelection()
        scene.document.edit("Delete", graph)


def toggle(scene: Scene, switch: str) -> None:
    """Flip `enabled` or `bypass`, alike for all selected blocks."""
    graph, names = scene.document.graph, scene.selected_blocks()
    change: Any = {switch: not all(getattr(graph.blocks[name], switch) for name in names)}
    for name in names:
        graph = graph.with_block(name, replace(graph.blocks[name], **change))
    scene.document.edit("Bypass" if switch == "bypass" else "Enable or disable", graph)


def copy(scene: Scene) -> str:
    names, notes = scene.selected_blocks(), scene.selected_notes().values()
    return graph_text(edits.excerpt(scene.placed(), names, notes)) if names or notes else ""


def paste(scene: Scene, text: str, at: QPointF) -> None:
    """Raises `InputError` if the text is no flowgraph."""
    part = parse_graph(text)[0]
    if part.blocks.keys() - part.layout.keys():
        part = part.with_places(arrange(part, dict.fromkeys(part.blocks, USUAL_HEIGHT)))
    graph, names = edits.merged(scene.placed(), part, at.x(), at.y())
    scene.document.edit("Paste", graph)
    scene.select(names)


def duplicate(scene: Scene) -> None:
    if text := copy(scene):
        chosen = [item for item in scene.selectedItems() if not isinstance(item, WireItem)]
        bottom = max(item.sceneBoundingRect().bottom() for item in chosen)
        paste(scene, text, QPointF(min(item.x() for item in chosen), bottom + 15))


def place_around(graph: Graph, names: list[str], at: QPointF) -> Graph:
    """Arrange new blocks from a place on, and move what lies to their right out of the way."""
    part = graph.without_blocks(graph.blocks.keys() - set(names))
    places = arrange(part, dict.fromkeys(names, USUAL_HEIGHT))
    width, height = (max((place[axis] for place in places.values()), default=0) for axis in (0, 1))
    moved = {name: (x + width, y) for name, (x, y) in graph.layout.items() if x > at.x()}
    new = {name: snapped(at.x() + x, at.y() + y - height / 2) for name, (x, y) in places.items()}
    return graph.with_places(moved | new)


def rearrange(scene: Scene) -> None:
    heights = {name: item.height for name, item in scene.blocks.items()}
    graph = scene.document.graph
    scene.document.edit("Arrange", graph.with_places(arrange(graph, heights)))
