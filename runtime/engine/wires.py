"""The buffers between blocks. Positions count items from the start of the signal."""

import copy
import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import CACHE_LINE, copy_into
from ..block.geometry import NEVER
from ..block.signal import Signal
from ..errors import BlockError, RunError
from ..limits import MAX_WIRE_BYTES
from ..native.jit import kernel
from ..native.structs import Struct, memory_at, move_bytes, pointer_to, struct

_FLOAT_BYTES = {"f": 4, "F": 4, "d": 8, "D": 8}
_MOST_BATCHES_MOVED = 3


class Blame(NamedTuple):
    """The error to raise for NaN or infinity on a wire."""

    block: str
    message: str


@struct
class Cursor(Struct):
    """A reader's place on a wire. The wire keeps its items from `position - margin` on."""

    position: int
    """The first item that the next step sees; negative while its history is padding."""
    margin: int
    """Items kept before `position`, for the padding at the end to mirror."""
    next_cursor: int


@struct
class Wire(Struct):
    """A buffer with one writer and any number of readers, shared by Python and native code.

    It holds the items from position `base` to `written`. After them come `leading` more, which a
    delay has written but holds back from all readers except those that close a loop.
    """

    data: int
    item_bytes: int
    capacity: int
    base: int
    written: int
    leading: int
    length: int
    """Where the signal ends, if that is known. What the last step writes past it is dropped."""
    first_cursor: int
    pinned: int
    """Its items must stay where they are, as other threads use the same buffer."""
    published: int
    """While it is pinned, the items that readers in other sections of a pipeline may see."""
    batch: int
    """While it is pinned, its writer pauses so many items after those; 0 for no such limit."""
    float_bytes: int
    """The size of the floats that must be finite; 0 if they need not be."""
    verified: int
    """The items before this position are known to be finite."""
    faulty: int
    """The last check found NaN or infinity."""
    buffer: NDArray[Any]

    def __init__(self, signal: Signal, label: str, leading: int = 0, *, limited: bool = True):
        """A `limited` wire, as in a flowgraph, refuses to grow past `MAX_WIRE_BYTES`."""
        self.signal = signal
        self.label = label
        self.item_bytes = signal.dtype.itemsize * math.prod(signal.shape)
        self.length = NEVER
        self.limited = limited
        self.ended = False
        self.blame: Blame | None = None
        self.poison: int | None = None
        """A byte to fill new buffers with, to find the items that a block does not write."""
        self.buffer = np.zeros((leading, *signal.shape), signal.dtype)
        if leading:
            self.leading = leading
            self._use(self.buffer)

    def attach(self, cursor: Cursor) -> None:
        """Keep items for a reader from now on. It must live as long as the wire is used."""
        cursor.next_cursor, self.first_cursor = self.first_cursor, cursor.address

    def require_finite(self, block: str, message: str) -> None:
        """Stop the run at NaN or infinity. The first block that asks is named in the error."""
        self.blame = self.blame or Blame(block, message)
        self.float_bytes = _FLOAT_BYTES.get(self.signal.dtype.char, 0)

    def verify(self, stop: int = NEVER) -> None:
        """Raise `RunError` if an item before `stop` is not finite, and has to be."""
        if self.float_bytes and not _verify_at(self.address, stop):
            raise self.fault()

    def fault(self) -> RunError:
        """The error for the first item that is not finite."""
        assert self.blame
        first, self.faulty = max(self.verified, self.base), False
        items = self.items(first, self.written + self.leading)
        finite = np.isfinite(items).reshape(len(items), -1).all(axis=1)
        return RunError(self.blame.message, self.blame.block, first + int(finite.argmin()))

    def items(self, start: int, stop: int) -> NDArray[Any]:
        """A view of the items between two positions."""
        base = self.base
        return self.buffer[start - base : stop - base]

    def publish(self) -> None:
        """Check and compact the items so far, and pin them for readers on other threads."""
        self.verify()
        # Full room keeps the rounds even, but a long window would be moved again and again.
        is_short = self.written - _oldest_at(self.address) <= _MOST_BATCHES_MOVED * self.batch
        (_drop_spent_at if is_short else _compact_at)(self.address)
        self.published, self.pinned = self.written, True

    def make_room(self, count: int) -> None:
        """Drop spent items or grow, if need be, so that `count` more fit."""
        fits = self.written + self.leading + count - self.base <= self.capacity
        if not fits and (not self.written or _compact_at(self.address) < count):
            self.grow(count)

    def reserve(self, count: int) -> NDArray[Any]:
        """The place of the next `count` items. They exist once `written` has been raised."""
        self.make_room(count)
        start = self.written + self.leading - self.base
        return self.buffer[start : start + count]

    def append(self, items: NDArray[Any]) -> None:
        copy_into(self.reserve(len(items)), items)
        self.written += len(items)

    def grow(self, room: int) -> None:
        """Make room for so many more items, and double the size where the limit allows."""
        doubled = min(2 * self.capacity, MAX_WIRE_BYTES // max(self.item_bytes, 1))
        self.resize(room, doubled)

    def resize(self, room: int, capacity: int = 0) -> None:
        """Move the items that are still needed to a new buffer, with at least so much room."""
        oldest = _oldest_at(self.address) if self.written else 0
        kept = self.items(oldest, self.written + self.leading)
        capacity = max(capacity, len(kept) + room)
        if self.limited and capacity * self.item_bytes > MAX_WIRE_BYTES:
            raise BlockError(
                f"would have to hold over {MAX_WIRE_BYTES >> 30} GiB of one signal in memory. "
                "Use a shorter record, window or delay."
            )
        memory = np.empty(capacity * self.item_bytes + CACHE_LINE, np.uint8)
        if self.poison is not None:
            memory.fill(self.poison)
        address = memory.ctypes.data
        offset = -address % CACHE_LINE
        self.buffer = np.ndarray((capacity, *kept.shape[1:]), kept.dtype, memory, offset)
        self.data, self.capacity, self.base = address + offset, capacity, oldest
        if len(kept):
            copy_into(self.buffer[: len(kept)], kept)

    def borrow(self, items: NDArray[Any]) -> bool:
        """Append contiguous items, without a copy if the wire keeps nothing else.

        Returns whether it uses the array itself. Then `resize` before its owner may change it.
        """
        if self.written and _oldest_at(self.address) < self.written:
            self.append(items)
            return False
        self._use(items)
        self.base = self.written
        self.written += len(items)
        return True

    def _use(self, buffer: NDArray[Any]) -> None:
        self.buffer, self.data, self.capacity = buffer, buffer.ctypes.data, len(buffer)

    def twin(self, *, shared: bool) -> Self:
        """A wire in the same state, but without readers, on the same buffer or on a copy of it."""
        twin = copy.copy(self)
        twin.first_cursor, twin.pinned = 0, shared
        if not shared:
            twin._use(self.buffer.copy())
        return twin


wire_at, _cursor_at = pointer_to(Wire), pointer_to(Cursor)


@kernel
def _oldest(wire: Wire) -> int:
    """The first position that a reader still needs."""
    oldest, address = wire.written, wire.first_cursor
    while address:
        cursor = _cursor_at(address)
        oldest, address = min(oldest, cursor.position - cursor.margin), cursor.next_cursor
    return max(oldest, wire.base)


@kernel
def _drop_before(wire: Wire, oldest: int) -> None:
    """Move the items from a position on to the front of the buffer."""
    spent, kept = oldest - wire.base, wire.written + wire.leading - oldest
    if spent > 0:
        move_bytes(wire.data, wire.data + spent * wire.item_bytes, kept * wire.item_bytes)
        wire.base = oldest


@kernel
def compact(wire: Wire) -> int:
    """Drop the items that no reader needs, and return how many fit after the wire's end.

    That moves the others to the front, so it waits until it frees at least as many as it moves.
    """
    if not wire.pinned:
        oldest = _oldest(wire)
        if 2 * oldest >= wire.base + wire.written + wire.leading:
            _drop_before(wire, oldest)
    elif 0 < wire.batch <= wire.written - wire.published:
        return 0
    return wire.capacity - (wire.written + wire.leading - wire.base)


@kernel
def verify(wire: Wire, stop: int) -> bool:
    """Whether the items before `stop` are finite, or need not be. Each is looked at only once."""
    if wire.float_bytes == 0:
        return True
    start, stop = max(wire.verified, wire.base), min(stop, wire.written + wire.leading)
    return start >= stop or _verify_range(wire, start, stop)


@kernel(inline=False)
def _verify_range(wire: Wire, start: int, stop: int) -> bool:
    address = wire.data + (start - wire.base) * wire.item_bytes
    size = (stop - start) * wire.item_bytes
    if wire.float_bytes == 4:
        finite = _all_finite(memory_at(address, size // 4, np.float32))
    else:
        finite = _all_finite(memory_at(address, size // 8, np.float64))
    if finite:
        wire.verified = stop
    wire.faulty = not finite
    return finite


@kernel(reorder=True)
def _all_finite(values: NDArray[Any]) -> bool:
    """Zero times a finite number is zero, and times anything else is NaN. That vectorises."""
    total = zero = values.dtype.type(0)
    for n in range(len(values)):
        total += values[n] * zero
    return bool(total == 0)


# Python holds a struct by its address, so it calls the kernels above through these.
@kernel
def _oldest_at(address: int) -> int:
    return _oldest(wire_at(address))


@kernel
def _compact_at(address: int) -> int:
    return compact(wire_at(address))


@kernel
def _drop_spent_at(address: int) -> None:
    _drop_before(wire_at(address), _oldest(wire_at(address)))


@kernel
def _verify_at(address: int, stop: int) -> bool:
    return verify(wire_at(address), stop)
