"""Copies of unsaved corrections, which outlive an editor that is killed."""

import contextlib
import re
import shutil
import uuid
from pathlib import Path

import numpy as np
from PyQt6.QtCore import QObject

from corrflow.runtime.block.context import drafts

from ..document import Document
from ..scratch import lock_for
from ..widgets import delay
from .review import Reviews

_DELAY_MS = 400
_ENDING = ".events"


class CorrectionsBackup(QObject):
    """Keeps each unsaved list as an NPY file, in a folder that is locked while the editor lives."""

    def __init__(self, reviews: Reviews, document: Document, backups: Path):
        super().__init__(reviews)
        self.reviews, self.document = reviews, document
        self.folder = backups / f"{uuid.uuid4().hex}{_ENDING}"
        self._lock, self._timer = lock_for(self.folder), delay(self, _DELAY_MS, self._write)
        reviews.corrected.connect(lambda: self._timer.start())

    def _write(self) -> None:
        stem = Path(self.document.name).stem
        files = {
            self.folder / (re.sub(r"\W+", "-", f"{stem} {name}").strip("-") + ".npy"): name
            for name in self.reviews.unsaved()
        }
        try:
            with drafts() as context:
                for file, name in files.items():
                    draft = context.draft(file)
                    self._lock.tryLock(0)
                    np.save(draft, self.reviews.lists[name].corrected())
            for file in set(self.folder.glob("*.npy")) - files.keys():
                file.unlink()
        except OSError as error:
            cause = error.strerror or error
            self.document.alert(
                "events", f"Corrections cannot be copied to {self.folder}: {cause}."
            )
        else:
            self.document.alert("events")

    def discard(self) -> None:
        self._timer.stop()
        shutil.rmtree(self.folder, ignore_errors=True)
        self._lock.unlock()


def recovered_corrections(backups: Path, target: Path) -> list[Path]:
    """Move the lists that killed editors have left into `target`, and return their files."""
    files: list[Path] = []
    for folder in sorted(backups.glob(f"*{_ENDING}")):
        if (lock := lock_for(folder)).tryLock(0):
            with contextlib.suppress(OSError):  # it stays, for the next start
                if any(folder.glob("[!.]*.npy")):
                    target.mkdir(exist_ok=True)
                    files += sorted(folder.rename(target / folder.stem[:8]).glob("[!.]*.npy"))
                else:
                    shutil.rmtree(folder)
            lock.unlock()
    return files
