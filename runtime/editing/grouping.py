"""Turning some of a graph's blocks into a subgraph, and back."""

import dataclasses
import itertools
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from ..block.ports import Port
from ..block.spec import FILE_KEYS
from ..errors import BlockError, InputError, suggestion
from ..graph.expressions import CONSTANTS, FUNCTIONS
from ..graph.locations import relative_name
from ..graph.model import Connection, Entry, Graph, Pin
from ..graph.subgraphs import Subgraph, is_subgraph_type
from ..graph.variables import variables_in
from ..registry import Registry
from .moving import moved_to

# A doubled dollar sign, a name after a single one, or a name that is not quoted, called or dotted.
_NAME_IN_VALUE = re.compile(
    r"""\$\$|(?P<dollar>\$\{?)?(?(dollar)|(?<![\w.'"]))(?P<word>[^\W\d]\w*+)(?(dollar)|(?![.(]))"""
)


def group(
    graph: Graph, names: Collection[str], path: Path, registry: Registry
) -> tuple[Graph, Graph, str]:
    """Put the named blocks in a subgraph that is to be saved as `path`. Nothing is written.

    Returns the outer graph, the subgraph (save it with `write_graph`) and the new block's name.
    Wires that cross the border, and loose ends, become ports; the variables that the blocks use
    become parameters. Raises `InputError`.
    """
    if not is_subgraph_type(path.name) or (graph.path and path.resolve() == graph.path.resolve()):
        raise InputError(f"A subgraph needs a .yaml file of its own, not {path.name}.")
    for name in names:
        if name not in graph.blocks:
            raise InputError(f"The graph has no block '{name}'. {suggestion(name, graph.blocks)}")
    if not names:
        raise InputError("Choose the blocks to group.")
    rest = graph.without_blocks(names)
    inner = graph.without_blocks(rest.blocks)
    name = _unused(re.sub(r"\W|^(?=\d)", "_", path.stem), rest.blocks)
    border = _Border(graph, inner, name, registry.at(graph.folder))

    written = [[e.enabled, e.bypass, *e.parameters.values()] for e in inner.blocks.values()]
    passed = [key for key in graph.variables if key in variables_in(written)]
    if taken := set(passed) & set(FILE_KEYS):
        raise InputError(f"Rename the variable '{min(taken)}': no parameter can have that name.")
    inner = Graph(
        path.stem.replace("_", " ").capitalize(),
        variables=_with_dependencies(passed, graph),
        blocks=inner.blocks,
        connections=inner.connections,
        layout=inner.layout,
        sections={"parameters": passed, "ports": border.ports},
        path=graph.path,
    )
    inner = dataclasses.replace(moved_to(inner, path.parent, registry), path=path.absolute())

    kind = relative_name(path.resolve(), graph.folder.resolve())
    outer = rest.with_block(name, Entry(kind, {key: f"${key}" for key in passed}))
    if places := list(inner.layout.values()):
        x, y = (round(sum(axis) / len(places)) for axis in zip(*places, strict=True))
        outer = dataclasses.replace(outer, layout={**outer.layout, name: (x, y)})
    return outer.with_connections(border.connections), inner, name


def _unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(n for n in itertools.chain([name], numbered) if n not in taken)


def _with_dependencies(names: Iterable[str], graph: Graph) -> dict[str, Any]:
    needed, before = set(names), -1
    while len(needed) > before:
        before = len(needed)
        needed |= variables_in([graph.variables[name] for name in needed]) & graph.variables.keys()
    return {name: value for name, value in graph.variables.items() if name in needed}


class _Border:
    """The subgraph's ports, and the outer graph's connections to them."""

    def __init__(self, graph: Graph, inner: Graph, name: str, registry: Registry):
        self.graph, self.registry = graph, registry
        self.ports: dict[str, dict[str, Any]] = {"inputs": {}, "outputs": {}}
        self.connections: list[Connection] = []
        feeds: dict[Pin, list[Pin]] = {}
        readers: dict[Pin, list[Pin]] = {}
        for source, target in graph.connections:
            if target.block in inner.blocks:
                outside = [] if source.block in inner.blocks else [source]
                feeds.setdefault(self.full(target, "inputs"), []).extend(outside)
            if source.block in inner.blocks:
                outside = [] if target.block in inner.blocks else [target]
                readers.setdefault(self.full(source, "outputs"), []).extend(outside)

        # Inputs that are fed alike share a port.
        for sources in dict.fromkeys(tuple(sources) for sources in feeds.values() if sources):
            port = self.add("inputs", [pin for pin in feeds if tuple(feeds[pin]) == sources])
            self.connections += [Connection(source, Pin(name, port)) for source in sources]
        for pin, targets in readers.items():
            if targets:
                port = self.add("outputs", [pin])
                self.connections += [Connection(Pin(name, port), target) for target in targets]
        for block in inner.blocks:
            for key, described in self.ports_of(block, "inputs").items():
                if not described.optional and Pin(block, key) not in feeds:
                    self.add("inputs", [Pin(block, key)])
            first = self.full(Pin(block), "outputs")
            if first.port and not any(pin.block == block for pin in readers):
                self.add("outputs", [first])

    def ports_of(self, block: str, side: str) -> dict[str, Port]:
        try:
            return dict(getattr(self.registry.get(self.graph.blocks[block].type).spec, side))
        except BlockError as error:
            raise InputError(self.graph.problem(str(error), block)) from None

    def full(self, pin: Pin, side: str) -> Pin:
        return Pin(pin.block, pin.port or next(iter(self.ports_of(pin.block, side)), ""))

    def add(self, side: str, pins: list[Pin]) -> str:
        port = _unused(pins[0].port, [*self.ports["inputs"], *self.ports["outputs"]])
        self.ports[side][port] = [str(pin) for pin in pins] if pins[1:] else str(pins[0])
        return port


def ungroup(graph: Graph, name: str, registry: Registry) -> tuple[Graph, list[str]]:
    """Put a subgraph's blocks in the place of the block that stands for it. Its file stays.

    Returns the graph and the new blocks' names. The subgraph's variables join the graph's, with
    the values that the block gave them. Names that are taken get a number. Raises `InputError`.
    """
    entry = graph.blocks[name]
    try:
        cls = registry.at(graph.folder).get(entry.type)
    except BlockError as error:
        raise InputError(graph.problem(str(error), name)) from None
    if not issubclass(cls, Subgraph):
        raise InputError(f"'{name}' is no subgraph.")
    if entry.bypass:
        raise InputError(f"'{name}' can be bypassed only as a whole. Switch its bypass off first.")
    inner, result = moved_to(cls.graph, graph.folder, registry), graph.without_blocks([name])

    # A variable that is handed on under its own name, as `group` does it, needs no copy.
    shared = {key for key, value in entry.parameters.items() if value == f"${key}"}
    own = {key: value for key, value in inner.variables.items() if key not in shared}
    variables: dict[str, str] = {}
    for key in own:
        others = inner.variables.keys() - {key}
        variables[key] = _unused(key, {*graph.variables, *others, *variables.values()})
    for key, value in own.items():
        is_formula = variables_in(value) <= {*inner.variables, *CONSTANTS, *FUNCTIONS}
        value = entry.parameters.get(key, _renamed(value, variables, bare=is_formula))
        result = result.with_variable(variables[key], value)

    blocks: dict[str, str] = {}
    for block, written in inner.blocks.items():
        blocks[block] = result.free_name(block)
        written = _with_variables(written, cls.classes[block], variables)
        if entry.enabled is not True:
            both = f"({entry.enabled}) and ({written.enabled})"
            enabled = entry.enabled if written.enabled is True else both
            written = dataclasses.replace(written, enabled=enabled)
        result = result.with_block(blocks[block], written)

    def inside(pin: Pin) -> Pin:
        return Pin(blocks.get(pin.block, pin.block), pin.port)

    def behind(pin: Pin, side: str) -> list[Pin]:
        if pin.block != name:
            return [pin]
        port = pin.port or next(iter(getattr(cls.spec, side)), "")
        return [inside(each) for each in cls.pins.get(port, ())]

    result = result.with_connections(Connection(*map(inside, c)) for c in inner.connections)
    for source, target in graph.connections:
        pairs = itertools.product(behind(source, "outputs"), behind(target, "inputs"))
        result = result.with_connections(itertools.starmap(Connection, pairs))
    return result, list(blocks.values())


def _with_variables(entry: Entry, cls: Any, names: Mapping[str, str]) -> Entry:
    """Return a block of the class `cls` with variables renamed in all that it says."""
    parameters = {}
    for key, written in entry.parameters.items():
        declared = None if isinstance(cls, BlockError) else cls.spec.parameters.get(key)
        is_text = (
            declared is not None
            and key not in cls.spec.traits.formulas
            and (
                not declared.kinds.keys()
                & {"number", "integer", "complex", "boolean", "array", "list"}
                or written in declared.choices
                or str in get_args(declared.kinds.get("list"))
            )
        )
        parameters[key] = _renamed(written, names, bare=not is_text)
    enabled, bypass = (_renamed(each, names, bare=True) for each in (entry.enabled, entry.bypass))
    return dataclasses.replace(entry, parameters=parameters, enabled=enabled, bypass=bypass)


def _renamed(written: Any, names: Mapping[str, str], *, bare: bool) -> Any:
    """Rename the variables in a value: after a dollar sign, and in an expression also if `bare`."""
    if isinstance(written, list):
        return [_renamed(item, names, bare=bare) for item in written]
    if not isinstance(written, str):
        return written

    def rename(match: re.Match[str]) -> str:
        dollar, word = match["dollar"] or "", match["word"]
        return dollar + names.get(word, word) if word and (dollar or bare) else match[0]

    return _NAME_IN_VALUE.sub(rename, written)
