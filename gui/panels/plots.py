"""The panel of a document's plots: the timeline beside the others, and the run to compare with."""

from typing import Any

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QHBoxLayout, QSplitter, QToolButton, QVBoxLayout, QWidget

from corrflow.runtime.plotting.panels import Panel

from ..engine.messages import probe_key
from ..plots.board import Board
from ..plots.overlay import overlaid
from ..results import Results
from ..timeline.review import Reviews
from ..timeline.timeline import Timeline
from ..widgets import Elided, packed, tool

_STALE = "Out of date: run again (F5)"
_TALL = 520  # pixels, from which on the timeline lies above the other plots


class Plots(QWidget):
    def __init__(self, results: Results):
        super().__init__()
        self.results = results
        self.timeline, self.board = Timeline(results, Reviews()), Board(results.document)
        self.splitter = QSplitter()
        self.splitter.setChildrenCollapsible(False)
        self.splitter.addWidget(self.timeline)
        self.splitter.addWidget(self.board)
        self.stale = Elided("warning")
        self.keep = _switch("Keep", "Keep this run, to compare later ones with", results.keep)
        self.overlay = _switch(
            "Overlay", "Draw the kept run, or the one before, too", results.overlay
        )
        self.enlarge = tool("enlarge", "Give the results the whole window (Ctrl+M)")
        self.enlarge.setCheckable(True)
        bar = packed(
            QHBoxLayout(), self.timeline.bar, self.stale, self.keep, self.overlay, self.enlarge
        )
        bar.setStretch(1, 1)
        bar.setContentsMargins(2, 0, 2, 0)
        column = packed(QVBoxLayout(self), bar, self.splitter, spacing=2)
        column.setContentsMargins(4, 0, 0, 0)
        column.setStretch(1, 1)
        self._shown: dict[str, tuple[Panel, Panel | None]] = {}
        self.board.time_chosen.connect(self.timeline.go_to)
        self.board.closed.connect(self._close_probe)
        self.board.pinned.connect(self._pin_probe)
        results.changed.connect(self._take)
        results.outdated.connect(self._mark_stale)
        self._take()

    def restyle(self) -> None:
        self.timeline.restyle()
        self.board.restyle()

    def resizeEvent(self, event: Any) -> None:
        way = Qt.Orientation.Vertical if self.height() > _TALL else Qt.Orientation.Horizontal
        if way != self.splitter.orientation():
            self.splitter.setOrientation(way)
            self._share_room()

    def _share_room(self) -> None:
        self.splitter.setSizes([3000, 2000] if len(self.board.cards) < 2 else [2500, 2500])

    def _take(self) -> None:
        results, board, frame = self.results, self.board, self.results.frame
        before, had = results.underlay.panels, (self.timeline.isHidden(), len(board.cards))
        board.drop(board.cards.keys() - frame.panels.keys())
        shown = {name: (panel, before.get(name)) for name, panel in frame.panels.items()}
        changed = {
            name: overlaid(*pair)
            for name, pair in shown.items()
            if [*map(id, pair)] != [*map(id, self._shown.get(name, ()))]
        }
        self._shown = shown
        board.show_panels(changed, frame.streaming)
        for widget in self.timeline, self.timeline.bar:
            widget.setVisible(bool(self.timeline.tracks))
        board.setVisible(bool(board.cards or not self.timeline.tracks))
        if had != (self.timeline.isHidden(), len(board.cards)):
            self._share_room()
        self.keep.setEnabled(results.origin is not None)
        self.keep.setChecked(results.kept)
        self.overlay.setEnabled(results.other is not None)

    def _mark_stale(self) -> None:
        self.stale.setText(_STALE if self.results.stale else "")

    def _close_probe(self, key: str) -> None:
        for pin in self.results.probes:
            if probe_key(pin) == key:
                self.results.forget(pin)

    def _pin_probe(self, key: str, pinned: bool) -> None:
        for pin in self.results.probes:
            if probe_key(pin) == key:
                self.results.pin(pin, pinned)


def _switch(text: str, hint: str, act: Any) -> QToolButton:
    button = QToolButton()
    button.setText(text)
    button.setToolTip(hint)
    button.setCheckable(True)
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    button.clicked.connect(act)
    return button
