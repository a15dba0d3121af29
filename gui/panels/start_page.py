"""The first page: one click to a running example, a recent file or an empty canvas."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt, QTimer, pyqtSignal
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
from corrflow.runtime.graph_file import read_graph

from ..widgets import label, packed, scrolling, tip

_CARD_WIDTH = 330
_MOST_RECENT = 4


class Example(QFrame):
    clicked = pyqtSignal()

    def __init__(self, path: Path):
        super().__init__()
        self.path = path
        self.setObjectName("example")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.title, self.about = label(path.stem, "heading"), label(role="muted")
        packed(QVBoxLayout(self), self.title, self.about, None, margin=14, spacing=6)

    def describe(self) -> None:
        graph = read_graph(self.path)[0]
        first, stop, _ = " ".join(graph.description.split()).partition(". ")
        self.title.setText(graph.title or self.path.stem)
        self.about.setText(first + stop.strip())
        self.setToolTip(tip(graph.description))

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
        self.grid = QGridLayout()
        self.grid.setSpacing(12)
        self.examples = {name: Example(path) for name, path in examples().items()}
        for card in self.examples.values():
            card.clicked.connect(lambda path=card.path: self.example_chosen.emit(path))
        sheet = QWidget()
        column = packed(
            QVBoxLayout(sheet),
            label("corrflow", "banner"),
            label("Signal processing for noise that is not Gaussian.", "muted"),
            packed(QHBoxLayout(), self.new, self.open, self.recent, None, spacing=8),
            label("Examples: click one to run it", "heading"),
            self.grid,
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
            self.recent.takeAt(0).widget().deleteLater()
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
        for index, card in enumerate(self.examples.values()):
            self.grid.removeWidget(card)
            self.grid.addWidget(card, *divmod(index, columns))
        for column in range(max(self.grid.columnCount(), columns)):
            self.grid.setColumnStretch(column, column < columns)
