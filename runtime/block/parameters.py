"""Parameters and state: how a block declares them, and how values are checked."""

import contextlib
import functools
import importlib.metadata
import math
import types
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, Union, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from ..errors import BlockError, explain, suggestion


class Span(NamedTuple):
    """A stretch of time in seconds. As text: `1.5..2`, `..2` or `1.5..`."""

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


@dataclass(frozen=True)
class State:
    initial: Any
    learned: bool


def state(initial: Any = None, *, learned: bool = False, init: Literal[False] = False) -> Any:
    """Declare a field that a run changes. Each run starts from `initial`, or from `setup`.

    A `Learner` saves and loads the fields that are `learned`.
    """
    return State(initial, learned)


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

    def _collect(self, annotation: Any) -> None:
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
        return f"{', '.join(others)}{',' * bool(limits)} or {last}" if others else last

    @functools.cached_property
    def _adapters(self) -> dict[str, Any]:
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
        if isinstance(value, np.generic):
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

    def _convert(self, kind: str, value: Any) -> Any:
        if kind == "array":
            return _array(value)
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
    fraction, exponent = math.frexp(limit)
    return f"2^{exponent - 1}" if fraction == 0.5 and limit > 2**16 else f"{limit:,.10g}"


def parse_span(value: Any) -> Span:
    if isinstance(value, str):
        start, stop = value.split("..")
        value = Span(float(start.strip() or -math.inf), float(stop.strip() or math.inf))
    if not isinstance(value, Span):
        raise TypeError
    if not value.start < value.stop:
        raise BlockError(f"the span {value} must end after it starts.")
    return value


def spells_span(text: str) -> bool:
    with contextlib.suppress(ValueError):
        return bool([float(end.strip() or 0) for end in text.split("..")][1:])
    return False


class Numbers(list[Any]):
    """An array as a graph holds it. Runs take `array`, as reading a long list is slow."""

    def __init__(self, array: NDArray[Any]):
        super().__init__(array.tolist())
        self.array = array.copy()


def _array(value: Any) -> NDArray[Any]:
    if isinstance(value, str | Path):
        value = _read_array(Path(value))
    array = np.array(value, order="C")
    if array.dtype.kind not in "biufc" or array.ndim == 0:
        raise TypeError
    if array.size == 0:
        raise BlockError("has no values.")
    if not np.isfinite(array).all():
        raise BlockError("holds NaN or infinity.")
    array.flags.writeable = False
    return array


def _read_array(path: Path) -> Any:
    try:
        return _array_reader()(path)
    except (OSError, ValueError, MemoryError) as error:
        raise BlockError(explain(error)) from None


@functools.cache
def _array_reader() -> Any:
    """File formats are the library's business, so the runtime finds their reader as a plugin."""
    reader, *_ = importlib.metadata.entry_points(group="corrflow.arrays")
    return reader.load()
