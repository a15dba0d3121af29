"""The process that does one sweep or comparison, and reports on it as it goes."""

import contextlib
import multiprocessing
import signal
import tempfile
import time
from pathlib import Path
from typing import Any

from corrflow.runtime import Flowgraph, Panel, Table, compare, sweep
from corrflow.runtime.engine.run import Run
from corrflow.runtime.errors import CorrflowError, explain
from corrflow.runtime.experiments.grid import stored_sweep, values_of
from corrflow.runtime.experiments.report import score_table
from corrflow.runtime.experiments.trials import require_repeatable
from corrflow.runtime.native.jit import on_compile

from .child import listen, send_large
from .messages import Activity, Conclusion, Job

_NEWS_SECONDS = 0.1
_QUIET_SECONDS = 0.3  # a trial run ends after so long with nothing to compile


def serve(pipe: Any) -> None:
    multiprocessing.current_process().daemon = False  # it has workers of its own
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kind, job = pipe.recv()
    listen(pipe, lambda _: None)  # only to end with the editor
    flowgraph, told = Flowgraph(), 0.0
    flowgraph.graph = job.graph

    def progress(done: int, total: int) -> None:
        nonlocal told
        if time.monotonic() - told > _NEWS_SECONDS:
            told = time.monotonic()
            send_large(pipe, (done, total))

    try:
        _compile(flowgraph, kind, lambda text: send_large(pipe, Activity(text)))
        send_large(pipe, (_sweep if kind == "sweep" else _compare)(flowgraph, job, progress))
    except KeyboardInterrupt:
        pass  # the editor has stopped it, and says so
    except Exception as error:
        send_large(pipe, Conclusion(explain(error)))


def _compile(flowgraph: Flowgraph, kind: str, tell: Any) -> None:
    """Begin one run, so that its kernels are compiled here, where that can be reported."""
    told: set[str] = set()
    quiet_since: float | None = None

    def compiling() -> None:
        nonlocal quiet_since
        quiet_since = None
        text = f"Compiling {run.busy or 'the blocks'}, which is needed only once…"
        if text not in told:
            told.add(text)
            tell(text)

    def stop_when_compiled(run: Run) -> None:
        """A block may wait long for an event or a whole record. A worker then compiles it."""
        nonlocal quiet_since
        quiet_since = quiet_since or time.monotonic()
        all_work = all(node.position for node in run.network.active)
        if all_work or time.monotonic() - quiet_since > _QUIET_SECONDS:
            run.stop()

    # If this fails, so do the real runs, and they say why.
    with contextlib.suppress(CorrflowError), tempfile.TemporaryDirectory() as folder:
        varied = stored_sweep(flowgraph.graph)[0] if kind == "sweep" else {}
        first = {name: values_of(name, given)[0] for name, given in varied.items()}
        run = flowgraph.prepare(first, out=folder, keep=())
        require_repeatable(run.plan, Path(folder))
        with on_compile(compiling):
            run.execute(stop_when_compiled, figures=False)
    tell("Starting the workers…")


def _sweep(flowgraph: Flowgraph, job: Job, progress: Any) -> Conclusion:
    result = sweep(flowgraph, out=job.out, seed=job.seed, progress=progress)
    text = f"{result.runs:,} runs, in {job.out}."
    text += "".join(f" Warning: {warning}" for warning in result.warnings)
    if result.failures:
        text += f" {result.failures:,} failed. The first: {result.first_failure}"
    return Conclusion(text, tuple(result.panels), job.out)


def _compare(flowgraph: Flowgraph, job: Job, progress: Any) -> Conclusion:
    comparison = compare(flowgraph, out=job.out, seed=job.seed, progress=progress)
    heading, *rows = score_table(comparison)
    return Conclusion(
        comparison.verdict, (Panel("Comparison", [Table(heading, rows)]),), comparison.report
    )
