"""The graphs that a robust one is compared with."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..block.base import Block, changed_parameters
from ..block.parameters import Span
from ..graph.model import Connection, Entry, Graph, Pin
from ..plan.planner import Plan


class Guard(NamedTuple):
    """A simple remedy for impulses, to put ahead of a baseline, and the levels to try it at."""

    title: str
    kind: str
    parameter: str
    usual: float
    """Its level where there is no score to choose one by."""
    levels: tuple[float, ...]
    takes_complex: bool = True

    def at(self, level: float) -> Entry:
        return Entry(self.kind, {self.parameter: level})

    def name(self, level: float) -> str:
        return f"{self.title.format(level)} + baseline"


GUARDS = (
    Guard("clipper at {:g}σ", "clipper", "factor", 1, (0.5, 1, 1.5, 2, 3, 5, 10)),
    Guard("blanker at {:g}σ", "blanker", "factor", 3, (1.3, 1.6, 2, 2.5, 3, 4, 6, 12)),
    Guard("median of {:g}", "running_median", "length", 3, (3, 5, 9), takes_complex=False),
)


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


def with_aids(
    linear: Graph, planned: Plan, baselines: Mapping[str, type[Block]]
) -> dict[str, Graph]:
    """The baselines with each switch on that is on in their robust blocks, such as `repair`.

    It is empty if there is no such switch, and else has that one graph under its name.
    """
    aids = [
        (name, key)
        for name, cls in baselines.items()
        for key, value in planned.resolved.blocks[name].parameters.items()
        if value is True and cls.spec.defaults.get(key) is False
        if key not in linear.blocks[name].parameters
    ]
    for name, key in aids:
        linear = linear.with_parameter(name, key, True)
    return {f"baseline with {', '.join(sorted({key for _, key in aids}))}": linear} if aids else {}


def noisy_inputs(planned: Plan, robust: list[str]) -> list[Pin]:
    """Each block's first input, with `y` if it has one; or `desired`, if the noise is there."""
    pins = []
    for name in robust:
        inputs = list(planned.bindings[name].inlets)
        ports = ["desired"] if "desired" in inputs else [p for p in inputs if p in (inputs[0], "y")]
        pins += [Pin(name, port) for port in ports]
    return pins


def guarded(flat: Graph, inputs: list[Pin], guard: Entry) -> Graph:
    """Put a guard ahead of each of some inputs."""
    guards = {pin: Pin(f"{pin.block}-{pin.port}-guard") for pin in inputs}
    wires = [Connection(source, guards.get(target, target)) for source, target in flat.connections]
    wires += [Connection(added, target) for target, added in guards.items()]
    blocks = {**flat.blocks, **{added.block: guard for added in guards.values()}}
    return replace(flat, blocks=blocks, connections=tuple(wires))


def first_part(planned: Plan, share: float) -> dict[str, str]:
    """Settings that cut the recordings, and their annotations, to a share of the first one."""
    readers = {
        name: binding
        for name, binding in planned.bindings.items()
        if not binding.inlets and "span" in binding.block.spec.parameters
    }
    signals = [s for binding in readers.values() for s in binding.signals.values() if s.length]
    if not signals:
        return {}
    start, length = signals[0].start, (signals[0].length or 0) * signals[0].period
    return {f"{name}.span": str(Span(start, start + share * length)) for name in readers}
