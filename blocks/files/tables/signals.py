"""Tables as recordings: runs the stages, and picks the channels."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Calendar

from ..arrays import along_time
from ..endings import PARQUET
from ..options import Options
from ..recording import Recording, spans, version_of
from ..selection import check_one_rate, choices_of, chosen_channels
from .body import read_body
from .clock import Stamp, Times, best_times, counted, rate_of
from .date_order import in_likely_order
from .grid import Sampled, filled, on_grid
from .layout import find_layout
from .roles import Roles, assign_roles, describe_roles
from .table import EMPTY, Column, Table
from .text import decode

Channels = dict[str, list[Column]]
"""Each channel's column by its name. A complex channel has two."""


def describe(path: Path, options: Options) -> Recording:
    table = _read_table(path, options)
    roles = assign_roles(table, options)
    if not roles.channels:
        raise BlockError(
            f"{path.name} has no column of numbers but its times. To take those for the signal, "
            "choose none.",
            parameter="time_column",
        )
    has_names = any(column.name for column in roles.channels)
    # Bare numbers are an array, whose rows may be the channels.
    is_array = len(roles.channels) > 1 and not (has_names or roles.stamps or roles.counter)
    channels = _named(roles.channels) if is_array else _picked(roles, options)
    columns = [column for parts in channels.values() for column in parts]
    warnings = [*table.warnings, *roles.warnings, *_left_out(table)]

    table, stamps = _rows_of(table, roles, columns)
    table = _without_blank_rows(table, bool(stamps or roles.counter), options, warnings)
    sampled, calendar, details = _sampled(table, roles, stamps, channels, options, warnings)
    signals = sampled.signals

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        for span in spans(first, stop, (len(signals),)):
            yield np.array([signal[span] for signal in signals]).T

    if is_array:
        array = np.array(signals).T
        recording = along_time(path, array.shape, array.dtype, array.__getitem__, options)
    else:
        recording = Recording(
            len(signals[0]),
            np.result_type(*{signal.dtype for signal in signals}),
            (len(signals),),
            read,
            channels=list(channels) if has_names else (),
            units=[parts[0].unit for parts in channels.values()],
            picked=True,
        )
    return dataclasses.replace(
        recording,
        rate=sampled.rate,
        start=sampled.start,
        calendar=calendar,
        warnings=[f"in {path.name}, {warning}" for warning in warnings if warning],
        details={**table.details, **details},
        memory=sum(values.nbytes for values in [*table.values.values(), *signals]),
    )


def _read_table(path: Path, options: Options) -> Table:
    if path.suffix.lower() in PARQUET:
        from .parquet import read_parquet  # its library is slow to import

        return read_parquet(path, version_of(path))
    layout = find_layout(decode(path, options), options)
    return in_likely_order(layout, options, lambda layout: read_body(layout, version_of(path)))


def _left_out(table: Table) -> Iterator[str]:
    for column in table.columns:
        is_expected = column.is_aside or (column.kind == "empty" and column.name in ("", "X_Value"))
        if column not in table.values and not is_expected:
            yield f"{column} holds no numbers, and is left out."


def _named(columns: Sequence[Column]) -> Channels:
    """Names are made unique, and `y_real` and `y_imag` make one channel."""
    by_name = {column.name: column for column in columns}
    channels: Channels = {}
    for column in columns:
        stem, _, part = column.name.rpartition("_")
        pair = [by_name.get(f"{stem}_real"), by_name.get(f"{stem}_imag")]
        is_part = part in ("real", "imag") and all(pair) and column in pair
        if is_part and part == "imag":
            continue
        wanted = name = (stem if is_part else column.name) or str(len(channels))
        copy = 1
        while name in channels:
            copy += 1
            name = f"{wanted} {copy}"
        channels[name] = list(filter(None, pair)) if is_part else [column]
    return channels


def _picked(roles: Roles, options: Options) -> Channels:
    """The channels that the user asks for. A counter or a clock can be had by its name."""
    channels, choices = _named(roles.channels), choices_of(options)
    for column in roles.spare:
        if column.name not in channels and {column.name, column.heading} & {*choices} - {""}:
            channels[column.name] = [column]
    names, titles = list(channels), [parts[0].heading for parts in channels.values()]
    return {names[n]: channels[names[n]] for n in chosen_channels(options, names, titles)}


def _rows_of(table: Table, roles: Roles, columns: Sequence[Column]) -> tuple[Table, list[Stamp]]:
    """The rows that belong to some channels, and the stamps that tell their times."""
    if len(roles.stamps) < 2 or (stamps := roles.stamps_of(columns[0])) == roles.stamps:
        return table, roles.stamps
    own = table.values[stamps[0].first]
    tolerance = abs(own[1] - own[0]) / 10 if len(own) > 1 else 0
    for column in columns[1:]:
        times = table.values[roles.stamps_of(column)[0].first]
        if not np.allclose(times, own, rtol=0, atol=tolerance, equal_nan=True):
            raise BlockError(
                f"{columns[0]} and {column} of {table.path.name} have different times. Choose "
                f"from: {', '.join(_named(roles.channels))}.",
                parameter="channel",
            )
    # A channel with fewer samples ends above the others.
    table = table.only([*stamps[0].parts.values(), *columns])
    is_blank = np.min(list(table.flaws.values()), axis=0) > 0
    return table.rows(slice(len(table) - int(np.argmin(is_blank[::-1])))), stamps


def _without_blank_rows(
    table: Table, is_timed: bool, options: Options, warnings: list[str]
) -> Table:
    """Without times to tell, an empty row may be a lost sample."""
    if not all(flaws.any() for flaws in table.flaws.values()):
        return table
    is_blank = np.all([flaws == EMPTY for flaws in table.flaws.values()], axis=0)
    if not is_blank.any() or not (is_timed or options.gaps == "refuse"):
        return table
    if not is_timed:
        warnings.append(
            f"empty rows are passed over: {is_blank.sum():,}, from line "
            f"{table.lines[int(np.argmax(is_blank))]} on. If they are lost samples, set `gaps`."
        )
    return table.rows(~is_blank)


def _signals(
    table: Table, channels: Channels, options: Options, warnings: list[str]
) -> list[NDArray[Any]]:
    for column in (column for parts in channels.values() for column in parts):
        if options.gaps == "refuse":
            table.require_numbers(column, "Correct it, or set `gaps` to nan or interpolate.")
        elif flaw := table.first_flaw(column):
            warnings.append(f"line {flaw[0]} has {flaw[2]}; `gaps` is {options.gaps}.")
    parts = ([table.values[column] for column in parts] for parts in channels.values())
    return [p[0] if len(p) == 1 else np.column_stack(p).view(complex)[:, 0] for p in parts]


def _sampled(
    table: Table,
    roles: Roles,
    stamps: Sequence[Stamp],
    channels: Channels,
    options: Options,
    warnings: list[str],
) -> tuple[Sampled, Calendar | None, dict[str, str]]:
    """The channels at even steps, their calendar, and what was decided, for people."""
    columns = [parts[0] for parts in channels.values()]
    check_one_rate(table.path, list(channels), [column.rate for column in columns])
    stated, details = columns[0].rate, {}
    times, used = _times(table, roles, stamps, stated, options)
    if times and times.calendar and len(table) > 1 and (np.diff(times.values) < 0).all():
        details["order"] = "the newest row is first"
        table = table.rows(slice(None, None, -1))
        times = dataclasses.replace(times, values=times.values[::-1])
    signals = _signals(table, channels, options, warnings)
    if times:
        sampled = on_grid(table, times, signals, stated, options)
        warnings += [times.doubt, sampled.warning]
        role = "time" if times.unit else "row numbers"
        details[role] = ", ".join(filter(None, [times.source, times.meaning]))
    else:
        sampled = Sampled(filled(signals, options), stated, table.start or 0.0)
    if stated and stated == sampled.rate:
        details["rate"] = "stated in the heading"
    details |= describe_roles(roles, [*used, *columns])
    return sampled, times.calendar if times and sampled.keeps_times else None, details


def _times(
    table: Table, roles: Roles, stamps: Sequence[Stamp], stated: float | None, options: Options
) -> tuple[Times | None, list[Column]]:
    """The times of the rows, and the columns that they come from."""
    counts = counted(table, roles.counter) if roles.counter else None
    if counts and np.count_nonzero(np.diff(counts.values) == 0) > len(table) / 4:
        counts = None  # it counts packets, and not rows
    times, used = counts, [roles.counter] if counts and roles.counter else []
    if stamps:
        stamp, stamped = best_times(table, stamps, options)
        # A counter shows lost samples exactly, where ragged stamps only hint at them.
        if counts and stated and not rate_of(stamped) and _agree(counts, stamped, stated):
            return counts, used
        times, used = stamped, list(stamp.parts.values())
    if not (options.rate and options.gaps == "refuse"):
        for column in used:
            remedy = "Correct it, or give `rate` to take the rows as evenly spaced."
            table.require_numbers(column, remedy)
    return times, used


def _agree(counts: Times, stamped: Times, rate: float) -> bool:
    """A counter that wraps round can hide a long pause, which the stamps then show."""
    lag = stamped.seconds - counts.seconds / rate
    return bool(np.abs(np.diff(lag)).max(initial=0) < 1)
