"""The menus, the tool bar and the shortcuts, and what they do."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QApplication, QFileDialog, QMenu, QSpinBox

from . import authoring, theme
from .canvas import editing
from .panels.inspector import BlockForm
from .tab import Tab
from .widgets import reporting_errors, sure
from .workspace import Workspace


class Commands:
    """Gives a workspace its actions, and enables those that suit the tab in front."""

    def __init__(self, window: Workspace):
        self.window = window
        self.actions: dict[str, QAction] = {}
        """By their text, without the dots."""
        self._conditions: dict[QAction, Callable[[Tab], object]] = {}
        self._on_canvas: list[QAction] = []
        self._menu = QMenu()
        self._file_menu()
        self._edit_menu()
        self._block_menu()
        self._view_menu()
        self._run_menu()
        self._tool_bar()
        window.blocks.chosen.connect(self.add_block)
        window.tab_added.connect(self._attach)
        window.state_changed.connect(self.update_state)

    def _begin(self, title: str) -> QMenu:
        self._menu = QMenu(title, self.window)
        sure(self.window.menuBar()).addMenu(self._menu)
        return self._menu

    def _plain(self, text: str, keys: str, act: Callable[[], object], icon: str = "") -> QAction:
        action = self.actions[text.removesuffix("…")] = QAction(text, self.window)
        action.setShortcuts(QKeySequence.listFromString(keys) if keys else [])
        action.setToolTip(f"{text} ({keys.partition(';')[0]})" if keys else text)
        if icon:
            action.setIcon(theme.icon(icon, {"run": "#22a55b", "stop": "#e5534b"}.get(icon, "")))
        action.triggered.connect(lambda: act())
        self._menu.addAction(action)
        return action

    def _add(
        self,
        text: str,
        keys: str,
        act: Callable[[Tab], object],
        icon: str = "",
        when: Callable[[Tab], object] = bool,
    ) -> QAction:
        """Add a command that acts on the current tab, and is enabled if `when(tab)` is true."""

        def perform() -> None:
            with reporting_errors(self.window):
                if tab := self.window.tab:
                    act(tab)

        action = self._plain(text, keys, perform, icon)
        self._conditions[action] = when
        return action

    def _local(self, *arguments: Any, **options: Any) -> None:
        """Add a command whose keys work only on the canvas, as they have other uses elsewhere."""
        action = self._add(*arguments, **options)
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        self._on_canvas.append(action)

    def _file_menu(self) -> None:
        window, menu = self.window, self._begin("&File")
        self._plain("New", "Ctrl+N", window.new, "new")
        self._plain("Open…", "Ctrl+O", window.choose_file, "open")
        recent = QMenu("Open recent", menu)
        recent.aboutToShow.connect(lambda: self._list_recent(recent))
        menu.addMenu(recent)
        self._add("Save", "Ctrl+S", window.save, "save")
        self._add("Save as…", "Ctrl+Shift+S", lambda tab: window.save(tab, choose=True))
        menu.addSeparator()
        self._add("Close", "Ctrl+W", window.close_tab)
        self._plain("Quit", "Ctrl+Q", window.close)

    def _edit_menu(self) -> None:
        menu, histories = self._begin("&Edit"), self.window.histories
        for name, keys, action in (
            ("Undo", "Ctrl+Z", histories.createUndoAction(menu)),
            ("Redo", "Ctrl+Shift+Z; Ctrl+Y", histories.createRedoAction(menu)),
        ):
            assert action
            action.setShortcuts(QKeySequence.listFromString(keys))
            action.setIcon(theme.icon(name.lower()))
            menu.addAction(self.actions.setdefault(name, action))
        menu.addSeparator()
        self._local("Cut", "Ctrl+X", self._cut, when=_anything)
        self._local("Copy", "Ctrl+C", self._copy, when=_anything)
        self._local("Paste", "Ctrl+V", self._paste)
        self._local("Duplicate", "Ctrl+D", lambda tab: editing.duplicate(tab.scene), when=_anything)
        self._local(
            "Delete", "Del; Backspace", lambda tab: editing.delete(tab.scene), when=_anything
        )
        self._local("Select all", "Ctrl+A", lambda tab: tab.scene.select_all())
        menu.addSeparator()
        self._local("Add block…", "A", lambda tab: tab.canvas.offer(tab.canvas.spot()))
        self._local("Add note", "N", lambda tab: editing.add_note(tab.scene, tab.canvas.spot()))
        self._add("Search blocks", "Ctrl+F", self._search)

    def _block_menu(self) -> None:
        window, menu = self.window, self._begin("&Block")
        self._local("Rename", "F2", self._rename, when=_one_block)
        self._local(
            "Enable or disable", "D", lambda tab: editing.toggle(tab.scene, "enabled"), when=_blocks
        )
        self._local("Bypass", "B", lambda tab: editing.toggle(tab.scene, "bypass"), when=_blocks)
        self._local(
            "Group into a subgraph…", "Ctrl+G", partial(authoring.group, window), when=_blocks
        )
        self._local(
            "Open source", "Ctrl+E", partial(authoring.open_source, window), when=_one_block
        )
        menu.addSeparator()
        self._add("Add subgraph…", "", partial(authoring.add_subgraph, window))
        self._plain("New block…", "", partial(authoring.new_block, window))
        self._plain("Reload plugins", "", window.library.poll)

    def _view_menu(self) -> None:
        window, menu = self.window, self._begin("&View")
        self._add("Zoom in", "Ctrl++; Ctrl+=", lambda tab: tab.canvas.zoom_by(1.25))
        self._add("Zoom out", "Ctrl+-", lambda tab: tab.canvas.zoom_by(0.8))
        self._add("Actual size", "Ctrl+1", lambda tab: tab.canvas.zoom_by(1 / tab.canvas.zoom))
        self._add("Fit", "Ctrl+0", lambda tab: tab.canvas.fit(), "fit")
        self._add("Arrange", "Ctrl+L", self._arrange, "arrange")
        menu.addSeparator()
        self._plain(
            "Switch theme", "", lambda: window.set_dark(theme.current() is theme.LIGHT), "theme"
        )
        menu.addActions(filter(None, (dock.toggleViewAction() for dock in window.docks.values())))
        self._add("Reset panels", "", lambda tab: window.reset_docks())

    def _run_menu(self) -> None:
        self._begin("&Run")
        self._add("Run", "F5; Ctrl+R", Tab.run, "run")
        pause = self._add("Pause", "F6", lambda tab: tab.pause(not tab.paused), "pause", _running)
        self._add("Stop", "F7; Shift+F5", Tab.stop, "stop", _running)
        rerun = self._add(
            "Run after each edit", "", lambda tab: tab.set_rerunning(not tab.rerunning), "rerun"
        )
        self._add("Sweep…", "", lambda tab: tab.experiments.show())
        self._add("Compare", "", lambda tab: tab.experiments.start("compare"))
        self._plain("Output folder…", "", self._choose_out)
        pause.setCheckable(True)
        rerun.setCheckable(True)

    def _tool_bar(self) -> None:
        bar = sure(self.window.addToolBar("Tools"))
        bar.setObjectName("Tools")
        bar.setMovable(False)
        bar.setIconSize(QSize(18, 18))
        running = "Run", "Pause", "Stop", "Run after each edit"
        for group in (
            ("New", "Open", "Save"),
            ("Undo", "Redo"),
            running,
            ("Sweep", "Compare"),
            ("Fit", "Arrange", "Switch theme"),
        ):
            if bar.actions():
                bar.addSeparator()
            bar.addActions([self.actions[name] for name in group])
        self.seed = QSpinBox()
        self.seed.setRange(0, 2**31 - 1)
        self.seed.setPrefix("Seed ")
        self.seed.setFixedWidth(110)
        self.seed.setKeyboardTracking(False)
        self.seed.setToolTip("What random blocks start from, as with --seed")
        self.seed.setValue(self.window.library.seed)
        self.seed.valueChanged.connect(self.window.library.set_seed)
        bar.insertWidget(self.actions["Run after each edit"], self.seed)
        for name in running:
            button: Any = bar.widgetForAction(self.actions[name])
            button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)

    def _attach(self, tab: Tab) -> None:
        """Give a new tab's canvas its shortcuts and its context menu."""
        canvas = tab.canvas
        canvas.block_opened.connect(self.open_block)
        tab.scene.added.connect(self.fill_in)

        def pop_up(point: Any) -> None:
            menu = QMenu(canvas)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addActions([action for action in self._on_canvas if action.isEnabled()])
            menu.popup(canvas.mapToGlobal(point))

        canvas.addActions(self._on_canvas)
        canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        canvas.customContextMenuRequested.connect(pop_up)

    def update_state(self) -> None:
        tab = self.window.tab
        for action, condition in self._conditions.items():
            action.setEnabled(bool(tab and condition(tab)))
        self.actions["Pause"].setChecked(bool(tab and tab.paused))
        self.actions["Run after each edit"].setChecked(bool(tab and tab.rerunning))

    def add_block(self, kind: str) -> None:
        if tab := self.window.tab:
            editing.add_block(tab.scene, kind, tab.scene.free_spot(tab.canvas.spot()))

    def open_block(self, name: str) -> None:
        """A subgraph opens in a tab; any other block, at its first parameter."""
        tab = self.window.tab
        assert tab
        document, form = tab.document, tab.inspector.form
        if (kind := document.graph.blocks[name].type) in document.analysis.subgraphs:
            self.window.open(document.graph.folder / Path(kind).expanduser())
        elif isinstance(form, BlockForm):
            self._focus("inspector", next((f.line for f in form.fields.values()), form.name))

    def fill_in(self, name: str) -> None:
        """A new block that needs a value is ready for it to be typed."""
        form = self.window.tab and self.window.tab.inspector.form
        if isinstance(form, BlockForm) and form.block == name:
            empty = [f.line for f in form.fields.values() if f.info.required and not f.line.text()]
            if empty:
                self._focus("inspector", empty[0])

    def _focus(self, dock: str, line: Any) -> None:
        self.window.docks[dock].show()
        line.setFocus()
        line.selectAll()

    def _arrange(self, tab: Tab) -> None:
        editing.rearrange(tab.scene)
        tab.canvas.fit()

    def _search(self, tab: Tab) -> None:
        self._focus("blocks", self.window.blocks.search)

    def _rename(self, tab: Tab) -> None:
        self._focus("inspector", tab.inspector.form.name)

    def _list_recent(self, menu: QMenu) -> None:
        menu.clear()
        for path in self.window.recent():
            menu.addAction(str(path).replace("&", "&&"), lambda path=path: self.window.open(path))

    def _copy(self, tab: Tab) -> None:
        if text := editing.copy(tab.scene):
            sure(QApplication.clipboard()).setText(text)

    def _cut(self, tab: Tab) -> None:
        self._copy(tab)
        editing.delete(tab.scene)

    def _paste(self, tab: Tab) -> None:
        editing.paste(tab.scene, sure(QApplication.clipboard()).text(), tab.canvas.spot())

    def _choose_out(self) -> None:
        window = self.window
        if name := QFileDialog.getExistingDirectory(
            window, "Output folder", str(window.library.out)
        ):
            window.library.out = Path(name)
            window.library.changed.emit()


def _anything(tab: Tab) -> bool:
    return bool(tab.scene.selectedItems())


def _blocks(tab: Tab) -> bool:
    return bool(tab.scene.selected_blocks())


def _one_block(tab: Tab) -> bool:
    return len(tab.scene.selected_blocks()) == 1


def _running(tab: Tab) -> bool:
    return tab.running
