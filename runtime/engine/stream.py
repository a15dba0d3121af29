"""A block fed with arrays. A call on whole arrays is a stream of one chunk."""

import functools
import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block.base import Block
from ..block.context import Context, Services
from ..block.geometry import NEVER, Inlet
from ..block.signal import Signal
from ..block.spec import outputs_tuple
from ..errors import BlockError, InputError, Problem, suggestion
from ..plan.binding import bind
from ..plotting.files import write_figures
from ..plotting.panels import Panel, PlotSink
from .conveyor import Conveyor
from .finite import first_not_finite
from .node import Node, cannot_take
from .wires import Reader, Wire

_ITEMS_AT_A_TIME = 2**16  # stays in the cache, and lets Ctrl-C through
# A quick block gets as many more as take this long. Python's own arrays should stay in the cache.
_KERNEL_SECONDS, _PYTHON_SECONDS = 0.02, 0.001


class Stream:
    """Call it with each chunk, then call `finish()`. Each returns the outputs that are ready.

    Joined, they equal those of one call on the whole signal, bit for bit.
    """

    def __init__(self, block: Block, rate: float | None, seed: int, outputs: Sequence[str] | None):
        self._block = block
        self._name = type(block).__name__
        if rate is not None and not 0 < rate < math.inf:
            raise self._refuse(f"rate must be a number above 0, not {rate}.")
        self._rate, self._inputs = rate, block.spec.inputs
        self.services = Services(seed)
        self.draws = True
        """Whether a plot sink writes its figure at the end."""
        ports = block.spec.outputs
        if outputs is None:
            outputs = [name for name, port in ports.items() if not port.optional]
        for name in outputs:
            if name not in ports:
                raise self._refuse(f"has no output '{name}'. {suggestion(name, ports)}")
        self.outputs = tuple(outputs)
        self._node: Node | None = None
        self._conveyor: Conveyor | None = None

    def __call__(self, *chunks: Any, **named_chunks: Any) -> Any:
        """Feed the next chunk of each input. A source takes the number of items to make."""
        if not self._inputs:
            return self._feed({}, last=False, steps=int(*chunks))
        if self._conveyor and len(chunks) <= len(self._inputs):
            given = dict(zip(self._inputs, chunks, strict=False), **named_chunks)
            if (outputs := self._convey(given)) is not None:
                return self._packed(outputs)
        arrays = self._by_port(chunks, named_chunks)
        if self._conveyor and (outputs := self._convey(arrays)) is not None:
            return self._packed(outputs)
        result = self._feed(arrays, last=False)
        if self._node and Conveyor.suits(self._node, arrays):
            self._conveyor = Conveyor(self._node, self._taps.values())
        return result

    def finish(self, *chunks: Any, **named_chunks: Any) -> Any:
        """End the inputs, after a last chunk if one is given, and return the tail."""
        return self._feed(self._by_port(chunks, named_chunks), last=True)

    def set(self, **changes: Any) -> None:
        """Change live parameters from the next chunk on."""
        if self._node is None:
            self._block = self._block.replace(**changes)
            return
        for name, value in changes.items():
            try:
                self._node.set(name, value)
            except BlockError as error:
                raise self._refuse(str(error), error.parameter) from None

    @property
    def report(self) -> dict[str, Any]:
        """The block's results so far, and the values that `auto` chose."""
        return self._node.worker.report() if self._node and self._node.begun else {}

    @property
    def state(self) -> Any:
        """The running copy of the block, to read its state from; a list if there are channels."""
        return self._node and self._node.worker.snapshot()

    def loaded(self, arrays: dict[str, NDArray[Any]]) -> Node:
        """Its node, set up for whole arrays and with them on its wires, but not begun."""
        chunks = self._by_port((), arrays)
        node = self._start(chunks, last=True)
        self._load(node, chunks, last=True)
        return node

    def _convey(self, chunks: dict[str, Any]) -> list[NDArray[Any]] | None:
        assert self._conveyor
        try:
            return self._conveyor(chunks)
        except BaseException:
            self._abandon()
            raise

    def _refuse(self, message: str, parameter: str | None = None) -> InputError:
        return InputError(Problem(message, self._name, parameter))

    def _by_port(self, chunks: Sequence[Any], named: dict[str, Any]) -> dict[str, NDArray[Any]]:
        inputs = self._inputs
        if len(chunks) > len(inputs) or not named.keys() <= inputs.keys():
            raise self._refuse(f"its inputs are: {', '.join(inputs) or 'none'}.")
        arrays = {}
        for name, chunk in (*zip(inputs, chunks, strict=False), *named.items()):
            if chunk is None:
                continue
            array = np.asarray(chunk)
            if array.ndim == 0 or (dtype := _native(array.dtype)) is None:
                raise self._refuse(f"input '{name}' must be an array of numbers, time first.")
            arrays[name] = np.ascontiguousarray(array, dtype)
        return arrays

    def _start(self, chunks: dict[str, NDArray[Any]], last: bool) -> Node:
        spec = self._block.spec
        if missing := [n for n, port in spec.inputs.items() if not (port.optional or n in chunks)]:
            raise self._refuse(f"needs an array for its input '{missing[0]}'.")
        signals = {
            name: Signal(
                chunk.dtype, chunk.shape[1:], self._rate, length=len(chunk) if last else None
            )
            for name, chunk in chunks.items()
        }
        try:
            binding = bind(self._block, signals, self.outputs, Context(spec.name, self.services))
        except BlockError as error:
            raise self._refuse(str(error), error.parameter) from error
        # Arrays may hold any number type; the wires hold what the block computes in.
        readers = {
            name: Reader(Wire(Signal(inlet.dtype, inlet.signal.shape), limited=False), inlet)
            for name, inlet in binding.inlets.items()
        }
        wires = {
            name: Wire(signal, binding.outlets[name].leading, limited=False)
            for name, signal in binding.signals.items()
        }
        self._taps = {
            name: Reader(wires[name], Inlet(name, wires[name].signal, wires[name].signal.dtype, ()))
            for name in self.outputs
        }
        return Node(self._name, binding, readers, wires)

    def _feed(self, chunks: dict[str, NDArray[Any]], last: bool, steps: int | None = None) -> Any:
        whole = last and not self._node
        node = self._node = self._node or self._start(chunks, last)
        if node.finished and node.readers and all(r.wire.ended for r in node.readers.values()):
            raise self._refuse("the stream has finished. Start another with .stream().")
        if last and not node.readers and any(s.endless for s in node.binding.signals.values()):
            if node.worker.position == 0:
                raise self._refuse("is endless. Give it a length, or take chunks from .stream().")
            node.limit = node.worker.position
        self._conveyor = None
        for name, chunk in chunks.items() if whole else ():
            if chunk.size > _ITEMS_AT_A_TIME and (wire := node.readers[name].wire).checked_bytes:
                wire.verified = 0
                node.unverified.append(name)
        lent = self._load(node, chunks, last)
        try:
            self._advance(node, steps)
            if last:
                if self.draws and isinstance(block := node.binding.block, PlotSink):
                    panels: list[tuple[Any, Panel]] = [(block.path, block.panel())]
                    write_figures(panels, "", block.context)
                self.services.commit()
        except BaseException:
            self._abandon()
            raise
        outputs = [self._take(tap, last, steps) for tap in self._taps.values()]
        for wire in () if last else lent:
            wire.release()  # the caller may reuse its array
        return node.worker.report() if last and not outputs else self._packed(outputs)

    def _load(self, node: Node, chunks: dict[str, NDArray[Any]], last: bool) -> list[Wire]:
        """Put the chunks on their wires. Returns those that have borrowed theirs."""
        checked = [self._checked(node, name, chunk) for name, chunk in chunks.items()]
        for reader in node.readers.values():
            reader.wire.ended = last
        return [wire for wire, chunk in checked if wire.borrow(chunk)]

    def _abandon(self) -> None:
        assert self._node
        self.services.abandon()
        self._node.finished, self._conveyor = True, None
        for reader in self._node.readers.values():
            reader.wire.ended = True

    def _packed(self, outputs: list[NDArray[Any]]) -> Any:
        if len(outputs) > 1:
            return outputs_tuple(self._name, self.outputs)(*outputs)
        return outputs[0] if outputs else None

    def _checked(self, node: Node, name: str, chunk: NDArray[Any]) -> tuple[Wire, NDArray[Any]]:
        reader = node.readers.get(name)
        if reader is None:
            raise self._refuse(f"the first chunk had no input '{name}'.")
        wire = reader.wire
        dtype = wire.signal.dtype
        fits = chunk.dtype == dtype or np.can_cast(chunk.dtype, dtype, "same_kind")
        if not fits or chunk.shape[1:] != wire.signal.shape:
            now = Signal(chunk.dtype, chunk.shape[1:])
            raise self._refuse(f"input '{name}' began as {wire.signal}, and is now {now}.")
        suspect = wire.checked_bytes and chunk.dtype.kind in "fc" and name not in node.unverified
        if suspect and (bad := first_not_finite(chunk)) is not None:
            raise cannot_take(wire, f"its input '{name}'", wire.written + bad)
        return wire, chunk.astype(dtype, copy=False)

    def _advance(self, node: Node, steps: int | None) -> None:
        known = steps is None and (node.stepping or node.limit < NEVER) and not node.finished
        expected = node.steps_ready() if known else steps or 0
        for name, tap in self._taps.items():
            if expected > 0 and name in node.sampled and not node.binding.whole_record:
                # A released wire has no spare room, so this gives it exactly what is needed.
                tap.wire.resize(tap.wire.capacity + expected * node.sampled[name].per_step)
        most = max(_ITEMS_AT_A_TIME // node.worker.stride, 1)
        if steps is None:
            least, started = most, time.perf_counter()
            seconds = _KERNEL_SECONDS if node.binding.is_kernel else _PYTHON_SECONDS
            while node.advance(most):
                before, started = started, time.perf_counter()
                fitting = most * seconds / (started - before + 1e-9)
                most = max(int(min(fitting, 64 * least)), least)
            return
        tap = next(iter(self._taps.values()))
        while (short := steps - (tap.wire.written - tap.position)) > 0 and not node.finished:
            node.advance(min(short, most))

    def _take(self, tap: Reader, last: bool, most: int | None) -> NDArray[Any]:
        wire = tap.wire
        stop = wire.written if most is None else min(wire.written, tap.position + most)
        items = wire.buffer[tap.position - wire.base : stop - wire.base]
        tap.position = stop
        if not last:
            wire.release()  # the buffer now belongs to the caller
        return items


@functools.lru_cache(64)
def _native(dtype: np.dtype[Any]) -> np.dtype[Any] | None:
    """The nearest type that the processor computes in; None if it holds no numbers."""
    if dtype.kind not in "biufc" and not dtype.names:
        return None
    return np.dtype({"e": "f", "g": "d", "G": "D"}.get(dtype.char, dtype)).newbyteorder("=")
