"""Puts a graph's blocks in order and works out every wire's type, before anything runs."""

import dataclasses
import graphlib
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..block.context import Context, Services
from ..block.signal import Signal
from ..errors import BlockError, InputError, Problem
from ..faults import explain_fault
from ..graph.model import Graph, Pin
from ..limits import MAX_PROBLEMS
from .bind import bind
from .binding import Binding
from .cuts import cuts
from .loops import Loop, close_loop, in_order, round_the_loop
from .memory import Budget, OverBudget
from .resolve import Options, Resolved, resolve

_MOST_PASSES = 4  # round a loop: for its precision, complex type and shape, and one to confirm


@dataclass
class Plan:
    """A graph that is ready for one run, or as much of it as its `problems` allow."""

    graph: Graph
    resolved: Resolved
    services: Services
    bindings: dict[str, Binding] = field(default_factory=dict)
    """In the order in which they run."""
    signals: dict[Pin, Signal] = field(default_factory=dict)
    loops: list[Loop] = field(default_factory=list)
    cuts: dict[str, int] = field(default_factory=dict)
    """The steps after which an endless source has given all that finite signals need of it."""
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def inputs(self) -> set[Path]:
        """Every file that the run reads, subgraphs included, but for the flowgraph's own."""
        return self.resolved.paths.inputs

    def require_valid(self) -> None:
        if self.problems:
            raise InputError(*self.problems)


def plan(graph: Graph, options: Options | None = None) -> Plan:
    """Check and prepare a graph. Nothing is compiled or written, and nothing is raised."""
    options = options or Options()
    resolved = resolve(graph, options)
    result = Plan(resolved.graph, resolved, Services(options.seed), problems=resolved.problems)
    result.services.warn = result.warnings.append
    planner = _Planner(result, tuple(resolved.keep))
    for group in in_order(planner.upstream):
        if not planner.out_of_memory:
            planner.add(group)
    # Only now are all inputs known: a header may name the files that hold its samples.
    resolved.paths.inputs |= {path.resolve() for path in result.services.inputs}
    for (block, parameter), paths in result.services.outputs.items():
        try:
            resolved.paths.replace_output(block, parameter, paths)
        except BlockError as error:
            result.problems.append(resolved.problem(str(error), block, parameter))
    hazards = itertools.islice(resolved.paths.hazards(graph.path), MAX_PROBLEMS)
    if len(result.problems) < MAX_PROBLEMS:
        result.problems += [resolved.problem(*hazard) for hazard in hazards]
    if not result.problems:
        result.cuts = cuts(result.bindings, resolved.feeds)
    result.problems.sort(key=lambda problem: problem.line or 0)
    return result


class _Planner:
    """Sets blocks up one after another, each for the signals that earlier ones give."""

    def __init__(self, plan: Plan, keep: tuple[Pin, ...]):
        self.plan = plan
        self.budget = Budget()
        self.out_of_memory = False
        self.feeds: dict[str, dict[str, Pin]] = {name: {} for name in plan.resolved.blocks}
        self.wanted: dict[str, set[str]] = {name: set() for name in plan.resolved.blocks}
        for target, source in plan.resolved.feeds.items():
            self.feeds.get(target.block, {})[target.port] = source
        for source in (*plan.resolved.feeds.values(), *keep):
            self.wanted.get(source.block, set()).add(source.port)
        self.upstream = {
            name: [pin.block for pin in feeds.values() if pin.block in self.feeds]
            for name, feeds in self.feeds.items()
        }

    def add(self, group: list[str]) -> None:
        """Bind one block, or the blocks of a loop, unless something that they need has failed."""
        plan = self.plan
        members = set(group)
        outside = [p for name in group for p in self.feeds[name].values() if p.block not in members]
        for name in group:
            ports = plan.resolved.blocks[name].spec.inputs
            if any(
                not port.optional and key not in self.feeds[name] for key, port in ports.items()
            ):
                return
        if not all(pin in plan.signals for pin in outside):
            return
        try:
            if len(group) == 1 and group[0] not in self.upstream[group[0]]:
                plan.bindings[group[0]] = self.bind(group[0], plan.signals)
            else:
                self.add_loop(group, outside)
        except InputError as error:
            plan.problems += error.problems

    def bind(self, name: str, signals: Mapping[Pin, Signal]) -> Binding:
        """Set one block up. Raises `InputError` with the place in the file that is to blame."""
        plan = self.plan
        given = {port: signals[source] for port, source in self.feeds[name].items()}
        try:
            binding = bind(
                plan.resolved.blocks[name], given, self.wanted[name], Context(name, plan.services)
            )
            self.budget.add(name, binding, self.feeds[name])
        except Exception as error:
            self.out_of_memory |= isinstance(error, OverBudget | MemoryError)
            key = getattr(error, "parameter", None)
            if connection := plan.resolved.written_as.get(Pin(name, key or "")):
                message = f"{error} It comes from {self.feeds[name][key or '']}."
                raise InputError(plan.graph.wiring_problem(message, connection, name)) from error
            raise InputError(plan.graph.problem(explain_fault(error), name, key)) from error
        plan.signals |= {Pin(name, port): signal for port, signal in binding.signals.items()}
        return binding

    def add_loop(self, group: list[str], outside: list[Pin]) -> None:
        """Guess that what comes round is like what comes in, and go round until that settles."""
        plan = self.plan
        sampled = [pin for pin in outside if not plan.signals[pin].is_events]
        driver = min(sampled, key=lambda pin: plan.signals[pin].endless, default=None)
        guess = plan.signals[driver] if driver else Signal(np.dtype(float), endless=True)
        order, members = round_the_loop(group, self.feeds), set(group)
        inside = [p for name in group for p in self.feeds[name].values() if p.block in members]
        plan.signals |= dict.fromkeys(inside, guess)
        try:
            for _ in range(_MOST_PASSES):
                before = [plan.signals[pin] for pin in inside]
                bindings = {name: self.bind(name, plan.signals) for name in order}
                if all(_alike(a, plan.signals[pin]) for a, pin in zip(before, inside, strict=True)):
                    break
            else:
                raise BlockError("changes its signal's rate or shape each time round.")
            loop = close_loop(bindings, self.feeds, driver and (driver, guess))
        except (BlockError, InputError, graphlib.CycleError) as error:
            for pin in [pin for pin in plan.signals if pin.block in members]:
                del plan.signals[pin]
            names = " -> ".join([*order, order[0]])
            if isinstance(error, InputError):
                inner = error.problems[0]
                raise InputError(
                    dataclasses.replace(inner, message=f"in the loop {names}, {inner.message}")
                ) from None
            cause = (
                error if isinstance(error, BlockError) else "has no delay. Put a delay block in it."
            )
            raise InputError(plan.graph.problem(f"the loop {names} {cause}", order[0])) from None
        plan.bindings |= {name: bindings[name] for name in loop.order}
        plan.loops.append(loop)


def _alike(a: Signal, b: Signal) -> bool:
    return dataclasses.replace(a, axes=(), start=0) == dataclasses.replace(b, axes=(), start=0)
