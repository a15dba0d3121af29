"""NumPy and SciPy each bring a BLAS, whose idle threads spin.

Code that goes from one to the other then waits for cores, up to ten times as long as it works.
"""

import contextlib
import functools
import importlib
import threading
from collections.abc import Iterator
from typing import Any

_lock = threading.Lock()
_limits: list[Any] = []
"""One for each user. The first remembers the setting from before them all."""


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    importlib.import_module("scipy.linalg")  # only a loaded one is found
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        _limits.append(_libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()
