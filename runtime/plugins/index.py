"""The block types of each installed plugin, remembered so that a start need not import them all."""

import contextlib
import hashlib
import importlib.util
import json
from collections.abc import Iterable
from importlib.metadata import EntryPoint
from pathlib import Path

from ..block.context import drafts
from ..errors import RunError
from ..faults import is_authored


def known_types(entry: EntryPoint) -> set[str] | None:
    """The block types that a package had last time; None if it must be imported to tell."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        if index := _index_file(entry):
            return set(json.loads(index.read_bytes()))
    return None


def remember_types(entry: EntryPoint, types: Iterable[str]) -> None:
    with contextlib.suppress(OSError, ValueError, RunError), drafts() as context:
        if index := _index_file(entry):
            context.draft(index).write_text(json.dumps(sorted(types)), encoding="utf-8")


def _index_file(entry: EntryPoint) -> Path | None:
    """Installing anew gives another name. A package that is being edited has none."""
    package = entry.module.partition(".")[0]
    spec = None if package == "corrflow" else importlib.util.find_spec(package)
    if not (spec and spec.origin and entry.dist) or is_authored(spec.origin):
        return None
    from ..native.jit import cache_folder

    key = entry.value, entry.dist.version, spec.origin, Path(spec.origin).stat().st_mtime_ns
    return cache_folder() / "plugins" / hashlib.sha256(ascii(key).encode()).hexdigest()[:40]
