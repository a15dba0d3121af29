"""The base class of every block."""

import copy
import dataclasses
import functools
import reprlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

from ..errors import InputError
from ..notebook import html_table
from .context import Context
from .parameters import state
from .spec import Spec, Traits, snake_case

if TYPE_CHECKING:
    from ..engine.stream import Stream

HOOKS = ("setup", "begin", "work", "retune", "finish", "report")


@dataclass_transform(kw_only_default=True, field_specifiers=(state,))
class _Declared:
    """Tells type checkers that a block's fields are its constructor's keywords."""


class Block(_Declared):
    """A step of signal processing. Fields are its parameters; `work`'s arguments are its ports.

    A block is immutable. Each run works on a private copy, and calls these methods on it where
    the class has them. Those with port arguments name only the ports they need.

    - `setup(self, x: Inlet, y: Outlet)`: check settings, shape the ports, create state. It also
      runs when a flowgraph is only checked, so it must not write anything.
    - `begin(self, x)`: once before any work, with each input's `preview`. Open resources here.
    - `work(self, x, y)`: fill the outputs from the inputs. With `@kernel`, it is native code.
    - `retune(self)`: after a live parameter has changed.
    - `finish(self, events)`: once after all work, to emit what was held back.
    - `report(self)`: a dict of results, and of the values that `auto` chose.
    """

    spec: ClassVar[Spec]
    _declared_traits: ClassVar[dict[str, Any]]
    context: Context = state()
    position: int = state(0)
    """The number of steps before the current call of `work`."""

    def __init_subclass__(cls, *, name: str | None = None, **traits: Any) -> None:
        cls._declared_traits = traits
        inherited: dict[str, Any] = {}
        for base in reversed(cls.__mro__):
            inherited |= vars(base).get("_declared_traits", {})
        merged = Traits(**{**inherited, "examples": ({},), **traits})
        reserved = [*HOOKS, "spec", "stream", "replace", "parameters", "joins_channels"]
        cls.spec = Spec(cls, name or snake_case(cls.__name__), merged, reserved)

    def __init__(self, **parameters: Any):
        values, problems = self.spec.validate(parameters)
        if problems:
            raise InputError(*(dataclasses.replace(p, block=type(self).__name__) for p in problems))
        vars(self).update(values)

    def __call__(
        self,
        *inputs: Any,
        rate: float | str | None = None,
        seed: int = 0,
        outputs: Sequence[str] | None = None,
        **named_inputs: Any,
    ) -> Any:
        """Run on whole arrays, time first. One output gives an array; several, a named tuple.

        `outputs` picks the ports to return, and is the way to get optional ones. For a pandas or
        xarray object, its time index gives the rate, and the results are of the same kind.
        """
        return self.stream(rate=rate, seed=seed, outputs=outputs).call(inputs, named_inputs)

    def stream(
        self,
        *,
        rate: float | str | None = None,
        seed: int = 0,
        outputs: Sequence[str] | None = None,
    ) -> "Stream":
        """Start a run that is fed chunk by chunk."""
        return _stream_class()(self, rate, seed, outputs)

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.spec.parameters}

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed."""
        return type(self)(**self.parameters | changes)

    def joins_channels(self, port: str) -> bool:
        """Whether an input for single samples takes all channels together, as samples × channels.

        Otherwise a copy of the block runs on each. It may depend on the parameters.
        """
        return False

    def __setattr__(self, name: str, value: Any) -> None:
        if "context" not in vars(self):
            raise AttributeError(f"A block is immutable; use .replace({name}=...).")
        if name not in vars(self):
            raise AttributeError(f"Declare '{name}' in {type(self).__name__} with `= state()`.")
        vars(self)[name] = value

    def __repr__(self) -> str:
        given = [f"{name}={value!r}" for name, value in changed_parameters(self).items()]
        return f"{type(self).__name__}({', '.join(given)})"

    def _repr_html_(self) -> str:
        rows = [
            (name, reprlib.repr(getattr(self, name)), parameter.meaning)
            for name, parameter in self.spec.parameters.items()
        ]
        return html_table((type(self).__name__, "", self.spec.summary), rows)


@functools.cache
def _stream_class() -> "type[Stream]":
    """The one place where the runtime reaches upwards: the engine itself is built on blocks."""
    from ..engine.stream import Stream

    return Stream


def changed_parameters(block: Block) -> dict[str, Any]:
    """The parameters whose values are not their defaults."""
    defaults = block.spec.defaults
    return {
        name: value
        for name, value in block.parameters.items()
        if name not in defaults
        or (value is not defaults[name] and repr(value) != repr(defaults[name]))
    }


def from_values(cls: type[Block], values: dict[str, Any]) -> Block:
    """A block from parameters that have been validated."""
    block = object.__new__(cls)
    vars(block).update(values)
    return block


def working_copy(block: Block, context: Context) -> Block:
    """The mutable copy that one run works on."""
    values = block.parameters
    for name, field in block.spec.state.items():
        values[name] = copy.copy(field.initial) if field.is_mutable else field.initial
    values["context"] = context
    return from_values(type(block), values)
