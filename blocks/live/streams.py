"""What live sources and sinks have in common."""

import queue
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    END,
    AnyShape,
    Auto,
    Block,
    BlockError,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    state,
)

from ..common.packing import Packing, SampleType

WAIT = 0.004
"""Seconds for which a block waits on the outside, before the others have their turn."""
BURST = 0.01
"""Seconds of signal that a block which keeps real time takes in one turn."""
BACKLOG_BYTES = 2**27


class Backlog:
    """Bytes that have arrived and wait for the graph. One thread may put while another takes."""

    def __init__(self) -> None:
        self._pieces: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._put = self._taken = 0
        self.overruns = self.lost_bytes = 0

    def __len__(self) -> int:
        return self._put - self._taken

    def put(self, data: bytes) -> None:
        if len(self) > BACKLOG_BYTES:
            self.overruns += 1
            self.lost_bytes += len(data)
        else:
            self._put += len(data)
            self._pieces.put(data)

    def take(self, enough: int, wait: float) -> bytes:
        """Whole pieces, until there are `enough` bytes or no more."""
        pieces: list[bytes] = []
        size = 0
        try:
            while size < enough:
                pieces.append(self._pieces.get(timeout=0 if pieces else wait))
                size += len(pieces[-1])
        except queue.Empty:
            pass
        self._taken += size
        return b"".join(pieces)


class LiveSource(Block, accepts_nan=True):
    length: Annotated[
        int | None,
        Param(
            "Number of samples to take; empty to go on until stopped",
            unit="samples",
            ge=0,
            le=2**53,
        ),
    ] = None
    channels: Annotated[int, Param("The number of channels", ge=1, le=4096)] = 1

    packing: Packing = state()
    backlog: Backlog = state()
    rest: memoryview = state()

    def describe(self, y: Outlet, sample_type: str, rate: float | None) -> None:
        self.packing = Packing.named(sample_type, self.channels)
        self.backlog, self.rest = Backlog(), memoryview(b"")
        y.dtype, y.shape, y.rate = self.packing.dtype, self.packing.shape, rate
        y.length, y.endless = self.length, self.length is None

    def receive(self, enough: int, wait: float) -> bytes | None:
        """What has arrived, after waiting at most `wait` seconds for some. None at the end."""
        raise NotImplementedError

    def work(self, y: Out[AnyShape[Number]]) -> int:
        item = self.packing.item_bytes
        if len(self.rest) < item:
            if (data := self.receive(len(y) * item, WAIT)) is None:
                return self._end()
            self.rest = memoryview(bytes(self.rest) + data)
        count = min(len(y), len(self.rest) // item)
        y[:count] = self.packing.unpack(self.rest[: count * item])
        self.rest = self.rest[count * item :]
        return count

    def _end(self) -> int:
        if self.length is not None:
            raise BlockError(f"its input ended after {self.position:,} of {self.length:,} samples.")
        if self.rest:
            self.context.warn(
                f"its input ended {len(self.rest)} bytes into a sample. Check `sample_type`."
            )
        return END

    def finish(self) -> None:
        if overruns := self.backlog.overruns:
            lost = self.backlog.lost_bytes // self.packing.item_bytes
            amount = f"at least {lost:,} samples" if lost else "samples"
            self.context.warn(f"the graph fell behind: {overruns:,} overruns lost {amount}.")

    def report(self) -> dict[str, Any]:
        return {"samples": self.position, "overruns": self.backlog.overruns}


class RawSource(LiveSource):
    """Bare bytes say nothing about themselves."""

    sample_type: Annotated[
        SampleType,
        Param("Number type of the incoming samples, little-endian; integers span −1 to 1"),
    ] = "float32"
    rate: Annotated[float | None, Param("Sample rate", unit="Hz", gt=0)] = None

    def setup(self, y: Outlet) -> None:
        self.describe(y, self.sample_type, self.rate)


class RawSink(Block, accepts_nan=True):
    sample_type: Annotated[
        SampleType | Auto,
        Param("Number type to send; `auto` is float32 or complex64, and integers span −1 to 1"),
    ] = "auto"

    packing: Packing = state()
    clipped: int = state(0)

    def setup(self, x: Inlet) -> None:
        name: str = self.sample_type
        if name == "auto":
            name = "complex64" if x.is_complex else "float32"
        self.packing, x.free = Packing.named(name, int(np.prod(x.shape))), True
        if x.is_complex and not self.packing.is_complex:
            raise BlockError(f"{name} would drop the imaginary part.", parameter="sample_type")

    def packed(self, x: NDArray[Any]) -> memoryview:
        parts, clipped = self.packing.pack(x)
        self.clipped += clipped
        return parts.reshape(-1).view(np.uint8).data

    def finish(self) -> None:
        if self.clipped:
            self.context.warn(f"{self.clipped:,} values were clipped. Lower the gain.")
