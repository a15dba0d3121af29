"""`corrflow info`."""

import contextlib
import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from corrflow.runtime.errors import BlockError, InputError, Problem

from ..arguments import AsJson, parse_settings
from ..summary import print_json, print_table
from ..terminal import printable, warn

if TYPE_CHECKING:
    from corrflow.blocks.files.recording import Recording

_MEASURED_VALUES = 2**22
_LISTED = 32


def info(
    file: Annotated[Path, typer.Argument(help="A recording, annotations, or a folder of images.")],
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Set a parameter of file_source. May be repeated."
        ),
    ] = None,
    events: Annotated[bool, typer.Option("--events", help="Read a table as annotations.")] = False,
    noise: Annotated[bool, typer.Option("--noise", help="Tell how impulsive it is.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what is understood of a file: its channels, rate, length and annotations."""
    from corrflow.blocks.files.options import EventOptions, Options

    values, problems = (EventOptions if events else Options).spec.validate(parse_settings(settings))
    if problems:
        raise InputError(*problems)
    try:
        facts = _annotation_facts(file, values) if events else _facts(file, values)
    except BlockError as error:
        setting = None if error.parameter == "path" else error.parameter
        raise InputError(Problem(str(error), parameter=setting)) from error
    if noise:
        facts["noise"] = _diagnose(file, values)
    warn(*facts["warnings"])
    (print_json if as_json else _print)(facts)


def _facts(path: Path, settings: dict[str, Any]) -> dict[str, Any]:
    from corrflow.blocks.files import formats
    from corrflow.blocks.files.options import Options
    from corrflow.blocks.files.recording import OnlyEvents

    try:
        with formats.reading(path):
            facts = _signal_facts(formats.describe(path, Options(**settings)))
    except OnlyEvents:
        return _annotation_facts(path, settings)
    if formats.has_both(path):
        with contextlib.suppress(BlockError):  # most recordings have none
            facts = _annotation_facts(path, settings) | facts
    return facts


def _annotation_facts(path: Path, settings: dict[str, Any]) -> dict[str, Any]:
    from corrflow.blocks.files import formats
    from corrflow.blocks.files.options import EventOptions

    options = {key: value for key, value in settings.items() if key in EventOptions.spec.parameters}
    found = formats.read_events(path, EventOptions(**options))
    return {
        "annotations": dict(Counter(found.labels).most_common()),
        "details": found.details,
        "warnings": list(found.warnings),
    }


def _diagnose(path: Path, settings: dict[str, Any]) -> dict[str, Any]:
    from corrflow.blocks import FileSource, NoiseDiagnosis
    from corrflow.runtime import Flowgraph

    graph = Flowgraph()
    graph.connect(
        graph.add(FileSource(path=path, **settings)), graph.add(NoiseDiagnosis(), "noise")
    )
    return graph.run(keep=()).results["noise"]


def _signal_facts(recording: "Recording") -> dict[str, Any]:
    import numpy as np

    from corrflow.runtime import Signal

    count = recording.shape[0] if len(recording.shape) == 1 else 1
    measured = min(recording.length, max(_MEASURED_VALUES // max(math.prod(recording.shape), 1), 1))
    pieces = [np.empty((0, *recording.shape)), *recording.read(0, measured)]
    values = np.concatenate(pieces).reshape(-1, count) if measured else np.empty((0, count))
    channels = []
    for index, column in enumerate(np.abs(values.T) if values.dtype.kind == "c" else values.T):
        finite = column[np.isfinite(column)]
        levels = (finite.min(), finite.max(), finite.mean()) if len(finite) else (None,) * 3
        channels.append(
            {
                "name": recording.channels[index] if recording.channels else str(index),
                "unit": recording.units[index] if recording.units else "",
                **dict(zip(("min", "max", "mean"), levels, strict=True)),
                "not_finite": len(column) - len(finite),
            }
        )
    kind = np.result_type(recording.dtype, float)
    return {
        "signal": str(Signal(kind, recording.shape, recording.rate, calendar=recording.calendar)),
        "rate": recording.rate,
        "length": recording.length,
        "start": recording.start,
        "duration": recording.rate and recording.length / recording.rate,
        "complex": kind.kind == "c",
        "channels": channels,
        "measured": measured,
        "details": recording.described(),
        "warnings": list(recording.warnings),
    }


def _print(facts: dict[str, Any]) -> None:
    if "signal" in facts:
        lines = {"signal": facts["signal"], "length": f"{facts['length']:,} samples"}
        if not facts["rate"]:
            lines["rate"] = "not in the file; `rate` gives one"
        elif "dates" not in facts["details"]:
            lines["length"] += f", {facts['duration']:.6g} s"
        if facts["start"]:
            lines["start"] = f"{facts['start']:.12g}{' s' * bool(facts['rate'])}"
        _print_lines(lines | facts["details"])
        keys = ["min", "max", "mean"]
        keys += ["not_finite"] * any(channel["not_finite"] for channel in facts["channels"])
        rows = [
            [c["name"], c["unit"]] + ["" if c[key] is None else f"{c[key]:.6g}" for key in keys]
            for c in facts["channels"]
        ]
        print()
        _print_some(["channel", "unit", *(key.replace("_", " ") for key in keys)], rows)
        if facts["complex"]:
            print("The levels are magnitudes.")
        if facts["measured"] < facts["length"]:
            print(f"The levels are those of the first {facts['measured']:,} samples.")
    elif facts["details"]:
        _print_lines(facts["details"])
        print()
    if "noise" in facts:
        print()
        from corrflow.runtime.engine.result import cell

        print_table([[key.replace("_", " "), cell(value)] for key, value in facts["noise"].items()])
    if (labels := facts.get("annotations", {})) or "signal" not in facts:
        print(end="\n" * ("signal" in facts))
        rows = [[label or "(no label)", f"{count:,}"] for label, count in labels.items()]
        _print_some(["annotation", "count"], rows)


def _print_lines(lines: dict[str, str]) -> None:
    for name, text in lines.items():
        print(name.ljust(max(map(len, lines))), printable(text), sep="  ")


def _print_some(heading: list[str], rows: list[list[str]]) -> None:
    print_table([heading, *rows[:_LISTED]])
    if len(rows) > _LISTED:
        print(f"and {len(rows) - _LISTED:,} more; --json lists all.")


COMMANDS = (info,)
