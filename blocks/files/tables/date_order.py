"""Whether dates such as 01/02/2024 have their day or their month first."""

import dataclasses
from collections.abc import Callable

import numpy as np

from corrflow.runtime import BlockError
from corrflow.runtime.block.calendar import DAY

from ..options import CommonOptions
from . import dates
from .clock import from_dates, rate_of, time_of_day
from .layout import Layout
from .table import Table


def in_likely_order(
    layout: Layout, options: CommonOptions, read: Callable[[Layout], Table]
) -> Table:
    """Read a table in the order that gives valid dates, or else even steps."""
    doubtful = [c for c in layout.columns if c.kind == "date" and dates.has_two_orders(c.example)]
    if not doubtful or options.date_order != "auto":
        return read(dataclasses.replace(layout, day_first=options.date_order != "month_first"))
    column = doubtful[0]
    orders = [first for first in (True, False) if dates.moment(column.example, first) is not None]
    tables = [read(dataclasses.replace(layout, day_first=first)) for first in orders]
    flaws = [np.count_nonzero(table.flaws[column]) for table in tables]
    if len(tables) == 1 or flaws[0] != flaws[1]:
        return tables[int(np.argmin(flaws))]
    is_known = (tables[0].flaws[column] == 0) & (tables[1].flaws[column] == 0)
    one, other = (table.values[column][is_known] for table in tables)
    if np.ptp(one - other) < 1:  # all on one day, which matters only to the calendar
        return dataclasses.replace(tables[0], knows_days=bool(one[0] == other[0]))
    clocks = (time_of_day(tables[0], c) for c in tables[0].values if c.kind == "clock")
    clock = 0 if np.any(one % DAY) else next(clocks, np.zeros(len(tables[0])))[is_known]
    are_even = [
        bool(rate_of(from_dates("", np.unique(values + clock), is_utc=False)))
        for values in (one, other)
    ]
    if are_even[0] == are_even[1]:
        raise BlockError(
            f"{column.example!r} in {layout.text.path.name} may begin with its day or its month. "
            "Choose `day_first` or `month_first`.",
            parameter="date_order",
        )
    return tables[are_even.index(True)]
