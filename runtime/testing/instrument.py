"""Copies of a block's class for checking it: with indices checked, as Python, or with an end.

numba's own switches hold for a whole process and only for what is not compiled yet, so they are of
no use in a test that shares its process with others.
"""

import inspect
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

from ..block.base import Block
from ..native.fingerprint import names_in
from ..native.jit import is_kernel, kernel


def with_bounds_checks(cls: type[Block]) -> type[Block]:
    def compile_checked(function: FunctionType, original: Any) -> Any:
        checked: Any = kernel(function)
        checked.targetoptions |= original.targetoptions | {"boundscheck": True}
        return checked

    return _Copier(compile_checked).block(cls)


def as_python(cls: type[Block]) -> type[Block]:
    return _Copier(lambda function, original: function).block(cls)


def with_end(cls: type[Block], length: int) -> type[Block]:
    """A source that stops after `length` items if it has no end of its own."""
    names = ["self", *cls.spec.ports]

    def setup(self: Block, *outlets: Any) -> None:
        ports = dict(zip(names[1:], outlets, strict=True))
        if original := getattr(cls, "setup", None):
            original(self, *map(ports.get, list(inspect.signature(original).parameters)[1:]))
        for outlet in filter(None, outlets):
            if outlet.endless:
                outlet.endless, outlet.length = False, length

    arguments = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
    vars(setup)["__signature__"] = inspect.Signature(arguments)
    return _subclass(cls, {"setup": setup})


def _subclass(cls: type[Block], members: dict[str, Any]) -> type[Block]:
    members |= {"__module__": cls.__module__, "__doc__": cls.__doc__}
    return type(
        cls.__name__, (cls,), members, name=cls.spec.name, examples=cls.spec.traits.examples
    )


class _Copier:
    """Copies a block's class, with each kernel that it can reach rebuilt by a function."""

    def __init__(self, rebuild: Callable[[FunctionType, Any], Any]):
        self.rebuild = rebuild
        self.kernels: dict[Any, Any] = {}
        self.scopes: dict[int, dict[str, Any]] = {}
        """One copy of each module's globals, so that its functions still share them."""

    def block(self, cls: type[Block]) -> type[Block]:
        own = [base for base in cls.__mro__[::-1] if base not in Block.__mro__]
        members = {name: value for base in own for name, value in vars(base).items()}
        copies: dict[str, Any] = {
            name: self.kernel(value) if is_kernel(value) else self.function(value)
            for name, value in members.items()
            if is_kernel(value) or isinstance(value, FunctionType)
        }
        return _subclass(cls, copies)

    def kernel(self, original: Any) -> Any:
        if original not in self.kernels:
            self.kernels[original] = original  # for one that calls itself
            self.kernels[original] = self.rebuild(self.function(original.py_func), original)
        return self.kernels[original]

    def function(self, original: FunctionType) -> FunctionType:
        """A copy of a function whose globals and closure lead to the rebuilt kernels."""
        names, before = set(names_in(original.__code__)), original.__globals__
        scope = self.scopes.setdefault(id(before), dict(before))
        for name in names & before.keys():
            scope[name] = self.value(scope[name], before[name], names)
        cells = tuple(self.cell(cell, original) for cell in original.__closure__ or ())
        copy = FunctionType(original.__code__, scope, None, original.__defaults__, cells)
        vars(copy).update(vars(original))  # a decorator's function has its signature there
        copy.__annotations__, copy.__kwdefaults__ = (
            original.__annotations__,
            original.__kwdefaults__,
        )
        return copy

    def cell(self, cell: CellType, owner: FunctionType) -> CellType:
        contents = cell.cell_contents
        if is_kernel(contents):
            return CellType(self.kernel(contents))
        is_decorated = isinstance(contents, FunctionType) and contents is vars(owner).get(
            "__wrapped__"
        )
        return CellType(self.function(contents)) if is_decorated else cell

    def value(self, so_far: Any, original: Any, names: set[str]) -> Any:
        if is_kernel(original):
            return self.kernel(original)
        members = vars(original) if isinstance(original, ModuleType) else {}
        if not (used := [name for name in names if is_kernel(members.get(name))]):
            return so_far
        module = ModuleType(original.__name__)
        vars(module).update(vars(so_far), **{name: self.kernel(members[name]) for name in used})
        return module
