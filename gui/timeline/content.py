"""What a track has in its lanes for the times in view, and its values under the cursor."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from PyQt6.QtCore import QObject, pyqtSignal
from PyQt6.QtGui import QColor

from corrflow.runtime.errors import CorrflowError
from corrflow.runtime.plotting.panels import Image, Line, Panel, Points

from .. import theme
from ..engine.clients import Checker
from ..engine.messages import Spectrogram, Track
from ..outline import Outline, cell_at, extent
from ..tape import Excerpt, Tape
from ..wording import number
from .view import Range, View

_MOST_SPECTROGRAM_VALUES = 2**26  # in view: about a second's work
_BEFORE = "before"


class Ink(NamedTuple):
    """A layer, or a value's text, with its colour."""

    content: Any
    colour: QColor
    label: str = ""
    earlier: bool = False
    """It belongs to the run before."""


def _colour(index: int) -> QColor:
    # The second and third colours are left to the marks of detections and true events.
    order = (0, 4, 5, 6, 2, 1)
    return QColor(theme.current().series[order[index % len(order)]])


def _colour_before(index: int, count: int) -> QColor:
    """A lone line of the earlier run has its own colour, and several have their twins'.

    They lie over the latest run's, which would hide them, and so are translucent.
    """
    return theme.faded(theme.current().series[3] if count == 1 else _colour(index), 0.55)


def _legend(inks: list[Ink]) -> list[Ink]:
    """The lines of the earlier run share one entry."""
    earlier = [ink._replace(label=_BEFORE) for ink in inks if ink.earlier]
    return [ink for ink in inks if ink.label and not ink.earlier] + earlier[:1]


class Content(QObject):
    """A track without signals. It has one lane, for its events."""

    arrived = pyqtSignal()
    """There is more to show than there was."""

    names: tuple[str, ...] = ("",)
    """One for each lane."""
    unit = ""
    remark = ""

    def layers(self, view: View) -> list[list[Ink]]:
        """Return each lane's layers, cut to the view. As in a figure, the last lies on top."""
        return [[]]

    def readout(self, time: float, value: float | None) -> list[list[Ink]]:
        """Return each lane's values at a time. `value` is the height that the mouse points at."""
        return [[]]

    def legend(self) -> list[Ink]:
        return []


class Signals(Content):
    """Recorded wires, with a lane for each channel. `hidden` has the labels of any to leave out."""

    def __init__(self, track: Track, before: Track | None, hidden: Collection[str]):
        super().__init__()
        self.series: list[tuple[Tape, list[Ink]]] = []
        """Each tape, with the colour and label of its real and perhaps its imaginary part."""
        for source in filter(None, (track, before)):
            count, index = sum(tape.parts for tape in source.tapes.values()), 0
            for label, tape in source.tapes.items():
                inks = []
                for part in ("real", "imaginary") if tape.parts == 2 else ("",):
                    colour = _colour(index) if source is track else _colour_before(index, count)
                    words = filter(None, (label, part, "" if source is track else _BEFORE))
                    inks.append(Ink(None, colour, " ".join(words), earlier=source is not track))
                    index += 1
                if label not in hidden:
                    self.series.append((tape, inks))
        widest = max((tape for tape, _ in self.series), key=lambda tape: tape.channels).signal
        self.names = tuple(widest.channel_names) if widest.shape else ("",)
        self.unit = self.series[0][0].signal.unit

    def _by_lane(self, contents: list[Any]) -> list[list[Ink]]:
        """Deal out what each tape gives for each of its columns."""
        lanes: list[list[Ink]] = [[] for _ in self.names]
        for (_, inks), columns in zip(self.series, contents, strict=True):
            for column, content in enumerate(columns):
                lane, part = divmod(column, len(inks))
                lanes[lane].append(inks[part]._replace(content=content))
        return lanes

    def layers(self, view: View) -> list[list[Ink]]:
        outlines = [tape.outline(view.left, view.right, view.columns) for tape, _ in self.series]
        lines = [[Line(times, column) for column in values.T] for times, values in outlines]
        return self._by_lane(lines)

    def readout(self, time: float, value: float | None) -> list[list[Ink]]:
        items = [tape.at(time) for tape, _ in self.series]
        return self._by_lane([[] if item is None else map(number, item) for item in items])

    def legend(self) -> list[Ink]:
        return _legend([ink._replace(content="━") for _, inks in self.series for ink in inks])


class Plotted(Content):
    """Any plot whose x is time."""

    def __init__(self, panel: Panel, before: Panel | None = None):
        super().__init__()
        self.names, self.panel = (panel.y_label,), panel
        self.inks = [
            Ink(_with_levels(layer), _colour(index), layer.label)
            for index, layer in enumerate(panel.layers)
            if isinstance(layer, Line | Points | Image)
        ]
        earlier = [a for a in (before.layers if before else ()) if isinstance(a, Line | Points)]
        for index, layer in enumerate(earlier):
            label = f"{layer.label} {_BEFORE}".strip()
            self.inks.append(Ink(layer, _colour_before(index, len(earlier)), label, earlier=True))
        self._outlines = {
            id(ink.content): Outline(ink.content.x, ink.content.y)
            for ink in self.inks
            if isinstance(ink.content, Line)
        }

    def layers(self, view: View) -> list[list[Ink]]:
        return [[ink._replace(content=self._cut(ink.content, view)) for ink in self.inks]]

    def _cut(self, layer: Any, view: View) -> Any:
        if isinstance(layer, Line):
            return Line(*self._outlines[id(layer)].within(view.left, view.right, view.columns))
        if isinstance(layer, Points):
            shown = view.among(layer.x)
            sizes = None if layer.sizes is None else layer.sizes[shown]
            return Points(layer.x[shown], layer.y[shown].astype(float), sizes=sizes)
        return layer

    def readout(self, time: float, value: float | None) -> list[list[Ink]]:
        found = []
        for ink in self.inks:
            if isinstance(layer := ink.content, Image):
                found += _cell(layer, time, value, self.panel.y_label)
            elif len(layer.x) and layer.x.min() <= time <= layer.x.max():
                found.append(ink._replace(content=number(layer.y[abs(layer.x - time).argmin()])))
        return [found]

    def legend(self) -> list[Ink]:
        glyphs = {Line: "━", Points: "●"}
        drawn = [ink for ink in self.inks if type(ink.content) in glyphs]
        return _legend([ink._replace(content=glyphs[type(ink.content)]) for ink in drawn])


def _with_levels(layer: Any) -> Any:
    if isinstance(layer, Image) and not layer.levels:
        return replace(layer, levels=extent(layer.values) or (0, 1))
    return layer


def _cell(image: Image, time: float, height: float | None, axis: str) -> list[Ink]:
    if height is None or (value := cell_at(image, time, height)) is None:
        return []
    text, unit = QColor(theme.current().text), axis.rpartition("(")[2].removesuffix(")")
    level = "dB" if "dB" in image.label else image.label
    return [Ink(number(height), text, unit), Ink(number(value, 4), text, level)]


class Spectral(Plotted):
    """A spectrogram, which is computed again for each view. Until then the last one shows."""

    def __init__(self, checker: Checker, topic: object):
        super().__init__(Panel("", []))
        self.checker, self.topic = checker, topic
        self.overview: list[Ink] = []
        self._asked: tuple[Range, int] | None = None

    def take(self, track: Track, tape: Tape, channels: tuple[int, ...], *, streaming: bool) -> None:
        """While a run streams, the plot's own picture shows if the track has one."""
        self.tape, self.channels = tape, channels
        self.settings, self.streaming = track.spectrogram or Spectrogram(), streaming
        unit = "Hz" if self.tape.signal.rate else "cycles/sample"
        self.panel = track.panel or Panel("", [], y_label=f"Frequency ({unit})")
        self.names, self.overview = (self.panel.y_label,), Plotted(self.panel).inks
        self.inks, self._asked = self.overview or self.inks, None

    def layers(self, view: View) -> list[list[Ink]]:
        wanted = (view.left, view.right), view.columns
        excerpt = Excerpt(self.tape, view.left, view.right, self.channels)
        first, stop = excerpt.indices
        too_long = (stop - first) * self.tape.channels > _MOST_SPECTROGRAM_VALUES
        self.remark = "Zoom in to see the spectrogram." if too_long and not self.overview else ""
        if too_long or (self.streaming and self.overview):
            self.inks, self._asked = self.overview, None
        elif wanted != self._asked:
            self._asked = wanted
            arguments = excerpt, self.settings, view.columns
            self.checker.ask(self.topic, "spectrogram", *arguments, then=self._accept)
        return [self.inks if self.inks is self.overview else [*self.overview, *self.inks]]

    def _accept(self, answer: Image | CorrflowError) -> None:
        if isinstance(answer, Image) and (self._asked or not (self.overview or self.remark)):
            some = answer.values[np.isfinite(answer.values)]
            top = float(some.max(initial=-np.inf))
            # Rare nulls would waste the colours.
            levels = (
                (min(float(np.quantile(some[::7], 0.02)), top - 20), top) if len(some) else (0, 1)
            )
            self.inks = [Ink(replace(answer, levels=levels), _colour(0))]
            self.arrived.emit()
