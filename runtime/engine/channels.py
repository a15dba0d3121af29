"""A block for single samples, given several channels: a copy of it runs on each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..native.jit import kernel
from ..plan.binding import Binding
from .scheduler import run_channels
from .threads import in_parallel
from .workers import Arrays, NativeWorker, Worker, make_worker

_PIECE_BYTES = 2**20  # of all channels together, so that a piece stays in the cache
_TILE = 24  # samples that are transposed at a time; their cache lines all stay in the first level
_SAMPLE_NANOSECONDS = 4  # what a kernel is taken to need, so that threads share whole pieces
_STAGGER = 16  # more items in a row, or all rows of a round length would share one cache set


class ChannelWorker(Worker):
    """Splits each port's items into a row for each channel, and joins the channels' results."""

    def __init__(self, binding: Binding):
        super().__init__(binding)
        self.workers = [make_worker(channel) for channel in binding.channels]
        self.kernels = [worker for worker in self.workers if isinstance(worker, NativeWorker)]
        inlets, single = binding.inlets, binding.channels[0].inlets
        self.shared = {name for name in inlets if inlets[name].shape == single[name].shape}
        self._position = 0
        self._rows: dict[str, NDArray[Any]] = {}
        """Each port's items, with a row for each channel."""
        self._own: list[Arrays] = []
        """The same by channel. While the lengths stay, so do these, which saves kernels time."""
        self._lengths: list[int] = []
        self._viewed: list[Arrays] = []
        """The rows that the kernels' views point at."""
        self._records: list[Arrays] = []
        hop = max([*self.hops.values(), 1])
        overlap = max(inlet.overlap for inlet in inlets.values())
        items = max(_PIECE_BYTES // (8 * len(self.workers)), 4 * overlap, 1024)
        frame = binding.frame or 1
        # Channels take turns by frames where they give events, which fixes the events' order.
        self.piece = frame if self.events else max(items // (hop * frame), 1) * frame

    @property
    def position(self) -> int:
        return self._position

    def begin(self, previews: Arrays) -> None:
        for worker, own in zip(self.workers, self._split(previews), strict=True):
            worker.begin(own)
        self._lengths = []  # a block may keep its preview

    def start(self, position: int) -> None:
        self._position = position
        for worker in self.workers:
            worker.start(position)
        self._calls = np.array([(k.frame.entry, k.frame.address) for k in self.kernels], np.int64)

    def work(self, arrays: Arrays, steps: int) -> None:
        """Do the steps in pieces that are small enough for all channels to stay in the cache."""
        for first in range(0, max(steps, 1), self.piece):
            count = min(self.piece, steps - first)
            part = self._part(arrays, steps, first, count)
            own = self._split(part)
            try:
                if self.kernels:
                    self._run_kernels(own, count)
                else:
                    for worker, its_arrays in zip(self.workers, own, strict=True):
                        worker.work(its_arrays, count)
            finally:
                # After an exception, the channel that raised it is the first that is behind.
                behind = (w.position for w in self.workers if w.position < self._position + count)
                self._position = next(behind, self._position + count)
            self._join(part)

    def _run_kernels(self, own: list[Arrays], steps: int) -> None:
        """Run every channel's kernel on its rows. Each has its own state, so threads share them."""
        if own is not self._viewed or self.collectors:
            self._viewed = own
            self._records = [
                self._point_views(worker, arrays, steps)
                for worker, arrays in zip(self.kernels, own, strict=True)
            ]
        call_steps = steps if self.binding.batch else self.binding.channels[0].frame or steps
        in_parallel(
            lambda first, stop: run_channels(self._calls[first:stop], steps, call_steps),
            len(own),
            steps * self.stride * _SAMPLE_NANOSECONDS,
        )
        if not self.events:
            return
        for worker, records in zip(self.kernels, self._records, strict=True):
            for name, found in records.items():
                worker.collectors[name].add(found[: worker.views[name].count])

    def _point_views(self, worker: NativeWorker, arrays: Arrays, steps: int) -> Arrays:
        """Show a channel's kernel its rows, and return the arrays that will take its events."""
        most = max(map(len, arrays.values())) if self.binding.whole_record else steps
        records = {
            name: np.empty(most * worker.binding.outlets[name].per_step, collector.dtype)
            for name, collector in worker.collectors.items()
        }
        for name, array in (*arrays.items(), *records.items()):
            view = worker.views[name]
            view.data, view.overlap = array.ctypes.data, len(array) - steps * view.hop
            view.count, view.room = 0, len(array)
        return records

    def finish(self, arrays: Arrays) -> None:
        if hasattr(self.block, "finish"):
            self._lengths = []
            for worker, own in zip(self.workers, self._split(arrays), strict=True):
                worker.finish(own)
            self._join(arrays)
            self._lengths = []

    def _split(self, arrays: Arrays) -> list[Arrays]:
        """Copy the inputs into rows, and return each channel's arrays by port."""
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
        """Allocate the rows for arrays of these lengths."""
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
        """Copy the channels' rows into the outputs, and mark their events with the channel."""
        for name in arrays.keys() & self.binding.outlets.keys():
            if (items := arrays[name]).ndim == 2:
                _from_rows(self._rows[name], items)
            else:
                items[...] = self._rows[name][:, :-_STAGGER].swapaxes(0, 1)
        for name, events in self.collectors.items():
            for index, worker in enumerate(self.workers):
                for batch in worker.collectors[name].drain():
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
