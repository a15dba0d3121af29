"""Calls on labelled arrays, such as those of pandas, go to an adapter that is found as a plugin."""

import functools
import importlib.metadata
from collections.abc import Iterable
from typing import Any

import numpy as np


def adapter_for(inputs: Iterable[Any]) -> Any:
    """The function that makes a call on these inputs; None if they are all plain arrays.

    It is the entry point in the group `corrflow.labelled` that is named as the array's package.
    """
    for given in inputs:
        kind: type = type(given)
        if kind is not np.ndarray and (adapter := _adapter_of(kind)):
            return adapter
    return None


@functools.cache
def _adapter_of(kind: type) -> Any:
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}
    if packages <= {"builtins", "numpy"}:  # reading the entry points takes some milliseconds
        return None
    entries = importlib.metadata.entry_points(group="corrflow.labelled")
    return next((entry.load() for entry in entries if entry.name in packages), None)
