"""The process that compiles blocks as they are placed, so that Run finds them in the cache."""

import contextlib
import os
import queue
from typing import Any

from corrflow.runtime.registry import default_registry
from corrflow.runtime.testing.precompile import compile_block

from .child import listen, send_large

_LOWEST_PRIORITY = 19


def serve(pipe: Any) -> None:
    """Compile for each (block type, number type) that comes, and send it back when done."""
    if hasattr(os, "nice"):
        os.nice(_LOWEST_PRIORITY)
    wanted: queue.SimpleQueue[tuple[str, str]] = queue.SimpleQueue()
    listen(pipe, wanted.put)
    while True:
        kind, number_type = request = wanted.get()
        with contextlib.suppress(Exception):  # if it fails here, so does the run, which says why
            compile_block(default_registry().get(kind), number_type)
        send_large(pipe, request)
