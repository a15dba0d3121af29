"""A file source's file, in the inspector."""

from typing import Any

from PyQt6 import sip
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import (
    QVBoxLayout,
    QWidget,
)

from corrflow.runtime.errors import CorrflowError

from ..canvas.scene import Scene
from ..engine.messages import FilePreview
from ..widgets import label, packed


class Preview(QWidget):
    """What a file source has understood of its file, and the signal's beginning."""

    def __init__(self, scene: Scene, block: str):
        super().__init__()
        self.document, self.block = scene.document, block
        self.about = label(role="muted")
        self.chart: Any = None
        self._asked: object = None
        self.column = packed(QVBoxLayout(self), self.about)
        self.hide()

    def refresh(self) -> None:
        document, graph = self.document, self.document.graph
        key = graph.blocks[self.block].parameters, graph.variables, graph.path
        if document.is_checked and key != self._asked:
            self._asked = key
            document.library.checker.ask(Preview, "preview", graph, self.block, then=self._show)

    def _show(self, answer: FilePreview | CorrflowError) -> None:
        from ..plots.chart import Chart

        if sip.isdeleted(self):
            return
        if self.chart:
            self.chart.deleteLater()
        self.chart = None
        self.setVisible(isinstance(answer, FilePreview))
        if isinstance(answer, FilePreview):
            self.about.setText(answer.description)
            self.chart = Chart(answer.panel)
            self.chart.setFixedHeight(120)
            self.chart.setMinimumWidth(1)
            self.chart.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            self.column.addWidget(self.chart)
