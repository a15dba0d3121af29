"""The installed blocks, kept up to date while their authors edit them."""

from dataclasses import replace
from pathlib import Path

from PyQt6.QtCore import QObject, QTimer, pyqtSignal

from corrflow.runtime.errors import CorrflowError

from .engine.child import Child
from .engine.clients import Checker, Compiler, Runner
from .engine.messages import Catalogue
from .scratch import Scratch

_POLL_MS = 1000


class Library(QObject):
    changed = pyqtSignal()

    def __init__(self, checker: Child, worker: Child, out: Path):
        super().__init__()
        self.out = out
        """The folder for the outputs of runs."""
        self.seed = 0
        self.scratch = Scratch()
        self.catalogue = Catalogue()
        self.loaded = False
        self.checker, self.runner = Checker(checker), Runner(worker)
        self.compiler: Compiler | None = None
        self._polling = QTimer(self)
        self._polling.timeout.connect(self.poll)
        self.poll()

    def set_seed(self, seed: int) -> None:
        self.seed = seed
        self.changed.emit()

    def poll(self) -> None:
        self._polling.start(_POLL_MS)
        if not self.checker.is_asking(self):
            self.checker.ask(self, "catalogue", self.catalogue.version, then=self._accept)

    def _accept(self, answer: Catalogue | CorrflowError | bool) -> None:
        if isinstance(answer, CorrflowError):
            self._polling.stop()  # a plugin that crashes on import would do so every second
            answer = replace(self.catalogue, problems=(f"{answer} Mend it, then reload plugins.",))
        if isinstance(answer, Catalogue):
            # A checker that was only restarted has no news, and must not be asked the same again.
            restarted = self.loaded and answer.version[0] != self.catalogue.version[0]
            same = restarted and answer == replace(self.catalogue, version=answer.version)
            self.catalogue, self.loaded = answer, True
            if not same:
                self.changed.emit()

    def close(self) -> None:
        self._polling.stop()
        self.checker.close()
        self.runner.close()
        if self.compiler:
            self.compiler.close()
        self.scratch.close()
