"""A flowgraph with ports, fed chunk by chunk. It runs as a subgraph between sources and sinks."""

import dataclasses
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block.base import Block
from ..block.geometry import END, Outlet
from ..block.ports import Anything, In, Out
from ..block.signal import Signal
from ..block.spec import outputs_tuple
from ..errors import BlockError, InputError
from ..graph.model import Connection, Entry, Graph, Pin
from ..graph.subgraphs import SEPARATOR, load_subgraph
from ..plan.planner import Plan, plan
from ..plan.resolve import Options
from . import arguments
from .result import Result
from .run import Run

_INNER = "graph"
"""The subgraph's name, which messages show and random blocks draw from."""


@dataclasses.dataclass
class _Queue:
    """The items that wait at a port."""

    chunks: list[NDArray[Any]] = dataclasses.field(default_factory=list)
    ended: bool = False

    def __len__(self) -> int:
        return sum(map(len, self.chunks))


class GraphStream:
    """Call it with each chunk, then call `finish()`, as you would a block's `Stream`.

    The inputs count as endless, so a block that needs the whole record is refused.
    """

    def __init__(self, graph: Graph, options: Options, rate: Any, outputs: Sequence[str] | None):
        if graph.path is None:
            raise InputError("To be a stream, a flowgraph needs a file with 'ports'.")
        try:
            self._class = load_subgraph(graph.path.name, graph.folder, options.registry.get)
        except BlockError as error:
            raise InputError(str(error)) from None
        self._class.graph = graph  # with the changes made since it was loaded
        self._options = options
        self.spec = self._class.spec
        """Its ports and parameters."""
        try:
            self._rate = None if rate is None else arguments.sample_rate(rate)
            self.outputs = arguments.chosen_outputs(self.spec, outputs)
        except BlockError as error:
            raise self._refusal(error) from None
        self._waiting: dict[str, _Queue] = {}
        self._ready = {name: _Queue() for name in self.outputs}
        self._signals: dict[str, Signal] = {}
        self._run: Run | None = None
        self._ended = False
        self.result: Result | None = None
        """Once it has finished: the files that it wrote, and what its blocks reported."""

    def __call__(self, *chunks: Any, **named_chunks: Any) -> Any:
        """Feed the next chunk of each input. Without inputs, it takes the number of items."""
        if self.spec.inputs:
            self._advance(self._put(chunks, named_chunks), None)
            return self._take(None)
        try:
            count = arguments.whole_number("the number of items", *chunks)
        except BlockError as error:
            raise self._refusal(error) from None
        self._advance(self._put((), {}), count)
        return self._take(count)

    def finish(self, *chunks: Any, **named_chunks: Any) -> Any:
        """End the inputs, after a last chunk if one is given, and return the tail.

        A flowgraph without inputs is stopped where it is.
        """
        run = self._put(chunks, named_chunks)
        self._ended = True
        for queue in self._waiting.values():
            queue.ended = True
        if not self.spec.inputs:
            run.stop()
        self.result = run.execute()
        return self._take(None)

    @property
    def report(self) -> dict[str, dict[str, Any]]:
        """What each block has reported so far."""
        reports = self._run.reports() if self._run else {}
        return {name.partition(SEPARATOR)[2]: values for name, values in reports.items()}

    @property
    def searched(self) -> float:
        """The time up to which all blocks that find events have worked through the inputs."""
        if not self._run:
            return 0.0
        inputs = {f"in-{port}" for port in self._waiting}
        times = [
            node.time
            for node in self._run.network.active
            if any(w.signal.is_events and w.signal.sources & inputs for w in node.wires.values())
        ]
        return min(times, default=math.inf)

    @property
    def signals(self) -> dict[str, Signal]:
        """What each output gives. That is known from the first chunk on."""
        return {port: signal for port, signal in self._signals.items() if port in self.outputs}

    def signals_for(self, inputs: Mapping[str, Signal]) -> dict[str, Signal]:
        """The signal at each port, for inputs of these types. Nothing is run or compiled."""
        return self._at_ports(self._plan(inputs), inputs)

    def _refusal(self, cause: object) -> InputError:
        return InputError(f"{self.spec.name}: {cause}".strip())

    def _plan(self, inputs: Mapping[str, Signal]) -> Plan:
        """Plan the flowgraph with a source at each input and a sink at each output."""
        classes: dict[str, type[Block]] = {_INNER: self._class}
        connections = []
        for port, signal in inputs.items():
            classes[f"in-{port}"] = _source(port, signal, self._waiting)
            connections.append(Connection(Pin(f"in-{port}"), Pin(_INNER, port)))
        for port, queue in self._ready.items():
            classes[f"out-{port}"] = _sink(port, queue)
            connections.append(Connection(Pin(_INNER, port), Pin(f"out-{port}")))
        registry = self._options.registry.extended()
        for cls in classes.values():
            registry.register(cls)
        blocks = {name: Entry(cls.spec.name) for name, cls in classes.items()}
        settings = {_INNER + SEPARATOR + k: v for k, v in self._options.settings.items()}
        planned = plan(
            Graph(self._class.graph.title, blocks=blocks, connections=tuple(connections)),
            dataclasses.replace(self._options, settings=settings, registry=registry),
        )
        planned.require_valid()
        for port in self.outputs:
            if f"out-{port}" not in planned.bindings:
                raise self._refusal(f"the block behind its output '{port}' is switched off.")
        if inputs and (unfed := _endless_and_unfed(planned, {f"in-{port}" for port in inputs})):
            raise self._refusal(f"'{unfed}' would never end, as no input leads to it.")
        return planned

    def _at_ports(self, planned: Plan, inputs: Mapping[str, Signal]) -> dict[str, Signal]:
        pins = {port: Pin(f"in-{port}", "y") for port in inputs}
        pins |= {port: planned.resolved.feeds[Pin(f"out-{port}", "x")] for port in self.outputs}
        return {port: planned.signals[pin] for port, pin in pins.items()}

    def _start(self, chunks: Mapping[str, NDArray[Any]]) -> Run:
        inputs = {n: Signal(c.dtype, c.shape[1:], self._rate) for n, c in chunks.items()}
        planned = self._plan(inputs)
        planned.services.warn = warnings.warn
        for warning in planned.warnings:
            warnings.warn(warning, stacklevel=4)
        self._signals = self._at_ports(planned, inputs)
        self._waiting.update({port: _Queue() for port in inputs})
        self._run = Run(planned)
        return self._run

    def _put(self, chunks: Sequence[Any], named: Mapping[str, Any]) -> Run:
        """Queue the chunks at their ports, or refuse them all. The first ones start the run."""
        inputs = self.spec.inputs
        if self._ended:
            raise self._refusal("the stream has finished. Start another with .stream().")
        if len(chunks) > len(inputs) or not named.keys() <= inputs.keys():
            raise self._refusal(f"its inputs are: {', '.join(inputs) or 'none'}.")
        given = dict(zip(inputs, chunks, strict=False), **named)
        try:
            arrays = {port: arguments.samples(port, chunk, True) for port, chunk in given.items()}
            arguments.require_time_first(self.spec, arrays, False)
        except BlockError as error:
            raise self._refusal(error) from None
        if events := [port for port, array in arrays.items() if array.dtype.names]:
            raise self._refusal(f"as a stream it takes only samples, and '{events[0]}' has events.")
        run = self._run or self._start(arrays)
        for port, array in arrays.items():
            if port not in self._waiting:
                raise self._refusal(f"the first chunk had no input '{port}'.")
            before, now = self._signals[port], Signal(array.dtype, array.shape[1:], self._rate)
            if now.shape != before.shape or not np.can_cast(now.dtype, before.dtype, "same_kind"):
                raise self._refusal(f"input '{port}' began as {before}, and is now {now}.")
        for port, array in arrays.items():
            if len(array):
                self._waiting[port].chunks.append(array)
        return run

    def _advance(self, run: Run, count: int | None) -> None:
        """Run until the inputs are used up or, without any, until `count` items are ready."""
        network = run.network
        try:
            if count is None:
                while network.active and network.advance():
                    pass
            else:
                while network.active and len(self._ready[self.outputs[0]]) < count:
                    network.turn()
        except BaseException:
            self._ended = True
            run.plan.services.abandon()
            raise
        for port, queue in self._waiting.items():
            # What is left waits for another input, and the caller may reuse its array.
            is_read = not network.nodes[f"in-{port}"].finished
            queue.chunks = [*queue.chunks[:-1], *map(np.copy, queue.chunks[-1:])] if is_read else []

    def _take(self, most: int | None) -> Any:
        arrays = []
        for port, queue in self._ready.items():
            signal = self._signals[port]
            chunks = queue.chunks or [np.empty((0, *signal.shape), signal.dtype)]
            items = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
            count = len(items) if most is None else most
            arrays.append(items[:count])
            queue.chunks = [items[count:]] if len(items) > count else []
        if len(arrays) > 1:
            return outputs_tuple("Flowgraph", self.outputs)(*arrays)
        return arrays[0] if arrays else None


def _source(port: str, signal: Signal, queues: Mapping[str, _Queue]) -> type[Block]:
    class Source(Block, name=f"in-{port}", accepts_nan=True):
        def setup(self, y: Outlet) -> None:
            y.dtype, y.shape, y.rate, y.endless = signal.dtype, signal.shape, signal.rate, True

        def work(self, y: Out[Anything]) -> int:
            queue = queues[port]
            if not queue.chunks:
                return END if queue.ended else 0
            chunk = queue.chunks.pop(0)
            count = min(len(chunk), len(y))
            y[:count] = chunk[:count]
            if count < len(chunk):
                queue.chunks.insert(0, chunk[count:])
            return count

    return Source


def _sink(port: str, queue: _Queue) -> type[Block]:
    class Sink(Block, name=f"out-{port}", accepts_nan=True):
        def work(self, x: In[Anything]) -> None:
            queue.chunks.append(x.copy())

    return Sink


def _endless_and_unfed(planned: Plan, sources: set[str]) -> str | None:
    """A sink whose signal is endless and comes from none of `sources`, if there is one."""
    wires = Graph(connections=tuple(Connection(s, t) for t, s in planned.resolved.feeds.items()))
    for name, binding in planned.bindings.items():
        is_endless = all(inlet.signal.endless for inlet in binding.inlets.values())
        if is_endless and not binding.outlets and not wires.upstream_of(name) & sources:
            return name
    return None
