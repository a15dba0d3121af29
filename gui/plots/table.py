"""A panel's table."""

from numbers import Real
from typing import Any

from PyQt6.QtCore import QAbstractTableModel, QSortFilterProxyModel, Qt, pyqtSignal
from PyQt6.QtWidgets import QHeaderView, QTableView

from corrflow.runtime.plotting.panels import Table

from ..widgets import sure

_ORDER = Qt.ItemDataRole.UserRole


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
        value = self.table.rows[index.row()][index.column()]
        if role == _ORDER:
            return float(value) if isinstance(value, Real) else str(value)
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        return f"{value:.6g}" if isinstance(value, float | complex) else str(value)


class TableView(QTableView):
    """A click on a heading sorts the rows, and one on an event's row gives its time."""

    time_chosen = pyqtSignal(float)

    def __init__(self) -> None:
        super().__init__()
        self.rows = _Rows()
        self.sorted = QSortFilterProxyModel(self)
        self.sorted.setSourceModel(self.rows)
        self.sorted.setSortRole(_ORDER)
        self.setModel(self.sorted)
        self.sortByColumn(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.clicked.connect(self._choose)
        down, across = sure(self.verticalHeader()), sure(self.horizontalHeader())
        down.hide()
        down.setDefaultSectionSize(20)
        across.setMinimumSectionSize(88)  # no number is cut short
        across.setSectionResizeMode(QHeaderView.ResizeMode.Stretch)

    def take(self, table: Table) -> None:
        self.rows.take(table)

    def _choose(self, index: Any) -> None:
        if times := self.rows.table.times:
            self.time_chosen.emit(times[self.sorted.mapToSource(index).row()])
