"""A digest of all the code and constants behind a kernel, so that a cached one is never stale.

numba's own cache looks only at the date of the kernel's file, and so serves old code after a
helper in another file has changed.
"""

import dis
import enum
import functools
import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from .internals import overloads_of

# Their code is covered by the versions and sources in `_toolchain`.
_SETTLED = (
    "numpy",
    "numba",
    "llvmlite",
    __package__,
    "corrflow.runtime.simd",
    *sys.stdlib_module_names,
)
_STORE_ATTR = dis.opmap["STORE_ATTR"]
_IMPURE_NAMES = frozenset({"setattr", "random", "objmode", "print"})


@dataclass(frozen=True)
class Fingerprint:
    """What is known of a kernel from its code, and from all the code that it calls."""

    digest: str
    names: frozenset[str]
    """Every attribute and global name that the code mentions."""
    has_effects: bool
    """The code may change more than its arguments' items: it assigns an attribute, or draws from
    numba's own random generator, or calls Python."""


@functools.cache
def fingerprint(kernel: Any) -> Fingerprint:
    walk = _Walk()
    walk.visit(kernel, ())
    return Fingerprint(walk.hash.hexdigest(), frozenset(walk.names), walk.has_effects)


@functools.cache
def _toolchain() -> bytes:
    here = Path(__file__).parent
    sources = b"".join(
        p.read_bytes() for p in [*sorted(here.glob("*.py")), here.parent / "simd.py"]
    )
    return hashlib.sha256(
        f"{sys.version}{numba.__version__}{np.__version__}".encode() + sources
    ).digest()


def _settled(module: str) -> bool:
    return any(
        name in _SETTLED for name in (module, module.partition(".")[0], module.rpartition(".")[0])
    )


def names_in(code: CodeType) -> tuple[str, ...]:
    inner = (names_in(item) for item in code.co_consts if isinstance(item, CodeType))
    return sum(inner, code.co_names)


class _Walk:
    """Goes through a function's code and the globals that it names, and digests them."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256(_toolchain())
        self.names: set[str] = set()
        self.seen: set[Any] = set()
        self.has_effects = False

    def add(self, *parts: object) -> None:
        self.hash.update(repr(parts).encode())

    def visit(self, value: Any, names: tuple[str, ...]) -> None:
        """Digest a value; `names` are those that the code using it may look up in it."""
        if is_jitted(value):
            self.visit(value.targetoptions, ())
            self.visit(value.py_func, ())
        elif isinstance(value, FunctionType):
            self.visit_function(value)
        elif isinstance(value, CodeType):
            self.add(value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable)
            self.visit(value.co_consts, ())
            self.has_effects |= _STORE_ATTR in value.co_code[::2]
            self.has_effects |= not _IMPURE_NAMES.isdisjoint(value.co_names)
        elif isinstance(value, ModuleType):
            self.visit_module(value, names)
        elif isinstance(value, np.ndarray):
            self.add(value.dtype, value.shape, value.tobytes())
        elif isinstance(value, dict):
            self.visit(sorted(value.items(), key=lambda item: repr(item[0])), names)
        elif isinstance(value, set | frozenset):
            self.add(sorted(map(repr, value)))
        elif isinstance(value, tuple | list):
            self.add(len(value), getattr(value, "_fields", None))
            for item in value:
                self.visit(item, names)
        elif isinstance(value, type):
            members = list(value) if issubclass(value, enum.Enum) else None
            self.add(value.__module__, value.__qualname__, members, getattr(value, "_fields", None))
            self.visit(getattr(value, "_field_defaults", None), ())
        elif hasattr(value, "__wrapped__"):  # an intrinsic, a vectorized or a cached function
            self.visit(value.__wrapped__, names)
        else:
            self.add(value)
            # A function of the `random` modules is a method of their hidden generator.
            self.has_effects |= hasattr(getattr(value, "__self__", None), "seed")

    def visit_module(self, module: ModuleType, names: tuple[str, ...]) -> None:
        self.add(module.__name__)
        if not _settled(module.__name__) and (module, names) not in self.seen:
            self.seen.add((module, names))
            self.visit([getattr(module, name, None) for name in names], names)

    def visit_function(self, function: FunctionType) -> None:
        """Digest a function once, with its closure and the globals that it uses."""
        self.add(function.__module__, function.__qualname__)
        if function in self.seen:
            return
        self.seen.add(function)
        names = names_in(function.__code__)
        self.visit([cell.cell_contents for cell in function.__closure__ or ()], names)
        if _settled(function.__module__ or ""):
            return
        self.names.update(names)
        used = [function.__globals__[name] for name in names if name in function.__globals__]
        self.visit([function.__code__, function.__defaults__, used, overloads_of(function)], names)
