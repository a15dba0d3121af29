"""The process that does one sweep or comparison, and reports on it as it goes."""

import multiprocessing
import signal
import time
from typing import Any

from corrflow.runtime import Flowgraph, Panel, Table, compare, sweep
from corrflow.runtime.errors import explain
from corrflow.runtime.experiments.report import score_table

from .child import listen, send_large
from .messages import Conclusion, Job

_NEWS_SECONDS = 0.1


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
        send_large(pipe, (_sweep if kind == "sweep" else _compare)(flowgraph, job, progress))
    except KeyboardInterrupt:
        pass  # the editor has stopped it, and says so
    except Exception as error:
        send_large(pipe, Conclusion(explain(error)))


def _sweep(flowgraph: Flowgraph, job: Job, progress: Any) -> Conclusion:
    result = sweep(flowgraph, out=job.out, seed=job.seed, progress=progress)
    text = f"{result.runs:,} runs, in {job.out}."
    if result.failures:
        text += f" {result.failures:,} failed. The first: {result.first_failure}"
    return Conclusion(text, tuple(result.panels), job.out)


def _compare(flowgraph: Flowgraph, job: Job, progress: Any) -> Conclusion:
    comparison = compare(flowgraph, out=job.out, seed=job.seed, progress=progress)
    heading, *rows = score_table(comparison)
    return Conclusion(
        comparison.verdict, (Panel("Comparison", [Table(heading, rows)]),), comparison.report
    )
