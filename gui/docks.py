"""The main window's docks and control bar, and where they stand."""

from typing import Any

from PyQt6.QtCore import QByteArray, Qt
from PyQt6.QtWidgets import QDockWidget, QMainWindow, QStackedWidget, QToolBar, QWidget

from .tab import Tab
from .widgets import sure

_Area = Qt.DockWidgetArea
_LAYOUT = 2  # the version of the docks' layout: a stored one of another is not restored
_FINDINGS_WIDTH = 460  # for the six columns of a detection score
_RESULTS = "plots", "findings"


class Docks:
    """Each but the palette holds a stack of the tabs' own panels. `stored` is a `layout`."""

    def __init__(self, window: QMainWindow, palette: QWidget, stored: Any):
        self.window = window
        self.stacks = {name: QStackedWidget() for name in ("inspector", *_RESULTS, "controls")}
        self.all = {
            "blocks": self._dock("Blocks", palette, _Area.LeftDockWidgetArea),
            "inspector": self._dock(
                "Inspector", self.stacks["inspector"], _Area.RightDockWidgetArea
            ),
            "plots": self._dock("Plots", self.stacks["plots"], _Area.BottomDockWidgetArea),
            "findings": self._dock("Results", self.stacks["findings"], _Area.BottomDockWidgetArea),
        }
        for name in _RESULTS:  # their own first rows say what they are
            self.all[name].setTitleBarWidget(QWidget())
        self.control_bar = QToolBar("Controls")
        self.control_bar.setObjectName("Controls")
        self.control_bar.setMovable(False)
        self.control_bar.addWidget(self.stacks["controls"])
        sure(self.control_bar.toggleViewAction()).setVisible(False)
        self.layout = stored
        """How the docks stood, while the start page hides them."""
        self._are_shown = True
        self._before_enlarging: QByteArray | None = None

    def _dock(self, title: str, content: QWidget, area: Any) -> QDockWidget:
        dock = QDockWidget(title, self.window)
        dock.setObjectName(title)
        dock.setWidget(content)
        self.window.addDockWidget(area, dock)
        return dock

    def add(self, tab: Tab) -> None:
        for name, stack in self.stacks.items():
            stack.addWidget(getattr(tab, name))

    def show(self, tab: Tab | None) -> None:
        """Show a tab's panels or, for the start page, none."""
        window = self.window
        for name, stack in self.stacks.items() if tab else ():
            stack.setCurrentWidget(getattr(tab, name))
        if self._are_shown and not tab:
            self.layout = window.saveState(_LAYOUT) if window.isVisible() else self.layout
            for dock in self.all.values():
                dock.hide()
        elif tab and not self._are_shown:
            is_restored = self.layout and window.restoreState(self.layout, _LAYOUT)
            if not is_restored:
                self.reset()
        self._are_shown = bool(tab)

    def fit_controls(self, tab: Tab | None) -> None:
        height = tab.controls.needed_height if tab else 0
        self.stacks["controls"].setFixedHeight(height)
        self.control_bar.setVisible(bool(height))

    def reset(self) -> None:
        window, across = self.window, Qt.Orientation.Horizontal
        for dock in self.all.values():
            dock.setFloating(False)
            dock.show()
        blocks, inspector, plots, findings = self.all.values()
        window.resizeDocks([blocks, inspector], [200, 310], across)
        window.resizeDocks([plots], [round(0.45 * window.height())], Qt.Orientation.Vertical)
        widths = [window.width() - _FINDINGS_WIDTH, _FINDINGS_WIDTH]
        window.resizeDocks([plots, findings], widths, across)

    @property
    def is_enlarged(self) -> bool:
        return self._before_enlarging is not None

    def enlarge(self, enlarged: bool) -> None:
        """Give the plots and results the room of the canvas, the palette and the inspector."""
        before = self._before_enlarging
        self._before_enlarging = self.window.saveState() if enlarged else None
        sure(self.window.centralWidget()).setVisible(not enlarged)
        if before:
            self.window.restoreState(before)
        else:
            for name, dock in self.all.items():
                dock.setVisible(name in _RESULTS)
