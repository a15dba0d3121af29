from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Block,
    BlockError,
    Event,
    Events,
    In,
    Inlet,
    Outlet,
    Param,
    Signal,
    state,
)

from ..common.events import TimeOrder, joined


class Merged(Event):
    input: int


class MergeEvents(Block, examples=[{}, {"min_gap": 0.002}]):
    """Join up to four streams of events into one, in order of time.

    The result has the fields of all inputs, and `input`: 0 for an event from `a`, 1 from `b`, and
    so on. A field that an event lacks is NaN, 0 or empty text. `start` counts the samples of `a`.

    An event leaves once every input has given a later one. So while one input is silent, the
    events of the others wait in memory.

    >>> a = np.rec.fromarrays([[1, 5], [0.1, 0.5]], names="start,time")
    >>> b = np.rec.fromarrays([[3], [0.3], [7.0]], names="start,time,height")
    >>> MergeEvents()(a, b).tolist()
    [(1, 0.1, nan, 0), (3, 0.3, 7.0, 1), (5, 0.5, nan, 0)]
    """

    min_gap: Annotated[
        float | None,
        Param(
            "Drop an event that starts within this time of the end of one from another input, as "
            "when two detectors find the same pulse; by default keep all",
            unit="s",
            ge=0,
        ),
    ] = None

    signals: dict[str, Signal] = state({})
    orders: dict[str, TimeOrder] = state({})
    waiting: dict[str, list[NDArray[Any]]] = state({})
    """For each input, the batches of events that an event of another might still precede."""
    released: float = state(-np.inf)
    """All events before this time have left."""
    ends: dict[str, float] = state({})
    """For each input, the latest time that its released events reach."""

    def setup(self, a: Inlet, b: Inlet, c: Inlet | None, d: Inlet | None, merged: Outlet) -> None:
        inlets = list(filter(None, (a, b, c, d)))
        for inlet in inlets:
            self.signals[inlet.name] = inlet.signal
            self.orders[inlet.name] = TimeOrder(inlet.name)
            self.waiting[inlet.name] = [np.empty(0, inlet.dtype)]
        merged.dtype = _all_fields(inlets)

    def work(
        self,
        a: In[Event],
        b: In[Event],
        c: In[Event] | None,
        d: In[Event] | None,
        merged: Events[Merged],
    ) -> None:
        for name, events in zip("abcd", (a, b, c, d), strict=True):
            if events is not None and len(events):
                self.orders[name].times(events)
                self.waiting[name].append(joined(events))
        self._release(min(order.latest for order in self.orders.values()), merged)

    def finish(self, merged: Events[Merged]) -> None:
        self._release(np.inf, merged)

    def _release(self, until: float, merged: Events[Merged]) -> None:
        if until <= self.released:
            return
        self.released, ready = until, {}
        for name, batches in self.waiting.items():
            events = joined(*batches)
            count = events["time"].searchsorted(until)
            ready[name], self.waiting[name] = events[:count], [events[count:]]
        records = np.zeros(sum(map(len, ready.values())), merged.dtype)
        first = 0
        for name, events in ready.items():
            self._convert(name, events, records[first : first + len(events)])
            first += len(events)
        records = records.take(records["time"].argsort(kind="stable"))
        merged.add(records if self.min_gap is None else self._distinct(records, self.min_gap))

    def _distinct(self, events: NDArray[Any], gap: float) -> NDArray[Any]:
        """The events that do not follow one of another input too closely."""
        lasting = "duration" in (events.dtype.names or ())
        ends = events["time"] + (np.nan_to_num(events["duration"]) if lasting else 0)
        repeated = np.zeros(len(events), bool)
        for name in self.waiting:
            own = events["input"] == "abcd".index(name)
            reach = np.append(self.ends.get(name, -np.inf), np.where(own, ends, -np.inf))
            reach = np.maximum.accumulate(reach)
            repeated |= ~own & (events["time"] <= reach[:-1] + gap)
            self.ends[name] = reach[-1]
        return events.compress(~repeated)

    def _convert(self, port: str, events: NDArray[Any], records: NDArray[Any]) -> None:
        """Copy the events of one input into records that have every field."""
        for field in records.dtype.names or ():
            if field in (events.dtype.names or ()):
                records[field] = events[field]
            elif records.dtype[field].kind in "fc":
                records[field] = np.nan
        records["input"] = "abcd".index(port)
        own, clock = self.signals[port], self.signals["a"]
        if (own.start, own.period) != (clock.start, clock.period):
            records["start"] = np.rint((events["time"] - clock.start) / clock.period)


def _all_fields(inlets: list[Inlet]) -> np.dtype[Any]:
    """The type of a record that has the fields of every input."""
    fields: dict[str, np.dtype[Any]] = {"start": np.dtype(np.int64), "time": np.dtype(np.float64)}
    for inlet in inlets:
        for name in inlet.dtype.names or ():
            own = inlet.dtype[name]
            if (fields.setdefault(name, own).kind == "U") != (own.kind == "U"):
                raise BlockError(
                    f"the field '{name}' is text at one input and a number at another."
                )
            fields[name] = np.promote_types(fields[name], own)
    return np.dtype(list((fields | {"input": np.dtype(np.int64)}).items()))
