"""Flowgraphs from Python."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from .block.array_values import Numbers, origin_of
from .block.base import Block, changed_parameters
from .block.parameters import Span
from .block.units import Duration
from .editing.moving import moved_to
from .editing.sketch import sketch
from .engine.graph_stream import GraphStream
from .engine.result import Result
from .engine.run import Run
from .errors import InputError, Problem, suggestion
from .graph.file import read_graph, write_graph
from .graph.model import Entry, Graph, Pin, parse_connections
from .notebook import showing_progress
from .plan.planner import plan
from .plan.resolve import Options, resolve
from .registry import Registry, default_registry

Location = str | os.PathLike[str]


class Flowgraph:
    """Build, load, save and run a graph.

    >>> from corrflow.blocks import ConstantSource, Gain
    >>> graph = Flowgraph()
    >>> graph.connect(graph.add(ConstantSource(value=2, length=3)), graph.add(Gain(gain=4)))
    >>> graph.run()["gain.y"]
    array([8., 8., 8.])
    """

    def __init__(
        self,
        title: str = "",
        *,
        variables: Mapping[str, Any] | None = None,
        registry: Registry | None = None,
    ):
        self.graph = Graph(title)
        """The immutable model. The methods here replace it."""
        self.registry = registry or default_registry().extended()
        for name, value in (variables or {}).items():
            self.graph = self.graph.with_variable(name, _as_written(value))

    @classmethod
    def load(cls, path: Location, *, registry: Registry | None = None) -> Self:
        """Read a file. Raises `InputError` if it is malformed; `check` finds what else is wrong."""
        flowgraph = cls(registry=registry)
        flowgraph.graph, problems = read_graph(Path(path).absolute())
        if problems:
            raise InputError(*sorted(problems + flowgraph.check(), key=lambda p: p.line or 0))
        return flowgraph

    def save(self, path: Location) -> None:
        """Comments are kept, and relative input paths still lead to the same files."""
        path = Path(path).absolute()
        self.graph = write_graph(moved_to(self.graph, path.parent, self.registry), path)

    def add(self, block: Block | str, name: str | None = None, **parameters: Any) -> str:
        """Add a block, or a type's name, and return its name. `parameters` may be expressions."""
        given = {key: _as_written(value) for key, value in parameters.items()}
        if isinstance(block, Block):
            self.registry.register(type(block))
            given = {
                k: _as_written(v, literal=True) for k, v in changed_parameters(block).items()
            } | given
            block = block.spec.name
        if name in self.graph.blocks:
            raise InputError(f"The graph already has a block '{name}'.")
        name = name or self.graph.free_name(Path(block).stem)  # a subgraph's type is its file
        switches = {key: given.pop(key) for key in ("enabled", "bypass", "note") if key in given}
        self.graph = self.graph.with_block(name, Entry(block, given, **switches))
        return name

    def connect(self, *pins: str) -> None:
        """Connect a chain of `block` or `block.port`; a bare name means the first port."""
        if not (chain := parse_connections(" -> ".join(pins))):
            raise InputError(f"connect takes two or more of 'block' and 'block.port', not {pins}.")
        self.graph = self.graph.with_connections(chain)

    def set(self, name: str, value: Any) -> None:
        """Set a variable or a `block.parameter` for good; `run(settings)` does so for one run."""
        block, parameter = Pin.parse(name)
        if parameter and block not in self.graph.blocks:
            raise InputError(
                f"The graph has no block '{block}'. {suggestion(block, self.graph.blocks)}"
            )
        written = _as_written(value)
        self.graph = (
            self.graph.with_parameter(block, parameter, written)
            if parameter
            else self.graph.with_variable(name, written)
        )

    def check(self, settings: Mapping[str, Any] | None = None) -> list[Problem]:
        """All that would keep the graph from running."""
        return plan(self.graph, Options(settings or {}, registry=self.registry)).problems

    def prepare(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        out: Location = ".",
        seed: int = 0,
        chunk: int | None = None,
        keep: Iterable[str] | None = None,
        overwrite: bool = False,
    ) -> Run:
        """A run that has not started, to `execute` while something else steers it."""
        wanted = tuple(map(Pin.parse, keep or ()))
        given = _as_settings(settings)
        planned = plan(
            self.graph, Options(given, Path(out), seed, overwrite, wanted, self.registry)
        )
        planned.require_valid()
        connected = set(planned.resolved.feeds.values())
        kept = [pin for pin, s in planned.signals.items() if pin not in connected and not s.endless]
        if keep is not None:
            kept = [_output(pin, planned.signals) for pin in planned.resolved.keep]
        return Run(planned, chunk=chunk, keep=kept)

    def run(self, settings: Mapping[str, Any] | None = None, **options: Any) -> Result:
        """Run the graph; `options` are those of `prepare`.

        The result holds the outputs named in `keep`: by default, those left unconnected.
        """
        run = self.prepare(settings, **options)
        with showing_progress(self.graph.title, lambda: run.progress):
            return run.execute()

    def _repr_svg_(self) -> str:
        return sketch(self.graph, resolve(self.graph, Options(registry=self.registry)).dropped)

    def stream(
        self,
        settings: Mapping[str, Any] | None = None,
        *,
        rate: float | str | None = None,
        seed: int = 0,
        outputs: Sequence[str] | None = None,
        out: Location = ".",
    ) -> GraphStream:
        """Start a run of a flowgraph with `ports` that is fed chunk by chunk, as a block's is."""
        options = Options(_as_settings(settings), Path(out), seed, registry=self.registry)
        return GraphStream(self.graph, options, rate, outputs)


def _as_settings(settings: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        key: _as_written(value) if isinstance(value, np.ndarray | np.generic | Span) else value
        for key, value in (settings or {}).items()
    }


def _output(pin: Pin, outputs: Iterable[Pin]) -> Pin:
    outputs = list(outputs)
    for output in outputs:
        if pin in (output, Pin(output.block)):
            return output
    raise InputError(f"There is no output '{pin}' to keep. {suggestion(pin, map(str, outputs))}")


def _as_written(value: Any, *, literal: bool = False) -> Any:
    """A value as a flowgraph file would hold it. A `literal` text names no variables."""
    if (origin := origin_of(value)) and origin.rate:  # a list of numbers would lose the rate
        value = origin.path.absolute()
    if isinstance(value, np.ndarray) and value.ndim:
        return Numbers(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike | Span | Duration) or (literal and isinstance(value, str)):
        return str(value).replace("$", "$$")
    return list(value) if isinstance(value, tuple) else value
