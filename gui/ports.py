"""A subgraph's ports as blocks. The file lists them in its `ports` section; the editor draws them.

An open document holds the unfolded graph, so that ports are wired, renamed and deleted as any block
is. It is folded again wherever it is saved or run.
"""

from dataclasses import replace
from typing import Any

from corrflow.runtime.graph.model import NAME, Connection, Entry, Graph, Pin

INPUT, OUTPUT = "input_port", "output_port"
_SIDES = {INPUT: "inputs", OUTPUT: "outputs"}
_SUFFIX = "-port"
"""Sets a port's block apart from another block of its name. No port can have a hyphen."""


def port_blocks(graph: Graph, *kinds: str) -> list[str]:
    return [name for name, entry in graph.blocks.items() if entry.type in (kinds or _SIDES)]


def port_name(block: str) -> str:
    return block.removesuffix(_SUFFIX)


def is_subgraph(graph: Graph) -> bool:
    return bool(port_blocks(graph))


def _written(graph: Graph) -> dict[str, dict[str, Any]] | None:
    """Each side's ports as the file has them; None if the section cannot be understood."""
    section = graph.sections.get("ports") or {}
    if not isinstance(section, dict):
        return None
    sides = {side: section.get(side) or {} for side in _SIDES.values()}
    if not all(isinstance(ports, dict) for ports in sides.values()):
        return None
    names = [name for ports in sides.values() for name in ports]
    are_names = all(isinstance(name, str) and NAME.fullmatch(name) for name in names)
    return sides if are_names and len(set(names)) == len(names) else None


def _pins(written: Any) -> list[Pin]:
    return [Pin.parse(str(text)) for text in (written if isinstance(written, list) else [written])]


def unfolded(graph: Graph) -> Graph:
    """Return the graph with a block for each port, wired to the pins that the port leads to."""
    sides = _written(graph) or {}
    for kind, side in _SIDES.items():
        for port, written in sides.get(side, {}).items():
            name = port + _SUFFIX if port in graph.blocks else port
            ends = [
                (Pin(name), pin) if kind == INPUT else (pin, Pin(name)) for pin in _pins(written)
            ]
            graph = graph.with_block(name, Entry(kind))
            graph = graph.with_connections(Connection(*pair) for pair in ends)
    return graph


def inner_pins(graph: Graph, block: str) -> list[Pin]:
    """The pins of ordinary blocks that a port's block is wired to."""
    ports = port_blocks(graph)
    ends = [c.target if c.source.block == block else c.source for c in graph.connections
            if block in (c.source.block, c.target.block)]  # fmt: skip
    return [pin for pin in ends if pin.block not in ports]


def folded(graph: Graph) -> Graph:
    """Return the graph as its file has it. A port that leads to no block is left out."""
    before, blocks = _written(graph), port_blocks(graph)
    if not blocks and not any((before or {}).values()):
        return graph
    sides: dict[str, dict[str, Any]] = {side: {} for side in _SIDES.values()}
    for block in blocks:
        side, port = _SIDES[graph.blocks[block].type], port_name(block)
        pins, was = inner_pins(graph, block), before and before[side].get(port)
        if pins == _pins(was):
            sides[side][port] = was
        elif pins:
            sides[side][port] = [str(pin) for pin in pins] if pins[1:] else str(pins[0])
    sections = dict(graph.sections)
    if repr(sides) != repr(before):  # the order counts, as a bare name means the first port
        sections["ports"] = {side: ports for side, ports in sides.items() if ports}
    return replace(graph.without_blocks(blocks), layout=graph.layout, sections=sections)
