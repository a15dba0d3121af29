"""The flowgraph as its file states it. It is immutable: every edit returns a new graph."""

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..errors import InputError, Problem

NAME = re.compile(r"[^\W\d]\w*(?:-\w+)*")


class Pin(NamedTuple):
    """A block's port. Without `port` it is the first output or input."""

    block: str
    port: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        block, _, port = text.strip().partition(".")
        return cls(block, port)

    def __str__(self) -> str:
        return f"{self.block}.{self.port}" if self.port else self.block


class Connection(NamedTuple):
    """A wire from an output to an input."""

    source: Pin
    target: Pin

    def __str__(self) -> str:
        return f"{self.source} -> {self.target}"


@dataclass(frozen=True)
class Entry:
    """A block in a graph. Its values are as written: expressions are still text."""

    type: str
    parameters: Mapping[str, Any] = field(default_factory=dict)
    enabled: bool | str = True
    bypass: bool | str = False
    """Pass the first input straight to whatever reads the first output."""
    note: str = ""


@dataclass(frozen=True)
class Graph:
    """A flowgraph's blocks, connections and variables, with nothing checked or worked out."""

    title: str = ""
    description: str = ""
    variables: Mapping[str, Any] = field(default_factory=dict)
    blocks: Mapping[str, Entry] = field(default_factory=dict)
    connections: tuple[Connection, ...] = ()
    layout: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    sections: Mapping[str, Any] = field(default_factory=dict)
    """The file's optional sections, such as `sweep`, as plain data."""
    path: Path | None = field(default=None, compare=False)
    text: str = field(default="", compare=False, repr=False)
    """The file as it was read; saving keeps its comments and order."""
    lines: Mapping[tuple[Any, ...], int] = field(default_factory=dict, compare=False, repr=False)
    """The line of each key, such as ("blocks", "detect", "template")."""

    @property
    def folder(self) -> Path:
        """What the inputs that it names are relative to."""
        return self.path.parent if self.path else Path()

    def with_variable(self, name: str, value: Any) -> Self:
        if not name.isidentifier():
            raise InputError(f"'{name}' cannot name a variable: use letters, digits and _.")
        return replace(self, variables={**self.variables, name: value})

    def with_block(self, name: str, entry: Entry) -> Self:
        """Add a block, or replace the one of that name."""
        if name not in self.blocks:  # a flattened subgraph's blocks have names such as `a/b`
            check_name(name)
        return replace(self, blocks={**self.blocks, name: entry})

    def with_parameter(self, block: str, name: str, value: Any) -> Self:
        entry = self.blocks[block]
        return self.with_block(block, replace(entry, parameters={**entry.parameters, name: value}))

    def without_blocks(self, names: Iterable[str]) -> Self:
        gone = set(names)
        return replace(
            self,
            blocks={name: entry for name, entry in self.blocks.items() if name not in gone},
            connections=tuple(c for c in self.connections if not {pin.block for pin in c} & gone),
            layout={name: place for name, place in self.layout.items() if name not in gone},
        )

    def with_connections(self, connections: Iterable[Connection]) -> Self:
        return replace(self, connections=tuple(dict.fromkeys([*self.connections, *connections])))

    def without_connections(self, connections: Iterable[Connection]) -> Self:
        gone = set(connections)
        return replace(self, connections=tuple(c for c in self.connections if c not in gone))

    def without_parameter(self, block: str, name: str) -> Self:
        entry = self.blocks[block]
        kept = {key: value for key, value in entry.parameters.items() if key != name}
        return self.with_block(block, replace(entry, parameters=kept))

    def with_places(self, places: Mapping[str, tuple[float, float]]) -> Self:
        return replace(self, layout={**self.layout, **places})

    def free_name(self, wanted: str) -> str:
        """`wanted` or, if a block has that name, the first of `wanted_2`, `wanted_3`, ..."""
        stem = re.sub(r"(?<=.)_\d+$", "", wanted)
        names = itertools.chain([wanted], (f"{stem}_{number}" for number in itertools.count(2)))
        return next(name for name in names if name not in self.blocks)

    def upstream_of(self, block: str) -> set[str]:
        """A block and all that feed it, through any others."""
        found, newest = set[str](), {block}
        while newest:
            found |= newest
            newest = {c.source.block for c in self.connections if c.target.block in newest} - found
        return found

    def problem(self, message: str, block: str | None = None, key: str | None = None) -> Problem:
        """A problem with a block, at the line of one of its keys or else at its own."""
        line = self.lines.get(("blocks", block, key)) or self.lines.get(("blocks", block))
        return Problem(message, block, key, line, self.path.name if self.path else None)

    def wiring_problem(
        self, message: str, connection: Connection, block: str | None = None
    ) -> Problem:
        line = self.lines.get(("connections", connection))
        return Problem(message, block, None, line, self.path.name if self.path else None)


def check_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise InputError(f"'{name}' cannot name a block: use letters, digits, _ and -.")


def parse_connections(text: str) -> list[Connection]:
    """`a -> b.x`, or a chain `a -> b -> c`; empty if the text is neither."""
    pins = [Pin.parse(part) for part in text.split("->")]
    if not all(NAME.fullmatch(pin.block) for pin in pins):
        return []
    return [Connection(*pair) for pair in zip(pins, pins[1:], strict=False)]  # noqa: RUF007
