"""Power against frequency, and against time and frequency."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    BlockError,
    Image,
    In,
    Inlet,
    Line,
    Number,
    Panel,
    Param,
    PlotSink,
    Signal,
    Span,
    Vector,
    state,
    time_axis,
)

from ..common.periodograms import (
    RemoveMean,
    Taper,
    Window,
    densities,
    frames_of,
    frequencies,
    taper,
)
from ..maths.summaries import Feed, Means
from .common import Overlay, Shown, decibels, drawable, frequency_label

Highest = Annotated[float | None, Param("The highest frequency to show", unit="Hz", gt=0)]
_BATCH_SAMPLES, _PIXELS = 2**15, 2**20


class _Total:
    """The mean of each channel's spectra, without those of frames that have a gap."""

    def __init__(self) -> None:
        self.count = 0
        self.sums: Any = 0.0
        self.whole: Any = 0
        self.memory = 0
        """If not 0, the frames after which a spectrum counts for 1/e."""

    def add(self, items: NDArray[Any]) -> None:
        whole = np.isfinite(items[..., :1])
        if self.memory:
            fading = np.exp(np.arange(-len(items), 1) / self.memory)[:, None, None]
            self.sums = fading[0] * self.sums + np.where(whole, fading[1:] * items, 0).sum(axis=0)
            self.whole = fading[0] * self.whole + (fading[1:] * whole).sum(axis=0)
            self.count += len(items)
            return
        self.sums = self.sums + (items if whole.all() else np.where(whole, items, 0)).sum(0).astype(
            float
        )
        self.whole, self.count = self.whole + whole.sum(axis=0), self.count + len(items)

    @property
    def values(self) -> Any:
        return self.sums / np.where(self.whole, self.whole, np.nan)


class _Periodograms:
    """Those of overlapping frames, handed on to be averaged."""

    def __init__(
        self, signal: Signal, window: Window, length: int, hop: int, means: Any, remove_mean: bool
    ):
        self.window, self.length, self.hop, self.remove_mean = window, length, hop, remove_mean
        self.rate, self.two_sided = 1 / signal.period, signal.dtype.kind == "c"
        self.taper, self.means = taper(window, length), means
        self.framing = max(_BATCH_SAMPLES // hop, 1) * hop, length - hop

    @np.errstate(invalid="ignore", over="ignore")
    def add(self, items: NDArray[Any]) -> None:
        if len(items) < self.length and not self.means.count:  # one short frame is all there is
            self.length = self.hop = len(items)
            self.taper = taper(self.window, self.length)
        if len(items) >= self.length:
            frames = frames_of(items, self.length, self.hop)
            self.means.add(densities(frames, self.taper, self.length, self.rate, self.remove_mean))

    def band(self, highest: float | None) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The frequencies to show, and which bins they are."""
        bins = frequencies(self.length, self.rate, self.two_sided)
        shown = abs(bins) <= (highest or np.inf)
        return bins[shown], shown


def _density_label(signal: Signal) -> str:
    unit = f"({signal.unit})" if set(signal.unit) & set("/·²") else signal.unit
    per = "/Hz" if signal.rate else ""
    return f"Power density (dB re {unit}²{per})" if unit else f"Power density (dB{per})"


class SpectrumPlot(Overlay, examples=[{}, {"length": 64, "fmax": 900, "span": "0.1..0.3"}]):
    """Power spectral density by Welch's method, over frames that overlap by half.

    Frames that hold NaN are left out.

    >>> _ = SpectrumPlot(path="tone.png")(np.sin(np.arange(8000.0)), rate=8000)
    """

    length: Annotated[
        int,
        Param(
            "Length of each frame; longer resolves finer frequencies",
            unit="samples",
            ge=4,
            le=2**22,
        ),
    ] = 1024
    window: Taper = "hann"
    fmax: Highest = None
    remove_mean: RemoveMean = False
    log_frequency: Annotated[bool, Param("Use a logarithmic frequency axis")] = False
    dynamic_range: Annotated[
        float,
        Param("How far below its highest point the spectrum is shown", unit="dB", gt=0, le=300),
    ] = 200.0

    def setup(self, x: Inlet, second: Inlet | None, third: Inlet | None) -> None:
        for inlet in drawable(x, second, third):
            if self.log_frequency and inlet.signal.dtype.kind == "c":
                raise BlockError("would hide negative frequencies.", parameter="log_frequency")
            hop = self.length - self.length // 2
            frames = _Periodograms(
                inlet.signal, self.window, self.length, hop, _Total(), self.remove_mean
            )
            self.watch(inlet, frames, *frames.framing)

    def begin(self) -> None:
        for feed in self.feeds.values():
            if items := self.scrolls(feed.signal, seconds=0.25):
                feed.summary.means.memory = max(items // feed.summary.hop, 4)

    def work(
        self,
        x: In[Vector[Number]],
        second: In[Vector[Number]] | None,
        third: In[Vector[Number]] | None,
    ) -> None:
        self.take(x, second, third)

    def panel(self) -> Panel:
        lines = []
        for port, feed in self.feeds.items():
            if (frames := feed.so_far()).means.count:
                bins, shown = frames.band(self.fmax)
                levels = decibels(frames.means.values, self.dynamic_range)
                first = int(self.log_frequency)
                lines += [
                    Line(bins[first:], level[shown][first:], label)
                    for level, label in zip(levels, self.channel_labels(port), strict=True)
                ]
        labels = frequency_label(self.signal), _density_label(self.signal)
        return Panel(self.heading, lines, *labels, log_x=self.log_frequency)


class SpectrogramPlot(PlotSink, examples=[{}, {"length": 64, "fmax": 900, "span": "0.1..0.3"}]):
    """Power spectral density against time and frequency. Channels are averaged.

    >>> _ = SpectrogramPlot(path="chirp.png")(np.sin(np.arange(16_000) ** 2 / 12_000), rate=8000)
    """

    length: Annotated[
        int,
        Param(
            "Length of each frame; longer resolves finer frequencies, and shorter finer times",
            unit="samples",
            ge=4,
            le=2**16,
        ),
    ] = 512
    overlap: Annotated[
        float, Param("Share of each frame that the next one overlaps", ge=0, le=0.99)
    ] = 0.5
    window: Taper = "hann"
    fmax: Highest = None
    dynamic_range: Annotated[
        float, Param("Greatest range of the colour scale", unit="dB", gt=0, le=300)
    ] = 80.0
    span: Shown = Span()

    feed: Feed[_Periodograms] = state()

    def setup(self, x: Inlet) -> None:
        drawable(x)
        hop = max(round(self.length * (1 - self.overlap)), 1)
        columns = min(max(_PIXELS // self.length // x.shape[0], 256), 2048) & ~1
        frames = _Periodograms(x.signal, self.window, self.length, hop, Means(columns), False)
        self.feed = Feed(x.signal, frames, self.span, *frames.framing)

    def begin(self) -> None:
        frames = self.feed.summary
        if items := self.scrolls(self.feed.signal, seconds=5):
            frames.means.roll(max(items // frames.hop, 64), buckets=min(frames.means.buckets, 400))

    def work(self, x: In[Vector[Number]]) -> None:
        self.feed.extend(x)

    def panel(self) -> Panel:
        frames, signal, layers = self.feed.so_far(), self.feed.signal, []
        if frames.means.count:
            bins, shown = frames.band(self.fmax)
            levels = decibels(frames.means.values.mean(axis=1)[:, shown], self.dynamic_range)
            if len(some := levels[np.isfinite(levels)][::7]):  # rare nulls would waste the colours
                levels = np.maximum(levels, min(np.quantile(some, 0.02), some.max() - 20))
            first = (frames.length - frames.hop) / 2
            last = first + len(levels) * frames.means.bucket * frames.hop
            half_bin = frames.rate / frames.length / 2
            gone = frames.means.forgotten * frames.hop
            times = self.feed.time(gone + first), self.feed.time(gone + last)
            band = bins[0] - half_bin, bins[-1] + half_bin
            layers.append(Image(levels, times, band, _density_label(signal)))
        return Panel(self.heading, layers, y_label=frequency_label(signal), **time_axis(signal))
