"""The first page: one click to a running example, a recent file or an empty canvas."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QPointF, QRectF, QSizeF, Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QColor, QPainter, QPen
from PyQt6.QtWidgets import (
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from corrflow.flowgraphs import examples
from corrflow.runtime.editing.arrange import arrange
from corrflow.runtime.graph.file import read_graph
from corrflow.runtime.graph.model import Graph

from .. import theme
from ..canvas.routing import wire_path
from ..widgets import label, packed, scrolling, sure, tip
from ..wording import words

_CARD_WIDTH = 330
_MOST_RECENT = 4
_SKETCHED_BLOCK = QSizeF(140, 56)


class _Sketch(QWidget):
    """A flowgraph from afar: sources, processing and sinks."""

    def __init__(self) -> None:
        super().__init__()
        self.setFixedHeight(76)
        self.boxes: dict[str, QRectF] = {}
        self.wires: set[tuple[str, str]] = set()

    def draw(self, graph: Graph) -> None:
        places = arrange(graph, dict.fromkeys(graph.blocks, _SKETCHED_BLOCK.height()))
        self.boxes = {name: QRectF(QPointF(*at), _SKETCHED_BLOCK) for name, at in places.items()}
        self.wires = {(source.block, target.block) for source, target in graph.connections}
        self.update()

    def paintEvent(self, event: Any) -> None:
        if not self.boxes:
            return
        bounds, colours = functools.reduce(QRectF.united, self.boxes.values()), theme.current()
        scale = min(self.width() / bounds.width(), (self.height() - 6) / bounds.height(), 0.2)
        painter = QPainter(self)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(0, (self.height() - 6 - scale * bounds.height()) / 2)
        painter.scale(scale, scale)
        reach = QPointF(_SKETCHED_BLOCK.width() / 2, 0)
        pen = QPen(QColor(colours.border), 1.2 / scale)
        for source, target in self.wires:
            ends = self.boxes[source].center() + reach, self.boxes[target].center() - reach
            painter.strokePath(wire_path(*ends), pen)
        painter.setPen(Qt.PenStyle.NoPen)
        feeding, fed = ({wire[end] for wire in self.wires} for end in (0, 1))
        for name, box in self.boxes.items():
            family = "sources" if name not in fed else "basic" if name in feeding else "plots"
            painter.setBrush(colours.of_family(family))
            painter.drawRoundedRect(box, 18, 18)
        painter.end()


class Example(QFrame):
    clicked = pyqtSignal()

    def __init__(self, path: Path):
        super().__init__()
        self.path = path
        self.setObjectName("example")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.title, self.about = label(path.stem, "heading"), label(role="muted")
        self.sketch = _Sketch()
        packed(QVBoxLayout(self), self.sketch, self.title, self.about, None, margin=14, spacing=6)

    def describe(self) -> None:
        graph = read_graph(self.path)[0]
        first, stop, _ = " ".join(graph.description.split()).partition(". ")
        self.title.setText(graph.title or self.path.stem)
        self.about.setText(first + stop.strip())
        self.setToolTip(tip(graph.description))
        self.sketch.draw(graph)

    def mouseReleaseEvent(self, event: Any) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self.rect().contains(event.pos()):
            self.clicked.emit()

    def keyPressEvent(self, event: Any) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Space):
            self.clicked.emit()
        else:
            super().keyPressEvent(event)


class StartPage(QScrollArea):
    example_chosen = pyqtSignal(object)
    file_chosen = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self.new, self.open = QPushButton("New flowgraph"), QPushButton("Open…")
        self.recent = QHBoxLayout()
        listed = sorted(examples().items(), key=lambda item: len(item[1].parts))
        self.examples = {name: Example(path) for name, path in listed}
        self.grids = {path.parent: QGridLayout() for _, path in listed}
        sections: list[Any] = []
        for folder, grid in self.grids.items():
            grid.setSpacing(12)
            title = words(folder.name) if sections else "Examples: click one to run it"
            sections += label(title, "heading"), grid
        for card in self.examples.values():
            card.clicked.connect(lambda path=card.path: self.example_chosen.emit(path))
        sheet = QWidget()
        column = packed(
            QVBoxLayout(sheet),
            label("corrflow", "banner"),
            label("Signal processing for noise that is not Gaussian.", "muted"),
            packed(QHBoxLayout(), self.new, self.open, self.recent, None, spacing=8),
            *sections,
            None,
            margin=36,
            spacing=12,
        )
        column.insertSpacing(3, 10)
        scrolling(self, sheet)
        # Reading them all at once would hold up the window.
        self._unread = list(self.examples.values())
        self._reader = QTimer(self)
        self._reader.timeout.connect(self._read_one)

    def showEvent(self, event: Any) -> None:
        self._reader.start()

    def hideEvent(self, event: Any) -> None:
        self._reader.stop()

    def _read_one(self) -> None:
        if self._unread:
            self._unread.pop(0).describe()
        else:
            self._reader.stop()

    def list_recent(self, paths: Sequence[Path]) -> None:
        while self.recent.count():
            sure(sure(self.recent.takeAt(0)).widget()).deleteLater()
        for path in paths[:_MOST_RECENT]:
            button = QPushButton(path.name.replace("&", "&&"))
            button.setStyleSheet("border: 0; background: none; color: palette(link)")
            button.setCursor(Qt.CursorShape.PointingHandCursor)
            button.setToolTip(tip(str(path)))
            button.clicked.connect(lambda _, path=path: self.file_chosen.emit(path))
            self.recent.addWidget(button)

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        columns = max((self.width() - 72) // _CARD_WIDTH, 1)
        for folder, grid in self.grids.items():
            cards = [card for card in self.examples.values() if card.path.parent == folder]
            for index, card in enumerate(cards):
                grid.removeWidget(card)
                grid.addWidget(card, *divmod(index, columns))
            for column in range(max(grid.columnCount(), columns)):
                grid.setColumnStretch(column, column < columns)
