"""The `.block.yml` files that put blocks and flowgraphs into Companion's palette."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML

from corrflow.runtime import CorrflowError, InputError, PlotSink
from corrflow.runtime.block.context import drafts
from corrflow.runtime.block.parameters import Parameter
from corrflow.runtime.block.spec import Spec
from corrflow.runtime.graph.subgraphs import is_subgraph
from corrflow.runtime.registry import default_registry
from corrflow.runtime.testing.fixtures import RATE, example_block, example_files

from . import form
from .form import PARAMETER, VECTOR_LENGTH
from .layout import ITEM_TYPES, REPORT, TAGGED, Layout, can_tag, event_outputs, sample_ports
from .pump import TAG_DELAY

Entry = dict[str, Any]

_HEADER = "# Written by `corrflow gnuradio`, which replaces it.\n"
_BLOCK_ID, _FLOWGRAPH_ID = "corrflow_", "corrflowgraph_"
_MODULE = "corrflow_form"
_OWN_INPUT_AND_OUTPUT = ("files", "live")  # families whose jobs GNU Radio's own blocks do
# With one of these, a block that by default needs the whole record can stream.
_INSTEAD_OF_THE_RECORD = {"window": 1024, "load_from": "model.npz"}


def write_palette(
    folder: Path, flowgraphs: Sequence[Path] = (), plugins: Sequence[Path] = ()
) -> list[Path]:
    """Write a file for each streaming block and each flowgraph, and return their paths.

    The files of blocks that no longer exist are deleted. Those of earlier flowgraphs stay.
    """
    entries = [flowgraph_entry(path, plugins) for path in flowgraphs]
    if len({entry["id"] for entry in entries}) < len(entries):
        raise InputError("Companion knows a flowgraph by its file's name, and two have the same.")
    entries += block_entries(plugins)
    paths = [folder / f"{entry['id']}.block.yml" for entry in entries]
    with drafts() as context:
        for path, entry in zip(paths, entries, strict=True):
            context.draft(path).write_text(_HEADER + _as_yaml(entry), encoding="utf-8")
    for path in {*folder.glob(f"{_BLOCK_ID}*.block.yml")} - {*paths}:
        if path.read_bytes().startswith(_HEADER.strip().encode()):
            path.unlink()
    return paths


def block_entries(plugins: Sequence[Path] = ()) -> Iterator[Entry]:
    """An entry for each block that can work on an endless stream of samples."""
    with example_files() as folder:
        for name, cls in default_registry().all().items():
            if cls.spec.family in _OWN_INPUT_AND_OUTPUT or issubclass(cls, PlotSink):
                continue
            if (optional := _streaming_inputs(cls.spec, folder)) is not None:
                yield _entry(name, _BLOCK_ID + name, cls.spec, optional, plugins)


def flowgraph_entry(path: Path, plugins: Sequence[Path] = ()) -> Entry:
    kind = str(path.absolute())
    spec = form.spec_of(kind)
    for name, port in spec.inputs.items():
        if port.kind == "events" and not port.optional:
            raise InputError(f"{path} needs events at '{name}', and GNU Radio gives only samples.")
    identifier = _FLOWGRAPH_ID + re.sub(r"\W", "_", path.stem, flags=re.ASCII)
    return _entry(kind, identifier, spec, sample_ports(spec.inputs, optional=True), plugins)


def _streaming_inputs(spec: Spec, folder: Path) -> list[str] | None:
    """The optional inputs that can be endless. None if the block streams in no known setting."""
    required = sample_ports(spec.inputs, optional=False)
    optional = sample_ports(spec.inputs, optional=True)
    usable = [name for name in optional if _streams(spec, [*required, name], folder)]
    return usable if usable or _streams(spec, required, folder) else None


def _streams(spec: Spec, inputs: list[str], folder: Path) -> bool:
    """Whether one of the block's examples sets up for these inputs, as numbers or as vectors."""
    make = spec.traits.example_inputs
    shapes = {name: np.shape(array)[1:] for name, array in make(64).items()} if make else {}
    vectors = {name: 3 if spec.inputs[name].rank == 1 else 1 for name in inputs}
    vectors |= {name: int(np.prod(shapes[name])) for name in inputs if name in shapes}
    trials: list[Mapping[str, Any]] = [{}, *spec.traits.examples]
    trials += [
        {**settings, name: value}
        for name, value in _INSTEAD_OF_THE_RECORD.items()
        if name in spec.parameters
        for settings in trials
    ]
    for settings in trials:
        for lengths in dict.fromkeys(inputs, 1), vectors:
            try:
                block = example_block(spec.cls, settings, folder)
                Layout(block, np.float32, RATE, lengths)
            except CorrflowError:
                continue
            return True
    return False


def _entry(
    kind: str, identifier: str, spec: Spec, optional_inputs: list[str], plugins: Sequence[Path]
) -> Entry:
    """Describe a block to Companion. `kind` is its type name, or a flowgraph's path."""
    fields = [*_port_fields(spec, optional_inputs), *_parameter_fields(spec), *_run_fields(spec)]
    # Shown first is the type and the rate, then the block's own parameters, and last the rest.
    fields.sort(key=lambda field: (field["id"] not in ("type", "rate"), field["id"][:2] != "p_"))
    arguments = "".join(f"\n    {field['id']}={_code(field)}," for field in fields)
    loading = "".join(f"; {_MODULE}.use_plugins({_literal(str(p.absolute()))})" for p in plugins)
    live = [name for name, parameter in spec.parameters.items() if parameter.param.live]
    by_id = {field["id"]: field for field in fields}
    # Companion evaluates a port's type among the fields' values, so one of them is our module.
    fields.append({"id": "form", "label": "corrflow", "default": _MODULE, "hide": "all"})
    checked = f"${{ form.check({_literal(kind)}, vars()) }}"
    fields.append({"id": "check", "label": "Settings", "dtype": checked, "hide": "all"})
    is_flowgraph = is_subgraph(spec.cls)
    return {
        "id": identifier,
        "label": Path(kind).stem if is_flowgraph else _words(spec.cls.__name__),
        "category": f"[corrflow]/{'Flowgraphs' if is_flowgraph else _label(spec.group)}",
        "flags": ["python"],
        "parameters": fields,
        "inputs": _inputs(spec, optional_inputs),
        "outputs": _outputs(kind, spec),
        "templates": {
            "imports": f"from corrflow.interop.gnuradio import form as {_MODULE}{loading}",
            "make": f"{_MODULE}.make(\n    {_literal(kind)},\n    '${{id}}',{arguments}\n)",
            # The name is text: as a keyword, Companion would take it for a variable of that name.
            "callbacks": [
                f"set_or_warn({name!r}, {_code(by_id[PARAMETER + name])})"
                for name in live
                if PARAMETER + name in by_id
            ],
        },
        "documentation": _documentation(spec),
        "file_format": 1,
    }


def _port_fields(spec: Spec, optional_inputs: list[str]) -> Iterator[Entry]:
    """The fields that choose the ports, and the items on them."""
    inputs = [*sample_ports(spec.inputs, optional=False), *optional_inputs]
    takes_either = any(spec.inputs[name].kind not in ITEM_TYPES for name in inputs)
    if takes_either or "dtype" in form.shared_parameters(spec):
        is_radio = spec.family == "communications"
        options = ["complex", "float"] if is_radio else ["float", "complex"]
        yield _menu("type", "Type", options, [*map(str.title, options)]) | {"hide": "part"}
    yield {"id": "rate", "label": "Sample rate", "dtype": "real", "default": "samp_rate"}
    for side, names in ("inputs", optional_inputs), ("outputs", form.optional_outputs(spec)):
        if names:
            # GNU Radio numbers its ports without gaps, so each choice adds one to the last.
            lists = [names[: count + 1] for count in range(len(names))]
            options, labels = ["-", *map(",".join, lists)], ["None", *map(", ".join, lists)]
            yield _menu(side, f"Extra {side}", options, labels) | {"hide": "part"}
    for name in inputs:
        identifier = VECTOR_LENGTH + name
        hide = f"'part' if {identifier} == 1 else 'none'"
        if name in optional_inputs:
            hide = f"'all' if {_is_unused(name, 'inputs')} else {hide}"
        label = f"Vector length of {name}" if len(inputs) > 1 else "Vector length"
        yield _integer(identifier, label, 1) | {"hide": f"${{ {hide} }}"}


def _parameter_fields(spec: Spec) -> Iterator[Entry]:
    """A field for each parameter. The block's face shows those that are required or changed."""
    for name, parameter in spec.parameters.items():
        if name in form.shared_parameters(spec):
            continue
        identifier, default = PARAMETER + name, form.default_of(spec, name)
        unit = parameter.param.unit
        label = _label(name) + (f" ({unit})" if unit else "")
        if choices := form.choices_of(parameter):
            default = str(default)
            field = _menu(identifier, label, [*choices], [*choices]) | {"default": default}
        else:
            dtype = _field_type(parameter, default)
            is_text = dtype in ("string", "file_open", "file_save")
            default = (default or "") if is_text else default
            # Companion runs a field's text as Python, so even plain text is given in quotes.
            shown = "" if parameter.required or (is_text and not default) else repr(default)
            field = {"id": identifier, "label": label, "dtype": dtype, "default": shown}
            if dtype == "bool":
                field |= {"options": ["True", "False"], "option_labels": ["Yes", "No"]}
        if not parameter.required:
            unchanged = f"repr({identifier}) == {_literal(repr(default))}"
            field["hide"] = f"${{ 'part' if {unchanged} else 'none' }}"
        yield field


def _field_type(parameter: Parameter, default: Any) -> str:
    """Companion's type for a parameter: `raw`, which is any Python value, unless one fits."""
    kinds = [kind for kind in parameter.kinds if kind != "none"]
    if len(kinds) != 1 or parameter.choices:
        return "raw"
    if text := {"text": "string", "input": "file_open", "output": "file_save"}.get(kinds[0]):
        return text
    if "none" in parameter.kinds or isinstance(default, str):
        return "raw"
    return {"number": "real", "integer": "int", "boolean": "bool"}.get(kinds[0], "raw")


def _run_fields(spec: Spec) -> Iterator[Entry]:
    if can_tag(spec):
        hide = f"${{ 'all' if {_is_unused(TAGGED, 'outputs')} else 'part' }}"
        yield _integer("tag_delay", "Tag delay (samples)", TAG_DELAY) | {"hide": hide}
    advanced = {"category": "Advanced", "hide": "part"}
    yield _integer("seed", "Seed", 0) | (advanced if spec.inputs else {})
    yield _integer("buffer_size", "Buffer size (0: auto)", 0) | advanced


def _menu(identifier: str, label: str, options: list[str], labels: list[str]) -> Entry:
    field = {"id": identifier, "label": label, "dtype": "enum", "default": options[0]}
    return field | {"options": options, "option_labels": labels}


def _integer(identifier: str, label: str, default: int) -> Entry:
    return {"id": identifier, "label": label, "dtype": "int", "default": str(default)}


def _is_unused(port: str, side: str) -> str:
    return f"{port!r} not in {side}.split(',')"


def _code(field: Entry) -> str:
    """The template for a field's value in the program that Companion writes."""
    name = field["id"]
    return f"'${{{name}}}'" if field["dtype"] == "enum" else f"${{{name} or 'None'}}"


def _inputs(spec: Spec, optional: list[str]) -> list[Entry]:
    ports = []
    for name in [*sample_ports(spec.inputs, optional=False), *optional]:
        fixed = ITEM_TYPES.get(spec.inputs[name].kind)
        dtype = "${ type }" if fixed is None else form.COMPANION_TYPES[fixed.name]
        port = {"label": name, "dtype": dtype, "vlen": f"${{ {VECTOR_LENGTH}{name} }}"}
        if name in optional:
            port["hide"] = f"${{ {_is_unused(name, 'inputs')} }}"
        ports.append(port)
    return ports


def _outputs(kind: str, spec: Spec) -> list[Entry]:
    ports, optional = [], form.optional_outputs(spec)
    for name in [*sample_ports(spec.outputs, optional=False), *optional]:
        call = f"form.output_type({_literal(kind)}, {name!r}, vars())"
        port: Entry = {"label": name, "dtype": f"${{ {call}[0] }}", "vlen": f"${{ {call}[1] }}"}
        if name in optional:
            port["hide"] = f"${{ {_is_unused(name, 'outputs')} }}"
        ports.append(port | {"optional": True})
    for name in event_outputs(spec) if spec.outputs else [REPORT]:
        ports.append({"id": name, "domain": "message", "optional": True})
    return ports


def _documentation(spec: Spec) -> str:
    lines = [
        f"{_label(name)}: {parameter.meaning}. Takes {parameter.expectation}."
        + (" It can change during a run." if parameter.param.live else "")
        for name, parameter in spec.parameters.items()
        if name not in form.shared_parameters(spec)
    ]
    if can_tag(spec):
        lines.append(
            "Events leave as messages. The extra output `tagged` is the signal with each event "
            "as a tag on its sample. It is held back by the tag delay, until the events are known."
        )
    about = re.sub(r"(?ms)^>>> .*?(\n\n|\Z)", "", spec.doc)  # its examples are for Python
    about = re.sub(r"(?<=\S)\n(?=[^\s-])", " ", about)  # Companion wraps the lines itself
    return "\n\n".join([about.strip(), *lines])


def _label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _words(class_name: str) -> str:
    """`MEEEqualizer` as `MEE Equalizer`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", class_name)


def _literal(text: str) -> str:
    """A Python string with nothing in it that Companion's templates would take for their own."""
    return re.sub(r"[$<%#{}]", lambda found: f"\\x{ord(found[0]):02x}", repr(text))


def _as_yaml(entry: Entry) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.version = (1, 1)  # as Companion reads it: `on` and `no` need quotes to stay text
    yaml.default_flow_style, yaml.width = False, 100
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(entry, text)
    return text.getvalue()
