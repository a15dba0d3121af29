from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, Event, Events, In, Inlet, Outlet, Param, kernel, state

from ..common.events import TimeOrder, joined, require_one_channel
from .variability import Variability

_NEIGHBOURS = 10
"""Intervals on each side that set the local median: they outnumber a run of wrong beats."""
_CONTEXT = _NEIGHBOURS + 1
"""Intervals on each side that a verdict depends on, as it also looks at the adjacent verdicts."""
_FEWEST_NORMAL = 0.5
"""With a smaller share of normal intervals there is no rhythm for the others to depart from."""


class Interval(Event):
    interval: float
    per_minute: float
    normal: bool


class EventIntervals(Block, examples=[{}, {"tolerance": None}]):
    """Measure the time from each event to the next: the rate, and how much it varies.

    Each output event lies at the end of its `interval`, with the rate `per_minute` and whether
    it is `normal`. The optional output `normal` has only those that are.

    A missed, extra or premature event would dominate the variability. So an interval is not normal
    if it is over `tolerance` from the median of the 21 around it, or lies next to one that is too
    short. That verdict comes 11 events late. A premature beat within the tolerance passes.

    The report has the `mean_interval`, `per_minute` (60 over that), the standard deviation
    `sdnn_ms`, the rms of successive differences `rmssd_ms`, and the percentage `pnn50` of those
    differences that exceed 50 ms. It covers the normal intervals. If under half are normal, as in
    fibrillation or for random spikes, `regular` is false and it covers them all. On arrays,
    `outputs=[]` returns the report.

    >>> times = np.array([0, 0.8, 1.7, 2.5, 4.2, 5.0, 5.9])  # the beat at 3.4 s is missing
    >>> beats = np.rec.fromarrays([(100 * times).astype(int), times], names="start,time")
    >>> EventIntervals()(beats)["normal"]
    array([ True,  True,  True, False,  True,  True])
    >>> round(EventIntervals()(beats, outputs=[])["rmssd_ms"])
    100
    """

    tolerance: Annotated[
        float | None,
        Param(
            "How far a normal interval may be from the local median, as a share of that; "
            "with none, all are normal",
            gt=0,
        ),
    ] = 0.2

    order: TimeOrder = state()
    recent: NDArray[Any] = state()
    """The intervals that await a verdict, after the context that precedes them."""
    of_normal: Variability = state()
    of_all: Variability = state()

    def setup(self, events: Inlet, intervals: Outlet) -> None:
        require_one_channel(events)
        self.order = TimeOrder(events.name)
        self.of_normal, self.of_all = Variability(), Variability()
        self.recent = _absent(intervals.dtype)

    def work(
        self, events: In[Event], intervals: Events[Interval], normal: Events[Interval] | None
    ) -> None:
        previous = self.order.latest
        times = self.order.times(events)
        new = np.zeros(len(events), intervals.dtype)
        new["start"], new["time"] = events["start"], times
        new["interval"] = times - np.append(previous, times[:-1])
        self._judge(new[1:] if previous == -np.inf else new, intervals, normal)

    def finish(self, intervals: Events[Interval], normal: Events[Interval] | None) -> None:
        self._judge(_absent(intervals.dtype), intervals, normal)

    def _judge(
        self, new: NDArray[Any], intervals: Events[Interval], normal: Events[Interval] | None
    ) -> None:
        """Give out the intervals that now have their full context."""
        known = joined(self.recent, new)
        self.recent = known[-2 * _CONTEXT :].copy()
        ready = known[_CONTEXT:-_CONTEXT]
        if not len(ready):
            return
        lengths = known["interval"].copy()
        is_normal = np.ones(len(ready), bool)
        if self.tolerance is not None:
            _mark_normal(lengths, self.tolerance, is_normal)
        lengths = lengths[_CONTEXT:-_CONTEXT]
        with np.errstate(divide="ignore"):  # two events may share a time
            ready["normal"], ready["per_minute"] = is_normal, 60 / lengths
        self.of_all.add(lengths)
        self.of_normal.add(np.where(is_normal, lengths, np.nan))
        intervals.add(ready)
        if normal is not None:
            normal.add(ready.compress(is_normal))

    def report(self) -> dict[str, Any]:
        regular = self.of_normal.count >= _FEWEST_NORMAL * self.of_all.count
        return (self.of_normal if regular else self.of_all).report() | {"regular": regular}


def _absent(dtype: np.dtype[Any]) -> NDArray[Any]:
    """The context beyond either end of the events."""
    records = np.zeros(_CONTEXT, dtype)
    records["interval"] = np.nan
    return records


@kernel
def _mark_normal(intervals: NDArray[Any], tolerance: float, is_normal: NDArray[np.bool_]) -> None:
    """The verdict on all intervals but the context at each end, where NaN stands for none.

    An interval is too long or short for the lower median of those around it if it is so for most
    of them. Counting that needs no sorting.
    """
    short, long = np.empty(len(is_normal) + 2, np.bool_), np.empty(len(is_normal) + 2, np.bool_)
    for n in range(len(short)):
        own, present, above, below = intervals[n + _NEIGHBOURS], 0, 0, 0
        for k in range(2 * _NEIGHBOURS + 1):
            other = intervals[np.uint64(n + k)]  # unsigned, so no test for a negative index
            present += other >= 0
            above += own - other > tolerance * other
            below += other - own > tolerance * other
        long[n], short[n] = 2 * above >= present, 2 * below > present
    for n in range(len(is_normal)):
        # Either end of a short interval may be the event that does not belong.
        is_normal[n] = not (long[n + 1] or short[n] or short[n + 1] or short[n + 2])
