"""From a graph as written to the blocks that will run: expressions, paths, switches and pins."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..block.base import Block, from_values
from ..block.parameters import Parameter
from ..errors import BlockError, Problem, suggestion
from ..graph.locations import names_a_file
from ..graph.model import Connection, Entry, Graph, Pin
from ..graph.subgraphs import SEPARATOR, FlatGraph, Subgraph, is_subgraph_type
from ..graph.variables import Variables
from ..limits import MAX_BLOCKS, MAX_GRAPH_BYTES, MAX_PROBLEMS
from ..registry import Registry, default_registry
from .paths import Paths
from .settings import with_block_names
from .wiring import Wiring


@dataclass(frozen=True)
class Options:
    """How to run a graph."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    """Values for variables, for `block.parameter`, or for a parameter that only one block has.
    Their paths start at the working directory."""
    out: Path = Path()
    seed: int = 0
    overwrite: bool = False
    """Let the graph replace files that lie outside `out`."""
    keep: tuple[Pin, ...] = ()
    """Optional outputs to compute though nothing is connected to them."""
    registry: Registry = field(default_factory=default_registry)


@dataclass
class Resolved:
    """A graph's blocks with their checked parameters, and the connections between them."""

    graph: Graph
    """The graph as it was given, with the blocks of subgraphs added as `outer/inner`."""
    options: Options
    paths: Paths
    blocks: dict[str, Block] = field(default_factory=dict)
    """The blocks that are switched on and have valid parameters."""
    feeds: dict[Pin, Pin] = field(default_factory=dict)
    """The output that feeds each input."""
    written_as: dict[Pin, Connection] = field(default_factory=dict)
    exits: dict[Pin, Pin] = field(default_factory=dict)
    """The output that stands behind each output of a subgraph."""
    keep: list[Pin] = field(default_factory=list)
    dropped: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)

    def problem(self, message: str, block: str | None, at: str | Connection | None) -> Problem:
        """A problem with a parameter or a connection, with its line if the file has it."""
        if isinstance(at, Connection):
            return self.graph.wiring_problem(message, at, block)
        if f"{block}.{at}" in self.options.settings:  # the file is not to blame
            return Problem(message, block, at)
        return self.graph.problem(message, block, at)


def resolve(graph: Graph, options: Options) -> Resolved:
    options.registry.reload()
    problems: list[Problem] = []
    if bare := [key for key in options.settings if "." not in key and key not in graph.variables]:
        classes = _Resolver(graph, options).enabled_classes()
        settings, problems = with_block_names(options.settings, bare, classes)
        options = dataclasses.replace(options, settings=settings)
    resolved = _Resolver(graph, options).resolve()
    resolved.problems += problems
    return resolved


class _TooManyProblems(Exception):
    """Looking for further problems would only take time."""


@dataclass
class _Scope:
    """The graph that is run, or one use of a subgraph in it."""

    prefix: str
    graph: Graph
    variables: Variables
    settings: Mapping[str, Any]


class _Resolver:
    """Goes through a graph and its subgraphs once, and collects every problem on the way."""

    def __init__(self, graph: Graph, options: Options):
        self.options = options
        self.paths = Paths(options.out, options.overwrite)
        self.result = Resolved(graph, options, self.paths)
        self.classes: dict[str, type[Block]] = {}
        self.scopes: dict[str, _Scope] = {}
        """The scope that each block is written in."""
        self.bypassed: set[str] = set()
        self.opened: dict[str, type[Subgraph]] = {}
        """The subgraphs whose blocks have been taken in."""
        self.wiring = Wiring(self.classes, self.result.dropped, self.note)
        self.array_bytes = 0
        self.found: dict[tuple[Path, str], type[Block] | BlockError] = {}
        self.notes: list[tuple[str, str | None, str | Connection | None]] = []

    def note(self, message: str, block: str | None, at: str | Connection | None = None) -> None:
        self.notes.append((message.strip(), block, at))
        if len(self.notes) == MAX_PROBLEMS:
            self.notes.append((f"the check ends here, at {MAX_PROBLEMS} problems.", block, at))
            raise _TooManyProblems

    def resolve(self) -> Resolved:
        """Collect the blocks, connect them, and then work out their parameters."""
        result, options = self.result, self.options
        with contextlib.suppress(_TooManyProblems):
            for name, cls in self.enabled_classes().items():
                self.build(name, cls)
        result.keep = [result.exits.get(pin, pin) for pin in options.keep]
        result.problems += [result.problem(*note) for note in self.notes]
        return result

    def enabled_classes(self) -> dict[str, type[Block]]:
        """Collect and connect the blocks, and return the class of each one that will run."""
        result = self.result
        try:
            result.graph = self.take_in("", result.graph, self.options.settings)
            self.wire()
        except _TooManyProblems:
            return {}
        return {
            name: cls
            for name, cls in self.classes.items()
            if name not in result.dropped and not issubclass(cls, Subgraph)
        }

    def take_in(self, user: str, written: Graph, settings: Mapping[str, Any]) -> Graph:
        """Collect a graph's blocks and wires. `user` is the block that it stands for, if any."""
        prefix, graph = user and user + SEPARATOR, self.with_settings(written, settings)
        scope = _Scope(prefix, graph, Variables(graph.variables, settings, graph.path), settings)
        if user:
            self.pass_arguments(user, scope.variables)
        blocks, inner = {}, {}
        for local, entry in graph.blocks.items():
            blocks[local], self.scopes[prefix + local] = entry, scope
            if subgraph := self.classify(prefix + local, entry):
                below = local + SEPARATOR
                own = {k.removeprefix(below): v for k, v in settings.items() if k.startswith(below)}
                inner[local] = self.take_in(prefix + local, subgraph.graph, own)
                blocks |= {below + name: e for name, e in inner[local].blocks.items()}
        for connection in graph.connections:
            self.wiring.offer(connection, prefix, graph.blocks)
        fields: dict[str, Any] = vars(written) | {"blocks": blocks, "inner": inner}
        return FlatGraph(**fields) if inner else written

    def with_settings(self, graph: Graph, settings: Mapping[str, Any]) -> Graph:
        """The graph with the user's settings in place of what its file says."""
        for key, value in settings.items():
            block, _, name = key.partition(".")
            outer, inside, _ = block.partition(SEPARATOR)
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
            if inside and outer in graph.blocks and is_subgraph_type(graph.blocks[outer].type):
                continue
            if not name and key in graph.variables:
                graph = graph.with_variable(key, value)
            elif name in ("enabled", "bypass") and block in graph.blocks:
                graph = graph.with_block(
                    block, dataclasses.replace(graph.blocks[block], **{name: value})
                )
            elif name and block in graph.blocks:
                graph = graph.with_parameter(block, name, value)
            else:
                what, known = ("block", graph.blocks) if name else ("variable", graph.variables)
                message = f"cannot set '{key}': the graph has no {what} '{block}'."
                self.result.problems.append(
                    Problem(f"{message} {suggestion(block, known)}".strip())
                )
        return graph

    def pass_arguments(self, user: str, variables: Variables) -> None:
        outer, parameters = self.scopes[user], self.classes[user].spec.parameters
        local = user.removeprefix(outer.prefix)
        for key, written in outer.graph.blocks[local].parameters.items():
            if key not in parameters:
                message = f"the subgraph has no such parameter. {suggestion(key, parameters)}"
                self.note(message, user, key)
            elif key not in variables.from_user:
                variables.receive(key, outer.variables, f"{local}.{key}", written)

    def classify(self, name: str, entry: Entry) -> type[Subgraph] | None:
        """Find a block's class and read its switches. Returns it if it is a subgraph to open."""
        if not self.switch(name, "enabled", entry.enabled):
            self.result.dropped.add(name)
        elif self.switch(name, "bypass", entry.bypass):
            self.bypassed.add(name)
        if isinstance(cls := self.find(self.scopes[name].graph.folder, entry.type), BlockError):
            if name not in self.result.dropped:
                self.note(str(cls), name, "type")
            return None
        self.classes[name] = cls
        if not issubclass(cls, Subgraph) or name in self.result.dropped | self.bypassed:
            return None
        if len(self.scopes) + cls.size > MAX_BLOCKS:
            self.note(f"would bring the graph past {MAX_BLOCKS:,} blocks.", name)
            return None
        self.opened[name] = cls
        self.paths.inputs.add(Path(str(cls.graph.path)))
        return cls

    def find(self, folder: Path, kind: str) -> type[Block] | BlockError:
        if not kind:
            return BlockError("needs a type, as in {type: gain}.")
        if (folder, kind) not in self.found:
            try:
                self.found[folder, kind] = self.options.registry.at(folder).get(kind)
            except BlockError as error:
                self.found[folder, kind] = error
        return self.found[folder, kind]

    def switch(self, block: str, key: str, written: Any) -> bool:
        try:
            return self.scopes[block].variables.truth(written)
        except BlockError as error:
            self.note(str(error), block, key)
            return key == "enabled"

    def wire(self) -> None:
        """Open the subgraphs, bypass and drop blocks, and note what feeds each input."""
        result = self.result
        for name, cls in self.opened.items():
            del self.classes[name]
            self.wiring.dissolve(name, cls)
        for name in sorted(self.bypassed & self.classes.keys()):
            self.wiring.bypass(name)
        for target, (source, connection) in self.wiring.settle().items():
            result.feeds[target], result.written_as[target] = source, connection
        result.exits = self.wiring.behind_exits()
        for name in reversed(self.opened):
            parts = {part for part in self.scopes if part.startswith(name + SEPARATOR)}
            result.dropped |= {name} if parts <= result.dropped else set()

    def build(self, name: str, cls: type[Block]) -> None:
        """Make a block from its written parameters, or note what is wrong with them."""
        scope = self.scopes[name]
        entry = scope.graph.blocks[name.removeprefix(scope.prefix)]
        parameters, failed = cls.spec.parameters, set()
        # A default file name belongs in the output folder too.
        given = {k: v for k, v in cls.spec.defaults.items() if "output" in parameters[k].kinds}
        given |= entry.parameters
        for key in [key for key in given if key in parameters]:
            try:
                given[key] = self.value(name, parameters[key], given[key])
            except BlockError as error:
                self.note(str(error), name, key)
                failed.add(key)
                del given[key]
        values, problems = cls.spec.validate(given)
        for problem in problems:
            if problem.parameter not in failed:
                self.note(problem.message, name, problem.parameter)
        if not (problems or failed):
            self.result.blocks[name] = from_values(cls, values)
        self.array_bytes += sum(getattr(value, "nbytes", 0) for value in values.values())
        if self.array_bytes > MAX_GRAPH_BYTES // 2:  # each run works on a copy
            self.result.blocks.clear()
            self.note(f"would bring the graph's memory past {MAX_GRAPH_BYTES >> 30} GiB.", name)
            raise _TooManyProblems

    def value(self, block: str, parameter: Parameter, written: Any) -> Any:
        """A written parameter with its variables put in, and its file name made a full path."""
        variables = self.scopes[block].variables
        spec = self.classes[block].spec
        if (own := spec.traits.formulas.get(parameter.name)) is not None:
            fed = [port for port in spec.inputs if Pin(block, port) in self.result.feeds]
            return variables.fill_in(str(written), [*own, *fed])
        directly = f"{block}.{parameter.name}" in self.options.settings
        # A graph that a program has built has no file, and all its paths are the user's own.
        file = None if directly else variables.file_of(written)
        value = variables.for_parameter(parameter, written, literal=directly)
        if names_a_file(parameter, value):
            return self.paths.input(file.parent if file else Path(), value, parameter)
        if "output" in parameter.kinds and isinstance(value, str | Path) and value != "":
            shares = hasattr(self.classes[block], "panel")
            return self.paths.output(value, block, parameter, by_user=not file, shares=shares)
        return value
