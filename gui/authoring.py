"""The commands that make and open the user's own blocks and subgraphs."""

import sys
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QProcess, QUrl
from PyQt6.QtGui import QDesktopServices
from PyQt6.QtWidgets import QFileDialog, QInputDialog

from corrflow.runtime.errors import CorrflowError
from corrflow.runtime.graph.file import write_graph

from .canvas import editing
from .tab import Tab
from .widgets import FLOWGRAPHS, message, reporting_errors
from .workspace import Workspace


def _ask(window: Workspace, question: str, *arguments: Any) -> Any:
    answer = window.library.checker.wait_for(question, *arguments)
    if isinstance(answer, CorrflowError):
        raise answer
    return answer


def group(window: Workspace, tab: Tab) -> None:
    document = tab.document
    if path := window.ask_path("Save the subgraph", document.home / "subgraph.yaml"):
        outer, inner, name = _ask(
            window, "gather", tab.scene.placed(), tab.scene.selected_blocks(), path
        )
        write_graph(inner, path)
        document.edit("Group", outer)
        tab.scene.select([name])


def add_subgraph(window: Workspace, tab: Tab) -> None:
    folder = str(tab.document.home)
    if name := QFileDialog.getOpenFileName(window, "Add subgraph", folder, FLOWGRAPHS)[0]:
        editing.add_subgraph(tab.scene, Path(name), tab.scene.free_spot(tab.canvas.spot()))


def open_source(window: Workspace, tab: Tab) -> None:
    graph, name = tab.document.graph, tab.scene.selected_blocks()[0]
    path = _ask(window, "source", graph.blocks[name].type, graph.folder)
    if path.suffix == ".py":
        _edit_file(window, path)
    else:
        window.open(path)


def new_block(window: Workspace) -> None:
    name, accepted = QInputDialog.getText(window, "New block", "Its name, such as soft_clip:")
    with reporting_errors(window):
        if accepted:
            path = _ask(window, "create", name.strip())
            window.library.poll()
            window.blocks.search.setText(path.stem)
            _edit_file(window, path)


def _edit_file(window: Workspace, path: Path) -> None:
    """In the user's own editor. Each save there takes effect here within a second."""
    if tab := window.tab:
        tab.status = f"Editing {path}"
        window.update_state()
    if sys.platform == "win32":  # there, opening a script would run it
        opened = QProcess.startDetached("notepad", [str(path)])[0]
    else:
        opened = QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))
    if not opened:
        message(window, f"No program is set to open Python files. Edit this one:\n{path}")
