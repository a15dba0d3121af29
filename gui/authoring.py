"""The commands that make and open the user's own blocks and subgraphs, and export a graph."""

import sys
from pathlib import Path

from PyQt6.QtCore import QProcess, QUrl
from PyQt6.QtGui import QDesktopServices
from PyQt6.QtWidgets import QFileDialog, QInputDialog

from corrflow.runtime.block.context import drafts
from corrflow.runtime.errors import InputError
from corrflow.runtime.graph.file import write_graph

from . import ports
from .canvas import editing, picture
from .tab import Tab
from .widgets import FLOWGRAPHS, choose_export, reporting_errors
from .workspace import Workspace


def group(window: Workspace, tab: Tab) -> None:
    document = tab.document
    if set(ports.port_blocks(document.graph)) & set(tab.scene.selected_blocks()):
        raise InputError("A port belongs to this subgraph. Leave the ports out of the selection.")
    if path := window.ask_path("Save the subgraph", document.home / "subgraph.yaml"):
        outer, inner, name = window.library.checker.answer(
            "gather", tab.scene.placed(), tab.scene.selected_blocks(), path
        )
        write_graph(inner, path)
        document.edit("Group", outer)
        tab.scene.select([name])


def ungroup(window: Workspace, tab: Tab) -> None:
    name = tab.scene.selected_blocks()[0]
    path = tab.document.file_of(name)
    if any(
        other.document.file == path and other.document.modified for other in window.tabs.values()
    ):
        raise InputError("The subgraph has unsaved changes in its tab. Save or undo them first.")
    graph, names = window.library.checker.answer("scatter", tab.scene.placed(), name)
    tab.document.edit("Ungroup", editing.place_around(graph, names, tab.scene.blocks[name].pos()))
    tab.scene.select(names)


def export_image(window: Workspace, tab: Tab) -> None:
    start = tab.document.home / Path(tab.document.name).stem
    if path := choose_export(window, start, picture.IMAGE_FORMATS):
        picture.save_image(tab.scene, path)
        tab.document.alerted.emit(f"Wrote {path}")


def export_python(window: Workspace, tab: Tab) -> None:
    document = tab.document
    if ports.port_blocks(document.graph, ports.INPUT):
        raise InputError("A subgraph with inputs cannot run alone. Export a graph that uses it.")
    if path := choose_export(window, document.home / Path(document.name).stem, [".py"]):
        code = window.library.checker.answer("python", ports.folded(document.graph), path.parent)
        with drafts() as context:
            context.draft(path).write_text(code, encoding="utf-8")
        document.alerted.emit(f"Wrote {path}. Run it in its folder.")


def add_subgraph(window: Workspace, tab: Tab) -> None:
    folder = str(tab.document.home)
    if name := QFileDialog.getOpenFileName(window, "Add subgraph", folder, FLOWGRAPHS)[0]:
        editing.add_subgraph(tab.scene, Path(name), tab.scene.free_spot(tab.canvas.spot()))


def open_source(window: Workspace, tab: Tab, *, here: bool = False) -> None:
    graph, name = tab.document.graph, tab.scene.selected_blocks()[0]
    path = window.library.checker.answer("source", graph.blocks[name].type, graph.folder)
    if path.suffix == ".py":
        (Workspace.edit_code if here else _edit_file)(window, path)
    else:
        window.open(path)


def new_block(window: Workspace) -> None:
    name, accepted = QInputDialog.getText(window, "New block", "Its name, such as soft_clip:")
    with reporting_errors(window):
        if accepted:
            path = window.library.checker.answer("create", name.strip())
            window.library.poll()
            window.blocks.search.setText(path.stem)
            _edit_file(window, path)


def _edit_file(window: Workspace, path: Path) -> None:
    """In the user's own editor, or else the built-in one. A save takes effect within a second."""
    if tab := window.tab:
        tab.status = f"Editing {path}"
        window.update_state()
    if sys.platform == "win32":  # there, opening a script would run it
        opened = QProcess.startDetached("notepad", [str(path)])[0]
    else:
        opened = QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))
    if not opened:
        window.edit_code(path)
