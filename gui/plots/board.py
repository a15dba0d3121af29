"""A document's plots, in a grid."""

import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QGridLayout, QScrollArea, QWidget

from corrflow.runtime.plotting.panels import Panel

from ..document import Document
from ..engine.messages import is_probe_key
from ..widgets import PIN_HINT, label, scrolling, tool

if TYPE_CHECKING:
    from .card import Card

_LEAST_WIDTH, _LEAST_HEIGHT, _BEST_ASPECT = 300, 150, 2.8
_LEAST_SQUARE_WIDTH = 210
_EMPTY = "Run the flowgraph to see its plots, or click a wire to see its signal."


class Board(QScrollArea):
    closed = pyqtSignal(str)
    pinned = pyqtSignal(str, bool)
    """These two are for probed wires."""
    time_chosen = pyqtSignal(float)

    def __init__(self, document: Document):
        super().__init__()
        self.document = document
        self.cards: dict[str, Card] = {}
        self.enlarged: str | None = None
        self._arrangement: object = None
        self.sheet = QWidget()
        self.grid = QGridLayout(self.sheet)
        self.grid.setContentsMargins(4, 0, 4, 2)
        self.grid.setSpacing(6)
        self.empty = label(_EMPTY, "muted")
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.grid.addWidget(self.empty)
        scrolling(self, self.sheet)

    def show_panels(self, panels: Mapping[str, Panel], streaming: bool = False) -> None:
        """Add or update plots. Those that are not named stay as they are."""
        for name, panel in panels.items():
            from .card import Card  # pyqtgraph takes a while to import

            if name in self.cards:
                self.cards[name].take(panel, streaming)
                continue
            card = self.cards[name] = Card(self.document, panel)
            card.time_chosen.connect(self.time_chosen)
            card.enlarged.connect(lambda name=name: self.enlarge(name))
            if is_probe_key(name):
                pin = tool("pin", PIN_HINT)
                pin.setCheckable(True)
                pin.toggled.connect(partial(self.pinned.emit, name))
                card.buttons.addWidget(pin)
                card.buttons.addWidget(tool("close", "Close", partial(self.closed.emit, name)))
        self._arrange()

    def drop(self, names: set[str]) -> None:
        for name in names & self.cards.keys():
            card = self.cards.pop(name)
            card.hide()
            card.deleteLater()
        self._arrange()

    def restyle(self) -> None:
        for card in self.cards.values():
            card.take(card.panel)

    def enlarge(self, name: str) -> None:
        self.enlarged = None if self.enlarged == name else name
        self._arrange()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._arrange()

    def _columns(self, count: int) -> int:
        """As many as make the plots best in shape, and if possible let all be seen at once."""
        square = [card.panel.square for card in self.cards.values()]
        best = 1.2 if any(square) else _BEST_ASPECT
        least = _LEAST_SQUARE_WIDTH if all(square) else _LEAST_WIDTH

        def badness(columns: int) -> tuple[int, float]:
            rows = math.ceil(count / columns)
            hidden = max(rows - max(self.height() // _LEAST_HEIGHT, 1), 0)
            aspect = self.width() / columns / max(self.height() / rows, _LEAST_HEIGHT)
            ragged = bool(count % columns)
            return hidden, abs(math.log(max(aspect, 1e-3) / best)) + ragged / 2

        return min(range(1, max(min(self.width() // least, count), 1) + 1), key=badness)

    def _arrange(self) -> None:
        order = [*(n for n in self.cards if is_probe_key(n)), *self.document.graph.blocks]
        names = sorted(self.cards, key=lambda n: order.index(n) if n in order else len(order))
        names = [name for name in names if name == self.enlarged] or names
        columns = self._columns(max(len(names), 1))
        if self._arrangement == (names, columns):
            return
        self._arrangement = names, columns
        while self.grid.count():
            self.grid.takeAt(0)
        for index, name in enumerate(names):
            row, column = divmod(index, columns)
            width = columns - column if name == names[-1] else 1
            self.grid.addWidget(self.cards[name], row, column, 1, width)
        for column in range(self.grid.columnCount()):
            self.grid.setColumnStretch(column, column < columns)
        for name, card in self.cards.items():
            card.setVisible(name in names)
        if not names:
            self.grid.addWidget(self.empty, 0, 0)
        self.empty.setVisible(not names)
        self.sheet.setMinimumHeight(math.ceil(len(names) / columns) * _LEAST_HEIGHT)
