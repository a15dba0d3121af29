from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import END, BlockError, Event, Events, InputPath, Outlet, Param, Span, state

from .formats import files_of, read_events
from .options import EventOptions

_BEAT_LABELS = tuple("NLRBAaJSVrFejnE/fQ?")
_LONGEST_LABEL = 1024


class Annotation(Event):
    label: str
    duration: float


class EventSource(EventOptions, examples=[{"path": "example.csv"}]):
    """Read annotations as events: WFDB (.atr), EDF, BDF, SigMF, NPY, or a table with times.

    Each has its `time`, `label` and `duration` (in seconds; 0 where the file gives none). A
    file with notes beside its labels, such as WFDB's rhythms, also gives `note`.

    >>> np.savetxt("marks.csv", [0.5, 1.25], header="time", comments="")
    >>> EventSource(path="marks.csv", rate=100)()["start"]
    array([ 50, 125])
    """

    path: Annotated[InputPath, Param("File of annotations to read")]
    labels: Annotated[
        tuple[str, ...],
        Param("Labels of the events to keep; [beats] stands for WFDB's beat labels"),
    ] = ()
    span: Annotated[
        Span | None, Param("Keep only the events that start in this time", unit="s")
    ] = None
    rate: Annotated[
        float | None, Param("The signal's sample rate, for a file that has none", unit="Hz", gt=0)
    ] = None

    records: NDArray[Any] = state()

    def setup(self, events: Outlet) -> None:
        found = read_events(self.path, self)
        self.context.reads(*files_of(self.path))
        for warning in found.warnings:
            self.context.warn(warning)
        if not np.isfinite(found.times).all():
            raise BlockError(f"{self.path.name} has a time that is not finite.", parameter="path")
        texts = {"label": found.labels} | ({"note": found.notes} if any(found.notes) else {})
        fields = {name: kind for name, kind, *_ in events.dtype.descr}
        fields |= {name: self._text_type(values) for name, values in texts.items()}
        events.dtype = np.dtype(list(fields.items()))
        events.rate, events.calendar = found.rate or self.rate, found.calendar
        if found.in_samples and not self.rate:
            raise BlockError(f"is needed, as {self.path.name} counts samples.", parameter="rate")
        unit = (self.rate or 1) if found.in_samples else 1
        times = found.times / unit
        records = np.zeros(len(times), events.dtype)
        records["time"], records["duration"] = times, found.durations / unit
        records["start"] = np.rint(times * (events.rate or 1))
        for name, values in texts.items():
            records[name] = values
        if self.span:
            records = records[(self.span.start <= times) & (times < self.span.stop)]
        self.records = self._labelled(records[np.argsort(records["time"], kind="stable")])

    def _text_type(self, texts: Sequence[str]) -> str:
        if (width := max(map(len, texts), default=0)) > _LONGEST_LABEL:
            self.context.warn(f"labels are cut to {_LONGEST_LABEL} characters.")
        return f"U{min(max(width, 1), _LONGEST_LABEL)}"

    def _labelled(self, records: NDArray[Any]) -> NDArray[Any]:
        if not self.labels:
            return records
        # A bare list of times is a list of beats, if beats are what is asked for.
        wanted = self.labels + (*_BEAT_LABELS, "") * ("beats" in self.labels)
        is_kept = np.isin(records["label"], wanted)
        if "note" in (records.dtype.names or ()):
            is_kept |= np.isin(records["note"], self.labels)
        kept = records[is_kept]
        if len(records) and not len(kept):
            present = ", ".join(map(repr, np.unique(records["label"])[:20].tolist()))
            self.context.warn(f"none of `labels` is in {self.path.name}, which has {present}.")
        return kept

    def work(self, events: Events[Annotation]) -> int:
        events.add(self.records)
        return END
