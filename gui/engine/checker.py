"""The process that answers questions about blocks, graphs and files."""

import os
import queue
from pathlib import Path
from typing import Any

from corrflow.blocks.files import FileSource, formats
from corrflow.runtime.editing.grouping import group, ungroup
from corrflow.runtime.editing.moving import moved_to
from corrflow.runtime.editing.python_code import python_code
from corrflow.runtime.editing.scaffold import new_block
from corrflow.runtime.engine.run import Run
from corrflow.runtime.errors import BlockError, CorrflowError, explain
from corrflow.runtime.graph.model import Graph, Pin
from corrflow.runtime.plugins.discovery import source_of
from corrflow.runtime.registry import default_registry, user_folder

from ..wording import describe_signal
from .analysis import analyse, block_info, port_infos
from .child import listen, send_large
from .messages import Catalogue, FilePreview
from .probe import Probe, probe_plan, thinned
from .replay import write
from .spans import export, measure, spectrogram

_PREVIEW_VALUES = 2**20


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
    blocks = {name: block_info(cls) for name, cls in registry.all().items()} | port_infos()
    readers = dict.fromkeys(formats.WITH_EVENTS, "event_source")
    readers |= dict.fromkeys(formats.READABLE, "file_source")
    return Catalogue(blocks, tuple(registry.problems), readers, version)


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


def scatter(graph: Graph, name: str) -> tuple[Graph, list[str]]:
    return ungroup(graph, name, default_registry())


def python(graph: Graph, folder: Path) -> str:
    return python_code(moved_to(graph, folder, default_registry()))


_ABOUT_BLOCKS = catalogue, source, create
_ABOUT_GRAPHS = analyse, preview, move, gather, scatter, python
_ABOUT_SIGNALS = spectrogram, measure, export, write
_ANSWERS: dict[str, Any] = {
    answer.__name__: answer for answer in (*_ABOUT_BLOCKS, *_ABOUT_GRAPHS, *_ABOUT_SIGNALS)
}
