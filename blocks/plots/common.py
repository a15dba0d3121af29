"""What plots have in common: names, units and decibels."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Inlet, Param, PlotSink, Signal, Span, state

from ..maths.summaries import Feed

MAX_LINES = 64
Shown = Annotated[Span, Param("Span of time to show", unit="s")]


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def in_span(times: NDArray[Any], span: Span) -> NDArray[np.bool_] | slice:
    """Return an index of the times that lie in a span. Without a span, it copies nothing."""
    return slice(None) if span == Span() else (times >= span.start) & (times < span.stop)


def frequency_label(signal: Signal) -> str:
    return with_unit("Frequency", "Hz" if signal.rate else "cycles/sample")


def decibels(power: NDArray[Any], depth: float) -> NDArray[Any]:
    """10 log₁₀, and no more than `depth` below the greatest, so that silence stays in view."""
    top = np.max(power, initial=0, where=np.isfinite(power)) or 1.0
    return np.asarray(10 * np.log10(np.maximum(power, top * 10 ** (-depth / 10), dtype=float)))


class Overlay(PlotSink):
    """A plot of several inputs, which need not agree in rate or length."""

    labels: Annotated[tuple[str, ...], Param("Names of the inputs, for the legend")] = ()
    span: Shown = Span()

    feeds: dict[str, Feed[Any]] = state({})

    def watch(self, inlet: Inlet, summary: Any, batch: int = 0, overlap: int = 0) -> None:
        inlet.free = True
        self.feeds[inlet.name] = Feed(inlet.signal, summary, self.span, batch, overlap)

    def take(self, *chunks: NDArray[Any] | None) -> None:
        given = (chunk for chunk in chunks if chunk is not None)
        for feed, chunk in zip(self.feeds.values(), given, strict=True):
            feed.extend(chunk)

    def label(self, port: str) -> str:
        given = dict(zip(self.feeds, self.labels, strict=False))
        return given.get(port, port * (len(self.feeds) > 1))

    def channel_labels(self, port: str) -> list[str]:
        signal = self.feeds[port].signal
        return [
            f"{self.label(port)} {name}".strip()
            for name in (signal.shape and signal.channel_names) or [""]
        ]

    @property
    def signal(self) -> Signal:
        """The first input's."""
        return next(iter(self.feeds.values())).signal


def drawable(*inlets: Inlet | None) -> list[Inlet]:
    """Those that are connected. Each channel will be a line."""
    for inlet in filter(None, inlets):
        if inlet.shape and inlet.shape[0] > MAX_LINES:
            raise BlockError(
                f"can draw {MAX_LINES} channels, and '{inlet.name}' has {inlet.shape[0]}. "
                "Pick some, or use an image plot."
            )
    return list(filter(None, inlets))
