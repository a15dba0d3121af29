"""A flowgraph's variables, and how a written value becomes a parameter's."""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

from ..block.array_values import Numbers
from ..block.parameters import Parameter, spells_span
from ..block.units import has_unit, hertz_in
from ..errors import BlockError, suggestion
from ..limits import MAX_CHAIN, MAX_DEPTH, MAX_LENGTH, MAX_VALUES
from .expressions import CONSTANTS, FUNCTIONS, evaluate, names_in, parse
from .yaml_text import load, plain

_REFERENCE = re.compile(r"\$(?:(\$)|([^\W\d]\w*)|\{(\w+)\})")
_NAME_LIST = re.compile(r"\[[\w .,+-]*\]")
_FORMULA_NAME = re.compile(rf"{_REFERENCE.pattern}|(?<![\w.])([^\W\d]\w*)\b(?!\s*\()")


def variables_in(written: Any) -> set[str]:
    """The names in a written value that could be variables."""
    if isinstance(written, list):
        return set().union(*map(variables_in, written))
    if not isinstance(written, str):
        return set()
    names = {match[2] or match[3] for match in _REFERENCE.finditer(written) if not match[1]}
    with contextlib.suppress(BlockError):
        names |= names_in(parse(_without_dollars(written)))
    return names


def _without_dollars(text: str) -> str:
    return _REFERENCE.sub(lambda match: match[2] or match[3] or "$", text)


class Variables:
    """A graph's variables. Text that is no expression over them is just text."""

    def __init__(
        self, written: Mapping[str, Any], from_user: Collection[str] = (), file: Path | None = None
    ):
        self.written = dict(written)
        self.file = file
        self.from_user = from_user
        """The variables set for this run, whose paths are relative to the working directory."""
        self._values: dict[Any, Any] = {}
        self._extents: dict[int, tuple[int, int, list[Any]]] = {}
        self._open: list[str] = []
        self._passed: dict[str, tuple[Variables, str]] = {}

    def receive(self, name: str, outer: "Variables", key: str, written: Any) -> None:
        """Give a subgraph's variable what the outer graph writes at `key`, a `block.parameter`.

        It is read out there, so its variables and paths mean what they do in that graph.
        """
        outer.written[key] = written
        self._passed[name] = outer, key

    def file_of(self, written: Any) -> Path | None:
        """The flowgraph file that a path was written in; None if the user or a program gave it."""
        name = self.leading(written)
        return self._file_of(name) if name else self.file

    def _file_of(self, name: str) -> Path | None:
        if name in self._passed:
            outer, key = self._passed[name]
            return None if key in outer.from_user else outer.file_of(outer.written[key])
        return None if name in self.from_user else self.file

    def evaluate(self, text: str) -> Any:
        return evaluate(_without_dollars(text), self.value, self._list)

    @contextlib.contextmanager
    def _reading(self, name: str) -> Iterator[Any]:
        """Give a variable as it is written, and refuse circles and too long chains meanwhile."""
        if name not in self.written:
            hint = suggestion(name, (known for known in self.written if "." not in known))
            raise BlockError(f"there is no variable '{name}'. {hint}".strip())
        if name in self._open:
            raise BlockError(
                f"variables are defined by each other: {' -> '.join([*self._open, name])}."
            )
        self._open.append(name)
        try:
            if len(self._open) > MAX_CHAIN:
                raise RecursionError
            yield self.written[name]
        except RecursionError:
            raise BlockError(f"'{name}' is behind a chain of over {MAX_CHAIN} variables.") from None
        finally:
            self._open.pop()

    def _list(self, items: Iterable[Any]) -> list[Any]:
        """Lists of variables that are lists could multiply without end."""
        listed = list(items)
        values, depth, _ = self._extent(listed)
        if values > MAX_VALUES or depth > MAX_DEPTH:
            raise BlockError(
                f"a list made of variables may have at most {MAX_VALUES:,} values, "
                f"nested {MAX_DEPTH} deep."
            )
        return listed

    def _extent(self, listed: list[Any]) -> tuple[int, int, list[Any]]:
        """Its values, its depth, and itself: while it is kept, no other list can have its id."""
        if id(listed) not in self._extents:
            inner = [self._extent(item) for item in listed if isinstance(item, list)]
            values = len(listed) + sum(extent[0] for extent in inner)
            self._extents[id(listed)] = values, 1 + max((e[1] for e in inner), default=0), listed
        return self._extents[id(listed)]

    def _uses(self, written: Any) -> set[str] | None:
        """The variables in an expression; None if it is not one."""
        with contextlib.suppress(BlockError):
            if isinstance(written, str) and "$" not in written:
                names = names_in(parse(written))
                if all(n in self.written or n in CONSTANTS or n in FUNCTIONS for n in names):
                    return names & self.written.keys()
        return None

    def value(self, name: str) -> Any:
        """What a variable is worth in an expression."""
        if name in CONSTANTS and name not in self.written:
            return CONSTANTS[name]
        if passed := self._passed.get(name):
            return passed[0].value(passed[1])
        if name not in self._values:
            with self._reading(name) as written:
                if self._uses(written) is not None or whole_reference(written):
                    written = self.evaluate(written)
                elif isinstance(written, str):
                    # A frequency is a number in any expression. A duration is not: whether
                    # it counts seconds or samples depends on the parameter that gets it.
                    written = hertz_in(written) or self._literal(name) or self.expand(written)
                elif isinstance(written, list):
                    written = self._items(written)
                self._values[name] = written
        return self._values[name]

    def _literal(self, name: str) -> str | None:
        """A user's own text is taken as it is: a file's name may have a dollar sign."""
        written = self.written[name]
        return written if name in self.from_user and isinstance(written, str) else None

    def text(self, name: str) -> str:
        """What `$name` stands for in text. A file called 2024-01 keeps its name."""
        if passed := self._passed.get(name):
            return passed[0].text(passed[1])
        if self._uses(self.written.get(name)) and name not in self.from_user:
            return str(self.value(name))
        key = f"${name}"
        if key not in self._values:
            with self._reading(name) as written:
                text = "" if written is None else str(written)
                self._values[key] = self._literal(name) or self.expand(text)
        return str(self._values[key])

    def expand(self, text: str) -> str:
        text = _REFERENCE.sub(lambda match: match[1] or self.text(match[2] or match[3]), text)
        if len(text) > MAX_LENGTH:
            raise BlockError(f"text may have at most {MAX_LENGTH:,} characters.")
        return text

    def fill_in(self, formula: str, own: Collection[str]) -> str:
        """A formula on signals with each variable put in, in brackets. `own` names are signals."""

        def replace(match: re.Match[str]) -> str:
            name, is_bare = match[2] or match[3] or match[4], bool(match[4])
            if not name or (is_bare and name not in self.written):
                return match[0]
            if is_bare and name in own:
                raise BlockError(
                    f"'{name}' is both a signal and a variable. Rename the variable, or write "
                    f"${name} if that is meant."
                )
            return f"({self._as_formula(name, own)})"

        filled = _FORMULA_NAME.sub(replace, formula)
        if len(filled) > MAX_LENGTH:
            raise BlockError(f"a formula may have at most {MAX_LENGTH:,} characters.")
        return filled

    def _as_formula(self, name: str, own: Collection[str]) -> str:
        if passed := self._passed.get(name):
            return passed[0]._as_formula(passed[1], own)
        with self._reading(name) as written:
            if isinstance(written, str) and self._uses(written) is None:
                return self.fill_in(written, own)
        return repr(self.value(name))

    def leading(self, written: Any) -> str | None:
        """The variable that gives a text its beginning, through any others."""
        seen: list[str] = []
        while isinstance(written, str):
            match = _REFERENCE.match(written)
            name = match and (match[2] or match[3])
            if not name or name not in self.written or name in seen:
                break
            seen.append(name)
            written = None if name in (*self.from_user, *self._passed) else self.written[name]
        return seen[-1] if seen else None

    def truth(self, written: Any) -> bool:
        return bool(self.evaluate(written) if isinstance(written, str) else written)

    def for_parameter(self, parameter: Parameter, written: Any, *, literal: bool = False) -> Any:
        """A written value as the parameter reads it: a number, a choice, text or a list."""
        kinds = parameter.kinds.keys()
        textual = kinds & {"text", "input", "output"}
        numeric = kinds & {"number", "integer", "complex", "boolean", "array", "list"}
        if name := whole_reference(written):
            if (parameter, name) not in self._values:
                self._values[parameter, name] = self._variable_for(parameter, name)
            return self._values[parameter, name]
        if isinstance(written, Numbers) and "array" in kinds:
            return written.array
        items = get_args(parameter.kinds.get("list"))
        if (str in items or str | int in items) and self._spells_names(written):
            written = plain(load(written))
        if isinstance(written, list):
            if str in items:  # a label such as e or 100 is text
                return [self.expand(str(item)) for item in written]
            if str | int in items:  # names and indices, as of channels
                return [self.expand(item) if isinstance(item, str) else item for item in written]
            return self._items(written)
        if not isinstance(written, str):
            return (
                str(written)
                if textual and not numeric and isinstance(written, int | float)
                else written
            )
        # To a parameter that takes `str | int`, a number in quotes is a name.
        is_name = written.isdecimal() and next(iter(kinds), "") == "text"
        if is_name or written in parameter.choices:
            return written
        if written == "" and "none" in kinds:
            return None
        if parameter.base_unit and has_unit(text := written if literal else self.expand(written)):
            return text
        if (numeric or parameter.choices) and not ("span" in kinds and spells_span(written)):
            try:
                value = self.evaluate(written)
                if not textual or isinstance(value, int):
                    return value
            except BlockError:
                is_word = written.isidentifier() and parameter.choices
                if numeric and not (textual or is_word or kinds & {"array", "span"}):
                    raise
        return written if literal else self.expand(written)

    def _spells_names(self, written: Any) -> bool:
        """Whether it is a list of bare names as text, such as `[Fp1, EOG]` from a command line."""
        is_listed = isinstance(written, str) and _NAME_LIST.fullmatch(written)
        return bool(is_listed) and self._uses(written) is None

    def _variable_for(self, parameter: Parameter, name: str) -> Any:
        if passed := self._passed.get(name):
            return passed[0]._variable_for(parameter, passed[1])
        with self._reading(name) as written:
            if not self._uses(written) or name in self.from_user:
                return self.for_parameter(parameter, written, literal=name in self.from_user)
        value = self.value(name)
        return value if whole_reference(value) else self.for_parameter(parameter, value)

    def _items(self, written: list[Any]) -> list[Any]:
        """A written list with its expressions worked out and its variables put in."""

        def item(value: Any) -> Any:
            if isinstance(value, list):
                return self._items(value)
            if not isinstance(value, str):
                return value
            if self._uses(value) is None and not whole_reference(value):
                return self.expand(value)
            if isinstance(value := self.evaluate(value), list):
                taken.append(value)
            return value

        taken: list[list[Any]] = []
        items = [item(value) for value in written]
        self._list(taken)
        return items


def whole_reference(written: Any) -> str | None:
    match = _REFERENCE.fullmatch(written) if isinstance(written, str) else None
    return match and (match[2] or match[3])
