"""One open flowgraph: its history of edits, what is known about it, and its file."""

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PyQt6 import sip
from PyQt6.QtCore import QObject, QTimer, pyqtSignal
from PyQt6.QtGui import QUndoCommand, QUndoStack

from corrflow.runtime.block.signal import Signal
from corrflow.runtime.editing.uses import used_variables
from corrflow.runtime.errors import BlockError, CorrflowError, InputError, Problem
from corrflow.runtime.graph.file import read_graph, read_text, write_graph
from corrflow.runtime.graph.locations import within
from corrflow.runtime.graph.model import Connection, Graph, Pin
from corrflow.runtime.graph.subgraphs import is_subgraph_type

from . import edits, ports
from .engine.messages import Analysis, BlockInfo, Ended, Frame, Host
from .library import Library

_WATCH_MS = 1000


class Document(QObject):
    changed = pyqtSignal()
    """The graph, or the blocks that are installed."""
    analysed = pyqtSignal()
    """The problems, or the signals."""
    reported = pyqtSignal()
    """A run's results."""
    alerted = pyqtSignal(str)
    """Something has happened to its file, or to its backup."""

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
        self.example: Path | None = None
        """The one that it is a copy of."""
        graph = graph if graph.path else replace(graph, path=Path.cwd() / "untitled.yaml")
        self.graph = ports.unfolded(graph)
        self.revision = 0
        """Counts the changes to what it uses: plugins, and the files of its subgraphs."""
        self._host: tuple[Document, str] | None = None
        self._given: dict[str, Signal] = {}
        self._plugins = library.catalogue.version[1] if library.loaded else None
        self._closed = False
        self.on_disk = graph.text
        self.unread = tuple(unread)
        """What the file holds that could not be understood."""
        self.history = QUndoStack(self)
        self.analysis = Analysis()
        self.checked: Graph | None = None
        """The graph that the analysis is of."""
        self.frame, self.ended = Frame(), Ended()
        self.infos: dict[str, BlockInfo] = {}
        self.alerts: dict[str, str] = {}
        self._topic = object()
        self._stamp: object = ()
        self._watch = QTimer(self)
        self._watch.timeout.connect(self.follow_file)
        self._watch.start(_WATCH_MS)
        library.changed.connect(self.refresh)
        self.refresh()

    @property
    def name(self) -> str:
        return (self.path or self.graph.path or Path()).name

    @property
    def file(self) -> Path | None:
        """The file that it was opened from or saved as."""
        return self.path or self.example

    @property
    def home(self) -> Path:
        """Where file dialogs begin."""
        return self.path.parent if self.path else Path.cwd()

    @property
    def offered(self) -> dict[str, BlockInfo]:
        """The types of block that can be added to it."""
        return {**self.library.catalogue.blocks, **self.analysis.subgraphs}

    def file_of(self, block: str) -> Path | None:
        """Return the file of a block that is a subgraph."""
        entry = self.graph.blocks.get(block)
        if entry and is_subgraph_type(entry.type):
            with contextlib.suppress(BlockError):  # the check reports a name that no file can have
                return within(self.graph.folder, entry.type).resolve()
        return None

    @property
    def host(self) -> "tuple[Document, str] | None":
        """The open document that feeds this one as a subgraph, and its block there."""
        if self._host and not self._host[0]._closed:
            return self._host if self._host[0].file_of(self._host[1]) == self.file else None
        return None

    @property
    def hosts(self) -> tuple[Host, ...]:
        """The host's graph, then that of its own host, and so on."""
        if not (host := self.host):
            return ()
        return Host(host[0].graph, host[1]), *host[0].hosts

    def feed_from(self, parent: "Document", block: str) -> None:
        """Check and run this subgraph with the signals that a block of `parent` gets."""
        if parent is self or any(host.graph is self.graph for host in parent.hosts):
            return  # a file that includes itself, which its check reports
        if self._host and not self._host[0]._closed:
            self._host[0].analysed.disconnect(self._follow_host)
        self._host = parent, block
        parent.analysed.connect(self._follow_host)
        self.refresh()

    def _follow_host(self) -> None:
        if not self._closed and repr(self._signals_from_host()) != repr(self._given):
            self._check()

    def _signals_from_host(self) -> dict[str, Signal]:
        if not (host := self.host):
            return {}
        (parent, block), given = host, {}
        inputs = {ports.port_name(n): n for n in ports.port_blocks(self.graph, ports.INPUT)}
        for connection in parent.graph.connections:
            target, signal = (
                edits.in_full(connection, parent.infos).target,
                parent.signal(connection),
            )
            if signal and target.block == block and target.port in inputs:
                given[inputs[target.port]] = signal
        return given

    def used_variables(self) -> list[str]:
        return used_variables(self.graph, self.analysis.dropped)

    @property
    def modified(self) -> bool:
        """Whether closing it would lose something."""
        return not self.history.isClean() or "file" in self.alerts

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
        found = *self.alerts.values(), *self.analysis.warnings, *self.ended.warnings
        return list(dict.fromkeys(found))

    def alert(self, topic: str, text: str = "") -> None:
        """Raise a warning that stays until it is cleared."""
        if text != self.alerts.get(topic, ""):
            self.alerts = {k: v for k, v in (self.alerts | {topic: text}).items() if v}
            self.analysed.emit()
            self.alerted.emit(text)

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
        if self.library.loaded:
            plugins, self._plugins = self._plugins, self.library.catalogue.version[1]
            self.revision += plugins not in (None, self._plugins)
        self._announce()
        self._check()

    def _announce(self) -> None:
        known = self.offered
        self.infos = {
            name: known.get(entry.type) or edits.missing_block(self.graph, name)
            for name, entry in self.graph.blocks.items()
        }
        self.changed.emit()

    def _check(self) -> None:
        graph = self.graph

        def accept(answer: Analysis | CorrflowError) -> None:
            if sip.isdeleted(self):
                return
            before = self.analysis.subgraphs
            if isinstance(answer, CorrflowError):
                answer = Analysis((Problem(str(answer)),), subgraphs=before)
            self.analysis, self.checked = answer, graph
            if self.library.compiler:
                self.library.compiler.ask(answer.to_compile)
            if answer.subgraphs != before:
                self._announce()
            self.analysed.emit()

        self._given = self._signals_from_host()
        arguments = graph, self.library.out, self._given
        self.library.checker.ask(self._topic, "analyse", *arguments, then=accept)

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
        """Whether saving would replace something that the editor has not seen."""
        if not (self.path and _stamp(self.path)):
            return False
        try:
            return read_text(self.path).splitlines() != self.on_disk.splitlines()
        except InputError:
            return True

    def follow_file(self) -> None:
        """Take in a change that was made elsewhere, unless that would lose something."""
        if not self.path or self._stamp == (stamp := _stamp(self.path)):
            return
        self._stamp = stamp
        try:
            graph, unread = read_graph(self.path)
        except InputError as error:
            what = f"can no longer be read ({error})" if stamp else "has been moved or deleted"
            self.alert("file", f"{self.name} {what}. Save, to keep the flowgraph as it is here.")
            return
        if graph.text.splitlines() == self.on_disk.splitlines():
            self.alert("file")
        elif self.history.isClean():
            self.on_disk, self.unread = graph.text, tuple(unread)
            self.alert("file")
            self.history.push(_Edit(self, "Reload", ports.unfolded(graph), None))
            self.history.setClean()
            self.alerted.emit(f"Reloaded {self.name}, which has changed. Undo brings it back.")
        else:
            self.alert("file", f"{self.name} has been changed outside the editor, and here too.")

    def close(self) -> None:
        self._watch.stop()
        self._closed = True
        self.library.changed.disconnect(self.refresh)
        self.blockSignals(True)  # an analysis may still be on its way
        self.history.blockSignals(True)

    def save(self, path: Path) -> None:
        graph = moved = self.graph
        if graph.folder.resolve() != path.parent.resolve():
            moved = self.library.checker.wait_for("move", graph, path.parent)
            graph = graph if isinstance(moved, CorrflowError) else moved  # the work comes first
        try:
            if path.exists():
                path.open("ab").close()  # renaming would replace even a read-only file
            saved = ports.unfolded(write_graph(ports.folded(graph), path))
        except OSError as error:
            raise CorrflowError(
                f"{path} was not saved: {error.strerror or error}. The file is as it was, and your "
                "changes are still here. Save them in another folder."
            ) from None
        self.path, self.on_disk = path, saved.text
        self.alert("file")
        if saved.folder != self.graph.folder:
            self.history.push(_Edit(self, "Save in another folder", saved, None))
        else:
            self.become(replace(self.graph, path=path))
        self.history.setClean()
        if isinstance(moved, CorrflowError):
            raise CorrflowError(f"Saved, but the paths of its inputs are not adjusted: {moved}")


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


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
