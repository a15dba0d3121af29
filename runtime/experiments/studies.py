"""A sweep over many recordings: its cases, and the scores pooled over them."""

import csv
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError, explain
from ..limits import MAX_POINTS
from ..plan.planner import Plan
from .scores import Score, Tally
from .trials import Outcome

Case = dict[str, Any]
"""Values that belong together, such as a recording and its annotations."""
_WORST = 3


def read_cases(path: Path) -> list[Case]:
    """A case from each row of a CSV file, whose heading names variables or parameters.

    A cell that names a file beside the table stands for that file. An empty one sets nothing.
    """
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            heading = file.readline()
            lines = csv.reader([heading, *file], delimiter=max(",;\t", key=heading.count))
            rows = [(lines.line_num, [cell.strip() for cell in row]) for row in lines]
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"cannot read {path.name} as UTF-8 CSV. {explain(error)}") from None
    rows = [(line, cells) for line, cells in rows if any(cells)]
    if not 2 <= len(rows) <= MAX_POINTS + 1:
        raise InputError(f"{path.name} needs a row of names, and 1 to {MAX_POINTS:,} of values.")
    (_, names), *rows = rows
    while not names[-1]:  # spreadsheets end rows with empty cells
        names.pop()
    if "" in names or len(set(names)) < len(names):
        raise InputError(f"each column of {path.name} needs a name of its own.")
    for line, cells in rows:
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise InputError(f"line {line} of {path.name} does not have {len(names)} cells.")
    return [
        {name: _located(cell, path.parent) for name, cell in zip(names, cells, strict=False)}
        for _, cells in rows
    ]


def _located(cell: str, folder: Path) -> str:
    return str(folder / cell) if is_file_name(cell) and (folder / cell).exists() else cell


def is_file_name(value: Any) -> bool:
    """Whether a value ends as a file's name does, and a number does not."""
    return isinstance(value, str) and len(value) < 250 and Path(value).suffix[1:2].isalpha()


def case_labels(cases: Sequence[Mapping[str, Any]]) -> tuple[str, list[Any]]:
    """The first column that tells the cases apart, with its values; else the cases' numbers."""
    for name in cases[0]:
        values = [case.get(name, "") for case in cases]
        if len({*map(str, values)}) == len(cases):
            return name, values
    return "row", list(range(1, len(cases) + 1))


class Pooled(NamedTuple):
    """The results over all recordings, at one combination of the other values."""

    point: dict[str, Any]
    runs: int
    """Those that succeeded, which alone count."""
    results: dict[str, Any]
    """By `block.result`: the counts added up, and the rates that follow from those."""
    worst: list[tuple[str, float]]
    """The recordings with the worst scores, and those scores."""


def pooled(
    planned: Plan,
    score: Score | None,
    labels: Sequence[str],
    groups: Sequence[dict[str, Any]],
    summary: Sequence[Mapping[str, Tally]],
    outcomes: Iterable[tuple[int, Outcome]],
) -> list[Pooled]:
    """Pool a sweep whose point `n` has the label `labels[n]` and the other values `groups[n]`.

    `outcomes` come with the numbers of their points.
    """
    pooling = {n: f for n, b in planned.resolved.blocks.items() if (f := b.spec.traits.pooled)}
    keys = [repr(group) for group in groups]
    totals: dict[str, dict[str, dict[str, Any]]] = {key: {} for key in keys}
    runs = dict.fromkeys(keys, 0)
    for point, outcome in outcomes:
        runs[keys[point]] += outcome.status == "ok"
        for block, pool in pooling.items():
            if own := _results_of(block, outcome):
                so_far = totals[keys[point]]
                so_far[block] = pool([own, so_far[block]] if block in so_far else [own])

    scores: dict[str, list[tuple[str, float]]] = {key: [] for key in keys}
    for key, label, tallies in zip(keys, labels, summary, strict=True):
        if score and score.name in tallies and not math.isnan(tallies[score.name].mean):
            scores[key].append((label, tallies[score.name].mean))
    found = []
    for key, group in dict(zip(keys, groups, strict=True)).items():
        results = {f"{b}.{n}": v for b, values in totals[key].items() for n, v in values.items()}
        if score and (own_scores := scores[key]):
            # A score that no counts stand behind is the mean of the recordings' own.
            results.setdefault(score.name, statistics.fmean(value for _, value in own_scores))
            own_scores.sort(key=lambda pair: pair[1], reverse=not score.highest)
        found.append(Pooled(group, runs[key], results, scores[key][:_WORST]))
    return found


def _results_of(block: str, outcome: Outcome) -> dict[str, Any]:
    named = (name.rpartition(".") for name in outcome.results)
    return {key: outcome.results[f"{block}.{key}"] for owner, _, key in named if owner == block}
