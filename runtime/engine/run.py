"""One run of a plan: starting, steering and stopping it, and its result."""

import collections
import contextlib
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block.context import Context, Services, Stopped
from ..block.geometry import NEVER
from ..errors import BlockError, InputError, Problem, RunError, explain, suggestion
from ..graph.model import Pin
from ..limits import MAX_WIRE_BYTES
from ..plan.planner import Plan
from ..plotting.files import write_figures
from ..plotting.panels import Panel, PlotSink
from .network import Network, finish
from .node import Node
from .result import Result

_DRAIN_SECONDS = 0.2  # for what is under way after Stop, of the half second that it may take


class Run:
    """`execute` runs the plan. `stop`, `set`, `progress` and `busy` are safe from other threads."""

    def __init__(self, plan: Plan, *, chunk: int | None = None, keep: Iterable[Pin] = ()):
        plan.require_valid()
        if chunk is not None and chunk < 1:
            raise InputError(f"The chunk size must be at least 1, not {chunk}.")
        self.plan = plan
        try:
            self.network = Network(plan, chunk)
        except (BlockError, MemoryError) as error:
            raise InputError(f"The graph's wires cannot be made: {explain(error)}") from error
        self.closing = threading.Lock()
        """Held while the files are being closed."""
        self.saved: list[Path] | None = None
        """The data files of a run that was stopped, which do not wait for its figures."""
        self._figures = Services()
        self._changes: collections.deque[tuple[Node, str, Any]] = collections.deque()
        self._kept = {pin: _Collector(pin) for pin in keep}
        for pin, collector in self._kept.items():
            self.network.listen(pin, collector)
        self._sources = [node for node in self.network.active if not node.readers]

    def stop(self) -> None:
        self.plan.services.stopping = True

    def set(self, name: str, value: Any) -> None:
        """Change a live `block.parameter` between two chunks."""
        block, parameter = Pin.parse(name)
        if (node := self.network.nodes.get(block)) is None:
            raise InputError(
                f"No block '{block}' is running. {suggestion(block, self.network.nodes)}"
            )
        try:
            self._changes.append((node, parameter, node.binding.live_value(parameter, value)))
        except BlockError as error:
            raise InputError(Problem(str(error), block, error.parameter)) from None

    @property
    def progress(self) -> float | None:
        """The part of the input that has been read; None if its length is unknown."""
        if activity := self.plan.services.activity:
            return activity[1]
        parts = [n.position / max(n.limit, 1) for n in self._sources if 0 < n.limit < NEVER]
        return min(parts, default=None)

    @property
    def busy(self) -> str | None:
        """The block at work. Sample it to learn each block's share of the time."""
        node = self.network.busy
        return node.name if node else None

    def reports(self) -> dict[str, dict[str, Any]]:
        """What the blocks report so far. Ask between turns."""
        reports = {}
        for name, node in self.network.nodes.items():
            try:
                reports[name] = _plain(node.worker.report()) if node.begun else {}
            except Exception as error:
                node.fail(error)
        return {name: reports[name] for name in self.plan.graph.blocks if reports.get(name)}

    def panels(self) -> dict[str, Panel]:
        """What the plot sinks show so far. Ask between turns."""
        nodes = [self.network.nodes.get(name) for name in self.plan.graph.blocks]
        begun = [(node.name, node.binding.block) for node in nodes if node and node.begun]
        return {name: block.panel() for name, block in begun if isinstance(block, PlotSink)}

    def execute(
        self, each_turn: Callable[["Run"], None] | None = None, *, figures: bool = True
    ) -> Result:
        """Run to the end. `each_turn` is called many times a second, and pauses while it waits.

        A run that is cut short draws no figures: that would take longer than stopping may.
        """
        services, started = self.plan.services, time.perf_counter()
        try:
            partial = self._turn_until_done(each_turn)
            with self.closing:
                result = Result(self.reports())
                result.seconds = time.perf_counter() - started
                result.panels = self.panels() if figures and not partial else {}
                if services.stopping:
                    self.saved = services.commit(partial=partial)
            self._draw(result.panels)
            with self.closing:
                result.files = [*(self.saved or ()), *services.commit(), *self._figures.commit()]
        except KeyboardInterrupt:
            self.salvage()
            raise
        except RunError as error:
            if kept := self._keep_live_recording():
                message = f"{error.message} What was recorded is in {', '.join(map(str, kept))}."
                raise RunError(message, error.block, error.sample) from error.__cause__
            raise
        except OSError as error:
            raise RunError(f"The results could not be written. {explain(error)}") from error
        finally:
            services.abandon()
            self._figures.abandon()
        result.warnings = list(dict.fromkeys(self.plan.warnings))  # closing a file may add some
        result.stopped, result.partial = services.stopping, partial
        for pin, collector in self._kept.items():
            result.arrays[str(pin)] = np.concatenate(
                [self.network.wires[pin].buffer[:0], *collector.chunks]
            )
        exits = {
            str(pin): str(inner) for pin, inner in self.plan.resolved.exits.items() if pin.port
        }
        result.arrays |= {pin: result.arrays[i] for pin, i in exits.items() if i in result.arrays}
        return result

    def _draw(self, panels: dict[str, Panel]) -> None:
        sinks: dict[str, Any] = {name: self.plan.bindings[name].block for name in panels}
        placed = [(sinks[name].path, panel) for name, panel in panels.items()]
        write_figures(placed, self.plan.graph.title, Context("", self._figures))

    def _keep_live_recording(self) -> list[Path]:
        """After a failure: what came from an endless source cannot be had again."""
        if not any(node.position for node in self._live_sources()):
            return []
        with self.closing, contextlib.suppress(OSError, RunError):
            with contextlib.suppress(Exception):  # the failure that led here is the one to report
                self.plan.services.resources.close()
            return self.plan.services.commit(partial=True)
        return []

    def _turn_until_done(self, each_turn: Callable[["Run"], None] | None) -> bool:
        """Returns whether finite input was cut short."""
        network, services = self.network, self.plan.services
        try:
            while network.active and not services.stopping:
                while self._changes:
                    node, name, value = self._changes.popleft()
                    try:
                        node.set(name, value)
                    except Exception as error:
                        node.fail(error)
                network.turn()
                if each_turn:
                    each_turn(self)
        except Stopped:
            assert network.current
            network.current.begun = False  # it has no result, so it is neither finished nor asked
            network.current.finish()
        partial = self._cut_short()
        services.stopping &= bool(network.active)
        network.end_sources()
        deadline = time.perf_counter() + _DRAIN_SECONDS
        try:
            # A live recording is the only copy, so all of it is seen through.
            while network.active and not (partial and time.perf_counter() > deadline):
                network.turn()
        except (Stopped, RunError):
            if not partial:
                raise
        for node in network.active:
            finish(node)
        network.deliver()
        return partial

    def _live_sources(self) -> list[Node]:
        unlimited = [node for node in self._sources if node.limit == NEVER]
        return [node for node in unlimited if any(w.signal.endless for w in node.wires.values())]

    def _cut_short(self) -> bool:
        live = self._live_sources()
        return bool(self.network.active) and (
            not live or any(not n.finished for n in self._sources if n not in live)
        )

    def salvage(self) -> list[Path]:
        """Close the files as they are, when the run cannot be brought to an orderly end."""
        with self.closing:
            self._figures.abandon()
            partial = self._cut_short() or not self.network.active
            return [*(self.saved or ()), *self.plan.services.commit(partial=partial)]


class _Collector:
    """Listens to a wire, and keeps its items for the run's result."""

    def __init__(self, pin: Pin):
        self.pin = pin
        self.chunks: list[NDArray[Any]] = []
        self.size = 0

    def __call__(self, items: NDArray[Any]) -> None:
        self.size += items.nbytes
        if self.size > MAX_WIRE_BYTES:
            raise RunError(
                f"its output '{self.pin.port}' has passed {MAX_WIRE_BYTES >> 30} GiB. Write it to "
                "a file, and choose what to return with run(keep=[...]).",
                self.pin.block,
            )
        self.chunks.append(items.copy())


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value
