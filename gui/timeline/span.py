"""The marked span: its measurements and spectrum, and what can be done with it."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from PyQt6 import sip
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QGridLayout, QHBoxLayout, QMenu, QVBoxLayout, QWidget

from corrflow.runtime.block.parameters import Span
from corrflow.runtime.errors import CorrflowError

from .. import edits
from ..engine.messages import Measurements
from ..times import duration
from ..widgets import Elided, label, packed, small_button, sure
from ..wording import brief, written
from .timeline import Timeline

_FIELDS = {"Δy": "change", "samples": "samples", "rms": "rms", "peak": "peak", "mean": "mean"}


class SpanPanel(QWidget):
    def __init__(self, timeline: Timeline):
        super().__init__()
        self.timeline, self.view, self.document = timeline, timeline.view, timeline.results.document
        self.measured: Measurements | None = None
        self.chart: Any = None
        self._asked: object = None
        self.title, grid = Elided("heading"), QGridLayout()
        grid.setSpacing(3)
        self.values = {name: label(wrap=False) for name in ("Δt", *_FIELDS)}
        for index, (name, value) in enumerate(self.values.items()):
            row, column = divmod(index, 3)
            value.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
            grid.addWidget(label(name, "muted", wrap=False), row, 2 * column)
            grid.addWidget(value, row, 2 * column + 1)
            grid.setColumnStretch(2 * column + 1, 1)
        actions = {
            "Zoom": lambda: self.view.show(*sure(self.view.span)),
            "Export…": lambda: sure(timeline.chosen).export(),
            "Use as": None,
            "Clear": lambda: self.view.mark(None),
        }
        self.buttons = {text: small_button(text, action) for text, action in actions.items()}
        self.uses = QMenu(self)
        self.buttons["Use as"].setMenu(self.uses)
        buttons = packed(QHBoxLayout(), None, *self.buttons.values())
        self.column = packed(QVBoxLayout(self), self.title, grid, None, buttons, margin=6)
        self.view.marked.connect(self.refresh)
        timeline.results.changed.connect(self.refresh)

    def refresh(self) -> None:
        view, track = self.view, self.timeline.chosen
        if not view.span or self.timeline.results.frame.streaming:
            return
        title = " to ".join(map(view.spelt, view.span))
        self.values["Δt"].setText(duration(view.clock, view.span[1] - view.span[0]))
        self.buttons["Export…"].setEnabled(bool(track))
        self._list_uses(*view.span)
        if track:
            excerpt = replace(track.excerpt(), channels=(self.timeline.chosen_channel(track),))
            signal = excerpt.tape.signal
            channel = f" {signal.channel_names[excerpt.channels[0]]}" if signal.shape else ""
            title = f"{excerpt.tape.wire}{channel}, {title}"
            if excerpt != self._asked:
                self._asked = excerpt
                self._show(None, "")
                then = partial(self._show, unit=signal.unit)
                self.document.library.checker.ask(id(self), "measure", excerpt, then=then)
        self.title.setText(title)

    def _show(self, answer: Measurements | CorrflowError | None, unit: str) -> None:
        from ..plots.chart import Chart  # pyqtgraph takes a while to import

        if sip.isdeleted(self):
            return
        if self.chart:
            self.chart.hide()
            self.chart.deleteLater()
        found = self.measured = answer if isinstance(answer, Measurements) else None
        self.chart = None
        for name, field in _FIELDS.items():
            value = getattr(found, field, None)
            text = f"{value:,}" if field == "samples" and found else f"{brief(value)} {unit}"
            self.values[name].setText(text.strip() if found else "")
        if isinstance(answer, CorrflowError):
            self.title.setText(str(answer))
        elif found:
            self.chart = Chart(
                replace(found.spectrum, y_label="dB/Hz" if "Hz" in found.spectrum.y_label else "dB")
            )
            self.chart.setMinimumSize(1, 1)
            self.chart.setSizePolicy(*[self.chart.sizePolicy().Policy.Ignored] * 2)
            self.column.insertWidget(2, self.chart, 1000)

    def _list_uses(self, left: float, right: float) -> None:
        """Offer the parameters that take a span of their block's input, such as a template."""
        document, digits = self.document, 3 - math.floor(math.log10(right - left))
        span = written(Span(round(left, digits), round(right, digits)))

        def use(block: str, key: str) -> None:
            document.edit(f"Set {key}", edits.with_value(document.graph, block, key, span))

        self.uses.clear()
        for block, info in document.infos.items():
            for key, parameter in info.parameters.items():
                if {"span", "array"} <= parameter.kinds:
                    self.uses.addAction(f"The {key} of {block}", partial(use, block, key))
        self.buttons["Use as"].setVisible(not self.uses.isEmpty())
