"""What a sweep's results depend on, and the journal that lets it resume."""

import contextlib
import dataclasses
import glob
import hashlib
import importlib.metadata
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from ..block.base import Block
from ..errors import InputError
from ..graph.file import graph_text
from ..graph.model import Graph
from .trials import Outcome


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _files_behind(path: Path) -> Iterable[Path]:
    """A folder's files, or a file with its companions: a header is nothing without its data."""
    found = (
        path.iterdir()
        if path.is_dir()
        else [path, *path.parent.glob(f"{glob.escape(path.stem)}.*")]
    )
    return filter(Path.is_file, found)


def _code_digest(classes: Iterable[type[Block]]) -> str:
    """Of the runtime, and of each package or plugin folder that the blocks come from."""
    folders = set()
    for module in {__name__, *(cls.__module__ for cls in classes)}:
        parts = module.split(".")
        root = sys.modules.get(".".join(parts[: 2 if parts[0] == "corrflow" else 1]))
        if not getattr(root, "__file__", None):
            root = sys.modules.get(module)
        if file := getattr(root, "__file__", None):
            folders.add((Path(file).parent, "**/*.py" if hasattr(root, "__path__") else "*.py"))
    files = sorted(file for folder, pattern in folders for file in folder.glob(pattern))
    return hashlib.sha256("".join(map(_digest, files)).encode()).hexdigest()


def provenance(
    graph: Graph, inputs: Iterable[Path], classes: Iterable[type[Block]], **asked: Any
) -> dict[str, Any]:
    """All that can change a result. Comments and the canvas's layout cannot."""
    files = sorted({file for path in inputs for file in _files_behind(path)} - {graph.path})
    packages = "corrflow", "numpy", "scipy", "numba"
    return asked | {
        "graph": graph_text(dataclasses.replace(graph, text="", layout={}, sections={})),
        "inputs": {str(file): _digest(file) for file in files},
        "versions": {"python": sys.version.split()[0]}
        | {p: importlib.metadata.version(p) for p in packages},
        "code": _code_digest(classes),
    }


class Journal:
    """The outcomes so far, one line each and in order, in a folder named after the provenance."""

    def __init__(self, out: Path, provenance: dict[str, Any]):
        self.description = json.dumps(provenance, indent=2, default=str)
        self.folder = out / f"runs-{hashlib.sha256(self.description.encode()).hexdigest()[:10]}"
        self.path = self.folder / "journal.jsonl"
        self.count = 0
        self.failed: list[int] = []
        """The runs that had failed before. The cause, such as a full disk, may be gone."""
        self._retried: dict[int, Outcome] = {}

    def __iter__(self) -> Iterator[Outcome]:
        with self.path.open("rb") as file:
            for run, line in enumerate(file):
                yield self._retried.get(run) or Outcome(*json.loads(line))

    @contextlib.contextmanager
    def open(self) -> Iterator[None]:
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
                    if Outcome(*json.loads(line[: line.index(b"\n")])).status != "ok":
                        self.failed.append(self.count)
                    kept, self.count = kept + len(line), self.count + 1
            self._file.truncate(kept)
            yield

    def add(self, run: int, outcome: Outcome) -> None:
        if run < self.count:
            self._retried[run] = outcome
            return
        self._file.write(json.dumps(outcome).encode() + b"\n")
        self._file.flush()
        self.count += 1
