"""A block's methods as a node calls them: in plain Python, or with a compiled `work`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block.collectors import Collector, Events, Items
from ..block.geometry import END
from ..errors import BlockError
from ..native.frames import Frame
from ..native.views import PortType, View
from ..plan.binding import Binding, call_hook

Arrays = Mapping[str, NDArray[Any]]


def make_worker(binding: Binding) -> "Worker":
    return NativeWorker(binding) if binding.is_kernel else Worker(binding)


class Worker:
    """Calls the methods of a block's working copy, with the arguments that each one takes."""

    def __init__(self, binding: Binding):
        self.binding = binding
        self.block = binding.block
        self.collectors: dict[str, Collector] = {}
        """What Python code gets for each output whose number of items varies."""
        self.events: list[Events[Any]] = []
        self.hops: dict[str, int] = {}
        """By how many items each port moves on in a step."""
        for name, inlet in binding.inlets.items():
            self.hops[name] = inlet.hop if inlet.stepping else 0
        for name, outlet in binding.outlets.items():
            self.hops[name] = 0 if binding.whole_record else outlet.per_step
            if outlet.dtype.names:
                self.events.append(Events(outlet.dtype, *binding.event_clock(name)))
                self.collectors[name] = self.events[-1]
            elif outlet.varying:
                self.collectors[name] = Items(outlet.dtype, outlet.shape)
        clock = binding.clock
        self.first, self.stride = (clock.first, clock.hop) if clock and clock.stepping else (0, 1)
        """Item 0 of the first input is sample `first + position * stride`."""

    @property
    def position(self) -> int:
        """The steps before the call of `work` that is under way, or that comes next."""
        return self.block.position

    def begin(self, previews: Arrays) -> None:
        call_hook(self.block, "begin", previews)

    def start(self, position: int) -> None:
        """Get ready to work, with so many steps done."""
        self.block.position = position

    def work(self, arrays: Arrays, steps: int) -> int | None:
        """Do some steps, a frame at a time if need be. A source may return fewer, or `END`."""
        frame = self.binding.frame
        if not frame or steps <= frame or self.binding.batch:
            return self._work_once(arrays, steps)
        for first in range(0, steps, frame):
            count = min(frame, steps - first)
            done = self._work_once(self._part(arrays, steps, first, count), count)
            if done is not None and done != count:
                return first + max(done, 0) if first else done
        return None

    def _part(self, arrays: Arrays, steps: int, first: int, count: int) -> Arrays:
        """The items for `count` of the `steps`. A free input's items all go with the first."""
        part = {}
        for name, array in arrays.items():
            hop, inlet = self.hops[name], self.binding.inlets.get(name)
            stop = len(array) - (steps - first - count) * hop
            part[name] = array[:0] if first and inlet and inlet.free else array[first * hop : stop]
        return part

    def _work_once(self, arrays: Arrays, steps: int) -> int | None:
        """Call `work`, and return what a source said of its steps; None if it did them all."""
        block, spec = self.block, self.block.spec
        for events in self.events:
            events.origin = self.first + block.position * self.stride
        if spec.traits.elementwise:
            arrays = {name: array.reshape(-1) for name, array in arrays.items()}
        ports = {**arrays, **self.collectors}
        done: int | None = spec.work(block, *map(ports.get, spec.ports))
        if self.binding.inlets or done is None:
            block.position += steps
            return None
        if not END <= done <= steps:
            raise BlockError(f"returned {done} from `work`, which had room for {steps} steps.")
        block.position += max(done, 0)
        return int(done)

    def finish(self, arrays: Arrays) -> None:
        for events in self.events:
            events.origin = 0
        call_hook(self.block, "finish", {**arrays, **self.collectors})

    def report(self) -> dict[str, Any]:
        return call_hook(self.block, "report", {}) or {}

    def set(self, name: str, value: Any) -> None:
        """Change a live parameter."""
        if isinstance(value, complex) and not np.iscomplexobj(getattr(self.block, name)):
            raise BlockError("cannot become complex during a run.", parameter=name)
        setattr(self.block, name, value)
        call_hook(self.block, "retune", {})

    def snapshot(self) -> Any:
        """The working copy, with its state up to date."""
        return self.block


class NativeWorker(Worker):
    """Keeps the frame on which the scheduler runs a compiled `work`.

    While the block works, its numbers live in the frame. They are copied back before each of its
    Python hooks, and to the frame again afterwards.
    """

    frame: Frame

    def __init__(self, binding: Binding):
        super().__init__(binding)
        self.views: dict[str, View] = {}
        self._started = False

    @property
    def position(self) -> int:
        return self.frame.position if self._started else 0

    def start(self, position: int) -> None:
        self._match_precision()
        self.frame = Frame(self.block, {name: self._port(name) for name in self.block.spec.ports})
        self.frame.position, self._started = position, True

    def _match_precision(self) -> None:
        """Python's floats take the stream's precision. NumPy's keep their own."""
        values, precision = vars(self.block), self.binding.precision
        for name, value in values.items():
            if (kind := type(value)) is float:
                values[name] = precision.type(value)
            elif kind is complex:
                values[name] = np.result_type(precision, 1j).type(value)
            elif kind is np.ndarray and not value.flags.c_contiguous:
                values[name] = np.ascontiguousarray(value)

    def _port(self, name: str) -> tuple[PortType, View] | None:
        """A port's type and view, as the frame needs them; None if it is not connected."""
        inlet = self.binding.inlets.get(name)
        if (port := inlet or self.binding.outlets.get(name)) is None:
            return None
        size, varying = math.prod(port.shape), name in self.collectors
        flat = self.block.spec.traits.elementwise and not varying
        view = self.views[name] = View(hop=self.hops[name], width=size if flat else 1)
        view.item_bytes = size * port.dtype.itemsize
        if port.shape:
            view.rows, view.columns, *_ = *port.shape, 0
        if varying and port.dtype.names:
            view.first, view.stride = self.first, self.stride
            view.start_time, view.period = self.binding.event_clock(name)
        return PortType(port.dtype, 0 if flat else len(port.shape), not inlet, varying), view

    def finish(self, arrays: Arrays) -> None:
        if hasattr(self.block, "finish"):
            self.snapshot()
            super().finish(arrays)
            self._push()

    def report(self) -> dict[str, Any]:
        self.snapshot()
        return super().report()

    def set(self, name: str, value: Any) -> None:
        self.snapshot()
        super().set(name, value)
        self._push()

    def _push(self) -> None:
        if self._started:
            self._match_precision()
            self.frame.push()

    def snapshot(self) -> Any:
        if self._started:
            self.frame.pull()
            self.block.position = self.position
        return self.block
