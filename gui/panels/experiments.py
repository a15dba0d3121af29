"""The panel for sweeps, and for comparing a robust method with its rivals."""

import time
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QUrl
from PyQt6.QtGui import QDesktopServices
from PyQt6.QtWidgets import (
    QDialog,
    QGridLayout,
    QHBoxLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from ..document import Document
from ..edits import with_section
from ..engine.clients import Experimenter
from ..engine.messages import Activity, Conclusion, Job
from ..plots.board import Board
from ..ports import folded
from ..widgets import Choice, label, packed, say

_ROWS = 3
_HINT = "1, 2, 5   or   lin:first:last:count   or   log:first:last:count   or   folder/*.wav"


class Experiments(QDialog):
    """What to vary is the document's own `sweep` section, so it is saved and can be undone."""

    def __init__(self, document: Document, parent: QWidget):
        super().__init__(parent)
        self.document = document
        self.experimenter: Experimenter | None = None
        self.conclusion = Conclusion("")
        self._pace: tuple[float, int] | None = None
        self.resize(860, 620)
        self.rows: list[tuple[Choice, QLineEdit]] = []
        self.form, self.trials = QGridLayout(), QSpinBox()
        self.form.setColumnStretch(2, 1)
        self.trials.setRange(1, 10**7)
        self.trials.editingFinished.connect(self._store)
        self.progress, self.status, self.board = QProgressBar(), label(""), Board(document)
        self.progress.setTextVisible(False)
        self.unused = label(role="warning")
        self.board.empty.setText("Sweep the values above, or compare the graph with its baselines.")
        self.buttons: dict[str, QPushButton] = {}
        for text, act in (
            ("Sweep", lambda: self.start("sweep")),
            ("Compare", lambda: self.start("compare")),
            ("Stop", self.stop),
            ("Open results", self._open),
        ):
            button = self.buttons[text] = QPushButton(text)
            button.setAutoDefault(False)
            button.clicked.connect(act)
        trials = label("Trials of a sweep", wrap=False), self.trials
        bar = packed(QHBoxLayout(), *trials, None, *self.buttons.values(), spacing=6)
        column = QVBoxLayout(self)
        packed(
            column, self.form, bar, self.unused, self.progress, self.status, margin=10, spacing=6
        )
        column.addWidget(self.board, 1)
        document.changed.connect(self._fill)
        self._fill()
        self._show_state()

    def _add_row(self) -> None:
        name, values = Choice(), QLineEdit()
        name.setMinimumWidth(220)
        name.setPlaceholderText("Choose a variable or parameter")
        values.setPlaceholderText(_HINT)
        name.activated.connect(self._store)
        values.editingFinished.connect(self._store)
        for column, widget in enumerate((label("Vary"), name, values)):
            self.form.addWidget(widget, len(self.rows), column)
        self.rows.append((name, values))

    def _stored(self) -> tuple[dict[str, Any], int]:
        section = self.document.graph.sections.get("sweep")
        vary, trials = (
            (section.get("vary"), section.get("trials")) if isinstance(section, dict) else ({}, 1)
        )
        return vary if isinstance(vary, dict) else {}, trials if isinstance(trials, int) else 1

    def _fill(self) -> None:
        (vary, trials), document = self._stored(), self.document
        self.setWindowTitle(f"Sweep and compare {document.name}")
        names = [
            *document.graph.variables,
            *(f"{b}.{p}" for b, info in document.infos.items() for p in info.parameters),
        ]
        while len(self.rows) < max(_ROWS, len(vary)):
            self._add_row()
        for (name, values), chosen in zip(self.rows, [*vary, *[""] * len(self.rows)], strict=False):
            name.clear()
            name.addItems(dict.fromkeys(["", *names, chosen]))
            name.setCurrentIndex(name.findText(chosen) if chosen else -1)
            values.setText(_as_text(vary.get(chosen, "")))
        self.trials.setValue(min(trials, self.trials.maximum()))
        used = document.used_variables()
        unused = [name for name in vary if name in document.graph.variables and name not in used]
        say(self.unused, "".join(f"No running block uses {name}. " for name in unused).strip())

    def _store(self) -> None:
        (before, trials), graph = self._stored(), self.document.graph
        typed = {name.currentText(): values.text().strip() for name, values in self.rows}
        vary = {
            n: before[n] if _as_text(before.get(n)) == text else text
            for n, text in typed.items()
            if n
        }
        if (vary, self.trials.value()) != (before, trials):
            section = {"vary": vary, "trials": self.trials.value()}
            self.document.edit("Change the sweep", with_section(graph, "sweep", section))

    def start(self, kind: str) -> None:
        """A "sweep" or a "compare", of the graph as it is now."""
        self.show()
        self.raise_()
        if self.experimenter:
            return
        self._store()
        document, library = self.document, self.document.library
        out = (library.out / f"{Path(document.name).stem}-{kind}").absolute()
        self.experimenter = Experimenter(kind, Job(folded(document.graph), out, library.seed))
        self.experimenter.reported.connect(self._heard)
        self._pace = None
        self.progress.setRange(0, 0)
        self.status.setText("Starting…")
        self._show_state()

    def stop(self) -> None:
        if self.experimenter:
            self.experimenter.stop()

    def _heard(self, news: tuple[int, int] | Activity | Conclusion) -> None:
        if isinstance(news, Activity):
            self.status.setText(news.text)
            return
        if isinstance(news, Conclusion):
            self.experimenter, self.conclusion = None, news
            self.status.setText(news.text)
            self.board.drop(set(self.board.cards))
            self.board.show_panels({f"panel {n}": panel for n, panel in enumerate(news.panels)})
            self._show_state()
            return
        done, total = news
        since, before = self._pace = self._pace or (time.monotonic(), done)
        left = (time.monotonic() - since) * (total - done) / max(done - before, 1)
        self.progress.setRange(0, total)
        self.progress.setValue(done)
        self.status.setText(
            f"{done:,} of {total:,} runs" + f", {left:,.0f} s left" * (done > before)
        )

    def _show_state(self) -> None:
        self.progress.setVisible(bool(self.experimenter))
        for text, button in self.buttons.items():
            button.setEnabled(bool(self.experimenter) == (text == "Stop"))
        self.buttons["Open results"].setEnabled(bool(self.conclusion.location))

    def _open(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.conclusion.location)))


def _as_text(values: Any) -> str:
    return ", ".join(map(str, values)) if isinstance(values, list) else str(values)
