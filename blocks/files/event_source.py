from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import END, Block, Event, Events, InputPath, Outlet, Param, state

from .formats import WITH_EVENTS, format_of

_BEAT_LABELS = tuple("NLRBAaJSVrFejnE/fQ?")


class Annotation(Event):
    label: str


class EventSource(Block, examples=[{"path": "example.csv"}]):
    """Read events: WFDB annotations (.atr), or a CSV file with a column called `time`."""

    path: Annotated[InputPath, Param("The annotations", suffixes=WITH_EVENTS)]
    labels: Annotated[
        tuple[str, ...], Param("Keep only these; [beats] stands for WFDB's beat labels")
    ] = ()

    records: NDArray[Any] = state()

    def setup(self, events: Outlet) -> None:
        times, labels, events.rate = format_of(self.path, WITH_EVENTS).read_events(self.path)
        records = np.zeros(len(times), events.dtype)
        records["time"], records["label"] = times, labels
        records["start"] = np.rint(times * (events.rate or 1))
        if self.labels:
            wanted = self.labels + _BEAT_LABELS * ("beats" in self.labels)
            records = records[np.isin(records["label"], wanted)]
        self.records = records[np.argsort(records["time"], kind="stable")]

    def work(self, events: Events[Annotation]) -> int:
        events.add(self.records)
        return END
