"""Calls on whole arrays. On small ones the set-up takes longer than the work, so it is kept."""

import copy
import hashlib
import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .block import Block
from .figures import PlotSink
from .finite import all_finite, float_bytes, floats_of
from .node import Node
from .spec import outputs_tuple
from .stream import Stream
from .wires import NEVER, Reader, mirror

_MOST_BYTES = 2**20  # beyond this, copying in and out costs as much as setting up
_MOST_KEPT = 32
_recent: dict[Any, "Replay | bool"] = {}
"""By block and arguments: a replay, or whether it is worth trying to make one."""


def call(
    block: Block,
    inputs: Sequence[Any],
    named: dict[str, Any],
    rate: float | None,
    seed: int,
    outputs: Sequence[str] | None,
) -> Any:
    arrays = *inputs, *named.values()
    key = [rate, seed, outputs is None or tuple(outputs), *named]
    for x in arrays:
        if type(x) is not np.ndarray or x.nbytes > _MOST_BYTES:
            return Stream(block, rate, seed, outputs).finish(*inputs, **named)
        key += x.dtype, x.shape
    kept = _recent.pop(frozen := (_identity(block), *key), None)  # out of other threads' reach
    if kept is True:
        ports = *list(block.spec.inputs)[: len(inputs)], *named
        kept = Replay.of(Stream(block, rate, seed, outputs), dict(zip(ports, arrays, strict=True)))
    if not isinstance(kept, Replay) or (result := kept(arrays)) is None:
        stream = Stream(block, rate, seed, outputs)
        result = stream.finish(*inputs, **named)
        kept = not stream.services.entered if kept is None else kept
    if len(_recent) >= _MOST_KEPT:
        _recent.clear()
    _recent[frozen] = kept
    return result


def _identity(block: Block) -> Any:
    """Equal for equal blocks, since a loop often makes its block anew.

    Not so for a script's own blocks, whose `setup` may read a variable that changes in between.
    """
    values, cls = vars(block), type(block)
    if "_identity" not in values:
        digest = hashlib.sha256(pickle.dumps(block.parameters)).digest()
        values["_identity"] = cls, object() if cls.__module__ == "__main__" else digest
    return values["_identity"]


class Replay:
    """A block that is set up for inputs of certain types and lengths, and the arrays it works on.

    It gives None where anything goes wrong, and leaves the explaining to a stream.
    """

    @staticmethod
    def of(stream: Stream, arrays: dict[str, NDArray[Any]]) -> "Replay | bool":
        node = stream.loaded(arrays)
        draws = isinstance(node.binding.block, PlotSink)
        if draws or node.free or (steps := node.total_steps()) == NEVER:
            return False
        wires = {name: node.wires[name] for name in node.sampled}
        sizes = [(w.leading + node.room_for(n, steps)) * w.item_bytes for n, w in wires.items()]
        if sum(sizes) > 4 * _MOST_BYTES or node.worker.checkpoint() is None:
            return False
        replay = Replay(node, list(arrays), stream.outputs, steps)
        return replay.restore is not None and replay

    def __init__(self, node: Node, inputs: list[str], outputs: tuple[str, ...], steps: int):
        self.worker, self.steps, self.outputs = node.worker, steps, outputs
        self.collect = len(outputs) > 1 and outputs_tuple(node.name, outputs)
        self.feeds = [_Feed(node.readers[name], steps) for name in inputs]
        self.ports = {name: feed.window for name, feed in zip(inputs, self.feeds, strict=True)}
        self.previews = {name: feed.preview for name, feed in zip(inputs, self.feeds, strict=True)}
        self.results, self.summaries = {}, {}
        for name, outlet in node.sampled.items():
            room, length = node.room_for(name, steps), node.length_of(name)
            array = np.zeros((outlet.leading + max(room, length), *outlet.shape), outlet.dtype)
            self.ports[name], self.results[name] = array[outlet.leading :][:room], array[:length]
            if not outlet.per_step:
                self.summaries[name] = array
        self.checked_inputs = _floats([feed.body for feed in self.feeds] * node.strict)
        self.checked_outputs = _floats([*self.results.values()] * node.strict)
        self.adapts = any(map(len, self.previews.values())) or not node.binding.is_kernel
        """`begin` looks at the signal, or may at the clock, and so must run each time."""
        if not self.adapts:
            self.worker.begin(self.previews)
        self.restore = self.worker.checkpoint()

    def __call__(self, arrays: Sequence[NDArray[Any]]) -> Any:
        for feed, x in zip(self.feeds, arrays, strict=True):
            feed.fill(x)
        for step in self.restore or ():
            step()
        worker = self.worker
        if not all(map(all_finite, self.checked_inputs)):
            return None
        try:
            if self.adapts:
                worker.begin(self.previews)
            if self.steps and worker.work(self.ports, self.steps) not in (None, self.steps):
                return None
            worker.finish(self.summaries)
            report = None if self.outputs else copy.deepcopy(worker.report())
        except Exception:
            return None
        finally:
            events = {name: found.drain() for name, found in worker.events.items()}
        if not all(map(all_finite, self.checked_outputs)):
            return None
        if not self.outputs:
            return report
        results = [
            self.results[name].copy()
            if name in self.results
            else _joined(events[name], worker.events[name].dtype)
            for name in self.outputs
        ]
        return self.collect(*results) if self.collect else results[0]


def _floats(arrays: list[NDArray[Any]]) -> list[NDArray[Any]]:
    return [floats_of(array) for array in arrays if float_bytes(array.dtype)]


def _joined(batches: list[NDArray[Any]], dtype: np.dtype[Any]) -> NDArray[Any]:
    if len(batches) == 1:
        return batches[0].astype(dtype, copy=False)
    return np.concatenate(batches, dtype=dtype) if batches else np.empty(0, dtype)


class _Feed:
    """An input between its padding."""

    def __init__(self, reader: Reader, steps: int):
        inlet, length = reader.inlet, reader.wire.written
        first, stop = reader.window_range(steps) if steps else (0, 0)
        low, high = min(first, 0), max(stop, length)
        self.padded = reader.items(low, high).copy()
        self.body = self.padded[-low : length - low].reshape(length, *inlet.signal.shape)
        seen = self.padded.view()
        seen.flags.writeable = False
        self.window = seen[first - low : stop - low]
        self.preview = seen[-low:][slice(*reader.preview_range())]
        self.mirrored = inlet.pad in ("edge", "reflect") and length > 0
        if self.mirrored:
            outside = np.r_[low:0, length:high]
            self.outside, self.inside = outside - low, mirror(outside, length, inlet.pad) - low

    def fill(self, x: NDArray[Any]) -> None:
        self.body[...] = x
        if self.mirrored:
            self.padded[self.outside] = self.padded[self.inside]
