"""Searching installed packages and plugin folders for blocks, importing no more than needed."""

import functools
import importlib
import importlib.metadata
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import platformdirs

from ..block.base import Block
from ..block.spec import snake_case
from ..faults import import_fault
from ..graph.subgraphs import Subgraph
from . import index, reloading

GROUP = "corrflow.blocks"
FOLDERS_VARIABLE = "CORRFLOW_PLUGINS"
_NOT_PLUGINS = ("[._]*", "test_*", "*_test.py", "tests", "conftest.py", "setup.py")


def user_folder() -> Path:
    """The folder whose plugins are always loaded. It need not exist."""
    return platformdirs.user_data_path("corrflow") / "plugins"


def named_folders() -> list[Path]:
    """The plugin folders that CORRFLOW_PLUGINS lists."""
    listed = os.environ.get(FOLDERS_VARIABLE, "").split(os.pathsep)
    return [Path(folder).expanduser() for folder in listed if folder]


def use_plugins(*folders: str | os.PathLike[str]) -> None:
    """Load the blocks in some folders too, in this process and in those that it starts."""
    listed = dict.fromkeys(str(Path(f).absolute()) for f in (*named_folders(), *folders))
    os.environ[FOLDERS_VARIABLE] = os.pathsep.join(listed)


def is_block(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Block) and hasattr(value, "work")


def source_of(cls: type[Block]) -> tuple[Path, int] | None:
    """The file and line that define a block, or a subgraph's flowgraph; None if it has no file."""
    if issubclass(cls, Subgraph):
        return Path(str(cls.graph.path)), 1
    try:
        return Path(inspect.getfile(cls)), inspect.getsourcelines(cls)[1]
    except (OSError, TypeError, SyntaxError):  # the file may be in the middle of an edit
        file = getattr(sys.modules.get(cls.__module__), "__file__", None)
        return (Path(file), 1) if file else None


class PluginSearch:
    """The blocks of all plugins. The search is made again when one of their files has changed."""

    def __init__(self, folders: list[Path]):
        self.folders = folders
        self.problems: dict[str, None] = {}
        self.loaders: dict[str, list[Callable[[], Any]]] = {}
        """The functions that give the classes of each type name, importing them if need be."""
        self.unopened: dict[importlib.metadata.EntryPoint, set[str]] = {}
        """Installed packages that wait until one of their types is wanted."""
        self.version = 0
        self.seen: object = None

    def search_once(self) -> None:
        if not self.version:
            self.refresh()

    def refresh(self) -> int:
        """Search again if a plugin's files have changed, and return the search's version."""
        with reloading.lock:
            files, unread = self.files()
            if (now := (reloading.generation(), files, unread)) != self.seen:
                self.problems, self.loaders, self.unopened = dict.fromkeys(unread), {}, {}
                importlib.invalidate_caches()
                for entry in importlib.metadata.entry_points(group=GROUP):
                    if types := index.known_types(entry):
                        self.unopened[entry] = types
                    else:
                        index.remember_types(entry, self.open(entry))
                for file in files:
                    self.take(functools.partial(reloading.import_file, file), str(file))
                self.seen, self.version = now, self.version + 1
            return self.version

    def files(self) -> tuple[list[Path], list[str]]:
        """The plugins in the folders, and what kept a folder from being read."""
        folders = [*self.folders, *named_folders(), *filter(Path.is_dir, [user_folder()])]
        files, unread = [], []
        for folder in dict.fromkeys(folder.resolve() for folder in folders):
            try:
                files += [path for path in sorted(folder.iterdir()) if _is_plugin(path)]
            except OSError as error:
                unread.append(f"The plugin folder {folder} cannot be read: {error.strerror}.")
        return files, unread

    def attempt(self, load: Callable[[], Any], origin: str) -> Any:
        try:
            return load()
        except (Exception, SystemExit) as error:
            self.problems[f"A plugin failed to import: {import_fault(error, origin)}"] = None
            return None

    def open(self, entry: importlib.metadata.EntryPoint) -> set[str]:
        self.unopened.pop(entry, None)
        return self.take(functools.partial(_load_entry, entry), entry.value)

    def take(self, load: Callable[[], Any], origin: str) -> set[str]:
        """Import a plugin, and return its types."""
        loaded = self.attempt(load, origin)
        ready = filter(is_block, blocks_in(loaded) if isinstance(loaded, ModuleType) else [loaded])
        lazy = [name for name in getattr(loaded, "__all__", ()) if name not in vars(loaded)]
        found: list[tuple[str, Callable[[], Any]]] = [
            *((cls.spec.name, functools.partial(_same, cls)) for cls in ready),
            *((snake_case(name), functools.partial(getattr, loaded, name)) for name in lazy),
        ]
        for kind, loader in found:
            self.loaders.setdefault(kind, []).append(loader)
        return {kind for kind, _ in found}

    def load(self, key: str) -> list[type[Block]]:
        values = (self.attempt(load, key) for load in self.loaders.get(key, ()))
        return [value for value in values if is_block(value)]

    def named(self, name: str) -> list[type[Block]]:
        with reloading.lock:
            self.search_once()
            for entry in [entry for entry, types in self.unopened.items() if name in types]:
                self.open(entry)
            return _distinct(cls for cls in self.load(name) if cls.spec.name == name)

    def all(self) -> dict[str, list[type[Block]]]:
        found: dict[str, list[type[Block]]] = {}
        with reloading.lock:
            self.search_once()
            for entry in list(self.unopened):
                self.open(entry)
            for cls in _distinct(cls for key in self.loaders for cls in self.load(key)):
                found.setdefault(cls.spec.name, []).append(cls)
            self.problems |= dict.fromkeys(name_clash(same) for same in found.values() if same[1:])
        return found


def _same(cls: type[Block]) -> type[Block]:
    return cls


def _distinct(classes: Iterable[type[Block]]) -> list[type[Block]]:
    """Drop repeats: a package that is installed for editing may be in a plugin folder too."""

    def identity(cls: type[Block]) -> tuple[str, str, str]:
        file = getattr(sys.modules.get(cls.__module__), "__file__", None)
        return file or cls.__module__, cls.__qualname__, cls.spec.name

    return list({identity(cls): cls for cls in classes}.values())


def name_clash(classes: list[type[Block]]) -> str:
    places = [":".join(map(str, source_of(cls) or [cls.__module__])) for cls in classes]
    return f"two blocks are named '{classes[0].spec.name}': {' and '.join(places)}. Rename one."


def _is_plugin(path: Path) -> bool:
    is_module = path.suffix == ".py" or os.path.isfile(path / "__init__.py")  # noqa: PTH113 (never raises)
    return is_module and not any(map(path.match, _NOT_PLUGINS))


def _load_entry(entry: importlib.metadata.EntryPoint) -> Any:
    module = reloading.import_module(entry.module)
    return entry.load() if entry.attr else module


def blocks_in(module: ModuleType) -> list[type[Block]]:
    """The blocks in a module's `__all__`, or else the public ones that its package defines."""
    members = vars(module)
    if "__all__" in members:
        return [members[name] for name in members["__all__"] if is_block(members.get(name))]
    return [
        value
        for name, value in members.items()
        if is_block(value)
        and f"{value.__module__}.".startswith(f"{module.__name__}.")
        and not name.startswith("_")
    ]
