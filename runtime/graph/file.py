"""Flowgraph files: YAML in, with the line of everything; YAML out, with its comments kept."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedSeq

from ..block.context import drafts
from ..errors import InputError, Problem, explain, suggestion
from ..limits import MAX_BLOCKS, MAX_CONNECTIONS, MAX_FILE_BYTES, MAX_PROBLEMS
from . import yaml_text
from .model import Connection, Entry, Graph, Pin, check_name, parse_connections
from .yaml_edits import Document, same, update

FORMAT = 1
SECTIONS = ("controls", "notes", "parameters", "ports", "score", "sweep")
_KEYS = ("corrflow", "title", "description", "variables", "blocks", "connections", "layout")
_ENTRY_KEYS = {"enabled": True, "bypass": False, "note": ""}
_FARTHEST_PLACE = 1e7


def read_text(path: Path) -> str:
    """A flowgraph file's text. Raises `InputError`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(Problem(yaml_text.TOO_LARGE, file=path.name))
        return content.decode()
    except OSError as error:
        raise InputError(explain(error)) from None
    except UnicodeDecodeError:
        raise InputError(f"{path.name}: a flowgraph must be saved as UTF-8 text.") from None


def read_graph(path: Path) -> tuple[Graph, list[Problem]]:
    """The graph in a file, and what had to be left out. Raises `InputError` if all had to."""
    return parse_graph(read_text(path), path)


def parse_graph(text: str, path: Path | None = None) -> tuple[Graph, list[Problem]]:
    file = path.name if path else None
    try:
        document = yaml_text.load(text)
    except InputError as error:
        raise InputError(dataclasses.replace(error.problems[0], file=file)) from None
    reader = _Reader(file, yaml_text.lines_of(document, 3))
    graph = reader.graph(yaml_text.plain(document))
    return dataclasses.replace(graph, path=path, text=text, lines=reader.lines), reader.problems


def parse_value(text: str) -> Any:
    """One value, as a file would read it. Raises `InputError`."""
    try:
        return yaml_text.plain(yaml_text.load(text))
    except InputError:
        raise InputError(f"{text!r:.60} is not a value.") from None


class _Reader:
    """Builds a graph from a file's plain data, and notes each problem with its line."""

    def __init__(self, file: str | None, lines: dict[tuple[Any, ...], int]):
        self.file = file
        self.lines = lines
        self.problems: list[Problem] = []

    def problem(self, message: str, *keys: Any) -> Problem:
        return Problem(message, line=self.lines.get(keys), file=self.file)

    def note(self, message: str, *keys: Any) -> None:
        self.problems.append(self.problem(message.strip(), *keys))
        if len(self.problems) >= MAX_PROBLEMS:
            raise InputError(*self.problems)

    def require_at_most(self, most: int, count: int, key: str) -> None:
        if count > most:
            raise InputError(self.problem(f"a flowgraph may have at most {most:,} {key}.", key))

    def section(self, data: Mapping[str, Any], key: str, kind: type) -> Any:
        if isinstance(value := data.get(key) or kind(), kind):
            return value
        self.note(f"'{key}' must be {'a list' if kind is list else 'lines of name: value'}.", key)
        return kind()

    def graph(self, data: Any) -> Graph:
        """The graph, without the parts that have problems."""
        if not isinstance(data, dict) or "corrflow" not in data:
            raise InputError(
                self.problem(f"is not a flowgraph: it must start with 'corrflow: {FORMAT}'.")
            )
        if data["corrflow"] not in (FORMAT, str(FORMAT)):
            message = f"has format {data['corrflow']!r:.20}, not {FORMAT}. Upgrade corrflow."
            raise InputError(self.problem(message, "corrflow"))
        for key in data:
            if key not in (*_KEYS, *SECTIONS):
                self.note(f"unknown section {key!r:.60}. {suggestion(key, _KEYS + SECTIONS)}", key)
        listed = self.section(data, "blocks", dict)
        self.require_at_most(MAX_BLOCKS, len(listed), "blocks")
        layout = {}
        for name, place in self.section(data, "layout", dict).items():
            if isinstance(place, list) and [*map(_is_coordinate, place)] == [True, True]:
                layout[name] = tuple(place)
            else:
                self.note(f"the place of '{name}' must be [x, y].", "layout", name)
        return Graph(
            str(data.get("title") or ""),
            str(data.get("description") or ""),
            self.section(data, "variables", dict),
            {name: self.entry(name, fields) for name, fields in listed.items()},
            self.connections(self.section(data, "connections", list)),
            layout,
            {key: data[key] for key in SECTIONS if key in data},
        )

    def entry(self, name: str, fields: Any) -> Entry:
        """One block, with its switches and note apart from its parameters."""
        try:
            check_name(name)
        except InputError as error:
            self.note(str(error), "blocks", name)
        fields = dict(fields) if isinstance(fields, dict) else {}
        options: dict[str, Any] = {
            key: fields.pop(key, default) for key, default in _ENTRY_KEYS.items()
        }
        options["note"] = "" if options["note"] is None else str(options["note"])
        return Entry(str(fields.pop("type", None) or ""), fields, **options)

    def connections(self, listed: list[Any]) -> tuple[Connection, ...]:
        """The connections in a list of chains, without repeats."""
        found = []
        arrows = sum(str(text).count("->") for text in listed)
        self.require_at_most(MAX_CONNECTIONS, arrows, "connections")
        for index, text in enumerate(listed):
            if not (chain := parse_connections(str(text))):
                message = f"write a connection as 'a -> b' or 'a.port -> b.port', not {text!r:.60}."
                self.note(message, "connections", index)
            found += chain
            self.lines |= {
                ("connections", c): self.lines.get(("connections", index), 0) for c in chain
            }
        return tuple(dict.fromkeys(found))


def _is_coordinate(value: Any) -> bool:
    return isinstance(value, int | float) and math.fabs(value) <= _FARTHEST_PLACE


def graph_text(graph: Graph) -> str:
    """The graph as YAML: the text that it was read from, with the edits since."""
    edit = Document(graph.text)
    document = edit.root
    was = _Reader(None, {}).graph(yaml_text.plain(document)) if graph.text else Graph()
    before = _sections(was)
    # What was not edited stays as it is written, even if it could not be read.
    edited = {k: v for k, v in _sections(graph).items() if not same(v, before.get(k))}
    if graph.text and not edited:
        return graph.text
    if "connections" in edited:
        edited["connections"] = _connection_lines(document.get("connections"), graph.connections)
    if "blocks" in edited and was.blocks:
        kept = [n for n, entry in was.blocks.items() if graph.blocks.get(n) == entry]
        edited["blocks"] |= {name: document["blocks"][name] for name in kept}
    merged = {"corrflow": FORMAT, **document, **edited}
    update(document, {k: v for k, v in merged.items() if v or k not in edited})
    return edit.text()


def _sections(graph: Graph) -> dict[str, Any]:
    """A graph as the plain data of a file's sections."""
    blocks = {
        name: {"type": entry.type, **entry.parameters}
        | {k: getattr(entry, k) for k, usual in _ENTRY_KEYS.items() if getattr(entry, k) != usual}
        for name, entry in graph.blocks.items()
    }
    return {
        "title": graph.title,
        "description": graph.description,
        "variables": graph.variables,
        "blocks": blocks,
        "connections": [str(connection) for connection in graph.connections],
        **dict.fromkeys(SECTIONS),
        **graph.sections,
        "layout": graph.layout,
    }


def _connection_lines(lines: Any, connections: tuple[Connection, ...]) -> Any:
    """Edit the list in place, so that the lines that remain keep their comments."""
    lines = lines if isinstance(lines, CommentedSeq) else CommentedSeq()
    missing = dict.fromkeys(connections)
    for index in reversed(range(len(lines))):
        chain = parse_connections(str(lines[index]))
        if all(connection in missing for connection in chain):
            for connection in chain:
                missing.pop(connection, None)
        else:
            del lines[index]
    lines.extend(map(str, missing))
    return lines


def renamed(graph: Graph, old: str, new: str) -> Graph:
    """The graph with a block renamed everywhere. Its place and comments in the file stay."""
    check_name(new)
    if new in graph.blocks:
        raise InputError(f"There is a block '{new}' already.")

    def pin(text: Any) -> Any:
        named = isinstance(text, str) and Pin.parse(text).block == old
        return text.replace(old, new, 1) if named else text

    def rename(node: Any, *, keys: bool, values: bool) -> None:
        if isinstance(node, str | int | float | None):
            return
        for index, key in enumerate(list(node) if isinstance(node, dict) else range(len(node))):
            if values and isinstance(node[key], str):
                node[key] = "->".join(map(pin, node[key].split("->")))
            elif values and isinstance(node[key], dict | list):
                rename(node[key], keys=keys, values=values)
            if keys and pin(key) != key:
                comments = node.ca.items.pop(key, None)
                node.insert(index, pin(key), node.pop(key))
                node.ca.items.update({pin(key): comments} if comments else {})

    edit = Document(graph_text(graph))
    document = edit.root
    for section in "blocks", "layout":
        rename(document.get(section), keys=True, values=False)
    for section in "connections", "ports":
        rename(document.get(section), keys=False, values=True)
    for section in "score", "sweep":  # there a bare name may be a variable's
        rename(document.get(section), keys=old not in graph.variables, values=True)
    return parse_graph(edit.text(renamed=True), graph.path)[0]


def write_graph(graph: Graph, path: Path) -> Graph:
    """Save atomically, and return the graph as it will be read back."""
    text = graph_text(graph)
    if len(text.encode()) > MAX_FILE_BYTES:
        raise InputError(yaml_text.TOO_LARGE)
    saved, _ = parse_graph(text, path)
    with drafts() as context:
        context.draft(path.resolve()).write_bytes(text.encode())
    return saved
