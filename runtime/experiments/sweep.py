"""A flowgraph over a grid of values, seeded trials and input files."""

import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..block.context import drafts
from ..editing.uses import used_variables
from ..errors import InputError
from ..flowgraph import Flowgraph, Location
from ..graph.model import Graph, Pin
from ..plan.paths import unwritable
from ..plan.planner import Plan, plan
from ..plan.resolve import Options
from ..plotting.files import write_figures
from . import charts
from .grid import points_of, stored_sweep, values_of
from .pool import open_pool, outcomes
from .record import Journal, Sources, provenance
from .scores import Score, Tally, score_of
from .studies import Pooled, case_labels, is_file_name, pooled, read_cases
from .tables import write_results, write_summary
from .trials import Outcome, Trial, require_repeatable, surroundings_of, without_plots

_FILES = "results.csv", "summary.csv", "sweep.json", "sweep.png"


@dataclass
class SweepResult:
    """The statistics of a sweep, its counts of runs, and the files that it wrote."""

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
    warnings: list[str] = field(default_factory=list)
    pooled: list[Pooled] = field(default_factory=list)
    """If the points are recordings: the scores over all of them, for each of the other values."""

    def add(self, point: int, outcome: Outcome) -> None:
        if outcome.status != "ok":
            self.failures += 1
            self.first_failure = self.first_failure or outcome.message
        for name, value in outcome.results.items():
            if not isinstance(value, str):
                self.summary[point].setdefault(name, Tally()).add_result(name, outcome.results)


def sweep(
    flowgraph: Flowgraph,
    vary: Mapping[str, Any] | None = None,
    *,
    out: Location,
    points: Location | Sequence[Mapping[str, Any]] | None = None,
    trials: int | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    figures: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> SweepResult:
    """Run every combination in `vary`, `trials` times; by default, as the graph's file says.

    `points` are values that belong together, as mappings or as the rows of a CSV file. Each is run
    with every combination. Trial k has the seed `seed + k` at every point, so all points see the
    same noise. The same call after an interruption goes on where it was. `figures` draws each run's
    own figures too.
    """
    stored, stored_trials = stored_sweep(flowgraph.graph)
    fixed = dict(settings or {})
    cases = read_cases(Path(points)) if isinstance(points, str | os.PathLike) else points or ()
    if cases:  # they take the place of the graph's own sweep
        stored, stored_trials = {}, 1
    wanted = vary or {name: given for name, given in stored.items() if name not in fixed}
    grid = {name: values_of(name, given) for name, given in wanted.items()}
    trials, out = stored_trials if trials is None else trials, Path(out).absolute()
    rows = points_of(cases or [{}], grid, trials)
    # An empty cell of a case leaves the value that the graph has.
    given = [fixed | {n: v for n, v in row.items() if n in grid or str(v)} for row in rows]
    if refusal := unwritable(out):
        raise InputError(refusal)
    checked, sources, idle = _check(flowgraph, given, out)
    graph = flowgraph.graph if figures else without_plots(flowgraph.graph, checked)
    score = score_of(checked)
    asked = {"vary": grid, "settings": fixed, "trials": trials, "seed": seed, "figures": figures}
    asked |= {"points": cases} if cases else {}
    journal = Journal(out, provenance(flowgraph.graph, sources, **asked))
    total = len(rows) * trials

    def trial_of(run: int) -> Trial:
        point, trial = divmod(run, trials)
        return Trial(graph, given[point], seed + trial, journal.folder / str(run), figures)

    with journal.open():
        reused = journal.count - len(journal.to_repeat)
        progress(reused, total)
        if reused < total:
            runs, asked_for = itertools.tee(
                itertools.chain(journal.to_repeat, range(journal.count, total))
            )
            surroundings = surroundings_of(flowgraph.registry)
            with open_pool(total - reused, workers, scheduler) as pool:
                work = outcomes(pool, surroundings, map(trial_of, asked_for))
                for done, (run, outcome) in enumerate(zip(runs, work, strict=True), reused + 1):
                    sources.require_unchanged(run // trials)
                    journal.add(run, outcome)
                    progress(done, total)
        result = SweepResult(rows, [{} for _ in rows], score, total, reused, 0, "", [], [])
        result.warnings = _without_effect(flowgraph.graph, grid, fixed, idle)
        for run, outcome in enumerate(journal):
            result.add(run // trials, outcome)
        axes = dict([case_labels(cases)]) | grid if cases else grid
        runs_by_point = ((run // trials, outcome) for run, outcome in enumerate(journal))
        result.pooled = _over_recordings(checked, result, axes, bool(cases), runs_by_point)
        with drafts() as context:
            results, summary, record, figure = (out / name for name in _FILES)
            write_results(context.draft(results), journal, rows, trials, seed)
            write_summary(context.draft(summary), rows, result.summary, result.pooled, score)
            context.draft(record).write_text(journal.description, encoding="utf-8")
            result.panels = charts.panels(axes, result.summary, result.score)
            write_figures([(figure, panel) for panel in result.panels], graph.title, context)
        result.files = [results, summary, record] + ([figure] if result.panels else [])
    return result


def _over_recordings(
    planned: Plan,
    result: SweepResult,
    axes: Mapping[str, list[Any]],
    has_cases: bool,
    runs: Iterable[tuple[int, Outcome]],
) -> list[Pooled]:
    """Pool over the cases, which are the first of the `axes`, and over all that are files."""
    over = [name for name, values in axes.items() if all(map(is_file_name, values))]
    over = list(dict.fromkeys([*axes][:has_cases] + over))
    if not over:
        return []
    places = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    labels = [", ".join(charts.label(name, place[name]) for name in over) for place in places]
    groups = [{name: v for name, v in place.items() if name not in over} for place in places]
    return pooled(planned, result.score, labels, groups, result.summary, runs)


def _without_effect(
    graph: Graph, grid: Mapping[str, list[Any]], fixed: Mapping[str, Any], idle: set[str]
) -> list[str]:
    """Warn of each varied name that no running block uses. `idle` blocks run at no point."""
    for name, value in [*fixed.items(), *grid.items()]:  # a setting replaces what the file says
        block, key = Pin.parse(name)
        if name in graph.variables:
            graph = graph.with_variable(name, value)
        elif block in graph.blocks and key not in ("enabled", "bypass"):
            graph = graph.with_parameter(block, key, value)
    unused = graph.variables.keys() - used_variables(graph, idle)
    return [
        f"no running block uses '{name}', so its values all give the same results."
        for name in grid
        if name in unused or ("." in name and Pin.parse(name).block in idle)
    ]


def _check(
    flowgraph: Flowgraph, points: list[dict[str, Any]], out: Path
) -> tuple[Plan, Sources, set[str]]:
    """Return a plan that can run, the files and blocks of all points, and the blocks of none.

    Points that cannot run become failed rows.
    """
    idle = set(flowgraph.graph.blocks)
    plans: dict[bool, Plan] = {}
    inputs: list[set[Path]] = []
    classes: set[Any] = set()
    for point in points:
        planned = plan(flowgraph.graph, Options(point, out / "run", registry=flowgraph.registry))
        plans.setdefault(not planned.problems, planned)
        inputs.append(planned.inputs)
        idle &= planned.resolved.dropped
        classes |= {type(block) for block in planned.resolved.blocks.values()}
        if not planned.problems:
            require_repeatable(planned, out / "run")
    sources = Sources(inputs, classes)
    if taken := set(sources.inputs) & {(out / name).resolve() for name in _FILES}:
        raise InputError(
            f"the sweep would write over its input {taken.pop()}. Choose another --out."
        )
    if True not in plans:
        plans[False].require_valid()
    return plans[True], sources, idle
