import collections
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import Auto, Block, BlockError, Event, In, Inlet, Param, state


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
    found: collections.deque[float] = state(collections.deque())
    true: collections.deque[float] = state(collections.deque())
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
        for name, events, waiting in (
            ("detections", detections, self.found),
            ("truth", truth[inside], self.true),
        ):
            times = np.append(self.latest.get(name, -np.inf), events["time"])
            if (times[1:] < times[:-1]).any():
                raise BlockError(f"the events at '{name}' are not in order of time.")
            self.latest[name] = times[-1]
            self.counts[name] += len(events)
            waiting.extend(times[1:].tolist())
        # Pairing the earliest of each gives the most pairs.
        while self.found and self.true:
            lead = self.true[0] - self.found[0]
            self.counts["hits"] += abs(lead) <= self.reach
            if lead >= -self.reach:
                self.found.popleft()
            if lead <= self.reach:
                self.true.popleft()

    def report(self) -> dict[str, Any]:
        hits, found, true = self.counts["hits"], self.counts["detections"], self.counts["truth"]
        f1 = 2 * hits / (found + true) if found + true else 1.0
        return {"hits": hits, "misses": true - hits, "false_alarms": found - hits, "f1": f1}
