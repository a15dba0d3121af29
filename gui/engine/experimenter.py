"""The process that does one sweep or comparison, and reports on it as it goes."""

import multiprocessing
import signal
import time
from pathlib import Path
from typing import Any

from corrflow.runtime import Flowgraph, Panel, Table, compare, sweep
from corrflow.runtime.errors import explain
from corrflow.runtime.experiments.report import score_table

from .child import listen
from .messages import Conclusion

_NEWS_SECONDS = 0.1


def serve(pipe: Any) -> None:
    multiprocessing.current_process().daemon = False  # it has workers of its own
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kind, graph, out = pipe.recv()
    listen(pipe, lambda _: None)  # only to end with the editor
    flowgraph, told = Flowgraph(), 0.0
    flowgraph.graph = graph

    def progress(done: int, total: int) -> None:
        nonlocal told
        if time.monotonic() - told > _NEWS_SECONDS:
            told = time.monotonic()
            pipe.send((done, total))

    try:
        pipe.send((_sweep if kind == "sweep" else _compare)(flowgraph, out, progress))
    except KeyboardInterrupt:
        pipe.send(Conclusion("Stopped." + " Run it again to go on from here." * (kind == "sweep")))
    except Exception as error:
        pipe.send(Conclusion(explain(error)))


def _sweep(flowgraph: Flowgraph, out: Path, progress: Any) -> Conclusion:
    result = sweep(flowgraph, out=out, progress=progress)
    failed = f" {result.failures:,} failed. The first: {result.first_failure}" * bool(
        result.failures
    )
    return Conclusion(f"{result.runs:,} runs, in {out}.{failed}", tuple(result.panels), out)


def _compare(flowgraph: Flowgraph, out: Path, progress: Any) -> Conclusion:
    comparison = compare(flowgraph, out=out, progress=progress)
    heading, *rows = score_table(comparison)
    return Conclusion(
        comparison.verdict, (Panel("Comparison", [Table(heading, rows)]),), comparison.report
    )
