"""The middle of a stream in short chunks, with as little bookkeeping in Python as can be."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block.geometry import NEVER
from .finite import finite_at
from .node import Node
from .scheduler import Schedule, compact, is_native, link_readers
from .wires import Reader, Wire

_MOST_BYTES = 2**18  # of a longer chunk, two copies cost more than the bookkeeping


class Conveyor:
    """A node whose wires keep their buffers, so that the native scheduler can run a kernel."""

    @staticmethod
    def suits(node: Node, chunks: Mapping[str, NDArray[Any]]) -> bool:
        """Whether to go on with one, after these chunks."""
        if not (node.begun and node.limit == node.burst == NEVER):
            return False
        return all(reader.position >= 0 for reader in node.readers.values()) and all(
            chunk.dtype == node.readers[name].wire.signal.dtype and chunk.nbytes <= _MOST_BYTES
            for name, chunk in chunks.items()
        )

    def __init__(self, node: Node, taps: Iterable[Reader]):
        self.node = node
        self.schedule = Schedule([node], [], NEVER) if is_native(node) else None
        self.taps = [(tap, tap.wire) for tap in taps]
        self.inputs = {name: reader.wire for name, reader in node.readers.items()}
        self.longest = 0
        """The longest chunk whose outputs there is room for."""
        for wire in *self.inputs.values(), *node.wires.values():
            wire.aligned = True
            wire.resize(wire.capacity)
            link_readers(wire)

    def __call__(self, chunks: Mapping[str, Any]) -> list[NDArray[Any]] | None:
        """The outputs; None, with nothing done, unless the chunks are short and plainly right."""
        for name, chunk in chunks.items():
            if (wire := self.inputs.get(name)) is None or not self._placed(chunk, wire):
                return None
        for name, chunk in chunks.items():
            self.inputs[name].written += len(chunk)
        if self.schedule:
            self.schedule.run(1)
        elif self.node.free:
            self.node.advance()
        else:
            self.node.work_on_arrivals()
        outputs = []
        for tap, wire in self.taps:
            base, stop = wire.base, wire.written
            outputs.append(wire.buffer[tap.position - base : stop - base].copy())
            tap.position = stop
        return outputs

    def _placed(self, chunk: Any, wire: Wire) -> bool:
        """Copy a chunk to just past a wire's end, and tell whether it may become a part of it."""
        signal = wire.signal
        if type(chunk) is not np.ndarray or chunk.dtype != signal.dtype or not chunk.ndim:
            return False
        if chunk.shape[1:] != signal.shape or (size := chunk.nbytes) > _MOST_BYTES:
            return False
        if (count := len(chunk)) > self.longest:
            self._widen_outputs(count)
        if compact(wire.address) < count:
            wire.make_room(count)
        start = wire.written - wire.base
        wire.buffer[start : start + count] = chunk
        checked = wire.checked_bytes
        return not checked or finite_at(wire.data + start * wire.item_bytes, size, checked)

    def _widen_outputs(self, longest: int) -> None:
        self.longest, binding = longest, self.node.binding
        steps = longest // min(inlet.hop for inlet in binding.inlets.values()) + binding.frame + 1
        for name, wire in self.node.wires.items() if self.schedule else ():
            # Leading items move to the front only once as many before them have been taken.
            wanted = 2 * wire.leading + steps * binding.outlets[name].per_step
            if wire.capacity < wanted:
                wire.grow(wanted)
