"""Starting a process, and both ends of the pipe to it."""

import importlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from typing import Any


class Child:
    """A process that runs `serve(pipe)` of a module in this package."""

    def __init__(self, module: str):
        self.module = module
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_enter, args=(module, theirs), daemon=True)
        self.process.start()
        theirs.close()


def _enter(module: str, pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C in the terminal is for the editor
    importlib.import_module(f"{__package__}.{module}").serve(pipe)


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
