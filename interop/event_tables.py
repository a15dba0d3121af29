"""Events as pandas tables, whose `time` is a date or a duration if the signal's index was."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Signal

from .timeline import Timeline


def as_table(events: NDArray[Any], signal: Signal, timeline: Timeline) -> Any:
    """A row for each event. The table keeps the sample rate in its `attrs`, for later blocks."""
    names = events.dtype.names or ()
    columns = {name: events[name] if events[name].ndim == 1 else [*events[name]] for name in names}
    table = pd.DataFrame(columns | {"time": timeline.labels_at(events["time"])})
    if signal.rate:
        table.attrs["rate"] = signal.rate
    return table


def as_events(table: Any, port: str, timeline: Timeline) -> Any:
    """A table's rows as events on a timeline. It needs only a column `time`."""
    if not isinstance(table, pd.DataFrame):
        return table
    if "time" not in table:
        raise BlockError(f"input '{port}' takes events, so its table needs a column 'time'.")
    times = timeline.seconds_of(table["time"])
    columns = {"start": np.rint((times - timeline.start) * (timeline.rate or 1)).astype(np.int64)}
    for name, column in table.items():
        is_number = column.dtype.kind in "biufc"
        columns[str(name)] = np.asarray(column, None if is_number else str)
    columns["time"] = times
    fields = [(name, column.dtype) for name, column in columns.items()]
    return np.asarray(np.rec.fromarrays(list(columns.values()), fields))


def timeline_of_events(tables: Mapping[str, Any], rate: float | None) -> Timeline:
    """The clock of a call that has only events: that of its first table with any."""
    timed = [t for t in tables.values() if isinstance(t, pd.DataFrame) and "time" in t]
    if not timed:
        return Timeline(pd.RangeIndex(0), rate)
    table = max(timed, key=lambda table: len(table) > 0)
    rate = rate or table.attrs.get("rate")
    before = float(table["start"].iloc[0] / rate) if rate and "start" in table and len(table) else 0
    return Timeline.through(pd.Index(table["time"]), before, rate)
