"""A plan's nodes and wires, and the rounds that move items through them."""

import math
import time
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from ..block.geometry import NEVER, Inlet
from ..errors import BlockError, RunError
from ..graph.model import Pin
from ..plan.planner import Plan
from .node import Node
from .scheduler import Schedule, is_native
from .wires import Reader, Wire

Listener = Callable[[NDArray[Any]], None]

NATIVE_CHUNK = 2048  # small enough for a chain of blocks to stay in the cache
PYTHON_CHUNK = 65536  # large enough to hide the interpreter
_MOST_CHUNK_BYTES = 2**22
_TURN_SECONDS = 0.04  # what one turn should take at most, so that Stop and sliders act at once


class Network:
    def __init__(self, plan: Plan, chunk: int | None):
        self.chunk = chunk
        self.wires = {
            pin: Wire(signal, plan.bindings[pin.block].outlets[pin.port].leading)
            for pin, signal in plan.signals.items()
        }
        closing = {pin for loop in plan.loops for pin in loop.closing}
        paced = {name: pace for loop in plan.loops for name, pace in loop.paced.items()}
        self.nodes: dict[str, Node] = {}
        for name, binding in plan.bindings.items():
            readers = {}
            for port, inlet in binding.inlets.items():
                wire = self.wires[plan.resolved.feeds[Pin(name, port)]]
                readers[port] = Reader(wire, inlet, closes_loop=Pin(name, port) in closing)
            if name in paced:
                readers[""] = Reader(self.wires[paced[name][0]], paced[name][1])
            outputs = {port: self.wires[Pin(name, port)] for port in binding.outlets}
            node = self.nodes[name] = Node(name, binding, readers, outputs)
            node.limit = plan.cuts.get(name, node.limit)
        self.writers = {wire.address: self.nodes[pin.block] for pin, wire in self.wires.items()}
        self.loops = [[self.nodes[name] for name in loop.order] for loop in plan.loops]
        self.active = list(self.nodes.values())
        self.parts = self._independent_parts()
        self.listeners: dict[Listener, Reader] = {}
        self.current: Node | None = None
        """The node that Python is advancing."""
        self.schedule: Schedule | None = None
        self._native = set(filter(is_native, self.active))
        self._rounds = 1
        self._most = dict.fromkeys(self.nodes.values(), chunk or NATIVE_CHUNK)
        self._size_wires()

    def _size_wires(self) -> None:
        """Make room for a chunk and every window. Unequal delays get theirs when they stall."""
        pythonic = {
            w.address for n in self.active if n not in self._native for w in n.wires.values()
        }
        windows: dict[int, int] = {}
        # What waits for a block that keeps real time is what a live change comes too late for.
        paced = {
            r.wire.address: 4 * n.burst
            for n in self.active
            for r in n.readers.values()
            if r.inlet.burst
        }
        for node in self.active:
            for reader in node.readers.values():
                inlet, address = reader.inlet, reader.wire.address
                window = (
                    (node.binding.frame or 1) * inlet.hop - 1 + 2 * inlet.overlap + reader.margin
                )
                windows[address] = max(windows.get(address, 0), window)
                pythonic |= set() if node in self._native else {address}
        for pin, wire in self.wires.items():
            node = self.nodes[pin.block]
            per_step = node.binding.outlets[pin.port].per_step
            items = self._chunk_for(wire, wire.address in pythonic and not wire.signal.is_events)
            items = min(items, paced.get(wire.address, items))
            items = max(items, (node.binding.frame or 1) * per_step)
            wire.grow(items + wire.leading + min(windows.get(wire.address, 0), 2**24))

    def _chunk_for(self, wire: Wire, pythonic: bool) -> int:
        wanted = self.chunk or (PYTHON_CHUNK if pythonic else NATIVE_CHUNK)
        return max(min(wanted, _MOST_CHUNK_BYTES // max(wire.item_bytes, 1)), 1)

    def _independent_parts(self) -> list[list[Node]]:
        """The groups of nodes that can hold each other up."""
        parts = {node: [node] for node in self.active}
        for node in self.active:
            for reader in node.readers.values():
                own, other = parts[node], parts[self.writers[reader.wire.address]]
                if own is not other and not reader.inlet.free:
                    other += own
                    parts |= dict.fromkeys(own, other)
        return list({id(part): part for part in parts.values()}.values())

    def listen(self, pin: Pin, listener: Listener) -> None:
        """Pass a wire's items, from now on, to a function. They are valid only during the call."""
        wire = self.wires[pin]
        signal = wire.signal
        inlet = Inlet(pin.port, signal, signal.dtype, signal.shape, skip=wire.written, free=True)
        self.listeners[listener] = Reader(wire, inlet)
        wire.resize(max(wire.capacity, self._chunk_for(wire, pythonic=True)))
        self.schedule = None

    def ignore(self, listener: Listener) -> None:
        self.listeners.pop(listener).position = NEVER

    def turn(self) -> None:
        """Let every node work for a moment."""
        states = [_state(part) for part in self.parts]
        flags = [(node.begun, node.finished) for node in self.active]
        moved, fed, changed = self._run_native(), False, False
        for node, before in zip(self.active, flags, strict=True):
            if fed and not changed and node in self._native:  # cheaper than Python's advancing it
                self._run_native()
                fed = False
            if self._advance(node):
                moved, fed = True, fed or node not in self._native
            changed = changed or before != (node.begun, node.finished)
        moved |= self.deliver()
        if changed:
            self._retire()
        stalled = [
            part for part, state in zip(self.parts, states, strict=True) if _state(part) == state
        ]
        grown = [self._make_room(part) for part in stalled]
        if not (moved or any(grown)):
            names = ", ".join(node.name for node in self.active)
            raise RunError(
                f"The run has stalled: {names} wait for each other. Give the loop more delay."
            )

    def _run_native(self) -> bool:
        self.schedule = self.schedule or Schedule(
            self.active, self.loops, self.chunk or NATIVE_CHUNK
        )
        started = time.perf_counter()
        done = self.schedule.run(self._rounds)
        self._rounds = _paced(self._rounds, started, done == self._rounds, 2**24)
        return done > 0

    def _advance(self, node: Node) -> bool:
        self.current, started, begun = node, time.perf_counter(), node.begun
        moved = node.advance(max(self._most[node] // node.worker.stride, 1))
        if moved and begun and not self.chunk:
            self._most[node] = _paced(self._most[node], started, True, PYTHON_CHUNK)
        self.current = None
        return moved

    def deliver(self) -> bool:
        waiting = [(f, r) for f, r in self.listeners.items() if r.position < r.wire.written]
        for listener, reader in waiting:
            listener(reader.window(0))
            reader.position = reader.wire.written
        return bool(waiting)

    def _retire(self) -> None:
        """Finish the endless nodes that nothing needs any more."""
        unfinished = [node for node in self.active if not node.finished]
        heard = {self.writers[reader.wire.address] for reader in self.listeners.values()}
        needed = {
            n
            for n in unfinished
            if not n.wires or not _endless(n) or (n in heard and n.limit < NEVER)
        }
        frontier = list(needed)
        while frontier:
            sources = {
                self.writers[reader.wire.address] for reader in frontier.pop().readers.values()
            }
            frontier += sources - needed
            needed |= sources
        for node in unfinished:
            if node not in needed and node.begun:
                finish(node)
        self.active = [node for node in unfinished if not node.finished]
        self.schedule = None

    def _make_room(self, part: list[Node]) -> bool:
        """Double the smallest full wire: that keeps memory to what is needed (Parks, 1995)."""
        sources = [node for node in part if not (node.readers or node.finished)]
        if any(node.begun and not node.full_wires() for node in sources):
            return False  # a live source is waiting for its next samples
        full = [wire for node in part if not node.finished for wire in node.full_wires()]
        if not full:
            return False
        wire = min(full, key=lambda wire: wire.capacity)
        try:
            wire.grow(wire.capacity + 1)
        except BlockError as error:
            waiting = min(wire.readers, key=lambda reader: reader.position)
            name = next(
                node.name for node in part if any(r is waiting for r in node.readers.values())
            )
            raise RunError(str(error), name) from None
        return True

    def end_sources(self) -> None:
        """Cut the run short: what is under way may still drain."""
        for node in self.active:
            node.truncated = True
            if not node.readers or any(
                reader.inlet.whole and not node.begun for reader in node.readers.values()
            ):
                finish(node)
        self._retire()


def finish(node: Node) -> None:
    try:
        node.finish()
    except Exception as error:
        node.fail(error)


def _endless(node: Node) -> bool:
    return all(wire.signal.endless for wire in node.wires.values())


def _state(part: list[Node]) -> int:
    return sum(node.worker.position + node.begun + node.finished for node in part)


def _paced(size: int, started: float, was_full: bool, most: int) -> int:
    """The size of the next turn, from the time that this one took."""
    elapsed = time.perf_counter() - started
    if elapsed > _TURN_SECONDS:
        return math.ceil(size * _TURN_SECONDS / elapsed / 2)
    return min(4 * size, most) if was_full and elapsed < _TURN_SECONDS / 8 else size
