"""What a block's class declares, gathered once."""

import functools
import inspect
import re
from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, get_origin

from ..errors import BlockError, Problem, suggestion
from .parameters import REQUIRED, Parameter, State
from .ports import Port
from .units import has_unit

# Keys of a block in a file, and keywords of a call on arrays.
FILE_KEYS = ("type", "enabled", "bypass", "note")
_CALL_KEYWORDS = ("rate", "seed", "outputs")


@dataclass(frozen=True)
class Traits:
    """The keywords of a block's `class` line. A subclass inherits all but `examples`."""

    elementwise: bool = False
    """Each number is treated alone, so `work` sees items of any shape as one flat array."""
    accepts_nan: bool = False
    """Otherwise NaN or infinity, coming in or going out, stops the run."""
    remedy: str = ""
    """What to change when the block's own output is not finite."""
    baseline: type | None = None
    """The second-order block that does the same job."""
    score: str = ""
    """Which of its results judges a graph, such as "highest f1" or "lowest mse"."""
    pooled: Callable[[Sequence[Mapping[str, Any]]], dict[str, Any]] | None = None
    """For a score: its report on several recordings together, from their reports or pooled ones."""
    group: str = ""
    """The heading that it is listed under, if that is not its family's name."""
    smears: bool = False
    """It spreads an impulse over many samples, and so belongs behind a robust block."""
    examples: Sequence[Mapping[str, Any]] = ({},)
    """Parameters with which the conformance check tries the block."""
    example_inputs: Callable[[int], Mapping[str, Any]] | None = None
    """Arrays of about a given length, by port, for the check to use in place of noise."""
    formulas: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Text parameters that get a graph's variables put in, each with names that are its own."""


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


class Spec:
    """A block class's name, parameters, state, ports and traits, read from its declaration."""

    def __init__(self, cls: type, name: str, traits: Traits, reserved: Sequence[str]):
        self.cls = cls
        self.name = name
        self.traits = traits
        self.parameters: dict[str, Parameter] = {}
        self.state: dict[str, State] = {}
        # A class's own fields come before those it inherits, as they matter more to its user.
        for base in cls.__mro__:
            for key, annotation in inspect.get_annotations(base, eval_str=True).items():
                default = getattr(cls, key, REQUIRED)
                if isinstance(default, State):
                    self.state[key] = default
                elif ClassVar not in (annotation, get_origin(annotation)):
                    self.parameters.setdefault(key, Parameter(key, annotation, default))
        self.work: Any = inspect.getattr_static(cls, "work", None)
        self.ports = {
            name: replace(port, elementwise=traits.elementwise)
            for name, port in _ports_of(cls).items()
        }
        self.inputs = {name: port for name, port in self.ports.items() if port.is_input}
        self.outputs = {name: port for name, port in self.ports.items() if not port.is_input}
        clashes = {*self.parameters} & {*self.ports, *reserved, *FILE_KEYS}
        if clashes := clashes | {*self.ports} & {*_CALL_KEYWORDS}:
            raise TypeError(
                f"{cls.__name__} cannot use the name '{min(clashes)}' there: it is taken."
            )

    @functools.cached_property
    def is_kernel(self) -> bool:
        from ..native.jit import is_kernel  # which imports numba

        return is_kernel(self.work)

    @property
    def family(self) -> str:
        """The folder that holds the block's file; for a lone file, its name."""
        return self.cls.__module__.split(".")[-2:][0].partition("@")[0]

    @property
    def group(self) -> str:
        """The heading that palettes and the reference list it under."""
        return self.traits.group or self.family

    @property
    def doc(self) -> str:
        return inspect.cleandoc(self.cls.__doc__ or "")

    @property
    def summary(self) -> str:
        return " ".join(self.doc.partition("\n\n")[0].split())

    @functools.cached_property
    def defaults(self) -> dict[str, Any]:
        """The checked default of each parameter that has one."""
        optional = [parameter for parameter in self.parameters.values() if not parameter.required]
        plain = (int, float, str, type(None))  # these need no conversion, and so no pydantic
        return {
            p.name: p.default
            if isinstance(p.default, plain)
            and not {"input", "output"} & p.kinds.keys()
            and not has_unit(p.default)
            else p.validate(p.default)
            for p in optional
        } | {p.name: float(p.default) for p in optional if _is_whole_float(p)}

    def validate(self, given: Mapping[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
        """All parameters with their checked values, and what is wrong with those given."""
        values, problems = dict(self.defaults), []
        for name, value in given.items():
            if name not in self.parameters:
                hint = suggestion(name, self.parameters)
                message = f"{self.name} has no such parameter. {hint}"
                problems.append(Problem(message.strip(), parameter=name))
                continue
            try:
                values[name] = self.parameters[name].validate(value)
            except BlockError as error:
                problems.append(Problem(str(error), parameter=name))
        for name, parameter in self.parameters.items():
            if parameter.required and name not in given:
                problems.append(Problem(f"is required: {parameter.expectation}.", parameter=name))
        return values, problems

    def describe(self) -> dict[str, Any]:
        """The block as plain data, for listings."""

        def ports(ports: Mapping[str, Port]) -> list[dict[str, Any]]:
            return [{"name": n, "type": str(p), "optional": p.optional} for n, p in ports.items()]

        parameters = [
            {"name": p.name, "help": p.param.help, "takes": p.expectation, "unit": p.param.unit}
            | {"required": p.required, "live": p.param.live}
            | ({} if p.required else {"default": p.default})
            for p in self.parameters.values()
        ]
        about = {"type": self.name, "class": self.cls.__name__, "family": self.family}
        return about | {
            "summary": self.summary,
            "doc": self.doc,
            "parameters": parameters,
            "inputs": ports(self.inputs),
            "outputs": ports(self.outputs),
        }


def _is_whole_float(parameter: Parameter) -> bool:
    """`level: float = 1` must not reach a kernel as an integer."""
    return type(parameter.default) is int and parameter.kinds.keys() & {"number", "integer"} == {
        "number"
    }


def _ports_of(cls: type) -> dict[str, Port]:
    """The ports that the annotations of a class's `work` declare, in their order."""
    if not (work := getattr(cls, "work", None)):
        return {}
    work = getattr(work, "py_func", work)
    hints = inspect.get_annotations(work, eval_str=True)
    ports = {}
    for name in list(inspect.signature(work).parameters)[1:]:
        if not isinstance(port := hints.get(name), Port):
            raise TypeError(
                f"Annotate '{name}' in {cls.__name__}.work as In[...], Out[...] or Events[...]."
            )
        ports[name] = replace(port, name=name)
    return ports


@functools.cache
def outputs_tuple(block: str, names: tuple[str, ...]) -> Any:
    """The class of named tuples in which a block returns several outputs."""

    def rebuild(outputs: tuple[Any, ...]) -> Any:
        """No module has this class, so pickle is told how to make it again."""
        return _make_outputs, (block, names, tuple(outputs))

    fields: Any = namedtuple(f"{block}Outputs", names)  # type: ignore[misc]
    return type(fields.__name__, (fields,), {"__reduce__": rebuild, "__slots__": ()})


def _make_outputs(block: str, names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return outputs_tuple(block, names)(*values)
