"""A flowgraph's kernels, as one chain or cut into sections that threads run side by side.

In a round, each section works on what the others had written before it. The wires between them
are pinned meanwhile, so no thread reads what another one changes, and nothing needs a lock. Where
the cuts fall follows from the kernels' times. It never changes what they compute.
"""

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..block.geometry import NEVER
from .node import Node
from .pace import Pace
from .scheduler import FAULT, chain, run_kernels
from .sections import Unit, best_sections, places_in
from .threads import in_parallel, thread_count
from .wires import Wire

BATCH_BYTES = 2**19
"""What a wire between sections passes on in a round. More leaves the cache, and gains nothing."""
FIRST_REVIEW_SECONDS, _MOST_REVIEW_SECONDS = 0.001, 2.0  # of the kernels' work, before the cuts
LEAST_SECONDS_LEFT = 0.02  # less would not repay the larger wires, and filling the pipeline
_TIMED_ROUNDS = 8
_PUBLISH_SHARE = 0.06  # of a round's time, about, for each wire


class Pipeline:
    """Runs the kernels of a network. `writers` has the node behind each wire, by its address."""

    def __init__(self, units: Sequence[Unit], nodes: Sequence[Node], writers: Mapping[int, Node]):
        self.nodes, self.writers = nodes, writers
        self.sources = [node for node in nodes if _is_plain_source(node)]
        """Once it is cut, these work in the first section, on the thread that calls `run`."""
        self.units: list[Unit] = [[], *units]
        """The first stands for the sources."""
        self.tapped: set[int] = set()
        """The addresses of the wires that a listener reads."""
        self._rounds = Pace(1, NEVER)
        self._kernel_seconds = self._round_seconds = 0.0
        self._step_seconds = np.zeros(len(self.units))
        """What a step of each unit took, when it last had work while it was timed."""
        self._source_times = dict.fromkeys(self.sources, (0.0, 0, math.inf))
        """Each one's seconds and steps at the last review, and what a step took until then."""
        # Larger wires would delay a live change on its way to a block that keeps real time.
        may_cut = thread_count() > 1 and all(node.burst == NEVER for node in nodes)
        self._review_at = FIRST_REVIEW_SECONDS if may_cut else math.inf
        self._arrange([self.units])

    @property
    def is_cut(self) -> bool:
        return len(self._sections) > 1

    def run(self, produce: Callable[[], bool]) -> bool:
        """Run all kernels for some rounds, and if it is cut `produce`, which advances the sources.

        Returns False if none could work.
        """
        sections, produced = self._sections, []

        def run_some(first: int, stop: int) -> list[tuple[int | Exception, float]]:
            if first == 0 and self.is_cut:
                produced.append(produce())
            return [_run(nodes, self._rounds.size) for nodes in sections[first:stop]]

        started, each = time.perf_counter(), 1e9 * self._round_seconds
        try:
            in_parallel(self._publish, len(self._shared), _PUBLISH_SHARE * each)
            parts = in_parallel(run_some, len(sections), each)
        finally:
            for wire in self._shared:
                wire.pinned = False
        outcomes, seconds = zip(*itertools.chain(*parts), strict=True)
        if rounds := max(map(_checked, sections, outcomes)):
            self._rounds.record(time.perf_counter() - max(seconds), rounds)
            self._round_seconds = time.perf_counter() - started
            self._kernel_seconds += sum(seconds)
        return rounds > 0 or any(produced)

    def _publish(self, first: int, stop: int) -> None:
        for wire in self._shared[first:stop]:
            wire.publish()

    def review(self) -> bool:
        """Now and then, time the kernels and cut their chain anew. True if they have worked."""
        spent, before = self._kernel_seconds, self._arrangement
        if spent < self._review_at:
            return False
        finite = [node for node in self.nodes if not node.readers and 0 < node.limit < NEVER]
        done = max((node.position / node.limit for node in finite), default=0)
        if spent * (1 - done) < LEAST_SECONDS_LEFT * done:
            self._review_at = 3 * spent
            return False
        if not self._time_units():  # they wait for input, so the next turn tries again
            self._arrange(before)
            return False
        costs = self._step_seconds * [unit[0].position if unit else 0 for unit in self.units]
        costs *= spent / (costs.sum() or 1)
        costs[0] = self._cost_of_sources()
        self._arrange(best_sections(self.units, costs, self.writers, thread_count()))
        if self.is_cut:
            self._enlarge_wires()
        self._review_at = min(3 * spent, spent + _MOST_REVIEW_SECONDS)
        return True

    def _cost_of_sources(self) -> float:
        """Their seconds so far, at the better pace of the last two spans between reviews.

        The first items into a new buffer take several times as long as later ones.
        """
        total = 0.0
        for source, (seconds, position, earlier) in self._source_times.items():
            step = (source.python_seconds - seconds) / max(source.position - position, 1)
            self._source_times[source] = source.python_seconds, source.position, step
            total += source.position * min(step, earlier)
        return total

    def _time_units(self) -> bool:
        """Run each unit by itself for a few rounds, and note its time. False if none could work."""
        self._arrange([[unit] for unit in self.units])
        until = time.perf_counter() + self._round_seconds
        # The least time is the one that no other program, and no cold cache, has added to.
        overhead = min(_run(self.units[-1], 0)[1] for _ in range(_TIMED_ROUNDS))
        least: dict[int, float] = {}
        for _ in range(_TIMED_ROUNDS):
            for index, unit in enumerate(self.units[1:], 1):
                position, (outcome, seconds) = unit[0].position, _run(unit, 1)
                if _checked(unit, outcome) and (steps := unit[0].position - position):
                    least[index] = min(least.get(index, np.inf), max(seconds - overhead, 0) / steps)
            if not least or time.perf_counter() > until:
                break
        self._step_seconds[list(least)] = list(least.values())
        return bool(least)

    def _arrange(self, sections: Sequence[Sequence[Unit]]) -> None:
        """Link each section's kernels, and find the wires that come into it from outside."""
        self._arrangement = sections
        self._sections = [[*itertools.chain(*units)] for units in sections]
        for nodes in filter(None, self._sections):
            chain((node.stage for node in nodes), "next_stage")
            nodes[-1].stage.next_stage = 0
        places, shared = places_in(sections), {}
        for node, place in places.items():
            for reader in node.readers.values():
                reader.crosses = places.get(self.writers[reader.wire.address]) != place
                if reader.crosses and self.is_cut:
                    shared[reader.wire.address] = reader.wire
        self._shared: list[Wire] = list(shared.values())

    def _enlarge_wires(self) -> None:
        """Let each wire that leaves a section hold a batch for every round that it is under way."""
        places, rounds = places_in(self._arrangement), dict.fromkeys(self.tapped, 1)
        for node in self.nodes:
            for address in (reader.wire.address for reader in node.readers.values()):
                source, target = places.get(self.writers[address], -1), places.get(node, -1)
                if source != target or source < 0:
                    rounds[address] = max(rounds.get(address, 1), target - source)
        for wire in (wire for node in self.nodes for wire in node.wires.values()):
            if wire.address in rounds and not (wire.signal.is_events or wire.ended or wire.batch):
                wire.batch = max(BATCH_BYTES // max(wire.item_bytes, 1), 1)
                # Twice that, as a wire is compacted only once half of it is spent.
                wire.resize(0, wire.capacity + 2 * rounds[wire.address] * wire.batch)


def _is_plain_source(node: Node) -> bool:
    """Whether it is a source in plain Python that only fills the room which its wires have."""
    fixed = all(writer.per_step and not writer.varying for writer in node.writers.values())
    return fixed and not (node.is_native or node.readers)


def _run(nodes: Sequence[Node], rounds: int) -> tuple[int | Exception, float]:
    """Run linked kernels, and return the rounds done and the seconds taken.

    An error stands in place of the rounds, so that the earliest section's can be raised.
    """
    started = time.perf_counter()
    try:
        done = run_kernels(nodes[0].stage.address, rounds, False) if nodes else 0
    except Exception as error:
        return error, 0.0
    return done, time.perf_counter() - started


def _checked(nodes: Sequence[Node], outcome: int | Exception) -> int:
    """The rounds that were done. Raises the error of the kernel that failed, if one did."""
    if isinstance(outcome, Exception):
        for node in nodes:
            if node.stage.busy:
                node.fail(outcome)
        raise outcome
    if outcome == FAULT:
        raise next(node for node in nodes if node.faulty_wires).fault()
    return outcome
