"""A sweep's CSV files."""

import contextlib
import csv
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..spreadsheet import as_text
from .record import Journal
from .scores import Score, Tally
from .studies import Pooled

ALL = "all"
"""Stands in the place of a recording, where the results of all are pooled."""
Points = Sequence[Mapping[str, Any]]


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        value = json.dumps(value, default=str)
    if isinstance(value, str):
        return as_text(value)
    return int(value) if isinstance(value, bool) else value


@contextlib.contextmanager
def _table(path: Path) -> Iterator[Callable[..., Any]]:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        yield lambda *cells: rows.writerow(map(_cell, cells))


def write_results(path: Path, journal: Journal, points: Points, trials: int, seed: int) -> None:
    """A row for each run."""
    names = list(dict.fromkeys(name for outcome in journal for name in outcome.results))
    own = "trial", "seed", "status", *names, "message", "folder"
    with _table(path) as write:
        # A varied parameter may be reported too, and a variable may be called `trial`.
        write(*points[0], *(f"run {name}" if name in points[0] else name for name in own))
        for run, outcome in enumerate(journal):
            point, trial = divmod(run, trials)
            which = *points[point].values(), trial, seed + trial
            values = [outcome.results.get(name, "") for name in names]
            folder = f"{journal.folder.name}/{run}" if outcome.files else ""
            write(*which, outcome.status, *values, outcome.message, folder)


def write_summary(
    path: Path,
    points: Points,
    summary: Sequence[Mapping[str, Tally]],
    pooled: Sequence[Pooled],
    score: Score | None,
) -> None:
    """A row for each result at each point, and then for each that is pooled over the recordings."""
    last = [""] * bool(pooled)
    with _table(path) as write:
        write(*points[0], "result", "runs", "mean", "low_95", "high_95", *["worst"] * bool(pooled))
        for point, tallies in zip(points, summary, strict=True):
            for name, tally in tallies.items():
                mean, margin = tally.mean, tally.margin
                ends = ("", "") if math.isnan(margin) else (mean - margin, mean + margin)
                ends = ends if math.isnan(tally.ceiling) else (0.0, tally.ceiling)
                write(*point.values(), name, tally.count, mean, *ends, *last)
        for group in pooled:
            where = [group.point.get(name, ALL) for name in points[0]]
            for name, value in group.results.items():
                worst = worst_of(group) if score and name == score.name else ""
                write(*where, name, group.runs, value, "", "", worst)


def worst_of(group: Pooled) -> str:
    return ", ".join(f"{label} ({score:.4g})" for label, score in group.worst)
