"""The middle of a stream in short chunks, with as little bookkeeping in Python as can be."""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import NDArray

from .finite import first_not_finite
from .node import Node
from .scheduler import Schedule, is_native
from .wires import NEVER, Reader, Wire

_MOST_BYTES = 2**18  # of a longer chunk, two copies cost more than the bookkeeping


class Conveyor:
    """A node whose wires keep their buffers, so that the native scheduler can run a kernel."""

    @staticmethod
    def suits(node: Node, chunks: Mapping[str, NDArray[Any]]) -> bool:
        """Whether to go on with one, after these chunks."""
        if not (node.begun and node.limit == node.burst == NEVER) or node.free:
            return False
        return all(reader.position >= 0 for reader in node.readers.values()) and all(
            _fits(chunk, node.readers[name].wire) for name, chunk in chunks.items()
        )

    def __init__(self, node: Node, taps: Iterable[Reader]):
        self.node = node
        self.schedule = Schedule([node], [], NEVER) if is_native(node) else None
        self.taps = list(taps)
        self.inputs = {name: reader.wire for name, reader in node.readers.items()}
        self.outputs = [(wire, node.binding.outlets[n].per_step) for n, wire in node.wires.items()]
        self.hop = min(reader.inlet.hop for reader in node.readers.values())
        self.spare = node.binding.frame + 1
        for wire in *self.inputs.values(), *node.wires.values():
            wire.aligned = True
            wire.resize(wire.capacity)

    def __call__(self, chunks: Mapping[str, Any]) -> list[NDArray[Any]] | None:
        """The outputs; None, with nothing done, unless the chunks are short and plainly right."""
        longest = 0
        for name, chunk in chunks.items():
            if (wire := self.inputs.get(name)) is None or not _fits(chunk, wire):
                return None
            longest = max(longest, len(chunk))
        for name, chunk in chunks.items():
            self.inputs[name].append(chunk)
        if self.schedule:
            for wire, per_step in self.outputs:
                wire.make_room((longest // self.hop + self.spare) * per_step)
            self.schedule.run(1)
        else:
            self.node.advance()
        outputs = []
        for tap in self.taps:
            wire = tap.wire
            outputs.append(wire.buffer[tap.position - wire.base : wire.written - wire.base].copy())
            tap.position = wire.written
        return outputs


def _fits(chunk: NDArray[Any], wire: Wire) -> bool:
    signal = wire.signal
    if chunk.dtype != signal.dtype or chunk.shape[1:] != signal.shape or chunk.nbytes > _MOST_BYTES:
        return False
    return not wire.checked_bytes or first_not_finite(chunk) is None
