"""One block at work between its wires: array calls, streams and flowgraphs all run on this."""

import math
import time
from collections.abc import Mapping
from typing import Any, NoReturn

from ..block.geometry import END, NEVER
from ..block.learner import Learner, load_learned, save_learned
from ..errors import BlockError, RunError
from ..faults import explain_fault, shortened
from ..plan.binding import Binding, check_lengths
from . import scheduler
from .channels import ChannelWorker
from .pace import PYTHON_CHUNK
from .readers import Reader
from .scheduler import FAULT, Stage, Writer, chain
from .wires import Wire
from .workers import NativeWorker, make_worker

# A source that has nothing yet may be polled, a millisecond apart. One that is not endless, and
# comes back empty-handed at once for about two seconds on end, is taken to be stuck.
POLL_SECONDS = 0.001
_MOST_EMPTY_POLLS = 2000


class Node:
    """A block's life in a run: it begins, advances in steps while it has input, and finishes.

    The node does what needs Python: hooks, models, the signal's ends and error messages. The
    scheduler counts and runs the steps, from the node's `stage`.
    """

    def __init__(
        self,
        name: str,
        binding: Binding,
        readers: Mapping[str, Reader],
        wires: Mapping[str, Wire],
        chunk: int,
    ):
        """`wires` are the outputs. A kernel takes about `chunk` input items at a time."""
        self.name = name
        self.binding = binding
        self.readers = readers
        self.wires = wires
        self.chunk = chunk
        self.worker = ChannelWorker(binding) if binding.channels else make_worker(binding)
        self.is_native = isinstance(self.worker, NativeWorker)
        self.stepping = [reader for reader in readers.values() if reader.hop]
        self.free = [reader for reader in readers.values() if reader.inlet.free]
        self._pacing = {port: 0 for port, reader in readers.items() if reader.inlet.paces}
        """For each input of events that holds the samples back, the steps that it allows."""
        limit = binding.step_limit
        self.limit = NEVER if limit is None else limit
        """The steps after which it ends, however long its inputs are."""
        self.burst = NEVER
        for inlet in binding.inlets.values():
            self.burst = min(self.burst, inlet.burst or NEVER)
        self.begun = self.finished = False
        self.truncated = False
        """The run was stopped, so the inputs may end unevenly."""
        self.is_waiting = False
        """It is a source, and had nothing to give when it was last asked."""
        self.python_seconds = 0.0
        """The time that a plain-Python `work` has taken, without its slow first call."""
        self._empty_polls = 0
        self.writers = {port: self._writer(port) for port in wires}
        self.stage = self._stage()
        self._address = self.stage.address
        if not binding.block.spec.traits.accepts_nan:
            self._require_finite()

    def _writer(self, port: str) -> Writer:
        outlet, wire = self.binding.outlets[port], self.wires[port]
        # Events from plain Python need no room beforehand: their wire grows as they come.
        per_step = 0 if outlet.dtype.names and not self.is_native else outlet.per_step
        if outlet.length is not None and not outlet.varying:
            wire.length = outlet.length
        return Writer(wire.address, 0, per_step, outlet.varying)

    def _stage(self) -> Stage:
        """The node's geometry for the scheduler."""
        binding, frame = self.binding, self.binding.frame or 1
        steps = max(self.chunk // self.worker.stride, frame)
        return Stage(
            allowed=NEVER,
            frame_steps=frame,
            call_steps=frame if binding.frame and not binding.batch else steps,
            round_steps=steps,
            first_reader=chain(self.readers.values(), "next_reader"),
            first_writer=chain(self.writers.values(), "next_writer"),
        )

    def _require_finite(self) -> None:
        """Have NaN and infinity refused on all of the node's wires, each with its own message."""
        remedy = self.binding.block.spec.traits.remedy
        remedy = remedy or "Check its settings and its input's scale."
        for port, wire in self.wires.items():
            wire.require_finite(self.name, f"its output '{port}' became NaN or infinite. {remedy}")
        for reader in self.readers.values():
            reader.wire.require_finite(
                self.name,
                f"cannot take the NaN or infinity in {reader.wire.label}. "
                "Fill or cut out such samples first.",
            )

    @property
    def position(self) -> int:
        """The steps that are done."""
        return self.stage.position

    @property
    def time(self) -> float:
        """How far its steps have come, on the clock of its input; infinity if it takes no steps."""
        clock = self.binding.clock
        if not (clock and clock.stepping):
            return math.inf
        return clock.signal.start + self.position * clock.hop * clock.signal.period

    def steps_ready(self) -> int:
        """How many steps the inputs allow now, whether or not the outputs have room for them."""
        return scheduler.input_steps(self._address)

    def full_wires(self) -> list[Wire]:
        """The outputs that have no room for work that is ready."""
        steps = min(self.steps_ready(), self.stage.frame_steps)
        return [
            self.wires[port]
            for port, writer in self.writers.items()
            if writer.per_step and scheduler.output_steps(writer.address) < steps
        ]

    def reserve(self, steps: int) -> None:
        """Make room for so many steps. A varying output, which fills little of it, gets less."""
        for port, writer in self.writers.items():
            reserved = min(steps, PYTHON_CHUNK) if writer.varying else steps
            self.wires[port].make_room(reserved * writer.per_step)

    def grow_full_wires(self) -> bool:
        """Give the full outputs room for another round of steps. False if none was full."""
        full = self.full_wires()
        for port, wire in self.wires.items():
            if any(wire is other for other in full):
                steps = min(self.steps_ready(), self.stage.round_steps)
                wire.grow(steps * self.writers[port].per_step)
        return bool(full)

    def prepare(self) -> bool:
        """Begin, if the inputs allow, and take note of those that have ended. True once begun."""
        if not self.begun:
            try:
                self._begin()
            except Exception as error:
                self.fail(error)
        if self.begun:
            self._note_ends()
            if self._pacing:
                self._keep_behind_events()
        return self.begun

    def advance(self, most: int) -> bool:
        """Begin, do up to `most` steps and finish, as far as possible. False if nothing was."""
        moved = not self.begun
        if self.finished or not self.prepare():
            return False
        try:
            if self.is_native:
                moved |= self.run_kernel(most) > 0
            else:
                moved |= self._work_in_python(min(most, self.burst))
            return (self.stage.position >= self.stage.stop and self._conclude()) or moved
        except Exception as error:
            self.fail(error)

    def run_kernel(self, most: int) -> int:
        """Do up to `most` steps of a compiled block, and return how many."""
        self._prepare_readers()
        steps = scheduler.run_kernels(self._address, most, True)
        if steps == FAULT:
            raise self.fault()
        return steps

    def _prepare_readers(self) -> None:
        for reader in self.stepping:
            if reader.ended or reader.converts or reader.position < 0:
                reader.prepare(self.stage.frame_steps, self.stage.stop - self.stage.position)

    def _begin(self) -> None:
        """Load a model and call the block's `begin`, if the inputs are ready for that."""
        for reader in self.readers.values():
            if not reader.can_begin:
                return
        block = self.binding.block
        if isinstance(block, Learner) and block.load_from:
            load_learned(self.worker.snapshot(), block.load_from)
        if hasattr(block, "begin"):
            self.worker.begin({port: self.readers[port].preview() for port in self.binding.inlets})
        self._start(0)

    def _start(self, position: int) -> None:
        """Let the scheduler run a block that has begun, from a number of steps on."""
        stage, worker = self.stage, self.worker
        worker.start(position)
        if isinstance(worker, NativeWorker):
            stage.entry, stage.frame = worker.frame.entry, worker.frame.address
            for port, view in worker.views.items():
                (self.readers.get(port) or self.writers[port]).view_address = view.address
        for reader in self.readers.values():
            reader.start()
        if self.binding.whole_record:
            self._make_room_for_whole_record()
        stage.position = position
        stage.stop = 0 if self.free and not self.stepping else self.limit
        self.begun = True

    def _make_room_for_whole_record(self) -> None:
        """Its one step writes all of each output."""
        lengths = [reader.wire.written for reader in self.readers.values()]
        for port, writer in self.writers.items():
            wire = self.wires[port]
            if writer.varying:
                writer.per_step *= max(lengths)
                wire.resize(writer.per_step)
            else:
                wire.length = lengths[0] if wire.length == NEVER else wire.length
                writer.per_step = wire.length if writer.per_step else 0
                wire.resize(writer.per_step)

    def _note_ends(self) -> None:
        """Work out the last step and each output's length from the inputs that have ended."""
        for reader in self.stepping:
            # A loop takes its length from the signal that drives it.
            if reader.wire.ended and not (reader.ended or reader.closes_loop):
                inlet, length = reader.inlet, reader.wire.written
                reader.ended = True
                self.stage.stop = min(self.stage.stop, inlet.steps_in(length))
                for port, writer in self.writers.items():
                    if writer.per_step and not writer.varying:
                        wire = self.wires[port]
                        wire.length = min(wire.length, inlet.items_for(length, writer.per_step))

    def _keep_behind_events(self) -> None:
        """Allow only the steps that, with their look-ahead, end before the latest event."""
        clock = self.binding.clock
        assert clock
        for port in self._pacing:
            reader = self.readers[port]
            if reader.wire.ended:
                self._pacing[port] = NEVER
            elif reader.has_unread:
                sample = (reader.window(0)["time"][-1] - clock.signal.start) / clock.signal.period
                usable = min(max(sample - clock.skip - clock.lookahead, 0), NEVER)
                self._pacing[port] = int(usable // clock.hop)
        self.stage.allowed = min(self._pacing.values())

    def _work_in_python(self, most: int) -> bool:
        """Do up to `most` steps of a plain-Python block, or of one with several channels."""
        stage = self.stage
        self._prepare_readers()
        steps = scheduler.start_steps(self._address, most)
        if steps == FAULT:
            raise self.fault()
        # Free inputs go along with the steps, and by themselves only once there are no more.
        if not steps and not (
            stage.position >= stage.stop and any(reader.has_unread for reader in self.free)
        ):
            return False
        arrays = {port: self.readers[port].window(steps) for port in self.binding.inlets}
        for port, writer in self.writers.items():
            if not writer.varying:
                arrays[port] = self.wires[port].reserve(steps * writer.per_step)
        started = time.perf_counter()
        done = self.worker.work(arrays, steps)
        for reader in self.free:
            reader.position = max(reader.position, reader.wire.written)
        appended = self._append_varying()
        if done == END:
            self.limit = stage.stop = stage.position
        elif not scheduler.end_steps(self._address, steps if done is None else done):
            raise self.fault()
        self.is_waiting = done == 0 and not appended
        seconds = time.perf_counter() - started
        self.python_seconds += seconds if stage.position > steps else 0
        self._count_empty_polls(seconds)
        return not self.is_waiting

    def _append_varying(self) -> bool:
        """Put the events and other items that Python has collected on their wires."""
        appended = False
        for port, collected in self.worker.collectors.items():
            for batch in collected.drain():
                self.wires[port].append(batch)
                appended = True
        return appended

    def _count_empty_polls(self, seconds: float) -> None:
        did_not_wait = self.is_waiting and seconds < POLL_SECONDS / 2
        self._empty_polls = self._empty_polls + 1 if did_not_wait else 0
        if self._empty_polls > _MOST_EMPTY_POLLS and not self.is_endless:
            raise BlockError(
                "has stalled: it gives no items, and does not end. A source must return END when "
                "it is done, wait inside `work` while items are on their way, or be `endless`."
            )

    @property
    def is_endless(self) -> bool:
        return all(wire.signal.endless for wire in self.wires.values())

    def _conclude(self) -> bool:
        """Finish, once the inputs have ended and their lengths have been compared."""
        compared = []
        for reader in self.stepping:
            reader.position = NEVER
            if not (reader.closes_loop or reader.inlet.signal.endless):
                compared.append(reader)
        if self.stage.position >= self.limit or self.truncated:
            compared = []
        for reader in (*compared, *self.free):
            if not reader.wire.ended:
                return False
        for reader in self.readers.values():
            reader.wire.verify()  # also the items that no step has read
        if len(compared) > 1:
            check_lengths({r.inlet.name: (r.inlet, r.wire.written) for r in compared})
        self.finish()
        return True

    def finish(self) -> None:
        """Call the block's `finish`, save its model, end the outputs and let go of the inputs."""
        if self.begun and not self.finished:
            block = self.binding.block
            summaries = {
                port: self.wires[port].reserve(outlet.length or 0)
                for port, outlet in self.binding.outlets.items()
                if not (outlet.per_step or outlet.varying)
            }
            self.worker.finish(summaries)
            for port, items in summaries.items():
                self.wires[port].written += len(items)
            self._append_varying()
            for wire in self.wires.values():
                wire.verify()
            if isinstance(block, Learner) and block.save_to:
                save_learned(self.worker.snapshot(), block.context.draft(block.save_to))
        self.finished, self.is_waiting = True, False
        self.stage.stop = min(self.stage.stop, self.stage.position)
        for wire in self.wires.values():
            wire.ended = True
        for reader in self.readers.values():
            reader.position = NEVER

    def twin(self, binding: Binding, *, shared: bool, ahead: int = 0) -> "Node":
        """A node like this one on twins of its wires, and `ahead` steps further on.

        `binding` is its own or a copy. With `shared`, the twins use the same buffers.
        """
        readers, wires = {}, {}
        for port, reader in self.readers.items():
            twin = readers[port] = Reader(reader.wire.twin(shared=shared), reader.inlet)
            twin.position = reader.position + ahead * reader.hop
            if ahead:  # the items before are left to the nodes that read them
                twin.wire.verified = max(twin.wire.verified, twin.position)
        for port, wire in self.wires.items():
            own = wires[port] = wire.twin(shared=shared)
            own.written += ahead * self.writers[port].per_step
            own.verified = own.written + own.leading
        node = Node(self.name, binding, readers, wires, self.chunk)
        node.limit, node.finished, node._pacing = self.limit, self.finished, dict(self._pacing)
        if self.begun:
            node._start(self.position + ahead)
            node._note_ends()
        return node

    def set(self, name: str, value: Any) -> None:
        """Change a live parameter."""
        self.worker.set(name, self.binding.live_value(name, value))

    @property
    def faulty_wires(self) -> list[Wire]:
        """Those of its wires on which the scheduler has found NaN or infinity."""
        wires = *(reader.wire for reader in self.readers.values()), *self.wires.values()
        return [wire for wire in wires if wire.faulty]

    def fault(self) -> RunError:
        return self.faulty_wires[0].fault()

    def fail(self, error: Exception) -> NoReturn:
        """Raise an error of the block's own as one that says where it happened."""
        self.stage.busy = False
        if isinstance(error, RunError):
            raise error
        step = self.worker.position + (getattr(error, "sample", None) or 0)
        sample = step * self.worker.stride if self.begun and step < self.stage.stop else None
        if self.readers and not self.stepping:
            sample = None
        parameter = getattr(error, "parameter", None)
        message = f"{parameter}: {error}" if parameter else explain_fault(error)
        raise RunError(message, self.name, sample) from shortened(error)
