"""The buffers between blocks. Positions count items from the signal's start."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import aligned_empty
from ..block.geometry import NEVER, Inlet
from ..block.signal import Signal
from ..errors import BlockError
from ..limits import MAX_WIRE_BYTES
from ..native.structs import Struct, struct
from .finite import first_not_finite, float_bytes


@struct
class Wire(Struct):
    """The items from `base` to `written`, and after them `leading` that a delay holds back."""

    data: int
    item_bytes: int
    capacity: int
    base: int
    written: int
    leading: int
    first_reader: int
    checked_bytes: int
    """The size of the floats that must be finite; 0 if they need not be."""
    buffer: NDArray[Any]
    readers: list["Reader"]

    def __init__(self, signal: Signal, leading: int = 0, *, limited: bool = True):
        self.signal = signal
        self.item_bytes = signal.dtype.itemsize * math.prod(signal.shape)
        self.leading = leading
        self.limited = self.aligned = limited
        """An aligned buffer starts on a cache line, and native code knows its address."""
        self.strict_reader: str | None = None
        self.verified = NEVER
        """A long array is checked only as it is used, which saves reading it twice from memory."""
        self.readers = []
        self.buffer = np.zeros((leading, *signal.shape), signal.dtype)
        self.capacity = leading
        self.ended = False

    @property
    def oldest(self) -> int:
        """The first position that a reader still needs."""
        oldest = self.written
        for reader in self.readers:
            oldest = min(oldest, reader.position - reader.margin)
        return max(oldest, self.base)

    @property
    def room(self) -> int:
        return self.capacity - (self.written + self.leading - self.oldest)

    def require_finite(self, reader: str | None = None) -> None:
        self.strict_reader = self.strict_reader or reader
        self.checked_bytes = float_bytes(self.signal.dtype)

    def verify(self, stop: int) -> int | None:
        """The first position before `stop` that is not finite, among those not yet verified."""
        start, stop = self.verified, min(stop, self.written)
        if start >= stop:
            return None
        self.verified = stop
        bad = first_not_finite(self.buffer[start - self.base : stop - self.base])
        return None if bad is None else start + bad

    def _kept(self) -> NDArray[Any]:
        """Forget what no reader needs, and return the rest."""
        oldest = self.oldest
        kept = self.buffer[oldest - self.base : self.written + self.leading - self.base]
        self.base = oldest
        return kept

    def resize(self, capacity: int) -> None:
        """Move to a new buffer, and so let go of the old one."""
        if self.limited and capacity * self.item_bytes > MAX_WIRE_BYTES:
            raise BlockError(
                f"would have to hold over {MAX_WIRE_BYTES >> 30} GiB of one signal in memory. "
                "Use a shorter record, window or delay."
            )
        kept = self._kept()
        self.capacity = max(capacity, len(kept))
        shape = self.capacity, *self.signal.shape
        if self.aligned:
            self.buffer = aligned_empty(shape, self.signal.dtype)
            self.data = self.buffer.ctypes.data
        else:
            self.buffer = np.empty(shape, self.signal.dtype)
        self.buffer[: len(kept)] = kept

    def grow(self, capacity: int) -> None:
        """Resize to at least `capacity`, and to twice the size where the limit allows."""
        self.resize(max(capacity, min(2 * self.capacity, MAX_WIRE_BYTES // self.item_bytes)))

    def make_room(self, count: int) -> None:
        if self.written + self.leading + count - self.base > self.capacity:
            if (room := self.room) < count:
                self.grow(self.capacity - room + count)
            else:
                kept = self._kept()
                self.buffer[: len(kept)] = kept

    def reserve(self, count: int) -> NDArray[Any]:
        """The place of the next `count` items. They exist once `written` has been raised."""
        self.make_room(count)
        start = self.written + self.leading - self.base
        return self.buffer[start : start + count]

    def append(self, items: NDArray[Any]) -> None:
        self.reserve(len(items))[:] = items
        self.written += len(items)

    def borrow(self, items: NDArray[Any]) -> bool:
        """Append, without a copy if nothing is kept. If so, `release` before the lender resumes."""
        if self.oldest < self.written:
            self.append(items)
            return False
        self.buffer, self.capacity, self.base = items, len(items), self.written
        self.written += len(items)
        return True

    def release(self) -> None:
        """Leave the buffer to someone else, and keep a copy of what is still needed."""
        self.buffer = self._kept().copy()
        self.capacity = len(self.buffer)


@struct
class Reader(Struct):
    """One input's place on a wire."""

    position: int
    """The first item that the next step sees; negative while its history is padding."""
    margin: int
    """Items kept before `position`, for the padding at the end to mirror."""
    early: int
    """How many of the wire's leading items it sees ahead of time, as it closes a loop."""
    next_reader: int

    def __init__(self, wire: Wire, inlet: Inlet, *, closes_loop: bool = False):
        self.wire = wire
        self.inlet = inlet
        self.position = inlet.first
        self.margin = inlet.lookahead + inlet.hop if inlet.pad == "reflect" else 0
        self.early = wire.leading if closes_loop else 0
        self.closes_loop = closes_loop
        wire.readers.append(self)

    @property
    def ended(self) -> bool:
        """Whether the signal's length is known for good. A loop takes its own from outside."""
        return self.wire.ended and not self.closes_loop

    @property
    def can_begin(self) -> bool:
        inlet = self.inlet
        wanted = inlet.skip + inlet.preview if inlet.preview else 0
        if inlet.pad == "reflect" and inlet.first < 0:
            wanted = max(wanted, -inlet.first)
        return self.wire.ended or (not inlet.whole and self.wire.written + self.early >= wanted)

    def steps_ready(self, done: int) -> int:
        return self.inlet.steps_in(self.wire.written) - done if self.ended else self.steps_inside()

    def steps_inside(self) -> int:
        """Those that need no padding at the end."""
        wire, inlet = self.wire, self.inlet
        return max(wire.written + self.early - self.position - inlet.overlap, 0) // inlet.hop

    def preview_range(self) -> tuple[int, int]:
        inlet, written = self.inlet, self.wire.written + self.early
        stop = written if inlet.whole else min(inlet.skip + inlet.preview, written)
        return min(inlet.skip, stop), stop

    def preview(self) -> NDArray[Any]:
        return self.items(*self.preview_range())

    def window_range(self, steps: int) -> tuple[int, int]:
        inlet = self.inlet
        if inlet.stepping:
            count = steps * inlet.hop + inlet.overlap if steps else 0
            return self.position, self.position + count
        return min(self.position, self.wire.written), self.wire.written

    def window(self, steps: int) -> NDArray[Any]:
        """What `work` gets for the next steps."""
        return self.items(*self.window_range(steps))

    def items(self, start: int, stop: int) -> NDArray[Any]:
        """Items in the inlet's type and shape, padded beyond the signal's ends."""
        wire, inlet = self.wire, self.inlet
        length = wire.written + self.early
        if start == stop:
            items = wire.buffer[:0]
        elif start >= 0 and stop <= length:
            items = wire.buffer[start - wire.base : stop - wire.base]
        else:
            shape = stop - start, *wire.signal.shape
            nan = inlet.pad == "nan"
            items = (
                np.full(shape, np.nan, inlet.dtype) if nan else np.zeros(shape, wire.signal.dtype)
            )
            low, high = min(max(start, 0), stop), max(min(stop, length), start)
            if low < high:
                items[low - start : high - start] = wire.buffer[low - wire.base : high - wire.base]
            if inlet.pad in ("edge", "reflect"):
                outside = np.r_[start:low, high:stop]
                items[outside - start] = wire.buffer[mirror(outside, length, inlet.pad) - wire.base]
        if items.dtype != inlet.dtype or items.shape[1:] != inlet.shape:
            items = items.astype(inlet.dtype, copy=False).reshape(len(items), *inlet.shape)
        items.setflags(write=False)  # other blocks read the same wire
        return items


def mirror(outside: NDArray[Any], length: int, pad: str | None) -> NDArray[Any]:
    """The items of a signal that stand for those beyond its ends."""
    folded = outside.clip(0, length - 1) if pad == "edge" else outside % (2 * length)
    return np.where(folded < length, folded, 2 * length - 1 - folded)
