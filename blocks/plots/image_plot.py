from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    AnyShape,
    Axis,
    BlockError,
    Image,
    In,
    Inlet,
    Number,
    Panel,
    Param,
    PlotSink,
    Span,
    state,
    time_axis,
)

from ..maths.summaries import Feed, Latest, Means
from .common import Shown, decibels, with_unit

_PIXELS, _EVEN_STEPS = 2**20, 1024


def _examples(length: int) -> dict[str, Any]:
    return {"x": np.sin(np.arange(length * 6.0)).reshape(length, 6)}


class ImagePlot(PlotSink, examples=[{}, {"scale": "power_db"}], example_inputs=_examples):
    """Vectors against time, or the latest matrix with its rows going up, on the signal's axes.

    Complex values show their magnitude. Where vectors outnumber the columns, they are averaged.
    A picture keeps its proportions.

    >>> _ = ImagePlot(path="channels.png")(np.sin(np.outer(np.arange(200), np.arange(20)) / 200))
    """

    scale: Annotated[
        Literal["linear", "power_db", "amplitude_db"],
        Param("Whether the colours show the values as they are, or in decibels"),
    ] = "linear"
    dynamic_range: Annotated[
        float, Param("Range of the colour scale, when it is in decibels", unit="dB", gt=0, le=300)
    ] = 80.0
    span: Shown = Span()

    feed: Feed[Any] = state()

    def setup(self, x: Inlet) -> None:
        if len(x.shape) not in (1, 2):
            raise BlockError(f"takes vectors or matrices, but gets {x.signal}.", parameter="x")
        columns = min(max(_PIXELS // x.shape[0], 64), 2048) & ~1
        self.feed = Feed(x.signal, Means(columns) if len(x.shape) == 1 else Latest(1), self.span)

    def begin(self) -> None:
        kept, items = self.feed.summary, self.scrolls(self.feed.signal, seconds=5)
        if items and isinstance(kept, Means):
            kept.roll(max(items, 64), buckets=min(kept.buckets, 400))

    def work(self, x: In[AnyShape[Number]]) -> None:
        if self.scale == "amplitude_db":
            x = np.square(abs(x))
        self.feed.extend(abs(x) if x.dtype.kind == "c" else x)

    def panel(self) -> Panel:
        kept, signal, heading = self.feed.so_far(), self.feed.signal, self.heading
        unnamed = [Axis("channel")] if len(signal.shape) == 1 else [Axis("row"), Axis("column")]
        axes = signal.axes if len(signal.axes) == len(unnamed) else unnamed
        labels: dict[str, Any] = (
            {"x_label": _axis_label(axes[1])} if len(axes) > 1 else time_axis(signal)
        )
        labels["y_label"] = _axis_label(axes[0])
        if not kept.count:
            return Panel(heading, [], **labels)
        if isinstance(kept, Means):
            values = kept.values
            first = kept.forgotten - 0.5
            x_range = self.feed.time(first), self.feed.time(first + len(values) * kept.bucket)
        else:
            values, x_range = _evenly_spaced(kept.items[0].T, axes[1])
            when = self.feed.time(kept.count - 1)
            heading += f", at {when:.6g} s" if signal.rate and (kept.count > 1 or when) else ""
        rows, y_range = _evenly_spaced(values.T, axes[0])
        if self.scale == "linear":
            image = Image(rows.T, x_range, y_range, signal.unit)
        else:
            unit = f"dB re {signal.unit}" if signal.unit else "dB"
            image = Image(decibels(rows.T, self.dynamic_range), x_range, y_range, unit)
        return Panel(heading, [image], square=_is_picture(signal.shape, axes), **labels)


def _is_picture(shape: tuple[int, ...], axes: Sequence[Axis]) -> bool:
    """Whether both axes count pixels, and the shape is no strip that would shrink to a line."""
    in_pixels = all(axis.unit == "pixels" or not len(axis.values) for axis in axes)
    return len(shape) == 2 and in_pixels and max(shape) <= 4 * min(shape)


def _axis_label(axis: Axis) -> str:
    return with_unit(axis.name[:1].upper() + axis.name[1:], axis.unit)


def _evenly_spaced(values: NDArray[Any], axis: Axis) -> tuple[NDArray[Any], tuple[float, float]]:
    """Rows at even steps along an axis, each the nearest one, and the range that they cover."""
    places = np.asarray(axis.values)
    if len(places) != len(values) or places.dtype.kind not in "iuf":
        places = np.arange(len(values))
    order = np.argsort(places)
    places, steps = places[order], np.diff(places[order])
    if len(steps) and not np.allclose(steps, steps[0], rtol=1e-3, atol=0):
        even = np.linspace(places[0], places[-1], _EVEN_STEPS)
        order, places = order[np.searchsorted(places[:-1] + steps / 2, even)], even
    half = (places[1] - places[0]) / 2 if len(steps) else 0.5
    return values[order], (float(places[0] - half), float(places[-1] + half))
