"""The main window: a workspace, and the commands that act on it."""

from pathlib import Path

from .commands import Commands
from .library import Library
from .workspace import Workspace


class Window(Workspace):
    """The editor's main window, with its menus, tool bar and shortcuts."""

    def __init__(self, library: Library, state: Path):
        super().__init__(library, state)
        self.commands = Commands(self)
        self.restore()
