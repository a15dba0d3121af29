"""The commands that make and open the user's own blocks and subgraphs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PyQt6.QtCore import QProcess, QUrl
from PyQt6.QtGui import QDesktopServices
from PyQt6.QtWidgets import QFileDialog, QInputDialog

from corrflow.runtime.errors import CorrflowError
from corrflow.runtime.graph.file import write_graph

from .bench import Bench
from .canvas import editing
from .widgets import FLOWGRAPHS, message, reporting_errors

if TYPE_CHECKING:
    from .window import Window


def _ask(window: "Window", question: str, *arguments: Any) -> Any:
    answer = window.library.checker.wait_for(question, *arguments)
    if isinstance(answer, CorrflowError):
        raise answer
    return answer


def group(window: "Window", bench: Bench) -> None:
    document = bench.document
    if path := window.ask_path("Save the subgraph", document.home / "subgraph.yaml"):
        outer, inner, name = _ask(
            window, "gather", bench.scene.placed(), bench.scene.selected_blocks(), path
        )
        write_graph(inner, path)
        document.edit("Group", outer)
        bench.scene.select([name])


def add_subgraph(window: "Window", bench: Bench) -> None:
    folder = str(bench.document.home)
    if name := QFileDialog.getOpenFileName(window, "Add subgraph", folder, FLOWGRAPHS)[0]:
        editing.add_subgraph(bench.scene, Path(name), bench.scene.free_spot(bench.canvas.spot()))


def open_source(window: "Window", bench: Bench) -> None:
    graph, name = bench.document.graph, bench.scene.selected_blocks()[0]
    path = _ask(window, "source", graph.blocks[name].type, graph.folder)
    if path.suffix == ".py":
        _edit_file(window, path)
    else:
        window.open(path)


def new_block(window: "Window") -> None:
    name, accepted = QInputDialog.getText(window, "New block", "Its name, such as soft_clip:")
    with reporting_errors(window):
        if accepted:
            path = _ask(window, "create", name.strip())
            window.library.poll()
            window.blocks.search.setText(path.stem)
            _edit_file(window, path)


def _edit_file(window: "Window", path: Path) -> None:
    """In the user's own editor. Each save there takes effect here within a second."""
    if bench := window.bench:
        bench.status = f"Editing {path}"
        window.update_state()
    if sys.platform == "win32":  # there, opening a script would run it
        opened = QProcess.startDetached("notepad", [str(path)])[0]
    else:
        opened = QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))
    if not opened:
        message(window, f"No program is set to open Python files. Edit this one:\n{path}")
