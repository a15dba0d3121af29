"""`corrflow sweep` and `corrflow compare`."""

import contextlib
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corrflow.runtime.errors import RunError

from ..arguments import AsJson, GraphName, Out, Seed, Settings, load_flowgraph, parse_settings
from ..summary import print_json, print_table
from ..terminal import INTERRUPTED, on_stop_signals, printable, warn

if TYPE_CHECKING:
    from corrflow.runtime.experiments.sweep import SweepResult

Workers = Annotated[
    int | None, typer.Option(min=1, max=1024, help="Processes; by default one for each core.")
]
_SHOWN_POINTS, _SHOWN_RESULTS = 1000, 8


@contextlib.contextmanager
def _watched(on_interrupt: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    on_stop_signals(signal.default_int_handler)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    try:
        with Progress(
            *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        ) as bar:
            task = bar.add_task("Running", total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
    except KeyboardInterrupt:
        print(on_interrupt, file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None


def sweep(
    graph: GraphName,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES",
            help="A,B,C or lin:FIRST:LAST:COUNT or log:… or '*.wav'. May be repeated.",
        ),
    ] = None,
    points: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv", help="A point in each row, under the names of its variables."
        ),
    ] = None,
    trials: Annotated[
        int | None, typer.Option(min=1, help="Runs at each point, each with its own seed.")
    ] = None,
    settings: Settings = None,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    figures: Annotated[
        bool, typer.Option("--figures", help="Draw each run's own figures too.")
    ] = False,
) -> None:
    """Run a flowgraph over a grid of values, trials and files. The same command resumes."""
    from corrflow import runtime

    flowgraph, grid, fixed = load_flowgraph(graph), parse_settings(vary), parse_settings(settings)
    with _watched("Stopped. The same command goes on from here.") as progress:
        result = runtime.sweep(
            flowgraph,
            grid,
            out=out,
            points=points,
            trials=trials,
            settings=fixed,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            figures=figures,
            progress=progress,
        )
    _print_means(result)
    warn(*result.warnings)
    print(*(f"Wrote {path}" for path in result.files), sep="\n")
    print(
        f"{result.runs:,} runs"
        + f", {result.reused:,} of them from before" * bool(result.reused)
        + "."
    )
    if result.failures:
        raise RunError(f"{result.failures:,} failed. The first: {result.first_failure}")


def _print_means(result: "SweepResult") -> None:
    """A row for each point with its score. Over recordings, also what is pooled, and the worst."""
    from corrflow.runtime.engine.result import cell
    from corrflow.runtime.experiments.report import with_margin
    from corrflow.runtime.experiments.tables import ALL, worst_of

    kind = f".{result.score.name.rpartition('.')[2]}" if result.score else ""
    reported = dict.fromkeys(name for tallies in result.summary for name in tallies)
    pooled = dict.fromkeys(name for group in result.pooled for name in group.results)
    names = [*pooled] or [name for name in reported if name.endswith(kind)]
    if not names:
        return
    shown, varied = names[:_SHOWN_RESULTS], [*result.points[0]]
    rows = [
        [
            *map(_brief, point.values()),
            *(with_margin(means[n]) if n in means else "" for n in shown),
        ]
        for point, means in zip(result.points[:_SHOWN_POINTS], result.summary, strict=False)
    ]
    for group in result.pooled:
        where = [_brief(group.point.get(name, ALL)) for name in varied]
        rows.append([*where, *(cell(group.results.get(name, "")) for name in shown)])
    print_table([[*varied, *shown], *rows])
    if len(result.points) > _SHOWN_POINTS or len(names) > _SHOWN_RESULTS:
        print(f"Only a part fits here. summary.csv has all {len(result.points):,} points.")
    for group in result.pooled:
        if group.worst:
            at = "".join(f" at {name}={value}" for name, value in group.point.items())
            print(printable(f"Worst{at}: {worst_of(group)}"))
    print()


def _brief(value: object) -> str:
    from corrflow.runtime.experiments.studies import is_file_name

    return Path(str(value)).name if is_file_name(value) else str(value)


def compare(
    graph: GraphName,
    settings: Settings = None,
    out: Out = Path(),
    trials: Annotated[
        int, typer.Option(min=1, help="Runs of each method, if the graph is random.")
    ] = 10,
    seed: Seed = 0,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """See whether a graph's robust blocks beat their baselines behind tuned simple remedies."""
    from corrflow import runtime
    from corrflow.runtime.experiments.report import score_table

    with _watched("Stopped.") as progress:
        found = runtime.compare(
            load_flowgraph(graph),
            out=out,
            trials=trials,
            settings=parse_settings(settings),
            seed=seed,
            workers=workers,
            progress=progress,
        )
    for method in found.methods:
        if method.failure:
            warn(f"{method.name} failed: {method.failure}")
    if as_json:
        methods = [
            {"name": m.name, "failure": m.failure}
            | ({"score": m.score.mean, "margin": m.score.margin} if m.score.count else {})
            for m in found.methods
        ]
        facts = {
            "score": found.score and str(found.score),
            "winner": found.winner,
            "verdict": found.verdict,
        }
        print_json(facts | {"methods": methods, "report": found.report})
    else:
        print_table(score_table(found))
        print(f"\n{found.tuning}\n{found.verdict}\nWrote {found.report}")


COMMANDS = sweep, compare
