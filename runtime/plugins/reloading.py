"""Importing plugins so that an edit always counts.

Python trusts a .pyc file whose source has the same size and was saved in the same second, and
never imports a module twice. So plugins, and the helpers that they import, are compiled from their
text, and the text is kept, to tell when they must be imported anew.
"""

import builtins
import contextlib
import hashlib
import importlib
import linecache
import os
import sys
import threading
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ..faults import is_authored

lock = threading.RLock()
_texts: dict[str, tuple[Path, bytes]] = {}
"""Each watched module's file, and what it held."""
_folders: dict[str, Path] = {}
"""Each plugin folder, by the name of the package that stands for it."""
_packages: set[str] = set()
_importing = threading.local()
_generation = 0


def import_file(path: Path) -> ModuleType:
    """Import a file, or a package's folder. It may import its neighbours by their bare names.

    Each folder is a package of its own, so two may both have a `helpers.py`.
    """
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)
    path = path.parent if path.name == "__init__.py" else path
    folder, inside = path.parent.resolve(), [path.stem]
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        folder, inside = folder.parent, [folder.name, *inside]
    package = f"{folder.name.replace('.', '_')}@{hashlib.sha256(bytes(folder)).hexdigest()[:8]}"
    if package not in sys.modules:
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules[package], _folders[package] = module_from_spec(spec), folder
    if "." in path.stem:
        raise ImportError(f"Python cannot import a file named {path.name}. Take out the dot.")
    return import_module(".".join([package, *inside]))


def import_module(name: str) -> ModuleType:
    if (package := name.partition(".")[0]) != "corrflow":
        _packages.add(package)
    with _watching():
        return importlib.import_module(name)


def generation() -> int:
    """A number that grows when a watched file has changed. All are then imported anew."""
    global _generation
    with lock:
        if any(_read(path) != text for path, text in _texts.values()):
            for name in _texts:
                sys.modules.pop(name, None)
                parent, _, child = name.rpartition(".")
                if parent in sys.modules:  # or `from . import child` would find the old one
                    vars(sys.modules[parent]).pop(child, None)
            _texts.clear()
            linecache.clearcache()
            _generation += 1
        return _generation


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return None


@contextlib.contextmanager
def _watching() -> Iterator[None]:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    # What a plugin prints as it loads must not end up in a command's JSON.
    with lock, contextlib.redirect_stdout(sys.stderr):
        before, _importing.now = getattr(_importing, "now", False), True
        try:
            yield
        finally:
            _importing.now = before


class _Finder:
    """Has plugins, and the user's own modules that they import, loaded by `_Loader`."""

    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        of_plugin = name.partition(".")[0] in _packages
        if not (of_plugin or getattr(_importing, "now", False)):
            return None
        specs = (f.find_spec(name, path, target) for f in sys.meta_path if f is not _Finder)
        spec = next(filter(None, specs), None)
        is_source = spec and type(spec.loader) is SourceFileLoader
        if spec and is_source and (of_plugin or is_authored(str(spec.origin))):
            spec.loader = _Loader(name, str(spec.origin))
        return spec


class _Loader(SourceFileLoader):
    """Compiles a module from its text, and keeps the text to notice edits."""

    def get_code(self, fullname: str) -> CodeType:
        text = self.get_data(self.path)
        _texts[fullname] = Path(self.path), text
        return self.source_to_code(text, self.path)

    def exec_module(self, module: ModuleType) -> None:
        if self.name.partition(".")[0] in _folders:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        super().exec_module(module)

    def _import(
        self, name: str, scope: Any = None, local: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        """A plugin's `__import__`, which finds the plugin's neighbours by their bare names."""
        package, first = self.name.partition(".")[0], name.partition(".")[0]
        neighbour = _folders[package] / first
        # A file may be named after the library that it wraps.
        is_library = first in (*sys.stdlib_module_names, "corrflow")
        is_library |= self.path == f"{neighbour}.py"
        is_near = Path(f"{neighbour}.py").is_file() or any(neighbour.glob("*.py"))
        with _watching():
            if level or is_library or not is_near:
                return builtins.__import__(name, scope, local, fromlist, level)
            module = builtins.__import__(f"{package}.{name}", scope, local, fromlist)
        return module if fromlist else sys.modules[f"{package}.{first}"]
