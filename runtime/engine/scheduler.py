"""The steps of every block: how many are possible, running them, and passing their items on.

A kernel's steps all run in the native loop here, which calls it through a function pointer.
Nothing is compiled for a particular graph: the loop walks linked structs. A plain-Python block is
called from Python, between `start_steps` and `end_steps`, which are the same loop's two halves.
"""

import itertools
from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from ..native.frames import call_step
from ..native.jit import kernel
from ..native.structs import Struct, pointer_to, struct
from ..native.views import View
from .readers import LATER, OUTSIDE, arrived, in_place, readable, reader_at
from .wires import compact, verify, wire_at

FAULT = -1
"""Stands for a count of steps where NaN or infinity was found. One wire is then `faulty`."""

# Which items a count of steps may rely on: all that have arrived, those that are readable without
# Python's help, or those and the ones that the other blocks of a loop will write meanwhile.
_ARRIVED, _READABLE, _IN_LOOP = range(3)


@struct
class Writer(Struct):
    """One output of a node."""

    wire_address: int
    view_address: int
    """Where a kernel looks for its room; 0 for plain Python."""
    per_step: int
    varying: int
    """A step gives at most `per_step` items, and a kernel's view counts them."""
    next_writer: int


@struct
class Stage(Struct):
    """What native code knows of a node."""

    position: int
    """The steps that are done."""
    stop: int
    """The steps that there will be in all, as far as is known; 0 before the node has begun."""
    allowed: int
    """The steps that may be done before further events have arrived."""
    frame_steps: int
    """Steps are done in multiples of this, but for the last ones."""
    call_steps: int
    """The most steps in one call of the kernel."""
    round_steps: int
    """The most steps before the next stage has its turn."""
    first_reader: int
    first_writer: int
    entry: int
    frame: int
    busy: int
    """Its kernel is at work, or has raised an exception."""
    next_stage: int
    leads_loop: int
    next_in_loop: int


_stage_at, _writer_at, _view_at = pointer_to(Stage), pointer_to(Writer), pointer_to(View)


def chain(structs: Iterable[Any], field: str) -> int:
    """Link structs through a field, and return the address of the first; 0 if there is none."""
    first = None
    for before, following in itertools.pairwise([None, *structs]):
        assert following
        if before is None:
            first = following.address
        else:
            setattr(before, field, following.address)
    return first or 0


@kernel
def _quotient(count: int, size: int) -> int:
    """`count // size`. Nearly all sizes are 1, and dividing takes as long as a light block does."""
    return count if size == 1 else count // size


@kernel
def _input_steps(stage: Stage, reach: int) -> int:
    """How many steps the inputs have items for."""
    steps, address = min(stage.stop, stage.allowed) - stage.position, stage.first_reader
    while address and steps > 0:
        reader = reader_at(address)
        address = reader.next_reader
        if reader.hop == 0 or (reach == _ARRIVED and reader.ended):
            continue
        if reach == _IN_LOOP and reader.fed_by != OUTSIDE:
            if not in_place(reader) or arrived(reader) < reader.overlap:
                return 0
            continue
        items = arrived(reader) if reach == _ARRIVED else readable(reader)[1]
        steps = min(steps, _quotient(items - reader.overlap, reader.hop))
    return max(steps, 0)


@kernel
def _output_steps(writer: Writer) -> int:
    """How many steps an output has room for."""
    wire = wire_at(writer.wire_address)
    room = compact(wire)
    # Varying outputs rarely fill their room, so the last of it would go in very short calls.
    if writer.varying and 2 * room < wire.capacity:
        return 0
    return _quotient(room, writer.per_step)


@kernel
def _possible_steps(stage: Stage, most: int, reach: int) -> int:
    """How many steps can be done now: up to `most`, or one frame."""
    steps = min(_input_steps(stage, reach), max(most, stage.frame_steps))
    address = stage.first_writer
    while address and steps > 0:
        writer = _writer_at(address)
        address = writer.next_writer
        if writer.per_step:
            steps = min(steps, _output_steps(writer))
    if stage.position + steps < stage.stop:
        steps = _quotient(steps, stage.frame_steps) * stage.frame_steps
    return steps


@kernel
def _open(stage: Stage, steps: int) -> bool:
    """Point a kernel's views at the items of the next steps. False if an input is not finite."""
    address = stage.first_reader
    while address:
        reader = reader_at(address)
        address, wire = reader.next_reader, wire_at(reader.wire_address)
        stop = reader.position + steps * reader.hop + reader.overlap
        if not verify(wire, stop if reader.hop else wire.written):
            return False
        if reader.view_address:
            view = _view_at(reader.view_address)
            view.data, view.overlap = readable(reader)[0], reader.overlap
    address = stage.first_writer
    while address:
        writer = _writer_at(address)
        address, wire = writer.next_writer, wire_at(writer.wire_address)
        if writer.view_address:
            view = _view_at(writer.view_address)
            view.data = wire.data + (wire.written + wire.leading - wire.base) * wire.item_bytes
            view.count, view.room = 0, steps * writer.per_step
            view.overlap = view.room - steps * view.hop
    return True


@kernel
def _close(stage: Stage, steps: int) -> bool:
    """Move past the steps that were done. False if an output is not finite."""
    stage.position += steps
    address = stage.first_reader
    while address:
        reader = reader_at(address)
        address = reader.next_reader
        reader.position += steps * reader.hop
    address = stage.first_writer
    while address:
        writer = _writer_at(address)
        address, wire = writer.next_writer, wire_at(writer.wire_address)
        count = steps * writer.per_step
        if writer.varying:  # plain Python has appended its items itself
            count = _view_at(writer.view_address).count if writer.view_address else 0
        wire.written = min(wire.written + count, wire.length)
        if not verify(wire, wire.written + wire.leading):
            return False
    return True


@kernel
def _loop_delay(stage: Stage, most: int) -> int:
    """How many steps a loop's block can do before it needs what the later ones will write."""
    address = stage.first_reader
    while address:
        reader = reader_at(address)
        address = reader.next_reader
        if reader.fed_by == LATER:
            most = min(most, arrived(reader) - reader.overlap)
    return most


@kernel
def _next_member(stage: Stage, whole_loop: bool) -> int:
    return stage.next_in_loop if whole_loop else 0


@kernel
def _run_round(first: int, most: int, whole_loop: bool) -> int:
    """Run one kernel, or the kernels of a loop in step, and return the steps that were done."""
    steps = min(most, _stage_at(first).round_steps)
    call_steps, address = _stage_at(first).call_steps, first
    while address and steps > 0:
        stage = _stage_at(address)
        steps = _possible_steps(stage, steps, _IN_LOOP if whole_loop else _READABLE)
        if whole_loop:
            call_steps = _loop_delay(stage, call_steps)
        address = _next_member(stage, whole_loop)
    if steps <= 0 or call_steps <= 0:
        return 0

    address = first
    while address:
        if not _open(_stage_at(address), steps):
            return FAULT
        address = _next_member(_stage_at(address), whole_loop)
    for step in range(0, steps, call_steps):
        address = first
        while address:
            stage = _stage_at(address)
            stage.busy = 1
            call_step(stage.entry, stage.frame, step, min(call_steps, steps - step))
            stage.busy, address = 0, _next_member(stage, whole_loop)
    address = first
    while address:
        if not _close(_stage_at(address), steps):
            return FAULT
        address = _next_member(_stage_at(address), whole_loop)
    return steps


@kernel
def run_kernels(first: int, most: int, alone: bool) -> int:
    """Run the stage at an address, `alone` or with those after it, until none can work.

    A stage that is alone does about `most` steps at most, and a chain so many rounds. Returns how
    many were done, or `FAULT`.
    """
    done = 0
    while done < most:
        address, progress = first, 0
        while address:
            stage = _stage_at(address)
            # A loop's blocks also work one by one, for when they are not in step.
            for attempt in range(2 if stage.leads_loop and not alone else 1, 0, -1):
                allowed = most - done if alone else stage.round_steps
                steps = _run_round(address, allowed, attempt == 2)
                if steps == FAULT:
                    return FAULT
                progress += steps
            address = 0 if alone else stage.next_stage
        if not progress:
            break
        done += progress if alone else 1
    return done


@kernel
def start_steps(stage: int, most: int) -> int:
    """Count a plain-Python block's possible steps and check their input. It may give `FAULT`."""
    steps = _possible_steps(_stage_at(stage), most, _READABLE)
    return steps if _open(_stage_at(stage), steps) else FAULT


@kernel
def end_steps(stage: int, steps: int) -> bool:
    """Pass on what a plain-Python block has written. False if that is not finite."""
    return _close(_stage_at(stage), steps)


@kernel
def input_steps(stage: int) -> int:
    """How many steps the items that have arrived are enough for, whatever the room."""
    return _input_steps(_stage_at(stage), _ARRIVED)


@kernel
def output_steps(writer: int) -> int:
    return _output_steps(_writer_at(writer))


@kernel
def run_channels(calls: NDArray[Any], steps: int, call_steps: int) -> None:
    """Run kernels whose views are set, each given by a row with its entry and its frame."""
    for row in range(len(calls)):
        for step in range(0, steps, call_steps):
            call_step(calls[row, 0], calls[row, 1], step, min(call_steps, steps - step))
