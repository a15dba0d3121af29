"""The graphs that a robust one is compared with."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..block.base import Block, changed_parameters
from ..graph.model import Connection, Entry, Graph, Pin
from ..plan.planner import Plan

GUARDS = {
    "clipper at 1σ": Entry("clipper", {"factor": 1}),
    "clipper at 3σ": Entry("clipper", {"factor": 3}),
    "blanker at 3σ": Entry("blanker", {"factor": 3}),
}


def flattened(planned: Plan, out: Path) -> Graph:
    """The blocks that will run, those of subgraphs too, with every value and port spelt out.

    They keep their names, and so their noise. Outputs are relative to `out` again.
    """

    def written(block: Block, key: str) -> Any:
        value = getattr(block, key)
        if "output" in block.spec.parameters[key].kinds and value:
            value = str(value.relative_to(out.resolve()))
        return value.replace("$", "$$") if isinstance(value, str) else value

    entries = {}
    for name, block in planned.resolved.blocks.items():
        entry = planned.graph.blocks[name]
        given = {*entry.parameters, *changed_parameters(block)}
        entries[name] = Entry(entry.type, {key: written(block, key) for key in given})
    wires = (Connection(source, target) for target, source in planned.resolved.feeds.items())
    return Graph(planned.graph.title, blocks=entries, connections=tuple(wires))


def with_baselines(flat: Graph, planned: Plan, baselines: Mapping[str, type[Block]]) -> Graph:
    """A baseline gets the parameters that it shares, and what needs a port it lacks drops out."""
    blocks = dict(flat.blocks)
    for name, cls in baselines.items():
        shared = blocks[name].parameters.keys() & cls.spec.parameters.keys() - {"load_from"}
        blocks[name] = Entry(cls.spec.name, {key: blocks[name].parameters[key] for key in shared})
    gone = [
        wire
        for wire in flat.connections
        if (own := baselines.get(wire.source.block)) and wire.source.port not in own.spec.outputs
    ]
    for _, (reader, port) in gone:
        if not planned.resolved.blocks[reader].spec.inputs[port].optional:
            blocks[reader] = replace(blocks[reader], enabled=False)
    return replace(flat, blocks=blocks).without_connections(gone)


def guarded(flat: Graph, planned: Plan, robust: list[str], guard: Entry) -> Graph:
    """Put a guard ahead of each block's first input, or of `desired` if the noise is there."""
    guards: dict[Pin, Pin] = {}
    for name in robust:
        inputs = list(planned.bindings[name].inlets)
        ports = ["desired"] if "desired" in inputs else [p for p in inputs if p in (inputs[0], "y")]
        guards |= {Pin(name, port): Pin(f"{name}-{port}-guard") for port in ports}
    wires = [Connection(source, guards.get(target, target)) for source, target in flat.connections]
    wires += [Connection(added, target) for target, added in guards.items()]
    blocks = {**flat.blocks, **{added.block: guard for added in guards.values()}}
    return replace(flat, blocks=blocks, connections=tuple(wires))
