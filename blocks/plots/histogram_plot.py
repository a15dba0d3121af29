from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import In, Inlet, Line, Number, Panel, Param, Vector

from ..maths.summaries import Thinned
from .common import Overlay, drawable, with_unit

_KEPT_NUMBERS = 2**19


class HistogramPlot(Overlay, examples=[{}, {"limit": 3, "log_density": True}]):
    """The probability density of the samples; of complex ones, that of their magnitude.

    Far outliers would squeeze all else into one bin, so the heading gives their share instead.
    Past half a million samples, an even share of them is counted.

    >>> noise = np.random.default_rng(0).standard_t(3, 10_000)
    >>> _ = HistogramPlot(log_density=True, path="tails.png")(noise)
    """

    bins: Annotated[
        int,
        Param("Number of bins; fewer are used if there are few samples or levels", ge=2, le=10_000),
    ] = 100
    limit: Annotated[float | None, Param("Show only values within ± this", gt=0)] = None
    log_density: Annotated[bool, Param("Use a logarithmic axis, which shows the tails")] = False

    def setup(self, x: Inlet, second: Inlet | None, third: Inlet | None) -> None:
        for inlet in drawable(x, second, third):
            self.watch(inlet, Thinned(_KEPT_NUMBERS // inlet.shape[0]))

    def work(
        self,
        x: In[Vector[Number]],
        second: In[Vector[Number]] | None,
        third: In[Vector[Number]] | None,
    ) -> None:
        self.take(x, second, third)

    def panel(self) -> Panel:
        series = [
            (
                label,
                np.sort((abs(column) if column.dtype.kind == "c" else column)[np.isfinite(column)]),
            )
            for port, feed in self.feeds.items()
            for column, label in zip(feed.so_far().items.T, self.channel_labels(port), strict=False)
        ]
        lines, hidden = [], 0.0
        if series := [(label, values) for label, values in series if len(values)]:
            ranges = np.array([self._range(values) for _, values in series])
            for label, values in series:
                edges = self._edges(values, ranges[:, 0].min(), ranges[:, 1].max())
                counts = np.diff(np.searchsorted(values, edges))
                hidden = max(hidden, 1 - counts.sum() / len(values))
                density = counts / len(values) / np.diff(edges)
                if self.log_density:
                    density[counts == 0] = np.nan
                lines.append(Line(np.repeat(edges, 2)[1:-1], np.repeat(density, 2), label))
        heading = self.heading + (f" ({100 * hidden:.2g}% lie outside)" if hidden else "")
        name = "Magnitude" if self.signal.dtype.kind == "c" else "Value"
        x_label = with_unit(name, self.signal.unit)
        return Panel(heading, lines, x_label, "Probability density", log_y=self.log_density)

    def _range(self, ranked: NDArray[Any]) -> tuple[float, float]:
        if self.limit:
            return -self.limit * bool(ranked[0] < 0), self.limit
        tail = len(ranked) // (1000 if self.log_density else 20)
        low, high = float(ranked[tail]), float(ranked[-1 - tail])
        margin = high - low or np.inf
        return max(low - margin, float(ranked[0])), min(high + margin, float(ranked[-1]))

    def _edges(self, ranked: NDArray[Any], low: float, high: float) -> NDArray[Any]:
        bins = min(self.bins, max(round(2 * len(ranked) ** 0.5), 2))
        width = (high - low) / bins or abs(low) / bins or 1.0
        # Bins that hold unequal numbers of a converter's levels would draw a comb.
        gaps = np.diff(ranked)
        step = float(np.min(gaps, initial=np.inf, where=gaps > 0))
        if width / 50 < step < np.inf and np.count_nonzero(gaps) < len(ranked) / 4:
            if step < 4 * width:
                width = step * max(round(width / step), 1)
            low = ranked[0] + step * np.floor((low - ranked[0]) / step) - min(step, width) / 2
        return np.asarray(low + width * np.arange((high - low) // width + 2))
