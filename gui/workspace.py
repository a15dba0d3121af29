"""The tabs, docks and files of the main window, which the commands act on."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QByteArray, QSettings, QSize, Qt, QTimer, pyqtSignal
from PyQt6.QtGui import QGuiApplication, QUndoGroup
from PyQt6.QtWidgets import (
    QApplication,
    QFileDialog,
    QMainWindow,
    QProgressBar,
    QTabBar,
    QTabWidget,
    QWidget,
)

from corrflow.runtime.graph.file import read_graph
from corrflow.runtime.graph.locations import relative_name, shipped_folder
from corrflow.runtime.graph.model import Graph

from . import recovery, theme
from .docks import Docks
from .document import Document
from .library import Library
from .palette import Palette
from .panels.code import CodePanes
from .panels.start_page import StartPage
from .tab import Tab
from .timeline.backup import recovered_corrections
from .widgets import (
    FLOWGRAPHS,
    Elided,
    confirm,
    may_close,
    message,
    reporting_errors,
    sure,
    tip,
    tool,
    with_ending,
)

_MOST_RECENT = 10


class Workspace(QMainWindow):
    """The main window without its menus. It opens, saves and closes the tabs.

    `state` is the folder for the settings, copies of unsaved work and the examples' outputs.
    """

    tab_added = pyqtSignal(Tab)
    state_changed = pyqtSignal()

    def __init__(self, library: Library, state: Path):
        super().__init__()
        self.library, self.backups, self.scratch = library, state / "unsaved", state / "examples"
        self.settings = QSettings(str(state / "editor.ini"), QSettings.Format.IniFormat)
        system_dark = sure(QGuiApplication.styleHints()).colorScheme() == Qt.ColorScheme.Dark
        theme.apply(theme.DARK if self.settings.value("dark", system_dark, bool) else theme.LIGHT)
        self.setWindowIcon(theme.icon("logo", theme.LIGHT.accent))
        self.tabs: dict[QWidget, Tab] = {}
        self.histories = QUndoGroup(self)
        self.start, self.blocks, self.tab_widget = StartPage(), Palette(), QTabWidget()
        self.tab_widget.setDocumentMode(True)
        self.tab_widget.setMovable(True)
        self.tab_widget.addTab(self.start, "Start")
        self.setCentralWidget(self.tab_widget)
        self.docks = Docks(self, self.blocks, self.settings.value("docks"))
        self.panes = CodePanes(self, library.poll)
        self.status, self.progress = Elided(), QProgressBar()
        self.status.setContentsMargins(6, 0, 0, 0)
        self.progress.setFixedWidth(140)
        self.progress.setTextVisible(False)
        sure(self.statusBar()).addWidget(self.status, 1)
        sure(self.statusBar()).addPermanentWidget(self.progress)
        self._connect()

    def restore(self) -> None:
        """Take the size that the window last had, and reopen work that was left unsaved."""
        self.resize(sure(self.screen()).availableSize().boundedTo(QSize(1500, 940)))
        self.restoreGeometry(self.settings.value("geometry", QByteArray()))
        self._switch()
        for backup in recovery.abandoned(self.library, self.backups):
            self._add(backup).status = "Recovered: these changes had not been saved."
            self.update_state()
        if files := recovered_corrections(self.backups, self.backups.with_name("recovered")):
            listed = "\n".join(map(str, files))
            text = (
                f"Corrected events that had not been saved are kept, for an event source:\n{listed}"
            )
            QTimer.singleShot(0, lambda: message(self, text))  # once the window shows

    def _connect(self) -> None:
        self.library.changed.connect(self._list_blocks)
        self.library.changed.connect(self._list_errors)
        application: Any = QApplication.instance()
        application.focusChanged.connect(self._choose_history)
        self.tab_widget.currentChanged.connect(self._switch)
        self.start.new.clicked.connect(self.new)
        self.start.open.clicked.connect(self.choose_file)
        self.start.file_chosen.connect(self.open)
        self.start.example_chosen.connect(self._run_example)
        self.start.list_recent(self.recent())
        if self.library.loaded:
            self._list_blocks()

    def _list_blocks(self) -> None:
        if self.library.loaded:
            offered = self.tab.document.offered if self.tab else self.library.catalogue.blocks
            self.blocks.offer(offered.values())

    def _choose_history(self) -> None:
        """Undo acts on the corrections while the events have the focus, and else on the graph."""
        tab, focus = self.tab, self.focusWidget()
        history = tab.document.history if tab else None
        if tab and (review := tab.reviews.active) and review.history.count():
            is_reviewing = focus in (tab.timeline, tab.findings.events.table)
            history = review.history if is_reviewing else history
            self.histories.addStack(review.history)
        self.histories.setActiveStack(history)

    def keyPressEvent(self, event: Any) -> None:
        """Escape leaves any field that has no use for it."""
        if event.key() == Qt.Key.Key_Escape and (tab := self.tab):
            in_plots = tab.plots.isAncestorOf(self.focusWidget()) or self.docks.is_enlarged
            (tab.timeline if in_plots and tab.timeline.isVisible() else tab.canvas).setFocus()
        else:
            super().keyPressEvent(event)

    @property
    def tab(self) -> Tab | None:
        """The tab in front, or None on the start page."""
        return self.tabs.get(self.tab_widget.currentWidget() or self.start)

    def _switch(self) -> None:
        tab = self.tab
        self.enlarge(False)
        self._choose_history()
        self._list_blocks()
        for other in self.tabs.values():
            if other is not tab:
                other.hide_experiments()
                other.timeline.listening.stop()
        self.docks.show(tab)
        if tab:
            tab.canvas.setFocus()
        self.update_state()

    def reset_docks(self) -> None:
        self.enlarge(False)
        self.docks.reset()

    def enlarge(self, enlarged: bool) -> None:
        if enlarged != self.docks.is_enlarged:
            self.docks.enlarge(enlarged)
            for tab in self.tabs.values():
                tab.plots.enlarge.setChecked(enlarged)
            if self.tab:
                (self.tab.timeline if enlarged else self.tab.canvas).setFocus()

    def edit_code(self, path: Path, line: int = 0) -> None:
        with reporting_errors(self):
            self.panes.open(path, line)
        self._list_errors()

    def _list_errors(self) -> None:
        problems = [p.message for tab in self.tabs.values() for p in tab.document.problems]
        for pane in self.panes.values():
            pane.list_errors([*self.library.catalogue.problems, *problems])

    def update_state(self) -> None:
        tab = self.tab
        for canvas, each in self.tabs.items():
            text = each.document.name.replace("&", "&&") + " •" * each.document.modified
            if self.tab_widget.tabText(index := self.tab_widget.indexOf(canvas)) != text:
                self.tab_widget.setTabText(index, text)
                self.tab_widget.setTabToolTip(
                    index, tip(str(each.document.path or "Not saved yet"))
                )
        self.setWindowTitle(f"{tab.document.name}[*] - corrflow" if tab else "corrflow")
        self.setWindowModified(bool(tab and tab.document.modified))
        self.status.setText(tab.status.partition("\n")[0] if tab else "")
        self.docks.fit_controls(tab)
        progress = tab.progress if tab and tab.running else None
        self.progress.setVisible(progress is not None)
        self.progress.setValue(round(100 * (progress or 0)))
        self.state_changed.emit()

    def set_dark(self, dark: bool) -> None:
        self.settings.setValue("dark", dark)
        theme.apply(theme.DARK if dark else theme.LIGHT)
        self.blocks.fill()
        for tab in self.tabs.values():
            tab.document.refresh()
            tab.document.reported.emit()
            tab.plots.restyle()

    # Files

    def _add(self, backup: recovery.Backup) -> Tab:
        tab = Tab(backup)
        self.tabs[tab.canvas] = tab
        self.docks.add(tab)
        self.histories.addStack(tab.document.history)
        document = tab.document
        for signal in (
            tab.state_changed,
            tab.scene.picked,
            document.history.cleanChanged,
            document.changed,
        ):
            signal.connect(self.update_state)
        document.changed.connect(self._list_blocks)
        document.analysed.connect(self._list_errors)
        tab.reviews.changed.connect(self._choose_history)
        tab.plots.enlarge.clicked.connect(self.enlarge)
        tab.findings.line_chosen.connect(self.edit_code)
        tab.canvas.file_dropped.connect(self._dropped)
        self.tab_added.emit(tab)
        index = self.tab_widget.addTab(tab.canvas, "")
        close = tool("close", "Close", lambda: self.close_tab(tab))
        sure(self.tab_widget.tabBar()).setTabButton(index, QTabBar.ButtonPosition.RightSide, close)
        self.tab_widget.setCurrentIndex(index)
        return tab

    def new(self) -> Tab:
        return self._add(recovery.follow(Document(self.library, Graph()), self.backups))

    def choose_file(self) -> None:
        folder = next((str(path.parent) for path in self.recent()), "")
        for name in QFileDialog.getOpenFileNames(self, "Open", folder, FLOWGRAPHS)[0]:
            self.open(Path(name))

    def open(self, path: Path) -> Tab | None:
        """An example or its subgraph opens as a copy, which reads from the working directory."""
        path = path.resolve()
        for canvas, tab in self.tabs.items():
            if path == tab.document.file:
                self.tab_widget.setCurrentWidget(canvas)
                return tab
        with reporting_errors(self):
            graph, unread = read_graph(path)
            if path.is_relative_to(shipped_folder().resolve()):
                document = Document(self.library, replace(graph, path=Path.cwd() / path.name))
                document.example = path
            else:
                document = Document(self.library, graph, path, unread)
                self._remember(path)
            for parent, block in self._uses_of(path)[:1]:
                document.feed_from(parent, block)
            return self._add(recovery.follow(document, self.backups))
        return None

    def _uses_of(self, path: Path) -> list[tuple[Document, str]]:
        """Return the blocks of open documents that have this file as their subgraph."""
        documents = [tab.document for tab in self.tabs.values()]
        return [
            (d, block) for d in documents for block in d.graph.blocks if d.file_of(block) == path
        ]

    def _run_example(self, path: Path) -> None:
        """Looking at an example must not replace what it made of the user's own recording."""
        if tab := self.open(path):
            tab.run(out=self.scratch)

    def _dropped(self, path: Path) -> None:
        if path.suffix.lower() in (".yaml", ".yml"):
            self.open(path)
        else:
            known = ", ".join(sorted(self.library.catalogue.readers))
            message(self, f"No source block reads {path.name}. They read: {known}.")

    def ask_path(self, title: str, start: Path) -> Path | None:
        name = QFileDialog.getSaveFileName(self, title, str(start), FLOWGRAPHS)[0]
        return with_ending(self, Path(name).resolve(), ".yaml") if name else None

    def save(self, tab: Tab, *, choose: bool = False) -> bool:
        document, path = tab.document, tab.document.path
        with reporting_errors(self):
            if choose or not path:
                path = self.ask_path("Save", path or Path.cwd() / document.name)
            elif document.changed_on_disk():
                question = f"{path.name} has been changed outside the editor. Save over it?"
                path = path if confirm(self, question) else None
            if path:
                host = None if document.path else document.host
                document.save(path)
                if host:
                    _use_copy(*host, path)
                tab.backup.write()
                self._remember(path)
                tab.status = f"Saved {path}"
                self._outdate_users(path, {path})
                for other in self.tabs.values():  # it may be a subgraph of theirs
                    other.document.refresh()
                self.update_state()
                return True
        return False

    def _outdate_users(self, path: Path, seen: set[Path]) -> None:
        for parent, _ in self._uses_of(path):
            parent.revision += 1
            if parent.path and parent.path not in seen:
                self._outdate_users(parent.path, seen | {parent.path})

    def recent(self) -> list[Path]:
        return [
            Path(name) for name in self.settings.value("recent", [], list) if Path(name).exists()
        ]

    def _remember(self, path: Path) -> None:
        paths = list(dict.fromkeys([path, *self.recent()]))[:_MOST_RECENT]
        self.settings.setValue("recent", [str(each) for each in paths])
        self.start.list_recent(paths)

    def _may_close(self, tab: Tab) -> bool:
        for name in tab.reviews.unsaved():
            tab.reviews.open(name)
            self.tab_widget.setCurrentWidget(tab.canvas)
            if not may_close(self, f"your corrections to {name}", tab.findings.events.save):
                return False
        if not tab.document.modified:
            return True
        self.tab_widget.setCurrentWidget(tab.canvas)
        return may_close(self, f"the changes to {tab.document.name}", lambda: self.save(tab))

    def close_tab(self, tab: Tab) -> None:
        if self._may_close(tab):
            self._remove(tab)

    def _remove(self, tab: Tab) -> None:
        self.enlarge(False)
        del self.tabs[tab.canvas]
        self.histories.removeStack(tab.document.history)
        self.tab_widget.removeTab(self.tab_widget.indexOf(tab.canvas))
        tab.close()

    def closeEvent(self, event: Any) -> None:
        panes_closed = all(pane.close() for pane in self.panes.values())
        if not (panes_closed and all(self._may_close(tab) for tab in list(self.tabs.values()))):
            event.ignore()
            return
        self.enlarge(False)
        self.settings.setValue("geometry", self.saveGeometry())
        for tab in list(self.tabs.values()):
            self._remove(tab)
        self.settings.setValue("docks", self.docks.layout)
        self.settings.sync()
        self.library.runner.wait()  # a recording's files are still being closed


def _use_copy(parent: Document, block: str, path: Path) -> None:
    """Put the user's saved copy of a shipped subgraph in the place of the original."""
    graph = parent.graph
    entry = replace(graph.blocks[block], type=relative_name(path, graph.folder.resolve()))
    parent.edit(f"Use {path.name}", graph.with_block(block, entry))
