"""The terminal that a command runs in: its encoding, its messages and its signals."""

import io
import os
import signal
import sys
from collections.abc import Callable

from corrflow.runtime.errors import is_closed_pipe
from corrflow.runtime.errors import printable as printable

INTERRUPTED = 130


def tolerate_any_encoding() -> None:
    """A σ must not end a command whose output is ASCII or a Windows code page."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def flush_output() -> None:
    """Raise now what Python would otherwise mention on its way out, such as a full disk."""
    try:
        print(end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not is_closed_pipe(error):  # as when `head` has had enough
            raise


def warn(*messages: object, kind: str = "warning") -> None:
    for message in messages:
        print(*map(printable, f"{kind}: {message}".split("\n")), sep="\n", file=sys.stderr)


def on_stop_signals(handler: Callable[..., object]) -> None:
    """Ctrl-C, also in a background job; `kill`; Windows' Ctrl-Break; and a closed terminal."""
    for name in "SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP":
        number = getattr(signal, name, None)
        if number and not (
            name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
        ):  # nohup
            signal.signal(number, handler)
