"""Deep copies of a block's state."""

import io
import pickle
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..arrays import aligned_copy
from ..native.jit import is_kernel

Value = TypeVar("Value")


def clone(value: Value) -> Value:
    """A deep copy in which arrays that are views of one another remain so."""
    kept: list[Any] = []
    copies: dict[int, tuple[Any, NDArray[Any]]] = {}

    class Saver(pickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            if type(item) is np.ndarray and not item.dtype.hasobject:
                kept.append(_view_of_copy(item, copies))
            elif is_kernel(item) or isinstance(item, type | FunctionType | ModuleType):
                kept.append(item)  # code is shared, and need not be importable
            else:
                return None
            return len(kept) - 1

    class Loader(pickle.Unpickler):
        def persistent_load(self, index: Any) -> Any:
            return kept[index]

    file = io.BytesIO()
    Saver(file).dump(value)
    file.seek(0)
    cloned: Value = Loader(file).load()
    return cloned


def _view_of_copy(array: NDArray[Any], copies: dict[int, tuple[Any, NDArray[Any]]]) -> Any:
    """The same view on a copy of the array that owns the memory. Each owner is copied once."""
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if not (array.size and owner.flags.forc):
        return array.copy()
    if id(owner) not in copies:  # the owner is kept too, so that no other takes its id
        copies[id(owner)] = owner, aligned_copy(owner.ravel("K").view(np.uint8))
    offset = array.ctypes.data - owner.ctypes.data
    view: NDArray[Any] = np.ndarray(
        array.shape, array.dtype, copies[id(owner)][1], offset, array.strides
    )
    view.setflags(write=array.flags.writeable)
    return view
