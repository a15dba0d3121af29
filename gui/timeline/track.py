"""One track of the timeline: its heading with its buttons, above its lanes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QHBoxLayout, QMenu, QVBoxLayout, QWidget

from corrflow.runtime.plotting.panels import FIGURE_FORMATS, Line, Panel, Points

from .. import theme
from ..engine.messages import EventList, Track
from ..plots.export import FORMATS, export
from ..results import Results
from ..tape import Excerpt, Tape
from ..widgets import (
    PIN_HINT,
    Elided,
    add_check,
    choose_export,
    label,
    legend_entry,
    menu_button,
    packed,
    place_legend,
    reporting_errors,
    sure,
    tip,
    tool,
)
from .content import Content, Ink, Plotted, Signals, Spectral
from .lanes import Lanes
from .painting import GLYPHS, colour_of
from .review import Reviews, Status
from .view import View

SIGNAL_FORMATS = ".wav", ".sigmf-meta", ".csv", ".flac", ".npy", ".mat"
_HEADING, _LANE, _ONLY_LANE, _EVENT_LANE = 20, 14, 48, 16  # the least heights


class TrackView(QWidget):
    listened = pyqtSignal(object)
    """The user wants to hear this tape."""

    def __init__(self, key: str, track: Track, view: View, results: Results, reviews: Reviews):
        super().__init__()
        self.key, self.track, self.view, self.results = key, track, view, results
        self.before: Track | None = None
        self.hidden: set[str] = set()
        """The labels of the signals that the user has hidden."""
        self.lanes = Lanes(key, view, reviews)
        self.title, self.legend = Elided("heading"), label(role="hint", wrap=False)
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.channels = QMenu(self)
        self.channels.aboutToShow.connect(self._list_channels)
        self.buttons = {
            "channels": menu_button("channels", "Choose the signals and channels", self.channels),
            "spectrogram": tool("spectrogram", "Show as a spectrogram", self._refresh),
            "listen": tool("listen", "Listen to this", lambda: self.listened.emit(self.tape)),
            "export": tool("export", "Export the span, or what is in view", self.export),
            "pin": tool("pin", PIN_HINT, self._pin),
            "close": tool("close", "Close", lambda: results.forget(sure(self.track.probe))),
        }
        for name, button in self.buttons.items():
            button.setCheckable(name in ("spectrogram", "pin"))
            button.setFixedSize(_HEADING + 2, _HEADING)
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        heading = packed(QHBoxLayout(), self.title, self.legend, *self.buttons.values(), spacing=0)
        heading.setContentsMargins(8, 0, 2, 0)
        heading.setStretch(0, 1)
        self.legend.setContentsMargins(2, 0, 6, 0)
        self.heading = heading
        self.column = packed(QVBoxLayout(self), heading, self.lanes, spacing=0)
        self.column.setStretch(1, 1)
        self.lanes.rearranged.connect(self._refresh)
        reviews.changed.connect(self._write_legend)

    @property
    def tape(self) -> Tape | None:
        """The first signal that is not hidden: the one that is measured, exported and played."""
        return next((t for name, t in self.track.tapes.items() if name not in self.hidden), None)

    @property
    def weight(self) -> int:
        """Its share of the timeline's height."""
        return max(len(self.lanes.shown), 4) if self.tape else 3 if self.track.panel else 0

    def take(self, track: Track, before: Track | None, lists: Mapping[str, EventList]) -> None:
        truth = lists.get(track.truth)
        self.lanes.truth = truth.records["time"] if truth else np.empty(0)
        if track is not self.track or before is not self.before or not self.title.text():
            self.track, self.before = track, before
            self.hidden = self.hidden if track.tapes.keys() - self.hidden else set()
            self._refresh()

    def restyle(self) -> None:
        self._refresh()

    def _content(self) -> Content:
        track, before, tape = self.track, self.before, self.tape
        if tape and (track.spectrogram or self.buttons["spectrogram"].isChecked()):
            checker, old = self.results.document.library.checker, self.lanes.content
            content = old if isinstance(old, Spectral) else Spectral(checker, topic=id(self))
            streaming = self.results.frame.streaming
            content.take(track, tape, self._channels(tape), streaming=streaming)
            return content
        if tape:
            return Signals(track, before, self.hidden)
        return Plotted(track.panel, before.panel if before else None) if track.panel else Content()

    def _channels(self, tape: Tape) -> tuple[int, ...]:
        """Those that are not hidden."""
        return tuple(c for c in range(tape.channels) if c not in self.lanes.hidden) or (0,)

    def _refresh(self) -> None:
        track, tape, lanes = self.track, self.tape, self.lanes
        channels = tape.channels if tape else 0
        if channels != lanes.channels:
            lanes.channels, lanes.hidden = channels, set()
        content, old = self._content(), lanes.content
        if type(content) is not type(old):
            lanes.chosen_scales.clear()
        if content is not old:
            content.arrived.connect(lanes.redraw)
        lanes.content, lanes.events = content, track.events
        limit = (-track.limit, track.limit) if track.limit else None
        lanes.limits = track.panel.y_range if track.panel else limit
        lanes.redraw()
        if track.title != self.title.text():
            self.title.setText(track.title)
            self.title.setToolTip(tip(track.title))
        count = len(lanes.shown)
        lanes.setMinimumHeight(max(count * _LANE, _ONLY_LANE) if self.weight else _EVENT_LANE)
        offered = {
            "channels": tape and (tape.channels > 1 or len(track.tapes) > 1),
            "spectrogram": tape and not track.spectrogram,
            "listen": tape and tape.signal.rate,
            "export": tape or track.panel,
        }
        for name, button in self.buttons.items():
            button.setVisible(bool(offered.get(name, track.probe)))
        self.buttons["pin"].setChecked(track.probe in self.results.pinned)
        self._write_legend()

    def _write_legend(self) -> None:
        lanes, colours = self.lanes, theme.current()
        entries = lanes.content.legend()
        for status in map(Status, np.unique(lanes.review.status) if lanes.review else ()):
            if status != Status.DETECTED or self.tape:  # a track of events alone is their legend
                entries.append(Ink(GLYPHS[status], colour_of(status), status.text))
        if self.track.truth:
            entries.append(Ink("|", QColor(colours.series[2]), "true"))
        if hidden := len(lanes.hidden) + len(self.hidden):
            entries.append(Ink("", QColor(colours.muted), f"{hidden} hidden"))
        parts = [legend_entry(ink.content, ink.colour, ink.label) for ink in entries]
        if (text := " &nbsp;".join(parts)) != self.legend.text():
            self.legend.setText(text)
            self._place_legend()

    def resizeEvent(self, event: Any) -> None:
        self._place_legend()

    def _place_legend(self) -> None:
        buttons = sum(b.width() for b in self.buttons.values() if not b.isHidden())
        room = self.width() - buttons - self.title.sizeHint().width() - 12
        place_legend(self.legend, room, self.heading, self.column)

    def _list_channels(self) -> None:
        lanes, menu, tape = self.lanes, self.channels, sure(self.tape)
        menu.clear()
        for name in self.track.tapes if len(self.track.tapes) > 1 else ():
            add_check(menu, name, name not in self.hidden, partial(self._toggle_signal, name))
        if tape.channels > 1:
            menu.addSeparator()
            menu.addAction("Show all channels", lambda: lanes.hide_lanes(set()))
            for channel, name in enumerate(tape.signal.channel_names):
                toggle = partial(lanes.hide_lanes, lanes.hidden ^ {channel})
                add_check(menu, name, channel not in lanes.hidden, toggle)

    def _toggle_signal(self, name: str) -> None:
        if self.track.tapes.keys() - (hidden := self.hidden ^ {name}):
            self.hidden = hidden
            self.lanes.rearranged.emit()

    def _pin(self) -> None:
        self.results.pin(sure(self.track.probe), self.buttons["pin"].isChecked())

    def excerpt(self) -> Excerpt:
        """Return the channels in view, over the span or else the times in view."""
        view, tape = self.view, sure(self.tape)
        return Excerpt(tape, *(view.span or (view.left, view.right)), self._channels(tape))

    def export(self) -> None:
        """Save the samples through a file sink, or a picture of the lanes."""
        library, view = self.results.document.library, self.view
        formats = (*SIGNAL_FORMATS, *FIGURE_FORMATS) if self.tape else FORMATS
        with reporting_errors(self):
            if not (path := choose_export(self, library.out / "excerpt", formats)):
                return
            if self.tape and path.suffix.lower() not in FIGURE_FORMATS:
                files: list[Path] = library.checker.answer("export", self.excerpt(), path)
            else:
                export(self._panel(), path, *(view.span or (view.left, view.right)))
                files = [path]
            self.results.document.alerted.emit(f"Wrote {', '.join(map(str, files))}")

    def _panel(self) -> Panel:
        """Return the track as a figure would draw it."""
        lanes, view, track = self.lanes, self.view, self.track
        content, axis = lanes.content, view.clock
        if isinstance(content, Plotted):
            layers: list[Any] = [ink.content for ink in content.inks]
            return replace(content.panel, layers=layers, x_label=axis.label, calendar=axis.calendar)
        part = View()
        part.left, part.right = view.span or (view.left, view.right)
        part.pixels = 2000  # finer than the figure
        drawn = content.layers(part)
        layers = [
            Line(ink.content.x, ink.content.y, ink.label, content.names[lane])
            for lane in lanes.shown
            for ink in drawn[lane]
        ]
        if lanes.review and len(layers[0].x):
            times = lanes.review.corrected()["time"]
            layers.append(
                Points(times, np.interp(times, layers[0].x, layers[0].y), "events", "ring")
            )
        return Panel(track.title, layers, axis.label, content.unit, calendar=axis.calendar)
