"""A flowgraph over a grid of values, seeded trials and input files."""

import contextlib
import csv
import dataclasses
import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..context import drafts
from ..errors import InputError
from ..figures import PlotSink, write_figures
from ..flowgraph import Flowgraph, Location
from ..graph import Graph
from ..planner import Plan, plan
from ..resolve import Options
from ..spreadsheet import as_text
from . import charts
from .grid import points_of, stored_sweep, values_of
from .pool import outcomes
from .record import Journal, provenance
from .scores import Score, Tally, score_of
from .trials import Trial, surroundings_of

_FILES = "results.csv", "summary.csv", "sweep.json", "sweep.png"


@dataclass
class SweepResult:
    points: list[dict[str, Any]]
    summary: list[dict[str, Tally]]
    """For each point, every numeric result's `mean`, `margin` and `count` over its trials."""
    score: Score | None
    runs: int
    reused: int
    failures: int
    first_failure: str
    files: list[Path]
    panels: list[Any]


def sweep(
    flowgraph: Flowgraph,
    vary: Mapping[str, Any] | None = None,
    *,
    out: Location,
    trials: int | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    figures: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> SweepResult:
    """Run every combination in `vary`, `trials` times; by default, as the graph's file says.

    Trial k has the seed `seed + k` at every point, so all points see the same noise. The same call
    after an interruption goes on where it was. `figures` draws each run's own figures too.
    """
    stored, stored_trials = stored_sweep(flowgraph.graph)
    fixed = dict(settings or {})
    wanted = vary or {name: given for name, given in stored.items() if name not in fixed}
    grid = {name: values_of(name, given) for name, given in wanted.items()}
    trials, out = stored_trials if trials is None else trials, Path(out).absolute()
    points = points_of(grid, trials)
    checked, inputs, classes = _check(flowgraph, [fixed | point for point in points], out)
    graph = flowgraph.graph if figures else without_plots(flowgraph.graph, checked)
    asked = {"vary": grid, "settings": fixed, "trials": trials, "seed": seed, "figures": figures}
    journal = Journal(out, provenance(flowgraph.graph, inputs, classes, **asked))
    total = len(points) * trials

    def remaining() -> Iterator[Trial]:
        for run in range(reused, total):
            point, trial = divmod(run, trials)
            yield Trial(
                graph, fixed | points[point], seed + trial, journal.folder / str(run), figures
            )

    with journal.open():
        reused = journal.count
        progress(reused, total)
        if reused < total:
            work = outcomes(surroundings_of(flowgraph.registry), remaining(), workers, scheduler)
            with contextlib.closing(work):
                for outcome in work:
                    journal.add(outcome)
                    progress(journal.count, total)
        result = SweepResult(
            points, [{} for _ in points], score_of(checked), total, reused, 0, "", [], []
        )
        with drafts() as context:
            results, summary, record, figure = (out / name for name in _FILES)
            _write_results(context.draft(results), journal, result, trials, seed)
            _write_summary(context.draft(summary), result)
            context.draft(record).write_text(journal.description, encoding="utf-8")
            result.panels = charts.panels(grid, result.summary, result.score)
            write_figures([(figure, panel) for panel in result.panels], graph.title, context)
        result.files = [results, summary, record] + [figure] * bool(result.panels)
    return result


def _check(
    flowgraph: Flowgraph, points: list[dict[str, Any]], out: Path
) -> tuple[Plan, set[Path], set[Any]]:
    """A plan that can run, and the files and blocks of all points. Others become failed rows."""
    plans: dict[bool, Plan] = {}
    inputs: set[Path] = set()
    classes: set[Any] = set()
    for point in points:
        planned = plan(flowgraph.graph, Options(point, out / "run", registry=flowgraph.registry))
        plans.setdefault(not planned.problems, planned)
        inputs |= planned.resolved.inputs
        classes |= {type(block) for block in planned.resolved.blocks.values()}
        if not planned.problems:
            require_repeatable(planned, out / "run")
    if taken := inputs & {(out / name).resolve() for name in _FILES}:
        raise InputError(
            f"the sweep would write over its input {taken.pop()}. Choose another --out."
        )
    if True not in plans:
        plans[False].require_valid()
    return plans[True], inputs, classes


def require_repeatable(planned: Plan, folder: Path) -> None:
    """Each of many runs must end by itself, and keep to its own folder."""
    for name, binding in planned.bindings.items():
        for key, parameter in binding.block.spec.parameters.items():
            path = getattr(binding.block, key)
            if "output" in parameter.kinds and path and not path.is_relative_to(folder.resolve()):
                raise InputError(
                    planned.graph.problem(
                        "must lie in the run's own folder: give a plain name.", name, key
                    )
                )
        endless = not binding.inlets and any(signal.endless for signal in binding.signals.values())
        read = any(source.block == name for source in planned.resolved.feeds.values())
        if endless and read and name not in planned.cuts:
            raise InputError(
                planned.graph.problem("is endless, so no run would finish. Give it a length.", name)
            )


def without_plots(graph: Graph, planned: Plan) -> Graph:
    """Leave out the sinks that only draw."""
    for name, block in planned.resolved.blocks.items():
        if name in graph.blocks and isinstance(block, PlotSink) and not hasattr(block, "report"):
            graph = graph.with_block(name, dataclasses.replace(graph.blocks[name], enabled=False))
    return dataclasses.replace(graph, text="")


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        return json.dumps(value, default=str)
    return (
        as_text(value)
        if isinstance(value, str)
        else int(value)
        if isinstance(value, bool)
        else value
    )


@contextlib.contextmanager
def _table(path: Path) -> Iterator[Callable[..., Any]]:
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        yield lambda *cells: rows.writerow(map(_cell, cells))


def _write_results(
    path: Path, journal: Journal, result: SweepResult, trials: int, seed: int
) -> None:
    """Write a row for each run, and add it to the result's tallies."""
    names = list(dict.fromkeys(name for outcome in journal for name in outcome.results))
    varied = list(result.points[0])
    # A varied parameter may be reported too, and a variable may be called `trial`.
    own = [
        n if n not in varied else f"run {n}"
        for n in ("trial", "seed", "status", *names, "message", "folder")
    ]
    with _table(path) as write:
        write(*varied, *own)
        for run, outcome in enumerate(journal):
            point, trial = divmod(run, trials)
            folder = f"{journal.folder.name}/{run}" if outcome.files else ""
            values = [outcome.results.get(name, "") for name in names]
            write(
                *result.points[point].values(),
                trial,
                seed + trial,
                outcome.status,
                *values,
                outcome.message,
                folder,
            )
            if outcome.status != "ok":
                result.failures += 1
                result.first_failure = result.first_failure or outcome.message
            for name, value in outcome.results.items():
                if not isinstance(value, str):
                    result.summary[point].setdefault(name, Tally()).add(value)


def _write_summary(path: Path, result: SweepResult) -> None:
    with _table(path) as write:
        write(*result.points[0], "result", "runs", "mean", "low_95", "high_95")
        for point, tallies in zip(result.points, result.summary, strict=True):
            for name, tally in tallies.items():
                margin = tally.margin
                ends = (
                    ("", "") if math.isnan(margin) else (tally.mean - margin, tally.mean + margin)
                )
                write(*point.values(), name, tally.count, tally.mean, *ends)
