"""What plot sinks show, as data: lines, points, images and tables. Renderers draw only these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from numpy.typing import NDArray

from ..block.base import Block
from ..block.calendar import Calendar, as_text
from ..block.parameters import OutputPath, Param, Span
from ..block.signal import Signal

FIGURE_FORMATS = (".png", ".svg", ".pdf")
_NOMINAL_RATE = 2000


@dataclass(frozen=True)
class Line:
    """A curve through points, in their order. NaN leaves a gap."""

    x: NDArray[Any]
    y: NDArray[Any]
    label: str = ""
    lane: str = ""
    """Lines of different lanes are stacked, each lane with its own scale."""


@dataclass(frozen=True)
class Points:
    """Marks that are not joined."""

    x: NDArray[Any]
    y: NDArray[Any]
    label: str = ""
    marker: Literal["dot", "ring", "tick"] = "dot"
    sizes: NDArray[Any] | None = None
    """Each point's diameter, from 0 to 1; by default all are alike."""


@dataclass(frozen=True)
class Image:
    """A grid of values that are shown as colours."""

    values: NDArray[Any]
    """Indexed [x, y]."""
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    label: str = ""
    levels: tuple[float, float] | None = None
    """The values at the ends of the colour scale; by default the least and the greatest."""


@dataclass(frozen=True)
class Table:
    """Rows of text and numbers under headings."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    times: Sequence[float] = ()
    """Each row's time, if the rows are events. In the editor a click on one goes there."""


@dataclass(frozen=True)
class Panel:
    """One pair of axes, with the layers that are drawn in it."""

    title: str
    layers: Sequence[Line | Points | Image | Table]
    x_label: str = ""
    y_label: str = ""
    log_x: bool = False
    log_y: bool = False
    y_range: tuple[float, float] | None = None
    square: bool = False
    """Both axes have the same scale."""
    calendar: Calendar | None = None
    """With this, x is seconds on a source's clock, and is shown as dates."""


def time_axis(signal: Signal) -> dict[str, Any]:
    """The fields of a panel whose x is a signal's time: `Panel(title, layers, **time_axis(s))`."""
    if calendar := signal.calendar:
        return {"x_label": "Date (UTC)" if calendar.utc else "Date", "calendar": calendar}
    return {"x_label": "Time (s)" if signal.rate else "Sample"}


def event_table(signal: Signal, events: NDArray[Any]) -> Table:
    """Events with all their fields, and with dates in place of times where the source has them."""
    names, rows = list(signal.dtype.names or ()), [list(row) for row in events.tolist()]
    units = {"time": "s", "duration": "s", "frequency": "Hz"} if signal.rate else {}
    columns = [f"{name} ({units[name]})" if name in units else name for name in names]
    if signal.calendar:
        place = names.index("time")
        columns[place] = time_axis(signal)["x_label"].replace("Date", "date")
        for row, date in zip(rows, as_text(signal.calendar.dates(events["time"])), strict=True):
            row[place] = str(date)
    return Table(columns, [tuple(row) for row in rows], events["time"].tolist())


class PlotSink(Block, accepts_nan=True):
    """A sink that shows something. Those with the same `path` become the panels of one figure."""

    path: Annotated[OutputPath, Param("The figure's file", suffixes=FIGURE_FORMATS)] = Path(
        "figure.png"
    )
    title: Annotated[str, Param("The panel's heading; by default the block's name")] = ""

    @property
    def heading(self) -> str:
        return self.title or self.context.name

    def scrolls(self, signal: Signal, seconds: float) -> int:
        """How many of the latest items to show of an endless signal that is watched; else 0."""
        is_open = getattr(self, "span", Span()).stop == math.inf
        if not (self.context.services.interactive and signal.endless and is_open):
            return 0
        return math.ceil(seconds * (signal.rate or _NOMINAL_RATE * signal.pace))

    def panel(self) -> Panel:
        """The picture so far. It may be asked for at any time between calls of `work`."""
        raise NotImplementedError
