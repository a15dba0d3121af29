"""Copies of unsaved work, which outlive an editor that is killed."""

import contextlib
import json
import uuid
from collections.abc import Iterator
from pathlib import Path

from PyQt6.QtCore import QLockFile, QObject

from corrflow.runtime.block.context import drafts
from corrflow.runtime.errors import CorrflowError
from corrflow.runtime.graph.file import graph_text, parse_graph

from .document import Document
from .library import Library
from .ports import folded
from .scratch import lock_for
from .widgets import delay

_DELAY_MS = 400


class Backup(QObject):
    """Follows one document. Its lock tells other editors that the copy is not abandoned."""

    def __init__(self, document: Document, file: Path, lock: QLockFile):
        super().__init__(document)
        self.document, self.file, self.lock = document, file, lock
        self.timer = delay(self, _DELAY_MS, self.write)
        document.history.indexChanged.connect(self._schedule)
        document.history.cleanChanged.connect(self._schedule)
        document.alerted.connect(self._schedule)

    def _schedule(self) -> None:
        if not self.timer.isActive():
            self.timer.start()

    def write(self) -> None:
        try:
            (self._copy if self.document.modified else self._remove)()
        except (OSError, CorrflowError) as error:
            cause = getattr(error, "strerror", None) or error
            where = self.file.parent
            self.document.alert("backup", f"Unsaved work cannot be copied to {where}: {cause}.")
        else:
            self.document.alert("backup")

    def _remove(self) -> None:
        with contextlib.suppress(OSError):
            self.file.unlink()

    def _copy(self) -> None:
        document = self.document
        content = {
            "path": document.path and str(document.path),
            "base": str(document.graph.path),
            "on_disk": document.on_disk,
            "text": graph_text(folded(document.graph)),
        }
        with drafts() as context:
            draft = context.draft(self.file)
            self.lock.tryLock(0)
            draft.write_text(json.dumps(content), encoding="utf-8")

    def discard(self) -> None:
        self.timer.stop()
        self._remove()
        self.lock.unlock()


def follow(document: Document, folder: Path) -> Backup:
    file = folder / f"{uuid.uuid4().hex}.json"
    return Backup(document, file, lock_for(file))


def abandoned(library: Library, folder: Path) -> Iterator[Backup]:
    for file in sorted(folder.glob("[!.]*.json")):
        if not (lock := lock_for(file)).tryLock(0):
            continue
        try:
            content = json.loads(file.read_text(encoding="utf-8"))
            graph, unread = parse_graph(content["text"], Path(content["base"]))
        except (OSError, ValueError, KeyError):
            continue  # it stays where it is
        document = Document(library, graph, content["path"] and Path(content["path"]), unread)
        document.on_disk = content["on_disk"]
        document.history.resetClean()
        yield Backup(document, file, lock)
