"""A sweep's figure: curves with their intervals, a heat map, or a ROC."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..figures import Image, Line, Panel, Points, Table
from .scores import Score, Tally

Summary = Sequence[Mapping[str, Tally]]
_MOST_LINES = 7
_THRESHOLDS = ("false_alarm", "threshold", "risk")


def _numbers(values: Sequence[Any]) -> Any:
    try:
        return np.array([float(value) for value in values])
    except (ValueError, TypeError):
        return None


def _spans_decades(values: Any) -> bool:
    return bool(len(values) > 1 and values.min() > 0 and values.max() > 99 * values.min())


def _label(name: str, value: Any) -> str:
    return (
        Path(value).name
        if isinstance(value, str) and Path(value).suffix[1:2].isalpha()
        else f"{name} {value}"
    )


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
    for kind in kinds[:4]:
        rivals = {
            n.rpartition(".")[0]: (table(n), table(n, "margin"))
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
    kind: str, rivals: Mapping[str, tuple[Any, Any]], axes: Mapping[str, list[Any]]
) -> list[Panel]:
    numeric = [
        i
        for i, values in enumerate(axes.values())
        if len(values) > 1 and _numbers(values) is not None
    ]
    along = max(numeric, key=lambda i: len(list(axes.values())[i]), default=0)
    (x_name, x_values), others = (
        list(axes.items())[along],
        [a for i, a in enumerate(axes.items()) if i != along],
    )
    cases = [
        ", ".join(_label(n, v[i]) for (n, v), i in zip(others, index, strict=True))
        for index in np.ndindex(*(len(v) for _, v in others))
    ]
    rows = {
        block: [np.moveaxis(t, along, -1).reshape(len(cases), -1) for t in tables]
        for block, tables in rivals.items()
    }
    if not numeric:
        heads = [f"{block} {case}".strip() for block in rows for case in cases][:_MOST_LINES]
        means = np.concatenate([means for means, _ in rows.values()])[:_MOST_LINES].T.tolist()
        cells = [[_label(x_name, value), *row] for value, row in zip(x_values, means, strict=True)]
        return [Panel(f"Mean {kind}", [Table(["", *heads], cells[:40])])]
    x = _numbers(x_values)
    order = np.argsort(x)
    if len(cases) * len(rows) > _MOST_LINES and len(cases) > 1:
        y_name, y_values = others[0] if len(others) == 1 else ("case", cases)
        (x_range, x_label), (y_range, y_label) = (
            _cells(x_name, x[order]),
            _cells(y_name, _numbers(y_values), len(cases)),
        )
        return [
            Panel(block, [Image(means[:, order].T, x_range, y_range, kind)], x_label, y_label)
            for block, (means, _) in list(rows.items())[:4]
        ]
    everything = np.concatenate([means.reshape(-1) for means, _ in rows.values()])
    log_y = "rate" in kind.split() or "mse" in kind.split()
    log_y = log_y and _spans_decades(everything[everything > 0])
    layers: list[Line | Points] = []
    for block, (means, margins) in rows.items():
        for case, mean, margin in zip(
            cases, means[:, order], np.nan_to_num(margins[:, order]), strict=True
        ):
            # Each interval is a stroke of the same line, up and down from its mean.
            y = np.stack(
                [
                    mean,
                    mean + margin,
                    np.maximum(mean - margin, mean / 10) if log_y else mean - margin,
                    mean,
                ],
                1,
            ).reshape(-1)
            layers.append(
                Line(
                    np.repeat(x[order], 4),
                    np.where(y > 0, y, math.nan) if log_y else y,
                    ", ".join(filter(None, (block, case))),
                )
            )
    return [
        Panel(f"Mean {kind}, with 95% intervals", layers, x_name, kind, _spans_decades(x), log_y)
    ]


def _cells(name: str, values: Any, count: int = 0) -> tuple[tuple[float, float], str]:
    """An image's axis: the values if they are evenly spaced, else their logs, else their places."""
    for label, scale in (
        (name, values),
        (f"log10 {name}", np.log10(values) if values is not None and values.min() > 0 else None),
    ):
        if (
            scale is not None
            and len(scale) > 1
            and np.allclose(steps := np.diff(scale), steps[0], rtol=1e-6, atol=0)
        ):
            return (scale[0] - steps[0] / 2, scale[-1] + steps[0] / 2), label
    return (0.5, (count or len(values)) + 0.5), f"{name}, by its place in the list"
