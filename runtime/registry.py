"""Finding block classes by their type names, importing no more than is asked for."""

import copy
import functools
import importlib.metadata
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from .block import Block
from .errors import BlockError, explain, suggestion
from .spec import snake_case

GROUP = "corrflow.blocks"


def is_block(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Block) and hasattr(value, "work")


class Registry:
    """The blocks of every package with an entry point in the group `corrflow.blocks`.

    An entry point names a module. Its `__all__` lists the blocks, and lets it import them lazily.
    """

    def __init__(self) -> None:
        self.problems: list[str] = []
        """The plugins that could not be imported."""
        self._own: dict[str, type[Block]] = {}

    def extended(self) -> "Registry":
        """A registry to `register` more in, which shares the search for plugins with this one."""
        self._loaders  # noqa: B018 (search once, before the copy)
        other = copy.copy(self)
        other._own = dict(self._own)
        return other

    def register(self, cls: type[Block]) -> None:
        """Add a class from the running program. It takes the place of any other of its name."""
        self._own[cls.spec.name] = cls

    @functools.cached_property
    def _loaders(self) -> dict[str, list[Callable[[], Any]]]:
        """By the type name that each class would have without an override."""
        loaders: dict[str, list[Callable[[], Any]]] = {}
        for module in self._modules():
            for name in _exported(module):
                loaders.setdefault(snake_case(name), []).append(
                    functools.partial(getattr, module, name)
                )
        return loaders

    def _modules(self) -> Iterator[ModuleType]:
        for entry in importlib.metadata.entry_points(group=GROUP):
            try:
                yield entry.load()
            except Exception as error:
                self.problems.append(f"The plugin {entry.value} failed to import: {explain(error)}")

    def _load(self, name: str) -> list[type[Block]]:
        values = (load() for load in self._loaders.get(name, ()))
        return list(dict.fromkeys(value for value in values if is_block(value)))

    def all(self) -> dict[str, type[Block]]:
        found = {cls.spec.name: cls for name in self._loaders for cls in self._load(name)}
        return dict(sorted((found | self._own).items()))

    def get(self, name: str) -> type[Block]:
        """Raises `BlockError` if there is no such block, or more than one."""
        if name in self._own:
            return self._own[name]
        classes = [cls for cls in self._load(name) if cls.spec.name == name]
        if len(classes) > 1:
            origins = " and ".join(cls.__module__ for cls in classes)
            raise BlockError(f"two plugins have a block '{name}': {origins}. Rename one.")
        if cls := next(iter(classes), None) or self.all().get(name):
            return cls
        hint = suggestion(snake_case(name), self.all()) or "`corrflow blocks` lists them."
        raise BlockError(" ".join([f"there is no block of type '{name}'.", hint, *self.problems]))


def _exported(module: ModuleType) -> list[str]:
    if hasattr(module, "__all__"):
        return list(module.__all__)
    return [
        name
        for name, value in vars(module).items()
        if is_block(value) and value.__module__.startswith(module.__name__) and name[0] != "_"
    ]


@functools.cache
def default_registry() -> Registry:
    return Registry()
