"""Putting a block's working copy back as it was."""

import collections
import copy
import functools
from collections.abc import Callable
from numbers import Number
from types import FunctionType
from typing import Any

import numpy as np

from ..block.context import Context
from ..block.signal import Signal
from ..native.jit import is_kernel

Step = Callable[[], Any]

_MOST_BYTES = 2**20
_MOST_STEPS = 200
_PLAIN = type(None), Number, str, bytes, range, slice, type
_CONSTANT = *_PLAIN, np.generic, np.dtype, Context, Signal


class _Unsure(Exception):
    pass


def checkpoint(block: object) -> list[Step] | None:
    """The steps that undo any later change; None if that is costly, or not sure to work.

    Paths, whose files may change, and objects of unknown insides rule it out.
    """
    walk = _Walk(_package(type(block)))
    try:
        walk.visit_fields(block)
    except _Unsure:
        return None
    return walk.steps


class _Walk:
    """Everything is restored in place, since one thing may be a view or a part of another."""

    def __init__(self, package: str):
        self.package = package
        self.steps: list[Step] = []
        self.seen: set[int] = set()
        self.bytes = 0

    def visit(self, value: Any) -> None:
        if isinstance(value, _CONSTANT) or _is_pure(value) or id(value) in self.seen:
            return
        self.seen.add(id(value))
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self.bytes += value.nbytes
            if value.flags.writeable and value.size and self.bytes <= _MOST_BYTES:
                self.add(value.__setitem__, ..., value.copy())
        elif isinstance(value, tuple):
            for item in value:
                self.visit(item)
        elif type(value) in (list, collections.deque, set, dict):
            self.add(value.clear)
            self.add(getattr(value, "update", None) or value.extend, copy.copy(value))
            for item in value.values() if isinstance(value, dict) else value:
                self.visit(item)
        elif isinstance(value, np.random.Generator):
            self.add(setattr, value.bit_generator, "state", value.bit_generator.state)
        elif hasattr(value, "__dict__") and all(map(self.is_plain, type(value).__mro__[:-1])):
            self.add(vars(value).clear)
            self.visit_fields(value)
        else:
            raise _Unsure
        if self.bytes > _MOST_BYTES or len(self.steps) > _MOST_STEPS:
            raise _Unsure

    def visit_fields(self, value: object) -> None:
        self.seen.add(id(value))
        self.add(vars(value).update, dict(vars(value)))
        for field in vars(value).values():
            self.visit(field)

    def is_plain(self, cls: type) -> bool:
        """By the block's own author, and with all its state in attributes."""
        return _package(cls) == self.package and "__slots__" not in vars(cls)

    def add(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.steps.append(functools.partial(function, *arguments))


def _is_pure(value: object) -> bool:
    plain = isinstance(value, FunctionType) and not value.__closure__
    return plain or is_kernel(value) or isinstance(value, np.ufunc)


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]
