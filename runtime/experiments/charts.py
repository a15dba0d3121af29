"""A sweep's figure: curves with their intervals, a heat map, or a ROC."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..plotting.panels import Image, Line, Panel, Points, Table
from .scores import Score, Tally
from .studies import is_file_name

Summary = Sequence[Mapping[str, Tally]]
Rows = Mapping[str, list[Any]]
"""Each block's means, margins and ceilings, indexed [case, x]."""
_Axis = tuple[tuple[float, float], str]
_MOST_LINES = 7  # as many as there are colours
_MOST_ROWS, _MOST_PANELS = 200, 4  # what fits in a readable figure
_THRESHOLDS = ("false_alarm", "threshold", "risk")


def _numbers(values: Sequence[Any]) -> Any:
    """The values as an array of floats; None if any is not a number."""
    try:
        return np.array([float(value) for value in values])
    except (ValueError, TypeError):
        return None


def _spans_decades(values: Any) -> bool:
    return bool(len(values) > 1 and values.min() > 0 and values.max() > 99 * values.min())


def label(name: str, value: Any) -> str:
    return Path(value).name if is_file_name(value) else f"{name} {value}"


def panels(vary: Mapping[str, list[Any]], summary: Summary, score: Score | None) -> list[Panel]:
    """The score of every block that reports it; without a score, the results that change."""
    names = list(dict.fromkeys(name for point in summary for name in point))
    shape = [len(values) for values in vary.values()] or [1]

    def table(name: str, of: str = "mean") -> Any:
        return np.reshape([getattr(p[name], of) if name in p else math.nan for p in summary], shape)

    changing = [name for name in names if len(np.unique(table(name))) > 1] or names
    kinds = list(
        dict.fromkeys(name.rpartition(".")[2] for name in ([score.name] if score else changing))
    )
    axes = dict(vary) or {"": [""]}
    found = []
    for kind in kinds[:_MOST_PANELS]:
        rivals = {
            n.rpartition(".")[0]: (table(n), table(n, "margin"), table(n, "ceiling"))
            for n in names
            if n.endswith(f".{kind}")
        }
        found += _of_result(kind.replace("_", " "), rivals, axes) if rivals else []
    detectors = [
        name.removesuffix(".false_alarms") for name in names if name.endswith(".false_alarms")
    ]
    if len(vary) == 1 and next(iter(vary)).endswith(_THRESHOLDS) and detectors:
        curves = []
        for block in detectors:
            hits, misses, false = (
                table(f"{block}.{key}") for key in ("hits", "misses", "false_alarms")
            )
            curves.append(Line(false, hits / np.maximum(hits + misses, 1e-300), block))
        found.append(Panel("ROC", curves, "False alarms in a run", "Share of events found"))
    return found


def _of_result(
    kind: str, rivals: Mapping[str, tuple[Any, Any, Any]], axes: Mapping[str, list[Any]]
) -> list[Panel]:
    """`rivals` has each block's means, margins and ceilings, with an axis for each varied name."""
    numeric = [n for n, values in axes.items() if len(values) > 1 and _numbers(values) is not None]
    x_name = max(numeric, key=lambda name: len(axes[name]), default=next(iter(axes)))
    others = {name: values for name, values in axes.items() if name != x_name}
    cases = [", ".join(map(label, others, case)) for case in itertools.product(*others.values())]
    x = _numbers(axes[x_name])
    order = np.argsort(x) if numeric else slice(None)
    along = list(axes).index(x_name)
    rows = {
        block: [np.moveaxis(t, along, -1).reshape(len(cases), -1)[:, order] for t in tables]
        for block, tables in rivals.items()
    }
    if not numeric:
        return [_table(kind, rows, cases, [label(x_name, value) for value in axes[x_name]])]
    if len(cases) * len(rows) > _MOST_LINES and len(cases) > 1:
        y_name, y_values = next(iter(others.items())) if len(others) == 1 else ("case", cases)
        y_axis = _cells(y_name, _numbers(y_values), len(cases))
        return _heat_maps(kind, rows, _cells(x_name, x[order]), y_axis)
    return [_curves(kind, rows, cases, x_name, x[order])]


def _table(kind: str, rows: Rows, cases: list[str], labels: list[str]) -> Panel:
    heads = [f"{block} {case}".strip() for block in rows for case in cases][:_MOST_LINES]
    means = np.concatenate([means for means, *_ in rows.values()])[:_MOST_LINES].T.tolist()
    cells = [[name, *row] for name, row in zip(labels, means, strict=True)]
    is_cut = len(cells) > _MOST_ROWS or len(rows) * len(cases) > _MOST_LINES
    title = f"Mean {kind}" + ": only a part fits here, and summary.csv has all" * is_cut
    return Panel(title, [Table(["", *heads], cells[:_MOST_ROWS])])


def _heat_maps(kind: str, rows: Rows, x_axis: _Axis, y_axis: _Axis) -> list[Panel]:
    """A heat map for each rival, all on one colour scale so that they can be compared."""
    maps = {block: means for block, (means, *_) in list(rows.items())[:_MOST_PANELS]}
    finite = np.concatenate([means[np.isfinite(means)] for means in maps.values()])
    levels = (float(finite.min()), float(finite.max())) if len(finite) else None
    (x_range, x_label), (y_range, y_label) = x_axis, y_axis
    return [
        Panel(block, [Image(means.T, x_range, y_range, kind, levels)], x_label, y_label)
        for block, means in maps.items()
    ]


def _curves(kind: str, rows: Rows, cases: list[str], x_name: str, x: Any) -> Panel:
    """A line for each block and case, with each mean's confidence interval."""
    everything = np.concatenate([means.reshape(-1) for means, *_ in rows.values()])
    log_y = bool({"rate", "mse"} & {*kind.split()}) and _spans_decades(everything[everything > 0])
    ceilings = np.concatenate([limits.reshape(-1) for *_, limits in rows.values()])
    log_y |= bool(np.isfinite(ceilings).any())
    lines: list[Line | Points] = []
    for block, (means, margins, _) in rows.items():
        for case, mean, margin in zip(cases, means, np.nan_to_num(margins), strict=True):
            # Each interval is a stroke of the same line, up and down from its mean.
            low = np.maximum(mean - margin, mean / 10) if log_y else mean - margin
            y = np.stack([mean, mean + margin, low, mean], 1).reshape(-1)
            y = np.where(y > 0, y, math.nan) if log_y else y
            lines.append(Line(np.repeat(x, 4), y, ", ".join(filter(None, (block, case)))))
    if (bounded := np.isfinite(ceilings)).any():
        places = np.resize(x, len(ceilings))[bounded]
        lines.append(Points(places, ceilings[bounded], "Upper limit, where there were no errors"))
    return Panel(f"Mean {kind}, with 95% intervals", lines, x_name, kind, _spans_decades(x), log_y)


def _cells(name: str, values: Any, count: int = 0) -> _Axis:
    """An image's axis: the values if they are evenly spaced, else their logs, else their places."""
    scales = {} if values is None or len(values) < 2 else {name: values}
    if scales and values.min() > 0:
        scales[f"log10 {name}"] = np.log10(values)
    for title, scale in scales.items():
        steps = np.diff(scale)
        if np.allclose(steps, steps[0], rtol=1e-6, atol=0):
            return (scale[0] - steps[0] / 2, scale[-1] + steps[0] / 2), title
    return (0.5, (count or len(values)) + 0.5), f"{name}, by its place in the list"
