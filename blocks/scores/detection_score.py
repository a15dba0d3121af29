from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, Block, Event, Events, In, Inlet, Outlet, Param, kernel, state

from ..common.events import TimeOrder, require_one_channel

_COMPARED = 200
"""The first events of each input, among which a constant offset is looked for."""
_POOR, _GOOD = 0.25, 0.6
"""An offset is the cause if F1 is below the first as it stands, and above the second without it."""
_FEWEST_HITS = 3
"""Any two lists of events share an offset or two by chance."""


class _Queue:
    """The events of one input that are neither paired nor passed yet."""

    def __init__(self, inlet: Inlet, unpaired: Outlet | None):
        self.order = TimeOrder(inlet.name)
        self.count = 0
        self.times = np.empty(0)
        self.first = np.empty(0)
        """The times of the first events, also those that are not counted."""
        self.records: NDArray[Any] | None = None
        if unpaired:
            unpaired.dtype, self.records = inlet.dtype, np.empty(0, inlet.dtype)

    def add(self, events: NDArray[Any], earliest: float, latest: float) -> bool:
        """Queue the events between two times. Returns whether there were any others."""
        times = self.order.times(events)
        self.first = np.append(self.first, times[: _COMPARED - len(self.first)])
        inside = slice(times.searchsorted(earliest), times.searchsorted(latest, "right"))
        self.times = np.append(self.times, times[inside])
        self.count += len(times[inside])
        if self.records is not None:
            self.records = np.append(self.records, events[inside])
        return len(times[inside]) < len(times)

    def settle(self, hit: NDArray[np.bool_], unpaired: Events[Event] | None) -> None:
        """Drop the first events, one for each verdict, and pass on those that are no hit."""
        self.times = self.times[len(hit) :]
        if self.records is not None and unpaired is not None:
            unpaired.add(self.records[: len(hit)][~hit])
            self.records = self.records[len(hit) :]


def _rates(hits: int, misses: int, false_alarms: int) -> dict[str, Any]:
    true, found = hits + misses, hits + false_alarms
    return {
        "hits": hits,
        "misses": misses,
        "false_alarms": false_alarms,
        "sensitivity": hits / true if true else 1.0,
        "precision": hits / found if found else 1.0,
        "f1": 2 * hits / (found + true) if found + true else 1.0,
    }


def _pooled(reports: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return _rates(*(sum(r[count] for r in reports) for count in ("hits", "misses", "false_alarms")))


class DetectionScore(Block, score="highest f1", pooled=_pooled):
    """Count hits, misses and false alarms. A detection can account for one true event only.

    Sensitivity is the share of true events that are hit, precision the share of detections that
    hit, and F1 = 2·hits / (2·hits + misses + false alarms). The optional outputs `missed` and
    `false` have the true events and the detections that found no partner.

    True events before or after the signal that was searched are left out, so an excerpt can be
    scored against the whole recording's annotations. If the score is poor only because the
    detections are early or late by a constant time, it warns and reports that `offset`.

    >>> found = np.rec.fromarrays([[10, 52, 70]] * 2, names="start,time")
    >>> true = np.rec.fromarrays([[10, 50]] * 2, names="start,time")
    >>> DetectionScore()(found, true)["f1"]
    0.8
    >>> DetectionScore()(found, true, outputs=["false"])["start"]
    array([70])
    """

    tolerance: Annotated[
        float | Auto,
        Param(
            "Greatest distance of a hit from its true event; `auto` is two samples", unit="s", ge=0
        ),
    ] = "auto"

    reach: float = state()
    searched: tuple[float, float] = state()
    found: _Queue = state()
    true: _Queue = state()
    hits: int = state(0)
    offset: float | None = state(None)

    def setup(
        self, detections: Inlet, truth: Inlet, missed: Outlet | None, false: Outlet | None
    ) -> None:
        require_one_channel(detections)
        period = detections.signal.period
        self.reach = (2 * period if self.tolerance == "auto" else self.tolerance) + 1e-6 * period
        self.searched = detections.signal.searched or (-np.inf, np.inf)
        self.found, self.true = _Queue(detections, false), _Queue(truth, missed)

    def work(
        self,
        detections: In[Event],
        truth: In[Event],
        missed: Events[Event] | None,
        false: Events[Event] | None,
    ) -> None:
        self.found.add(detections, -np.inf, np.inf)
        first, last = self.searched
        if self.true.add(truth, first - self.reach, last + self.reach):
            self.context.warn(f"true events outside {first:g}..{last:g}, the signal, are left out.")
        found_hit, true_hit = _pair(self.found.times, self.true.times, self.reach)
        self.hits += int(np.count_nonzero(found_hit))
        self.found.settle(found_hit, false)
        self.true.settle(true_hit, missed)

    def finish(self, missed: Events[Event] | None, false: Events[Event] | None) -> None:
        for queue, unpaired in (self.found, false), (self.true, missed):
            queue.settle(np.zeros(len(queue.times), bool), unpaired)
        if self.hits < _POOR * (self.found.count + self.true.count) / 2 or not self.hits:
            self.offset = _constant_offset(self.found.first, self.true.first, self.reach)
        if self.offset is not None:
            self.context.warn(
                f"the score is poor only because the detections come {abs(self.offset):.4g} s "
                f"{'after' if self.offset > 0 else 'before'} the true events. Mark the same point "
                "of each pulse in both, check their clocks, or raise `tolerance`."
            )

    def report(self) -> dict[str, Any]:
        results = _rates(self.hits, self.true.count - self.hits, self.found.count - self.hits)
        return results if self.offset is None else results | {"offset": self.offset}


@kernel
def _pair(found: NDArray[Any], true: NDArray[Any], reach: float) -> tuple[Any, Any]:
    """For the events of each list that are settled, whether they are hits.

    Pairing the earliest gives the most pairs.
    """
    found_hit, true_hit = np.empty(len(found), np.bool_), np.empty(len(true), np.bool_)
    detection = event = 0
    while detection < len(found) and event < len(true):
        lead = true[event] - found[detection]
        found_hit[detection] = true_hit[event] = abs(lead) <= reach
        detection += not lead < -reach
        event += not lead > reach
    return found_hit[:detection], true_hit[:event]


def _constant_offset(found: NDArray[Any], true: NDArray[Any], reach: float) -> float | None:
    """The time by which the detections lag the true events, if one such time pairs most of them."""
    lags = np.sort(np.subtract.outer(found, true), axis=None)
    if not len(lags):
        return None
    support = lags.searchsorted(lags + 2 * reach, "right") - np.arange(len(lags))
    # Regular events also pair a whole period further off, so take the least of the good lags.
    good = np.flatnonzero(support >= 0.9 * support.max())
    nearest = good[abs(lags[good]).argmin()]
    offset = float(np.median(lags[nearest : nearest + support[nearest]]))
    hits = np.count_nonzero(_pair(found - offset, true, reach)[0])
    explains = hits >= max(_GOOD * (len(found) + len(true)) / 2, _FEWEST_HITS)
    return offset if explains and abs(offset) > reach else None
