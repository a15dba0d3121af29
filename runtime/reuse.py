"""Repeated calls on small arrays reuse their stream: setting one up takes longer than the work."""

import collections
import copy
from collections.abc import Callable
from typing import Any

import numpy as np

from .block import Block
from .context import Context

_MOST_BYTES = 2**18
_CONSTANT = type(None), bool, int, float, complex, str, np.generic, np.dtype, Context
_CONTAINERS = list, dict, set, collections.deque


def restorer(block: Block) -> Callable[[], None] | None:
    """A function that puts a working copy back as it is now; None if that is not sure to work.

    Paths, whose files may change, and objects of unknown insides rule it out.
    """
    values = dict(vars(block))
    arrays = [value for value in values.values() if isinstance(value, np.ndarray)]
    empty = [name for name, v in values.items() if isinstance(v, _CONTAINERS) and not v]
    others = [v for name, v in values.items() if not (isinstance(v, np.ndarray) or name in empty)]
    if not all(map(_is_constant, others)) or sum(array.nbytes for array in arrays) > _MOST_BYTES:
        return None
    # Arrays are restored in place, since one may be a view of another.
    contents = [(array, array.copy()) for array in arrays if array.flags.writeable]
    values |= {name: copy.copy(values[name]) for name in empty}

    def restore() -> None:
        vars(block).update(values)
        for name in empty:
            vars(block)[name] = copy.copy(values[name])
        for array, content in contents:
            array[...] = content

    return restore


def _is_constant(value: Any) -> bool:
    return (
        all(map(_is_constant, value)) if isinstance(value, tuple) else isinstance(value, _CONSTANT)
    )
