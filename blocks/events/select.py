from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, Event, Events, In, Inlet, Outlet, Param, Span, state

from ..common.events import require_field


class SelectEvents(
    Block, examples=[{"field": "start", "low": 100, "high": 3000}, {"span": "0.1..0.3"}]
):
    """Pass on the events that meet every condition given: on a field, the label or the time.

    The optional output `rejected` has all the others. To pick one value of a field, such as one
    `template`, give it as both `low` and `high`.

    >>> beats = np.rec.fromarrays([[1, 2, 3], [0.5, 1, 1.5], list("NVN")], names="start,time,label")
    >>> SelectEvents(labels=["N"], span="1..")(beats).tolist()
    [(3, 1.5, 'N')]
    """

    field: Annotated[
        str | None, Param("The field that `low` and `high` limit, such as amplitude or duration")
    ] = None
    low: Annotated[float | None, Param("Keep events whose field is at least this")] = None
    high: Annotated[float | None, Param("Keep events whose field is at most this")] = None
    labels: Annotated[
        tuple[str, ...], Param("Keep events that have one of these labels; by default any")
    ] = ()
    span: Annotated[Span, Param("Keep events that start in this time", unit="s")] = Span()

    kept: int = state(0)
    seen: int = state(0)

    def setup(self, events: Inlet, selected: Outlet, rejected: Outlet | None) -> None:
        limited = self.low is not None or self.high is not None
        if limited != bool(self.field):
            raise BlockError("goes with `low`, `high` or both.", parameter="field")
        if self.field:
            require_field(events, self.field, "field")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise BlockError("must not be above `high`.", parameter="low")
        if self.labels and "label" not in (events.dtype.names or ()):
            raise BlockError("these events have no labels.", parameter="labels")
        for outlet in filter(None, (selected, rejected)):
            outlet.dtype = events.dtype

    def work(
        self, events: In[Event], selected: Events[Event], rejected: Events[Event] | None
    ) -> None:
        wanted = self._meet_conditions(events)
        selected.add(events.compress(wanted))
        if rejected is not None:
            rejected.add(events.compress(~wanted))
        self.kept += int(np.count_nonzero(wanted))
        self.seen += len(events)

    def _meet_conditions(self, events: NDArray[Any]) -> NDArray[np.bool_]:
        wanted = np.ones(len(events), bool)
        if self.span != Span():
            wanted &= (events["time"] >= self.span.start) & (events["time"] < self.span.stop)
        if self.field and self.low is not None:
            wanted &= events[self.field] >= self.low
        if self.field and self.high is not None:
            wanted &= events[self.field] <= self.high
        if self.labels:
            wanted &= np.isin(events["label"], self.labels)
        return wanted

    def report(self) -> dict[str, Any]:
        return {"kept": self.kept, "left_out": self.seen - self.kept}
