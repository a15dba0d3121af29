"""Making menus of actions, each with its keys, its condition and the widgets where it works."""

from collections.abc import Callable

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QAction, QKeySequence
from PyQt6.QtWidgets import QMenu

from . import theme
from .tab import Tab
from .widgets import reporting_errors, sure
from .workspace import Workspace

_ICON_COLOURS = {"run": "#22a55b", "stop": "#e5534b"}


class Menus:
    def __init__(self, window: Workspace):
        self.window = window
        self.actions: dict[str, QAction] = {}
        """By their text, without the dots."""
        self.conditions: dict[QAction, Callable[[Tab], object]] = {}
        self.on_canvas: list[QAction] = []
        self.on_timeline: list[QAction] = []
        self._menu = QMenu()

    def begin(self, title: str) -> QMenu:
        self._menu = QMenu(title, self.window)
        sure(self.window.menuBar()).addMenu(self._menu)
        return self._menu

    def plain(self, text: str, keys: str, act: Callable[[], object], icon: str = "") -> QAction:
        action = self.actions[text.removesuffix("…")] = QAction(text, self.window)
        action.setShortcuts(QKeySequence.listFromString(keys) if keys else [])
        action.setToolTip(f"{text} ({keys.partition(';')[0]})" if keys else text)
        if icon:
            action.setIcon(theme.icon(icon, _ICON_COLOURS.get(icon, "")))
        action.triggered.connect(lambda: act())
        self._menu.addAction(action)
        return action

    def add(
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

        action = self.plain(text, keys, perform, icon)
        self.conditions[action] = when
        return action

    def canvas(
        self,
        text: str,
        keys: str,
        act: Callable[[Tab], object],
        when: Callable[[Tab], object] = bool,
    ) -> None:
        """Add a command whose keys work only on the canvas, as they have other uses elsewhere."""
        self.on_canvas.append(action := self.add(text, keys, act, when=when))
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)

    def timeline(
        self, text: str, keys: str, act: Callable[[Tab], object], when: Callable[[Tab], object]
    ) -> None:
        """Add a command whose keys work only on the timeline and in the table of events."""
        self.on_timeline.append(action := self.add(text, keys, act, when=when))
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
