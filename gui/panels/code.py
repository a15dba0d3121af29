"""A small editor for a plugin's file, which lists the errors in it and goes to their lines."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import (
    QColor,
    QKeySequence,
    QShortcut,
    QSyntaxHighlighter,
    QTextCursor,
    QTextFormat,
)
from PyQt6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QListWidget,
    QPlainTextEdit,
    QPushButton,
    QTextEdit,
    QVBoxLayout,
    QWidget,
)

from corrflow.runtime.block.context import drafts
from corrflow.runtime.errors import InputError

from .. import theme
from ..widgets import confirm, label, may_close, packed, reporting_errors, sure, use_fixed_font

_PLACE = re.compile(r"(?:^\s*|: )((?:[A-Za-z]:)?[/\\][^:\n]*\.py):(\d+)", re.MULTILINE)
_INDENT = "    "


def place_in(problem: str) -> tuple[Path, int] | None:
    """Return the Python file and the line that a problem's text blames, if it does."""
    match = _PLACE.search(problem)
    return (Path(match[1]), int(match[2])) if match and Path(match[1]).is_file() else None


class _Colours(QSyntaxHighlighter):
    """Keywords, decorators, text and comments. A line's state says that it ends in a docstring."""

    _TOKEN = re.compile(
        r'(?P<good>""".*?(?:"""|(?P<open>$))|"[^"]*"|\'[^\']*\')|(?P<muted>#.*)|(?P<warning>@\w+)|'
        r"(?P<accent>\b(?:and|as|class|def|elif|else|False|for|from|if|import|in|is|lambda|None|not|"
        r"or|raise|return|True|while|with)\b)"
    )

    def highlightBlock(self, text: str | None) -> None:
        lead = '"""' if self.previousBlockState() == 1 else ""
        self.setCurrentBlockState(0)
        for match in self._TOKEN.finditer(lead + (text or "")):
            start = max(match.start() - len(lead), 0)
            colour = QColor(getattr(theme.current(), str(match.lastgroup)))
            self.setFormat(start, match.end() - len(lead) - start, colour)
            self.setCurrentBlockState(int(match["open"] is not None))


class _Text(QPlainTextEdit):
    def keyPressEvent(self, event: Any) -> None:
        cursor = self.textCursor()
        before = cursor.block().text()[: cursor.positionInBlock()]
        if event.key() == Qt.Key.Key_Tab:
            self.insertPlainText(_INDENT)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            indent = before[: len(before) - len(before.lstrip())]
            self.insertPlainText("\n" + indent + (_INDENT if before.endswith(":") else ""))
        else:
            super().keyPressEvent(event)


class CodePane(QDialog):
    saved = pyqtSignal()

    def __init__(self, parent: QWidget, path: Path):
        super().__init__(parent)
        self.path, self._on_disk = path, path.read_bytes()
        try:
            text = self._on_disk.decode()
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text.") from None
        self.text, self.errors = _Text(text), QListWidget()
        self.place = label(role="hint", wrap=False)
        use_fixed_font(self.text, 13)
        self.text.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self._colours = _Colours(self.text.document())
        self.errors.setMaximumHeight(96)
        self.errors.setWordWrap(True)
        self.errors.itemClicked.connect(lambda item: self.go_to(sure(place_in(item.text()))[1]))
        save = QPushButton("Save (Ctrl+S)")
        save.setAutoDefault(False)
        save.clicked.connect(self.save)
        QShortcut(QKeySequence("Ctrl+S"), self).activated.connect(self.save)
        bar = packed(QHBoxLayout(), self.place, None, save)
        packed(QVBoxLayout(self), self.text, self.errors, bar, margin=8)
        self.setWindowTitle(f"{path}[*]")
        self.resize(860, 620)
        self.text.modificationChanged.connect(self.setWindowModified)
        self.text.cursorPositionChanged.connect(self._show_line)
        self._show_line()

    @property
    def line(self) -> int:
        return self.text.textCursor().blockNumber() + 1

    def _show_line(self) -> None:
        self.place.setText(f"Line {self.line}")

    def _cursor_at(self, line: int) -> QTextCursor:
        document = sure(self.text.document())
        return QTextCursor(document.findBlockByNumber(min(line, document.blockCount()) - 1))

    def go_to(self, line: int) -> None:
        self.text.setTextCursor(self._cursor_at(max(line, 1)))
        self.text.centerCursor()
        self.text.setFocus()

    def list_errors(self, problems: Iterable[str]) -> None:
        """List those that lie in this file, and tint their lines."""
        self.errors.clear()
        tinted = []
        for problem in dict.fromkeys(problems):
            if (place := place_in(problem)) and place[0].resolve() == self.path.resolve():
                self.errors.addItem(problem)
                tinted.append(mark := QTextEdit.ExtraSelection())
                mark.cursor = self._cursor_at(max(place[1], 1))
                mark.format.setBackground(theme.faded(theme.current().error, 0.2))
                mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
        self.text.setExtraSelections(tinted)
        self.errors.setVisible(bool(tinted))

    def save(self) -> bool:
        with reporting_errors(self):
            is_changed = self.path.exists() and self.path.read_bytes() != self._on_disk
            if is_changed and not confirm(
                self, f"{self.path.name} has been changed elsewhere. Save over it?"
            ):
                return False
            # Unlike toPlainText, this leaves no-break spaces as they are.
            ending = "\r\n" if b"\r\n" in self._on_disk else "\n"
            content = sure(self.text.document()).toRawText().replace("\u2029", ending).encode()
            with drafts() as context:
                context.draft(self.path.resolve()).write_bytes(content)
            self._on_disk = content
            sure(self.text.document()).setModified(False)
            self.saved.emit()
            return True
        return False

    def reject(self) -> None:
        """Close, by Escape or the window's button."""
        work = f"the changes to {self.path.name}"
        if not self.isWindowModified() or may_close(self, work, self.save):
            super().reject()


class CodePanes(dict[Path, CodePane]):
    """A window's panes, by their files. `saved` is called after each save."""

    def __init__(self, window: QWidget, saved: Callable[[], None]):
        super().__init__()
        self.window, self.saved = window, saved

    def open(self, path: Path, line: int) -> None:
        if path in self and not self[path].isVisible():  # its file may have changed since
            self.pop(path).deleteLater()
        if path not in self:
            self[path] = CodePane(self.window, path)
            self[path].saved.connect(self.saved)
        self[path].show()
        self[path].raise_()
        if line:
            self[path].go_to(line)
