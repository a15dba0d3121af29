"""The native loop that calls compiled blocks for as long as any of them can work.

It handles the middle of a signal. Starts, ends, conversions and plain-Python blocks are left to
`Node.advance`. Nothing here is compiled for a particular graph: the loop walks linked structs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..block.signal import Signal
from ..native.frames import View, call_step
from ..native.jit import kernel
from ..native.structs import Struct, memory_at, move_bytes, pointer_to, struct
from .finite import finite_at, first_not_finite
from .node import Node
from .wires import Reader, Wire
from .workers import NativeWorker

# What a port is to its stage. The inputs of a loop's nodes can come from the loop itself.
INPUT, FROM_EARLIER, FROM_LATER, OUTPUT, EVENTS = range(5)


@struct
class Link(Struct):
    role: int
    wire: int
    reader: int
    port_view: int
    hop: int
    overlap: int
    next: int


@struct
class Member(Struct):
    entry: int
    frame: int
    limit: int
    next: int


@struct
class Stage(Struct):
    """Nodes that advance in step: one node, or all of a loop."""

    members: int
    links: int
    chunk: int
    frame: int
    stride: int
    """The most steps in one call."""
    next: int


@struct
class Status(Struct):
    member: int
    """The one at work, which an exception came from."""
    bad_link: int
    """An output that is not finite."""
    bad_count: int


wire_at, reader_at, view_at = pointer_to(Wire), pointer_to(Reader), pointer_to(View)
link_at, member_at = pointer_to(Link), pointer_to(Member)
stage_at, status_at = pointer_to(Stage), pointer_to(Status)


@kernel
def _make_room(wire: Wire) -> int:
    """Move the items that are still needed to the front, if that frees more than it moves."""
    oldest, address = wire.written, wire.first_reader
    while address:
        reader = reader_at(address)
        oldest, address = min(oldest, reader.position - reader.margin), reader.next_reader
    spent, kept = oldest - wire.base, wire.written + wire.leading - oldest
    if spent > 0 and spent >= kept:
        move_bytes(wire.data, wire.data + spent * wire.item_bytes, kept * wire.item_bytes)
        wire.base = oldest
    return wire.capacity - (wire.written + wire.leading - wire.base)


@kernel
def compact(address: int) -> int:
    """`_make_room` for Python. Returns the items that fit after the wire's end."""
    return _make_room(wire_at(address))


@kernel
def _possible_steps(stage: Stage) -> tuple[int, int]:
    """How many steps the stage can do now, and how many of them in each call."""
    steps, stride = stage.chunk, stage.stride
    address = stage.members
    while address:
        member = member_at(address)
        position = memory_at(member.frame, 1, np.int64)[0]
        steps, address = min(steps, member.limit - position), member.next
    address = stage.links
    while address and steps > 0:
        link = link_at(address)
        wire, address = wire_at(link.wire), link.next
        if link.role >= OUTPUT:
            steps = min(steps, _make_room(wire) // link.hop)
            continue
        reader = reader_at(link.reader)
        ready = wire.written + reader.early - reader.position - link.overlap
        if reader.position < 0 or ready < 0:
            steps = 0
        elif link.role == INPUT:
            steps = min(steps, ready // link.hop)
        elif link.role == FROM_LATER:
            stride = min(stride, ready)
    return (steps - steps % stage.frame if stride > 0 else 0), stride


@kernel
def _point_views(stage: Stage, steps: int) -> None:
    address = stage.links
    while address:
        link = link_at(address)
        wire, view, address = wire_at(link.wire), view_at(link.port_view), link.next
        position = wire.written + wire.leading
        if link.role < OUTPUT:
            position = reader_at(link.reader).position
        view.data = wire.data + (position - wire.base) * wire.item_bytes
        view.overlap, view.count, view.room = link.overlap, 0, steps * link.hop


@kernel
def _pass_on(stage: Stage, steps: int, status: Status) -> None:
    address = stage.links
    while address:
        link = link_at(address)
        wire, view, count = wire_at(link.wire), view_at(link.port_view), steps * link.hop
        if link.role < OUTPUT:
            reader_at(link.reader).position += count
        else:
            if not finite_at(view.data, count * wire.item_bytes, wire.checked_bytes):
                status.bad_link, status.bad_count = address, count
                return
            wire.written += view.count if link.role == EVENTS else count
        address = link.next


@kernel
def _run(first_stage: int, rounds: int, status_address: int) -> int:
    """Go round the stages until none can work, at most `rounds` times. Returns the rounds done."""
    status = status_at(status_address)
    for done in range(rounds):
        moved, address = False, first_stage
        while address:
            stage = stage_at(address)
            address = stage.next
            steps, stride = _possible_steps(stage)
            if steps <= 0:
                continue
            _point_views(stage, steps)
            for first in range(0, steps, stride):
                count, member_address = min(stride, steps - first), stage.members
                while member_address:
                    status.member, member = member_address, member_at(member_address)
                    call_step(member.entry, member.frame, first, count)
                    member_address = member.next
            _pass_on(stage, steps, status)
            if status.bad_link:
                return done
            moved = True
        if not moved:
            return done
    return rounds


def compile_scheduler() -> None:
    _run(0, 0, 0)
    empty = Wire(Signal(np.dtype(float)))
    compact(empty.address)


def is_native(node: Node) -> bool:
    """Whether the loop can run a node: a kernel that reads its wires just as they are."""
    binding = node.binding
    as_they_are = all(i.stepping and i.dtype == i.signal.dtype for i in binding.inlets.values())
    steady = all(outlet.per_step for outlet in binding.outlets.values())
    return isinstance(node.worker, NativeWorker) and as_they_are and steady


def _chain(structs: Sequence[Any], field: str = "next") -> int:
    for item, following in zip(structs, [*structs[1:], None], strict=False):
        setattr(item, field, following.address if following else 0)
    return structs[0].address if structs else 0


def link_readers(wire: Wire) -> None:
    wire.first_reader = _chain(wire.readers, "next_reader")


class Schedule:
    """The stages of the nodes that are running now. Make a new one when that changes."""

    def __init__(self, nodes: Sequence[Node], loops: Sequence[Sequence[Node]], chunk: int):
        self.status = Status()
        self.owners: dict[int, tuple[Node, str]] = {}
        self.structs: list[Struct] = []  # kept alive here, as they know each other only by address
        running = [node for node in nodes if is_native(node) and node.begun and not node.finished]
        lockstep = {
            loop[0]: loop for loop in loops if all(n in running and _one_to_one(n) for n in loop)
        }
        stages = []
        for node in running:
            # The nodes of a loop are stages by themselves too, for when they are out of step.
            if node in lockstep:
                stages.append(self._stage(lockstep[node], chunk))
            stages.append(self._stage([node], chunk))
        self.structs += stages
        self.first = _chain(stages)

    def _stage(self, nodes: Sequence[Node], chunk: int) -> Stage:
        members, links = [], []
        written = {wire.address: i for i, node in enumerate(nodes) for wire in node.wires.values()}
        for index, node in enumerate(nodes):
            worker = node.worker
            assert isinstance(worker, NativeWorker) and worker.frame
            # The last step is Python's, as it may have to be trimmed.
            members.append(Member(worker.frame.entry, worker.frame.address, node.limit - 1))
            self.owners[members[-1].address] = node, ""
            for name, reader in node.readers.items():
                writer = written.get(reader.wire.address) if len(nodes) > 1 else None
                role = INPUT if writer is None else FROM_EARLIER if writer < index else FROM_LATER
                self.structs.append(view := worker.views.get(name) or View())
                addresses = reader.wire.address, reader.address, view.address
                links.append(Link(role, *addresses, reader.inlet.hop, reader.inlet.overlap))
            for name, wire in node.wires.items():
                link_readers(wire)
                view = worker.views[name]
                links.append(
                    Link(
                        EVENTS if name in worker.events else OUTPUT,
                        wire.address,
                        0,
                        view.address,
                        view.hop,
                    )
                )
                self.owners[links[-1].address] = node, name
        self.structs += members + links
        binding = nodes[0].binding
        frame = binding.frame or 1
        steps = max(chunk // nodes[0].worker.stride, frame)
        stride = frame if binding.frame and not binding.batch else steps
        return Stage(_chain(members), _chain(links), steps, frame, stride)

    @property
    def busy(self) -> Node | None:
        """The node at work; another thread may ask."""
        return self.owners.get(self.status.member, (None,))[0]

    def run(self, rounds: int) -> int:
        if not self.first:
            return 0
        try:
            done = _run(self.first, rounds, self.status.address)
        except Exception as error:
            if node := self.busy:
                node.fail(error)
            raise
        self.status.member = 0
        if self.status.bad_link:
            writer, port = self.owners[self.status.bad_link]
            wire = writer.wires[port]
            bad = first_not_finite(wire.reserve(self.status.bad_count)) or 0
            raise writer.not_finite(port, wire.written + bad)
        return done


def _one_to_one(node: Node) -> bool:
    hops = [reader.inlet.hop for reader in node.readers.values()]
    hops += [outlet.per_step for outlet in node.sampled.values()]
    return not node.binding.frame and all(hop == 1 for hop in hops)
