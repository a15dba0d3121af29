from typing import Annotated

import numpy as np

from corrflow.runtime import (
    Event,
    In,
    Inlet,
    Panel,
    Param,
    PlotSink,
    Points,
    Signal,
    Span,
    state,
    time_axis,
)

from ..common.events import require_field
from ..maths.summaries import Thinned
from .common import Shown, in_span, with_unit
from .point_plots import Most

_UNITS = {"db": "dB", "hz": "Hz", "ms": "ms", "ppm": "ppm"}  # as the last word of a field


class EventPlot(PlotSink, examples=[{"field": "start"}, {"field": "time", "points": 10}]):
    """One field of events against their time, such as the heart rate from beat to beat.

    Of more events than `points`, an even share is shown.

    >>> beats = np.rec.fromarrays([[0, 1], [0.8, 1.7], [75, 67]], names="start,time,per_minute")
    >>> _ = EventPlot(field="per_minute", path="heart-rate.png")(beats)
    """

    field: Annotated[str, Param("The field to show, such as per_minute or amplitude")]
    labels: Annotated[tuple[str, ...], Param("Names of the inputs, for the legend")] = ()
    points: Most = 20_000
    span: Shown = Span()

    kept: dict[str, Thinned] = state({})
    """For each input, rows of a time and a value."""
    signal: Signal = state()

    def setup(self, events: Inlet, second: Inlet | None, third: Inlet | None) -> None:
        self.signal = events.signal
        for inlet in filter(None, (events, second, third)):
            require_field(inlet, self.field, "field")
            self.kept[inlet.name] = Thinned(self.points)

    def work(self, events: In[Event], second: In[Event] | None, third: In[Event] | None) -> None:
        given = (chunk for chunk in (events, second, third) if chunk is not None)
        for kept, chunk in zip(self.kept.values(), given, strict=True):
            if len(shown := chunk[in_span(chunk["time"], self.span)]):
                kept.add(np.column_stack([shown["time"], shown[self.field]]))

    def panel(self) -> Panel:
        labels = dict(zip(self.kept, self.labels, strict=False))
        layers = []
        for port, kept in self.kept.items():
            times, values = kept.items.reshape(-1, 2).T
            layers.append(
                Points(times, values, labels.get(port, port if len(self.kept) > 1 else ""))
            )
        *words, last = self.field.split("_")
        unit = _UNITS.get(last, "") if words else ""
        y_label = with_unit(" ".join(words if unit else [*words, last]).capitalize(), unit)
        return Panel(self.heading, layers, y_label=y_label, **time_axis(self.signal))
