"""Flowgraph files: YAML in, with the line of everything; YAML out, with its comments kept."""

import dataclasses
import datetime
import io
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark, YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean
from ruamel.yaml.tokens import CommentToken

from .context import drafts
from .errors import InputError, Problem, explain, suggestion
from .graph import MAX_BLOCKS, Connection, Entry, Graph, Pin, check_name, parse_connections

FORMAT = 1
MAX_FILE_BYTES = 2**20
MAX_VALUES = 200_000
"""Counted after aliases have been expanded."""
MAX_DEPTH = 16
SECTIONS = ("notes", "parameters", "ports", "score", "sweep")
_KEYS = ("corrflow", "title", "description", "variables", "blocks", "connections", "layout")
_ENTRY_KEYS = {"enabled": True, "bypass": False, "note": ""}


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 100
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def read_graph(path: Path) -> tuple[Graph, list[Problem]]:
    """The graph in a file, and what had to be left out. Raises `InputError` if all had to."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(
                f"{path.name}: a flowgraph may have at most {MAX_FILE_BYTES >> 20} MiB."
            )
        return parse_graph(content.decode("utf-8-sig"), path)
    except OSError as error:
        raise InputError(explain(error)) from None
    except UnicodeDecodeError:
        raise InputError(f"{path.name}: a flowgraph must be saved as UTF-8 text.") from None


def parse_graph(text: str, path: Path | None = None) -> tuple[Graph, list[Problem]]:
    reader = _Reader(path)
    try:
        data = reader.plain(_yaml().load(text), ())
    except InputError:
        raise
    except RecursionError:
        raise InputError(reader.problem(f"is nested more than {MAX_DEPTH} deep.")) from None
    except (YAMLError, ValueError, TypeError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        opened = getattr(error, "context_mark", None)
        cause = " ".join(str(getattr(error, "problem", None) or error).split())
        since = (
            f" (in what starts on line {opened.line + 1})"
            if opened and mark and opened.line != mark.line
            else ""
        )
        hint = "Check the indentation, and that brackets and quotes are closed."
        problem = reader.problem(f"broken YAML: {cause}{since}. {hint}")
        raise InputError(dataclasses.replace(problem, line=mark and mark.line + 1)) from None
    graph = reader.graph(data)
    return dataclasses.replace(graph, path=path, text=text, lines=reader.lines), reader.problems


def parse_value(text: str) -> Any:
    """One value, as a file would read it. Raises `InputError`."""
    try:
        return _Reader(None).plain(_yaml().load(text), ())
    except (YAMLError, ValueError, TypeError, AssertionError, RecursionError):
        raise InputError(f"{text!r:.60} is not a value.") from None


class _Reader:
    def __init__(self, path: Path | None):
        self.file = path.name if path else None
        self.lines: dict[tuple[Any, ...], int] = {}
        self.problems: list[Problem] = []
        self.values = 0

    def problem(self, message: str, *keys: Any) -> Problem:
        return Problem(message, line=self.lines.get(keys), file=self.file)

    def note(self, message: str, *keys: Any) -> None:
        self.problems.append(self.problem(message.strip(), *keys))

    def plain(self, node: Any, keys: tuple[Any, ...]) -> Any:
        """YAML nodes as lists, dicts, text and numbers."""
        self.values += 1
        if self.values > MAX_VALUES or len(keys) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, nested {MAX_DEPTH} deep"
            raise InputError(self.problem(f"a flowgraph may have at most {limits}.", *keys[:3]))
        if isinstance(node, dict | list):
            places = getattr(getattr(node, "lc", None), "data", None) or {}
            if len(keys) < 3:
                self.lines |= {(*keys, _key(node, k)): at[0] + 1 for k, at in places.items()}
            if isinstance(node, list):
                return [self.plain(item, (*keys, index)) for index, item in enumerate(node)]
            return {str(key): self.plain(value, (*keys, str(key))) for key, value in node.items()}
        if node is None or isinstance(node, bool | ScalarBoolean):
            return node if node is None else bool(node)
        if isinstance(node, int | float):
            return int(node) if isinstance(node, int) else float(node)
        if isinstance(node, str | datetime.date):
            return str(node)
        raise InputError(self.problem("YAML tags have no meaning in a flowgraph.", *keys[:3]))

    def section(self, data: Mapping[str, Any], key: str, kind: type) -> Any:
        if isinstance(value := data.get(key) or kind(), kind):
            return value
        self.note(f"'{key}' must be {'a list' if kind is list else 'lines of name: value'}.", key)
        return kind()

    def graph(self, data: Any) -> Graph:
        if not isinstance(data, dict) or "corrflow" not in data:
            raise InputError(
                self.problem(f"is not a flowgraph: it must start with 'corrflow: {FORMAT}'.")
            )
        if data["corrflow"] != FORMAT:
            message = f"has format {data['corrflow']!r:.20}, not {FORMAT}. Upgrade corrflow."
            raise InputError(self.problem(message, "corrflow"))
        for key in data:
            if key not in (*_KEYS, *SECTIONS):
                self.note(f"unknown section '{key}'. {suggestion(key, _KEYS + SECTIONS)}", key)
        listed = self.section(data, "blocks", dict)
        if len(listed) > MAX_BLOCKS:
            raise InputError(
                self.problem(f"a flowgraph may have at most {MAX_BLOCKS:,} blocks.", "blocks")
            )
        layout = {}
        for name, place in self.section(data, "layout", dict).items():
            if (
                isinstance(place, list)
                and [isinstance(v, int | float) for v in place] == [True] * 2
            ):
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
        try:
            check_name(name)
        except InputError as error:
            self.note(str(error), "blocks", name)
        fields = dict(fields) if isinstance(fields, dict) else {}
        options: dict[str, Any] = {
            key: fields.pop(key, default) for key, default in _ENTRY_KEYS.items()
        }
        return Entry(
            str(fields.pop("type", "")), fields, **options | {"note": str(options["note"])}
        )

    def connections(self, listed: list[Any]) -> tuple[Connection, ...]:
        found = []
        for index, text in enumerate(listed):
            if not (chain := parse_connections(str(text))):
                message = f"write a connection as 'a -> b' or 'a.port -> b.port', not {text!r:.60}."
                self.note(message, "connections", index)
            found += chain
            self.lines |= {
                ("connections", c): self.lines.get(("connections", index), 0) for c in chain
            }
        return tuple(dict.fromkeys(found))


def _key(node: Any, key: Any) -> Any:
    return key if isinstance(node, list) else str(key)


def graph_text(graph: Graph) -> str:
    """The graph as YAML: the text that it was read from, with the edits since."""
    document = _yaml().load(graph.text) if graph.text else CommentedMap()
    blocks = {
        name: {"type": entry.type, **entry.parameters}
        | {
            key: getattr(entry, key)
            for key, usual in _ENTRY_KEYS.items()
            if getattr(entry, key) != usual
        }
        for name, entry in graph.blocks.items()
    }
    wanted = {"corrflow": FORMAT, "title": graph.title, "description": graph.description}
    wanted |= {"variables": graph.variables, "blocks": blocks}
    wanted |= {"connections": _connection_lines(document.get("connections"), graph.connections)}
    wanted |= {**graph.sections, "layout": graph.layout}
    # What could not be read is not the editor's to delete.
    unknown = {str(k): v for k, v in document.items() if k not in (*_KEYS, *SECTIONS)}
    _update(document, {key: value for key, value in wanted.items() if value} | unknown)
    return _dumped(document)


def _dumped(document: Any) -> str:
    text = io.StringIO()
    _yaml().dump(document, text)
    return text.getvalue()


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


def _update(node: CommentedMap, wanted: Mapping[str, Any]) -> None:
    for key in [key for key in node.keys() if str(key) not in wanted]:  # noqa: SIM118
        _delete(node, key)
    for key, value in wanted.items():
        before = node.get(key)
        if isinstance(value, Mapping) and value is not before:
            if not isinstance(before, CommentedMap):
                before = node[key] = CommentedMap()
            if before != _written(value):
                before.fa.set_block_style()
                _update(before, value)
        elif value is not before and (key not in node or not _same(before, _written(value))):
            node[key] = _written(value)


def _delete(node: CommentedMap, key: Any) -> None:
    """ruamel keeps the comments above a key with the value before it, so pass those on."""
    keys = list(node)
    index, (holder, last, slot) = keys.index(key), _end_of(node, key)
    token = holder.ca.items.get(last, [None] * 4)[slot]
    below = token.value.partition("\n")[2] if token else ""
    del node[key]
    if "#" in below and index:
        holder, last, slot = _end_of(node, keys[index - 1])
        slots = holder.ca.items.setdefault(last, [None] * 4)
        if slots[slot]:
            slots[slot].value += below
        else:
            slots[slot] = CommentToken(f"\n{below}", CommentMark(0))
    elif "#" in below:
        node.yaml_set_start_comment(textwrap.dedent(below).strip(), below.strip("\n").index("#"))


def _end_of(node: Any, key: Any) -> tuple[Any, Any, int]:
    """The collection, key and slot that hold the comments after a value."""
    value = node[key]
    if isinstance(value, CommentedMap | CommentedSeq) and value and not value.fa.flow_style():
        return _end_of(value, list(value)[-1] if isinstance(value, dict) else len(value) - 1)
    return node, key, 2 if isinstance(node, dict) else 0


def _same(before: Any, value: Any) -> bool:
    return bool(before == value) and isinstance(before, bool) == isinstance(value, bool)


def _written(value: Any) -> Any:
    if isinstance(value, CommentedSeq):
        return value
    if isinstance(value, list | tuple):
        items = CommentedSeq(map(_written, value))
        if not any(isinstance(item, Mapping) for item in value):
            items.fa.set_flow_style()
        return items
    if isinstance(value, Mapping):
        return {key: _written(item) for key, item in value.items()}
    return str(value).strip("()") if isinstance(value, complex) else value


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

    document = _yaml().load(graph_text(graph))
    for section in "blocks", "layout":
        rename(document.get(section), keys=True, values=False)
    for section in "connections", "ports":
        rename(document.get(section), keys=False, values=True)
    for section in "score", "sweep":  # there a bare name may be a variable's
        rename(document.get(section), keys=old not in graph.variables, values=True)
    return parse_graph(_dumped(document), graph.path)[0]


def write_graph(graph: Graph, path: Path) -> Graph:
    """Save atomically, and return the graph as it will be read back."""
    text = graph_text(graph)
    if len(text.encode()) > MAX_FILE_BYTES:
        raise InputError(
            f"The file would be over {MAX_FILE_BYTES >> 20} MiB. Keep large arrays in data files."
        )
    saved, _ = parse_graph(text, path)
    with drafts() as context:
        context.draft(path.resolve()).write_text(text, encoding="utf-8")
    return saved
