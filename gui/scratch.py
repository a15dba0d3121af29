"""The folder in which an editor's runs record their wires."""

import contextlib
import itertools
import shutil
import uuid
from pathlib import Path

import platformdirs
from PyQt6.QtCore import QLockFile


def lock_for(path: Path) -> QLockFile:
    """Return the lock by which an editor tells others that a file or folder is not abandoned."""
    lock = QLockFile(str(path.with_suffix(".lock")))
    lock.setStaleLockTime(0)  # stale only when its process has gone
    return lock


class Scratch:
    """It lies in the user's cache, as the folder for temporary files may be held in memory."""

    def __init__(self) -> None:
        root = platformdirs.user_cache_path("corrflow") / "recordings"
        self.folder = root / uuid.uuid4().hex
        self._lock, self._numbers = lock_for(self.folder), itertools.count()
        with contextlib.suppress(OSError):  # a run says so if it cannot record
            root.mkdir(mode=0o700, parents=True, exist_ok=True)
            for other in filter(Path.is_dir, root.iterdir()):
                if (lock := lock_for(other)).tryLock(0):  # its editor was killed
                    shutil.rmtree(other, ignore_errors=True)
                    lock.unlock()
        self._lock.tryLock(0)

    def new_folder(self) -> Path:
        return self.folder / str(next(self._numbers))

    def close(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._lock.unlock()
