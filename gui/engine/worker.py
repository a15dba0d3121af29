"""The process that runs flowgraphs, one at a time."""

import collections
import contextlib
import functools
import gc
import importlib
import queue
import threading
import time
from dataclasses import replace
from typing import Any

from corrflow.blocks import ConstantSource, Gain
from corrflow.runtime.engine.run import Run
from corrflow.runtime.errors import CorrflowError, InputError, RunError, explain
from corrflow.runtime.graph.model import Connection, Entry, Graph, Pin
from corrflow.runtime.graph.subgraphs import outermost
from corrflow.runtime.native.jit import on_prepare
from corrflow.runtime.plan.planner import plan
from corrflow.runtime.plan.resolve import Options, Resolved, resolve
from corrflow.runtime.registry import default_registry

from .child import listen, send_large
from .hosting import Hosted, hosted, silencing
from .messages import Activity, Ended, Job
from .probe import runs_forever
from .taps import Taps, verdict_pins

_FRAME_SECONDS, _LONGEST_REST = 1 / 45, 5
_HURRIED_FRAME_SECONDS = 1 / 6  # of a run that no clock paces: painting would take its cores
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
        self.hosted = Hosted(job.graph, job.graph)
        self.taps: Taps | None = None
        self.wanted = job.probes
        self.watched: tuple[Pin, ...] | None = None
        self.live: dict[str, Any] = {}
        self.fixed = ""
        self.frame_seconds = _FRAME_SECONDS
        self.outdated = False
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

    def watch(self, pins: tuple[Pin, ...]) -> None:
        self.wanted = pins

    def retune(self, job: Job) -> None:
        """Apply every live parameter that an edit has changed, also through a variable."""
        if not (run := self.run) or self.over:
            return
        try:
            resolved = resolve(hosted(job).graph, self.options)
        except (CorrflowError, OSError):
            self.outdated = True
            return
        outdated = _fixed_part(resolved) != self.fixed
        for name, value in _live_values(resolved.blocks).items():
            if self.live.get(name) != value:
                try:
                    run.set(name, value)
                    self.live[name] = value
                except InputError:  # such a change waits for the next run
                    outdated = True
        self.outdated = outdated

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
            ended = Ended((self.hosted.blame(error.block, where + error.message),))
        except Exception as error:
            ended = Ended((self.hosted.blame(self.run.busy if self.run else None, explain(error)),))
        self.over = True
        sampler.join()
        if self.run and ended.problems:
            with contextlib.suppress(Exception):  # the failure is what matters
                self._show(whole=True)
        self.run = self.taps = None
        self.send(ended)

    def _execute(self) -> Ended:
        job = self.job
        self.hosted = hosted(job)
        graph = self.hosted.graph
        if job.probe_only or job.hosts:
            settings = silencing(graph, None if job.probe_only else self.hosted.prefix)
            self.options = replace(self.options, settings=settings)
        verdicts = verdict_pins(resolve(graph, self.options).blocks) if not job.probe_only else ()
        planned = plan(graph, replace(self.options, keep=verdicts))
        self.forever = runs_forever(planned)
        families = {block.spec.family for block in planned.resolved.blocks.values()}
        if not (self.forever or "live" in families):
            self.frame_seconds = _HURRIED_FRAME_SECONDS
        planned.services.interactive = True
        self.live, self.fixed = _live_values(planned.resolved.blocks), _fixed_part(planned.resolved)
        run = self.run = Run(planned)
        taps = self.taps = Taps(
            run, self.hosted, job.folder, forever=self.forever, all_events=not job.probe_only
        )
        self._move_probes(taps)
        if self.stopping:
            return Ended(stopped=True)
        result = run.execute(self._each_turn, figures=False)
        self._show(whole=True)
        warnings = *result.warnings, *taps.warnings()
        return Ended((), warnings, tuple(result.files), result.seconds, result.stopped)

    def _each_turn(self, run: Run) -> None:
        assert self.taps
        self._move_probes(self.taps)
        if self.job.probe_only and self.forever and self.taps.probes_are_full:
            run.stop()
        if self.paused:
            self._show(whole=True)
            while self.paused and not self.stopping:
                time.sleep(0.01)
                self.last_frame = time.perf_counter()
        elif not self.awaiting and run.network.active and time.perf_counter() >= self.due:
            self._show(whole=False)

    def _move_probes(self, taps: Taps) -> None:
        if (wanted := self.wanted) != self.watched:
            self.watched = wanted
            taps.watch(wanted)

    def _show(self, *, whole: bool) -> None:
        """Send a frame: with all that has been kept, or only what a screen can show."""
        assert self.run and self.taps
        started, cost = time.perf_counter(), -time.thread_time()
        frame, reports = self.taps.frame(whole=whole), {}
        with contextlib.suppress(CorrflowError):  # a block may have nothing to report yet
            reports = {self.hosted.local(name): each for name, each in self.run.reports().items()}
        reports.pop("", None)
        seconds = dict(self.seconds)
        shares = {name: part / sum(seconds.values()) for name, part in seconds.items()}
        self.awaiting = True
        progress, outdated = self.run.progress, self.outdated
        self.send(
            replace(frame, reports=reports, shares=shares, progress=progress, outdated=outdated)
        )
        cost += time.thread_time()
        self.last_frame = time.perf_counter()
        # An endless run has no end to hurry to, so there the picture comes first.
        rest = min(cost / (0.5 if self.forever else _PLOT_SHARE), max(2 * cost, _LONGEST_REST))
        self.due = started + max(self.frame_seconds, rest)

    def _sample(self, compiler: _Compiler) -> None:
        started = before = told = time.perf_counter()
        while not self.over:
            time.sleep(min(max((before - started) / 50, 0.001), 0.02))  # some 50 looks will do
            run, now = self.run, time.perf_counter()
            busy = run and run.busy
            if busy and not compiler.depth:
                self.seconds[outermost(self.hosted.local(busy))] += now - before
            before = now
            if now - max(told, self.last_frame) > _SILENCE_SECONDS:
                told = now
                doing = "Compiling" if compiler.depth else "Running" if run else "Preparing"
                self.send(
                    Activity(f"{doing} {busy or ''}".strip() + "…", run.progress if run else None)
                )


def _fixed_part(resolved: Resolved) -> str:
    """All that a run cannot change while it goes on, as text to compare."""
    live = _live_values(resolved.blocks)
    values = {
        name: (type(block), [v for k, v in block.parameters.items() if f"{name}.{k}" not in live])
        for name, block in resolved.blocks.items()
    }
    return repr((values, sorted(resolved.feeds.items())))


def _live_values(blocks: dict[str, Any]) -> dict[str, Any]:
    return {
        f"{name}.{key}": value
        for name, block in blocks.items()
        for key, value in block.parameters.items()
        if block.spec.parameters[key].param.live and isinstance(value, int | float | complex)
    }
