"""Panels drawn into a file, without a display."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.ticker import EngFormatter
from matplotlib.transforms import Bbox

from ..errors import printable
from .dates import date_ticks
from .panels import Image, Line, Panel, Points, Table

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS: dict[str, dict[str, Any]] = {
    "dot": {"marker": ".", "markersize": 4},
    "ring": {"marker": "o", "markersize": 7, "markerfacecolor": "none"},
    "tick": {"marker": "|", "markersize": 9, "markeredgewidth": 1.5},
}
_LINE_CHARACTERS = 140  # about as many as fit across a panel
_MOST_DATES = 8  # labels such as 2014-07-15 12:00 that fit across a figure
_LANE_INCHES = 0.45  # room for two ticks
_DIGITS = {float: ".7g", complex: ".3g"}
_STYLE: Any = {
    "text.parse_math": False,  # a dollar sign in a channel's name stays one
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # finding its place would measure every label again
    "axes.titlesize": 10,
    "font.size": 9,
}


def draw(panels: Sequence[Panel], title: str, path: Path) -> None:
    """Stack the panels, each on a row of its own; square ones that follow each other share one."""
    rows: list[list[Panel]] = []
    for panel in map(_with_printable_text, panels):
        if panel.square and rows and rows[-1][0].square and len(rows[-1]) < 3:
            rows[-1].append(panel)
        else:
            rows.append([panel])
    lanes = [len(_lanes(row[0])) for row in rows]
    heights = [_height(row[0], alone=len(rows) == 1) for row in rows]
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(11, sum(heights) + 0.4), dpi=110, layout="constrained")
        figure.suptitle(printable(title), fontweight="bold", fontsize=11)
        # One grid for all lanes keeps every axis in line with those above it.
        ratios = [h / count for h, count in zip(heights, lanes, strict=True) for _ in range(count)]
        grid = figure.add_gridspec(len(ratios), 6, height_ratios=ratios)
        drawn: list[tuple[Panel, Axes]] = []
        for index, row in enumerate(rows):
            width, top = 6 // len(row), sum(lanes[:index])
            for column, panel in enumerate(row):
                across = slice(column * width, (column + 1) * width)
                places = [grid[top + lane, across] for lane in range(lanes[index])]
                axes = _draw_lanes(figure, places, panel)
                _line_up(axes, panel, drawn)
                drawn.append((panel, axes))
                for axis in axes.xaxis, axes.yaxis:
                    _label_ticks(axis)
                if panel.calendar:
                    ticks = date_ticks(panel.calendar, *axes.get_xlim(), _MOST_DATES // len(row))
                    axes.set_xticks(list(ticks), list(ticks.values()))
        figure.savefig(path)


def _with_printable_text(shown: Any) -> Any:
    """A panel or a layer, without control characters in its titles and labels."""
    texts = {name: printable(v) for name, v in vars(shown).items() if isinstance(v, str)}
    if isinstance(shown, Panel):
        return replace(shown, layers=[*map(_with_printable_text, shown.layers)], **texts)  # type: ignore[arg-type]
    return replace(shown, **texts)


def _lanes(panel: Panel) -> list[Panel]:
    """Split a panel by the lanes of its lines. The first lane keeps the title and other layers."""
    names = [layer.lane for layer in panel.layers if isinstance(layer, Line)]
    if len(lanes := list(dict.fromkeys(names))) < 2 or panel.square:
        return [panel]
    return [
        replace(
            panel,
            title=panel.title if lane == lanes[0] else "",
            layers=[layer for layer in panel.layers if getattr(layer, "lane", lanes[0]) == lane],
            x_label=panel.x_label if lane == lanes[-1] else "",
            y_label=f"{lane} ({panel.y_label})" if panel.y_label else lane,
        )
        for lane in lanes
    ]


def _draw_lanes(figure: Figure, places: Sequence[SubplotSpec], panel: Panel) -> Axes:
    """Draw a panel as one pair of axes for each lane, and return the lowest."""
    if len(lanes := _lanes(panel)) == 1:
        _draw_panel(axes := figure.add_subplot(places[0]), panel)
        return axes
    stack = [figure.add_subplot(places[0])]
    stack += [figure.add_subplot(place, sharex=stack[0]) for place in places[1:]]
    for axes, lane in zip(stack, lanes, strict=True):
        _draw_panel(axes, lane)
        axes.set_ylabel(lane.y_label, rotation=0, ha="right", va="center")
        axes.locator_params(axis="y", nbins=2)
        axes.tick_params(axis="y", labelsize=7)
        if lane is not lanes[0] and (legend := axes.get_legend()):
            legend.remove()
        if lane is not lanes[-1]:
            axes.spines.bottom.set_visible(False)
            axes.tick_params(axis="x", bottom=False, labelbottom=False)
    figure.align_ylabels(stack)
    return axes


def _line_up(axes: Axes, panel: Panel, above: Sequence[tuple[Panel, Axes]]) -> None:
    """Events have no extent of their own, so they take that of a panel above which holds them."""
    if panel.square or not all(isinstance(layer, Points) for layer in panel.layers):
        return
    for other, other_axes in above:
        low, high = other_axes.get_xlim()
        if other.x_label == panel.x_label and low <= axes.dataLim.x0 <= axes.dataLim.x1 <= high:
            axes.set_xlim(low, high)


def _height(panel: Panel, alone: bool) -> float:
    """The height of a panel's row, in inches."""
    if tables := [layer for layer in panel.layers if isinstance(layer, Table)]:
        return 0.5 + 0.2 * max(len(tables[0].rows), 1)
    usual = 3.4 if panel.square else 3.6 if alone else 2.2
    return max(usual, 0.8 + _LANE_INCHES * len(_lanes(panel)))


def _draw_table(axes: Axes, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    axes.axis("off")
    texts = [[printable(format(c, _DIGITS.get(type(c), ""))) for c in row] for row in rows]
    box = Bbox.from_bounds(0, 0, min(0.16 * len(columns), 1), 1)
    heads = [*map(printable, columns)]
    table = axes.table(texts or [[""] * len(columns)], colLabels=heads, colLoc="right", bbox=box)
    for (row, _), cell in table.get_celld().items():
        cell.set(
            linewidth=0, facecolor="#e8e8e8" if row == 0 else "#f6f6f6" if row % 2 == 0 else "w"
        )


def _label_ticks(axis: Axis) -> None:
    """Seconds and hertz get a prefix that keeps their numbers short."""
    name, _, unit = axis.get_label_text().removesuffix(")").rpartition(" (")
    extent = max(abs(end) for end in axis.get_view_interval())
    if axis.get_scale() == "log":  # the default labels are written as maths
        axis.set_major_formatter(EngFormatter(sep="") if unit in ("s", "Hz") else "{x:g}")
        axis.set_minor_formatter("")
    elif (unit == "s" and 1e-15 < extent < 0.1) or (unit == "Hz" and 1e4 < extent < 1e15):
        power = math.floor(math.log10(extent) / 3) * 3
        axis.set_major_formatter(lambda value, _: f"{round(value / 10**power, 9) + 0:.12g}")
        axis.set_label_text(f"{name} ({EngFormatter.ENG_PREFIXES[power]}{unit})")


def _draw_panel(axes: Axes, panel: Panel) -> None:
    """Draw a panel's layers, with its labels, scales and legend."""
    axes.set(title=panel.title, xlabel=panel.x_label, ylabel=panel.y_label)
    axes.set(xscale="log" if panel.log_x else "linear", yscale="log" if panel.log_y else "linear")
    for index, layer in enumerate(panel.layers):
        colour = COLOURS[index % len(COLOURS)]
        match layer:
            case Line(x, y, label):
                axes.plot(x, y, label=label, color=colour, linewidth=0.8)
            case Points(x, y, label, _, sizes) if sizes is not None:
                axes.scatter(x, y, (1 + 11 * sizes) ** 2, colour, label=label, alpha=0.6, lw=0)
            case Points(x, y, label, marker):
                axes.plot(x, y, label=label, color=colour, linestyle="none", **_MARKERS[marker])
            case Image(values, x_range, y_range, label, levels):
                image = axes.imshow(
                    values.T,
                    origin="lower",
                    aspect="auto",
                    extent=(*x_range, *y_range),
                    clim=levels,
                )
                axes.figure.colorbar(image, label=label, pad=0.01)
            case Table(columns, rows):
                _draw_table(axes, columns, rows)
    axes.margins(x=0.04 if panel.square else 0.005)
    if panel.y_range:
        axes.set_ylim(*panel.y_range)
    if panel.square:
        axes.set_aspect("equal", adjustable="box" if axes.images else "datalim")
    _draw_legend(axes, panel)


def _draw_legend(axes: Axes, panel: Panel) -> None:
    drawn = sorted([*axes.lines, *axes.collections], key=axes.get_children().index)
    names = [layer.label for layer in panel.layers if isinstance(layer, Line | Points)]
    handles, labels = [*itertools.compress(drawn, names)], [*filter(None, names)]
    if len(labels) > 1:
        place = _legend_place(panel, labels)
        legend = axes.legend(handles, ["-"] * len(labels), frameon=False, borderpad=0, **place)
        # Given at first, a name that begins with an underscore would be left out.
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)


def _legend_place(panel: Panel, labels: Sequence[str]) -> dict[str, Any]:
    """Level with the title if there is room for both; else at the side."""
    if panel.square:
        return {"loc": "best"}
    if 1.1 * len(panel.title) + sum(len(label) + 10 for label in labels) < _LINE_CHARACTERS:
        return {"loc": "lower right", "bbox_to_anchor": (1, 0.98), "ncols": len(labels)}
    return {"loc": "upper left", "bbox_to_anchor": (1, 1), "ncols": math.ceil(len(labels) / 9)}
