"""Annotations in a table: a time in each row, and perhaps a label and a duration or an end."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..options import TextOptions
from ..recording import Annotations
from . import words
from .body import rows_of
from .layout import Column, NoNumbers, layout_of, open_text
from .time_column import chosen_time, seconds_per_unit

_ONSET = re.compile(r"t|onset|(start|begin)[ _]?(time)?", re.IGNORECASE)
_SAMPLE = re.compile(r"(start[ _])?samples?[ _]?(#|n\w*|index)?", re.IGNORECASE)
_END = re.compile(r"(end|stop)[ _]?(time)?|offset", re.IGNORECASE)
_DURATION = re.compile(r"duration", re.IGNORECASE)
_LABEL = re.compile(r"label|(trial_)?type|symbol|annotation|description|class|event", re.IGNORECASE)
_MAX_CHARACTERS = 2**26


def read_events(path: Path, options: TextOptions) -> Annotations:
    with open_text(path, options.encoding) as file:
        text = file.read(_MAX_CHARACTERS + 1)
    if len(text) > _MAX_CHARACTERS:
        raise BlockError(f"{path.name} is over {_MAX_CHARACTERS >> 20} MiB, the limit for events.")
    try:
        layout = layout_of(path, options)
    except NoNumbers:
        if text.strip().count("\n") or not re.search("time|onset|start", text, re.IGNORECASE):
            raise
        return Annotations(np.empty(0), [])  # a heading, and nothing was found
    skipped = layout.header_lines
    rows = dict(rows_of(path, layout, text.split("\n", skipped)[-1], skipped + 1))
    columns, warnings = layout.columns, list(layout.warnings)
    numeric = [column for column in columns if column.kind in ("number", "clock")]

    def named(pattern: re.Pattern[str]) -> Column | None:
        return next((column for column in columns if pattern.fullmatch(column.name)), None)

    def values(column: Column, default: float | None = None) -> NDArray[Any]:
        found = []
        for line, cells in rows.items():
            cell = cells[column.index]
            value = default if words.NO_VALUE.fullmatch(cell) else layout.value(cell, column)
            if value is None or not math.isfinite(value):
                raise BlockError(
                    f"line {line} of {path.name} has no time in {column}: {cell!r:.60}."
                )
            found.append(value)
        return np.array(found)

    def seconds(column: Column, default: float | None = None) -> Any:
        found = values(column, default)
        if column is not time and not column.unit and column.kind == time.kind:
            return found * seconds_per_unit(path, time, found, options, [])
        return found * seconds_per_unit(path, column, found, options, warnings)

    candidates = [named(words.TIME), named(_ONSET), named(_SAMPLE)]
    is_bare = not any(column.name for column in columns)
    candidates += numeric[:1] * (len(numeric) == 1 or is_bare)
    if options.time_column != "auto":
        candidates = [chosen_time(layout, options)]
    if not (found := [column for column in candidates if column and column.kind != "date"]):
        raise BlockError(f"say which column of {path.name} has the times.", parameter="time_column")
    time = found[0]
    label = named(_LABEL) or next((column for column in columns if column.kind == "text"), None)
    labels = [cells[label.index] if label else "" for cells in rows.values()]
    if _SAMPLE.fullmatch(time.name):
        return Annotations(values(time), labels, warnings=warnings, in_samples=True)

    times, durations = seconds(time), np.zeros(len(rows))
    if duration := named(_DURATION):
        durations = seconds(duration, 0.0)
    elif end := named(_END):
        durations = np.maximum(seconds(end, 0.0) - times, 0)
    elif is_bare and len(numeric) == 2 and layout.delimiter == "\t":  # Audacity's labels
        durations = np.maximum(seconds(numeric[1], 0.0) - times, 0)
    return Annotations(times, labels, durations, warnings=warnings)
