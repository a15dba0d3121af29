"""Watching a run from the terminal: the progress bar, the compiling line, and Ctrl-C."""

import concurrent.futures
import contextlib
import functools
import importlib
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable

from corrflow.runtime.engine.result import Result
from corrflow.runtime.engine.run import Run
from corrflow.runtime.native.jit import on_compile
from corrflow.runtime.plotting.panels import PlotSink

from .compiling import start_helpers
from .terminal import INTERRUPTED, on_stop_signals

_QUIET_SECONDS = 1.0
_PATIENCE_SECONDS = 0.3


def supervise(run: Run, samples: Counter[str] | None = None) -> Result:
    """The run has a thread of its own, because Python sees no signal while it is in a kernel.

    `samples` counts which block is at work, every millisecond.
    """
    asked: list[float] = []

    def stop(*_: object) -> None:
        asked.append(time.monotonic())
        run.stop()

    @functools.cache
    def share_the_compiling() -> None:
        print("Compiling kernels. Later runs will start at once.", file=sys.stderr)
        start_helpers(run.plan, helpers)

    on_stop_signals(stop)
    if samples is not None:
        sys.setswitchinterval(1e-4)  # or Python blocks would be seen less often than kernels
    started, show = time.monotonic(), None
    helpers = contextlib.ExitStack()
    with helpers, on_compile(share_the_compiling), contextlib.ExitStack() as stack:
        outcome = stack.enter_context(concurrent.futures.ThreadPoolExecutor(1)).submit(run.execute)
        while not concurrent.futures.wait([outcome], 0.05 if samples is None else 0.001).done:
            if samples is not None and not run.closing.locked():
                samples[run.busy or "(the runtime)"] += 1
            # The figure of a stopped live run is its result. Only a second Ctrl-C does without it.
            since = asked[run.saved is not None :]
            if (
                since
                and time.monotonic() - since[0] > _PATIENCE_SECONDS
                and not run.closing.locked()
            ):
                _give_up(run, outcome)
            if show is None and time.monotonic() - started > _QUIET_SECONDS:
                show = _progress_bar(stack)
                _preload_drawing(run)
            if show:
                show(run.progress)
    return outcome.result()


def _give_up(run: Run, outcome: "concurrent.futures.Future[Result]") -> None:
    """A kernel, or the compiler, is in the middle of something long. Keep what has been written."""
    files = run.salvage()
    if not outcome.done():
        cursor = "\x1b[?25h" * sys.stderr.isatty()  # the progress bar hides it
        with contextlib.suppress(OSError):  # the terminal may be gone
            print(f"{cursor}Stopped.", *(f"Wrote {f}" for f in files), sep="\n", file=sys.stderr)
        os._exit(INTERRUPTED)


def _progress_bar(stack: contextlib.ExitStack) -> Callable[[float | None], None]:
    if not sys.stderr.isatty():
        return lambda done: None
    from rich.console import Console
    from rich.progress import Progress

    bar = stack.enter_context(
        Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    )
    task = bar.add_task("Running; Ctrl-C stops", total=None)
    return lambda done: bar.update(task, total=None if done is None else 1, completed=done)


def _preload_drawing(run: Run) -> None:
    """Importing matplotlib takes half a second, which need not come after the run."""
    if any(isinstance(binding.block, PlotSink) for binding in run.plan.bindings.values()):
        threading.Thread(
            target=importlib.import_module, args=["corrflow.runtime.plotting.drawing"], daemon=True
        ).start()
