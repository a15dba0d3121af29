"""What is wrong with a flowgraph, and what its last run found."""

from typing import Any

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import (
    QHeaderView,
    QListWidget,
    QListWidgetItem,
    QTabWidget,
    QTreeWidget,
    QTreeWidgetItem,
)

from .. import theme
from ..document import Document
from ..widgets import sure, tip
from ..wording import brief

_PLACE = Qt.ItemDataRole.UserRole


class Findings(QTabWidget):
    chosen = pyqtSignal(str, str)
    """A block, and perhaps one of its parameters."""

    def __init__(self, document: Document):
        super().__init__()
        self.document = document
        self.problems, self.results = QListWidget(), QTreeWidget()
        self._listed: object = None
        self.problems.setWordWrap(True)
        self.problems.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.problems.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.results.setHeaderHidden(True)
        self.results.setStyleSheet("QTreeView::item { padding: 0 2px; }")
        self.results.setColumnCount(2)
        self.results.setIndentation(10)
        self.results.setRootIsDecorated(False)
        sure(self.results.header()).setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self.addTab(self.results, "Results")
        self.addTab(self.problems, "Problems")
        self.problems.itemClicked.connect(lambda item: self.chosen.emit(*item.data(_PLACE)))
        self.results.itemClicked.connect(
            lambda item: self.chosen.emit((item.parent() or item).text(0), "")
        )
        document.analysed.connect(self.list_problems)
        document.reported.connect(self._list_results)

    def list_problems(self) -> None:
        document, colours = self.document, theme.current()
        listed = []
        for problem in document.problems:
            subject = ".".join(filter(None, (problem.block, problem.parameter)))
            text = f"{subject}: {problem.message}" if subject else problem.message
            listed.append((text, colours.error, [problem.block or "", problem.parameter or ""]))
        for text in *document.warnings, *document.library.catalogue.problems:
            listed.append((text, colours.warning, [text.partition(":")[0], ""]))
        if listed == self._listed:
            return
        self._listed = listed
        self.problems.clear()
        for text, colour, place in listed or [("None.", colours.muted, ["", ""])]:
            item = QListWidgetItem(text, self.problems)
            item.setForeground(QColor(colour))
            item.setData(_PLACE, place)
        self.setTabText(1, f"Problems ({len(listed)})" if listed else "Problems")
        self.setCurrentIndex(
            int(bool(listed) and not (document.frame.reports and not document.problems))
        )

    def _list_results(self) -> None:
        frame, scrolled = self.document.frame, sure(self.results.verticalScrollBar()).value()
        infos = self.document.infos
        scores = {name for name, info in infos.items() if not info.outputs}  # the verdicts first
        groups: dict[str, list[tuple[str, Any]]] = {
            block: [(key.replace("_", " "), value) for key, value in frame.reports[block].items()]
            for block in sorted(frame.reports, key=lambda name: name not in scores)
        }
        if files := self.document.ended.files:
            groups["Files written"] = [(path.name, str(path.parent)) for path in files]
        self.results.clear()
        for block, rows in groups.items():
            branch = QTreeWidgetItem(self.results, [block])
            branch.setFont(0, theme.font(12, bold=True))
            branch.setFirstColumnSpanned(True)
            for key, value in rows:
                row = QTreeWidgetItem(branch, [key, brief(value)])
                row.setForeground(0, QColor(theme.current().muted))
                row.setToolTip(1, tip(str(value)[:400]))
        self.results.expandAll()
        sure(self.results.verticalScrollBar()).setValue(scrolled)
        if groups and not self.document.problems:
            self.setCurrentIndex(0)
