"""The GNU Radio block around a `Pump`.

GNU Radio does not tell a Python block that its input has ended: it stops calling it, and the tail
would be lost. So the block is hierarchical, with one of GNU Radio's own copy blocks ahead of each
input, which can be asked whether it is done. The copy's buffer is also ours to size.
"""

import atexit
import ctypes
import itertools
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import pmt
from gnuradio import blocks, gr
from numpy.typing import NDArray

from corrflow.runtime import BlockError, CorrflowError, InputError
from corrflow.runtime.engine.arguments import whole_number
from corrflow.runtime.errors import explain

from .layout import REPORT, TAGGED, Layout, item_type
from .pump import Message, Pump, Tags

# Each call costs about 0.2 ms in Python and in waking threads, which long chunks hide. But full
# buffers delay what a slider does, so they hold only a short time. Larger ones gain little speed.
_BUFFER_SECONDS = 0.25
_MOST_BUFFER_BYTES = 2**22
_UNUSED_ROOM = 2**16  # GNU Radio's default buffer, for the output of a block that has none
_address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_Memory: Any = ctypes.c_char * (2**31 - 1)  # more than any buffer: only the address is used
_SOURCE_ID = pmt.intern("corrflow")


class RadioBlock(gr.hier_block2):  # type: ignore[misc]
    """A corrflow block or flowgraph in a GNU Radio flowgraph. `wrap` makes one."""

    def __init__(self, layout: Layout, tag_delay: int, buffer_size: int):
        try:
            tag_delay = whole_number("tag_delay", tag_delay)
            buffer_size = whole_number("buffer_size", buffer_size)
        except BlockError as error:
            raise InputError(f"{layout.spec.name}: {error}") from None
        worker = self._worker = _Worker(layout, tag_delay, buffer_size)
        inputs, outputs = _item_types(layout, layout.inputs), _item_types(layout, layout.outputs)
        super().__init__(f"corrflow {layout.spec.name}", _signature(inputs), _signature(outputs))
        for port, copy in enumerate(worker.copies):
            self.connect((self, port), copy, (worker, port))
        for port, item in enumerate(worker.output_types):
            # With a sink of its own, any output may be left unconnected.
            self.connect((worker, port), blocks.null_sink(item.itemsize))
            if outputs:
                self.connect((worker, port), (self, port))
        for name in worker.message_ports:
            self.message_port_register_hier_out(name)
            self.msg_connect(worker, name, self, name)

    @property
    def report(self) -> dict[str, Any]:
        """The block's results so far, and the values that `auto` chose."""
        with self._worker.lock:
            return self._worker.pump.stream.report

    @property
    def error(self) -> Exception | None:
        """What ended the block's run, if it failed. GNU Radio's `run` and `wait` never raise."""
        return self._worker.error

    def set(self, **changes: Any) -> None:
        """Change live parameters from the next chunk on. Raises `InputError` for a bad value."""
        with self._worker.lock:
            self._worker.pump.set(changes)

    def set_or_warn(self, name: str, value: Any) -> None:
        """`set` for a slider, where an exception would end the program."""
        try:
            self.set(**{name: value})
        except CorrflowError as error:
            self._worker.log.warn(f"{error} It keeps its value.")

    def close(self) -> None:
        """After `stop` and `wait`: save models and close files now, and not at the program's exit.

        GNU Radio also stops blocks to rewire a flowgraph, so stopping alone does not end the run.
        """
        self._worker.close()


class _Worker(gr.basic_block):  # type: ignore[misc]
    """Answers the scheduler's calls."""

    def __init__(self, layout: Layout, tag_delay: int, buffer_size: int):
        inputs = _item_types(layout, layout.inputs)
        # A block without outputs gets no call at its input's end, so it has an unused one.
        outputs = _item_types(layout, layout.outputs) or [np.dtype(np.uint8)]
        super().__init__(layout.spec.name, inputs, outputs)
        self.input_types, self.output_types = inputs, outputs
        self.layout, self.tag_delay = layout, tag_delay
        self.log = gr.logger(f"corrflow {layout.spec.name}")
        self.lock = threading.Lock()
        self.copies = [blocks.copy(item.itemsize) for item in inputs]
        for name, copy in zip(layout.inputs, self.copies, strict=True):
            copy.set_min_output_buffer(0, _buffer_items(layout, name, buffer_size))
        self._most_items = _buffer_items(layout, layout.leader, buffer_size)
        self._size_outputs(buffer_size)
        self.set_tag_propagation_policy(gr.TPP_DONT)  # the pump knows where each tag belongs
        names = layout.events if layout.spec.outputs else [REPORT]
        self.message_ports = {name: pmt.intern(name) for name in names}
        for symbol in self.message_ports.values():
            self.message_port_register_out(symbol)
        self._begin()

    def _size_outputs(self, buffer_size: int) -> None:
        layout = self.layout
        sizes = {name: _buffer_items(layout, name, buffer_size) for name in layout.outputs}
        for port, (name, size) in enumerate(sizes.items()):
            # GNU Radio fills half a buffer at a time. A block that joins this output with
            # `tagged` has to wait for that one, and leaves so many items unread.
            lags = layout.tags_events and name != TAGGED
            unread = int(self.tag_delay * layout.items_per_sample(name)) if lags else 0
            self.set_min_output_buffer(port, 2 * (size + unread))
        # While the input is empty, the scheduler asks for a forecast again and again, with half
        # the room each time. This is where it stops. A call may still give any number of items.
        self.set_output_multiple(max(min(sizes.values(), default=_UNUSED_ROOM) // 2, 1))

    def _begin(self) -> None:
        self.pump = Pump(self.layout, self.tag_delay)
        self.error: Exception | None = None
        self._inputs_done = [False] * len(self.copies)
        self._told_delay = 0
        _open_runs.add(self)

    def start(self) -> bool:
        """A flowgraph that is started again after its end gets a new run."""
        with self.lock:
            if self not in _open_runs:
                try:
                    self._begin()
                except Exception as error:
                    self._fail(error)
        return True

    def stop(self) -> bool:
        if self.detail().done():  # as opposed to paused, by `stop` or `lock`
            self.close()
        return True

    def close(self) -> None:
        with self.lock:
            _open_runs.discard(self)
            try:
                self.pump.abandon()
            except Exception as error:
                self._fail(error)

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        """Ask for nothing from an input that is done, or the scheduler would end this block."""
        if self.pump.finished or self.pump.has_ready:
            return [0] * ninputs
        return [0 if copy.detail().done() else 1 for copy in self.copies]

    def handle_general_work(
        self, room: int, counts: list[int], sources: list[Any], targets: list[Any]
    ) -> int:
        """Replaces GNU Radio's step ahead of `general_work`, which makes a class for each array."""
        inputs = [*map(_array_at, sources, counts, self.input_types)]
        outputs = [*map(_array_at, targets, itertools.repeat(room), self.output_types)]
        pump = self.pump
        with self.lock:
            try:
                if not (pump.finished or pump.has_ready):
                    self._take(inputs, room)
                self._give(outputs)
            except Exception as error:
                self._fail(error)
        is_done = self.error or (pump.finished and not pump.has_ready)
        return int(gr.WORK_DONE if is_done else gr.WORK_CALLED_PRODUCE)

    def _take(self, inputs: list[NDArray[Any]], room: int) -> None:
        """Feed the pump what all inputs have. The run ends with the shortest of them."""
        count = min(min(map(len, inputs), default=room), self.pump.chunk, self._most_items)
        if count:
            self.pump.feed(inputs, count, self._input_tags(count))
            self.consume_each(count)
        elif any(done and not len(x) for done, x in zip(self._inputs_done, inputs, strict=True)):
            self.pump.finish()
        else:
            # Their last items may have come since this call began, so only the next can tell.
            self._inputs_done = [copy.detail().done() for copy in self.copies]

    def _input_tags(self, count: int) -> Tags:
        for port in range(len(self.copies)):
            first = self.nitems_read(port)
            for tag in self.get_tags_in_range(port, first, first + count):
                yield tag.offset - first, tag

    def _give(self, outputs: list[NDArray[Any]]) -> None:
        pump = self.pump
        for port, queue in enumerate(pump.queues.values()):
            count, tags = queue.send(outputs[port])
            for place, tag in tags:
                self.add_item_tag(port, self.nitems_written(port) + place, *self._parts(tag))
            self.produce(port, count)
        for name, fields in pump.messages:
            self.message_port_pub(self.message_ports[name], _as_pmt(fields))
        pump.messages.clear()
        if pump.needed_tag_delay > 2 * self._told_delay:
            self._told_delay = pump.needed_tag_delay
            self.log.warn(
                "An event was found after its sample had left, so its tag is on a later one. "
                f"Raise the tag delay to {self._told_delay} or more."
            )

    def _parts(self, tag: Any) -> tuple[Any, Any, Any]:
        if isinstance(tag, Message):
            return self.message_ports[tag.port], _as_pmt(tag.fields), _SOURCE_ID
        return tag.key, tag.value, tag.srcid

    def _fail(self, error: Exception) -> None:
        """An exception would end only this block's thread, and leave the others waiting for it."""
        self.error, self.pump.finished = error, True
        self.log.error(explain(error))


_open_runs: set[_Worker] = set()
"""It also keeps them alive: GNU Radio holds no reference to a Python block, and would crash."""


@atexit.register
def _close_all() -> None:
    for worker in [*_open_runs]:
        worker.close()


def _array_at(capsule: Any, count: int, item: np.dtype[Any]) -> NDArray[Any]:
    """A view of the items in one of GNU Radio's buffers."""
    return np.ndarray(count, item, _Memory.from_address(_address_of(capsule, None)))


def _item_types(layout: Layout, names: Sequence[str]) -> list[np.dtype[Any]]:
    return [item_type(layout.signals[name]) for name in names]


def _signature(items: list[np.dtype[Any]]) -> Any:
    return gr.io_signature.makev(len(items), len(items), [item.itemsize for item in items] or [0])


def _buffer_items(layout: Layout, port: str, buffer_size: int) -> int:
    """How many items of a port one call should be able to take or give."""
    signal = layout.signals[port]
    most = _MOST_BUFFER_BYTES / item_type(signal).itemsize
    usual = min(signal.rate * _BUFFER_SECONDS, most) if signal.rate else most
    return max(int(buffer_size * layout.items_per_sample(port) or usual), 1)


def _as_pmt(value: Any) -> Any:
    return pmt.to_pmt(_plain(value))


def _plain(value: Any) -> Any:
    """A value in Python's own types, which are all that `pmt.to_pmt` takes."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, int | float | complex | None) else str(value)
