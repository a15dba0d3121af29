"""An input's view of its wire: windows of items, padded at the ends and in the block's type."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block.calendar import Calendar
from ..block.geometry import NEVER, Inlet
from ..native.jit import kernel
from ..native.structs import pointer_to, struct
from .wires import Cursor, Wire, wire_at

# How much is copied at a time. Padding needs only the ends, so that copy is kept short. A
# conversion goes through the whole signal: its pieces hide Python's cost and stay in the cache.
_PADDED_BYTES, _CONVERTED_BYTES = 2**16, 2**19

OUTSIDE, EARLIER, LATER = range(3)
"""What feeds an input in a loop: a block outside, or one before or after its own in the loop."""


@struct
class Reader(Cursor):
    """One input of a node.

    Steps read the wire's buffer in place wherever they can. Where they need padding or another
    number type, `prepare` makes a copy of the next stretch, and they read that.
    """

    wire_address: int
    view_address: int
    """Where a kernel looks for its items; 0 for plain Python."""
    next_reader: int
    hop: int
    """0 for an input that does not keep step."""
    overlap: int
    early: int
    """How many of the wire's leading items it sees ahead of time, as it closes a loop."""
    fed_by: int
    crosses: int
    """The wire's writer is not in its section of a pipeline."""
    converts: int
    ended: int
    """Its node knows the signal's length, and so that padding will stand for all further items."""
    copy_data: int
    copy_item_bytes: int
    copy_start: int
    copy_stop: int

    def __init__(self, wire: Wire, inlet: Inlet, *, closes_loop: bool = False):
        self.wire, self.wire_address = wire, wire.address
        self.inlet = inlet
        self.closes_loop = closes_loop
        self.position = inlet.first
        if inlet.stepping:
            self.hop, self.overlap = inlet.hop, inlet.overlap
        self.end_margin = inlet.lookahead + inlet.hop if inlet.pad == "reflect" else 0
        # A preview starts at item 0, also where the first step lies further on.
        self.margin = max(self.end_margin, inlet.first if inlet.preview else 0)
        if closes_loop:
            self.early = wire.leading
        self.converts = inlet.dtype != wire.signal.dtype
        self.copy_stop = -NEVER
        self._copy: NDArray[Any] | None = None
        wire.attach(self)

    @property
    def can_begin(self) -> bool:
        """Whether enough has arrived for the block's `begin`, and to pad the start."""
        inlet, wire = self.inlet, self.wire
        wanted = inlet.preview
        if inlet.pad == "reflect":
            wanted = max(wanted, -inlet.first)
        return wire.ended or (not inlet.whole and wire.written + self.early >= wanted)

    @property
    def has_unread(self) -> bool:
        return self.position < self.wire.written

    def preview(self) -> NDArray[Any]:
        """What the block's `begin` gets."""
        inlet, written = self.inlet, self.wire.written + self.early
        stop = written if inlet.whole else min(inlet.preview, written)
        self.wire.verify(stop)
        return self._items(min(inlet.skip, stop) if inlet.whole else 0, stop)

    def start(self) -> None:
        """Let go of the preview. A whole record, which has arrived, becomes every step's window."""
        self.margin = self.end_margin
        if self.inlet.whole:
            self.position = min(self.position, self.wire.written)
            self.overlap = self.wire.written - self.position
            self._copy_up_to(self.wire.written)

    def prepare(self, frame: int, steps_left: int) -> None:
        """Copy the next stretch, of at least `frame` steps, unless it can be read in place."""
        position, arrived = self.position, self.wire.written + self.early
        in_place = position >= 0 and not self.converts
        most_bytes = _CONVERTED_BYTES if self.converts else _PADDED_BYTES
        stretch = max(most_bytes // max(self.wire.item_bytes, 1), self.overlap)
        steps = min(max(stretch // self.hop, frame), steps_left)
        stop = position + steps * self.hop + self.overlap
        if not self.ended:
            stop = min(stop, arrived)
        allows_a_step = stop >= position + self.hop + self.overlap
        if allows_a_step and stop > max(self.copy_stop, arrived if in_place else position):
            self._copy_up_to(stop)

    def _copy_up_to(self, stop: int) -> None:
        items = self._copy = self._items(self.position, stop)
        self.copy_data, self.copy_item_bytes = items.ctypes.data, items[:1].nbytes
        self.copy_start, self.copy_stop = self.position, stop

    def window(self, steps: int) -> NDArray[Any]:
        """What a plain-Python `work` gets for the next steps."""
        position = self.position
        if self.inlet.free:
            written = self.wire.written
            return self._items(min(position, written), written)
        stop = position + steps * self.hop + self.overlap if steps or not self.hop else position
        if self._copy is not None and stop <= self.copy_stop:
            return self._copy[position - self.copy_start : stop - self.copy_start]
        return self._items(position, stop)

    def _items(self, start: int, stop: int) -> NDArray[Any]:
        """Read-only items in the inlet's type and shape, padded beyond the signal's ends."""
        wire, inlet = self.wire, self.inlet
        if start == stop:
            items = wire.buffer[:0]
        elif start >= 0 and stop <= wire.written + self.early:
            items = wire.items(start, stop)
        else:
            items = self._padded(start, stop)
        if self.converts or items.shape[1:] != inlet.shape:
            items = items.astype(inlet.dtype, copy=False).reshape(len(items), *inlet.shape)
        if wire.signal.is_events and (own := wire.signal.calendar) and inlet.signal.calendar:
            items = _on_calendar(items, own, inlet.signal.calendar)
        items.setflags(write=False)  # other blocks read the same wire
        return items

    def _padded(self, start: int, stop: int) -> NDArray[Any]:
        """A copy of a stretch that reaches past an end of the signal."""
        wire, pad, length = self.wire, self.inlet.pad, self.wire.written + self.early
        items = np.zeros((stop - start, *wire.signal.shape), self.inlet.dtype)
        if pad == "nan":
            items.fill(np.nan)
        low, high = min(max(start, 0), stop), max(min(stop, length), start)
        if low < high:
            items[low - start : high - start] = wire.items(low, high)
        if pad in ("edge", "reflect"):
            outside = np.concatenate([np.arange(start, low), np.arange(high, stop)])
            inside = outside.clip(0, length - 1) if pad == "edge" else _reflected(outside, length)
            items[outside - start] = wire.buffer[inside - wire.base]
        return items


def _on_calendar(events: NDArray[Any], own: Calendar, wanted: Calendar) -> NDArray[Any]:
    """Events with their times on the clock of the block's other inputs."""
    if own == wanted:
        return events
    moved = events.copy()
    moved["time"] = wanted.seconds(own.dates(events["time"]))
    return moved


def _reflected(positions: NDArray[Any], length: int) -> NDArray[Any]:
    """The items that stand for positions beyond the ends, if the signal is mirrored there."""
    folded = positions % (2 * length)
    return np.asarray(np.where(folded < length, folded, 2 * length - 1 - folded))


reader_at = pointer_to(Reader)


@kernel
def arrived(reader: Reader) -> int:
    """How many items the wire has from the reader's position on."""
    wire = wire_at(reader.wire_address)
    written = wire.published if reader.crosses and wire.pinned else wire.written
    return written + reader.early - reader.position


@kernel
def in_place(reader: Reader) -> bool:
    """Whether the next step may read the wire's own buffer."""
    return reader.position >= 0 and not reader.converts


@kernel
def readable(reader: Reader) -> tuple[int, int]:
    """The address of the next item, and how many follow there: in the wire or in the copy."""
    wire, copied = wire_at(reader.wire_address), reader.copy_stop - reader.position
    if in_place(reader) and arrived(reader) >= copied:
        return wire.data + (reader.position - wire.base) * wire.item_bytes, arrived(reader)
    offset = (reader.position - reader.copy_start) * reader.copy_item_bytes
    return reader.copy_data + offset, max(copied, 0)
