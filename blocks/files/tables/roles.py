"""Stage 3: which columns of a table are channels, which tell the time, and which count rows."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError
from corrflow.runtime.block.calendar import DAY

from ..options import Options
from ..timing import even_rate
from . import headings
from .clock import Stamp, stated_unit, unix_unit
from .table import Column, Table, column_called

_LOOKED_AT = 10_000  # rows
_WIDEST = 64  # columns; a wider table is an array, unless its headings say otherwise
_MOSTLY = 0.75  # of the steps; the others may be wraps, repeats or faults
_DATE_PARTS = {
    "year": "year|yr|yyyy|jahr",
    "quarter": "quarter|qtr",
    "month": "month|mon?|monat",
    "day": "day|dy|tag",
    "hour": "hour|hr|hh",
    "minute": "minute|min",
    "second": "second|sec",
    "millisecond": "ms|msec|milliseconds?",
}


@dataclass
class Roles:
    channels: list[Column] = field(default_factory=list)
    stamps: list[Stamp] = field(default_factory=list)
    """Each way in which the table tells the time."""
    counter: Column | None = None
    spare: list[Column] = field(default_factory=list)
    """Numbers that are no channels, unless the user names them."""
    warnings: list[str] = field(default_factory=list)

    def stamps_of(self, channel: Column) -> list[Stamp]:
        """Where each channel has a time column of its own, that is the nearest to its left."""
        places = [stamp.first.index for stamp in self.stamps]
        bounds = itertools.pairwise([*places, np.inf])
        alternates = all(any(a < c.index < b for c in self.channels) for a, b in bounds)
        are_alike = len({(stamp.first.kind, stamp.first.unit) for stamp in self.stamps}) == 1
        if len(places) < 2 or not (alternates and are_alike) or self.channels[0].index < places[0]:
            return self.stamps
        return [stamp for stamp in self.stamps if stamp.first.index <= channel.index][-1:]


def assign_roles(table: Table, options: Options) -> Roles:
    numbers = [column for column in table.values if column.kind in ("number", "empty")]
    is_alone = len(table.columns) == 1 or (
        len(table.values) == 1 and all(column.kind != "text" for column in table.columns)
    )
    is_array = options.time_column == "auto" and (is_alone or options.time_axis == "columns")
    if is_array or options.time_column == "none":
        return Roles(channels=numbers)

    roles = Roles(stamps=date_stamps(table))
    taken = {column for stamp in roles.stamps for column in stamp.parts.values()}
    if any("date" in stamp.parts for stamp in roles.stamps):  # its parts may stand beside it
        named = _named_parts(numbers)
        taken |= {named[part] for part in ("year", "quarter", "month", "day") if part in named}
    for column in (column for column in numbers if column not in taken):
        role = "spare" if column.is_aside else _role(table, column, roles.warnings)
        if role == "time":
            roles.stamps.append(Stamp.of(column))
        elif role == "counter" and not roles.counter:
            roles.counter = column
        elif role == "channel":
            roles.channels.append(column)
    roles.stamps.sort(key=lambda stamp: stamp.first.index)
    if options.time_column != "auto":
        _use_as_time(column_called(options.time_column, table.columns, "time_column"), table, roles)
    in_use = {column for stamp in roles.stamps for column in stamp.parts.values()}
    if not roles.channels:  # then what looked like a second clock or a counter is the signal
        unused = [column for column in numbers if column not in in_use]
        others = (stamp.first for stamp in roles.stamps[1:])
        doubtful = [c for c in others if not (headings.is_time(c.name) or stated_unit(c))]
        roles.channels = (unused + [column for column in doubtful if column in numbers])[-1:]
        roles.stamps = [stamp for stamp in roles.stamps if stamp.first not in roles.channels]
        roles.counter = None if roles.counter in roles.channels else roles.counter
    channels = set(roles.channels)
    roles.spare = [column for column in numbers if column not in channels]
    return roles


def _use_as_time(chosen: Column, table: Table, roles: Roles) -> None:
    if chosen not in table.values:
        raise BlockError(f"{chosen} holds no numbers.", parameter="time_column")
    having = [stamp for stamp in roles.stamps if chosen in stamp.parts.values()]
    roles.stamps = having or [Stamp.of(chosen)]
    roles.channels = [column for column in roles.channels if column != chosen]
    roles.counter = None if roles.counter == chosen else roles.counter
    roles.warnings.clear()


def date_stamps(table: Table) -> list[Stamp]:
    """The dates and clock times, with those that are spread over several columns joined."""
    columns = [column for column in table.values if not column.is_aside]
    dated = [column for column in columns if column.kind == "date"]
    clocks = [column for column in columns if column.kind == "clock"]
    if clocks and not dated:  # the day may be a number, such as 20240305
        dated = [column for column in columns if _is_day_number(table, column)]
    parts = _joined_parts(table, dated[:1], clocks[:1], _named_parts(columns))
    others = [column for column in dated + clocks if column not in parts.values()]
    return [Stamp(parts)] * bool(parts) + [Stamp.of(column) for column in others]


def _named_parts(columns: Sequence[Column]) -> dict[str, Column]:
    """The first column that is named for each part of a date."""
    return {
        part: column
        for column in reversed(columns)
        for part, names in _DATE_PARTS.items()
        if column.kind in ("number", "month") and re.fullmatch(names, column.name, re.IGNORECASE)
    }


def _joined_parts(
    table: Table, date: list[Column], clock: list[Column], named: dict[str, Column]
) -> dict[str, Column]:
    """A date or a year, and the finer parts that tell apart the rows which share it."""
    if date:
        has_time = date[0].kind == "date" and np.any(_looked_at(table, date[0]) % DAY)
        parts, finer = {"date": date[0]}, [] if has_time else ["hour", "minute", "second"]
    elif "year" in named and _are_years(_looked_at(table, named["year"])):
        parts, finer = {"year": named["year"]}, ["month", "day", "hour", "minute", "second"]
        if "quarter" in named and "month" not in named:
            parts["month" if named["quarter"].kind == "month" else "quarter"] = named["quarter"]
    else:
        return {}
    if not _rises(_looked_at(table, next(iter(parts.values())))):
        parts |= {part: named[part] for part in itertools.takewhile(named.__contains__, finer)}
    if clock and finer and parts.keys() & {"date", "day"} and "hour" not in parts:
        parts["clock"] = clock[0]
    finest = _looked_at(table, list(parts.values())[-1])
    if "millisecond" in named and not (_rises(finest) or np.any(finest % 1)):
        is_part = (_looked_at(table, named["millisecond"]) < 1000).all()
        parts |= {"millisecond": named["millisecond"]} if is_part else {}
    return parts


def _is_day_number(table: Table, column: Column) -> bool:
    if column.kind != "number" or column.name.lower() not in ("date", "datum"):
        return False
    return not np.any((values := _looked_at(table, column)) % 1) and _never_falls(values)


def _are_years(values: NDArray[Any]) -> bool:
    return bool(len(values) and values.min() >= 1 and values.max() < 3000 and _never_falls(values))


def _looked_at(table: Table, column: Column) -> NDArray[Any]:
    values = table.values[column][:_LOOKED_AT]
    return np.asarray(values[np.isfinite(values)])


def _rises(values: NDArray[Any]) -> bool:
    return len(values) > 1 and bool((np.diff(values) > 0).all())


def _never_falls(values: NDArray[Any]) -> bool:
    """It may run backwards throughout, as a list with the newest first does."""
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _role(table: Table, column: Column, warnings: list[str]) -> str:
    """`time`, `counter` or `channel`, by a column's name and the steps of its values."""
    name, is_first = column.name, column is next(iter(table.values))
    if headings.is_time(name):
        return "time"
    could_count = all(headings.COUNTER.fullmatch(word) for word in (name, column.unit or name))
    could_count |= is_first and table.has_counter
    could_time = bool(headings.MAYBE_TIME.fullmatch(name))
    is_narrow = len(table.columns) <= _WIDEST
    if not (could_count or could_time or (is_narrow and (is_first or not name))):
        return "channel"
    steps = _Steps(_looked_at(table, column))
    if could_count and steps.count_rows(is_first):
        return "counter"
    if (could_time or not name) and steps.are_unix_times:
        return "time"
    if _is_day_number(table, column):
        return "time"
    if headings.seconds_in(column.unit) and (could_time or is_first) and steps.advance:
        return "time"
    if could_time and len(name) > 2 and steps.advance and (steps.are_even or steps.count >= 3):
        return "time"
    if could_time and steps.rise and (steps.are_even or steps.count >= 3):
        return "counter" if steps.are_ones and name.lower() in ("t", "x") else "time"
    if is_first and steps.count >= 2:
        return _role_of_first(table, column, steps, warnings)
    return "channel"


def _role_of_first(table: Table, column: Column, steps: "_Steps", warnings: list[str]) -> str:
    """Where the name says nothing, a first column that rises is probably not a channel."""
    is_regular = steps.are_even or ((steps.rise or steps.are_ones) and steps.count >= 7)
    if column.name or not is_regular:
        if steps.are_even:
            warnings.append(f"{column} rises evenly. If it is time, name it in `time_column`.")
        return "channel"
    if column.rate and abs(np.median(steps.steps) * column.rate - 1) < 0.02:
        return "time"  # as the heading's rate confirms
    # Spreadsheets and pandas number the rows under an empty heading.
    if not (steps.are_ones and any(other.name for other in table.columns)):
        warnings.append(f"{column} rises, and is not taken for a channel. `time_column` decides.")
    return "counter" if steps.are_ones else "time"


class _Steps:
    """How the values of a column change from row to row."""

    def __init__(self, values: NDArray[Any]):
        self.values, self.steps = values, np.diff(values)
        self.count = len(self.steps)
        self.are_whole = not np.any(values % 1)
        self.rise = _rises(values)
        self.are_even = self.rise and even_rate(values) is not None
        self.are_ones = self.are_whole and self._share(self.steps == 1) >= _MOSTLY
        # Stamps may repeat, or be out of order here and there, but they get further and further.
        gets_further = self._share(self.steps >= 0) > 0.9 and values[-1] > values[0]
        self.advance = self.rise or (gets_further and self.count >= 7)

    def _share(self, which: NDArray[Any]) -> float:
        return np.count_nonzero(which) / max(self.count, 1)

    @property
    def are_unix_times(self) -> bool:
        values = self.values
        return self.advance and unix_unit(values[0]) is not None and values[-1] < 1.5 * values[0]

    def count_rows(self, is_first: bool) -> bool:
        """A counter may wrap round, and one that counts packets stays the same within each."""
        ones, stays = self._share(self.steps == 1), self._share(self.steps == 0)
        counts_packets = ones > 0.05 and ones + stays > 0.9
        leads = is_first and (self.rise or not self.count)
        return self.are_whole and (self.are_ones or self.are_even or counts_packets or leads)


def describe_roles(roles: Roles, used: Sequence[Column]) -> dict[str, str]:
    """For people: the columns of numbers that were neither read nor used for the clock."""
    others = [column for stamp in roles.stamps for column in stamp.parts.values()] + roles.spare
    titles = {column.heading for column in used if column.heading}
    names = {c.heading or str(c): None for c in others if c not in used and c.heading not in titles}
    return {"not channels": ", ".join(names)} if names else {}
