"""From a graph as written to the blocks that will run: expressions, paths, switches and pins."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .block import Block, from_values
from .errors import BlockError, Problem, suggestion
from .expressions import Variables
from .graph import Connection, Entry, Graph, Pin
from .parameters import Parameter, spells_span
from .registry import Registry, default_registry


@dataclass(frozen=True)
class Options:
    """How to run a graph."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    """Values for variables or `block.parameter`; their paths start at the working directory."""
    out: Path = Path()
    seed: int = 0
    overwrite: bool = False
    """Let the graph replace files that lie outside `out`."""
    keep: tuple[Pin, ...] = ()
    """Optional outputs to compute though nothing is connected to them."""
    registry: Registry = field(default_factory=default_registry)


@dataclass
class Resolved:
    blocks: dict[str, Block] = field(default_factory=dict)
    """Those that are switched on and have valid parameters."""
    feeds: dict[Pin, Pin] = field(default_factory=dict)
    """The output that feeds each input."""
    written_as: dict[Pin, Connection] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    inputs: set[Path] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)


def resolve(graph: Graph, options: Options) -> Resolved:
    return _Resolver(graph, options).resolve()


def names_a_file(parameter: Parameter, value: Any) -> bool:
    """Whether a value is the path of an input."""
    if not isinstance(value, str | Path) or value in ("", *parameter.choices):
        return False
    is_span = "span" in parameter.kinds and spells_span(str(value))
    return bool(parameter.kinds.keys() & {"input", "array"}) and not is_span


class _Resolver:
    def __init__(self, graph: Graph, options: Options):
        self.graph = graph
        self.options = options
        self.result = Resolved()
        self.classes: dict[str, type[Block]] = {}
        self.outputs: dict[Path, tuple[str, str, bool]] = {}

    def note(self, message: str, block: str | None = None, key: str | None = None) -> None:
        problem = self.graph.problem(message.strip(), block, key)
        if f"{block}.{key}" in self.options.settings:  # the file is not to blame
            problem = dataclasses.replace(problem, line=None, file=None)
        self.result.problems.append(problem)

    def resolve(self) -> Resolved:
        self.apply_settings()
        graph, bypassed = self.graph, set()
        for name, entry in graph.blocks.items():
            if not self.switch(name, "enabled", entry.enabled):
                self.result.dropped.add(name)
            elif self.switch(name, "bypass", entry.bypass):
                bypassed.add(name)
            try:
                if not entry.type:
                    raise BlockError("needs a type, as in {type: gain}.")
                self.classes[name] = self.options.registry.get(entry.type)
            except BlockError as error:
                if name not in self.result.dropped:
                    self.note(str(error), name, "type")
        self.wire(bypassed)
        for name, cls in self.classes.items():
            if name not in self.result.dropped:
                self.build(name, cls, graph.blocks[name])
        self.check_outputs()
        return self.result

    def apply_settings(self) -> None:
        graph, settings = self.graph, self.options.settings
        for key, value in settings.items():
            block, _, name = key.partition(".")
            value = os.fspath(value) if isinstance(value, os.PathLike) else value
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
        self.graph = graph
        self.variables = Variables(graph.variables, settings)

    def switch(self, block: str, key: str, written: Any) -> bool:
        try:
            return self.variables.truth(written)
        except BlockError as error:
            self.note(str(error), block, key)
            return key == "enabled"

    def full_pin(self, connection: Connection, pin: Pin, side: str) -> Pin | None:
        """The pin with its port's name filled in; None if there is no such port."""
        if pin.block not in self.graph.blocks:
            message = f"there is no block '{pin.block}'. {suggestion(pin.block, self.graph.blocks)}"
        elif pin.block not in self.classes:
            return pin
        else:
            ports = getattr(self.classes[pin.block].spec, f"{side}s")
            if (port := pin.port or next(iter(ports), "")) in ports:
                return Pin(pin.block, port)
            named = f" '{pin.port}'" if pin.port else ""
            message = f"'{pin.block}' has no {side}{named}. {suggestion(pin.port, ports)}"
        self.result.problems.append(self.graph.wiring_problem(message.strip(), connection))
        return None

    def wire(self, bypassed: set[str]) -> None:
        result = self.result
        offers: dict[Pin, dict[Pin, Connection]] = {}
        miswired = set()
        for connection in self.graph.connections:
            source = self.full_pin(connection, connection.source, "output")
            if target := self.full_pin(connection, connection.target, "input"):
                offers.setdefault(target, {})[source or Pin("")] = connection
            else:
                miswired.add(connection.target.block)
        for name in sorted(bypassed & self.classes.keys()):
            spec = self.classes[name].spec
            through = offers.get(Pin(name, next(iter(spec.inputs), "")), {})
            for sources in offers.values():
                if connection_out := sources.pop(Pin(name, next(iter(spec.outputs), "")), None):
                    sources |= dict.fromkeys(through or [Pin(name)], connection_out)
            result.dropped.add(name)
        self.drop_dependents(offers)
        for target, sources in offers.items():
            live = [source for source in sources if source.block not in result.dropped]
            if target.block in result.dropped or not live:
                continue
            result.feeds[target], result.written_as[target] = live[0], sources[live[0]]
            if len(live) > 1:
                message = f"input '{target.port}' is fed by both {live[0]} and {live[1]}. "
                message += "Use another input, or an add block."
                result.problems.append(
                    self.graph.wiring_problem(message, sources[live[1]], target.block)
                )
        for name, cls in self.classes.items():
            needed = [p for p, port in cls.spec.inputs.items() if not port.optional]
            for port in [] if name in result.dropped | miswired else needed:
                if Pin(name, port) not in result.feeds:
                    self.note(f"nothing is connected to its input '{port}'.", name)

    def drop_dependents(self, offers: Mapping[Pin, Mapping[Pin, Connection]]) -> None:
        """Drop each block that has lost an input that it needs, or all that it had."""
        dropped, before = self.result.dropped, -1
        while len(dropped) > before:
            before = len(dropped)
            lost = {pin for pin, sources in offers.items() if {s.block for s in sources} <= dropped}
            still_fed = {pin.block for pin in offers.keys() - lost}
            for block, port in lost:
                needed = (
                    block in self.classes and not self.classes[block].spec.inputs[port].optional
                )
                if needed or block not in still_fed:
                    dropped.add(block)

    def build(self, name: str, cls: type[Block], entry: Entry) -> None:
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

    def value(self, block: str, parameter: Parameter, written: Any) -> Any:
        directly = f"{block}.{parameter.name}" in self.options.settings
        from_user = directly or self.variables.leading(written) in self.variables.from_user
        value = self.variables.for_parameter(parameter, written, literal=directly)
        if names_a_file(parameter, value):
            path = (Path() if from_user else self.graph.folder) / os.path.expanduser(value)  # noqa: PTH111
            if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on odd names)
                raise BlockError(f"there is no file {path}. {_similar_file(path)}")
            self.result.inputs.add(path.resolve())
            return path
        if "output" in parameter.kinds and isinstance(value, str | Path) and value != "":
            path = parameter.validate(self.options.out / os.path.expanduser(value)).resolve()  # noqa: PTH111
            # A graph that a program has built has no file, and all its paths are the user's own.
            named = from_user or self.graph.path is None
            shared = hasattr(self.classes[block], "panel")
            if (other := self.outputs.get(path)) and not shared:
                raise BlockError(f"'{other[0]}' writes {path.name} too. Give each its own file.")
            self.outputs[path] = block, parameter.name, named
            return path
        return value

    def check_outputs(self) -> None:
        inputs = [*self.result.inputs, *filter(None, [self.graph.path])]
        for path, (block, key, named) in self.outputs.items():
            outside = not path.is_relative_to(self.options.out.resolve())
            existing = [p for p in (path, path.with_stem(f"{path.stem}.partial")) if p.exists()]
            if any(p.samefile(other) for p in existing for other in inputs if other.exists()):
                self.note(f"would write over the input {path}. Choose another name.", block, key)
            elif path.is_dir():
                self.note(f"{path} is a folder. Choose another name.", block, key)
            elif existing and outside and not (named or self.options.overwrite):
                message = (
                    f"would replace {path}, outside the output folder. Allow that with --overwrite."
                )
                self.note(message, block, key)


def _similar_file(path: Path) -> str:
    try:
        hint = suggestion(
            path.name, [p.name for p, _ in zip(path.parent.iterdir(), range(2000), strict=False)]
        )
    except (OSError, ValueError):
        return ""
    return hint if hint.startswith("Did") else ""


def moved_to(graph: Graph, folder: Path, registry: Registry) -> Graph:
    """The graph with its relative input paths changed to lead to the same files from `folder`."""
    variables, moved = Variables(graph.variables), graph
    if graph.folder.resolve() == folder.resolve():
        return graph
    prefix = (
        Path(os.path.relpath(graph.folder.resolve(), folder.resolve()))
        .as_posix()
        .replace("$", "$$")
    )
    for name, entry in graph.blocks.items():
        for key, written in entry.parameters.items():
            try:
                parameter = registry.get(entry.type).spec.parameters[key]
                value = variables.for_parameter(parameter, written)
            except (BlockError, KeyError):
                continue
            if names_a_file(parameter, value) and not Path(value).expanduser().is_absolute():
                variable = variables.leading(written)
                path = Path(
                    os.path.normpath(
                        f"{prefix}/{graph.variables[variable] if variable else written}"
                    )
                ).as_posix()
                moved = (
                    moved.with_variable(variable, path)
                    if variable
                    else moved.with_parameter(name, key, path)
                )
    return moved
