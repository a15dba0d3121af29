"""Reading YAML within stated limits."""

import re
import textwrap
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.emitter import RoundTripEmitter
from ruamel.yaml.events import AliasEvent, ScalarEvent
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarbool import ScalarBoolean
from ruamel.yaml.scalarfloat import ScalarFloat

from ..errors import InputError, Problem
from ..limits import MAX_BLOCKS, MAX_DEPTH, MAX_FILE_BYTES, MAX_VALUES

_TAG = "tag:yaml.org,2002:"
_LONGEST_NUMBER = 100
_SURROGATE = re.compile("[\ud800-\udfff]")
TOO_LARGE = (
    f"a flowgraph may have at most {MAX_FILE_BYTES >> 20} MiB and {MAX_VALUES:,} values or lines, "
    "with its aliases written out. Keep large arrays in data files."
)


class _Size(NamedTuple):
    """The size of a part of a document, with its aliases written out."""

    values: int = 0
    characters: int = 0
    depth: int = 0


class _Composer(Composer):
    """Measures the document as if its aliases were written out, before anything is built."""

    def __init__(self, loader: Any = None):
        super().__init__(loader)
        self.warn_double_anchors = False
        self.values = self.characters = self.level = self.deepest = 0
        self.sizes: dict[int, _Size] = {}
        """The size of each finished node that has an anchor."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Compose one node, and refuse tags and documents that pass a limit."""
        event, is_key = self.parser.peek_event(), parent is not None and index is None
        if is_key and not isinstance(event, ScalarEvent):
            raise _refusal("a name must be plain text. Check the colons and brackets.", event)
        if is_key and len(parent.value) == MAX_BLOCKS:
            most = f"at most {MAX_BLOCKS:,} blocks, and as many names in any section"
            raise _refusal(f"a flowgraph may have {most}.", event)
        if getattr(event, "tag", None):
            raise _refusal("YAML tags have no meaning here. Quote text that starts with !.", event)
        if isinstance(event, AliasEvent):
            node = super().compose_node(parent, index)
            if id(node) not in self.sizes:
                raise _refusal(f"the alias *{event.anchor:.60} is inside what it names.", event)
            self.add(self.sizes[id(node)], event)
            return node
        values, characters, deepest, self.deepest = self.values, self.characters, self.deepest, 0
        self.add(_Size(not is_key, len(getattr(event, "value", ""))), event)
        self.level += 1
        node = super().compose_node(parent, index)
        self.level -= 1
        if event.anchor:
            grown = self.values - values, self.characters - characters
            self.sizes[id(node)] = _Size(*grown, self.deepest - self.level)
        self.deepest = max(self.deepest, deepest)
        if isinstance(event, ScalarEvent):
            if _SURROGATE.search(node.value):
                raise _refusal("this text is not valid Unicode.", event)
            # Names are text, and so is what is too long for a number.
            kinds = ("merge",) if is_key else ("null", "bool", "int", "float")
            if node.tag.removeprefix(_TAG) not in kinds or len(node.value) > _LONGEST_NUMBER:
                node.tag = f"{_TAG}str"
        return node

    def add(self, size: _Size, event: Any) -> None:
        self.values += size.values
        self.characters += size.characters
        self.deepest = max(self.deepest, self.level + size.depth)
        if self.deepest > MAX_DEPTH:
            raise _refusal(f"a flowgraph may be nested at most {MAX_DEPTH} deep.", event)
        if self.values > MAX_VALUES or self.characters > MAX_FILE_BYTES:
            raise _refusal(TOO_LARGE, event)


def _refusal(message: str, event: Any) -> InputError:
    return InputError(Problem(message, line=event.start_mark.line + 1))


class _Resolver(VersionedResolver):
    """Decides the type of plain values."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """Dates are text: a file may be called 2024-13-01."""
        tag = super().resolve(kind, value, implicit)
        return self.DEFAULT_SCALAR_TAG if tag == f"{_TAG}timestamp" else tag


class _Constructor(RoundTripConstructor):
    """Remembers how each float was spelt."""

    def spelt_float(self, node: Any) -> Any:
        """ruamel would spell it anew when saving, and can change its last digits."""
        value = self.construct_yaml_float(node)
        if isinstance(value, ScalarFloat):
            vars(value)["spelling"] = node.value
        return value


class _Representer(RoundTripRepresenter):
    """Writes floats as they were spelt."""

    def spelt_float(self, value: Any) -> Any:
        anchor = value.yaml_anchor(any=True)
        return self.represent_scalar(f"{_TAG}float", value.spelling, anchor=anchor)


class _Emitter(RoundTripEmitter):
    """Never folds a text over several lines."""

    def process_scalar(self) -> None:
        """Lists wrap, but not text: ruamel's folding can add spaces to it."""
        width, self.best_width = self.best_width, MAX_FILE_BYTES
        super().process_scalar()
        self.best_width = width


_Representer.add_representer(
    type(None), lambda self, _: self.represent_scalar(f"{_TAG}null", "null")
)
_Constructor.add_constructor(f"{_TAG}float", _Constructor.spelt_float)
_Representer.add_representer(ScalarFloat, _Representer.spelt_float)


def new_yaml() -> YAML:
    yaml = YAML()
    yaml.Composer, yaml.Resolver, yaml.Emitter = _Composer, _Resolver, _Emitter
    yaml.Constructor, yaml.Representer = _Constructor, _Representer
    yaml.preserve_quotes = True
    yaml.width = 100
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def with_plain_line_ends(text: str) -> str:
    """The text with Unix line ends, and without a byte-order mark."""
    return re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))


def load(text: str) -> Any:
    """The document, with its comments and line numbers. Raises `InputError`."""
    text = with_plain_line_ends(text)
    # Parsing is slow, and a pasted array shows in its commas.
    if len(text) > MAX_FILE_BYTES or max(map(text.count, ",\n")) > MAX_VALUES:
        raise InputError(TOO_LARGE)
    try:
        with warnings.catch_warnings(action="ignore"):
            return new_yaml().load(text)
    except InputError:
        raise
    except Exception as error:  # ruamel lets all kinds out
        raise InputError(_broken(error)) from None


def _broken(error: Exception) -> Problem:
    mark, opened = getattr(error, "problem_mark", None), getattr(error, "context_mark", None)
    cause = textwrap.shorten(str(getattr(error, "problem", None) or error)[:1000], 200)
    if opened and mark and opened.line != mark.line:
        cause += f" (in what starts on line {opened.line + 1})"
    hint = "Check the indentation, and that brackets and quotes are closed."
    return Problem(f"broken YAML: {cause}. {hint}", line=mark and mark.line + 1)


def plain(node: Any) -> Any:
    """A document as Python's own lists, dicts, text and numbers."""
    if isinstance(node, Mapping):
        return {str(key): plain(value) for key, value in node.items()}
    if isinstance(node, list | tuple):
        return [plain(item) for item in node]
    if isinstance(node, bool | ScalarBoolean):
        return bool(node)
    if isinstance(node, complex):
        return str(node).strip("()")
    return next((kind(node) for kind in (int, float, str) if isinstance(node, kind)), node)


def lines_of(node: Any, depth: int) -> dict[tuple[Any, ...], int]:
    """The line of each key or index, by the keys that lead to it."""
    places = getattr(getattr(node, "lc", None), "data", None) if depth else None
    lines: dict[tuple[Any, ...], int] = {}
    for key, place in (places or {}).items():
        lines[key,] = place[0] + 1
        lines |= {(key, *rest): line for rest, line in lines_of(node[key], depth - 1).items()}
    return lines
