"""A block that stays set up for inputs of certain types and lengths."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import read_only
from ..block.geometry import NEVER
from ..block.spec import outputs_tuple
from ..plotting.panels import PlotSink
from .checkpoint import Step
from .finite import all_finite, float_bytes, floats_of
from .node import Node
from .scheduler import is_native
from .spreading import LEAST_STEPS, Checks
from .stream import Stream
from .wires import Reader, mirror
from .workers import NativeWorker, Worker

MOST_COPIED_BYTES = 2**20  # beyond this, copying in and out costs as much as setting up
Results = dict[str, NDArray[Any]]


def replay_of(stream: Stream, arrays: dict[str, NDArray[Any]]) -> "Replay | None":
    node = stream.loaded(arrays)
    steps = node.total_steps()
    if isinstance(node.binding.block, PlotSink) or node.free or steps == NEVER:
        return None
    kind = next((kind for kind in (_InPlace, _Copying) if kind.suits(node, steps)), None)
    if not kind or node.worker.checkpoint() is None:
        return None
    replay = kind(node, list(arrays), stream.outputs, steps)
    replay.restore = node.worker.checkpoint()
    return replay if replay.restore else None


class Replay:
    """It gives None where anything goes wrong, and leaves the explaining to a stream."""

    @staticmethod
    def suits(node: Node, steps: int) -> bool:
        raise NotImplementedError

    def __init__(self, node: Node, inputs: list[str], outputs: tuple[str, ...], steps: int):
        self.worker, self.steps, self.outputs = node.worker, steps, outputs
        self.collect = len(outputs) > 1 and outputs_tuple(node.name, outputs)
        self.restore: list[Step] | None = None

    def run(self, arrays: Sequence[NDArray[Any]]) -> Results | None:
        """The outputs of samples, in arrays that the caller may keep."""
        raise NotImplementedError

    def rewound(self) -> Worker:
        for step in self.restore or ():
            step()
        return self.worker

    def __call__(self, arrays: Sequence[NDArray[Any]]) -> Any:
        worker = self.worker
        try:
            if (results := self.run(arrays)) is None:
                return None
            if not self.outputs:
                return copy.deepcopy(worker.report())
        except Exception:
            return None
        finally:
            events = {name: found.drain() for name, found in worker.events.items()}
        for name, batches in events.items():
            results[name] = _joined(batches, worker.events[name].dtype)
        return (
            self.collect(*map(results.get, self.outputs))
            if self.collect
            else results[self.outputs[0]]
        )


class _InPlace(Replay):
    """For a kernel that can work on long arrays where they are."""

    @staticmethod
    def suits(node: Node, steps: int) -> bool:
        if not is_native(node) or node.worker.events or steps < LEAST_STEPS:
            return False
        for reader in node.readers.values():
            (first, stop), length = reader.window_range(steps), reader.wire.written
            unread = reader.inlet.overlap or first or stop < length
            if reader.inlet.preview or first < 0 or stop > length or (unread and node.strict):
                return False
        return all(
            not outlet.leading and node.room_for(name, steps) == node.length_of(name)
            for name, outlet in node.sampled.items()
        )

    def __init__(self, node: Node, inputs: list[str], outputs: tuple[str, ...], steps: int):
        super().__init__(node, inputs, outputs, steps)
        readers = {name: node.readers[name] for name in inputs}
        self.windows = {name: slice(*r.window_range(steps)) for name, r in readers.items()}
        self.layouts = {
            name: ((node.length_of(name), *outlet.shape), outlet.dtype)
            for name, outlet in node.sampled.items()
        }
        self.strict = node.strict
        self.worker.begin({name: reader.preview().copy() for name, reader in readers.items()})

    def run(self, arrays: Sequence[NDArray[Any]]) -> Results | None:
        worker = self.rewound()
        assert isinstance(worker, NativeWorker)
        inputs = {
            name: read_only(np.ascontiguousarray(x[window], worker.binding.inlets[name].dtype))
            for (name, window), x in zip(self.windows.items(), arrays, strict=True)
        }
        results = {name: np.empty(*layout) for name, layout in self.layouts.items()}
        checks = Checks([*inputs.values()] * self.strict, [*results.values()] * self.strict)
        if not worker.work_checked(inputs | results, self.steps, checks):
            return None
        worker.finish({})
        return results


class _Copying(Replay):
    """For any block on short arrays. It has buffers of its own, with the padding in them."""

    @staticmethod
    def suits(node: Node, steps: int) -> bool:
        wires = {name: node.wires[name] for name in node.sampled}
        sizes = [(w.leading + node.room_for(n, steps)) * w.item_bytes for n, w in wires.items()]
        return sum(sizes) <= 4 * MOST_COPIED_BYTES and all(
            reader.wire.buffer.nbytes <= 2 * MOST_COPIED_BYTES for reader in node.readers.values()
        )

    def __init__(self, node: Node, inputs: list[str], outputs: tuple[str, ...], steps: int):
        super().__init__(node, inputs, outputs, steps)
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

    def run(self, arrays: Sequence[NDArray[Any]]) -> Results | None:
        for feed, x in zip(self.feeds, arrays, strict=True):
            feed.fill(x)
        worker = self.rewound()
        if not all(map(all_finite, self.checked_inputs)):
            return None
        if self.adapts:
            worker.begin(self.previews)
        if self.steps and worker.work(self.ports, self.steps) not in (None, self.steps):
            return None
        worker.finish(self.summaries)
        if not all(map(all_finite, self.checked_outputs)):
            return None
        return {name: array.copy() for name, array in self.results.items() if name in self.outputs}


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
        seen = read_only(self.padded)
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
