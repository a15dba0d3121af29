from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    In,
    Inlet,
    Line,
    Panel,
    Param,
    PlotSink,
    Real,
    Signal,
    Span,
    state,
    time_axis,
)

from ..maths.summaries import items_within

_PAST_PER_STEP, _LEAST_PAST = 7, 150  # enough past to judge by, yet the forecast stays legible


class ForecastPlot(PlotSink):
    """A series with its forecast after it, and the outline of the forecast's interval.

    >>> _ = ForecastPlot(path="forecast.png")([1, 2, 3, 4], [5, 6])
    """

    span: Annotated[
        Span, Param("Span of the past to show; by default seven times the forecast's", unit="s")
    ] = Span()

    signal: Signal = state()
    layers: list[Line] = state([])

    def setup(self, past: Inlet, forecast: Inlet, lower: Inlet | None, upper: Inlet | None) -> None:
        self.signal = past.signal
        for inlet in filter(None, (past, forecast, lower, upper)):
            inlet.whole = True

    def work(
        self, past: In[Real], forecast: In[Real], lower: In[Real] | None, upper: In[Real] | None
    ) -> None:
        first, stop = items_within(self.signal, self.span)
        if self.span == Span() or not len(past[first:stop]):
            shown = max(_PAST_PER_STEP * len(forecast), _LEAST_PAST)
            first, stop = max(len(past) - shown, 0), len(past)
        self.layers = [
            self._line(first, past[first:stop], "Past"),
            self._line(len(past), forecast, "Forecast"),
        ]
        if bounds := [self._line(len(past), b, "") for b in (lower, upper) if b is not None]:
            # One closed curve: out along one bound and back along the other.
            out, back = bounds[0], bounds[-1]
            times, values = (
                np.r_[out.x, back.x[::-1], out.x[:1]],
                np.r_[out.y, back.y[::-1], out.y[:1]],
            )
            self.layers.append(Line(times, values, "Interval"))

    def _line(self, first: int, values: NDArray[Any], label: str) -> Line:
        times = self.signal.start + (first + np.arange(len(values))) * self.signal.period
        known = np.isfinite(values)  # a line with gaps would hide the samples that stand alone
        return Line(times[known], values[known], label)

    def panel(self) -> Panel:
        return Panel(self.heading, self.layers, y_label=self.signal.unit, **time_axis(self.signal))
