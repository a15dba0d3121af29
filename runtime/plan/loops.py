"""Finding a graph's loops, and checking that they can run."""

import graphlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..block.geometry import Inlet
from ..block.signal import Signal
from ..errors import BlockError
from ..graph.model import Pin
from .binding import Binding

_ROUNDS = 64  # a loop that still moves after so many is taken to have enough delay


@dataclass(frozen=True)
class Loop:
    """The blocks of a feedback loop in the order in which they run, and where it is closed."""

    order: list[str]
    closing: set[Pin]
    """The inputs that read a delay's leading items."""
    paced: dict[str, tuple[Pin, Inlet]]
    """Blocks that would run ahead by the delay. Each waits for the signal that drives the loop."""


def in_order(upstream: Mapping[str, Sequence[str]]) -> Iterator[list[str]]:
    """Each block, or each loop's blocks together, after all that feed it."""
    group_of = _strong_components(upstream)
    groups: dict[str, list[str]] = {}
    sources: dict[str, list[str]] = {leader: [] for leader in map(group_of.__getitem__, upstream)}
    for name, others in upstream.items():
        groups.setdefault(own := group_of[name], []).append(name)
        sources[own] += [group_of[other] for other in others if group_of[other] != own]
    return (groups[leader] for leader in graphlib.TopologicalSorter(sources).static_order())


def _strong_components(upstream: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """For each block, one that stands for all on a loop with it (Kosaraju's method)."""
    downstream: dict[str, list[str]] = {name: [] for name in upstream}
    for name, others in upstream.items():
        for other in others:
            downstream[other].append(name)
    seen: set[str] = set()
    finished = [name for start in upstream for name in _depth_first(start, downstream, seen)]
    seen.clear()
    return {name: s for s in reversed(finished) for name in _depth_first(s, upstream, seen)}


def _depth_first(start: str, links: Mapping[str, Sequence[str]], seen: set[str]) -> Iterator[str]:
    """The blocks not yet seen that `start` leads to, each after those that it leads to."""
    path = [] if start in seen else [(start, iter(links[start]))]
    seen.add(start)
    while path:
        if (name := next((n for n in path[-1][1] if n not in seen), None)) is None:
            yield path.pop()[0]
        else:
            seen.add(name)
            path.append((name, iter(links[name])))


def round_the_loop(group: list[str], feeds: Mapping[str, Mapping[str, Pin]]) -> list[str]:
    """A loop's blocks, each after as many of its sources as possible."""
    waiting = {name: {pin.block for pin in feeds[name].values()} for name in group}
    sources = {name: len(others) for name, others in waiting.items()}
    waiting = {name: {n for n in others if n in waiting} for name, others in waiting.items()}
    order = []
    while waiting:
        name = next((n for n, others in waiting.items() if not others), None) or max(
            waiting, key=lambda n: len(waiting[n]) < sources[n]
        )
        order.append(name)
        del waiting[name]
        for others in waiting.values():
            others.discard(name)
    return order


def close_loop(
    bindings: Mapping[str, Binding],
    feeds: Mapping[str, Mapping[str, Pin]],
    driver: tuple[Pin, Signal] | None,
) -> Loop:
    """Find where a loop's delay closes it, and check that the loop can run.

    Raises `graphlib.CycleError` without a delay, and `BlockError` with too little.
    """
    inner = {
        Pin(name, port): source
        for name in bindings
        for port, source in feeds[name].items()
        if source.block in bindings
    }
    for source in inner.values():
        outlet = bindings[source.block].outlets[source.port]
        if outlet.varying and not outlet.dtype.names:
            raise BlockError(f"cannot run through '{source}', whose number of items varies.")
    closing = {
        pin for pin, source in inner.items() if bindings[source.block].outlets[source.port].leading
    }
    ahead = {
        name: [
            source.block
            for pin, source in inner.items()
            if pin.block == name and pin not in closing
        ]
        for name in bindings
    }
    order = list(graphlib.TopologicalSorter(ahead).static_order())
    _count_round(order, bindings, inner)

    paced = {}
    for name, binding in bindings.items() if driver else ():
        assert driver and binding.clock
        pin, signal = driver
        timely = [inlet for inlet in binding.stepping if Pin(name, inlet.name) not in closing]
        if not any(inlet.signal.endless == signal.endless for inlet in timely):
            hop = binding.clock.hop * binding.clock.signal.period / signal.period
            if not math.isclose(hop, round(hop)):
                raise BlockError(
                    f"has its delay, before '{name}', at a higher rate than its input."
                )
            paced[name] = pin, Inlet("", signal, signal.dtype, signal.shape, hop=round(hop))
    return Loop(order, closing, paced)


def _count_round(
    order: list[str], bindings: Mapping[str, Binding], inner: Mapping[Pin, Pin]
) -> None:
    """Count items round the loop without running it. With too little delay, it soon stops."""
    done = dict.fromkeys(order, 0)
    for _ in range(_ROUNDS):
        before = dict(done)
        for name in order:
            binding, possible = bindings[name], []
            for port, inlet in binding.inlets.items():
                if source := inner.get(Pin(name, port)):
                    outlet = bindings[source.block].outlets[source.port]
                    items = done[source.block] * outlet.per_step + outlet.leading
                    waits = not inlet.stepping or items < inlet.preview
                    possible.append(
                        0 if waits else (items - inlet.first - inlet.overlap) // inlet.hop
                    )
            steps = max(min(possible), 0)
            done[name] = steps - steps % (binding.frame or 1)
        if done == before:
            delay = sum(outlet.leading for b in bindings.values() for outlet in b.outlets.values())
            slowest = max(order, key=lambda name: _items_awaited(bindings[name]))
            raise BlockError(
                f"has too little delay: {delay:,} in all, while '{slowest}' waits for "
                f"{_items_awaited(bindings[slowest]):,} samples at a time. Make the delay longer."
            )


def _items_awaited(binding: Binding) -> int:
    """The most items of one input that a block waits for before it works."""
    steps = binding.frame or 1
    return max(
        max(steps * i.hop + i.lookahead + i.skip, i.preview) for i in binding.inlets.values()
    )
