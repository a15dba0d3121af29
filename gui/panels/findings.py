"""What a flowgraph's last run found, its events, the marked span, and what is wrong with it."""

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QColor
from PyQt6.QtWidgets import QListWidget, QListWidgetItem, QTabWidget

from .. import theme
from ..timeline.events import Events
from ..timeline.span import SpanPanel
from ..timeline.timeline import Timeline
from .code import place_in
from .scores import Scores

_PLACE = Qt.ItemDataRole.UserRole


class Findings(QTabWidget):
    chosen = pyqtSignal(str, str)
    """A block, and perhaps one of its parameters."""
    line_chosen = pyqtSignal(object, int)
    """A plugin's file, and the line that a problem blames."""

    def __init__(self, timeline: Timeline):
        super().__init__()
        self.timeline, self.document = timeline, timeline.results.document
        self.scores, self.problems = Scores(timeline.results), QListWidget()
        self.events, self.span = Events(timeline), SpanPanel(timeline)
        self._listed: object = None
        self._span = timeline.view.span
        self.problems.setWordWrap(True)
        self.problems.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.problems.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.addTab(self.scores, "Results")
        self.addTab(self.events, "Events")
        self.addTab(self.span, "Span")
        self.addTab(self.problems, "Problems")
        self.problems.itemClicked.connect(self._point_at)
        self.scores.block_chosen.connect(lambda block: self.chosen.emit(block, ""))
        self.scores.errors_chosen.connect(self._show_errors)
        self.document.analysed.connect(self.list_problems)
        self.document.reported.connect(self._leave_problems)
        timeline.reviews.listed.connect(self._offer_tabs)
        timeline.reviews.picked.connect(self._show_event)
        timeline.view.marked.connect(self._offer_tabs)
        self._offer_tabs()

    def _offer_tabs(self) -> None:
        span, before = self.timeline.view.span, self._span
        self._span = span
        for page, is_offered in (self.events, bool(self.timeline.reviews.lists)), (self.span, span):
            if not is_offered and self.currentWidget() is page:
                self.setCurrentWidget(self.scores)
            self.setTabVisible(self.indexOf(page), bool(is_offered))
        if span and span != before:
            self.setCurrentWidget(self.span)

    def _show_event(self) -> None:
        if self.timeline.reviews.row is not None:
            self.setCurrentWidget(self.events)

    def _show_errors(self, name: str, only: str) -> None:
        reviews = self.timeline.reviews
        reviews.open(name, only)
        reviews.pick(int(reviews.rows[0]) if len(reviews.rows) else None)
        self.events.table.setFocus()

    def _point_at(self, item: QListWidgetItem) -> None:
        self.chosen.emit(*item.data(_PLACE))
        if place := place_in(item.text()):
            self.line_chosen.emit(*place)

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
        title = f"Problems ({len(listed)})" if listed else "Problems"
        self.setTabText(self.indexOf(self.problems), title)
        if document.problems or (listed and not document.frame.reports):
            self.setCurrentWidget(self.problems)
        elif self.currentWidget() is self.problems:
            self.setCurrentWidget(self.scores)

    def _leave_problems(self) -> None:
        document = self.document
        has_results = document.frame.reports and not document.problems
        if has_results and self.currentWidget() is self.problems:
            self.setCurrentWidget(self.scores)
