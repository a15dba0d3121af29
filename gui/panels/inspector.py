"""The form of the selected block; without one, of the flowgraph itself."""

import re
from dataclasses import replace
from typing import Any

from PyQt6.QtCore import QSignalBlocker, Qt
from PyQt6.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QLineEdit,
    QPlainTextEdit,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from corrflow.runtime.block.parameters import Param
from corrflow.runtime.errors import InputError
from corrflow.runtime.graph.file import renamed

from .. import theme
from ..canvas.scene import Scene
from ..engine.messages import ParameterInfo
from ..widgets import TextField, delay, label, packed, say, scrolling, use_fixed_font
from ..wording import brief, sentence, typed, words, written
from .fields import Field
from .preview import Preview
from .variables import Variables

_TEXT_WIDTH = 250
_LAYOUT_MS = 50


class Form(QWidget):
    def __init__(self, scene: Scene):
        super().__init__()
        self.scene, self.document = scene, scene.document
        self.setObjectName("sheet")
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self.column = packed(QVBoxLayout(self), margin=10, spacing=8)

    def add(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self.column.addWidget(widget)

    def refresh(self) -> None:
        raise NotImplementedError


class GraphForm(Form):
    def __init__(self, scene: Scene):
        super().__init__(scene)
        self.title, self.description = TextField(), QPlainTextEdit()
        self.title.setPlaceholderText("Title")
        self.title.setFont(theme.font(12, bold=True))
        self.description.setPlaceholderText("What the flowgraph does")
        metrics, text = self.description.fontMetrics(), self.document.graph.description
        height = metrics.boundingRect(0, 0, _TEXT_WIDTH, 0, Qt.TextFlag.TextWordWrap, text).height()
        self.description.setFixedHeight(min(max(height + 30, 70), 240))
        self.description.setTabChangesFocus(True)
        self.variables = Variables(self.document)
        self.add(self.title, self.description, self.variables)
        self.column.addStretch(1)
        self.title.textEdited.connect(lambda text: self._set("title", text))
        self.description.textChanged.connect(
            lambda: self._set("description", self.description.toPlainText())
        )

    def _set(self, key: Any, text: Any) -> None:
        self.document.edit(f"Edit {key}", replace(self.document.graph, **{key: text}), merge=key)

    def refresh(self) -> None:
        graph = self.document.graph
        if self.title.text() != graph.title:
            self.title.setText(graph.title)
            self.title.setCursorPosition(0)
        if self.description.toPlainText() != graph.description:
            with QSignalBlocker(self.description):
                self.description.setPlainText(graph.description)
        self.variables.refresh()


class BlockForm(Form):
    def __init__(self, scene: Scene, block: str):
        super().__init__(scene)
        self.block, self.info = block, self.document.infos[block]
        self.name = QLineEdit(block)
        self.name.setFont(theme.font(13, bold=True))
        self.name.editingFinished.connect(self._rename)
        self.problems, self.results = label(role="error"), label(role="chosen")
        self.add(self.name, label(self.info.title, "muted"), self.problems)
        if self.info.summary:
            self.add(label(self.info.summary.replace("`", "")))
        prose = [_prose(paragraph) for paragraph in re.split(r"\n\s*\n", self.info.doc)[1:]]
        equations = [part for part in prose if part.objectName() == "equation"][:1]
        self.add(*equations)
        self.preview = None
        if self.info.type == "file_source":
            self.add(preview := Preview(scene, block))
            self.preview = preview
        unknown = [
            k for k in self.document.graph.blocks[block].parameters if k not in self.info.parameters
        ]
        declared = [*self.info.parameters.values(), *map(_undeclared, unknown)]
        declared.sort(key=lambda info: not info.required)
        self.fields = {info.name: Field(self.document, block, info) for info in declared}
        self.add(*self.fields.values(), self.results)
        self.switches = {"enabled": QCheckBox("Enabled"), "bypass": QCheckBox("Bypass")}
        for key, box in self.switches.items():
            box.clicked.connect(lambda checked, key=key: self._set(key, checked))
        self.condition, self.note = TextField(), TextField()
        self.condition.setPlaceholderText("Enabled only if… (an expression)")
        self.condition.textEdited.connect(lambda text: self._set("enabled", _condition(text)))
        self.note.setPlaceholderText("Note")
        self.note.textEdited.connect(lambda text: self._set("note", text))
        self.column.addLayout(packed(QHBoxLayout(), *self.switches.values(), None, spacing=12))
        self.add(self.condition, self.note)
        self.add(*(part for part in prose if part not in equations))
        self.column.addStretch(1)

    def _rename(self) -> None:
        document, new = self.document, self.name.text().strip()
        if new != self.block and self.block in document.graph.blocks:
            try:
                graph = renamed(self.scene.placed(), self.block, new)
            except InputError as error:
                say(self.problems, str(error))
                return
            still_chosen = self.scene.selected_blocks() == [self.block]
            document.edit(f"Rename {self.block}", graph)
            if still_chosen:
                self.scene.select([new])

    def _set(self, key: Any, value: Any) -> None:
        graph = self.document.graph
        graph = graph.with_block(self.block, replace(graph.blocks[self.block], **{key: value}))
        merge = None if isinstance(value, bool) else (self, key)
        self.document.edit(f"Set {key}", graph, merge)

    def refresh(self) -> None:
        document, entry = self.document, self.document.graph.blocks[self.block]
        for field in self.fields.values():
            field.refresh()
        own = [p for p in document.problems if p.block == self.block]
        general = [p.message for p in own if p.parameter not in self.fields]
        say(self.problems, "\n".join(map(sentence, general)))
        report = document.report(self.block)
        say(self.results, "\n".join(f"{words(k)}: {brief(v)}" for k, v in report.items()))
        for key, box in self.switches.items():
            box.setChecked(bool(getattr(entry, key)))
        condition = "" if isinstance(entry.enabled, bool) else written(entry.enabled)
        if _condition(self.condition.text()) != entry.enabled:
            self.condition.setText(condition)
        if self.note.text() != entry.note:
            self.note.setText(entry.note)
        if self.preview:
            self.preview.refresh()


def _condition(text: str) -> bool | str:
    value = typed(text.strip() or "true")
    return value if isinstance(value, bool) else text


def _undeclared(name: str) -> ParameterInfo:
    """A value that the block does not know, or whose block is missing. It stays until cleared."""
    return ParameterInfo(name, Param(), frozenset(), (), "", False, "any value")


def _prose(paragraph: str) -> QWidget:
    """An indented paragraph of a docstring is an equation or an example, and keeps its lines."""
    if paragraph.startswith((" ", ">>>")):
        text = label(
            "\n".join(line.strip() for line in paragraph.splitlines()),
            "equation" if paragraph[0] == " " else "muted",
        )
        use_fixed_font(text, 11)
    else:
        text = label(re.sub(r"\n(?!- )\s*", " ", paragraph).replace("`", ""), "muted")
    text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return text


class Inspector(QScrollArea):
    def __init__(self, scene: Scene):
        super().__init__()
        self.scene = scene
        self.form: Any = None
        self._subject: object = ()
        document = scene.document
        for signal in scene.picked, document.changed, document.analysed, document.reported:
            signal.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        document, names = self.scene.document, self.scene.selected_blocks()
        subject = (names[0], document.infos[names[0]]) if len(names) == 1 else None
        if subject != self._subject:
            self._subject = subject
            self.form = BlockForm(self.scene, subject[0]) if subject else GraphForm(self.scene)
            scrolling(self, self.form)
        self.form.refresh()

    def reveal(self, parameter: str) -> None:
        if isinstance(self.form, BlockForm) and (field := self.form.fields.get(parameter)):
            delay(field, _LAYOUT_MS, lambda: self.ensureWidgetVisible(field)).start()
