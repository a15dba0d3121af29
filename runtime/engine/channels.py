"""A block for single samples, given several channels: a copy of it runs on each."""

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..native.jit import kernel
from ..plan.binding import Binding
from .checkpoint import Step
from .threads import in_parallel
from .workers import Arrays, Worker, make_worker

_PIECE_BYTES = 2**20  # of all channels together, so that a piece stays in the cache
_TILE = 24
_STAGGER = 16  # more items in a row, or all rows of a round length would share one cache set


class ChannelWorker(Worker):
    def __init__(self, binding: Binding):
        super().__init__(binding)
        self.workers = [make_worker(channel) for channel in binding.channels]
        inlets, single = binding.inlets, binding.channels[0].inlets
        self.shared = {name for name in inlets if inlets[name].shape == single[name].shape}
        self._position = 0
        self._rows: dict[str, NDArray[Any]] = {}
        """Each port's items, with a row for each channel."""
        self._own: list[Arrays] = []
        """The same by channel. While the lengths stay, so do these, which saves kernels time."""
        self._lengths: list[int] = []
        self._step_nanoseconds = 0.0
        hop = max([*self.hops.values(), 1])
        overlap = max(inlet.overlap for inlet in inlets.values())
        items = max(_PIECE_BYTES // (8 * len(self.workers)), 4 * overlap, 1024)
        frame = binding.frame or 1
        self.piece = frame if self.events else max(items // (hop * frame), 1) * frame

    @property
    def position(self) -> int:
        return self._position

    def checkpoint(self) -> list[Step] | None:
        each = [worker.checkpoint() for worker in self.workers]
        if None in each:
            return None
        position = self._position
        rewind = [lambda: setattr(self, "_position", position)]
        return [step for steps in (*each, rewind) for step in steps or ()]

    def begin(self, previews: Arrays) -> None:
        for worker, own in zip(self.workers, self._split(previews), strict=True):
            worker.begin(own)
        self._lengths = []  # a block may keep its preview

    def work(self, arrays: Arrays, steps: int) -> None:
        for first in range(0, max(steps, 1), self.piece):
            count = min(self.piece, steps - first)
            part = self._part(arrays, steps, first, count)
            self._work_on_each(self._split(part), count)
            self._join(part)
            self._position += count

    def _work_on_each(self, own: list[Arrays], steps: int) -> None:
        def work(first: int, stop: int) -> None:
            started = time.perf_counter_ns()
            for worker, arrays in zip(self.workers[first:stop], own[first:stop], strict=True):
                try:
                    worker.work(arrays, steps)
                except Exception:
                    self._position = worker.position  # for the error to name the sample
                    raise
            elapsed = time.perf_counter_ns() - started
            self._step_nanoseconds = elapsed / (stop - first) / max(steps, 1)

        # Python holds the interpreter's lock, and so does a kernel that is soon done.
        each = self._step_nanoseconds * steps
        in_parallel(work, len(own), each if self.binding.is_kernel and each > 20_000 else 0)

    def finish(self, arrays: Arrays) -> None:
        if hasattr(self.block, "finish"):
            self._lengths = []
            for worker, own in zip(self.workers, self._split(arrays), strict=True):
                worker.finish(own)
            self._join(arrays)
            self._lengths = []

    def _split(self, arrays: Arrays) -> list[Arrays]:
        lengths = [*map(len, arrays.values())]
        if fresh := lengths != self._lengths or not lengths:
            self._lengths = lengths
            self._make_rows(arrays)
        for name, inlet in self.binding.inlets.items():
            if name not in arrays or (inlet.whole and not fresh):
                continue
            if name in self.shared:
                self._rows[name][0, :-_STAGGER] = arrays[name]
            else:
                _to_rows(arrays[name], self._rows[name])
        return self._own

    def _make_rows(self, arrays: Arrays) -> None:
        self._rows, seen = {}, {}
        for name, array in arrays.items():
            count, *item = (1, *array.shape[1:]) if name in self.shared else array.shape[1:]
            shape = count, len(array) + _STAGGER, *item
            rows = self._rows[name] = np.zeros(shape, array.dtype)
            if (poison := self.block.context.services.poison) is not None:
                rows.view(np.uint8).fill(poison)
            read_only = np.broadcast_to(rows, (len(self.workers), *shape[1:]))
            seen[name] = read_only if name in self.binding.inlets else rows
        channels = range(len(self.workers))
        self._own = [
            {name: rows[index, :-_STAGGER] for name, rows in seen.items()} for index in channels
        ]

    def _join(self, arrays: Arrays) -> None:
        for name in arrays.keys() & self.binding.outlets.keys():
            if (items := arrays[name]).ndim == 2:
                _from_rows(self._rows[name], items)
            else:
                items[...] = self._rows[name][:, :-_STAGGER].swapaxes(0, 1)
        for name, events in self.events.items():
            for index, worker in enumerate(self.workers):
                for batch in worker.events[name].drain():
                    records = np.empty(len(batch), events.dtype)
                    records[list(batch.dtype.names or ())], records["channel"] = batch, index
                    events.add(records)

    def report(self) -> dict[str, Any]:
        reports = [worker.report() for worker in self.workers]
        return {key: [report.get(key) for report in reports] for key in reports[0]}

    def set(self, name: str, value: Any) -> None:
        for worker in self.workers:
            worker.set(name, value)

    def snapshot(self) -> Any:
        return [worker.snapshot() for worker in self.workers]


# In tiles, whose lines all stay in the cache, these are up to five times as fast as NumPy's copy.
@kernel
def _to_rows(items: NDArray[Any], rows: NDArray[Any]) -> None:
    for first in range(0, len(items), _TILE):
        for channel in range(len(rows)):
            for n in range(np.uintp(first), np.uintp(min(first + _TILE, len(items)))):
                rows[channel, n] = items[n, channel]


@kernel
def _from_rows(rows: NDArray[Any], items: NDArray[Any]) -> None:
    for first in range(0, len(items), _TILE):
        for channel in range(len(rows)):
            for n in range(np.uintp(first), np.uintp(min(first + _TILE, len(items)))):
                items[n, channel] = rows[channel, n]
