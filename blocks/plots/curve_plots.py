"""Functions of something other than time."""

from typing import Annotated, Any

import numpy as np

from corrflow.runtime import In, Inlet, Line, Panel, Param, PlotSink, Real, Vector, state

from ..common.curves import Stretch, axis_of
from ..maths.summaries import Feed, Latest, Thinned
from .common import Overlay, with_unit

_SURFACE_POINTS = 2**16


def _curves(length: int) -> dict[str, Any]:
    return {"x": np.sin(np.arange(length * 6.0)).reshape(length, 6)}


class CurvePlot(
    Overlay, Stretch, examples=[{}, {"low": 1, "normalize": True}], example_inputs=_curves
):
    """The latest vector of each input against its own axis, such as lag, frequency or value.

    >>> _ = CurvePlot(path="taper.png")([np.hanning(64)])
    """

    normalize: Annotated[bool, Param("Divide each curve by its greatest magnitude")] = False
    log_y: Annotated[bool, Param("Use a logarithmic axis for the values")] = False

    def setup(
        self, x: Inlet, second: Inlet | None, third: Inlet | None, fourth: Inlet | None
    ) -> None:
        for inlet in filter(None, (x, second, third, fourth)):
            self.within(inlet.signal)
            self.watch(inlet, Latest(1))

    def work(
        self,
        x: In[Vector[Real]],
        second: In[Vector[Real]] | None,
        third: In[Vector[Real]] | None,
        fourth: In[Vector[Real]] | None,
    ) -> None:
        self.take(x, second, third, fourth)

    def panel(self) -> Panel:
        lines = []
        for port, feed in self.feeds.items():
            places, shown = axis_of(feed.signal).values, self.within(feed.signal)
            for curve in feed.so_far().items:
                values = curve[shown]
                if self.normalize:
                    values = values / (abs(values).max(initial=0, where=np.isfinite(values)) or 1)
                if self.log_y:
                    values = np.where(values > 0, values, np.nan)
                lines.append(Line(np.asarray(places)[shown], values, self.label(port)))
        axis, unit = axis_of(self.signal), "" if self.normalize else self.signal.unit
        x_label = with_unit(axis.name[:1].upper() + axis.name[1:], axis.unit)
        return Panel(self.heading, lines, x_label, unit, log_y=self.log_y)


class ContourPlot(PlotSink, examples=[{"levels": [0]}], group="papers"):
    """Lines along which `height` is constant, over the points (x, y), which need not be a grid.

    Of more than 65,536 points, an even share is used.

    >>> x, y = np.random.default_rng(0).normal(size=(2, 500))
    >>> _ = ContourPlot(levels=[1, 2], path="circles.png")(np.hypot(x, y), x, y)
    """

    levels: Annotated[
        tuple[float, ...], Param("Heights at which contours are drawn; by default some round ones")
    ] = ()

    feed: Feed[Thinned] = state()

    def setup(self, height: Inlet) -> None:
        self.feed = Feed(height.signal, Thinned(_SURFACE_POINTS))

    def work(self, height: In[Vector[Real]], x: In[Vector[Real]], y: In[Vector[Real]]) -> None:
        self.feed.extend(np.column_stack([x[:, 0], y[:, 0], height[:, 0]]))

    def panel(self) -> Panel:
        points = self.feed.so_far().items.reshape(-1, 3).astype(float)
        points = points[np.isfinite(points).all(axis=1)]
        lines = []
        if len(points) and np.linalg.matrix_rank(points[:, :2] - points[:1, :2]) == 2:
            from matplotlib.figure import Figure  # it takes half a second to import

            (x, y, height), levels = points.T, sorted(set(self.levels)) or 6
            found = Figure().add_subplot().tricontour(x, y, height, levels=levels)
            for level, pieces in zip(found.levels, found.allsegs, strict=True):
                if any(map(len, pieces)):
                    x, y = np.vstack([np.vstack([p, [np.nan] * 2]) for p in pieces]).T
                    lines.append(Line(x, y, f"{level:g}"))
        return Panel(self.heading, lines, "x", "y", square=True)
