"""A plan's nodes and wires, and the turns that move items through them."""

import itertools
import time
from collections.abc import Callable, Iterable
from typing import Any

from numpy.typing import NDArray

from ..block.geometry import NEVER, Inlet
from ..errors import BlockError, RunError
from ..graph.model import Pin
from ..plan.planner import Plan
from .node import POLL_SECONDS, Node
from .pace import PYTHON_CHUNK, TURN_SECONDS, python_pace
from .pipeline import Pipeline
from .readers import EARLIER, LATER, Reader
from .scheduler import chain
from .sections import Unit
from .wires import Wire

Listener = Callable[[NDArray[Any]], None]

NATIVE_CHUNK = 2048  # small enough for a chain of blocks to stay in the cache
_NARROW_BYTES = 4  # a graph whose items are all this small takes chunks twice as long
_MOST_CHUNK_BYTES = 2**22  # for wide items, such as images
_MOST_WINDOW_ITEMS = 2**24  # a longer window gets its room only if the signal is that long
_BURSTS_QUEUED = 4  # ahead of a block that keeps real time; a live change is too late for these


class Network:
    """The nodes of a flowgraph, joined by wires.

    In each `turn` the pipeline runs all kernels for as long as any can work, and Python
    then advances every node once. A wire starts one chunk long, and grows only if the graph would
    otherwise stall.
    """

    def __init__(self, plan: Plan, chunk: int | None):
        self.chunk = chunk
        self.wires = {
            pin: Wire(signal, str(pin), plan.bindings[pin.block].outlets[pin.port].leading)
            for pin, signal in plan.signals.items()
        }
        is_narrow = all(w.item_bytes <= _NARROW_BYTES for w in self.wires.values())
        self._native_chunk = chunk or NATIVE_CHUNK * (2 if is_narrow else 1)
        self.nodes = {name: self._node(plan, name) for name in plan.bindings}
        self._writer_of = {wire.address: self.nodes[pin.block] for pin, wire in self.wires.items()}
        self.active = list(self.nodes.values())
        """The nodes that have not finished, in the order in which they run."""
        self.current: Node | None = None
        """The node that Python is advancing."""
        self._parts = self._independent_parts()
        self._listeners: dict[Listener, Reader] = {}
        self._former_listeners: list[Reader] = []  # their wires still hold their addresses
        self._kernels = [node for node in self.active if node.is_native]
        for loop in plan.loops:
            self._run_in_step([self.nodes[name] for name in loop.order])
        self._pipeline = Pipeline(self._units(plan), self.active, self._writer_of)
        self._paces = {
            node: python_pace(node.worker.stride, self._native_chunk) for node in self.active
        }
        self._size_wires()

    def _node(self, plan: Plan, name: str) -> Node:
        """Make a block's node, with a reader on the wire that feeds each input."""
        binding, readers = plan.bindings[name], {}
        for port, inlet in binding.inlets.items():
            pin = Pin(name, port)
            closes_loop = any(pin in loop.closing for loop in plan.loops)
            wire = self.wires[plan.resolved.feeds[pin]]
            readers[port] = Reader(wire, inlet, closes_loop=closes_loop)
        for loop in plan.loops:
            if name in loop.paced:  # it waits for the loop's input too, but does not see it
                driver, inlet = loop.paced[name]
                readers[""] = Reader(self.wires[driver], inlet)
        outputs = {port: self.wires[Pin(name, port)] for port in binding.outlets}
        node = Node(name, binding, readers, outputs, self._native_chunk)
        node.limit = plan.cuts.get(name, node.limit)
        return node

    def _units(self, plan: Plan) -> list[Unit]:
        """The kernels in order, with those of each loop together."""
        first_of_loop = {name: loop.order[0] for loop in plan.loops for name in loop.order}
        units = itertools.groupby(self._kernels, lambda n: first_of_loop.get(n.name, n.name))
        return [list(unit) for _, unit in units]

    def _run_in_step(self, loop: list[Node]) -> None:
        """Let the scheduler advance a loop as a whole, if each block takes and gives one item.

        A loop with one sample of delay then costs a call for each block and sample, and no more.
        """
        if not all(node.is_native and _is_one_to_one(node) for node in loop):
            return
        places = {node: place for place, node in enumerate(loop)}
        for node in loop:
            for reader in node.readers.values():
                if (writer := self._writer_of[reader.wire.address]) in places:
                    reader.fed_by = EARLIER if places[writer] < places[node] else LATER
        chain((node.stage for node in loop), "next_in_loop")
        loop[0].stage.leads_loop = True

    def _size_wires(self) -> None:
        """Make room for a chunk and every window. Unequal delays get theirs when they stall."""
        readers: dict[int, list[tuple[Node, Reader]]] = {address: [] for address in self._writer_of}
        for node in self.active:
            for reader in node.readers.values():
                readers[reader.wire.address].append((node, reader))
        for pin, wire in self.wires.items():
            writer, window = self.nodes[pin.block], 0
            needs_python, most = not writer.is_native, NEVER
            for node, reader in readers[wire.address]:
                inlet = reader.inlet
                needs_python |= bool(reader.converts) or not node.is_native
                most = min(most, _BURSTS_QUEUED * inlet.burst or NEVER)
                # Twice the overlap, as a wire is compacted only once half of it is spent.
                needed = node.stage.frame_steps * inlet.hop - 1 + 2 * inlet.overlap + reader.margin
                window = max(window, min(needed, _MOST_WINDOW_ITEMS))
            items = min(self._chunk_for(wire, needs_python and not wire.signal.is_events), most)
            frame_items = writer.stage.frame_steps * writer.binding.outlets[pin.port].per_step
            wire.resize(max(items, frame_items) + window)

    def _chunk_for(self, wire: Wire, needs_python: bool) -> int:
        wanted = self.chunk or (PYTHON_CHUNK if needs_python else self._native_chunk)
        return max(min(wanted, _MOST_CHUNK_BYTES // max(wire.item_bytes, 1)), 1)

    def _independent_parts(self) -> list[list[Node]]:
        """The groups of nodes that can hold each other up."""
        parts = {node: [node] for node in self.active}
        for node in self.active:
            for reader in node.readers.values():
                own, other = parts[node], parts[self._writer_of[reader.wire.address]]
                if own is not other and not reader.inlet.free:
                    other += own
                    parts |= dict.fromkeys(own, other)
        return list({id(part): part for part in parts.values()}.values())

    def listen(self, pin: Pin, listener: Listener) -> None:
        """Pass a wire's items, from now on, to a function. They are valid only during the call."""
        wire = self.wires[pin]
        self._listeners[listener] = Reader(wire, Inlet.tap(wire.signal, wire.written))
        self._pipeline.tapped.add(wire.address)
        wire.resize(0, max(wire.capacity, self._chunk_for(wire, needs_python=True)))

    def ignore(self, listener: Listener) -> None:
        reader = self._listeners.pop(listener)
        reader.position = NEVER
        self._former_listeners.append(reader)

    @property
    def busy(self) -> Node | None:
        """The node at work. Another thread may ask."""
        return self.current or next((node for node in self._kernels if node.stage.busy), None)

    def turn(self) -> None:
        """Let every node work for a moment or, if none can, wait a moment for a live source."""
        if self.advance():
            return
        if not any(node.is_waiting for node in self.active):
            names = ", ".join(node.name for node in self.active)
            raise RunError(
                f"The run has stalled: {names} wait for each other. Give the loop more delay."
            )
        time.sleep(POLL_SECONDS)

    def advance(self) -> bool:
        """Let every node work for a moment. False if none could."""
        before = [_progress(part) for part in self._parts]
        lives = [(node.begun, node.finished) for node in self.active]
        moved = self._pipeline.review()
        moved |= self._advance_in_sections() if self._pipeline.is_cut else self._advance_in_order()
        moved |= self.deliver()
        if lives != [(node.begun, node.finished) for node in self.active]:
            self._retire()
        for part, progress in zip(self._parts, before, strict=True):
            if _progress(part) == progress:
                moved |= self._grow_a_wire(part)
        return moved

    def _advance_in_order(self) -> bool:
        """Advance each node once. What Python has given, the kernels work on at once."""
        moved, python_gave_items = self._pipeline.run(self._produce), False
        for node in self.active:
            if python_gave_items and node.is_native:  # all kernels together, and not one by one
                self._pipeline.review()
                self._pipeline.run(self._produce)
                python_gave_items = False
            if self._advance(node):
                moved = True
                python_gave_items |= not node.is_native
        return moved

    def _advance_in_sections(self) -> bool:
        """Begin, prepare and end the kernels, run a round of them, and then the rest in Python."""
        kernels = [node for node in self.active if node.is_native]
        others = [n for n in self.active if not (n.is_native or n in self._pipeline.sources)]
        moved = sum(self._advance(node, work=False) for node in kernels) > 0
        return moved | self._pipeline.run(self._produce) | self._drain(others)

    def _produce(self) -> bool:
        return self._drain(self._pipeline.sources)

    def _drain(self, nodes: list[Node]) -> bool:
        """Advance nodes until none can work, or for part of a turn. False if none could at all."""
        until = time.perf_counter() + TURN_SECONDS / 2
        going = moved = sum(map(self._advance, nodes))
        while going and time.perf_counter() < until:
            going = sum(map(self._advance, nodes))
        return moved > 0

    def _advance(self, node: Node, *, work: bool = True) -> bool:
        pace, was_running = self._paces[node], node.begun
        self.current, started = node, time.perf_counter()
        moved = node.advance(pace.size if work else 0)
        # The turn in which a node begins may have compiled it, which says nothing of its pace.
        if moved and work and was_running and not self.chunk:
            pace.record(started, pace.size)
        self.current = None
        return moved

    def deliver(self) -> bool:
        """Give the listeners what has arrived. False if nothing had."""
        waiting = [pair for pair in self._listeners.items() if pair[1].has_unread]
        for listener, reader in waiting:
            listener(reader.window(0))
            reader.position = reader.wire.written
        return bool(waiting)

    def _retire(self) -> None:
        """Finish the endless nodes that nothing needs any more."""
        unfinished = [node for node in self.active if not node.finished]
        heard = self._writers(self._listeners.values())
        needed = {
            node
            for node in unfinished
            if not node.wires or not node.is_endless or (node in heard and node.limit < NEVER)
        }
        frontier = list(needed)
        while frontier:
            sources = self._writers(frontier.pop().readers.values())
            frontier += sources - needed
            needed |= sources
        for node in unfinished:
            if node not in needed and node.begun:
                finish(node)
        self.active = [node for node in unfinished if not node.finished]

    def _writers(self, readers: Iterable[Reader]) -> set[Node]:
        return {self._writer_of[reader.wire.address] for reader in readers}

    def _grow_a_wire(self, part: list[Node]) -> bool:
        """Double the smallest full wire: that keeps memory to what is needed (Parks, 1995)."""
        sources = [node for node in part if not (node.readers or node.finished)]
        if any(node.begun and not node.full_wires() for node in sources):
            return False  # a live source is waiting for its next samples
        full = [wire for node in part if not node.finished for wire in node.full_wires()]
        if not full:
            return False
        wire = min(full, key=lambda wire: wire.capacity)
        try:
            wire.grow(1)
        except BlockError as error:
            readers = [(r, node) for node in part for r in node.readers.values() if r.wire is wire]
            _, slowest = min(readers, key=lambda pair: pair[0].position)
            raise RunError(str(error), slowest.name) from None
        return True

    def end_sources(self) -> None:
        """Cut the run short: what is under way may still drain."""
        for node in self.active:
            node.truncated = True
            waits_for_record = any(reader.inlet.whole for reader in node.readers.values())
            if not node.readers or (waits_for_record and not node.begun):
                finish(node)
        self._retire()


def finish(node: Node) -> None:
    """Finish a node from outside, with the same error messages as when it finishes by itself."""
    try:
        node.finish()
    except Exception as error:
        node.fail(error)


def _is_one_to_one(node: Node) -> bool:
    hops = [reader.inlet.hop for reader in node.readers.values()]
    hops += [writer.per_step for writer in node.writers.values() if not writer.varying]
    return not node.binding.frame and all(hop == 1 for hop in hops)


def _progress(part: list[Node]) -> int:
    """A number that grows whenever one of the nodes does anything."""
    return sum(node.position + node.begun + node.finished for node in part)
