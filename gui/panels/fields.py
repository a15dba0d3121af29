"""The editor of one parameter, chosen by what the parameter declares."""

import math
from pathlib import Path
from typing import Any, NamedTuple

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QMenu,
    QSlider,
    QVBoxLayout,
    QWidget,
)

from corrflow.runtime.block.parameters import Param

from .. import edits
from ..document import Document
from ..engine.messages import ParameterInfo
from ..widgets import TextField, label, packed, say, sure, tip, tool
from ..wording import brief, sentence, typed, words, written

_STEPS = 1000
_TEXTUAL = frozenset({"text", "input", "output", "none"})


class Scale(NamedTuple):
    """A slider's range."""

    low: float
    high: float
    log: bool

    @classmethod
    def around(cls, value: float, param: Param) -> "Scale":
        """The declared limits where they are near; otherwise a useful range about the value."""
        low = next((limit for limit in (param.gt, param.ge) if limit is not None), -math.inf)
        high = next((limit for limit in (param.lt, param.le) if limit is not None), math.inf)
        if param.gt == 0 and value > 0 and (high > 20 * value):
            return cls(value / 100, min(value * 100, high), True)
        reach = 4 * (abs(value) or 0.25)
        if high - low > 25 * reach:
            low, high = max(low, -reach), min(high, reach)
        return cls(low, high, False)

    def value(self, step: int) -> float:
        part = step / _STEPS
        if self.log:
            return float(f"{self.low * (self.high / self.low) ** part:.3g}")
        digits = 3 - math.floor(math.log10(self.high - self.low or 1))
        return round(self.low + part * (self.high - self.low), digits)

    def step(self, value: float) -> int:
        if self.log:
            return round(_STEPS * math.log(value / self.low, self.high / self.low))
        return round(_STEPS * (value - self.low) / (self.high - self.low or 1))


class _Slider(QSlider):
    def wheelEvent(self, event: Any) -> None:
        event.ignore()  # the wheel scrolls the form, and must not change what passes under it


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
            more = tool("more", "Choose")
            more.setMenu(self.options)
            more.setPopupMode(more.ToolButtonPopupMode.InstantPopup)
            row.addWidget(more)
        if info.kinds & {"input", "output", "array"}:
            row.addWidget(tool("open", "Choose a file", self.browse))
        self.slider = _Slider(Qt.Orientation.Horizontal)
        self.slider.setRange(0, _STEPS)
        self.slider.setSingleStep(5)
        self.slider.setPageStep(50)
        self.slider.valueChanged.connect(self._slid)
        self.slider.sliderReleased.connect(self._end_session)
        self.outcome, self.problem = label(role="chosen"), label(role="error")
        self.help = label(info.param.help.replace("`", ""), "hint")
        parts = row, self.slider, self.outcome, self.problem, self.help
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
        self._place_slider(value)

    def _place_slider(self, value: Any) -> None:
        slides = self.info.param.live and type(value) in (int, float) and math.isfinite(value)
        self.slider.setVisible(slides or (self.info.param.live and self.scale is not None))
        if slides and not self.slider.isSliderDown() and self.document.is_checked:
            if not (self.scale and self.scale.low <= value <= self.scale.high):
                self.scale = Scale.around(value, self.info.param)
            self.slider.blockSignals(True)
            param = self.info.param  # an open limit is out of reach
            self.slider.setRange(self.scale.low == param.gt, _STEPS - (self.scale.high == param.lt))
            if self._at(self.slider.value()) != value:
                self.slider.setValue(self.scale.step(value))
            self.slider.blockSignals(False)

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
        self._commit(
            edits.with_value(self.document.graph, self.block, self.info.name, self._at(step))
        )

    def _chosen(self, value: Any) -> None:
        self._commit(edits.with_value(self.document.graph, self.block, self.info.name, value))
        self._end_session()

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
            text = edits.path_text(
                document.graph, Path(name), document.library.out if writes else None
            )
            self._commit(edits.with_value(document.graph, self.block, self.info.name, text))
            self._end_session()
