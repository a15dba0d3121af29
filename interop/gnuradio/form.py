"""A block's form in Companion: its fields, and the block that their values describe.

The files that `palette.py` writes call the functions at the end of this module. So Companion's
port types and error messages come from the block's own `setup`, as those of a run do.
"""

import contextlib
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from corrflow.runtime import BlockError, CorrflowError, Flowgraph, InputError
from corrflow.runtime import use_plugins as use_plugins
from corrflow.runtime.block.parameters import Parameter
from corrflow.runtime.block.spec import Spec
from corrflow.runtime.graph.subgraphs import is_subgraph
from corrflow.runtime.registry import default_registry

from .host import wrap
from .layout import TAGGED, Layout, can_tag, item_type, sample_ports

if TYPE_CHECKING:
    from .block import RadioBlock

PARAMETER, VECTOR_LENGTH = "p_", "vlen_"
"""Prefixes of fields, which keep a block's names apart from Companion's own."""
COMPANION_TYPES = {"float32": "float", "complex64": "complex", "int32": "int", "uint8": "byte"}
_NUMBER_TYPES = {"float": "float32", "complex": "complex64"}

Values = Mapping[str, Any]


def spec_of(kind: str) -> Spec:
    """`kind` is a block's type name, or the path of a flowgraph with ports."""
    try:
        return default_registry().get(kind).spec
    except BlockError as error:
        raise InputError(str(error)) from None


def optional_outputs(spec: Spec) -> list[str]:
    return [*([TAGGED] if can_tag(spec) else []), *sample_ports(spec.outputs, optional=True)]


def shared_parameters(spec: Spec) -> set[str]:
    """A source's parameters that the form's fields for the type and the sample rate stand for."""
    is_source = not (spec.inputs or is_subgraph(spec.cls))
    return {"dtype", "rate"} & spec.parameters.keys() if is_source else set()


def choices_of(parameter: Parameter) -> dict[str, Any]:
    """The choices of a parameter that takes nothing else, by their text in a menu."""
    return {} if parameter.kinds else {str(choice): choice for choice in parameter.choices}


def default_of(spec: Spec, name: str) -> Any:
    """A parameter's default as a plain Python value; None if it has none."""
    value = None if spec.parameters[name].required else spec.parameters[name].default
    if isinstance(value, np.ndarray):
        return value.tolist()
    is_plain = type(value) in (bool, int, float, complex, list, tuple, type(None))
    return value if is_plain else str(value)


def parameters(spec: Spec, values: Values) -> dict[str, Any]:
    """The parameters that differ from their defaults."""
    given = {}
    for name, parameter in spec.parameters.items():
        if PARAMETER + name not in values:
            continue
        value = values[PARAMETER + name]
        if choices := choices_of(parameter):
            value = choices.get(str(value), value)
        is_blank = value is None or (isinstance(value, str) and not value)
        if is_blank and "none" in parameter.kinds:
            value = None
        elif is_blank and (value is None or "text" not in parameter.kinds):
            continue
        if isinstance(value, np.ndarray) or repr(value) != repr(default_of(spec, name)):
            given[name] = value
    return given


def _arguments(kind: str, values: Values) -> dict[str, Any]:
    """The arguments of a `Layout`, from a form's values."""
    spec = spec_of(kind)
    dtype, rate = _NUMBER_TYPES[values.get("type", "float")], values.get("rate") or None
    given = parameters(spec, values)
    inputs = [*sample_ports(spec.inputs, optional=False), *_listed(values.get("inputs"))]
    arguments = {
        "dtype": dtype,
        "rate": rate,
        "inputs": {name: values.get(VECTOR_LENGTH + name, 1) for name in inputs},
        "outputs": [*sample_ports(spec.outputs, optional=False), *_listed(values.get("outputs"))],
        "seed": values.get("seed", 0),
    }
    if is_subgraph(spec.cls):
        return arguments | {"subject": Flowgraph.load(Path(kind)), "settings": given}
    given |= {name: arguments[name] for name in shared_parameters(spec)}
    return arguments | {"subject": spec.cls(**given)}


def _listed(choice: str | None) -> list[str]:
    """The optional ports in a menu's choice, which is `-` or names such as `error,weights`."""
    return choice.split(",") if choice and choice != "-" else []


def layout_of(kind: str, values: Values) -> Layout:
    return Layout(**_arguments(kind, values))


def check(kind: str, values: Values) -> str:
    """Raise what is wrong with a form. It is called for the type of a hidden field."""
    layout_of(kind, values)
    return "raw"


def output_type(kind: str, port: str, values: Values) -> tuple[str, int]:
    """An output's type and vector length in Companion; a guess while the form has errors."""
    with contextlib.suppress(CorrflowError, KeyError):
        item = item_type(layout_of(kind, values).signals[port])
        return COMPANION_TYPES[item.base.name], item.shape[0] if item.shape else 1
    return str(values.get("type", "float")), 1


def make(kind: str, identifier: str, **values: Any) -> "RadioBlock":
    """The block that a form describes, for the program that Companion writes.

    Its ID there goes into its seed, or two noise sources would give the same noise.
    """
    arguments = _arguments(kind, values)
    arguments["seed"] = arguments["seed"] * 2**32 + zlib.crc32(identifier.encode())
    buffers = {name: values[name] for name in ("tag_delay", "buffer_size") if name in values}
    return wrap(**arguments, **buffers)
