"""Clouds of points."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    BlockError,
    Event,
    In,
    Inlet,
    Integer,
    Number,
    Panel,
    Param,
    PlotSink,
    Points,
    Real,
    Signal,
    Span,
    Vector,
    state,
    time_axis,
)

from ..maths.summaries import Feed, Latest, Thinned
from .common import Overlay, Shown, drawable, frequency_label, in_span, with_unit

Most = Annotated[int, Param("The most points to show", ge=1, le=2**20)]
Limit = Annotated[float | None, Param("Show only points within ± this", gt=0)]
_MAX_GROUPS = 64


def _within(x: NDArray[Any], y: NDArray[Any], limit: float | None, label: str) -> Points:
    shown = np.maximum(abs(x), abs(y)) < (limit or np.inf)
    return Points(x[shown], y[shown], label)


class ConstellationPlot(Overlay, examples=[{}, {"points": 10, "limit": 2}]):
    """The latest symbols in the complex plane.

    >>> _ = ConstellationPlot(path="symbols.png")(np.exp(0.5j * np.pi * np.arange(100)))
    """

    points: Most = 2000
    limit: Limit = None

    def setup(self, x: Inlet, second: Inlet | None, third: Inlet | None) -> None:
        for inlet in drawable(x, second, third):
            self.watch(inlet, Latest(self.points))

    def work(
        self,
        x: In[Vector[Number]],
        second: In[Vector[Number]] | None,
        third: In[Vector[Number]] | None,
    ) -> None:
        self.take(x, second, third)

    def panel(self) -> Panel:
        layers = [
            _within(symbols.real, symbols.imag, self.limit, label)
            for port, feed in self.feeds.items()
            for symbols, label in zip(
                feed.so_far().items.T, self.channel_labels(port), strict=False
            )
        ]
        labels = (with_unit(part, self.signal.unit) for part in ("In-phase", "Quadrature"))
        return Panel(self.heading, layers, next(labels), next(labels), square=True)


class ScatterPlot(PlotSink, examples=[{}, {"points": 100, "limit": 2}]):
    """The first two channels of `x` against each other, or `y` against `x`, coloured by `labels`.

    Of more samples than `points`, an even share is shown.

    >>> _ = ScatterPlot(path="points.png")(np.random.default_rng(0).normal(size=(500, 2)))
    """

    points: Most = 5000
    limit: Limit = None
    square: Annotated[bool, Param("Give both axes the same scale")] = True
    span: Shown = Span()

    feed: Feed[Thinned] = state()
    names: list[str] = state()

    def setup(self, x: Inlet, y: Inlet | None) -> None:
        self.names = [
            with_unit(_channel_name(inlet, channel), inlet.signal.unit)
            for inlet, channel in ((x, 0), (y, 0) if y else (x, 1))
        ]
        self.feed = Feed(x.signal, Thinned(self.points), self.span)

    def work(
        self, x: In[Vector[Real]], y: In[Vector[Real]] | None, labels: In[Vector[Integer]] | None
    ) -> None:
        groups = np.zeros(len(x)) if labels is None else labels[:, 0]
        self.feed.extend(np.column_stack([x[:, 0], x[:, 1] if y is None else y[:, 0], groups]))

    def panel(self) -> Panel:
        x, y, groups = self.feed.so_far().items.reshape(-1, 3).T
        found = np.unique(groups)
        layers = [_within(x, y, self.limit, "")]
        if 1 < len(found) <= _MAX_GROUPS:
            layers = [_within(x[groups == g], y[groups == g], self.limit, f"{g:g}") for g in found]
        return Panel(self.heading, layers, self.names[0], self.names[1], square=self.square)


def _channel_name(inlet: Inlet, channel: int) -> str:
    if channel >= inlet.shape[0]:
        raise BlockError("needs two channels at 'x', or a signal at 'y' too.")
    if not inlet.signal.shape:
        return inlet.name
    name = inlet.signal.channel_names[channel]
    return f"Channel {name}" if name.isdigit() else name


class Atom(Event):
    frequency: float
    amplitude: float


class AtomPlot(PlotSink, examples=[{}, {"points": 10}]):
    """Atoms in time and frequency, larger for a greater amplitude. The strongest are kept.

    An event is drawn at its `centre` if it has one, as the atoms of a pursuit do.

    >>> from corrflow.blocks import AtomSource
    >>> _ = AtomPlot(path="atoms.png")(AtomSource(length=4000)(rate=8000).atoms, rate=8000)
    """

    points: Most = 5000
    span: Shown = Span()

    signal: Signal = state()
    strongest: NDArray[Any] = state(np.empty((0, 3)))
    """Time, frequency and magnitude."""

    def setup(self, atoms: Inlet) -> None:
        self.signal = atoms.signal

    def work(self, atoms: In[Atom]) -> None:
        times = atoms["centre" if "centre" in (atoms.dtype.names or ()) else "time"]
        new = np.column_stack([times, atoms["frequency"], abs(atoms["amplitude"])])
        new = new[in_span(times, self.span)]
        self.strongest = np.concatenate([self.strongest, new.compress(np.isfinite(new[:, 1]), 0)])
        if len(self.strongest) > 2 * self.points:
            self.strongest = self._ranked()

    def _ranked(self) -> NDArray[Any]:
        return self.strongest[np.argsort(-self.strongest[:, 2], kind="stable")[: self.points]]

    def panel(self) -> Panel:
        times, frequencies, magnitudes = self._ranked().T
        sizes = np.sqrt(magnitudes / (magnitudes.max(initial=0) or 1))
        layers = [Points(times, frequencies, sizes=sizes)]
        return Panel(
            self.heading, layers, y_label=frequency_label(self.signal), **time_axis(self.signal)
        )
