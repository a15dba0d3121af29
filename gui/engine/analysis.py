"""Checking an open flowgraph, which may be a subgraph with its ports drawn as blocks."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corrflow.blocks.common.search_words import SEARCH_WORDS
from corrflow.runtime import AnyShape, Anything, Block, In, Inlet, Number, Out, Signal
from corrflow.runtime.block.parameters import Parameter
from corrflow.runtime.block.ports import Port, event_fields
from corrflow.runtime.errors import BlockError, InputError, Problem
from corrflow.runtime.graph.file import read_text
from corrflow.runtime.graph.model import Graph, Pin
from corrflow.runtime.graph.subgraphs import is_subgraph, is_subgraph_type
from corrflow.runtime.graph.variables import Variables
from corrflow.runtime.plan.advice import advice
from corrflow.runtime.plan.planner import Plan, plan
from corrflow.runtime.plan.resolve import Options
from corrflow.runtime.registry import default_registry

from .. import ports
from ..wording import written
from .messages import Analysis, BlockInfo, ParameterInfo, PortInfo
from .probe import runs_forever
from .replay import source_of

_WORD = re.compile(r"[A-Z\d]+(?![a-z])|[A-Z][a-z\d]*")
_MOST_NEIGHBOURS = 100  # files that are looked at for the palette, after each edit
_UNFED = "has no signal, as no flowgraph feeds it."


class InputPort(Block):
    """An input of this flowgraph, when it is used as a block. Its name is the port's."""

    def setup(self) -> None:
        raise BlockError(_UNFED)

    def work(self, y: Out[AnyShape[Number]]) -> None: ...


class OutputPort(Block):
    """An output of this flowgraph, when it is used as a block. Its name is the port's."""

    def setup(self, x: Inlet) -> None:
        x.free = True

    def work(self, x: In[Anything]) -> None: ...


def block_info(cls: type[Block]) -> BlockInfo:
    def parameter(p: Parameter) -> ParameterInfo:
        default = "" if p.required else written(p.default)
        kinds = frozenset(p.kinds)
        return ParameterInfo(p.name, p.param, kinds, p.choices, default, p.required, p.expectation)

    def described(ports: Mapping[str, Port]) -> dict[str, PortInfo]:
        return {
            name: PortInfo(replace(port, record=None), tuple(event_fields(port)))
            for name, port in ports.items()
        }

    spec = cls.spec
    first, *rest = _WORD.findall(cls.__name__) or [cls.__name__]
    title = " ".join([first, *(word if word.isupper() else word.lower() for word in rest)])
    return BlockInfo(
        spec.name,
        f"Subgraph {Path(spec.name).stem}" if is_subgraph(cls) else title,
        spec.group,
        spec.summary,
        spec.doc,
        {name: parameter(p) for name, p in spec.parameters.items()},
        described(spec.inputs),
        described(spec.outputs),
        search_words=SEARCH_WORDS.get(spec.name, ""),
    )


def port_infos() -> dict[str, BlockInfo]:
    anything = {"y": PortInfo(Port("anything", rank=None, is_input=False, name="y"))}
    infos = replace(block_info(InputPort), outputs=anything), block_info(OutputPort)
    return {info.type: replace(info, family="subgraphs") for info in infos}


def analyse(graph: Graph, out: Path, given: Mapping[str, Signal]) -> Analysis:
    """Plan a graph. `given` has the signals that a parent graph feeds to its input ports."""
    planned = _plan_with_ports(graph, out, given)
    planned.services.abandon()
    resolved, variables = planned.resolved, Variables(graph.variables)

    def value_of(name: str) -> str:
        try:
            return written(variables.value(name))
        except BlockError as error:
            return str(error)

    exits = {
        pin: planned.signals[inner]
        for pin, inner in resolved.exits.items()
        if inner in planned.signals
    }
    values = {name: block.parameters for name, block in resolved.blocks.items()}
    values |= {
        name: dict(_arguments(graph, name, variables))
        for name, entry in graph.blocks.items()
        if is_subgraph_type(entry.type)
    }
    problems = [p for p in planned.problems if p.message != _UNFED]
    remarks = [*advice(planned), *_left_out(graph, planned)]
    return Analysis(
        (*problems, *_port_problems(graph)),
        (*dict.fromkeys(planned.warnings), *(f"{p.block}: {p.message}" for p in remarks)),
        planned.signals | exits,
        resolved.feeds,
        frozenset(resolved.dropped),
        {name: {key: _short(v) for key, v in each.items()} for name, each in values.items()},
        {name: value_of(name) for name in graph.variables},
        _subgraphs(graph),
        runs_forever(planned),
        tuple(dict.fromkeys(_to_compile(graph, planned))),
    )


def _arguments(graph: Graph, block: str, variables: Variables) -> Iterator[tuple[str, Any]]:
    """Work out the values that a subgraph's block is given. The plan reports any that fail."""
    entry = graph.blocks[block]
    with contextlib.suppress(BlockError):
        declared = default_registry().at(graph.folder).get(entry.type).spec.parameters
        for key in entry.parameters.keys() & declared.keys():
            yield key, variables.for_parameter(declared[key], entry.parameters[key])


def _to_compile(graph: Graph, planned: Plan) -> Iterator[tuple[str, str]]:
    """Compiling runs a block's examples, so plugins and devices are left for the user to run."""
    known, resolved = default_registry().all(), planned.resolved
    kinds = {name: entry.type for name, entry in graph.blocks.items()}
    kinds |= {name: block.spec.name for name, block in resolved.blocks.items()}
    for name, kind in kinds.items():
        cls = known.get(kind)
        is_built_in = cls and cls.__module__.startswith("corrflow.blocks.")
        if cls and is_built_in and cls.spec.family != "live" and name not in resolved.dropped:
            first = resolved.feeds.get(Pin(name, next(iter(cls.spec.inputs), "")))
            given = planned.signals[first].dtype.char if first in planned.signals else "d"
            yield kind, given if given in "fdFD" else "d"


def _plan_with_ports(graph: Graph, out: Path, given: Mapping[str, Signal]) -> Plan:
    registry = default_registry().extended()
    registry.register(InputPort)
    registry.register(OutputPort)
    for index, (block, signal) in enumerate(given.items()):
        registry.register(source := source_of(signal, name=f"{ports.INPUT}_{index}"))
        graph = graph.with_block(block, replace(graph.blocks[block], type=source.spec.name))
    # The editor asks about replacing files when the graph is run.
    return plan(graph, Options(out=out, overwrite=True, registry=registry))


def _port_problems(graph: Graph) -> Iterator[Problem]:
    blocks = ports.port_blocks(graph)
    names = [ports.port_name(block) for block in blocks]
    wired = {pin.block for connection in graph.connections for pin in connection}
    for block, name in zip(blocks, names, strict=True):
        if not name.isidentifier() or names.count(name) > 1:
            yield Problem(
                "cannot name a port: use letters, digits and _, and no name twice.", block
            )
        elif not ports.inner_pins(graph, block) and (
            block in wired or graph.blocks[block].type == ports.INPUT
        ):
            yield Problem("is wired to no block, and so is not saved as a port.", block)
    for source, target in graph.connections:
        if (
            source.block in blocks
            and target.block in blocks
            and ports.inner_pins(graph, source.block)
        ):
            yield Problem("needs a block between it and the input port.", target.block)


def _left_out(graph: Graph, planned: Plan) -> Iterator[Problem]:
    """The last blocks of a subgraph's branches that give nothing to the graph that uses it."""
    read = {connection.source.block for connection in graph.connections}
    for name, block in planned.resolved.blocks.items() if ports.is_subgraph(graph) else ():
        gives = any(not port.optional for port in block.spec.outputs.values())
        if gives and name in graph.blocks and name not in (*read, *ports.port_blocks(graph)):
            yield Problem("its output leads to no port, so it does not leave the subgraph.", name)


def _subgraphs(graph: Graph) -> dict[str, BlockInfo]:
    """Describe the subgraphs that a graph uses, and those that lie in its folder."""
    kinds = [entry.type for entry in graph.blocks.values() if is_subgraph_type(entry.type)]
    for path in sorted(itertools.islice(graph.folder.glob("*.y*ml"), _MOST_NEIGHBOURS)):
        with contextlib.suppress(InputError):
            if path != graph.path and path.is_file() and "ports:" in read_text(path):
                kinds.append(path.name)
    found = {}
    for kind in dict.fromkeys(kinds):
        with contextlib.suppress(BlockError):  # if the graph uses it, the plan has said why
            found[kind] = block_info(default_registry().at(graph.folder).get(kind))
    return found


def _short(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist() if value.size <= 4 else f"{'×'.join(map(str, value.shape))} values"
    return value
