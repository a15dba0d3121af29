"""The table of the events under review, and the buttons that correct and save them."""

from dataclasses import replace
from typing import Any

import numpy as np
from PyQt6.QtCore import QAbstractTableModel, Qt
from PyQt6.QtWidgets import QComboBox, QHBoxLayout, QPushButton, QTableView, QVBoxLayout, QWidget

from corrflow.runtime.errors import InputError
from corrflow.runtime.plotting.panels import event_table

from ..times import spelt
from ..widgets import Choice, Elided, choose_export, packed, reporting_errors, small_button, sure
from ..wording import number
from .painting import GLYPHS, colour_of
from .review import FILTERS, STATUS, Review, Reviews, Status
from .timeline import Timeline

_Role = Qt.ItemDataRole
_FORMATS = ".csv", ".npy", ".mat"


class _Rows(QAbstractTableModel):
    """Time and status come first, and then the list's other fields."""

    def __init__(self, reviews: Reviews):
        super().__init__()
        self.reviews = reviews
        self.review: Review | None = None
        self.rows = reviews.rows
        self.fields: list[str] = []
        self.headings: dict[str, str] = {}

    def refresh(self) -> None:
        self.beginResetModel()
        self.review, self.rows, self.fields = self.reviews.active, self.reviews.rows, []
        if self.review:
            names = self.review.records.dtype.names or ()
            columns = event_table(self.review.source.signal, self.review.records[:0]).columns
            self.headings = dict(zip(names, columns, strict=True))
            others = [name for name in names if name not in ("time", "start")]
            self.fields = ["time", STATUS, *others, "start"]
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(self.fields)

    def headerData(self, section: int, orientation: Any, role: int = 0) -> Any:
        if orientation == Qt.Orientation.Horizontal and role == _Role.DisplayRole:
            return self.headings.get(self.fields[section], STATUS).replace("_", " ")
        return None

    def data(self, index: Any, role: int = 0) -> Any:
        review, row, field = sure(self.review), self.rows[index.row()], self.fields[index.column()]
        is_status = index.column() == 1
        if role == _Role.TextAlignmentRole:
            side = Qt.AlignmentFlag.AlignLeft if is_status else Qt.AlignmentFlag.AlignRight
            return side | Qt.AlignmentFlag.AlignVCenter
        if role not in (_Role.DisplayRole, _Role.ForegroundRole) or row >= len(review.records):
            return None
        status = Status(review.status[row])
        if role == _Role.ForegroundRole:
            return colour_of(status) if is_status and status != Status.DETECTED else None
        if is_status:
            return f" {GLYPHS[status]} {status.text}"
        value = review.records[field][row].tolist()
        if field == "time":
            source = review.source
            return spelt(source.clock, value, source.signal.period if source.signal.rate else 1e-3)
        if isinstance(value, float | complex):
            return "" if np.isnan(value) else number(value)
        return str(value)


class Events(QWidget):
    def __init__(self, timeline: Timeline):
        super().__init__()
        self.reviews = reviews = timeline.reviews
        self.document = timeline.results.document
        self.lists, self.filters, self.count = Choice(), Choice(), Elided("hint")
        self.lists.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.filters.addItems(FILTERS)
        for box in self.lists, self.filters:
            box.activated.connect(self._open)
        self.model, self.table = _Rows(reviews), QTableView()
        self._set_up_table()
        self.buttons: dict[str, QPushButton] = {}
        for text, hint, act in (
            ("Accept", "Keep it, or add the missed event (A)", lambda: reviews.judge(accept=True)),
            ("Reject", "Leave it out of the saved list (R)", lambda: reviews.judge(accept=False)),
            ("Add", "Add one at the playhead (E, or Ctrl-click in a lane)", timeline.add_event),
            ("Save…", "Save the corrected list", self.save),
        ):
            button = self.buttons[text] = small_button(text, act)
            button.setToolTip(hint)
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        top = packed(QHBoxLayout(), self.lists, self.filters)
        bottom = packed(QHBoxLayout(), self.count, *self.buttons.values())
        top.setStretch(0, 1)
        bottom.setStretch(0, 1)
        packed(QVBoxLayout(self), top, self.table, bottom, margin=4)
        self._updating = False
        reviews.listed.connect(self._list)
        reviews.changed.connect(self._fill)
        reviews.picked.connect(self._select)

    def _set_up_table(self) -> None:
        table = self.table
        table.setModel(self.model)
        table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        table.setTabKeyNavigation(False)
        table.setWordWrap(False)
        down, across = sure(table.verticalHeader()), sure(table.horizontalHeader())
        down.hide()
        down.setDefaultSectionSize(20)
        across.setHighlightSections(False)
        across.setSortIndicatorShown(True)
        across.setSortIndicator(0, Qt.SortOrder.AscendingOrder)
        across.sortIndicatorChanged.connect(self._sort)
        sure(table.selectionModel()).selectionChanged.connect(self._selected)
        table.clicked.connect(self._selected)  # also the current row leads back to its event

    def _sort(self, column: int, order: Qt.SortOrder) -> None:
        self.reviews.pick(None)
        self.reviews.sort(self.model.fields[column], order == Qt.SortOrder.DescendingOrder)
        self.table.scrollToTop()

    def _open(self) -> None:
        self.reviews.open(self.lists.currentText(), self.filters.currentText())
        self.table.setFocus()

    def _list(self) -> None:
        reviews = self.reviews
        if [self.lists.itemText(n) for n in range(self.lists.count())] != list(reviews.lists):
            self.lists.clear()
            self.lists.addItems(reviews.lists)
        self.lists.setCurrentText(reviews.name)
        self.filters.setCurrentText(reviews.filter)

    def _fill(self) -> None:
        before, bar = self.model.headings, sure(self.table.verticalScrollBar())
        scrolled = bar.value()
        self.model.refresh()
        if self.model.headings != before:
            self._size_columns()
        bar.setValue(scrolled)
        self._select()
        if review := self.reviews.active:
            corrections = np.isin(review.status, FILTERS["Corrections"]).sum()
            text = f"{len(self.reviews.rows):,} listed"
            text += f", {corrections:,} corrected" if corrections else ""
            self.count.setText(text if review.source.complete else f"The latest {text}")

    def _size_columns(self) -> None:
        """By the headings and the longest values that are usual: measuring each would be slow."""
        model, measure = self.model, self.fontMetrics().horizontalAdvance
        has_dates = bool(model.review and model.review.source.clock.calendar)
        usual = {
            "time": "2000-01-01 00:00:00" if has_dates else "10000.00000",
            STATUS: "✕ false alarm",
        }
        for column, field in enumerate(model.fields):
            texts = model.headings.get(field, field), usual.get(field, "-0.0000000")
            self.table.setColumnWidth(column, max(map(measure, texts)) + 14)

    def _select(self) -> None:
        self._updating = True
        if len(places := np.flatnonzero(self.reviews.rows == self.reviews.row)):
            self.table.selectRow(int(places[0]))
        else:
            self.table.clearSelection()
        self._updating = False
        for name in "Accept", "Reject":
            self.buttons[name].setEnabled(self.reviews.row is not None)

    def _selected(self) -> None:
        if not self._updating and (cells := self.table.selectedIndexes()):
            self.reviews.pick(int(self.model.rows[cells[0].row()]))

    def save(self) -> bool:
        """Write the corrected list as a file sink would. False if it was not saved."""
        review, library = self.reviews.active, self.document.library
        with reporting_errors(self):
            if review and not review.source.complete:
                raise InputError("Only the latest of these events are held. Use a file sink.")
            start = library.out / f"{self.reviews.name.split('.')[0].replace('/', '-')}-corrected"
            if review and (path := choose_export(self, start, _FORMATS)):
                signal = replace(review.source.signal, endless=False)
                library.checker.answer("write", signal, [events := review.corrected()], path)
                review.history.setClean()
                self.document.alerted.emit(f"Saved {len(events):,} events as {path}")
                return True
        return False
