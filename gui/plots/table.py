"""A panel's table."""

from typing import Any

from PyQt6.QtCore import QAbstractTableModel, Qt
from PyQt6.QtWidgets import QHeaderView, QTableView

from corrflow.runtime.plotting.panels import Table

from ..widgets import sure


class _Rows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.table = Table((), ())

    def take(self, table: Table) -> None:
        self.beginResetModel()
        self.table = table
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.table.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.table.columns)

    def headerData(self, section: int, orientation: Any, role: int = 0) -> Any:
        across = orientation == Qt.Orientation.Horizontal
        return (
            self.table.columns[section] if across and role == Qt.ItemDataRole.DisplayRole else None
        )

    def data(self, index: Any, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = self.table.rows[index.row()][index.column()]
        return f"{value:.6g}" if isinstance(value, float | complex) else str(value)


class TableView(QTableView):
    def __init__(self) -> None:
        super().__init__()
        self.rows = _Rows()
        self.setModel(self.rows)
        down, across = sure(self.verticalHeader()), sure(self.horizontalHeader())
        down.hide()
        down.setDefaultSectionSize(20)
        across.setMinimumSectionSize(88)  # no number is cut short
        across.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
