"""The two ways to call a block's methods: in Python, and natively."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block.ports import Events
from ..errors import BlockError
from ..native.frames import Frame, PortType, View
from ..plan.binding import Binding, call_hook
from .checkpoint import Step, checkpoint
from .spreading import Checks, Spreader, run_steps

Arrays = Mapping[str, NDArray[Any]]


def make_worker(binding: Binding) -> "Worker":
    return NativeWorker(binding) if binding.is_kernel else Worker(binding)


class Worker:
    """Calls `work` as Python."""

    def __init__(self, binding: Binding):
        self.binding = binding
        self.block = binding.block
        self.events: dict[str, Events[Any]] = {
            name: Events(outlet.dtype, *binding.event_clock(name))
            for name, outlet in binding.outlets.items()
            if outlet.dtype.names
        }
        self.hops = {
            name: inlet.hop if inlet.stepping else 0 for name, inlet in binding.inlets.items()
        }
        for name, outlet in binding.outlets.items():
            self.hops[name] = 0 if binding.whole_record else outlet.per_step
        clock = binding.clock
        self.first, self.stride = (clock.first, clock.hop) if clock and clock.stepping else (0, 1)
        """Item 0 of the first input is sample `first + position * stride`."""

    @property
    def position(self) -> int:
        return self.block.position

    def checkpoint(self) -> list[Step] | None:
        """The steps that bring it back to where it is now, if they can be found."""
        return checkpoint(self.block)

    def begin(self, previews: Arrays) -> None:
        call_hook(self.block, "begin", previews)

    def work(self, arrays: Arrays, steps: int) -> int | None:
        """Do some steps. A source may return a smaller count, or `END`."""
        frame = self.binding.frame
        if not frame or steps <= frame or self.binding.batch:
            return self._work_once(arrays, steps)
        for first in range(0, steps, frame):
            count = min(frame, steps - first)
            done = self._work_once(self._part(arrays, steps, first, count), count)
            if done not in (None, count):
                return first + max(done or 0, 0) if first else done
        return None

    def _part(self, arrays: Arrays, steps: int, first: int, count: int) -> Arrays:
        part = {}
        for name, array in arrays.items():
            hop, inlet = self.hops[name], self.binding.inlets.get(name)
            stop = len(array) - (steps - first - count) * hop
            part[name] = array[:0] if first and inlet and inlet.free else array[first * hop : stop]
        return part

    def _work_once(self, arrays: Arrays, steps: int) -> int | None:
        for events in self.events.values():
            events.origin = self.first + self.position * self.stride
        if self.block.spec.traits.elementwise:
            arrays = {name: array.reshape(-1) for name, array in arrays.items()}
        ports = {**arrays, **self.events}
        done: int | None = self.block.spec.work(self.block, *map(ports.get, self.block.spec.ports))
        done = None if self.binding.inlets else done
        self.block.position += steps if done is None else max(done, 0)
        return done

    def finish(self, arrays: Arrays) -> None:
        for events in self.events.values():
            events.origin = 0
        call_hook(self.block, "finish", {**arrays, **self.events})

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
    """Calls the compiled `work`. The scheduler can also do that itself, through `frame`."""

    def __init__(self, binding: Binding):
        super().__init__(binding)
        self.frame: Frame | None = None
        self.views: dict[str, View] = {}
        self._pointed_at: Arrays | None = None
        self._spreader: Spreader | None = None
        self._records: dict[str, NDArray[Any]] = {}

    @property
    def position(self) -> int:
        return self.frame.words[0] if self.frame else 0

    def begin(self, previews: Arrays) -> None:
        super().begin(previews)
        self._match_precision()
        if self.frame and self.frame.fits():  # a replay
            self.frame.push()
            self.frame.words[0] = 0
        else:
            self.frame = Frame(self.block, {n: self._port(n) for n in self.block.spec.ports})
            self._pointed_at = self._spreader = None
        self.longest = max(map(len, previews.values()), default=0)

    def checkpoint(self) -> list[Step] | None:
        steps = super().checkpoint()
        return [*steps, self.frame.checkpoint()] if steps and self.frame else steps

    def _match_precision(self) -> None:
        """Python's floats take the stream's precision. NumPy's keep their own."""
        values, precision = vars(self.block), self.binding.precision
        for name, value in values.items():
            if type(value) in (float, complex):
                values[name] = (
                    precision if type(value) is float else np.result_type(precision, 1j)
                ).type(value)
            elif isinstance(value, np.ndarray) and not value.flags.c_contiguous:
                values[name] = np.ascontiguousarray(value)

    def _port(self, name: str) -> tuple[PortType, View] | None:
        inlet = self.binding.inlets.get(name)
        if (port := inlet or self.binding.outlets.get(name)) is None:
            return None
        size, flat = math.prod(port.shape), self.block.spec.traits.elementwise
        view = self.views[name] = View(hop=self.hops[name], width=size if flat else 1)
        view.overlap = inlet.overlap if inlet else 0
        view.item_bytes = size * port.dtype.itemsize
        view.rows, view.columns, *_ = *port.shape, 0, 0
        if emits := name in self.events:
            view.first, view.stride = self.first, self.stride
            view.start_time, view.period = self.binding.event_clock(name)
        return PortType(port.dtype, 0 if flat else len(port.shape), not inlet, emits), view

    def work(self, arrays: Arrays, steps: int) -> None:
        assert self.frame
        if arrays is not self._pointed_at:
            self._point_at(arrays, steps)
        run_steps(self.frame.entry, self.frame.address, 0, steps, self._stride(steps))
        self._collect_events()

    def work_checked(self, arrays: Arrays, steps: int, checks: Checks) -> bool:
        """`work` for many steps. False if a check fails."""
        assert self.frame
        self._point_at(arrays, steps)
        self._pointed_at = None  # which would keep them in memory
        if not self._spreader:
            self._spreader = Spreader(self.frame, self.binding.frame or 1, bool(self.events))
        finite = self._spreader.run(steps, self._stride(steps), checks)
        self._collect_events()
        return finite

    def _stride(self, steps: int) -> int:
        return steps if self.binding.batch else self.binding.frame or steps

    def _collect_events(self) -> None:
        for name, events in self.events.items():
            events.add(self._records[name][: self.views[name].count])
            self.views[name].count = 0

    def _point_at(self, arrays: Arrays, steps: int) -> None:
        for name, events in self.events.items():
            most = self.longest if self.binding.whole_record else steps
            records = np.empty(most * self.binding.outlets[name].per_step, events.dtype)
            self._records[name] = records
            self.views[name].count, self.views[name].room = 0, len(records)
        for name, array in (*arrays.items(), *self._records.items()):
            view = self.views[name]
            view.data = array.ctypes.data
            view.overlap = len(array) - steps * view.hop
        self._pointed_at = arrays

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
        if self.frame:
            self._match_precision()
            self.frame.push()

    def snapshot(self) -> Any:
        if self.frame:
            self.frame.pull()
            self.block.position = self.position
        return self.block
