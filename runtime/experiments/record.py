"""What a sweep's results depend on, and the journal that lets it resume."""

import contextlib
import dataclasses
import hashlib
import importlib.metadata
import json
import pickle
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from ..block.base import Block
from ..errors import InputError, RunError
from ..faults import is_authored
from ..graph.file import graph_text
from ..graph.model import Graph
from .trials import Outcome


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _code_files(classes: Iterable[type[Block]]) -> list[Path]:
    """The source of the runtime, and of each package or plugin folder that the blocks are from."""
    folders = set()
    for module in {__name__, *(cls.__module__ for cls in classes)}:
        parts = module.split(".")
        root = sys.modules.get(".".join(parts[: 2 if parts[0] == "corrflow" else 1]))
        if not getattr(root, "__file__", None):
            root = sys.modules.get(module)
        if file := getattr(root, "__file__", None):
            folders.add((Path(file).parent, "**/*.py" if hasattr(root, "__path__") else "*.py"))
    return sorted(file for folder, pattern in folders for file in folder.glob(pattern))


def _stamp(path: Path) -> tuple[int, ...] | None:
    """What changes when a file is written or replaced; None if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


class Sources:
    """The files that a sweep's results come from: each point's inputs, and the blocks' code."""

    def __init__(self, inputs: Sequence[Collection[Path]], classes: Iterable[type[Block]]):
        self._of_point = [[file for path in paths for file in _files_in(path)] for paths in inputs]
        self.inputs = sorted({file for files in self._of_point for file in files})
        self.code = _code_files(classes)
        self._plugins = [file for file in self.code if is_authored(str(file))]
        # Before the digests, so that a change while those are taken is noticed too.
        self._stamps = {file: _stamp(file) for file in (*self.inputs, *self._plugins)}

    def require_unchanged(self, point: int) -> None:
        """Raise `RunError` if a run that has just ended may have read another version of a file."""
        for file in (*self._of_point[point], *self._plugins):
            if _stamp(file) != self._stamps[file]:
                raise RunError(
                    f"{file} changed during the sweep, whose rows would mix two versions of it. "
                    "Run the sweep again."
                )


def _files_in(path: Path) -> list[Path]:
    return [file for file in (path.iterdir() if path.is_dir() else [path]) if file.is_file()]


def provenance(graph: Graph, sources: Sources, **asked: Any) -> dict[str, Any]:
    """All that can change a result. Comments and the canvas's layout cannot."""
    packages = "corrflow", "numpy", "scipy", "numba"
    versions = {package: importlib.metadata.version(package) for package in packages}
    return asked | {
        "graph": graph_text(dataclasses.replace(graph, text="", layout={}, sections={})),
        "inputs": {str(file): _digest(file) for file in sources.inputs},
        "versions": {"python": sys.version.split()[0]} | versions,
        "code": hashlib.sha256("".join(map(_digest, sources.code)).encode()).hexdigest(),
    }


def _described(value: Any) -> str:
    """A setting that JSON cannot hold. An array's own text would leave out its middle."""
    if not hasattr(value, "__array__") or np.ndim(value) == 0:
        return str(value)
    array = np.asarray(value)
    digest = hashlib.sha256(
        pickle.dumps(array.tolist()) if array.dtype.hasobject else array.tobytes()
    )
    return f"{array.dtype} {array.shape}, SHA-256 {digest.hexdigest()}"


class Journal:
    """The outcomes so far, one line each and in order, in a folder named after the provenance."""

    def __init__(self, out: Path, provenance: dict[str, Any]):
        self.description = json.dumps(provenance, indent=2, default=_described)
        self.folder = out / f"runs-{hashlib.sha256(self.description.encode()).hexdigest()[:10]}"
        self.path = self.folder / "journal.jsonl"
        self.count = 0
        self.to_repeat: list[int] = []
        """The runs whose files are gone, and those that failed, as the cause may be gone."""
        self._retried: dict[int, Outcome] = {}

    def __iter__(self) -> Iterator[Outcome]:
        with self.path.open("rb") as file:
            for run, line in enumerate(file):
                yield self._retried.get(run) or Outcome(*json.loads(line))

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
        """Lock the output folder, and read what an earlier sweep has recorded."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.folder.parent / ".sweep.lock").acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"another sweep is writing to {self.folder.parent}.") from None
        with lock, self.path.open("a+b") as self._file:
            self._file.seek(0)
            kept = 0
            with contextlib.suppress(ValueError, TypeError):  # a kill can leave half a line
                for line in self._file:
                    if not self._is_whole(Outcome(*json.loads(line[: line.index(b"\n")]))):
                        self.to_repeat.append(self.count)
                    kept, self.count = kept + len(line), self.count + 1
            self._file.truncate(kept)
            yield

    def _is_whole(self, outcome: Outcome) -> bool:
        """Whether the run that is being read succeeded, and its files are still there."""
        folder = self.folder / str(self.count)
        return outcome.status == "ok" and all((folder / name).exists() for name in outcome.files)

    def add(self, run: int, outcome: Outcome) -> None:
        if run < self.count:
            self._retried[run] = outcome
            return
        self._file.write(json.dumps(outcome).encode() + b"\n")
        self._file.flush()
        self.count += 1
