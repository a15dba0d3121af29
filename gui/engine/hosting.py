"""The graph that a job runs. An open subgraph runs inside the graphs that it was opened from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from corrflow.runtime.editing.moving import moved_to
from corrflow.runtime.errors import InputError, Problem
from corrflow.runtime.graph.file import write_graph
from corrflow.runtime.graph.model import Connection, Entry, Graph, Pin
from corrflow.runtime.graph.subgraphs import SEPARATOR, outermost
from corrflow.runtime.plan.resolve import Options, Resolved, resolve
from corrflow.runtime.registry import default_registry

from .. import ports
from .messages import Job

_SINK = "probe-sink"


@dataclass(frozen=True)
class Hosted:
    """A graph to run, and how the names of the open document appear in it."""

    graph: Graph
    document: Graph
    prefix: str = ""

    def local(self, block: str) -> str:
        """Return a running block's name in the document, or nothing if it lies outside."""
        return block.removeprefix(self.prefix) if block.startswith(self.prefix) else ""

    def name_of(self, pin: Pin) -> str:
        return str(pin).removeprefix(self.prefix)

    def carrier(self, pin: Pin, resolved: Resolved) -> Pin | None:
        """Return the running output that carries the signal of one of the document's outputs."""
        if pin.block not in ports.port_blocks(self.document, ports.INPUT):
            inside = Pin(self.prefix + pin.block, pin.port)
            return resolved.exits.get(inside, inside)
        readers = [
            Pin(f"{_SINK}-{pin.block}-{pin.port}"),
            *ports.inner_pins(self.document, pin.block),
        ]
        for block, port in readers:
            for target, source in resolved.feeds.items():
                if target.block == self.prefix + block and port in ("", target.port):
                    return source
        return None

    def blame(self, block: str | None, message: str) -> Problem:
        """Return a problem of the document's block that a running block is, or is a part of."""
        local = self.local(block or "")
        outer = outermost(local) or None
        return Problem(message if not block or outer == local else f"in {block}, {message}", outer)


def with_sinks(graph: Graph, pins: Iterable[Pin]) -> Graph:
    """Return the graph with a sink on each of some outputs, which keeps them running."""
    for pin in pins:
        sink = f"{_SINK}-{pin.block}-{pin.port}"
        graph = graph.with_block(sink, Entry("null_sink"))
        graph = graph.with_connections([Connection(pin, Pin(sink))])
    return graph


def upstream(graph: Graph, blocks: Iterable[str]) -> Graph:
    """Return the part of a graph that some blocks depend on. Its input ports all stay."""
    needed = set(ports.port_blocks(graph, ports.INPUT)).union(*map(graph.upstream_of, blocks))
    return graph.without_blocks(graph.blocks.keys() - needed)


def hosted(job: Job) -> Hosted:
    """Put the document into its hosts, through copies in the job's folder: it may be unsaved."""
    graph, prefix = job.graph, ""
    if job.probe_only:
        graph = upstream(graph, (pin.block for pin in job.probes))
    if job.probe_only or ports.is_subgraph(graph):
        graph = with_sinks(graph, (pin for pin in job.probes if pin.block in graph.blocks))
    for depth, (host, block) in enumerate(job.hosts):
        inputs = [Pin(name, "y") for name in ports.port_blocks(graph, ports.INPUT)]
        inner = ports.folded(with_sinks(graph, inputs))  # so that the host's wires all have a port
        inner = moved_to(inner, job.folder, default_registry())
        sections = {**inner.sections, "ports": inner.sections.get("ports") or {"inputs": {}}}
        write_graph(replace(inner, sections=sections), copy := job.folder / f"{depth}.yaml")
        entry = replace(host.blocks[block], type=str(copy), enabled=True, bypass=False)
        graph, prefix = upstream(host.with_block(block, entry), [block]), block + SEPARATOR + prefix
    if any(ports.inner_pins(graph, port) for port in ports.port_blocks(graph, ports.INPUT)):
        raise InputError(
            "A subgraph gets its inputs from another flowgraph. Open that one, and double-click "
            "the subgraph's block."
        )
    return Hosted(ports.folded(graph), job.graph, prefix)


def silencing(graph: Graph, prefix: str | None = None) -> dict[str, Any]:
    """Return the settings under which a graph writes nothing, and plays nothing.

    With a `prefix`, the blocks under it are left alone, and live sources are allowed.
    """
    settings: dict[str, Any] = {}
    for name, block in resolve(graph, Options(overwrite=True)).blocks.items():
        if _SINK in name or (prefix is not None and name.startswith(prefix)):
            continue
        if not block.spec.outputs:  # a subgraph may bring sinks along
            settings[f"{name}.enabled"] = False
        elif block.spec.family == "live" and prefix is None:
            raise InputError("It has a live block before it, so run the flowgraph.")
        for key, parameter in block.spec.parameters.items():
            if "output" in parameter.kinds:
                settings[f"{name}.{key}"] = ""
    return settings
