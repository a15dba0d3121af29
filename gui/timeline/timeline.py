"""The tracks of a document under one axis, with an overview of the whole."""

import math
from typing import Any

import numpy as np
from PyQt6.QtCore import QEvent, Qt
from PyQt6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QLineEdit,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from corrflow.runtime.errors import InputError
from corrflow.runtime.plotting.panels import Image, Line, Points

from ..engine.messages import Clock, Track
from ..outline import extent
from ..results import Results
from ..tape import Tape
from ..times import typed_time
from ..widgets import Choice, packed, scrolling, sure, tool
from .listening import Listening
from .review import Reviews
from .strip import Overview, TimeAxis
from .track import TrackView
from .view import GUTTER, Range, View

_EVENTS = "(events)"
"""The key of the track for a list under review that no other track shows."""
_MARGIN = 6
_EVENTS_AROUND = 8  # usual distances between events, which a view of one of them is wide at most
_SAMPLES_AROUND = 200, 20_000  # the least and the most samples of that view
_PLACE_SAMPLES = 5000  # the most in view after going to a time, so that single ones can be made out


class Timeline(QFrame):
    def __init__(self, results: Results, reviews: Reviews):
        super().__init__()
        self.setObjectName("card")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.results, self.reviews, self.view = results, reviews, View()
        self.tracks: dict[str, TrackView] = {}
        self._clocks: list[Clock] = []
        self._arrangement: object = None
        self._seen: set[str] = set()
        self.sheet, self.area = QWidget(), QScrollArea()
        self.sheet.setObjectName("sheet")
        self.column = packed(QVBoxLayout(self.sheet), spacing=0)
        scrolling(self.area, self.sheet)
        self.area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        sure(self.area.viewport()).installEventFilter(self)
        self.axis, self.overview = TimeAxis(self.view), Overview(self.view, reviews)
        packed(QVBoxLayout(self), self.area, self.axis, self.overview, margin=3, spacing=0)
        self.setMinimumSize(GUTTER + 120, 110)
        self.listening = Listening(self.view, results, self._heard_channels)
        self.bar = self._tool_bar()
        results.changed.connect(self._take)
        reviews.listed.connect(self._arrange)
        reviews.picked.connect(self._go_to_event)

    def _tool_bar(self) -> QWidget:
        """Return the row of buttons, which the owner places."""
        self.go = QLineEdit()
        self.go.setPlaceholderText("Go to (G)")
        self.go.setToolTip("A time such as 90, 250 ms or 1:30.5, or a range such as 10..12")
        self.go.setMinimumWidth(70)
        self.go.setMaximumWidth(150)
        self.go.returnPressed.connect(self._go_to_typed)
        self.clocks = Choice()
        self.clocks.setToolTip("These tracks have different clocks, and so cannot share an axis")
        self.clocks.activated.connect(lambda index: self._use_clock(self._clocks[index]))
        self.span = tool("span", "Mark a span by dragging (or hold Shift)", self._arm)
        self.span.setCheckable(True)
        self.view.marked.connect(lambda: self.span.setChecked(self.view.spanning))
        self.all = tool("fit", "Show all (Home, or double-click)", self.view.show_all)
        for button in self.span, self.all:
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        bar = QWidget()
        packed(QHBoxLayout(bar), self.go, self.all, self.span, self.clocks, self.listening)
        return bar

    def _arm(self) -> None:
        self.view.spanning = self.span.isChecked()

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.view.pixels = max(watched.width() - GUTTER - _MARGIN, 20)
            self.view.moved.emit()
        return False

    @property
    def chosen(self) -> TrackView | None:
        """The track that was last clicked, if it has a signal; or else the first that has."""
        tracks = [self.tracks.get(self.view.lane[0]), *self.tracks.values()]
        return next((track for track in tracks if track and track.tape), None)

    def chosen_channel(self, track: TrackView) -> int:
        key, lane = self.view.lane
        channels = track.excerpt().channels
        return lane if key == track.key and lane in channels else channels[0]

    def _heard_channels(self, tape: Tape) -> tuple[int, ...]:
        """One or two channels in view are heard together. Of more, the chosen one is."""
        tracks = [self.chosen, *self.tracks.values()]
        alike = [t for t in tracks if t and t.tape and t.tape.channels == tape.channels]
        if not alike:
            return tuple(range(min(tape.channels, 2)))
        channels = alike[0].excerpt().channels
        return channels if len(channels) * tape.parts <= 2 else (self.chosen_channel(alike[0]),)

    def restyle(self) -> None:
        for track in self.tracks.values():
            track.restyle()

    def _take(self) -> None:
        frame = self.results.frame
        shown = [track.events for track in frame.tracks.values()]
        self.reviews.take(frame.events, shown, whole=not frame.streaming)
        fresh = [t for key, t in frame.tracks.items() if t.probe and key not in self._seen]
        self._seen = set(frame.tracks)
        if fresh and fresh[-1].events in self.reviews.lists:
            self.reviews.open(fresh[-1].events)
        self._use_clock(fresh[-1].clock if fresh else self.view.clock)

    def _use_clock(self, clock: Clock) -> None:
        if clock != self.view.clock:
            view = self.view
            view.clock, view.taken, view.playhead = clock, False, None
            view.mark(None)
        self._arrange()

    def _wanted(self) -> dict[str, Track]:
        tracks, reviews = dict(self.results.frame.tracks), self.reviews
        if (review := reviews.active) and all(t.events != reviews.name for t in tracks.values()):
            tracks[_EVENTS] = Track(reviews.name, review.source.clock, events=reviews.name)
        self._clocks = list(dict.fromkeys(track.clock for track in tracks.values()))
        if self._clocks and self.view.clock not in self._clocks:
            self.view.clock, self.view.taken = self._clocks[0], False
        # Probes and events come first, where they are seen without scrolling.
        order = sorted(tracks, key=lambda key: (key != _EVENTS, not tracks[key].probe))
        return {key: tracks[key] for key in order if tracks[key].clock == self.view.clock}

    def _arrange(self) -> None:
        results, wanted, old = self.results, self._wanted(), self.tracks
        for key in old.keys() - wanted.keys():
            old[key].hide()
            old[key].deleteLater()
        self.tracks = {key: old.get(key) or self._new_track(key, t) for key, t in wanted.items()}
        for key, track in wanted.items():
            self.tracks[key].take(track, results.underlay.tracks.get(key), results.frame.events)
        self._lay_out()
        layers = [layer for t in wanted.values() if t.panel for layer in t.panel.layers]
        sources: list[Tape | Line | Points] = [t.tape for t in self.tracks.values() if t.tape]
        sources += [layer for layer in layers if isinstance(layer, Line | Points)]
        self.overview.take(sources[0] if sources else None)
        self._fit_view(list(wanted.values()))
        self.listening.take()

    def _new_track(self, key: str, track: Track) -> TrackView:
        view = TrackView(key, track, self.view, self.results, self.reviews)
        view.setParent(self.sheet)
        view.listened.connect(self.listening.listen_to)
        view.lanes.rearranged.connect(self._lay_out)
        view.lanes.rearranged.connect(self.view.marked)
        return view

    def _lay_out(self) -> None:
        arrangement = [(view, view.weight) for view in self.tracks.values()], self._clocks
        if arrangement != self._arrangement:
            self._arrangement = arrangement
            while self.column.count():
                self.column.takeAt(0)
            for view in self.tracks.values():
                self.column.addWidget(view, view.weight)
                view.show()
            self.clocks.clear()
            for clock in self._clocks:
                since = f" from {clock.calendar.epoch}" if clock.calendar else ""
                self.clocks.addItem(clock.label + since)
            self.clocks.setVisible(len(self._clocks) > 1)
        if self._clocks:
            self.clocks.setCurrentIndex(self._clocks.index(self.view.clock))

    def _fit_view(self, tracks: list[Track]) -> None:
        tapes = [tape for track in tracks for tape in track.tapes.values()]
        ranges: list[Range | None] = [tape.extent for tape in tapes]
        periods = [tape.signal.period for tape in tapes]
        for layer in (a for t in tracks if t.panel and not t.tapes for a in t.panel.layers):
            if isinstance(layer, Image):
                ranges.append(layer.x_range)
            elif isinstance(layer, Line | Points) and not self._scrolls(tapes):
                ranges.append(extent(layer.x))
        for review in filter(None, (self.reviews.lists.get(track.events) for track in tracks)):
            periods.append(review.source.signal.period)
            if not tapes:
                ranges += review.source.signal.searched, extent(review.times)
        ends = [end for each in ranges if each for end in each if math.isfinite(end)] or [0, 1]
        period = min(periods, default=(max(ends) - min(ends)) / 1e6 or 1)
        spans = (track.span for track in tracks if any(map(math.isfinite, track.span)))
        self.view.fit((min(ends), max(ends)), period, next(spans, (-math.inf, math.inf)))

    @staticmethod
    def _scrolls(tapes: list[Tape]) -> bool:
        """Whether the timeline is a window on an endless signal."""
        return any(isinstance(tape.store, np.ndarray) for tape in tapes)

    def _go_to_event(self, go: bool) -> None:
        review, time = self.reviews.active, self.reviews.time
        if go and review and time is not None:
            self._use_clock(review.source.clock)
            gaps = np.diff(np.sort(review.times))
            width = _EVENTS_AROUND * float(np.median(gaps)) if len(gaps) else math.inf
            least, most = (samples * self.view.period for samples in _SAMPLES_AROUND)
            self.view.centre(time, min(max(width, least), most))
            self.view.place(time)

    def go_to(self, time: float) -> None:
        self.view.centre(time, _PLACE_SAMPLES * self.view.period)
        self.view.seek(time)

    def _go_to_typed(self) -> None:
        view = self.view
        try:
            times = [typed_time(view.clock, text) for text in self.go.text().split("..", 1)]
            if max(times) < view.extent[0] or min(times) > view.extent[1]:
                first, last = map(view.spelt, view.extent)
                raise InputError(f"The timeline goes from {first} to {last}.")
        except InputError as error:
            self.results.document.alerted.emit(str(error))
            return
        if len(times) == 2:
            view.show(min(times), max(times))
        else:
            self.go_to(times[0])
        self.go.clear()
        self.setFocus()

    def add_event(self) -> None:
        """Add an event under the cursor, or else at the playhead."""
        if (time := self.view.pointed_time) is not None:
            self.reviews.add(time, self.view.lane[1])

    def step(self, steps: int) -> None:
        view = self.view
        self.reviews.step(steps, view.left if view.playhead is None else view.playhead)

    def keyPressEvent(self, event: Any) -> None:
        view, keys = self.view, Qt.Key
        actions: dict[int, Any] = {
            keys.Key_Left: lambda: view.pan(-view.width / 8),
            keys.Key_Right: lambda: view.pan(view.width / 8),
            keys.Key_PageUp: lambda: view.pan(-view.width),
            keys.Key_PageDown: lambda: view.pan(view.width),
            keys.Key_Up: lambda: view.zoom(0.5, self._kept_time()),
            keys.Key_Down: lambda: view.zoom(2, self._kept_time()),
        }
        if event.key() == keys.Key_Escape and view.span:
            view.mark(None)
        elif event.key() in actions:
            actions[event.key()]()
        else:
            super().keyPressEvent(event)

    def _kept_time(self) -> float | None:
        """Zooming by key keeps the playhead in its place, if it is in view."""
        return self.view.playhead if self.view.shows(self.view.playhead) else None
