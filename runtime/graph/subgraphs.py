"""A flowgraph file as a block: `{type: smoother.yaml, amount: 3}`.

The file names its ports, and the variables that are its parameters:

    variables: {amount: 1}
    parameters: {amount: How much to smooth}
    ports:
      inputs: {x: [first, second.b]}
      outputs: {y: last}

The class made here only describes it. To run, its blocks join those of the outer graph.
"""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from ..block.base import Block
from ..block.parameters import Array, Parameter
from ..block.ports import Port
from ..block.spec import FILE_KEYS
from ..errors import BlockError, InputError, Problem, suggestion
from ..limits import MAX_DEPTH
from .file import parse_graph, read_text
from .locations import within
from .model import Connection, Graph, Pin
from .variables import whole_reference

SEPARATOR = "/"
"""Joins a subgraph's name to that of a block inside it."""


class Subgraph(Block):
    """Base of the classes that stand for flowgraph files. Their `spec` is like any block's."""

    graph: ClassVar[Graph]
    pins: ClassVar[Mapping[str, list[Pin]]]
    """The pins inside that each port leads to."""
    classes: ClassVar[Mapping[str, type[Block] | BlockError]]
    """The class of each block inside, or why it has none."""
    size: ClassVar[int]
    """Its blocks, with those of the subgraphs in it."""
    depth: ClassVar[int]


def is_subgraph(cls: object) -> bool:
    return isinstance(cls, type) and issubclass(cls, Subgraph)


def is_subgraph_type(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def load_subgraph(name: str, folder: Path, find: Callable[[str], type[Block]]) -> type[Subgraph]:
    """`find` gives the classes of ordinary blocks. Raises `BlockError`."""
    return _Loader(find).load(name, folder, ())


@functools.lru_cache(256)
def _parsed(path: Path, text: str) -> Graph:
    graph, problems = parse_graph(text, path)
    if problems:
        raise InputError(*problems)
    return graph


def _read(path: Path) -> Graph:
    try:
        return _parsed(path, read_text(path))  # reading is cheap, and parsing YAML is not
    except InputError as error:
        raise BlockError(f"in {error.problems[0]}") from None


class _IncludesItself(BlockError):
    """A fault of every file on the way, and not of one block in the innermost."""


class _Loader:
    """Loads a subgraph with those inside it, each file once, and refuses circles."""

    def __init__(self, find: Callable[[str], type[Block]]):
        self.find = find
        self.loaded: dict[Path, type[Subgraph]] = {}
        self.faults: dict[tuple[Path, str], BlockError] = {}

    def load(self, name: str, folder: Path, outer: tuple[Path, ...]) -> type[Subgraph]:
        """The class for a file. `outer` are the files that include it, outermost first."""
        if not (path := within(folder, name)).is_file():
            raise BlockError(f"there is no flowgraph file {path}.")
        if (path := path.resolve()) in outer:
            chain = " -> ".join(file.name for file in (*outer[outer.index(path) :], path))
            raise _IncludesItself(f"a flowgraph cannot include itself: {chain}.")
        known = self.loaded.get(path)
        if len(outer) + (known.depth if known else 1) > MAX_DEPTH:
            raise _IncludesItself(f"subgraphs may be nested at most {MAX_DEPTH} deep.")
        if path not in self.loaded:
            graph = _read(path)
            types = {entry.type for entry in graph.blocks.values()}
            found = {kind: self.class_of(kind, graph, (*outer, path)) for kind in types}
            classes = {block: found[entry.type] for block, entry in graph.blocks.items()}
            self.loaded[path] = _stand_in(name, graph, classes)
        return self.loaded[path]

    def class_of(self, kind: str, graph: Graph, outer: Any) -> type[Block] | BlockError:
        if (key := (graph.folder, kind)) in self.faults:
            return self.faults[key]
        try:
            is_nested = is_subgraph_type(kind)
            return self.load(kind, graph.folder, outer) if is_nested else self.find(kind)
        except _IncludesItself:
            raise
        except BlockError as error:
            return self.faults.setdefault(key, error)


def _stand_in(name: str, graph: Graph, classes: Mapping[str, Any]) -> type[Subgraph]:
    """Make the class that describes a flowgraph as a block, with its ports and parameters."""
    stem = Path(name).stem
    members: dict[str, Any] = {
        "graph": graph,
        "classes": classes,
        "pins": {},
        "__module__": f"subgraphs.{stem}",
    }
    members["__doc__"] = f"{graph.title or stem}\n\n{graph.description}"
    members["size"] = sum(1 + (c.size if is_subgraph(c) else 0) for c in classes.values())
    members["depth"] = 1 + max((c.depth for c in classes.values() if is_subgraph(c)), default=0)
    cls: Any = type(stem, (Subgraph,), members, name=name)
    spec, declared = cls.spec, graph.sections.get("ports")
    if not isinstance(declared, dict) or declared.keys() - {"inputs", "outputs"}:
        example = "{inputs: {x: first}, outputs: {y: last}}"
        raise _fault(graph, f"to be a block, a flowgraph needs 'ports: {example}'.", "ports")
    for side in "inputs", "outputs":
        if not isinstance(ports := declared.get(side) or {}, dict):
            raise _fault(graph, f"write its {side} as 'name: block.port'.", "ports", side)
        for port, written in ports.items():
            if not port.isidentifier() or port in spec.ports:
                message = (
                    f"'{port}' cannot name a port: use letters, digits and _, and no name twice."
                )
                raise _fault(graph, message, "ports", side, port)
            texts = written if isinstance(written, list) and written else [written]
            inner = dict(_inner_port(cls, side, port, Pin.parse(str(text))) for text in texts)
            cls.pins[port], optional = list(inner), all(p.optional for p in inner.values())
            outer = dataclasses.replace(next(iter(inner.values())), name=port, optional=optional)
            spec.ports[port] = getattr(spec, side)[port] = outer
    listed = graph.sections.get("parameters") or {}
    helps = listed if isinstance(listed, dict) else dict.fromkeys(map(str, _as_list(listed)))
    spec.parameters = {key: _parameter(cls, key, str(text or "")) for key, text in helps.items()}
    spec.defaults = {key: graph.variables[key] for key in helps}
    return cls  # type: ignore[no-any-return]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _fault(graph: Graph, message: str, *keys: str) -> BlockError:
    problem = Problem(message.strip(), line=graph.lines.get(keys), file=Path(str(graph.path)).name)
    return BlockError(f"in {problem}")


def _inner_port(cls: type[Subgraph], side: str, port: str, pin: Pin) -> tuple[Pin, Port]:
    """The pin and the port, inside a subgraph, that one of its own ports leads to."""
    inner = cls.classes.get(pin.block)
    if isinstance(inner, BlockError):
        raise BlockError(f"in {cls.graph.problem(str(inner), pin.block, 'type')}")
    if inner is None:
        message = f"there is no block '{pin.block}'. {suggestion(pin.block, cls.classes)}"
    else:
        ports = getattr(inner.spec, side)
        if (name := pin.port or next(iter(ports), "")) in ports:
            return Pin(pin.block, name), ports[name]
        message = f"'{pin}' is no {side[:-1]}. {suggestion(pin.port, ports)}"
    raise _fault(cls.graph, message, "ports", side, port)


def _parameter(cls: type[Subgraph], name: str, text: str) -> Parameter:
    """Declare a variable as a parameter, like the one that it is passed to or its own value."""
    graph = cls.graph
    if name not in graph.variables or name in FILE_KEYS:
        why = "the name is taken" if name in FILE_KEYS else "give its default under 'variables'"
        raise _fault(graph, f"'{name}' cannot be a parameter: {why}.", "parameters", name)
    default = graph.variables[name]
    models = [
        model
        for block, inner in cls.classes.items()
        for key, written in graph.blocks[block].parameters.items()
        if not isinstance(inner, BlockError) and (model := inner.spec.parameters.get(key))
        if whole_reference(written) == name or (written == name and "text" not in model.kinds)
    ]
    kinds: dict[type, Any] = {bool: bool, int: float, float: float, list: Array}
    own = Parameter(name, kinds.get(type(default), float | str), default)
    parameter = copy.copy(models[0]) if models else own
    parameter.name, parameter.default = name, default
    about = text or parameter.param.help
    parameter.param = dataclasses.replace(parameter.param, help=about, live=False)
    return parameter


@dataclass(frozen=True)
class FlatGraph(Graph):
    """A graph whose `blocks` include those in its subgraphs, as `outer/inner`.

    A problem inside a subgraph belongs to the outer block, and says where in it the cause is.
    """

    inner: Mapping[str, Graph] = field(default_factory=dict, compare=False, repr=False)

    def problem(self, message: str, block: str | None = None, key: str | None = None) -> Problem:
        outer, _, rest = (block or "").partition(SEPARATOR)
        if not rest or outer not in self.inner:  # a faulty name may hold the separator too
            return super().problem(message, block, key)
        return super().problem(f"in {self.inner[outer].problem(message, rest, key)}", outer)

    def wiring_problem(
        self, message: str, connection: Connection, block: str | None = None
    ) -> Problem:
        outer, _, rest = connection.target.block.partition(SEPARATOR)
        if not rest or outer not in self.inner:
            return super().wiring_problem(message, connection, block and outermost(block))
        inside = Connection(*(Pin(p.block.partition(SEPARATOR)[2], p.port) for p in connection))
        block = block and block.partition(SEPARATOR)[2]
        cause = self.inner[outer].wiring_problem(message, inside, block)
        return super().problem(f"in {cause}", outer)


def outermost(name: str) -> str:
    """The block of the graph as written that a running block is, or is a part of."""
    return name.partition(SEPARATOR)[0]
