"""The memory that a graph's parameters imply, added up before it runs."""

import math
from collections.abc import Mapping

from ..arrays import array_bytes
from ..block.geometry import NEVER, Inlet
from ..block.signal import Signal
from ..errors import BlockError
from ..graph.model import Pin
from ..limits import MAX_GRAPH_BYTES, MAX_WIRE_BYTES
from .binding import Binding

_CHUNK_ITEMS, _CHUNK_BYTES = 2048, 2**22  # what the engine gives a wire to begin with


class OverBudget(BlockError):
    """The graph as a whole is too large, so no further block need be set up."""


class Budget:
    """The arrays that blocks hold after `setup`, and the items that wires must have room for."""

    def __init__(self) -> None:
        self.shares: dict[str | Pin, int] = {}
        self.total = 0

    def add(self, name: str, binding: Binding, feeds: Mapping[str, Pin]) -> None:
        """Count a block. Raises `BlockError` for too large a wire, `OverBudget` for the total."""
        for port, inlet in binding.inlets.items():
            self._add_wire(feeds[port], port, inlet.signal, _window(inlet, binding))
        for port, outlet in binding.outlets.items():
            signal = binding.signals[port]
            at_once = binding.whole_record or not outlet.per_step
            items = (signal.length or 0) if at_once else outlet.per_step * (binding.frame or 1)
            # The room for events is an upper bound, which is touched only as far as they come.
            items = 0 if signal.is_events else items
            self._add_wire(Pin(name, port), port, signal, outlet.leading + items)
        self.claim(name, sum(array_bytes(each.block) for each in binding.channels or [binding]))

    def _add_wire(self, source: Pin, port: str, signal: Signal, items: int) -> None:
        item_bytes = signal.dtype.itemsize * math.prod(signal.shape)
        if (size := items * item_bytes) > MAX_WIRE_BYTES:
            raise BlockError(
                f"would hold {size / 2**30:,.1f} GiB of '{port}' in memory; the limit is "
                f"{MAX_WIRE_BYTES >> 30} GiB. Use a shorter record, window or delay."
            )
        self.claim(source, size + min(_CHUNK_ITEMS * item_bytes, _CHUNK_BYTES))

    def claim(self, holder: str | Pin, size: int) -> None:
        """Count memory for a block or a wire. Of several claims by one, the largest counts."""
        before = self.shares.get(holder, 0)
        self.shares[holder] = max(before, size)
        self.total += self.shares[holder] - before
        if self.total > MAX_GRAPH_BYTES:
            largest = max(self.shares, key=self.shares.__getitem__)
            raise OverBudget(
                f"would bring the graph's memory to {self.total / 2**30:,.1f} GiB; the limit is "
                f"{MAX_GRAPH_BYTES >> 30} GiB. '{largest}' takes the most, "
                f"{self.shares[largest] / 2**30:,.2f} GiB. Use fewer or smaller blocks."
            )


def _window(inlet: Inlet, binding: Binding) -> int:
    """The most items of an input that one call needs at once."""
    if inlet.whole:
        return inlet.length or 0
    preview = min(inlet.preview, NEVER if inlet.length is None else inlet.length)
    return max((binding.frame or 1) * inlet.hop + inlet.overlap, preview)
