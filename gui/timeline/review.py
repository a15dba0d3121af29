"""Lists of events under review: each event's status, the corrections, and their undoing."""

import enum
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PyQt6.QtCore import QObject, pyqtSignal
from PyQt6.QtGui import QUndoCommand, QUndoStack

from ..engine.messages import EventList


class Status(enum.IntEnum):
    DETECTED = 0
    FALSE_ALARM = 1
    MISSED = 2
    """A true event that was not detected. It is offered, and is in the list only if accepted."""
    ACCEPTED = 3
    REJECTED = 4
    MOVED = 5
    ADDED = 6

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


ERRORS = Status.FALSE_ALARM, Status.MISSED
FILTERS = {
    "All events": tuple(Status),
    "Errors": ERRORS,
    "Misses": (Status.MISSED,),
    "False alarms": (Status.FALSE_ALARM,),
    "Corrections": (Status.REJECTED, Status.MOVED, Status.ADDED),
}
STATUS = "status"
"""The name by which the rows are sorted on their status, like that of a field."""
_EARLIER = " (earlier run)"


class _State(NamedTuple):
    record: NDArray[Any]
    status: int


class Review(QObject):
    """One list. An event keeps its row: the misses follow the detections, and then those added."""

    changed = pyqtSignal()

    def __init__(self, source: EventList):
        super().__init__()
        self.source, self.history = source, QUndoStack(self)
        found = source.records
        missed = np.empty(0) if source.missed is None else source.missed["time"]
        self.records = np.concatenate([found, self._blank(missed)])
        self.status = np.full(len(self.records), Status.MISSED, np.int8)
        false = np.isin(found["time"], [] if source.false is None else source.false["time"])
        self.status[: len(found)] = np.where(false, Status.FALSE_ALARM, Status.DETECTED)
        self.verdict = self.status.copy()
        """Each event's first status, under which a filter still lists it after a correction."""

    @property
    def times(self) -> NDArray[Any]:
        return self.records["time"]

    def _blank(self, times: NDArray[Any]) -> NDArray[Any]:
        """Return events that have only their place. Their other numbers are unknown."""
        found, signal = self.source.records, self.source.signal
        records = np.zeros(len(times), found.dtype)
        for name in found.dtype.names or ():
            if found.dtype[name].base.kind in "fc":
                records[name] = 0 if name == "duration" else np.nan
        # A detector's `start` may lie a fixed number of samples ahead of its `time`.
        start, time = (found[0]["start"], found[0]["time"]) if len(found) else (0, signal.start)
        records["time"], records["start"] = times, start + np.rint((times - time) / signal.period)
        return records

    def on_grid(self, time: float) -> float:
        """Return the time of the nearest sample."""
        signal = self.source.signal
        if not signal.rate and self.source.clock.label != "Sample":
            return time
        return signal.start + round((time - signal.start) / signal.period) * signal.period

    def accept(self, row: int) -> None:
        is_new = self.verdict[row] in (Status.MISSED, Status.ADDED)
        is_moved = not is_new and self.times[row] != self.source.records[row]["time"]
        status = Status.ADDED if is_new else Status.MOVED if is_moved else Status.ACCEPTED
        self._change("Accept an event", row, self.records[row : row + 1].copy(), status)

    def reject(self, row: int) -> None:
        self._change("Reject an event", row, self.records[row : row + 1].copy(), Status.REJECTED)

    def move(self, row: int, time: float) -> None:
        record, time = self.records[row : row + 1].copy(), self.on_grid(time)
        record["start"] += round((time - self.times[row]) / self.source.signal.period)
        record["time"] = time
        is_new = self.verdict[row] in (Status.MISSED, Status.ADDED)
        self._change("Move an event", row, record, Status.ADDED if is_new else Status.MOVED)

    def add(self, time: float, channel: int) -> int:
        record = self._blank(np.array([self.on_grid(time)]))
        if "channel" in (record.dtype.names or ()):
            record["channel"] = channel
        self.history.push(
            _Correction("Add an event", self, len(self.records), None, _State(record, Status.ADDED))
        )
        return len(self.records) - 1

    def _change(self, label: str, row: int, record: NDArray[Any], status: Status) -> None:
        before = _State(self.records[row : row + 1].copy(), self.status[row])
        if status != before.status or record["time"] != before.record["time"]:
            self.history.push(_Correction(label, self, row, before, _State(record, status)))

    def put(self, row: int, state: _State | None) -> None:
        """Set a row, append it, or with None take the last one away."""
        if state is None:
            self.records, self.status = self.records[:row], self.status[:row]
            self.verdict = self.verdict[:row]
        elif row == len(self.records):
            self.records = np.append(self.records, state.record)
            self.status = np.append(self.status, np.int8(state.status))
            self.verdict = np.append(self.verdict, np.int8(state.status))
        else:
            self.records[row], self.status[row] = state.record[0], state.status
        self.changed.emit()

    def corrected(self) -> NDArray[Any]:
        """Return the list as it is to be saved, in order of time."""
        kept = self.records[~np.isin(self.status, (Status.MISSED, Status.REJECTED))]
        return kept[np.argsort(kept["time"], kind="stable")]

    def is_of(self, source: EventList) -> bool:
        """Whether a new run has found the very same events and errors."""
        old = self.source
        pairs = (
            (old.records, source.records),
            (old.missed, source.missed),
            (old.false, source.false),
        )
        return old.clock == source.clock and all(_bytes(a) == _bytes(b) for a, b in pairs)


def _bytes(records: NDArray[Any] | None) -> list[bytes]:
    """Field by field, as the padding between them holds anything."""
    return [] if records is None else [records[n].tobytes() for n in records.dtype.names or ()]


class _Correction(QUndoCommand):
    def __init__(self, label: str, review: Review, row: int, before: _State | None, after: _State):
        super().__init__(label)
        self.review, self.row, self.before, self.after = review, row, before, after

    def redo(self) -> None:
        self.review.put(self.row, self.after)

    def undo(self) -> None:
        self.review.put(self.row, self.before)


class Reviews(QObject):
    """A document's lists, the one under review, its order in the table, and the current event."""

    listed = pyqtSignal()
    """There are other lists, or another one is under review."""
    changed = pyqtSignal()
    """The rows or their contents have changed."""
    corrected = pyqtSignal()
    """A list has been corrected or saved."""
    picked = pyqtSignal(bool)
    """Another event is the current one. With True, the timeline is to go there."""

    def __init__(self) -> None:
        super().__init__()
        self.lists: dict[str, Review] = {}
        self.name = ""
        self.row: int | None = None
        self.filter, self.sorted_by, self.descending = "All events", "time", False
        self.rows: NDArray[Any] = np.empty(0, int)
        """Those of the list under review that pass the filter, in the table's order."""

    @property
    def active(self) -> Review | None:
        return self.lists.get(self.name)

    @property
    def time(self) -> float | None:
        """That of the current event."""
        return float(self.active.times[self.row]) if self.active and self.row is not None else None

    def unsaved(self) -> list[str]:
        return [name for name, review in self.lists.items() if not review.history.isClean()]

    def take(self, sources: Mapping[str, EventList], shown: list[str], *, whole: bool) -> None:
        """Take a run's lists. One with unsaved corrections stays, if need be under a new name.

        Until the lists are `whole`, one that has been corrected is not replaced.
        """
        before, active, lists = self.lists, self.active, {}
        for name, source in sources.items():
            old = before.get(name)
            is_corrected = old and old.history.count()
            if old and ((is_corrected and not whole) or old.source is source or old.is_of(source)):
                lists[name] = old
            else:
                lists[name] = Review(source)
                lists[name].changed.connect(self._arrange)
                for signal in lists[name].changed, lists[name].history.cleanChanged:
                    signal.connect(self.corrected)
        for name in self.unsaved():
            if (review := before[name]) not in lists.values():
                while name in lists or not name.endswith(_EARLIER):
                    name += _EARLIER
                lists[name] = review
        if lists != before:
            self.lists, self.row = lists, self.row if lists.get(self.name) is active else None
            if self.name not in lists:
                scored = [name for name, review in lists.items() if review.source.score]
                self.name = next((n for n in (*scored, *shown, *lists) if n in lists), "")
            self._arrange()
            self.listed.emit()

    def open(self, name: str, only: str = "All events") -> None:
        if (name, only) != (self.name, self.filter):
            self.row = self.row if name == self.name else None
            self.name, self.filter = name, only
            self._arrange()
            self.listed.emit()

    def sort(self, field: str, descending: bool) -> None:
        self.sorted_by, self.descending = field, descending
        self._arrange()

    def _arrange(self) -> None:
        self.rows = np.empty(0, int)
        if review := self.active:
            wanted = FILTERS[self.filter]
            rows = np.flatnonzero(np.isin(review.verdict, wanted) | np.isin(review.status, wanted))
            rows = rows[np.argsort(review.times[rows], kind="stable")]
            fields = review.records.dtype.names or ()
            if self.sorted_by == STATUS:
                rows = rows[np.argsort(review.status[rows], kind="stable")]
            elif self.sorted_by in fields and review.records[self.sorted_by].ndim == 1:
                rows = rows[np.argsort(review.records[self.sorted_by][rows], kind="stable")]
            self.rows = rows[::-1] if self.descending else rows
            self.row = self.row if self.row is not None and self.row < len(review.records) else None
        self.changed.emit()

    def pick(self, row: int | None, *, go: bool = True) -> None:
        self.row = row
        self.picked.emit(go and row is not None)

    def step(self, steps: int, since: float | None = None) -> None:
        """Go along the table. Without a current event, begin at the time `since`."""
        if not (self.active and len(self.rows)):
            return
        if len(places := np.flatnonzero(self.rows == self.row)):
            place = places[0] + steps
        elif since is not None and (self.sorted_by, self.descending) == ("time", False):
            place = np.searchsorted(self.active.times[self.rows], since) + min(steps, 0)
        else:
            place = 0
        self.pick(int(self.rows[min(max(place, 0), len(self.rows) - 1)]))

    def judge(self, *, accept: bool) -> None:
        """Accept or reject the current event, and go on to the next."""
        if (review := self.active) and (row := self.row) is not None:
            following = self.rows[np.flatnonzero(self.rows == row)[:1].sum() + 1 :][:1]
            is_listed = row in self.rows
            (review.accept if accept else review.reject)(row)
            if is_listed and len(following):
                self.pick(int(following[0]))

    def nudge(self, samples: int) -> None:
        if self.active and self.row is not None and self.time is not None:
            self.active.move(self.row, self.time + samples * self.active.source.signal.period)

    def add(self, time: float, channel: int) -> None:
        if self.active:
            self.pick(self.active.add(time, channel), go=False)
