"""Small parts that many panels use."""

import contextlib
import html
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from PyQt6.QtCore import QEvent, QObject, QSize, Qt, QTimer
from PyQt6.QtGui import QColor, QFontDatabase, QKeySequence, QPainter, QPolygonF
from PyQt6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFileDialog,
    QLabel,
    QLayout,
    QLineEdit,
    QMenu,
    QMessageBox,
    QPushButton,
    QScrollArea,
    QToolButton,
    QWidget,
)

from corrflow.runtime.errors import CorrflowError, InputError, explain

from . import theme

FLOWGRAPHS = "Flowgraphs (*.yaml *.yml)"
PIN_HINT = "Pin: keep this wire in view, also in later runs"
Box = TypeVar("Box", bound=QBoxLayout)
Part = TypeVar("Part")


def sure(part: Part | None) -> Part:
    """PyQt's stubs call every pointer optional, also those that Qt always gives."""
    assert part is not None
    return part


def label(text: str = "", role: str = "", *, wrap: bool = True) -> QLabel:
    """Always plain text: much of it comes from users' files."""
    result = QLabel()
    result.setTextFormat(Qt.TextFormat.PlainText)
    result.setObjectName(role)
    result.setWordWrap(wrap)
    result.setMinimumWidth(1)
    result.setText(text)
    return result


class Elided(QLabel):
    """One line of plain text, which ends in dots where it has no room."""

    def __init__(self, role: str = ""):
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setObjectName(role)
        self.setMinimumWidth(1)

    def paintEvent(self, event: Any) -> None:
        box = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, box.width())
        painter = QPainter(self)
        painter.drawText(box, Qt.AlignmentFlag.AlignVCenter, text)
        painter.end()


class Choice(QComboBox):
    """A combo box with an arrow, which a style sheet can only take from an image file."""

    def paintEvent(self, event: Any) -> None:
        super().paintEvent(event)
        painter = QPainter(self)
        theme.icon("more").paint(painter, self.width() - 19, self.height() // 2 - 8, 16, 16)
        painter.end()


class TextField(QLineEdit):
    """A field whose edits are the document's, and so are undone by the document."""

    def event(self, event: Any) -> bool:
        keys = QKeySequence.StandardKey
        if event.type() == QEvent.Type.ShortcutOverride and (
            event.matches(keys.Undo) or event.matches(keys.Redo)
        ):
            return False
        return super().event(event)


def say(target: QLabel, text: str) -> None:
    """Show a label only while it has something to say."""
    target.setText(text)
    target.setVisible(bool(text))


def tip(text: str) -> str:
    """Plain text for a tool tip, which would otherwise be read as HTML."""
    return f"<qt>{html.escape(text).replace(chr(10), '<br>')}</qt>" if text else ""


def tool(icon: str, hint: str, action: Callable[[], object] | None = None) -> QToolButton:
    button = QToolButton()
    button.setIcon(theme.icon(icon))
    button.setIconSize(QSize(14, 14))
    button.setToolTip(hint)
    button.setAccessibleName(hint)
    if action:
        button.clicked.connect(lambda: action())
    return button


def menu_button(icon: str, hint: str, menu: QMenu) -> QToolButton:
    button = tool(icon, hint)
    button.setMenu(menu)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return button


def small_button(text: str, action: Callable[[], object] | None = None) -> QPushButton:
    button = QPushButton(text)
    button.setObjectName("small")
    if action:
        button.clicked.connect(lambda: action())
    return button


def add_check(menu: QMenu, text: str, checked: bool, action: Callable[[], object]) -> None:
    entry = sure(menu.addAction(text.replace("&", "&&"), action))
    entry.setCheckable(True)
    entry.setChecked(checked)


def passing_menu(parent: QWidget) -> QMenu:
    """Return a menu that is deleted when it closes."""
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return menu


def use_fixed_font(widget: QWidget, pixels: int) -> None:
    family = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
    widget.setStyleSheet(f"font-family: '{family}'; font-size: {pixels}px")


def delay(parent: QObject, milliseconds: int, action: Callable[[], object]) -> QTimer:
    """Return a timer that acts once, so long after each `start()`, unless its parent has gone."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(action)
    return timer


def polygon(x: NDArray[Any], y: NDArray[Any]) -> QPolygonF:
    """Return many points for Qt to draw, without a Python object for each."""
    result = QPolygonF()
    result.resize(len(x))
    if len(x):
        memory: Any = result.data()
        memory.setsize(16 * len(x))
        points = np.frombuffer(memory, float).reshape(-1, 2)
        points[:, 0], points[:, 1] = x, y
    return result


def packed(box: Box, *parts: QWidget | QLayout | None, margin: int = 0, spacing: int = 4) -> Box:
    """Fill a layout. None is a stretch."""
    box.setContentsMargins(margin, margin, margin, margin)
    box.setSpacing(spacing)
    for part in parts:
        if isinstance(part, QWidget):
            box.addWidget(part)
        elif part is None:
            box.addStretch(1)
        else:
            box.addLayout(part)
    return box


def legend_entry(glyph: str, colour: QColor, text: str) -> str:
    name, shade = html.escape(text).replace(" ", "&nbsp;"), colour.name(QColor.NameFormat.HexArgb)
    return f'<b style="color:{shade}">{glyph}</b>&nbsp;{name}'


def place_legend(legend: QLabel, room: int, heading: QBoxLayout, column: QBoxLayout) -> bool:
    """Put a legend beside its title if it fits there, and else under it. True if beside."""
    legend.setWordWrap(False)
    beside = legend.sizeHint().width() <= room
    legend.setWordWrap(not beside)
    if beside != (heading.indexOf(legend) >= 0):
        (column if beside else heading).removeWidget(legend)
        (heading if beside else column).insertWidget(1, legend)
    legend.setIndent(0 if beside else 6)
    return beside


def scrolling(area: QScrollArea, content: QWidget) -> None:
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    if old := area.takeWidget():
        old.deleteLater()  # it may be in the middle of one of its own signals
    area.setWidget(content)


def message(parent: QWidget, text: str, buttons: Any = QMessageBox.StandardButton.Ok) -> Any:
    """Say something, and return the button that was pressed."""
    box = QMessageBox(QMessageBox.Icon.NoIcon, "corrflow", "", buttons, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    return QMessageBox.StandardButton(box.exec())


def confirm(parent: QWidget, question: str) -> bool:
    buttons = QMessageBox.StandardButton
    return bool(message(parent, question, buttons.Yes | buttons.Cancel) == buttons.Yes)


def may_close(parent: QWidget, work: str, save: Callable[[], bool]) -> bool:
    """Ask what to do with unsaved work. False if it is to stay open."""
    button = QMessageBox.StandardButton
    answer = message(parent, f"Save {work}?", button.Save | button.Discard | button.Cancel)
    return bool(answer == button.Discard or (answer == button.Save and save()))


def with_ending(parent: QWidget, path: Path, suffix: str) -> Path | None:
    """Complete a name from a save dialog, which has only asked about replacing it as typed."""
    full = path if path.suffix else path.with_suffix(suffix)
    allowed = full == path or not full.exists() or confirm(parent, f"Replace {full}?")
    return full if allowed else None


def choose_export(parent: QWidget, start: Path, suffixes: Sequence[str]) -> Path | None:
    """Ask where to save a file of one of some kinds. Raises `InputError` for another ending."""
    kinds = {f"{suffix[1:].partition('-')[0].upper()} (*{suffix})": suffix for suffix in suffixes}
    name, kind = QFileDialog.getSaveFileName(parent, "Export", str(start), ";;".join(kinds))
    path = with_ending(parent, Path(name), kinds.get(kind, suffixes[0])) if name else None
    if path and path.suffix.lower() not in suffixes:
        raise InputError(f"'{path.name}' must end in one of: {', '.join(suffixes)}.")
    return path and path.absolute()


@contextlib.contextmanager
def reporting_errors(parent: QWidget) -> Iterator[None]:
    try:
        yield
    except (CorrflowError, OSError) as error:
        message(parent, explain(error))
