"""A block fed with arrays. A call on whole arrays is a stream of one chunk."""

import copy
import sys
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
from ..errors import BlockError, InputError, Problem
from ..notebook import showing_progress
from ..plan.bind import bind
from ..plotting.files import write_figures
from ..plotting.panels import PlotSink
from . import arguments, sharing
from .cloning import clone
from .labelled import adapter_for
from .node import POLL_SECONDS, Node
from .pace import BATCH_CHUNK, PYTHON_CHUNK, kernel_pace, python_pace
from .readers import Reader
from .wires import Wire

# A kernel gets about this much at a time, which is checked for NaN while it is in the cache.
_TILE_BYTES = 2**16
# Shorter chunks are copied into and out of buffers that stay. Longer ones change hands.
_MOST_COPIED_BYTES = 2**18

Arrays = dict[str, NDArray[Any]]


class Stream:
    """Call it with each chunk, then call `finish()`. Each returns the outputs that are ready.

    Joined, they equal those of one call on the whole signal, bit for bit. `copy.deepcopy` gives a
    stream that goes on by itself from the same state.
    """

    def __init__(self, block: Block, rate: Any, seed: Any, outputs: Sequence[str] | None):
        self._block = block
        self._name = type(block).__name__
        self._inputs = block.spec.inputs
        try:
            self.rate = None if rate is None else arguments.sample_rate(rate)
            self.services = Services(arguments.whole_number("seed", seed))
            self.outputs = arguments.chosen_outputs(block.spec, outputs)
        except BlockError as error:
            raise self._refusal(error) from None
        self.draws = True
        """Whether a plot sink writes its figure at the end."""
        self.descriptions: dict[str, dict[str, Any]] = {}
        """By input, further fields of its `Signal`, such as `start` and `unit`. Set them first."""
        self._node: Node | None = None
        self._ended = False

    def __call__(self, *chunks: Any, **named_chunks: Any) -> Any:
        """Feed the next chunk of each input. A source takes the number of items to make."""
        if self._inputs:
            return self._feed(self._by_port(chunks, named_chunks), last=False)
        try:
            count = arguments.whole_number("the number of items", *chunks)
        except BlockError as error:
            raise self._refusal(error) from None
        return self._feed({}, last=False, count=count)

    def finish(self, *chunks: Any, **named_chunks: Any) -> Any:
        """End the inputs, after a last chunk if one is given, and return the tail."""
        return self._feed(self._by_port(chunks, named_chunks), last=True)

    def call(self, chunks: Sequence[Any], named: dict[str, Any]) -> Any:
        """Take whole inputs, as a block's call does. Labelled ones give labelled results."""
        if "ipykernel" not in sys.modules:  # spares other programs a few microseconds
            return self._call(chunks, named)
        with showing_progress(self._name, self._progress):
            return self._call(chunks, named)

    def _progress(self) -> float | None:
        """The share of the call that is done; None while it compiles, or if that is unknown."""
        if activity := self.services.activity:
            return activity[1]
        node = self._node
        return (
            node.position / node.limit if node and 0 < node.position <= node.limit < NEVER else None
        )

    def _call(self, chunks: Sequence[Any], named: dict[str, Any]) -> Any:
        if not (adapter := adapter_for((*chunks, *named.values()))):
            return self._feed(self._by_port(chunks, named), last=True)
        try:
            return adapter(self._block, self, self._named(chunks, named))
        except BlockError as error:
            raise self._refusal(error) from None

    def set(self, **changes: Any) -> None:
        """Change live parameters from the next chunk on."""
        if self._node is None:
            self._block = self._block.replace(**changes)
            return
        for name, value in changes.items():
            try:
                self._node.set(name, value)
            except BlockError as error:
                raise self._refusal(error) from None

    @property
    def report(self) -> dict[str, Any]:
        """The block's results so far, and the values that `auto` chose."""
        return self._node.worker.report() if self._node and self._node.begun else {}

    @property
    def signals(self) -> dict[str, Signal]:
        """What each output gives. That is known from the first chunk on."""
        return self._node.binding.signals if self._node else {}

    @property
    def searched(self) -> float:
        """The time up to which it has worked through its input. Later samples still wait in it."""
        return self._node.time if self._node else 0.0

    @property
    def state(self) -> Any:
        """The running copy of the block, to read its state from; a list if there are channels."""
        return self._node and self._node.worker.snapshot()

    def __deepcopy__(self, memo: Any) -> "Stream":
        if self.services.holds_resources:
            raise self._refusal("has a file or a device open, so its stream cannot be copied.")
        twin = object.__new__(Stream)
        vars(twin).update(vars(self))
        if (node := self._node) is None:
            twin.services = copy.deepcopy(self.services)
            return twin
        node.worker.snapshot()
        binding = clone(node.binding)
        twin.services = binding.block.context.services
        twin._adopt(node.twin(binding, shared=False))
        for tap, original in zip(twin._taps, self._taps, strict=True):
            tap.position = original.position
        return twin

    def __reduce__(self) -> Any:
        """Refuse to pickle or `copy.copy` a running stream: two would share one state."""
        if self._node:
            raise TypeError(
                f"A running stream of {self._name} cannot be pickled or shallowly copied. Use "
                "copy.deepcopy, or send the block and start its stream in the other process."
            )
        return Stream, (self._block, self.rate, self.services.seed, self.outputs)

    def _refusal(self, cause: str | BlockError) -> InputError:
        return InputError(Problem(str(cause), self._name, getattr(cause, "parameter", None)))

    def _named(self, chunks: Sequence[Any], named: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a call by the name of their input, without those that are None."""
        inputs = self._inputs
        if len(chunks) > len(inputs) or (named and not named.keys() <= inputs.keys()):
            raise self._refusal(f"its inputs are: {', '.join(inputs) or 'none'}.")
        given = (*zip(inputs, chunks, strict=False), *named.items())
        return {name: chunk for name, chunk in given if chunk is not None}

    def _by_port(self, chunks: Sequence[Any], named: dict[str, Any]) -> Arrays:
        """The arguments of a call as checked arrays."""
        accepts_nan, arrays = self._block.spec.traits.accepts_nan, self._named(chunks, named)
        try:
            for name, chunk in arrays.items():
                arrays[name] = arguments.samples(name, chunk, accepts_nan)
        except BlockError as error:
            raise self._refusal(error) from None
        return arrays

    def _start(self, chunks: Arrays, last: bool) -> Node:
        """Set the block up for signals like the first chunks, between wires of its own."""
        spec, signals = self._block.spec, {}
        for name, port in spec.inputs.items():
            if (chunk := chunks.get(name)) is not None:
                fields: dict[str, Any] = {"rate": self.rate, "length": len(chunk) if last else None}
                fields |= self.descriptions.get(name, {})
                signals[name] = Signal(chunk.dtype, chunk.shape[1:], **fields)
            elif not port.optional:
                raise self._refusal(f"needs an array for its input '{name}'.")
        try:
            if not spec.traits.elementwise:
                arguments.require_time_first(spec, chunks, last)
            binding = bind(self._block, signals, self.outputs, Context(spec.name, self.services))
            if spec.traits.elementwise and binding.shifts_time:
                arguments.require_time_first(spec, chunks, last)
        except BlockError as error:
            raise self._refusal(error) from error
        readers, wires, widest = {}, {}, 1
        for name, inlet in binding.inlets.items():
            # Later chunks may have other number types, so the wire holds the one computed in.
            signal = inlet.signal
            if signal.dtype != inlet.dtype:
                signal = Signal(inlet.dtype, signal.shape)
            wire = Wire(signal, f"its input '{name}'", limited=False)
            readers[name], widest = Reader(wire, inlet), max(widest, wire.item_bytes)
        for name, signal in binding.signals.items():
            wire = wires[name] = Wire(signal, name, binding.outlets[name].leading, limited=False)
            wire.poison, widest = self.services.poison, max(widest, wire.item_bytes)
        return self._adopt(Node(self._name, binding, readers, wires, _TILE_BYTES // widest))

    def _adopt(self, node: Node) -> Node:
        self._node = node
        self._taps = [
            Reader(node.wires[name], Inlet.tap(node.wires[name].signal)) for name in self.outputs
        ]
        most = BATCH_CHUNK if node.binding.batch else PYTHON_CHUNK
        self._pace = kernel_pace() if node.is_native else python_pace(node.worker.stride, most=most)
        return node

    def _feed(self, chunks: Arrays, last: bool, count: int | None = None) -> Any:
        """Take chunks, or for a source make `count` items, and return what is then ready."""
        is_only = last and not self._node
        node = self._node or self._start(chunks, last)
        if self._ended and node.readers:
            raise self._refusal("the stream has finished. Start another with .stream().")
        if last and not node.readers and node.is_endless and node.limit == NEVER:
            if not node.position:
                raise self._refusal("is endless. Give it a length, or take chunks from .stream().")
            node.limit = node.stage.stop = node.position
        lent = self._put(node, chunks, is_only)
        if last:
            self._ended = True
            for reader in node.readers.values():
                reader.wire.ended = True
        try:
            self._run(node, last, count)
            if last:
                self._complete(node)
        except BaseException:
            self._ended = node.finished = True
            self.services.abandon()
            raise
        outputs = [self._take(tap, last, count) for tap in self._taps]
        if not last:
            for wire in lent:
                wire.resize(0)  # the caller may reuse its array
        if len(outputs) > 1:
            return outputs_tuple(self._name, self.outputs)(*outputs)
        if outputs:
            return outputs[0]
        return node.worker.report() if last else None

    def _put(self, node: Node, chunks: Arrays, is_only: bool) -> list[Wire]:
        """Put the chunks on their wires, or refuse them all. Returns the wires that borrow theirs.

        The only chunk of a call is checked for NaN as it is used, to read it from memory once.
        """
        filled, lent = [], []
        try:
            for name, chunk in chunks.items():
                wire = self._wire_for(node, name, chunk)
                filled.append((wire, wire.written))
                if not is_only and chunk.nbytes <= _MOST_COPIED_BYTES:
                    wire.append(chunk)
                elif wire.borrow(np.ascontiguousarray(chunk, wire.signal.dtype)):
                    lent.append(wire)
                if not is_only:
                    wire.verify()
        except Exception:
            for wire, written in filled:
                wire.written, wire.verified = written, min(wire.verified, written)
                wire.resize(0)
            raise
        return lent

    def _wire_for(self, node: Node, name: str, chunk: NDArray[Any]) -> Wire:
        if (reader := node.readers.get(name)) is None:
            raise self._refusal(f"the first chunk had no input '{name}'.")
        signal = reader.wire.signal
        fits = chunk.dtype == signal.dtype or np.can_cast(chunk.dtype, signal.dtype, "same_kind")
        if not fits or chunk.shape[1:] != signal.shape:
            before, now = Signal(signal.dtype, signal.shape), Signal(chunk.dtype, chunk.shape[1:])
            raise self._refusal(f"input '{name}' began as {before}, and is now {now}.")
        return reader.wire

    def _run(self, node: Node, last: bool, count: int | None) -> None:
        """Advance the node as far as its input allows; a source, until it has made `count`."""
        if node.finished or not node.prepare():
            return
        steps = node.steps_ready()
        if count is not None:
            steps = min(steps, self._steps_for(node, count))
        target = node.position + steps - steps % node.stage.frame_steps
        # Short chunks find the room that earlier ones had. A source may not know its length.
        if (last or steps > node.stage.round_steps) and steps < NEVER // 2:
            node.reserve(steps)
            if sharing.can_share(node, steps):
                sharing.share(node, steps)
        pace = self._pace
        while count is None or self._steps_for(node, count):
            started, before = time.perf_counter(), node.position
            most = pace.size if count is None else min(pace.size, self._steps_for(node, count))
            if node.advance(most):
                if count is None and not last and node.position >= target:
                    return
                pace.record(started, node.position - before)
            elif node.is_waiting:
                time.sleep(POLL_SECONDS)
            elif node.finished or not node.grow_full_wires():
                return

    def _steps_for(self, node: Node, count: int) -> int:
        """The steps, in whole frames, that a source needs to have `count` items ready."""
        tap = self._taps[0]
        missing = max(count - (tap.wire.written - tap.position), 0)
        frame = node.stage.frame_steps
        per_frame = frame * max(node.binding.outlets[self.outputs[0]].per_step, 1)
        return -(-missing // per_frame) * frame

    def _complete(self, node: Node) -> None:
        """Draw a plot sink's figure, and give the files that were written their real names."""
        block = node.binding.block
        if self.draws and isinstance(block, PlotSink):
            write_figures([(block.path, block.panel())], "", block.context)
        self.services.commit()

    def _take(self, tap: Reader, last: bool, most: int | None) -> NDArray[Any]:
        wire, start = tap.wire, tap.position
        stop = tap.position = wire.written if most is None else min(wire.written, start + most)
        items = wire.items(start, stop)
        if last and 2 * len(items) >= wire.capacity:
            return items
        if items.nbytes <= _MOST_COPIED_BYTES:
            return items.copy()
        wire.resize(0)  # the buffer now belongs to the caller
        return items
