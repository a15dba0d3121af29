"""Annotations in a table: a time in each row, and perhaps a label and a duration or an end."""

import dataclasses
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Calendar
from corrflow.runtime.block.calendar import DAY
from corrflow.runtime.spreadsheet import as_written

from ..options import EventOptions
from ..recording import Annotations
from . import cells, headings
from .body import check_width, parse_cells, rows_of, table_of
from .clock import Stamp, Times, times_of
from .date_order import in_likely_order
from .layout import Layout, NoNumbers, find_layout
from .roles import date_stamps
from .table import WORD, Column, Table, column_called
from .text import decode

# The names of each role's column, the surest first.
_ONSETS = (headings.TIME.pattern, r"t|(?:onset|start|begin)s?(?:[ _]?time)?|from|t_?(?:start|min)")
_SAMPLES = r"(?:(?:start|onset|begin)[ _])?samples?[ _]?(?:#|n\w*|index)?|latency"
_ENDS = r"(?:end|stop|offset|finish)s?(?:[ _]?(?:time|sample))?|to|t_?(?:end|stop|max)"
_DURATIONS = r"durations?|dur|length|delta time"
_LABELS = (
    r"labels?|trial_type|symbol|annotations?|description",
    r"type|class|event(?:[ _]?(?:type|name|id|code))?|species|common name|marker|stage",
)
_NOTES = r"aux|notes?"
_MAX_CHARACTERS = 2**26
Rows = dict[int, list[str]]
"""The cells of each row, by its line."""


@dataclass(frozen=True)
class _Roles:
    onset: Stamp
    duration: Column | None
    end: Column | None
    label: Column | None
    note: Column | None


def read_events(path: Path, options: EventOptions) -> Annotations:
    text = decode(path, options, _MAX_CHARACTERS)
    with text.open() as file:
        content = file.read(_MAX_CHARACTERS + 1)
    if len(content) > _MAX_CHARACTERS:
        raise BlockError(f"{path.name} is over {_MAX_CHARACTERS >> 20} MiB, the limit for events.")
    try:
        layout = find_layout(text, options)
    except NoNumbers:
        lines = [line for line in content.strip().split("\n") if not line.startswith("#")]
        if len(lines) > 1 or not re.search("time|onset|start", content, re.IGNORECASE):
            raise
        return Annotations(np.empty(0), [])  # a heading, and nothing was found
    skipped = layout.header_lines
    content = unicodedata.normalize("NFC", content)  # so that labels which look alike are equal
    rows = dict(rows_of(layout, content.split("\n", skipped)[-1], skipped + 1))
    rows = _without_repeats(layout, rows)
    table = in_likely_order(layout, options, lambda layout: _table(layout, rows))
    warnings = list(table.warnings)
    roles = _roles(table, options, warnings)
    found = _timed(table, roles, options, warnings)
    return dataclasses.replace(
        found,
        labels=_texts(layout, rows, roles.label, roles),
        notes=_texts(layout, rows, roles.note, roles) if roles.note else (),
        warnings=[f"in {path.name}, {warning}" for warning in warnings if warning],
        details={**table.details, **_details(roles)},
    )


def _without_repeats(layout: Layout, rows: Rows) -> Rows:
    if not (keys := [c.index for c in layout.columns if c.name == layout.exporter.repeats != ""]):
        return rows
    first_lines = {row[keys[0]]: line for line, row in reversed(rows.items())}
    return {line: rows[line] for line in sorted(first_lines.values())}


def _table(layout: Layout, rows: Rows) -> Table:
    values, flaws = {}, {}
    for column in layout.columns:
        if column.kind != "text":
            texts = [row[column.index] for row in rows.values()]
            texts = ["" if cells.NO_VALUE.fullmatch(text) else text for text in texts]
            values[column], flaws[column] = parse_cells(layout, column, texts)
    return table_of(layout, values, flaws, np.array(list(rows)))


def _named(columns: Sequence[Column], *patterns: str) -> Column | None:
    matches = (c for p in patterns for c in columns if re.fullmatch(p, c.name, re.IGNORECASE))
    return next(matches, None)


def _roles(table: Table, options: EventOptions, warnings: list[str]) -> _Roles:
    columns = [column for column in table.columns if not column.is_aside]
    numeric = [column for column in columns if column.kind in ("number", "clock", "date")]
    is_bare = not any(column.name for column in columns)

    def chosen(parameter: str, found: Column | None) -> Column | None:
        if (choice := getattr(options, parameter)) in ("auto", "none"):
            return found if choice == "auto" else None
        return column_called(choice, table.columns, parameter)

    duration = chosen("duration_column", _named(columns, _DURATIONS))
    end = _named(columns, _ENDS) if options.duration_column == "auto" else None
    label, note = chosen("label_column", _named(columns, *_LABELS)), _named(columns, _NOTES)
    others = [column for column in numeric if column not in (duration, end, label)]
    dated = [column for column in others if column.kind == "date"]
    only = others[0] if others and (is_bare or len(others) == 1) else None
    onset = chosen("time_column", _named(others, *_ONSETS, _SAMPLES) or next(iter(dated), only))
    if onset not in table.values or onset is None:
        message = f"say which column of {table.path.name} has the times."
        raise BlockError(message, parameter="time_column")
    stamp = next((s for s in date_stamps(table) if onset in s.parts.values()), Stamp.of(onset))

    others = [column for column in others if column not in stamp.parts.values()]
    if is_bare and others and options.duration_column == "auto":
        second = others.pop(0)
        if not (table.values[second] < table.values[onset]).any():
            end = second
        else:
            duration = second
            warnings.append(
                f"{second} is taken for durations. `duration_column` and `label_column` decide."
            )
    if not label and options.label_column == "auto":
        words = [column for column in columns if column.kind in ("text", "month")]
        unseen = [
            column for column in columns if column.kind == "empty" and table.flaws[column].any()
        ]
        label = next(iter([*words, *others * is_bare, *unseen]), None)
    return _Roles(stamp, duration, end, label, None if note == label else note)


def _timed(table: Table, roles: _Roles, options: EventOptions, warnings: list[str]) -> Annotations:
    """The times and the durations, in seconds or in samples."""
    for column in roles.onset.parts.values():
        _require_times(table, column, may_be_empty=False)
    onset = roles.onset.first
    in_samples = bool(re.fullmatch(_SAMPLES, onset.name, re.I)) and options.time_unit == "auto"
    if in_samples and not headings.seconds_in(onset.unit):
        times = Times(str(onset), table.values[onset], None)
    else:
        times, in_samples = times_of(table, roles.onset, options, of_events=True), False
        warnings.append(times.doubt)

    def seconds(column: Column) -> NDArray[Any]:
        """A column without a unit has that of the onsets."""
        _require_times(table, column, may_be_empty=True)
        if column.kind == "clock":
            return times_of(table, Stamp.of(column), options, of_events=True).values
        inherited = (times.unit or 1) if onset.kind == "number" else 1
        unit = 1 if column.kind == "date" else headings.seconds_in(column.unit) or inherited
        return np.asarray(table.values[column] * unit)

    durations = np.zeros(len(table))
    if roles.duration:
        durations = np.nan_to_num(seconds(roles.duration))
    elif roles.end:
        onsets = times.values * (times.unit or 1)
        if roles.end.kind == "clock" and times.calendar:
            onsets = onsets % DAY
        durations = np.maximum(np.nan_to_num(seconds(roles.end) - onsets), 0)
    onsets, calendar = _on_calendar(table, times, warnings)
    return Annotations(onsets, (), durations, in_samples=in_samples, calendar=calendar)


def _on_calendar(
    table: Table, times: Times, warnings: list[str]
) -> tuple[NDArray[Any], Calendar | None]:
    if times.calendar and times.meaning == "dates" and 0 <= times.zero < 30 * DAY:
        return times.values, None  # MNE dates a recording without a date from 1970
    if times.calendar and times.zero:
        warnings.append(
            f"the times count from the first event, {times.spelt(int(np.argmin(times.values)))}. "
            "They line up with a signal that has dates; for EDF and WFDB, set `dates` to true."
        )
    dated = [column for column in table.values if column.kind == "date" and not column.is_aside]
    if dated and not times.calendar and times.unit and table.knows_days:
        beside = times_of(table, Stamp.of(dated[0]), EventOptions(), of_events=True)
        offsets = beside.seconds - times.seconds
        if beside.calendar and len(table) > 1 and np.ptp(offsets) < 1e-3:
            epoch: Any = beside.calendar.dates(offsets[0])[()]
            return times.seconds, Calendar(epoch, utc=beside.calendar.utc)
    return times.seconds, times.calendar


def _require_times(table: Table, column: Column, *, may_be_empty: bool) -> None:
    if column not in table.values:
        line, cell = int(table.lines[0]), table.cell(int(table.lines[0]), column)
    else:
        is_bad = ~np.isfinite(table.values[column])
        if may_be_empty:
            is_bad &= (table.flaws[column] == WORD) | np.isinf(table.values[column])
        if not is_bad.any():
            return
        line = int(table.lines[int(np.argmax(is_bad))])
        cell = table.cell(line, column)
    raise BlockError(f"line {line} of {table.path.name} has no time in {column}: {cell!r:.60}.")


def _texts(layout: Layout, rows: Rows, column: Column | None, roles: _Roles) -> list[str]:
    """The last label or note may have the delimiter in it, as one with spaces in it has."""
    last = max(filter(None, [roles.label, roles.note]), key=lambda c: c.index, default=None)
    rest = layout.columns[last.index + 1 :] if last else ()
    runs_on = last and not any(c.name or c.kind in ("clock", "date") for c in rest)
    runs_on = runs_on and (layout.dialect.delimiter == " " or not rest)
    if not runs_on:
        for line, row in rows.items():
            check_width(layout, line, row)
    if column is None:
        return [""] * len(rows)
    stop = None if runs_on and column == last else column.index + 1
    join = layout.dialect.delimiter.join
    return [as_written(join(filter(None, r[column.index : stop]))) for r in rows.values()]


def _details(roles: _Roles) -> dict[str, str]:
    found = {field.name: getattr(roles, field.name) for field in dataclasses.fields(roles)}
    return {role: str(column) for role, column in found.items() if column}
