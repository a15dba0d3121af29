"""One open flowgraph: its history of edits, what is known about it, and its file."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt6.QtCore import QObject, pyqtSignal
from PyQt6.QtGui import QUndoCommand, QUndoStack

from corrflow.runtime.errors import CorrflowError, Problem
from corrflow.runtime.graph import Connection, Graph, Pin
from corrflow.runtime.graph_file import write_graph
from corrflow.runtime.signal import Signal

from . import edits
from .engine.messages import Analysis, BlockInfo, Ended, Frame
from .library import Library


class Document(QObject):
    changed = pyqtSignal()
    """The graph, or the blocks that are installed."""
    analysed = pyqtSignal()
    """The problems, or the signals."""
    reported = pyqtSignal()
    """A run's results."""

    def __init__(
        self,
        library: Library,
        graph: Graph,
        path: Path | None = None,
        unread: Sequence[Problem] = (),
    ):
        super().__init__()
        self.library = library
        self.path = path
        """Where it is saved. The graph's own path is what its inputs are relative to."""
        self.graph = graph if graph.path else replace(graph, path=Path.cwd() / "untitled.yaml")
        self.on_disk = graph.text
        self.unread = tuple(unread)
        """What the file holds that could not be understood."""
        self.history = QUndoStack(self)
        self.analysis = Analysis()
        self.checked: Graph | None = None
        """The graph that the analysis is of."""
        self.frame, self.ended = Frame({}), Ended()
        self.infos: dict[str, BlockInfo] = {}
        self._topic = object()
        library.changed.connect(self.refresh)
        self.refresh()

    @property
    def name(self) -> str:
        return (self.path or self.graph.path or Path()).name

    @property
    def home(self) -> Path:
        """Where file dialogs begin."""
        return self.path.parent if self.path else Path.cwd()

    @property
    def modified(self) -> bool:
        return not self.history.isClean()

    @property
    def is_checked(self) -> bool:
        """Whether the analysis is of the graph as it is now."""
        pending = self.library.checker.is_asking(self._topic)
        return bool(not pending and self.checked and same_meaning(self.graph, self.checked))

    @property
    def problems(self) -> list[Problem]:
        return list(dict.fromkeys([*self.ended.problems, *self.unread, *self.analysis.problems]))

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys([*self.analysis.warnings, *self.ended.warnings]))

    def edit(self, label: str, graph: Graph, merge: Hashable = None) -> None:
        """Make an undoable change. Successive ones with the same `merge` key undo as one."""
        if repr(graph) != repr(self.graph):  # unlike ==, this tells 1 from true
            self.history.push(_Edit(self, label, graph, merge))

    def become(self, graph: Graph) -> None:
        if not same_meaning(graph, self.graph):
            self.ended = replace(self.ended, problems=())
        self.graph = graph
        self._announce()
        if not self.is_checked:
            self._check()

    def refresh(self) -> None:
        self._announce()
        self._check()

    def _announce(self) -> None:
        known = {**self.library.catalogue.blocks, **self.analysis.subgraphs}
        self.infos = {
            name: known.get(entry.type) or edits.missing_block(self.graph, name)
            for name, entry in self.graph.blocks.items()
        }
        self.changed.emit()

    def _check(self) -> None:
        graph = self.graph

        def accept(answer: Analysis | CorrflowError) -> None:
            before = self.analysis.subgraphs
            if isinstance(answer, CorrflowError):
                answer = Analysis((Problem(str(answer)),), subgraphs=before)
            self.analysis, self.checked = answer, graph
            if answer.subgraphs != before:
                self._announce()
            self.analysed.emit()

        self.library.checker.ask(self._topic, "analyse", graph, self.library.out, then=accept)

    def carrier(self, connection: Connection) -> Pin | None:
        """The output whose signal a wire carries: behind a bypassed block, an earlier one."""
        source, target = edits.in_full(connection, self.infos)
        entry = self.graph.blocks.get(source.block)
        if source not in self.analysis.signals and entry and entry.bypass:
            source = self.analysis.feeds.get(target, source)
        return source if source in self.analysis.signals else None

    def signal(self, connection: Connection) -> Signal | None:
        pin = self.carrier(connection)
        return self.analysis.signals[pin] if pin else None

    def report(self, block: str) -> Mapping[str, Any]:
        return self.frame.reports.get(block, {})

    def changed_on_disk(self) -> bool:
        if not (self.path and self.path.exists()):
            return False
        text = self.path.read_text(encoding="utf-8-sig", errors="replace")
        return text.splitlines() != self.on_disk.splitlines()

    def close(self) -> None:
        self.library.changed.disconnect(self.refresh)
        self.blockSignals(True)  # an analysis may still be on its way
        self.history.blockSignals(True)

    def save(self, path: Path) -> None:
        graph = moved = self.graph
        if graph.folder.resolve() != path.parent.resolve():
            moved = self.library.checker.wait_for("move", graph, path.parent)
            graph = graph if isinstance(moved, CorrflowError) else moved  # the work comes first
        saved = write_graph(graph, path)
        self.path, self.on_disk = path, saved.text
        if saved.folder != self.graph.folder:
            self.history.push(_Edit(self, "Save in another folder", saved, None))
        else:
            self.become(replace(self.graph, path=path))
        self.history.setClean()
        if isinstance(moved, CorrflowError):
            raise CorrflowError(f"Saved, but the paths of its inputs are not adjusted: {moved}")


def same_meaning(a: Graph, b: Graph) -> bool:
    """Whether two graphs differ only in how they look."""
    return a.path == b.path and all(
        getattr(a, part) is getattr(b, part) or repr(getattr(a, part)) == repr(getattr(b, part))
        for part in ("variables", "blocks", "connections")
    )


class _Edit(QUndoCommand):
    """Graphs are immutable, so the one before and the one after are all that any edit needs."""

    def __init__(self, document: Document, label: str, after: Graph, merge: Hashable):
        super().__init__(label)
        self.document, self.merge = document, merge
        self.before, self.after = document.graph, after

    def redo(self) -> None:
        self.document.become(self.after)

    def undo(self) -> None:
        self.document.become(self.before)

    def id(self) -> int:
        return -1 if self.merge is None else 1

    def mergeWith(self, other: QUndoCommand | None) -> bool:
        if not isinstance(other, _Edit) or other.merge != self.merge:
            return False
        self.after = other.after
        return True
