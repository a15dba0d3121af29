"""The process that answers questions about blocks, graphs and files."""

import contextlib
import os
import queue
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corrflow.blocks.files import FileSource, formats
from corrflow.runtime.block.base import Block
from corrflow.runtime.block.parameters import Parameter
from corrflow.runtime.block.ports import Port, event_fields
from corrflow.runtime.editing.grouping import group
from corrflow.runtime.editing.moving import moved_to
from corrflow.runtime.editing.scaffold import new_block
from corrflow.runtime.engine.run import Run
from corrflow.runtime.errors import BlockError, CorrflowError, explain
from corrflow.runtime.graph.model import Graph, Pin
from corrflow.runtime.graph.subgraphs import is_subgraph, is_subgraph_type
from corrflow.runtime.graph.variables import Variables
from corrflow.runtime.plan.advice import advice
from corrflow.runtime.plan.planner import plan
from corrflow.runtime.plan.resolve import Options
from corrflow.runtime.plugins.discovery import source_of
from corrflow.runtime.registry import default_registry, user_folder

from ..wording import describe_signal, written
from .child import listen, send_large
from .messages import Analysis, BlockInfo, Catalogue, FilePreview, ParameterInfo, PortInfo
from .probe import Probe, probe_plan, runs_forever, thinned

_PREVIEW_VALUES = 2**20
_WORD = re.compile(r"[A-Z\d]+(?![a-z])|[A-Z][a-z\d]*")


def serve(pipe: Any) -> None:
    questions: queue.SimpleQueue[Any] = queue.SimpleQueue()
    listen(pipe, questions.put)
    while True:
        name, arguments = questions.get()
        try:
            send_large(pipe, _ANSWERS[name](*arguments))
        except Exception as error:
            send_large(pipe, CorrflowError(explain(error)))


def catalogue(known: object) -> Catalogue | bool:
    """False if the `known` version is still the latest."""
    registry = default_registry()
    if (version := (os.getpid(), registry.reload())) == known:
        return False
    blocks = {name: block_info(cls) for name, cls in registry.all().items()}
    readers = dict.fromkeys(formats.WITH_EVENTS, "event_source")
    readers |= dict.fromkeys(formats.READABLE, "file_source")
    return Catalogue(blocks, tuple(registry.problems), readers, version)


def block_info(cls: type[Block]) -> BlockInfo:
    def parameter(p: Parameter) -> ParameterInfo:
        default = "" if p.required else written(p.default)
        kinds = frozenset(p.kinds)
        return ParameterInfo(p.name, p.param, kinds, p.choices, default, p.required, p.expectation)

    def ports(ports: Mapping[str, Port]) -> dict[str, PortInfo]:
        return {
            name: PortInfo(replace(port, record=None), tuple(event_fields(port)))
            for name, port in ports.items()
        }

    spec = cls.spec
    first, *rest = _WORD.findall(cls.__name__) or [cls.__name__]
    title = " ".join([first, *(word if word.isupper() else word.lower() for word in rest)])
    return BlockInfo(
        spec.name,
        f"Subgraph {spec.name}" if is_subgraph(cls) else title,
        spec.family,
        spec.summary,
        spec.doc,
        {name: parameter(p) for name, p in spec.parameters.items()},
        ports(spec.inputs),
        ports(spec.outputs),
    )


def analyse(graph: Graph, out: Path) -> Analysis:
    planned = plan(graph, Options(out=out, overwrite=True))  # the editor asks when it is run
    planned.services.abandon()
    resolved, variables = planned.resolved, Variables(graph.variables)

    def value_of(name: str) -> str:
        try:
            return written(variables.value(name))
        except BlockError as error:
            return str(error)

    subgraphs = {}
    for kind in filter(is_subgraph_type, {entry.type for entry in graph.blocks.values()}):
        with contextlib.suppress(BlockError):  # the plan has said why
            subgraphs[kind] = block_info(default_registry().at(graph.folder).get(kind))
    exits = {
        pin: planned.signals[inner]
        for pin, inner in resolved.exits.items()
        if inner in planned.signals
    }
    return Analysis(
        tuple(planned.problems),
        (*dict.fromkeys(planned.warnings), *(f"{p.block}: {p.message}" for p in advice(planned))),
        planned.signals | exits,
        resolved.feeds,
        frozenset(resolved.dropped),
        {
            name: {key: _short(value) for key, value in block.parameters.items()}
            for name, block in resolved.blocks.items()
        },
        {name: value_of(name) for name in graph.variables},
        subgraphs,
        runs_forever(planned),
    )


def _short(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist() if value.size <= 4 else f"{'×'.join(map(str, value.shape))} values"
    return value


def preview(graph: Graph, block: str) -> FilePreview:
    """What a file source makes of its file, with all its settings, and how the file begins."""
    pin = Pin(block, "y")
    planned = probe_plan(graph, pin)
    run, signal = Run(planned), planned.signals[pin]
    probe = Probe(pin, signal, most_values=_PREVIEW_VALUES)
    run.network.listen(pin, probe)
    run.execute(lambda run: run.stop() if probe.is_full else None, figures=False)
    source = planned.resolved.blocks[block]
    details = (
        formats.describe(source.path, source).described() if isinstance(source, FileSource) else {}
    )
    decided = (f"{name.capitalize()}: {text}" for name, text in details.items())
    text = "\n".join([describe_signal(signal), *decided, *dict.fromkeys(planned.warnings)])
    return FilePreview(text, thinned(probe.panel()))


def move(graph: Graph, folder: Path) -> Graph:
    return moved_to(graph, folder, default_registry())


def source(kind: str, folder: Path) -> Path:
    if not (found := source_of(default_registry().at(folder).get(kind))):
        raise BlockError(f"The block '{kind}' has no source file.")
    return found[0]


def create(name: str) -> Path:
    return new_block(name, user_folder(), registry=default_registry())[0]


def gather(graph: Graph, names: list[str], path: Path) -> tuple[Graph, Graph, str]:
    return group(graph, names, path, default_registry())


_ANSWERS: dict[str, Any] = {
    answer.__name__: answer
    for answer in (catalogue, analyse, preview, move, source, create, gather)
}
