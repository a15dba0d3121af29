"""The process that runs flowgraphs, one at a time."""

import collections
import contextlib
import functools
import gc
import importlib
import queue
import threading
import time
from typing import Any

from corrflow.blocks import ConstantSource, Gain
from corrflow.runtime.engine.run import Run
from corrflow.runtime.errors import CorrflowError, InputError, Problem, RunError, explain
from corrflow.runtime.graph.model import Connection, Entry, Graph, Pin
from corrflow.runtime.graph.subgraphs import outermost
from corrflow.runtime.native.jit import on_prepare
from corrflow.runtime.plan.planner import plan
from corrflow.runtime.plan.resolve import Options, resolve
from corrflow.runtime.registry import default_registry

from .child import listen, send_large
from .messages import PROBE, Activity, Ended, Frame, Job
from .probe import Probe, probe_plan, runs_forever, thinned

_FRAME_SECONDS, _LONGEST_REST = 1 / 45, 5
_PLOT_SHARE = 0.05
"""The most of a run's time that making frames may take."""
_SILENCE_SECONDS = 0.3
_SLOW_IMPORTS = ("scipy.special", "scipy.fft", "scipy.signal")


def serve(pipe: Any) -> None:
    lock = threading.Lock()
    sessions: queue.SimpleQueue[Session] = queue.SimpleQueue()
    latest: collections.deque[Session] = collections.deque(maxlen=1)

    def send(message: object) -> None:
        with lock:
            send_large(pipe, message)

    def handle(message: Any) -> None:
        if isinstance(message, Job):
            latest.append(Session(message, send))
            sessions.put(latest[0])
        elif latest:
            command, *arguments = message
            getattr(latest[0], command)(*arguments)

    listen(pipe, handle, last=lambda: handle(("salvage",)))
    imports = [functools.partial(importlib.import_module, name) for name in _SLOW_IMPORTS]
    steps: list[Any] = [_warm_up, default_registry().all, *imports]
    for prepare in steps:
        if sessions.empty():
            prepare()
    gc.freeze()  # the libraries stay, so the collections below need not go through them
    while True:
        sessions.get().execute()
        if sessions.empty():
            gc.collect()  # a run's buffers lie in cycles, and would pile up between collections


def _warm_up() -> None:
    """Load the compiler and the scheduler before the user is waiting for them."""
    source, gain = Entry(ConstantSource.spec.name, {"length": 10_000}), Entry(Gain.spec.name)
    graph = Graph(blocks={"a": source, "b": gain}, connections=(Connection(Pin("a"), Pin("b")),))
    Run(plan(graph)).execute()


class _Compiler:
    """Knows when kernels are being compiled or loaded, which is no block's share of a run."""

    depth = 0

    def on_start(self) -> None:
        self.depth += 1

    def on_end(self) -> None:
        self.depth -= 1


class Session:
    """One run. `execute` has the main thread; the other public methods are commands."""

    def __init__(self, job: Job, send: Any):
        self.job, self.send = job, send
        self.options = Options(out=job.out, seed=job.seed, overwrite=job.overwrite)
        self.run: Run | None = None
        self.probe: Probe | None = None
        self.wanted = job.probe
        self.live: dict[str, Any] = {}
        self.seconds: collections.defaultdict[str, float] = collections.defaultdict(float)
        self.stopping = self.paused = self.awaiting = self.over = self.forever = False
        self.due = self.last_frame = time.perf_counter()

    def stop(self) -> None:
        self.stopping = True
        if self.run:
            self.run.stop()

    def pause(self, paused: bool) -> None:
        self.paused = paused

    def shown(self) -> None:
        self.awaiting = False

    def watch(self, pin: Pin | None) -> None:
        self.wanted = pin

    def retune(self, graph: Graph) -> None:
        """Apply every live parameter that an edit has changed, also through a variable."""
        if self.run and not self.over:
            for name, value in _live_values(resolve(graph, self.options).blocks).items():
                if self.live.get(name) != value:
                    with contextlib.suppress(InputError):  # such a change waits for the next run
                        self.run.set(name, value)
                        self.live[name] = value

    def salvage(self) -> None:
        """Close the files of a run that does not stop. The editor then ends this process."""
        if not self.over:
            files = self.run.salvage() if self.run else []
            with contextlib.suppress(OSError):
                self.send(Ended(files=tuple(files), stopped=True))

    def execute(self) -> None:
        compiler = _Compiler()
        sampler = threading.Thread(target=self._sample, args=[compiler], daemon=True)
        try:
            with on_prepare(compiler.on_start, compiler.on_end):
                sampler.start()
                ended = self._execute()
        except InputError as error:
            ended = Ended(tuple(error.problems))
        except RunError as error:
            where = "" if error.sample is None else f"at sample {error.sample:,}: "
            ended = Ended((_blame(error.block, where + error.message),))
        except Exception as error:
            ended = Ended((_blame(self.run.busy if self.run else None, explain(error)),))
        self.over = True
        sampler.join()
        if self.run and ended.problems:
            with contextlib.suppress(Exception):  # the failure is what matters
                self._show(whole=True)
        self.run = self.probe = None
        self.send(ended)

    def _execute(self) -> Ended:
        job = self.job
        only = job.probe if job.probe_only else None
        planned = probe_plan(job.graph, only, job.seed) if only else plan(job.graph, self.options)
        self.forever = runs_forever(planned)
        planned.services.interactive = True
        self.live = _live_values(planned.resolved.blocks)
        run = self.run = Run(planned)
        self._move_probe(run)
        if self.stopping:
            return Ended(stopped=True)
        result = run.execute(self._each_turn, figures=False)
        self._show(whole=True)
        return Ended(
            (), tuple(result.warnings), tuple(result.files), result.seconds, result.stopped
        )

    def _each_turn(self, run: Run) -> None:
        self._move_probe(run)
        if self.job.probe_only and self.forever and self.probe and self.probe.is_full:
            run.stop()
        if self.paused:
            self._show(whole=True)
            while self.paused and not self.stopping:
                time.sleep(0.01)
                self.last_frame = time.perf_counter()
        elif not self.awaiting and run.network.active and time.perf_counter() >= self.due:
            self._show(whole=False)

    def _move_probe(self, run: Run) -> None:
        pin = self.wanted and run.plan.resolved.exits.get(self.wanted, self.wanted)
        pin = pin if pin in run.network.wires else None
        if pin != (self.probe and self.probe.pin):
            if self.probe:
                run.network.ignore(self.probe)
            self.probe = None
            if pin:
                wire = run.network.wires[pin]
                self.probe = Probe(pin, wire.signal, wire.written)
                run.network.listen(pin, self.probe)

    def _show(self, *, whole: bool) -> None:
        """Send a frame: with every sample to zoom into, or only what a screen can show."""
        assert self.run
        started, cost = time.perf_counter(), -time.thread_time()
        panels = self.run.panels() | ({PROBE: self.probe.panel()} if self.probe else {})
        panels = panels if whole else {name: thinned(panel) for name, panel in panels.items()}
        reports = {}
        with contextlib.suppress(CorrflowError):  # a block may have nothing to report yet
            reports = self.run.reports()
        seconds = dict(self.seconds)
        shares = {name: part / sum(seconds.values()) for name, part in seconds.items()}
        self.awaiting = True
        self.send(Frame(panels, reports, shares, self.run.progress, not whole))
        cost += time.thread_time()
        self.last_frame = time.perf_counter()
        # An endless run has no end to hurry to, so there the picture comes first.
        rest = min(cost / (0.5 if self.forever else _PLOT_SHARE), max(2 * cost, _LONGEST_REST))
        self.due = started + max(_FRAME_SECONDS, rest)

    def _sample(self, compiler: _Compiler) -> None:
        started = before = told = time.perf_counter()
        while not self.over:
            time.sleep(min(max((before - started) / 50, 0.001), 0.02))  # some 50 looks will do
            run, now = self.run, time.perf_counter()
            busy = run and run.busy
            if busy and not compiler.depth:
                self.seconds[outermost(busy)] += now - before
            before = now
            if now - max(told, self.last_frame) > _SILENCE_SECONDS:
                told = now
                doing = "Compiling" if compiler.depth else "Running" if run else "Preparing"
                self.send(
                    Activity(f"{doing} {busy or ''}".strip() + "…", run.progress if run else None)
                )


def _blame(block: str | None, message: str) -> Problem:
    outer = block and outermost(block)
    return Problem(message if outer == block else f"in {block}, {message}", outer)


def _live_values(blocks: dict[str, Any]) -> dict[str, Any]:
    return {
        f"{name}.{key}": value
        for name, block in blocks.items()
        for key, value in block.parameters.items()
        if block.spec.parameters[key].param.live and isinstance(value, int | float | complex)
    }
