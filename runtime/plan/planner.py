"""Puts a graph's blocks in order and works out every wire's type, before anything runs."""

import dataclasses
import graphlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..block.context import Context, Services
from ..block.geometry import NEVER
from ..block.signal import Signal
from ..errors import BlockError, InputError, Problem
from ..faults import explain_fault
from ..graph.model import Graph, Pin
from .binding import Binding, bind
from .loops import Loop, close_loop, in_order, round_the_loop
from .memory import Budget, OverBudget
from .resolve import Options, Resolved, resolve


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
    if not result.problems:
        result.cuts = _cuts(result)
    result.problems.sort(key=lambda problem: problem.line or 0)
    return result


class _Planner:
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
            for _ in range(4):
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


def _cuts(plan: Plan) -> dict[str, int]:
    """Walk upstream with the number of items that finite signals need from each endless one."""
    needed: dict[str, int] = {}
    for name, binding in reversed(plan.bindings.items()):
        finite = [inlet for inlet in binding.stepping if not inlet.signal.endless]
        known = [NEVER if i.length is None else i.steps_in(i.length) for i in finite]
        known += [] if binding.step_limit is None else [binding.step_limit]
        if (steps := min(known, default=needed.get(name))) is None:
            continue
        if not known and binding.frame:
            steps += -steps % binding.frame
        for inlet in binding.stepping:
            source = plan.resolved.feeds[Pin(name, inlet.name)]
            if inlet.signal.endless:
                items = max(
                    inlet.first + steps * inlet.hop + inlet.overlap, inlet.skip + inlet.preview
                )
                per_step = plan.bindings[source.block].outlets[source.port].per_step
                needed[source.block] = max(needed.get(source.block, 0), -(-items // per_step))
    return {
        n: steps
        for n, steps in needed.items()
        if not plan.bindings[n].inlets and steps < NEVER // 2**20
    }
