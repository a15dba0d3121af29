"""Listeners that keep what passes on a wire."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime.block.signal import Signal

from ..tape import FANOUT, Tape, as_columns, level_file

MOST_EVENTS = 10**6
_SPARE_BYTES = 2**30  # of the disk, which are left for the run's own files
_CHECK_BYTES = 2**26  # written between looks at the disk
_RECENT_SECONDS = 5
_RECENT_ITEMS, _RECENT_VALUES = 2**16, 2**20  # what a frame can carry 45 times a second
_RECENT_WITHOUT_RATE = 10_000


class DiskRecorder:
    """Writes a wire to a tape, up to the item `stop`. If the disk is full, the tape ends there."""

    def __init__(self, wire: str, signal: Signal, first: int, stop: float, path: Path):
        self.wire, self.signal, self.first, self.stop, self.path = wire, signal, first, stop, path
        self.count = 0
        self.failure = ""
        self._unchecked = _CHECK_BYTES
        self._rests: list[tuple[NDArray[Any], NDArray[Any]]] = []
        """For each level, the extremes that do not fill a stretch of the next level yet."""

    @property
    def is_full(self) -> bool:
        return bool(self.failure) or self.first + self.count >= self.stop

    def __call__(self, items: NDArray[Any]) -> None:
        if self.is_full:
            return
        try:
            self._require_room(items.nbytes)
            self._append(0, items)
            self._index(as_columns(items))
        except OSError as error:
            self.failure = error.strerror or str(error)
        else:
            self.count += len(items)

    def _require_room(self, size: int) -> None:
        if self._unchecked >= _CHECK_BYTES:
            self._unchecked = 0
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(self.path.parent).free < _SPARE_BYTES:
                raise OSError("the disk is nearly full")
        self._unchecked += size

    def _append(self, level: int, rows: NDArray[Any]) -> None:
        with level_file(self.path, level).open("ab") as file:
            file.write(np.ascontiguousarray(rows).data)

    def _index(self, columns: NDArray[Any]) -> None:
        """Add to each level the stretches that these items complete."""
        low, high, level = columns, columns, 0
        while len(low):
            if level == len(self._rests):
                self._rests.append((low[:0], high[:0]))
            if len((rest := self._rests[level])[0]):
                low, high = np.concatenate([rest[0], low]), np.concatenate([rest[1], high])
            whole = len(low) - len(low) % FANOUT
            self._rests[level] = low[whole:].copy(), high[whole:].copy()
            low, high = _reduced(np.fmin, low[:whole]), _reduced(np.fmax, high[:whole])
            level += 1
            if len(low):
                self._append(level, np.stack([low, high], axis=1))

    def tape(self) -> Tape:
        return Tape(self.wire, self.signal, self.path, self.count, self.first)


def _reduced(extreme: np.ufunc, rows: NDArray[Any]) -> NDArray[Any]:
    """The extreme of every `FANOUT` rows. Halving is many times faster than a short axis."""
    for _ in range(FANOUT.bit_length() - 1):
        rows = extreme(rows[::2], rows[1::2])
    return rows


class RecentRecorder:
    """Keeps the last few seconds of an endless wire in memory."""

    failure = ""

    def __init__(self, wire: str, signal: Signal, first: int):
        self.wire, self.signal, self.end = wire, signal, first
        self.items = np.empty((0, *signal.shape), signal.dtype)
        wanted = round(_RECENT_SECONDS * signal.rate) if signal.rate else _RECENT_WITHOUT_RATE
        channels = signal.shape[0] if signal.shape else 1
        self.room = min(max(wanted, 64), _RECENT_ITEMS, _RECENT_VALUES // channels)

    @property
    def is_full(self) -> bool:
        return len(self.items) == self.room

    def __call__(self, items: NDArray[Any]) -> None:
        self.items = np.concatenate([self.items, items[-self.room :]])[-self.room :]
        self.end += len(items)

    def tape(self) -> Tape:
        count = len(self.items)
        return Tape(self.wire, self.signal, self.items, count, self.end - count)


class EventRecorder:
    """Keeps the latest `MOST_EVENTS` events of a wire."""

    failure = ""

    def __init__(self, signal: Signal):
        self.signal = signal
        self.count = 0
        self._chunks = [np.empty(0, signal.dtype)]
        self._held = 0

    @property
    def is_full(self) -> bool:
        return self.count >= 1000  # enough for a look at an endless wire

    def __call__(self, events: NDArray[Any]) -> None:
        self._chunks.append(events.copy())
        self.count += len(events)
        self._held += len(events)
        if self._held > 2 * MOST_EVENTS:
            self.records()

    def records(self) -> NDArray[Any]:
        if len(self._chunks) > 1:
            self._chunks = [np.concatenate(self._chunks)[-MOST_EVENTS:]]
            self._held = len(self._chunks[0])
        return self._chunks[0]
