"""What notebooks show: tables as HTML, and a progress bar during long calls."""

import contextlib
import contextvars
import functools
import html
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

_QUIET_SECONDS = 1.0  # a shorter call shows no bar
_REFRESH_SECONDS = 0.2


def html_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table of text, none of which is taken as markup."""

    def row(cells: Sequence[str], tag: str) -> str:
        escaped = (f'<{tag} style="text-align:left">{html.escape(c)}</{tag}>' for c in cells)
        return f"<tr>{''.join(escaped)}</tr>"

    # The classes keep Jupyter from reading text between dollar signs as mathematics.
    body = "".join(row(cells, "td") for cells in rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{row(columns, "th")}{body}</table>'


def is_open() -> bool:
    """Whether this process is a notebook's kernel."""
    return hasattr(getattr(sys.modules.get("IPython"), "get_ipython", tuple)(), "kernel")


@dataclass
class _Call:
    """A call under way, and its bar once it has one."""

    title: str
    progress: Callable[[], float | None]
    started: float = field(default_factory=time.monotonic)
    cell: contextvars.Context = field(default_factory=contextvars.copy_context)
    """In this context, output goes to the cell that made the call."""
    display: Any = None

    def show(self) -> None:
        from IPython.display import DisplayHandle

        done = self.progress()
        value = "" if done is None else f' value="{done:.3f}"'
        bar = {"text/html": f"<progress{value}></progress> {html.escape(self.title)}"}
        if self.display:
            self.display.update(bar, raw=True)
        else:
            self.display = DisplayHandle()
            self.display.display(bar, raw=True)


class _Watcher:
    """One thread for all calls, as starting one for each would double a short call's time."""

    def __init__(self) -> None:
        self.call: _Call | None = None
        self.lock = threading.Lock()
        threading.Thread(target=self._watch, name="corrflow progress", daemon=True).start()

    def _watch(self) -> None:
        while True:
            time.sleep(_REFRESH_SECONDS)
            with self.lock:
                if (call := self.call) and time.monotonic() - call.started > _QUIET_SECONDS:
                    call.cell.run(call.show)


_watcher = functools.cache(_Watcher)


@contextlib.contextmanager
def showing_progress(title: str, progress: Callable[[], float | None]) -> Iterator[None]:
    """In a notebook, show a bar if this takes long. `progress` gives 0 to 1, or None if unknown.

    Only the outermost call of the main thread gets one.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_open() and is_main) or (watcher := _watcher()).call:
        yield
        return
    call = watcher.call = _Call(title, progress)
    try:
        yield
    finally:
        with watcher.lock:
            watcher.call = None
        if call.display:
            call.display.update({"text/html": ""}, raw=True)
