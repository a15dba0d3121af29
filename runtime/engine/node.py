"""One block at work between its wires: array calls, streams and flowgraphs all run on this."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..block.geometry import END, NEVER
from ..block.learner import Learner, load_learned, save_learned
from ..errors import BlockError, RunError, suggestion
from ..faults import explain_fault, shortened
from ..plan.binding import Binding, check_lengths
from .channels import ChannelWorker
from .finite import first_not_finite
from .spreading import LEAST_STEPS, Checks
from .wires import Reader, Wire
from .workers import NativeWorker, make_worker


class Node:
    def __init__(
        self, name: str, binding: Binding, readers: Mapping[str, Reader], wires: Mapping[str, Wire]
    ):
        self.name = name
        self.binding = binding
        self.readers = readers
        self.wires = wires
        self.worker = ChannelWorker(binding) if binding.channels else make_worker(binding)
        self.stepping = [reader for reader in readers.values() if reader.inlet.stepping]
        self.free = [reader for reader in readers.values() if reader.inlet.free]
        self.sampled = {n: o for n, o in binding.outlets.items() if not o.dtype.names}
        self.bounded = [
            (wires[name], outlet.per_step)
            for name, outlet in self.sampled.items()
            if wires[name].limited and outlet.per_step and not binding.whole_record
        ]
        """The wires that hold the node back when they are full. Others grow."""
        self.burst = min((i.burst for i in binding.inlets.values() if i.burst), default=NEVER)
        limit = binding.step_limit
        self.limit = NEVER if limit is None else limit
        self.alone = not any(
            w.limited for w in (*wires.values(), *(r.wire for r in readers.values()))
        )
        """Not in a graph, whose scheduler does nearly all of a kernel's steps."""
        self.unverified: list[str] = []
        """The inputs whose items are checked only as they are used."""
        self.begun = self.finished = False
        self.truncated = False
        """The run was stopped, so the inputs may end unevenly."""
        self.strict = not binding.block.spec.traits.accepts_nan
        if self.strict:
            for wire in wires.values():
                wire.require_finite()
            for reader in readers.values():
                reader.wire.require_finite(reader=name)

    def steps_ready(self) -> int:
        if self.free and not self.stepping:
            return 0
        done = self.worker.position
        steps = self.limit - done
        for reader in self.stepping:
            steps = min(steps, reader.steps_ready(done))
        return steps

    def advance(self, most: int = NEVER) -> bool:
        """Begin, do up to `most` steps, or finish: whatever is possible. False if nothing was."""
        if self.finished:
            return False
        try:
            if began := not self.begun:
                if not all(reader.can_begin for reader in self.readers.values()):
                    return False
                self._begin()
            total = self.total_steps()
            steps = min(self.steps_ready(), max(min(most, self.burst), self.binding.frame))
            for wire, per_step in self.bounded:
                steps = min(steps, wire.room // per_step)
            if steps > LEAST_STEPS:  # a window with padding is a copy, so keep that one short
                inside = min([reader.steps_inside() for reader in self.stepping], default=0)
                steps = inside if max(LEAST_STEPS, self.binding.frame) <= inside < steps else steps
            if self.binding.frame and self.worker.position + steps != total:
                steps -= steps % self.binding.frame
            waiting = self.free and any(
                reader.position < reader.wire.written for reader in self.free
            )
            done = self.worker.position >= total
            if steps > 0 or (waiting and (done or not self.stepping)):
                self._work(max(steps, 0))
                return True
            if done or (self.free and not self.stepping):
                return self._conclude() or began
            return began
        except Exception as error:
            self.fail(error)

    def work_on_arrivals(self) -> None:
        """`advance` for the middle of a stream, where only the inputs limit the steps."""
        steps = min([reader.steps_inside() for reader in self.stepping])
        if steps := steps - steps % (self.binding.frame or 1):
            try:
                self._work(steps)
            except Exception as error:
                self.fail(error)

    def full_wires(self) -> list[Wire]:
        """Those that have no room for work that is ready."""
        steps = min(self.steps_ready(), self.binding.frame or 1) if self.begun else 0
        return [wire for wire, per_step in self.bounded if wire.room < steps * per_step]

    def _begin(self) -> None:
        if isinstance(block := self.binding.block, Learner) and block.load_from:
            load_learned(self.worker.snapshot(), block.load_from)
        wanted = hasattr(self.binding.block, "begin") or self.binding.whole_record
        inlets = self.binding.inlets if wanted else ()
        for name in inlets:
            self.verify(name, self.readers[name].preview_range()[1])
        self.worker.begin({name: self.readers[name].preview() for name in inlets})
        self.begun = True

    def total_steps(self) -> int:
        """How many steps there will be in all; `NEVER` while that is not known."""
        total = self.limit
        for reader in self.stepping:
            if reader.ended:
                total = min(total, reader.inlet.steps_in(reader.wire.written))
        return total

    def length_of(self, name: str) -> int:
        """How long an output will be, as far as is known."""
        outlet = self.sampled[name]
        if outlet.length is not None and (self.binding.whole_record or not outlet.per_step):
            return outlet.length
        if self.binding.whole_record:
            return next(iter(self.readers.values())).wire.written
        length = NEVER if outlet.length is None else outlet.length
        for reader in self.stepping:
            if reader.ended:
                length = min(length, reader.inlet.items_for(reader.wire.written, outlet.per_step))
        return length

    def room_for(self, name: str, steps: int) -> int:
        """The items that `work` gets of an output."""
        per_step = self.sampled[name].per_step
        return self.length_of(name) if self.binding.whole_record and per_step else steps * per_step

    def verify(self, name: str, stop: int) -> None:
        """Refuse NaN and infinity in what has not been checked yet of an input."""
        wire = self.readers[name].wire
        if (bad := wire.verify(stop)) is not None:
            raise cannot_take(wire, f"its input '{name}'", bad)

    def _work(self, steps: int) -> None:
        arrays = {name: self.readers[name].window(steps) for name in self.binding.inlets}
        for name in self.sampled:
            arrays[name] = self.wires[name].reserve(self.room_for(name, steps))
            if (poison := self.binding.block.context.services.poison) is not None:
                arrays[name].view(np.uint8).fill(poison)
        if steps >= LEAST_STEPS and self.alone and isinstance(self.worker, NativeWorker):
            done, checked = None, self._work_checked(self.worker, arrays, steps)
        else:
            for name in self.unverified:
                self.verify(name, self.readers[name].window_range(steps)[1])
            done, checked = self.worker.work(arrays, steps), False
        for reader in self.stepping:
            reader.position += steps * reader.inlet.hop
        for reader in self.free:
            reader.position = max(reader.position, reader.wire.written)
        if done == END:
            self.limit = self.worker.position
        for name, outlet in self.sampled.items():
            wire, items = self.wires[name], arrays[name]
            count = len(items) if done is None else max(done, 0) * outlet.per_step
            self._publish(name, items[: min(count, self.length_of(name) - wire.written)], checked)
        self._publish_events()

    def _work_checked(
        self, worker: NativeWorker, arrays: dict[str, NDArray[Any]], steps: int
    ) -> bool:
        """Let the kernel's loop check inputs and outputs. Returns whether the outputs passed."""
        before, stops = [], {}
        for name in self.unverified:
            reader = self.readers[name]
            wire, (start, stop) = reader.wire, reader.window_range(steps)
            fresh = stop - steps * reader.inlet.hop
            if reader.inlet.stepping and start >= 0 and stop <= wire.written:
                before.append(wire.buffer[fresh - wire.base : stop - wire.base])
                stops[name], stop = stop, fresh
            self.verify(name, stop)
        after = [arrays[name] for name in self.sampled if self.wires[name].checked_bytes]
        finite = worker.work_checked(arrays, steps, Checks(before, after))
        for name, stop in stops.items():
            if finite:
                self.readers[name].wire.verified = stop
            self.verify(name, stop)
        return finite

    def _publish(self, name: str, items: NDArray[Any], checked: bool = False) -> None:
        wire = self.wires[name]
        if wire.checked_bytes and not checked and (bad := first_not_finite(items)) is not None:
            raise self.not_finite(name, wire.written + bad)
        wire.written += len(items)

    def _publish_events(self) -> None:
        for name, events in self.worker.events.items():
            for batch in events.drain():
                self.wires[name].append(batch)

    def _conclude(self) -> bool:
        """Finish, once the inputs have ended and their lengths have been compared."""
        for name in self.unverified:
            self.verify(name, NEVER)
        finite = [r for r in self.stepping if not (r.closes_loop or r.inlet.signal.endless)]
        if self.worker.position >= self.limit or self.truncated:
            finite = []
        for reader in self.stepping:
            reader.position = NEVER
        if not all(reader.wire.ended for reader in (*finite, *self.free)):
            return False
        check_lengths({r.inlet.name: (r.inlet, r.wire.written) for r in finite})
        self.finish()
        return True

    def finish(self) -> None:
        """End the outputs, and let go of the inputs."""
        if self.begun and not self.finished:
            last = [name for name, outlet in self.sampled.items() if not outlet.per_step]
            arrays = {name: self.wires[name].reserve(self.length_of(name)) for name in last}
            self.worker.finish(arrays)
            for name, items in arrays.items():
                self._publish(name, items)
            self._publish_events()
            if isinstance(block := self.binding.block, Learner) and block.save_to:
                save_learned(self.worker.snapshot(), block.context.draft(block.save_to))
        self.finished = True
        for wire in self.wires.values():
            wire.ended = True
        for reader in self.readers.values():
            reader.position = NEVER

    def set(self, name: str, value: Any) -> None:
        self.worker.set(name, live_value(self.binding, name, value))

    def not_finite(self, port: str, sample: int) -> RunError:
        """The error for NaN or infinity on one of this node's outputs."""
        if not self.strict:
            return cannot_take(self.wires[port], f"{self.name}.{port}", sample)
        remedy = (
            self.binding.block.spec.traits.remedy or "Check its settings and its input's scale."
        )
        return RunError(f"its output '{port}' became NaN or infinite. {remedy}", self.name, sample)

    def fail(self, error: Exception) -> NoReturn:
        """Raise an error of the block's own as one that says where it happened."""
        if isinstance(error, RunError):
            raise error
        step = self.worker.position + (getattr(error, "sample", None) or 0)
        in_signal = self.begun and (self.stepping or not self.readers) and step < self.total_steps()
        sample = step * self.worker.stride if in_signal else None
        parameter = getattr(error, "parameter", None)
        message = f"{parameter}: {error}" if parameter else explain_fault(error)
        raise RunError(message, self.name, sample) from shortened(error)


def live_value(binding: Binding, name: str, value: Any) -> Any:
    """A checked value for a parameter that may change during a run. Raises `BlockError`."""
    parameters = binding.block.spec.parameters
    if name not in parameters or not parameters[name].param.live:
        live = [other for other, parameter in parameters.items() if parameter.param.live]
        raise BlockError(f"'{name}' cannot change during a run. {suggestion(name, live)}".strip())
    value = parameters[name].validate(value)
    if isinstance(value, str | None) or isinstance(getattr(binding.block, name), str | None):
        raise BlockError(f"during a run, '{name}' can only go from one number to another.")
    return value


def cannot_take(wire: Wire, origin: str, sample: int) -> RunError:
    return RunError(
        f"cannot take the NaN or infinity in {origin}. Fill or cut out such samples first.",
        wire.strict_reader,
        sample,
    )
