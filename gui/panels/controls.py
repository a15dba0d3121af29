"""The control panel: sliders for the variables that the flowgraph's `controls` section names."""

from typing import Any

from PyQt6.QtCore import QSignalBlocker, Qt
from PyQt6.QtWidgets import QGridLayout, QHBoxLayout, QInputDialog, QMenu, QSlider, QWidget

from corrflow.runtime.errors import InputError

from .. import variables
from ..document import Document
from ..variables import STEPS, Scale
from ..widgets import Elided, label, menu_button, packed, reporting_errors, say, tip
from ..wording import typed, written

_MOST_ACROSS = 4
_ROW_HEIGHT = 26


class Slider(QSlider):
    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.setRange(0, STEPS)
        self.setSingleStep(5)
        self.setPageStep(50)

    def wheelEvent(self, event: Any) -> None:
        event.ignore()  # the wheel scrolls a form, and must not change what passes under it


class Control(QWidget):
    def __init__(self, document: Document, name: str):
        super().__init__()
        self.document, self.name = document, name
        self.scale, self.is_whole, self._session = Scale(0, 1), False, 0
        self.slider, self.value = Slider(), Elided()
        self.slider.setAccessibleName(name)
        self.value.setFixedWidth(64)
        self.remark = label(role="warning", wrap=False)
        self.menu = QMenu(self)
        self.menu.addAction("Range…", self._ask_range)
        self.menu.addAction("Remove the slider", lambda: self._set_scale(None))
        more = menu_button("more", "Change or remove this slider", self.menu)
        caption = label(name, "heading", wrap=False)
        packed(QHBoxLayout(self), caption, self.slider, self.value, self.remark, more, spacing=6)
        self.setMaximumWidth(520)
        self.slider.valueChanged.connect(self._slid)
        self.slider.sliderReleased.connect(self._end_session)

    def refresh(self, scale: Scale) -> None:
        document, graph = self.document, self.document.graph
        given, analysis = graph.variables[self.name], document.analysis
        uses = [
            info
            for block, info, _ in variables.uses_of(graph, document.infos, self.name)
            if block not in analysis.dropped
        ]
        self.scale = scale
        self.is_whole = any("integer" in use.kinds and "number" not in use.kinds for use in uses)
        self.value.setText(written(given))
        self.setToolTip(tip(f"{self.name}: {written(scale.low)} to {written(scale.high)}"))
        amount = variables.amount(given)
        self.slider.setEnabled(bool(amount))
        is_unused = document.library.loaded and self.name not in document.used_variables()
        say(self.remark, "a formula" if not amount else "not used" if is_unused else "")
        if amount and not self.slider.isSliderDown() and self._at(self.slider.value()) != amount[0]:
            with QSignalBlocker(self.slider):
                self.slider.setValue(scale.step(amount[0]))

    def _at(self, step: int) -> float:
        value = self.scale.value(step)
        return round(value) if self.is_whole else value

    def _slid(self, step: int) -> None:
        graph, value = self.document.graph, self._at(step)
        if amount := variables.amount(graph.variables[self.name]):
            graph = graph.with_variable(
                self.name, written(value) + amount[1] if amount[1] else value
            )
            self.document.edit(f"Set {self.name}", graph, merge=(id(self), self._session))

    def _end_session(self) -> None:
        self._session += 1

    def _ask_range(self) -> None:
        now = written(self.scale.written())[1:-1]
        question = "The least and the greatest value, and perhaps log:"
        text, accepted = QInputDialog.getText(self, self.name, question, text=now)
        with reporting_errors(self):
            if accepted and not (scale := Scale.read(typed(f"[{text}]"))):
                raise InputError("Type two rising numbers, such as 0, 30 or 0.001, 1, log.")
            if accepted:
                self._set_scale(scale)

    def _set_scale(self, scale: Scale | None) -> None:
        graph = variables.with_control(self.document.graph, self.name, scale)
        self.document.edit("Change the sliders", graph)


class Controls(QWidget):
    def __init__(self, document: Document):
        super().__init__()
        self.document = document
        self.controls: dict[str, Control] = {}
        self.grid = QGridLayout(self)
        self.grid.setContentsMargins(4, 0, 4, 0)
        self.grid.setHorizontalSpacing(18)
        self.grid.setVerticalSpacing(0)
        for signal in document.changed, document.analysed:
            signal.connect(self.refresh)
        self.refresh()

    @property
    def needed_height(self) -> int:
        return -(-len(self.controls) // _MOST_ACROSS) * _ROW_HEIGHT

    def refresh(self) -> None:
        scales = variables.controls_of(self.document.graph)
        if list(scales) != list(self.controls):
            for control in self.controls.values():
                self.grid.removeWidget(control)
                control.hide()
                control.deleteLater()
            self.controls = {name: Control(self.document, name) for name in scales}
            for index, control in enumerate(self.controls.values()):
                self.grid.addWidget(control, *divmod(index, _MOST_ACROSS))
            for column in range(_MOST_ACROSS):
                self.grid.setColumnStretch(column, int(column < max(len(scales), 3)))
        for name, scale in scales.items():
            self.controls[name].refresh(scale)
