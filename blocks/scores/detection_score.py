import collections
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, Block, BlockError, Event, In, Inlet, Param, kernel, state


class DetectionScore(Block, score="highest f1"):
    """Count hits, misses and false alarms. A detection can account for one true event only.

    F1 = 2·hits / (2·hits + misses + false alarms). True events before or after the signal that was
    searched are left out, so an excerpt can be scored against the whole recording's annotations.
    """

    tolerance: Annotated[
        float | Auto, Param("How far off a hit may be; `auto` is two samples", unit="s", ge=0)
    ] = "auto"

    reach: float = state()
    searched: tuple[float, float] = state()
    waiting: dict[str, NDArray[np.float64]] = state({})
    """The times that are not paired or passed yet."""
    counts: collections.Counter[str] = state(collections.Counter())
    latest: dict[str, float] = state({})

    def setup(self, detections: Inlet, truth: Inlet) -> None:
        if "channel" in (detections.dtype.names or ()):
            raise BlockError("scores one channel at a time. Pick one with the source's `channel`.")
        period = detections.signal.period
        self.reach = (2 * period if self.tolerance == "auto" else self.tolerance) + 1e-6 * period
        self.searched = detections.signal.searched or (-np.inf, np.inf)

    def work(self, detections: In[Event], truth: In[Event]) -> None:
        first, last = self.searched
        inside = (truth["time"] >= first - self.reach) & (truth["time"] <= last + self.reach)
        if not inside.all():
            self.context.warn(f"true events outside {first:g}..{last:g}, the signal, are left out.")
        self._queue("detections", detections["time"])
        self._queue("truth", truth["time"][inside])
        hits, *done = _pair(self.waiting["detections"], self.waiting["truth"], self.reach)
        self.counts["hits"] += hits
        for name, count in zip(self.waiting, done, strict=True):
            self.waiting[name] = self.waiting[name][count:]

    def _queue(self, name: str, times: NDArray[Any]) -> None:
        if len(times) or name not in self.waiting:
            ordered = np.append(self.latest.get(name, -np.inf), times)
            if (ordered[1:] < ordered[:-1]).any():
                raise BlockError(f"the events at '{name}' are not in order of time.")
            self.latest[name] = ordered[-1]
            self.counts[name] += len(times)
            self.waiting[name] = np.append(self.waiting.get(name, ()), ordered[1:])

    def report(self) -> dict[str, Any]:
        hits, found, true = self.counts["hits"], self.counts["detections"], self.counts["truth"]
        f1 = 2 * hits / (found + true) if found + true else 1.0
        return {"hits": hits, "misses": true - hits, "false_alarms": found - hits, "f1": f1}


@kernel
def _pair(found: NDArray[Any], true: NDArray[Any], reach: float) -> tuple[int, int, int]:
    """The hits, and how many of each are settled. Pairing the earliest gives the most pairs."""
    hits = detection = event = 0
    while detection < len(found) and event < len(true):
        lead = true[event] - found[detection]
        hits += abs(lead) <= reach
        detection += not lead < -reach
        event += not lead > reach
    return hits, detection, event
