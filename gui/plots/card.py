"""One plot in its frame: the heading, the legend, and what can be done with it."""

from typing import Any

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QColor, QCursor
from PyQt6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QMenu,
    QSizePolicy,
    QVBoxLayout,
)

from corrflow.runtime.plotting.panels import Image, Panel, Table

from .. import theme
from ..document import Document
from ..widgets import (
    Elided,
    choose_export,
    label,
    legend_entry,
    packed,
    passing_menu,
    place_legend,
    reporting_errors,
    say,
    tip,
    tool,
)
from .chart import Chart, colours, structure
from .export import FORMATS, export
from .table import TableView

_MOST_IN_LEGEND = 8
_GLYPHS = {"dot": "●", "ring": "○", "tick": "|", "": "━"}


class Card(QFrame):
    enlarged = pyqtSignal()
    time_chosen = pyqtSignal(float)

    def __init__(self, document: Document, panel: Panel):
        super().__init__()
        self.setObjectName("card")
        self.document, self.panel = document, panel
        self.chart: Chart | None = None
        self.body: Any = None
        self.menu: QMenu | None = None
        self._built: object = None
        self.title = Elided("heading")
        self.legend, self.readout = label(role="hint", wrap=False), label(role="hint", wrap=False)
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.span = tool("span", "Mark a span by dragging (or hold Shift)")
        self.span.setCheckable(True)
        self.span.toggled.connect(self._arm)
        self.reset = tool("fit", "Show everything (or double-click)", lambda: self.body.reset())
        self.buttons = packed(
            QHBoxLayout(),
            self.span,
            self.reset,
            tool("export", "Export as PNG, SVG, PDF or CSV", self.export),
            tool("enlarge", "Enlarge or shrink", self.enlarged.emit),
            spacing=0,
        )
        heading = self.heading = packed(
            QHBoxLayout(), self.title, self.legend, self.readout, self.buttons
        )
        heading.setStretch(0, 1)
        heading.setContentsMargins(6, 0, 0, 0)
        self.column = packed(QVBoxLayout(self), heading, margin=4, spacing=0)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.take(panel)

    def take(self, panel: Panel, streaming: bool = False) -> None:
        self.panel = panel
        if panel.title != self.title.text():
            self.title.setText(panel.title)
            self.title.setToolTip(tip(panel.title))
        table = next((layer for layer in panel.layers if isinstance(layer, Table)), None)
        if self._built != (structure(panel), theme.current()):
            self._built = structure(panel), theme.current()
            self._build(is_table=table is not None)
        elif self.chart:
            self.chart.take(panel, streaming)
        if table:
            self.body.take(table)

    def _build(self, *, is_table: bool) -> None:
        if self.body:
            self.column.removeWidget(self.body)
            self.body.hide()
            self.body.deleteLater()
        if is_table:
            self.chart, self.body = None, TableView()
            self.body.time_chosen.connect(self.time_chosen)
        else:
            self.chart = self.body = Chart(self.panel)
            self.chart.pointed.connect(self._show_readout)
            self.chart.span_marked.connect(self._offer_zoom)
        self.body.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.column.addWidget(self.body, 1)
        self.span.setVisible(not is_table and not self.panel.square)
        self.reset.setVisible(not is_table)
        self._arm(self.span.isChecked())
        entries = []
        for layer, colour in zip(self.panel.layers, colours(self.panel), strict=True):
            if not isinstance(layer, Table) and layer.label:
                glyph = "" if isinstance(layer, Image) else _GLYPHS[getattr(layer, "marker", "")]
                entries.append(legend_entry(glyph, QColor(colour), layer.label))
        self.legend.setText(" &nbsp;".join(entries[:_MOST_IN_LEGEND]))
        self.legend.setToolTip("<br>".join(entries))
        self._show_readout("")

    def _arm(self, armed: bool) -> None:
        if self.chart:
            self.chart.box.spanning = armed

    def _show_readout(self, text: str) -> None:
        say(self.readout, text)
        self._fit_legend()

    def resizeEvent(self, event: Any) -> None:
        self._fit_legend()

    def _fit_legend(self) -> None:
        room = self.width() - self.buttons.sizeHint().width() - self.title.sizeHint().width() - 30
        beside = place_legend(self.legend, room, self.heading, self.column)
        self.legend.setVisible(bool(self.legend.text()) and not (beside and self.readout.text()))

    def _offer_zoom(self, left: float, right: float) -> None:
        assert self.chart
        chart = self.chart
        self.span.setChecked(False)
        self.menu = passing_menu(self)
        self.menu.addAction("Zoom to the span", lambda: chart.zoom_to(left, right))
        self.menu.addAction("Clear the span", chart.region.hide)
        self.menu.popup(QCursor.pos())

    def export(self) -> None:
        with reporting_errors(self):
            if path := choose_export(self, self.document.library.out / "plot", FORMATS):
                zoomed = self.chart.visible() if self.chart and self.chart.box.free[0] else ()
                export(self.panel, path, *zoomed)
