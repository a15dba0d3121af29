"""Starting a process, and both ends of the pipe to it."""

import importlib
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable
from typing import Any

_PIECE = 2**18


class Child:
    """A process that runs `serve(pipe)` of a module in this package.

    Unless a message comes, it leaves the processor to others for `head_start` seconds.
    """

    def __init__(self, module: str, head_start: float = 0):
        self.module = module
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(
            target=_enter, args=(module, theirs, head_start), daemon=True
        )
        self.process.start()
        theirs.close()


def _enter(module: str, pipe: Any, head_start: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C in the terminal is for the editor
    pipe.poll(head_start)
    importlib.import_module(f"{__package__}.{module}").serve(pipe)


def send_large(pipe: Any, message: object) -> None:
    """Arrays go in pieces, straight from their memory: `pipe.send` would copy each four times."""
    arrays: list[pickle.PickleBuffer] = []

    def stays_inside(array: pickle.PickleBuffer) -> bool:
        if not (small := array.raw().nbytes < _PIECE):
            arrays.append(array)
        return small

    rest = pickle.dumps(message, 5, buffer_callback=stays_inside)
    pipe.send((rest, [array.raw().nbytes for array in arrays]))
    for memory in map(pickle.PickleBuffer.raw, arrays):
        for start in range(0, len(memory), _PIECE):
            pipe.send_bytes(memory[start : start + _PIECE])


def receive_large(pipe: Any) -> Any:
    import numpy as np  # its large allocations are the fastest to fill

    rest, sizes = pipe.recv()
    arrays = [np.empty(size, np.uint8).data for size in sizes]
    for memory in arrays:
        for start in range(0, len(memory), _PIECE):
            pipe.recv_bytes_into(memory, start)
    return pickle.loads(rest, buffers=arrays)


def listen(pipe: Any, handle: Callable[[Any], None], last: Callable[[], object] = bool) -> None:
    """Handle messages on a thread of their own, and end the process when the editor has gone."""

    def read() -> None:
        try:
            while True:
                handle(pipe.recv())
        except (EOFError, OSError):
            last()
        finally:
            os._exit(0)

    threading.Thread(target=read, daemon=True).start()
