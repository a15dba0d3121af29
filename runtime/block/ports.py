"""The annotations that make the signature of `work` a block's list of ports."""

import inspect
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .signal import Signal, kind_of

Item = TypeVar("Item", bound=np.generic)

_ACCEPTED = {
    "real": ("real", "integer", "boolean"),
    "complex": ("real", "integer", "boolean", "complex"),
    "number": ("real", "integer", "boolean", "complex"),
    "integer": ("integer", "boolean"),
    "boolean": ("boolean",),
    "events": ("events",),
    "anything": ("real", "integer", "boolean", "complex", "events"),
}


@dataclass(frozen=True)
class Port:
    """One argument of `work`."""

    kind: str
    """A key of `_ACCEPTED`."""
    rank: int | None = 0
    """Axes of one item; None for any."""
    record: type | None = None
    is_input: bool = True
    optional: bool = False
    name: str = ""
    elementwise: bool = False
    """Its block treats each number alone, so any shape will do."""
    varying: bool = False
    """It is an output of samples whose number depends on the data."""

    def __or__(self, other: None) -> Self:
        return replace(self, optional=True)

    def __str__(self) -> str:
        if self.kind in ("events", "anything"):
            return "events" if self.kind == "events" else "samples or events"
        kind = "real or complex" if self.kind == "number" else self.kind
        return f"{kind} {({1: 'vectors', 2: 'matrices'}).get(self.rank or 0, 'samples')}"

    def takes_kind(self, kind: str) -> bool:
        return kind in _ACCEPTED[self.kind]

    def refusal(self, signal: Signal) -> str | None:
        """Why this input cannot take a signal; None if it can."""
        kind, rank = kind_of(signal.dtype), len(signal.shape)
        # A port for single samples takes channels too, and the block then runs once for each.
        fits = self.rank is None or rank == self.rank or {rank, self.rank} == {0, 1}
        if not (self.takes_kind(kind) and (fits or self.elementwise)):
            return f"takes {self}, but gets {signal}"
        missing = [name for name in event_fields(self) if name not in (signal.dtype.names or ())]
        return f"needs events with the field '{missing[0]}'" if missing else None


def event_fields(port: Port) -> dict[str, Any]:
    """The fields that a port's events have after `start` and `time`."""
    bases = reversed(port.record.__mro__) if port.record else ()
    return {k: v for base in bases for k, v in inspect.get_annotations(base, eval_str=True).items()}


if TYPE_CHECKING:
    Real: TypeAlias = np.floating[Any]
    Complex: TypeAlias = np.complexfloating[Any, Any]
    Number: TypeAlias = Any
    Integer: TypeAlias = np.int64
    Boolean: TypeAlias = np.bool_
    Anything: TypeAlias = Any
    Vector: TypeAlias = Annotated[Item, 1]
    Matrix: TypeAlias = Annotated[Item, 2]
    AnyShape: TypeAlias = Annotated[Item, None]
    In: TypeAlias = NDArray[Item]
    Out: TypeAlias = NDArray[Item]

    class Event(Any): ...  # type: ignore[misc]  # so that arrays of it take field names

else:

    class Event:
        """Base of event records. All have `start` and `time`; a subclass lists more fields."""

    class _Modifier:
        def __init__(self, **changes):
            self.changes = changes

        def __getitem__(self, item):
            port = item if isinstance(item, Port) else Port("events", record=item)
            return replace(port, **self.changes)

    Real, Complex, Number = Port("real"), Port("complex"), Port("number")
    Integer, Boolean, Anything = Port("integer"), Port("boolean"), Port("anything", rank=None)
    Vector, Matrix, AnyShape = _Modifier(rank=1), _Modifier(rank=2), _Modifier(rank=None)
    In, Out = _Modifier(is_input=True), _Modifier(is_input=False)
