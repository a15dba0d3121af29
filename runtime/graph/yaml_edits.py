"""Edits to YAML that keep its comments, its order and the spelling of what they leave alone."""

import functools
import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.nodes import MappingNode, ScalarNode
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from .yaml_text import load, new_yaml, plain, with_plain_line_ends

Keys = tuple[Any, ...]
_END: Keys = ()


class Document:
    """Change `root`, then ask for the `text`.

    ruamel keeps a line of comment with the value before it, where edits would lose or strand it.
    So such lines are taken out first, and put back above the keys that they were above.
    """

    def __init__(self, text: str):
        bare, self._above = _without_comment_lines(with_plain_line_ends(text))
        self.root = load(bare) or CommentedMap()
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._line_end = "\r\n" if "\r\n" in text else "\n"

    def text(self, *, renamed: bool = False) -> str:
        """The edited YAML. With `renamed`, every key kept its place but may have another name."""
        return self._mark + self._with_comments(renamed).replace("\n", self._line_end)

    def _with_comments(self, renamed: bool) -> str:
        """Write the document, and put each line of comment back above its key."""
        new_yaml().dump(self.root, dumped := io.StringIO())
        if not any(self._above.values()):
            return dumped.getvalue()
        lines = dumped.getvalue().split("\n")
        places = _outline(dumped.getvalue())[0] | {_END: len(lines) - 1}
        if renamed and len(places) == len(self._above):
            places = dict(zip(self._above, places.values(), strict=True))
        added: dict[int, list[str]] = {}
        waiting: list[str] = []
        for keys, comments in self._above.items():
            waiting += comments if keys in places else filter(None, comments)
            if keys in places:
                added.setdefault(places[keys], []).extend(waiting)
                waiting = []
        for number, comments in added.items():
            # Further in, a comment could become part of a block of text above it.
            most = _indent(lines[number])
            lines[number] = "\n".join(
                [*(c[max(_indent(c) - most, 0) :] for c in comments), lines[number]]
            )
        return "\n".join(lines)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


@functools.lru_cache(4)
def _without_comment_lines(text: str) -> tuple[str, dict[Keys, list[str]]]:
    """The rest of the text, and the comments and empty lines above each key."""
    places, in_text = _outline(text)
    outermost = {line: keys for keys, line in reversed(places.items())}
    above: dict[Keys, list[str]] = {keys: [] for keys in places}
    kept, loose = [], []
    for number, line in enumerate(text.removesuffix("\n").split("\n") if text else ()):
        if number not in in_text and line.lstrip(" \t")[:1] in ("", "#"):
            loose.append(line.rstrip())
            continue
        kept.append(line + "\n")
        if number in outermost:
            above[outermost[number]], loose = loose, []
    return "".join(kept), above | {_END: loose}


def _outline(text: str) -> tuple[dict[Keys, int], set[int]]:
    """The line of each key and list item, and the lines that go on with a text."""
    places: dict[Keys, int] = {}
    in_text: set[int] = set()
    seen: set[int] = set()

    def visit(node: Any, keys: Keys) -> None:
        seen.add(id(node))
        if isinstance(node, ScalarNode):
            end = node.end_mark
            in_text.update(range(node.start_mark.line + 1, end.line + bool(end.column)))
            return
        for index, item in enumerate(node.value):
            head, value = item if isinstance(node, MappingNode) else (item, item)
            inner = (*keys, head.value if isinstance(head, ScalarNode) else index)
            if id(head) not in seen:  # an alias has the place of its anchor
                places.setdefault(inner, head.start_mark.line)
            if id(value) not in seen:
                visit(value, inner)

    if root := new_yaml().compose(text):
        visit(root, ())
    return places, in_text


def same(a: Any, b: Any) -> bool:
    """Whether two values would be read alike: true is not 1, and NaN is NaN."""
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        return set(a) == set(b) and all(same(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same, a, b))
    a, b = plain(a), plain(b)
    return (a == b or (a != a and b != b)) and isinstance(a, bool) == isinstance(b, bool)


def update(node: CommentedMap, wanted: Mapping[str, Any]) -> None:
    """Make a mapping hold what is wanted, and touch nothing that already does."""
    for key in [key for key in node if key not in wanted]:
        del node[key]
    for key, value in wanted.items():
        before = node.get(key)
        if key in node and same(before, value):
            continue
        if isinstance(value, Mapping) and isinstance(before, CommentedMap):
            before = node[key] = _unshared(before)
            before.fa.set_block_style()
            update(before, value)
        else:
            if isinstance(before, str):
                node[key] = None  # or the new text would take the old one's quotes
            node[key] = _written(value)


def _unshared(node: CommentedMap) -> CommentedMap:
    """An edit must not reach the aliases of a mapping, nor be undone by what it merges in."""
    if not (node.anchor.value or node.merge):
        return node
    own = CommentedMap(node.items())
    own.ca.items.update(node.ca.items)
    return own


def _written(value: Any) -> Any:
    """A plain value as the node that ruamel should write for it."""
    if isinstance(value, CommentedSeq):
        return value
    if isinstance(value, list | tuple):
        items = CommentedSeq(map(_written, value))
        if not any(isinstance(item, Mapping) for item in value):
            items.fa.set_flow_style()
        return items
    if isinstance(value, Mapping):
        return CommentedMap((key, _written(item)) for key, item in value.items())
    value = plain(value)
    # ruamel's other styles do not always read back as these were.
    is_odd = isinstance(value, str) and (not value.isprintable() or value.startswith(("?", ":")))
    return DoubleQuotedScalarString(value) if is_odd else value
