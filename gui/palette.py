"""Finding a block: the palette by family, and the picker that opens on the canvas."""

import functools
from collections.abc import Iterable
from typing import Any

from PyQt6.QtCore import QEvent, QMimeData, QPoint, QSize, Qt, pyqtSignal
from PyQt6.QtGui import QColor, QIcon, QPainter, QPixmap
from PyQt6.QtWidgets import (
    QApplication,
    QFrame,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from . import theme
from .engine.messages import BlockInfo
from .widgets import label, packed, say, sure, tip
from .wording import words

BLOCK_MIME = "application/x-corrflow-block"
_TYPE = Qt.ItemDataRole.UserRole
_FIRST_FAMILIES = ("sources", "files", "live", "plots", "basic", "filters", "subgraphs")


def matches(infos: Iterable[BlockInfo], query: str) -> list[BlockInfo]:
    """The blocks that have every word of a query, the best first."""
    terms = query.lower().replace("_", " ").split()

    def distance(info: BlockInfo) -> int | None:
        name = info.type.replace("_", " ")
        initials = "".join(word[0] for word in name.split())
        titles = f"{name} {name.replace(' ', '')} {info.title} {initials}"
        places = name, titles, f"{name} {info.family} {info.summary} {info.search_words}"
        texts = [text.lower() for text in (*places, f"{name} {info.doc}")]
        if name.startswith(" ".join(terms)):
            return 0
        if set(terms) <= set(info.search_words.split()):
            return 1
        return next((i for i, t in enumerate(texts, 2) if all(term in t for term in terms)), None)

    def rank(info: BlockInfo) -> tuple[Any, ...]:
        return distance(info), not info.outputs, len(info.type), info.type

    return sorted((info for info in infos if distance(info) is not None), key=rank)


@functools.cache
def _swatch(colour: str) -> QIcon:
    pixmap = QPixmap(48, 48)
    pixmap.fill(Qt.GlobalColor.transparent)
    painter = QPainter(pixmap)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.drawRoundedRect(11, 11, 26, 26, 8, 8)
    painter.end()
    return QIcon(pixmap)


class _Tree(QTreeWidget):
    def mimeData(self, items: Iterable[QTreeWidgetItem]) -> QMimeData:
        data = QMimeData()
        for item in items:
            data.setData(BLOCK_MIME, item.data(0, _TYPE).encode())
        return data


class Palette(QFrame):
    chosen = pyqtSignal(str)

    def __init__(self, parent: QWidget | None = None):
        super().__init__(parent)
        self.setObjectName("sheet")
        self.infos: dict[str, BlockInfo] = {}
        self.search = QLineEdit()
        self.search.setPlaceholderText("Search blocks")
        self.search.setClearButtonEnabled(True)
        self.search.installEventFilter(self)
        self.tree = _Tree()
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(10)
        self.tree.setIconSize(QSize(14, 14))
        self.tree.setDragEnabled(True)
        self.tree.setExpandsOnDoubleClick(False)
        self.about = label("Loading blocks…", "hint")
        packed(QVBoxLayout(self), self.search, self.tree, self.about, margin=6, spacing=6)
        self.search.textChanged.connect(self.fill)
        self.search.returnPressed.connect(lambda: self._choose(self.tree.currentItem()))
        self.tree.itemActivated.connect(self._choose)
        self.tree.itemClicked.connect(lambda item: item.setExpanded(not item.isExpanded()))
        self.tree.currentItemChanged.connect(self._describe)

    def offer(self, infos: Iterable[BlockInfo]) -> None:
        before, self.infos = self.infos, {info.type: info for info in infos}
        if self.infos != before or not before:
            self.fill()

    @property
    def current(self) -> BlockInfo | None:
        item = self.tree.currentItem()
        return self.infos.get(item.data(0, _TYPE)) if item else None

    def fill(self) -> None:
        self.tree.clear()
        query = self.search.text().strip()
        self.tree.setRootIsDecorated(not query)
        say(self.about, "")
        if query:
            found = matches(self.infos.values(), query)
            self.tree.addTopLevelItems([self._item(info) for info in found])
            self.tree.setCurrentItem(self.tree.topLevelItem(0))
            if not found:
                say(self.about, "No block matches.")
            return
        present = {info.family for info in self.infos.values()}
        for family in dict.fromkeys([*_FIRST_FAMILIES, *sorted(present)]):
            if family in present:
                branch = QTreeWidgetItem(self.tree, [words(family)])
                branch.setFlags(Qt.ItemFlag.ItemIsEnabled)
                branch.setFont(0, theme.font(12, bold=True))
                branch.addChildren(
                    [self._item(i) for i in self.infos.values() if i.family == family]
                )
                branch.setExpanded(family == _FIRST_FAMILIES[0] or isinstance(self, Picker))

    def _item(self, info: BlockInfo) -> QTreeWidgetItem:
        item = QTreeWidgetItem([info.title])
        item.setData(0, _TYPE, info.type)
        item.setToolTip(0, tip(f"{info.title}\n{info.summary}"))
        item.setIcon(0, _swatch(theme.current().of_family(info.family).name()))
        return item

    def _describe(self, item: QTreeWidgetItem | None) -> None:
        info = self.infos.get(item.data(0, _TYPE)) if item else None
        say(self.about, info.summary if info else "")

    def _choose(self, item: QTreeWidgetItem | None) -> None:
        if item and (kind := item.data(0, _TYPE)):
            self.chosen.emit(kind)

    def eventFilter(self, watched: Any, event: Any) -> bool:
        """The arrow keys move through the list while the search keeps the focus."""
        if event.type() == QEvent.Type.KeyPress and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            return QApplication.sendEvent(self.tree, event)
        return False


class Picker(Palette):
    def __init__(self, parent: QWidget, infos: Iterable[BlockInfo]):
        super().__init__(parent)
        self.setObjectName("picker")
        self.setWindowFlags(Qt.WindowType.Popup)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(290, 360)
        self.tree.setDragEnabled(False)
        self.tree.itemClicked.connect(self._choose)
        self.chosen.connect(self.close)
        self.offer(infos)

    def open_at(self, point: QPoint) -> None:
        room = sure(self.screen()).availableGeometry()
        self.move(
            min(point.x(), room.right() - self.width()),
            min(point.y(), room.bottom() - self.height()),
        )
        self.show()
        self.search.setFocus()
