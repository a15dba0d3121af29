"""The edits that need to know blocks' ports. Each takes a graph and returns another."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corrflow.runtime.block.ports import Port
from corrflow.runtime.block.signal import Signal
from corrflow.runtime.editing.arrange import snapped
from corrflow.runtime.editing.uses import used_variables
from corrflow.runtime.graph.model import Connection, Graph, Pin

from .engine.messages import BlockInfo, PortInfo

Infos = Mapping[str, BlockInfo]
_DTYPES = {"complex": complex, "integer": int, "boolean": bool}


class Note(NamedTuple):
    text: str
    x: float
    y: float


def with_section(graph: Graph, key: str, content: Any) -> Graph:
    """Set a section of the file, or remove it if the content is empty."""
    sections = {**graph.sections, key: content}
    return replace(graph, sections={k: v for k, v in sections.items() if v or k != key})


def notes_of(graph: Graph) -> dict[int, Note]:
    """By their places in the file's list. Anything else in that section is left as it is."""
    found = {}
    for index, note in enumerate(_listed_notes(graph)):
        match note:
            case {"text": text, "at": [int() | float() as x, int() | float() as y]}:
                found[index] = Note(str(text), x, y)
    return found


def _listed_notes(graph: Graph) -> list[Any]:
    listed = graph.sections.get("notes") or []
    return listed if isinstance(listed, list) else [listed]


def with_notes(graph: Graph, changes: Mapping[int, Note | None], *added: Note) -> Graph:
    notes = [*(dict(enumerate(_listed_notes(graph))) | dict(changes)).values(), *added]
    listed = [
        {"text": note.text, "at": list(snapped(note.x, note.y))} if isinstance(note, Note) else note
        for note in notes
        if note is not None
    ]
    return with_section(graph, "notes", listed)


def missing_block(graph: Graph, name: str) -> BlockInfo:
    """A stand-in for a block of an unknown type, with the ports that its wires name."""
    anything = PortInfo(Port("anything", rank=None))
    kind = graph.blocks[name].type
    return BlockInfo(
        kind,
        kind or "No type",
        inputs={c.target.port: anything for c in graph.connections if c.target.block == name},
        outputs={c.source.port: anything for c in graph.connections if c.source.block == name},
        installed=False,
    )


def in_full(connection: Connection, infos: Infos) -> Connection:
    """With the names of first ports filled in."""

    def full(pin: Pin, side: str) -> Pin:
        info = infos.get(pin.block)
        if pin.port or not (info and info.installed):
            return pin
        return Pin(pin.block, next(iter(getattr(info, side)), ""))

    return Connection(full(connection.source, "outputs"), full(connection.target, "inputs"))


def connected(
    graph: Graph, infos: Infos, source: Pin, target: Pin, dormant: Collection[str] = ()
) -> Graph:
    """Feed an input in place of what fed it. Wires from `dormant` blocks stay, as alternatives."""
    rivals = [
        c
        for c in graph.connections
        if in_full(c, infos).target == target
        and (c.source.block in dormant) == (source.block in dormant)
    ]
    first_output = next(iter(infos[source.block].outputs))
    only_input = len(infos[target.block].inputs) == 1
    wire = Connection(
        Pin(source.block) if source.port == first_output else source,
        Pin(target.block) if only_input else target,
    )
    return graph.without_connections(rivals).with_connections([wire])


def likely_signal(output: PortInfo) -> Signal:
    """What an output gives, as far as its declaration says."""
    port = output.port
    if port.kind == "events":
        fields = "start", "time", *output.event_fields
        return Signal(np.dtype([(name, float) for name in fields]))
    return Signal(np.dtype(_DTYPES.get(port.kind, float)), (2,) * (port.rank or 0))


def refusal(output: PortInfo, signal: Signal | None, input_: PortInfo) -> str | None:
    """Why a wire is illegal. Without a known signal, only what cannot fit at all is refused."""
    if signal:
        return input_.refusal(signal)
    if output.port.kind == "anything":
        return None
    if output.port.rank is None:
        input_ = replace(input_, port=replace(input_.port, rank=None))
    cause = input_.refusal(likely_signal(output))
    return cause and f"takes {input_.port}, but gets {output.port}"


def fitting_input(info: BlockInfo, output: PortInfo, signal: Signal | None) -> str | None:
    return next((n for n, port in info.inputs.items() if not refusal(output, signal, port)), None)


def fitting_output(info: BlockInfo, input_: PortInfo) -> str | None:
    return next((n for n, port in info.outputs.items() if not refusal(port, None, input_)), None)


def variable_of(graph: Graph, block: str, key: str) -> str | None:
    """Return the variable that a parameter only names, if it does."""
    name = str(graph.blocks[block].parameters.get(key, "")).removeprefix("$")
    return name if name in graph.variables else None


def with_value(graph: Graph, block: str, key: str, value: Any) -> Graph:
    """Set a parameter or, where it only names a variable, that variable."""
    if variable := variable_of(graph, block, key):
        return graph.with_variable(variable, value)
    return graph.with_parameter(block, key, value)


def excerpt(graph: Graph, names: Collection[str], notes: Iterable[Note] = ()) -> Graph:
    """Some blocks as a graph of their own, with the variables that they use."""
    part = graph.without_blocks(graph.blocks.keys() - set(names))
    variables = {name: graph.variables[name] for name in used_variables(part)}
    alone = Graph("", "", variables, part.blocks, part.connections, part.layout)
    return with_notes(alone, {}, *notes)


def merged(graph: Graph, part: Graph, x: float, y: float) -> tuple[Graph, list[str]]:
    """Add another graph's blocks under free names, with their top left corner at (x, y)."""
    notes = list(notes_of(part).values())
    corners = [*part.layout.values(), *(note[1:] for note in notes)] or [(0, 0)]
    dx, dy = x - min(c[0] for c in corners), y - min(c[1] for c in corners)
    names = {}
    for name, entry in part.blocks.items():
        names[name] = graph.free_name(name)
        left, top = part.layout[name]
        graph = graph.with_block(names[name], entry)
        graph = graph.with_places({names[name]: snapped(left + dx, top + dy)})
    graph = graph.with_connections(
        Connection(*(Pin(names[pin.block], pin.port) for pin in connection))
        for connection in part.connections
        if all(pin.block in names for pin in connection)
    )
    new = {name: value for name, value in part.variables.items() if name not in graph.variables}
    graph = replace(graph, variables={**graph.variables, **new})
    moved = [Note(note.text, note.x + dx, note.y + dy) for note in notes]
    return with_notes(graph, {}, *moved), list(names.values())


def path_text(graph: Graph, path: Path, folder: Path | None = None) -> str:
    """A file's name for a parameter: relative if it lies in the graph's folder, or in `folder`."""
    folder = (folder or graph.folder).absolute()
    text = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
    return text.replace("$", "$$")
