"""The flowgraph file as a JSON Schema, for completion and checks in text editors."""

import math
from collections.abc import Mapping
from typing import Any

from ..block.base import Block
from ..block.parameters import Parameter
from ..limits import MAX_BLOCKS, MAX_CONNECTIONS
from .file import FORMAT

Schema = dict[str, Any]
_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_JSON_TYPES = {
    "number": "number",
    "integer": "integer",
    "complex": "number",
    "text": "number",
    "input": "number",  # a folder may be called 2024
    "boolean": "boolean",
    "array": "array",
    "list": "array",
    "none": "null",
}
"""The JSON type of each kind of value. Every parameter takes text too, for expressions."""
_SUBGRAPH = r"\.[yY][aA]?[mM][lL]$"
_NAME = r"^[^\s.,:;/$>0-9-][^\s.,:;/$>]*$"  # JSON Schema's \w knows only ASCII
_PIN = r"\s*[^\s>]+\s*"
_TEXT = {"type": ["string", "number", "null"]}
_PLACE = {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}


def flowgraph_schema(blocks: Mapping[str, type[Block]]) -> Schema:
    """A schema that accepts every valid file. Wiring and expressions are left to `check`."""
    pins = {"type": ["string", "array"], "items": {"type": "string"}}
    sections: dict[str, tuple[Schema, str]] = {
        "corrflow": ({"enum": [FORMAT, str(FORMAT)]}, "The format's version."),
        "title": (_TEXT, "Heads the summary and the figures."),
        "description": (_TEXT, "What the graph is for."),
        "variables": (_mapping(True), "Numbers, lists, text, or expressions over each other."),
        "blocks": (
            _mapping(_block(blocks))
            | {"propertyNames": {"pattern": _NAME}, "maxProperties": MAX_BLOCKS},
            "Each block by its name.",
        ),
        "connections": (
            _list({"type": "string", "pattern": f"^{_PIN}(->{_PIN})+$"})
            | {"maxItems": MAX_CONNECTIONS},
            "a -> b, a.port -> b.port, or a chain a -> b -> c.",
        ),
        "layout": (_mapping(_PLACE), "Each block's [x, y] on the canvas."),
        "notes": (_list({"type": "object", "properties": {"at": _PLACE}}), "Notes on the canvas."),
        "controls": (
            _mapping({"type": "array", "minItems": 2, "maxItems": 3}),
            "The editor's sliders: for each variable, [least, greatest] or [least, greatest, log].",
        ),
        "score": (
            {"type": "string", "pattern": r"^(highest|lowest)\s+\S+$"},
            "The result that judges the graph: highest block.result, or lowest.",
        ),
        "sweep": (
            _only(vary=_mapping(True), trials={"type": "integer", "minimum": 1}),
            "What `corrflow sweep` varies by default.",
        ),
        "ports": (
            _only(inputs=_mapping(pins), outputs=_mapping(pins)),
            "As a subgraph: the pins inside that each port leads to.",
        ),
        "parameters": (
            {"type": ["object", "array", "string"]},
            "As a subgraph: the variables that are its parameters, each with its meaning.",
        ),
    }
    described = {key: schema | {"description": text} for key, (schema, text) in sections.items()}
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "corrflow flowgraph"}
    return head | _only(**described) | {"required": ["corrflow"]}


def _mapping(values: Schema | bool) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": values}


def _list(items: Schema) -> Schema:
    return {"type": ["array", "null"], "items": items}


def _only(**properties: Schema | bool) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _block(blocks: Mapping[str, type[Block]]) -> Schema:
    """The schema of one block: its type decides which parameters it may have."""
    switch = {"type": ["boolean", "string", "number", "null"]}
    kinds = {"enum": list(blocks), "enumDescriptions": [c.spec.summary for c in blocks.values()]}
    shared = {
        "type": {"anyOf": [kinds, {"type": "string", "pattern": _SUBGRAPH}]},
        "enabled": switch | {"description": "If false, it drops out with all that needs it."},
        "bypass": switch | {"description": "Join its first input to its first output."},
        "note": _TEXT,
    }
    cases = []
    for name, cls in blocks.items():
        own = {key: _parameter(parameter) for key, parameter in cls.spec.parameters.items()}
        required = [key for key, parameter in cls.spec.parameters.items() if parameter.required]
        cases.append(
            {
                "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
                "then": _only(**dict.fromkeys(shared, True), **own) | {"required": required},
            }
        )
    return {"type": "object", "properties": shared, "required": ["type"], "allOf": cases}


def _parameter(parameter: Parameter) -> Schema:
    """The schema of one parameter, with its limits, default and help."""
    types = {"string", *(_JSON_TYPES[kind] for kind in parameter.kinds if kind in _JSON_TYPES)}
    schema: Schema = {"type": sorted(types)}
    if "text" not in parameter.kinds:
        schema |= {_BOUNDS[name]: limit for name, limit in parameter.limits.items()}
    if parameter.choices:
        schema = {"anyOf": [{"enum": list(parameter.choices)}, schema]}
    default = parameter.default
    if isinstance(default, str | int) or (isinstance(default, float) and math.isfinite(default)):
        schema["default"] = default
    return schema | {"description": f"{parameter.meaning}. Takes {parameter.expectation}."}
