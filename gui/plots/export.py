"""A panel's numbers as CSV, and its picture as PNG, SVG or PDF."""

import csv
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corrflow.runtime.block import calendar
from corrflow.runtime.block.context import drafts
from corrflow.runtime.plotting.files import write_figures
from corrflow.runtime.plotting.panels import (
    FIGURE_FORMATS,
    Image,
    Line,
    Panel,
    Points,
    Table,
)
from corrflow.runtime.spreadsheet import as_text

from ..outline import Outline

FORMATS = (*FIGURE_FORMATS, ".csv")
_FIGURE_COLUMNS = 2000


def export(panel: Panel, path: Path, left: float = -np.inf, right: float = np.inf) -> None:
    """Write the lines and points between two values of x; an image or a table, whole."""
    panel = replace(panel, layers=[_between(layer, left, right) for layer in panel.layers])
    with drafts() as context:
        if path.suffix.lower() == ".csv":
            with context.draft(path).open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(
                    [as_text(c) if isinstance(c, str) else c for c in row] for row in _rows(panel)
                )
        else:
            layers = [
                _outlined(a) if isinstance(a, Line) and not panel.log_x else a for a in panel.layers
            ]
            write_figures([(path, replace(panel, layers=layers))], "", context)


def _between(layer: Any, left: float, right: float) -> Any:
    if not isinstance(layer, Line | Points):
        return layer
    kept = (layer.x >= left) & (layer.x <= right)
    cut: Any = {k: v[kept] for k, v in vars(layer).items() if isinstance(v, np.ndarray)}
    return replace(layer, **cut)


def _outlined(line: Line) -> Line:
    x, y = Outline(line.x, line.y, indexed=False).within(-np.inf, np.inf, _FIGURE_COLUMNS)
    return replace(line, x=x, y=y)


def _rows(panel: Panel) -> Iterator[Iterable[Any]]:
    """Each layer has its own columns, since layers need not share their x."""
    x_name, y_name = panel.x_label or "x", panel.y_label or "y"
    columns: list[Iterable[Any]] = []
    for layer in panel.layers:
        if isinstance(layer, Table):
            columns += zip(layer.columns, *layer.rows, strict=True)
            continue
        if isinstance(layer, Image):
            edges = map(
                np.linspace,
                *zip(layer.x_range, layer.y_range, strict=True),
                np.add(layer.values.shape, 1),
            )
            x, y = np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij")
            named = [(x_name, x), (y_name, y), (layer.label or "value", layer.values)]
        else:
            named = [(x_name, layer.x), (layer.label or y_name, layer.y)]
        if panel.calendar:
            named[0] = x_name, calendar.as_text(panel.calendar.dates(named[0][1]))
        columns += [itertools.chain([name], values.flat) for name, values in named]
    return itertools.zip_longest(*columns, fillvalue="")
