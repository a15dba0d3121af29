"""Events and numbers as text."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Event,
    In,
    Inlet,
    Number,
    Panel,
    Param,
    PlotSink,
    Signal,
    Table,
    Vector,
    kernel,
    state,
)
from corrflow.runtime.arrays import read_only
from corrflow.runtime.plotting.panels import event_table
from corrflow.runtime.simd import (
    LANES,
    lane_numbers,
    largest,
    load,
    maximum,
    minimum,
    total,
    where,
    zeros,
)

from .common import Overlay, drawable, with_unit


class EventTable(PlotSink, examples=[{}, {"rows": 3, "keep": "last"}]):
    """Some events, with all their fields. A file sink saves every one.

    >>> events = np.rec.fromarrays([[80, 170], [0.8, 1.7]], names="start,time")
    >>> _ = EventTable(path="events.png")(events, rate=100)
    """

    rows: Annotated[int, Param("Number of events to show", ge=1, le=200)] = 10
    keep: Annotated[
        Literal["first", "last"], Param("Whether the first or the last events are shown")
    ] = "first"

    kept: NDArray[Any] = state()
    count: int = state(0)
    signal: Signal = state()

    def setup(self, events: Inlet) -> None:
        self.kept, self.signal = np.empty(0, events.dtype), events.signal

    def work(self, events: In[Event]) -> None:
        shown = slice(self.rows) if self.keep == "first" else slice(-self.rows, None)
        self.kept = np.concatenate([self.kept, events[shown]])[shown]
        self.count += len(events)

    def panel(self) -> Panel:
        part = f"the {self.keep} {self.rows} of " * (self.count > self.rows)
        heading = f"{self.heading}: {part}{self.count:,} event{'s' * (self.count != 1)}"
        return Panel(heading, [event_table(self.signal, self.kept)])


@kernel
def _moments(rows: NDArray[Any]) -> NDArray[Any]:
    """Each row's sum, energy, least and greatest value, in one pass."""
    moments = np.empty((4, len(rows)))
    for k in range(len(rows)):
        row = rows[k]
        sums = squares = zeros(row)
        low = high = zeros(row) + row[0]
        for n in range(0, len(row), LANES):
            values = load(row, n)
            sums, squares = sums + values, squares + values * values
            values = where(lane_numbers(row) < len(row) - n, values, row[0])
            low, high = minimum(low, values), maximum(high, values)
        moments[0, k], moments[1, k] = total(sums), total(squares)
        has_nan = np.isnan(moments[1, k])
        moments[2, k] = np.nan if has_nan else -largest(-low)
        moments[3, k] = np.nan if has_nan else largest(high)
    return moments


class _Statistics:
    def __init__(self) -> None:
        self.count = 0
        self.latest: Any = None
        self.total: Any = 0.0
        self.energy: Any = 0.0
        self.low: Any = np.inf
        self.high: Any = -np.inf

    def add(self, items: NDArray[Any]) -> None:
        values = np.ascontiguousarray(items.T, np.result_type(items, float))
        sizes = abs(values) if values.dtype.kind == "c" else values
        self.count, self.latest = self.count + len(items), values[:, -1].copy()
        sums, energy, low, high = _moments(read_only(sizes))
        self.total = self.total + (sums if sizes is values else values.sum(axis=1))
        self.energy = self.energy + energy
        self.low, self.high = np.minimum(self.low, low), np.maximum(self.high, high)

    def rows(self) -> list[tuple[Any, ...]]:
        if not self.count:
            return []
        mean, rms = self.total / self.count, np.sqrt(self.energy / self.count)
        columns = self.latest, mean, rms, self.low, self.high
        return list(zip(*(column.tolist() for column in columns), strict=True))


class NumberDisplay(Overlay):
    """Each channel's latest value, with its mean, rms and extremes (if complex, of magnitude).

    >>> _ = NumberDisplay(path="levels.png")([1, 2, 6])
    """

    def setup(self, x: Inlet, second: Inlet | None, third: Inlet | None) -> None:
        for inlet in drawable(x, second, third):
            self.watch(inlet, _Statistics())

    def work(
        self,
        x: In[Vector[Number]],
        second: In[Vector[Number]] | None,
        third: In[Vector[Number]] | None,
    ) -> None:
        self.take(x, second, third)

    def panel(self) -> Panel:
        kept = {port: feed.so_far() for port, feed in self.feeds.items()}
        rows = [
            (with_unit(label or port, feed.signal.unit), *row)
            for port, feed in self.feeds.items()
            for label, row in zip(self.channel_labels(port), kept[port].rows(), strict=False)
        ]
        columns = ["signal", "latest", "mean", "rms", "least", "greatest"]
        if all(statistics.count == 1 for statistics in kept.values()):
            columns, rows = ["signal", "value"], [row[:2] for row in rows]
        return Panel(self.heading, [Table(columns, rows)])
