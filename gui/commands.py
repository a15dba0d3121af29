"""The menus, the tool bar and the shortcuts, and what they do."""

from functools import partial
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QSize, Qt
from PyQt6.QtGui import QKeySequence
from PyQt6.QtWidgets import QApplication, QFileDialog, QMenu, QSpinBox

from . import authoring, theme
from .canvas import editing
from .menus import Menus
from .panels.help import Help
from .panels.inspector import BlockForm
from .tab import Tab
from .timeline_menu import add_timeline_menu
from .widgets import passing_menu, sure
from .workspace import Workspace


class Commands(Menus):
    """Gives a workspace its actions, and enables those that suit the tab in front."""

    def __init__(self, window: Workspace):
        super().__init__(window)
        self.help: Help | None = None
        self._file_menu()
        self._edit_menu()
        self._block_menu()
        self._view_menu()
        self._run_menu()
        add_timeline_menu(self)
        self.begin("&Help")
        self.add("Help on the block", "F1", self._show_help)
        self._tool_bar()
        window.blocks.chosen.connect(self.add_block)
        window.tab_added.connect(self._attach)
        window.state_changed.connect(self.update_state)

    def _file_menu(self) -> None:
        window, menu = self.window, self.begin("&File")
        self.plain("New", "Ctrl+N", window.new, "new")
        self.plain("Open…", "Ctrl+O", window.choose_file, "open")
        recent = QMenu("Open recent", menu)
        recent.aboutToShow.connect(lambda: self._list_recent(recent))
        menu.addMenu(recent)
        self.add("Save", "Ctrl+S", window.save, "save")
        self.add("Save as…", "Ctrl+Shift+S", lambda tab: window.save(tab, choose=True))
        menu.addSeparator()
        self.add("Export as an image…", "", partial(authoring.export_image, window))
        self.add("Export as Python…", "", partial(authoring.export_python, window))
        menu.addSeparator()
        self.add("Close", "Ctrl+W", window.close_tab)
        self.plain("Quit", "Ctrl+Q", window.close)

    def _edit_menu(self) -> None:
        menu, histories = self.begin("&Edit"), self.window.histories
        for name, keys, action in (
            ("Undo", "Ctrl+Z", histories.createUndoAction(menu)),
            ("Redo", "Ctrl+Shift+Z; Ctrl+Y", histories.createRedoAction(menu)),
        ):
            assert action
            action.setShortcuts(QKeySequence.listFromString(keys))
            action.setIcon(theme.icon(name.lower()))
            menu.addAction(self.actions.setdefault(name, action))
        menu.addSeparator()
        self.canvas("Cut", "Ctrl+X", self._cut, when=_anything)
        self.canvas("Copy", "Ctrl+C", self._copy, when=_anything)
        self.canvas("Paste", "Ctrl+V", self._paste)
        self.canvas("Duplicate", "Ctrl+D", lambda tab: editing.duplicate(tab.scene), when=_anything)
        self.canvas(
            "Delete", "Del; Backspace", lambda tab: editing.delete(tab.scene), when=_anything
        )
        self.canvas("Select all", "Ctrl+A", lambda tab: tab.scene.select_all())
        menu.addSeparator()
        self.canvas("Add block…", "A", lambda tab: tab.canvas.offer(tab.canvas.spot()))
        self.canvas("Add note", "N", lambda tab: editing.add_note(tab.scene, tab.canvas.spot()))
        self.add("Search blocks", "Ctrl+F", self._search)

    def _block_menu(self) -> None:
        window, menu = self.window, self.begin("&Block")
        self.canvas("Rename", "F2", self._rename, when=_one_block)
        self.canvas("Wire…", "W", lambda tab: tab.canvas.offer_wires(), when=_one_block)
        self.canvas(
            "Enable or disable", "D", lambda tab: editing.toggle(tab.scene, "enabled"), when=_blocks
        )
        self.canvas("Bypass", "B", lambda tab: editing.toggle(tab.scene, "bypass"), when=_blocks)
        self.canvas(
            "Group into a subgraph…", "Ctrl+G", partial(authoring.group, window), when=_blocks
        )
        self.canvas(
            "Ungroup", "Ctrl+Shift+G", partial(authoring.ungroup, window), when=_one_subgraph
        )
        self.canvas(
            "Open source", "Ctrl+E", partial(authoring.open_source, window), when=_one_block
        )
        edit_here = partial(authoring.open_source, window, here=True)
        self.canvas("Edit source here", "Ctrl+Shift+E", edit_here, when=_one_block)
        menu.addSeparator()
        self.add("Add subgraph…", "", partial(authoring.add_subgraph, window))
        self.plain("New block…", "", partial(authoring.new_block, window))
        self.plain("Reload plugins", "", window.library.poll)

    def _view_menu(self) -> None:
        window, menu = self.window, self.begin("&View")
        self.add("Zoom in", "Ctrl++; Ctrl+=", lambda tab: tab.canvas.zoom_by(1.25))
        self.add("Zoom out", "Ctrl+-", lambda tab: tab.canvas.zoom_by(0.8))
        self.add("Actual size", "Ctrl+1", lambda tab: tab.canvas.zoom_by(1 / tab.canvas.zoom))
        self.add("Fit", "Ctrl+0", lambda tab: tab.canvas.fit(), "fit")
        self.add("Arrange", "Ctrl+L", self._arrange, "arrange")
        menu.addSeparator()
        self.add(
            "Enlarge the results",
            "Ctrl+M",
            lambda tab: window.enlarge(not window.docks.is_enlarged),
        )
        self.add("Go to the canvas or the timeline", "Ctrl+T", self._switch_focus)
        self.plain(
            "Switch theme", "", lambda: window.set_dark(theme.current() is theme.LIGHT), "theme"
        )
        menu.addActions(
            filter(None, (dock.toggleViewAction() for dock in window.docks.all.values()))
        )
        self.add("Reset panels", "", lambda tab: window.reset_docks())

    def _run_menu(self) -> None:
        self.begin("&Run")
        self.add("Run", "F5; Ctrl+R", Tab.run, "run")
        pause = self.add("Pause", "F6", lambda tab: tab.pause(not tab.paused), "pause", _running)
        self.add("Stop", "F7; Shift+F5", Tab.stop, "stop", _running)
        rerun = self.add(
            "Run after each edit", "", lambda tab: tab.set_rerunning(not tab.rerunning), "rerun"
        )
        self.add("Sweep…", "", lambda tab: tab.experiments.show())
        self.add("Compare", "", lambda tab: tab.experiments.start("compare"))
        self.plain("Output folder…", "", self._choose_out)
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
        self.window.addToolBarBreak()
        self.window.addToolBar(self.window.docks.control_bar)

    def _attach(self, tab: Tab) -> None:
        """Give a new tab's canvas its shortcuts and its context menu."""
        canvas = tab.canvas
        canvas.block_opened.connect(self.open_block)
        tab.scene.added.connect(self.fill_in)

        def pop_up(point: Any) -> None:
            menu = passing_menu(canvas)
            menu.addActions([action for action in self.on_canvas if action.isEnabled()])
            menu.popup(canvas.mapToGlobal(point))

        canvas.addActions(self.on_canvas)
        for widget in tab.timeline, tab.findings.events.table:
            widget.addActions(self.on_timeline)
        canvas.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        canvas.customContextMenuRequested.connect(pop_up)

    def update_state(self) -> None:
        tab = self.window.tab
        for action, condition in self.conditions.items():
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
        if path := document.file_of(name):
            if inner := self.window.open(path):
                inner.document.feed_from(document, name)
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
        self.window.enlarge(False)
        self.window.docks.all[dock].show()
        line.setFocus()
        line.selectAll()

    def _switch_focus(self, tab: Tab) -> None:
        (tab.canvas if tab.timeline.hasFocus() else tab.timeline).setFocus()

    def _show_help(self, tab: Tab) -> None:
        """For the block that is current in the palette, if that has the focus, or on the canvas."""
        palette, chosen = self.window.blocks, tab.scene.selected_blocks()
        in_palette = palette.isAncestorOf(self.window.focusWidget())
        info = tab.document.infos[chosen[0]] if chosen and not in_palette else palette.current
        if not info:
            tab.document.alerted.emit(
                "Select a block, on the canvas or in the palette, for its help."
            )
            return
        self.help = self.help or Help(self.window)
        self.help.show_block(info)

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


def _one_subgraph(tab: Tab) -> bool:
    return _one_block(tab) and bool(tab.document.file_of(tab.scene.selected_blocks()[0]))


def _running(tab: Tab) -> bool:
    return tab.running
