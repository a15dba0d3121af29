"""Parameters and state: how a block declares them, and how values are checked."""

import contextlib
import functools
import math
import types
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, Union, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from ..errors import BlockError, suggestion
from . import units
from .array_values import checked_array


class Span(NamedTuple):
    """A stretch of time in seconds. As text: `1.5..2`, `..2`, `1.5..` or `10..20 ms`."""

    start: float = -math.inf
    """An open start takes in negative times, such as those before a scope's trigger."""
    stop: float = math.inf

    def __str__(self) -> str:
        return "..".join(repr(end) if math.isfinite(end) else "" for end in self)


Auto: TypeAlias = Literal["auto"]
Array: TypeAlias = Annotated[NDArray[Any], "array"]
"""Numbers given as a list, an array or the path of a data file."""
InputPath: TypeAlias = Annotated[Path, "input"]
OutputPath: TypeAlias = Annotated[Path, "output"]


@dataclass(frozen=True)
class Param:
    """What a parameter means and which values it takes. `live` ones can change during a run."""

    help: str = ""
    _: KW_ONLY
    unit: str = ""
    gt: float | None = None
    ge: float | None = None
    lt: float | None = None
    le: float | None = None
    """`math.inf` admits infinity, which is otherwise refused."""
    live: bool = False
    suffixes: tuple[str, ...] = ()
    """The endings that a file name may have."""
    together: tuple[str, ...] = ()
    """Endings of files that are written as a set: naming one of them names all."""
    waveform: bool = False
    """The array holds stretches of the signal, one in each row. From a file with another sample
    rate, they are resampled."""


@dataclass(frozen=True)
class State:
    """A declared field of state."""

    initial: Any
    learned: bool
    is_mutable: bool
    """Each run needs its own copy of the initial value."""
    optional: bool = False
    """A model file may lack it."""


def state(
    initial: Any = None,
    *,
    learned: bool = False,
    optional: bool = False,
    init: Literal[False] = False,
) -> Any:
    """Declare a field that a run changes. Each run starts from `initial`, or from `setup`.

    A `Learner` saves and loads the fields that are `learned`. One that is `optional` keeps its
    value if the file lacks it, as those do that were saved before the field was added.
    """
    is_mutable = not isinstance(initial, int | float | complex | str | None)
    return State(initial, learned, is_mutable, optional)


REQUIRED: Any = object()
_SCALARS: dict[Any, str] = {
    float: "number",
    int: "integer",
    complex: "complex",
    bool: "boolean",
    str: "text",
    Span: "span",
    types.NoneType: "none",
}
_WORDS = {
    "number": "a number",
    "integer": "a whole number",
    "complex": "a complex number",
    "boolean": "true or false",
    "text": "text",
    "span": "a time span such as 1.5..2",
    "array": "a list of numbers or a data file",
    "input": "a file name",
    "output": "a file name",
    "list": "a list",
}


class Parameter:
    """A declared parameter. Forms, docs and validation all come from it."""

    def __init__(self, name: str, annotation: Any, default: Any):
        self.name = name
        self.default = default
        notes = getattr(annotation, "__metadata__", ())
        self.param = next((note for note in notes if isinstance(note, Param)), Param())
        self.kinds: dict[str, Any] = {}
        """The type of each kind of value that it takes: the keys of `_WORDS`, and "none"."""
        self.choices: tuple[Any, ...] = ()
        self._collect(annotation)
        is_numeric = self.kinds.keys() & {"number", "integer", "list", "array"}
        self.base_unit = units.base_unit(self.param.unit) if is_numeric else None
        """Samples, seconds or hertz, if its values may be written with a unit."""

    def _collect(self, annotation: Any) -> None:
        """Note the kinds of value and the choices that an annotation allows."""
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated and isinstance(arguments[1], str) and arguments[1] in _WORDS:
            self.kinds[arguments[1]] = arguments[0]
        elif origin is Annotated:
            self._collect(arguments[0])
        elif origin in (Union, types.UnionType):
            for member in arguments:
                self._collect(member)
        elif origin is Literal:
            self.choices += arguments
        elif origin in (tuple, list):
            self.kinds["list"] = annotation
        elif annotation in _SCALARS:
            self.kinds[_SCALARS[annotation]] = annotation
        else:
            raise TypeError(f"The parameter '{self.name}' cannot have the type {annotation}.")

    @property
    def required(self) -> bool:
        return self.default is REQUIRED

    @property
    def limits(self) -> dict[str, float]:
        given = {name: getattr(self.param, name) for name in ("gt", "ge", "lt", "le")}
        return {name: limit for name, limit in given.items() if limit not in (None, math.inf)}

    @property
    def meaning(self) -> str:
        return f"{self.param.help} ({self.param.unit})" if self.param.unit else self.param.help

    @property
    def expectation(self) -> str:
        """The values that it takes, in words."""
        phrases = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
        limits = " and ".join(f"{phrases[name]} {_spelt(v)}" for name, v in self.limits.items())
        options = [
            f"{_WORDS[kind]}, {limits}"
            if limits and kind in ("number", "integer")
            else _WORDS[kind]
            for kind in self.kinds
            if kind != "none"
        ]
        *others, last = [*options, *map(repr, self.choices)]
        joint = ", or " if limits else " or "
        return ", ".join(others) + joint + last if others else last

    @functools.cached_property
    def _adapters(self) -> dict[str, Any]:
        """pydantic's validator for each kind of value. It is slow to import, so this waits."""
        import pydantic

        adapters = {}
        for kind, annotation in self.kinds.items():
            if kind in ("number", "integer"):
                finite = {"allow_inf_nan": self.param.le == math.inf} if kind == "number" else {}
                limits: dict[str, Any] = self.limits | finite
                annotation = Annotated[annotation, pydantic.Field(**limits)]
            if kind in ("number", "integer", "complex", "boolean", "text", "list"):
                adapters[kind] = pydantic.TypeAdapter(annotation)
        return adapters

    def validate(self, value: Any) -> Any:
        """The value in the parameter's own type. Raises `BlockError`."""
        if self.base_unit:
            value = self._without_units(value)
            if isinstance(value, units.Duration):
                return value  # it is checked once the sample rate is known
        if isinstance(value, np.generic) or (type(value) is np.ndarray and not value.ndim):
            value = value.item()
        elif isinstance(value, np.dtype | type):
            value = np.dtype(value).name
        if isinstance(value, str | int | float) and value in self.choices:
            return value
        if value is None and "none" in self.kinds:
            return None
        # Text may spell a span or name a file, so those come before an array does.
        for kind in sorted(self.kinds, key=lambda kind: kind == "array"):
            try:
                return self._convert(kind, value)
            except BlockError as error:
                raise BlockError(str(error), parameter=self.name) from None
            except (ValueError, TypeError, KeyError):
                continue
        hint = suggestion(value, map(str, self.choices)) if isinstance(value, str) else ""
        hint = hint if hint.startswith("Did") else ""
        message = f"must be {self.expectation}, not {value!r:.80}. {hint}"
        raise BlockError(message.strip(), parameter=self.name)

    def _without_units(self, value: Any) -> Any:
        """A value in the parameter's own unit, or a `Duration` if that takes a sample rate."""
        assert self.base_unit
        if isinstance(value, list | tuple) and any(map(units.has_unit, value)):
            return [self._without_units(item) for item in value]
        text = str(value) if isinstance(value, units.Duration) else value
        try:
            converted = units.convert(text, self.base_unit) if units.has_unit(text) else value
        except BlockError as error:
            raise BlockError(str(error), parameter=self.name) from None
        if isinstance(converted, units.Duration) and not self.kinds.keys() & {"number", "integer"}:
            raise BlockError(f"must be in {self.param.unit}, not {value}.", parameter=self.name)
        return converted

    def _convert(self, kind: str, value: Any) -> Any:
        """The value as one kind. Raises `ValueError` or `TypeError` if it is not of that kind."""
        if kind == "array":
            return checked_array(value, time_last=self.param.waveform)
        if kind == "span":
            return parse_span(value)
        if kind in ("input", "output") and value != "":
            allowed = self.param.suffixes
            if allowed and Path(value).suffix.lower() not in allowed:
                raise BlockError(f"'{Path(value).name}' must end in one of: {', '.join(allowed)}.")
            return Path(value)
        if kind == "list" and isinstance(value, np.ndarray):
            value = value.tolist()
        if isinstance(value, bool) != (kind == "boolean") or value != value:
            raise ValueError
        return self._adapters[kind].validate_python(value)


def _spelt(limit: float) -> str:
    """A limit as users read it: large powers of two as such."""
    fraction, exponent = math.frexp(limit)
    return f"2^{exponent - 1}" if fraction == 0.5 and limit > 2**16 else f"{limit:,.10g}"


def parse_span(value: Any) -> Span:
    if isinstance(value, str):
        value = Span(*units.ends_in_seconds(value))
    if not isinstance(value, Span):
        raise TypeError
    if not value.start < value.stop:
        raise BlockError(f"the span {value} must end after it starts.")
    return value


def spells_span(text: str) -> bool:
    """Whether a text is meant as a span, and not as a file's name or an expression."""
    ends = [end.strip() for end in text.split("..")]
    with contextlib.suppress(ValueError):
        for end in ends:
            if end and not units.has_unit(end):
                float(end)
        return len(ends) > 1
    return False
