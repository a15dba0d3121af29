"""The editor of one parameter, chosen by what the parameter declares."""

import math
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QSignalBlocker
from PyQt6.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QMenu,
    QVBoxLayout,
    QWidget,
)

from corrflow.runtime.editing.uses import variables_behind

from .. import edits, ports, variables
from ..document import Document
from ..engine.messages import ParameterInfo
from ..variables import STEPS, Scale
from ..widgets import TextField, label, menu_button, packed, say, small_button, sure, tip, tool
from ..wording import brief, sentence, typed, words, written
from .controls import Slider

_TEXTUAL = frozenset({"text", "input", "output", "none"})


class Field(QWidget):
    """Empty means the default. Anything may be an expression, so nearly everything is text."""

    def __init__(self, document: Document, block: str, info: ParameterInfo):
        super().__init__()
        self.document, self.block, self.info = document, block, info
        self.session = 0
        """Changes within one session undo together."""
        self.scale: Scale | None = None
        self.line = TextField()
        self.line.setPlaceholderText("required" if info.required else info.default)
        self.line.setAccessibleName(info.name)
        self.line.textEdited.connect(self._typed)
        self.line.editingFinished.connect(self._end_session)
        unit = f" ({info.param.unit})" if info.param.unit else ""
        name = label(words(info.name) + unit)
        name.setFixedWidth(100)
        row = packed(QHBoxLayout(), name, self.line)
        if info.options:
            self.options = QMenu(self)
            for option in info.options:
                self.options.addAction(written(option), lambda option=option: self._chosen(option))
            row.addWidget(menu_button("more", "Choose", self.options))
        if info.kinds & {"input", "output", "array"}:
            row.addWidget(tool("open", "Choose a file", self.browse))
        self.promote = tool("promote", "Make it a parameter of this subgraph", self._promote)
        row.addWidget(self.promote)
        self.slider, self.sliders = Slider(), small_button("", self._add_controls)
        self.slider.valueChanged.connect(self._slid)
        self.slider.sliderReleased.connect(self._end_session)
        self.outcome, self.problem = label(role="chosen"), label(role="error")
        self.help = label(info.param.help.replace("`", ""), "hint")
        offer = packed(QHBoxLayout(), self.sliders, None)
        parts = row, self.slider, self.outcome, offer, self.problem, self.help
        packed(QVBoxLayout(self), *parts, spacing=2)
        self.help.setVisible(bool(info.param.help))
        live = " It can change during a run." * info.param.live
        self.setToolTip(tip(f"Takes {info.expectation}.{live}"))

    def refresh(self) -> None:
        document, key = self.document, self.info.name
        given = document.graph.blocks[self.block].parameters.get(key)
        if self._parsed(self.line.text()) != given and self.line.text() != written(given):
            self.line.setText(written(given))
            self.line.setCursorPosition(0)
        problems = [
            p.message for p in document.problems if (p.block, p.parameter) == (self.block, key)
        ]
        say(self.problem, "\n".join(map(sentence, problems)))
        if bool(self.line.property("wrong")) != bool(problems):
            self.line.setProperty("wrong", bool(problems))
            sure(self.line.style()).polish(self.line)
        value = document.analysis.values.get(self.block, {}).get(key)
        chosen = document.report(self.block).get(key)
        if chosen is not None and value == "auto":
            say(self.outcome, f"auto chose {brief(chosen)}")
        else:
            worked_out = isinstance(given, str) and value is not None and brief(value) not in given
            say(self.outcome, f"= {brief(value)}" if worked_out else "")
        is_parameter = str(given).removeprefix("$") in variables.parameters_of(document.graph)
        self.promote.setVisible(ports.is_subgraph(document.graph) and not is_parameter)
        self._place_slider(value)

    def _behind_formula(self) -> list[str]:
        """The plain variables that its formula depends on, and that have no slider yet."""
        graph = self.document.graph
        names = variables_behind(graph, [variables.formula_of(graph, self.block, self.info.name)])
        controls = variables.controls_of(graph)
        return [n for n in names if variables.amount(graph.variables[n]) and n not in controls]

    def _add_controls(self) -> None:
        document, graph = self.document, self.document.graph
        for name in self._behind_formula():
            scale = variables.first_scale(graph, document.infos, name)
            graph = variables.with_control(graph, name, scale)
        document.edit("Add a slider", graph)

    def _promote(self) -> None:
        graph, key = self.document.graph, self.info.name
        value = graph.blocks[self.block].parameters.get(key, typed(self.info.default))
        graph, name = variables.promoted(graph, self.block, key, value)
        self.document.edit(f"Promote {key}", variables.with_parameter(graph, name, True))

    def _place_slider(self, value: Any) -> None:
        """A slider would replace a formula, so there its variables are offered sliders."""
        is_live = self.info.param.live
        formula = variables.formula_of(self.document.graph, self.block, self.info.name)
        names = self._behind_formula() if is_live else []
        self.sliders.setText(f"Add a slider for {', '.join(names)}")
        self.sliders.setVisible(bool(names))
        slides = is_live and type(value) in (int, float) and math.isfinite(value)
        self.slider.setVisible(not formula and (slides or (is_live and self.scale is not None)))
        if slides and not self.slider.isSliderDown() and self.document.is_checked:
            if not (self.scale and self.scale.low <= value <= self.scale.high):
                self.scale = Scale.around(value, self.info.param)
            param = self.info.param  # an open limit is out of reach
            steps = self.scale.low == param.gt, STEPS - (self.scale.high == param.lt)
            with QSignalBlocker(self.slider):
                self.slider.setRange(*steps)
                if self._at(self.slider.value()) != value:
                    self.slider.setValue(self.scale.step(value))

    def _at(self, step: int) -> float:
        assert self.scale
        value = self.scale.value(step)
        return value if "number" in self.info.kinds else round(value)

    def _parsed(self, text: str) -> Any:
        if self.info.kinds and self.info.kinds <= _TEXTUAL:
            return text or None
        if "list" in self.info.kinds and text.strip() and text.strip()[0] not in "[$":
            text = f"[{text}]" if text.strip() not in self.document.graph.variables else text
        return typed(text.strip()) if text.strip() else None

    def _typed(self, text: str) -> None:
        graph, key, value = self.document.graph, self.info.name, self._parsed(text)
        if value is None:
            self._commit(graph.without_parameter(self.block, key))
        else:
            self._commit(graph.with_parameter(self.block, key, value))

    def _slid(self, step: int) -> None:
        self._set(self._at(step))

    def _chosen(self, value: Any) -> None:
        self._set(value)
        self._end_session()

    def _set(self, value: Any) -> None:
        self._commit(edits.with_value(self.document.graph, self.block, self.info.name, value))

    def _commit(self, graph: Any) -> None:
        self.document.edit(f"Set {self.info.name}", graph, merge=(self, self.session))

    def _end_session(self) -> None:
        self.session += 1

    def browse(self) -> None:
        document, writes = self.document, "output" in self.info.kinds
        folder = document.library.out if writes else document.home
        patterns = " ".join(f"*{suffix}" for suffix in self.info.param.suffixes)
        kinds = f"Data files ({patterns});;" * bool(patterns) + "All files (*)"
        dialog = QFileDialog.getSaveFileName if writes else QFileDialog.getOpenFileName
        if name := dialog(self, words(self.info.name), str(folder), kinds)[0]:
            self._chosen(edits.path_text(document.graph, Path(name), folder if writes else None))
