"""The block class that each type name in a flowgraph stands for."""

import copy
import functools
import os
from collections.abc import Iterable
from pathlib import Path

from .block.base import Block
from .block.spec import snake_case
from .errors import BlockError, suggestion
from .graph.subgraphs import is_subgraph_type, load_subgraph
from .plugins.discovery import PluginSearch, name_clash, named_folders
from .plugins.discovery import user_folder as user_folder


class Registry:
    """The blocks of installed packages, of CORRFLOW_PLUGINS, of `user_folder()` and of `folders`.

    A package has an entry point in the group `corrflow.blocks`, which names a module. If that has
    an `__all__`, it may import its blocks lazily.
    """

    def __init__(self, folders: Iterable[str | os.PathLike[str]] = ()):
        self._plugins = PluginSearch([Path(folder).absolute() for folder in folders])
        self._own: dict[str, type[Block]] = {}
        self._folder = Path()

    def extended(self) -> "Registry":
        """A registry to `register` more in, which shares the search for plugins with this one."""
        other = copy.copy(self)
        other._own = dict(self._own)
        return other

    def at(self, folder: Path) -> "Registry":
        """The same blocks, for a graph in `folder`: `get("inner.yaml")` is a subgraph there."""
        other = copy.copy(self)
        other._folder = folder
        return other

    def register(self, cls: type[Block]) -> None:
        """Add a class from the running program. It takes the place of any other of its name."""
        self._own[cls.spec.name] = cls

    def include(self, cls: type[Block]) -> None:
        """`register` a class, unless a search finds it."""
        if cls not in self._plugins.named(cls.spec.name):
            self.register(cls)

    def additions(self) -> tuple[tuple[Path, ...], tuple[type[Block], ...]]:
        """The plugin folders and classes that another process must be given to find the same."""
        own = [cls for cls in self._own.values() if cls not in self._plugins.named(cls.spec.name)]
        return (*self._plugins.folders, *map(Path.absolute, named_folders())), tuple(own)

    def reload(self) -> int:
        """Take in plugin files that were edited, added or removed, and return their version.

        The version grows with each change, so poll this and compare. It takes under a millisecond
        when nothing has changed. Checking or running a graph calls it too; a run that is under way
        keeps its code.
        """
        return self._plugins.refresh()

    @property
    def problems(self) -> list[str]:
        """Plugins that failed to import, by file and line; after `all`, also clashing names."""
        self._plugins.search_once()
        return list(self._plugins.problems)

    def all(self) -> dict[str, type[Block]]:
        """Every block that can be used. A name that two share is left out, and is a problem."""
        found = self._plugins.all()
        single = {name: classes[0] for name, classes in found.items() if len(classes) == 1}
        return dict(sorted((single | self._own).items()))

    def get(self, name: str) -> type[Block]:
        """The class of a type name. Raises `BlockError` if there is none, or more than one."""
        if name in self._own:
            return self._own[name]
        if is_subgraph_type(name):
            return load_subgraph(name, self._folder, self.get)
        classes = self._plugins.named(name) or self._plugins.all().get(name, [])
        if len(classes) > 1:
            raise BlockError(name_clash(classes))
        if classes:
            return classes[0]
        hint = suggestion(snake_case(name), self.all()) or (
            "`corrflow blocks` lists them, and --plugins adds a folder of your own."
        )
        raise BlockError(" ".join([f"there is no block of type '{name}'.", hint, *self.problems]))


@functools.cache
def default_registry() -> Registry:
    return Registry()
