import collections
import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Event,
    In,
    Inlet,
    Line,
    Number,
    Panel,
    Param,
    PlotSink,
    Points,
    Signal,
    Span,
    Vector,
    state,
    time_axis,
)

from ..maths.summaries import items_within
from .common import Shown, drawable, in_span
from .trace import Trace

MAX_MARKS = 100_000
_BUCKETS = 2**13  # several for each pixel of a figure


class TimePlot(PlotSink):
    """Signals against time, with events and the true events marked on the first.

    Each channel has a lane of its own, which it shares with the same channel of the other inputs.
    In the editor the whole signal is on the timeline, and `span` is what shows at first.

    >>> _ = TimePlot(path="tone.png")(np.sin(np.arange(200) / 10), rate=1000)
    """

    span: Shown = Span()
    limit: Annotated[float | None, Param("Show only values within ± this", gt=0)] = None
    labels: Annotated[tuple[str, ...], Param("Names of the inputs, for the legend")] = ()

    signals: dict[str, Signal] = state({})
    traces: dict[str, Trace] = state({})
    seen: collections.Counter[str] = state(collections.Counter())
    marks: dict[str, collections.deque[float]] = state({})

    def setup(self, x: Inlet, second: Inlet | None, third: Inlet | None) -> None:
        for inlet in drawable(x, second, third):
            inlet.free = True
            self.signals[inlet.name] = inlet.signal
        if all(_misses(self.span, signal) for signal in self.signals.values()):
            self.context.warn("its span lies outside the signal, so all of the signal is shown.")
            self.span = Span()

    def work(
        self,
        x: In[Vector[Number]],
        events: In[Event] | None,
        truth: In[Event] | None,
        second: In[Vector[Number]] | None,
        third: In[Vector[Number]] | None,
    ) -> None:
        if self.context.services.interactive:  # the editor records the wires, to zoom into them
            return
        for name, samples in ("x", x), ("second", second), ("third", third):
            if samples is not None:
                self._add(name, samples)
        for name, marked in ("events", events), ("truth", truth):
            if marked is not None:
                shown = marked["time"][in_span(marked["time"], self.span)].tolist()
                self.marks.setdefault(name, collections.deque(maxlen=MAX_MARKS)).extend(shown)

    def _shown(self, name: str) -> tuple[int, int]:
        return items_within(self.signals[name], self.span)

    def _add(self, name: str, samples: NDArray[Any]) -> None:
        first, stop = (max(index - self.seen[name], 0) for index in self._shown(name))
        self.seen[name] += len(samples)
        columns = (samples if self.signals[name].dtype.kind == "c" else samples.real)[first:stop]
        columns = np.ascontiguousarray(columns).view(samples.real.dtype)
        if name not in self.traces:
            self.traces[name] = Trace(_BUCKETS, columns.shape[1], columns.dtype)
        self.traces[name].extend(columns)

    def _lines(self, name: str, label: str) -> list[Line]:
        signal, (times, values) = self.signals[name], self.traces[name].outline()
        times += self._shown(name)[0]
        times *= signal.period
        times += signal.start
        lanes = max((each.channel_names for each in self.signals.values()), key=len)
        lanes = lanes[: len(signal.channel_names)] if len(lanes) > 1 else [""]
        parts = ("real", "imaginary") if signal.dtype.kind == "c" else ("",)
        names = [(f"{label} {part}".strip(), lane) for lane in lanes for part in parts]
        return [Line(times, column, *name) for column, name in zip(values.T, names, strict=True)]

    def panel(self) -> Panel:
        labels = dict(zip(self.signals, self.labels, strict=False))
        several = len(self.signals) > 1
        layers: list[Any] = [
            line for n in self.traces for line in self._lines(n, labels.get(n, n * several))
        ]
        signal, limit = self.signals["x"], self.limit or math.inf
        if (trace := self.traces.get("x")) and trace.count:
            for name, times in ((name, np.array(marks)) for name, marks in self.marks.items()):
                positions = (times - signal.start) / signal.period - self._shown("x")[0]
                if name == "events":
                    heights = trace.extreme_at(positions).clip(-0.92 * limit, 0.92 * limit)
                    layers.append(Points(times, heights, "detected", "ring"))
                else:
                    low, high = np.fmin.reduce(layers[0].y), np.fmax.reduce(layers[0].y)
                    floor = max(low - (high - low) / 12, -0.92 * limit)
                    layers.append(Points(times, np.full(len(times), floor), "true", "tick"))
        y_range = (-limit, limit) if self.limit else None
        return Panel(
            self.heading, layers, y_label=signal.unit, y_range=y_range, **time_axis(signal)
        )


def _misses(span: Span, signal: Signal) -> bool:
    first, stop = items_within(signal, span)
    return stop == 0 or 0 < (signal.length or 0) <= first
