"""A flowgraph's variables."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PyQt6.QtGui import QAction
from PyQt6.QtWidgets import QFileDialog, QGridLayout, QLabel, QLineEdit, QWidget

from corrflow.runtime.errors import InputError

from .. import edits, ports, theme, variables
from ..document import Document
from ..widgets import Elided, TextField, label, passing_menu, say, sure, tip, tool
from ..wording import typed, written

_SWITCHES = {
    "slider": "Give it a slider in the control panel, or take that away",
    "promote": "Make it a parameter of this subgraph, or no longer",
}


def _add_icon(line: QLineEdit, icon: str, hint: str, act: Callable[[], None]) -> QAction:
    action = sure(line.addAction(theme.icon(icon), QLineEdit.ActionPosition.TrailingPosition))
    action.setToolTip(hint)
    action.triggered.connect(lambda: act())
    return action


class Variables(QWidget):
    def __init__(self, document: Document):
        super().__init__()
        self.document = document
        self.lines: dict[str, QLineEdit] = {}
        self.switches: dict[str, dict[str, QAction]] = {}
        self._rows: list[QWidget] = []
        self._outcomes: dict[str, QLabel] = {}
        self._shape: object = []
        self.new = QLineEdit()
        self.new.setPlaceholderText("Add one: name = value")
        self.new.returnPressed.connect(self._add)
        self.problem = label(role="error")
        self.grid = QGridLayout(self)
        self.grid.setContentsMargins(0, 0, 0, 0)
        self.grid.setSpacing(4)
        self.grid.setColumnStretch(1, 1)
        self.grid.addWidget(label("Variables", "heading"), 0, 0, 1, 3)
        self._rebuild()

    def _rebuild(self) -> None:
        for widget in self._rows:
            widget.hide()
            widget.deleteLater()
        self.lines, self._outcomes, self._rows = {}, {}, []
        for index, name in enumerate(self.document.graph.variables):
            line = self.lines[name] = TextField()
            line.textEdited.connect(lambda text, name=name: self._set(name, text))
            remove = tool("close", "Remove", partial(self._remove, name))
            caption = Elided()
            caption.setText(name)
            caption.setFixedWidth(100)
            caption.setToolTip(tip(name))
            outcome = self._outcomes[name] = label(role="hint")
            names_file, options = self._offers(name)
            self.switches[name] = {
                icon: _add_icon(line, icon, hint, partial(self._toggle, name, icon))
                for icon, hint in _SWITCHES.items()
            }
            if options:
                _add_icon(line, "more", "Choose", partial(self._list, name, options))
            if names_file:
                _add_icon(line, "open", "Choose a file", partial(self._browse, name))
            for column, widget in enumerate((caption, line, remove)):
                self.grid.addWidget(widget, 1 + 2 * index, column)
            self.grid.addWidget(outcome, 2 + 2 * index, 0, 1, 3)
            self._rows += caption, line, remove, outcome
        for row, last in enumerate((self.new, self.problem), 1 + 2 * len(self.lines)):
            self.grid.removeWidget(last)
            self.grid.addWidget(last, row, 0, 1, 3)
        stops = [widget for widget in self._rows if not isinstance(widget, QLabel)]
        if stops:  # they go where `new` is in the order of Tab, and it goes behind them
            for before, after in itertools.pairwise([self.new, *stops, self.new]):
                self.setTabOrder(before, after)
        say(self.problem, "")

    def refresh(self) -> None:
        given = self.document.graph.variables
        if (shape := [(name, self._offers(name)) for name in given]) != self._shape:
            self._shape = shape
            self._rebuild()
        for name, line in self.lines.items():
            if typed(line.text().strip()) != given[name]:
                line.setText(written(given[name]))
                line.setCursorPosition(0)
            self._show_switches(name)
            value = self.document.analysis.variables.get(name, "")
            is_expression = isinstance(given[name], str) and value != given[name]
            worked_out = f"= {value}" if value and is_expression else ""
            remarks = worked_out, self._set_by_host(name), self._comment(name)
            say(self._outcomes[name], "\n".join(filter(None, remarks)))

    def _show_switches(self, name: str) -> None:
        graph = self.document.graph
        states = {
            "slider": (
                variables.amount(graph.variables[name]),
                name in variables.controls_of(graph),
            ),
            "promote": (ports.is_subgraph(graph), name in variables.parameters_of(graph)),
        }
        for icon, (is_offered, is_on) in states.items():
            action = self.switches[name][icon]
            action.setVisible(bool(is_offered or is_on))
            if action.data() != is_on:
                action.setData(is_on)
                action.setIcon(theme.icon(icon, theme.current().accent if is_on else ""))

    def _set_by_host(self, name: str) -> str:
        for graph, block in self.document.hosts[:1]:
            if name in (passed := graph.blocks[block].parameters):
                return f"Runs here use what {block} sets it to: {written(passed[name])}"
        return ""

    def _comment(self, name: str) -> str:
        """The one after the variable in the file."""
        graph = self.document.graph
        number = graph.lines.get(("variables", name))
        return graph.text.split("\n")[number - 1].partition("  # ")[2].strip() if number else ""

    def _offers(self, name: str) -> tuple[bool, list[str]]:
        """Whether the parameters that a variable stands for take a file, and their choices."""
        uses = [
            parameter
            for block, entry in self.document.graph.blocks.items()
            for key, value in entry.parameters.items()
            if value == f"${name}" and (parameter := self.document.infos[block].parameters.get(key))
        ]
        options = dict.fromkeys(written(option) for use in uses for option in use.options)
        return any(use.kinds & {"input", "array"} for use in uses), list(options)

    def _toggle(self, name: str, what: str) -> None:
        document, graph = self.document, self.document.graph
        if what == "promote":
            graph = variables.with_parameter(
                graph, name, name not in variables.parameters_of(graph)
            )
        elif name in variables.controls_of(graph):
            graph = variables.with_control(graph, name, None)
        else:
            graph = variables.with_control(
                graph, name, variables.first_scale(graph, document.infos, name)
            )
        document.edit("Change the parameters" if what == "promote" else "Change the sliders", graph)

    def _list(self, name: str, options: list[str]) -> None:
        line, menu = self.lines[name], passing_menu(self)
        for option in options:
            menu.addAction(option, partial(self._set, name, option))
        menu.popup(line.mapToGlobal(line.rect().bottomLeft()))

    def _browse(self, name: str) -> None:
        graph = self.document.graph
        if chosen := QFileDialog.getOpenFileName(self, name, str(self.document.home))[0]:
            self._set(name, edits.path_text(graph, Path(chosen)))

    def _set(self, name: str, text: str) -> None:
        graph = self.document.graph
        graph = replace(graph, variables={**graph.variables, name: typed(text.strip())})
        self.document.edit(f"Set {name}", graph, merge=self.lines[name])

    def _add(self) -> None:
        name, _, text = (part.strip() for part in self.new.text().partition("="))
        try:
            self.document.edit(f"Set {name}", self.document.graph.with_variable(name, typed(text)))
        except InputError as error:
            say(self.problem, str(error))
        else:
            say(self.problem, "")
            self.new.clear()

    def _remove(self, name: str) -> None:
        self.document.edit(f"Remove {name}", variables.without_variable(self.document.graph, name))
