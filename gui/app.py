"""Starting the editor."""

import signal
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

import platformdirs

from corrflow.runtime.errors import CorrflowError, explain

from .engine.child import Child

if TYPE_CHECKING:
    from .window import Window

_COMPILER_WAITS_SECONDS = 10  # unless a block is placed: by then the window has started
_PRELOAD_MS = 300
COMMON_BLOCKS = (
    *("sine_source", "gaussian_noise", "alpha_stable_noise", "bernoulli_gaussian_noise"),
    *("add", "gain", "subtract", "multiply", "delay", "magnitude", "fill_gaps", "error_score"),
    *("low_pass", "high_pass", "band_pass", "fir_filter", "running_median", "threshold"),
    *("spectrum_plot", "spectrogram_plot"),
    *("correntropy_matched_filter", "correntropy_pulse_tracker", "declicker"),
)
"""These are compiled while the editor is idle, in this order."""


def main(path: Path | None, out: Path) -> int:
    children = start_processes()
    try:
        from PyQt6.QtCore import QTimer
        from PyQt6.QtWidgets import QApplication
    except ImportError as error:
        raise CorrflowError(
            f"The editor cannot load Qt ({error}). On Debian and Ubuntu, install: "
            "libegl1 libgl1 libglib2.0-0 libfontconfig1 libdbus-1-3 libxkbcommon-x11-0 "
            "libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"
        ) from None
    application = QApplication(["corrflow"])
    window = open_window(*children, path, out, platformdirs.user_state_path("corrflow"))
    QTimer.singleShot(1000 * _COMPILER_WAITS_SECONDS, lambda: _compile_common(window))
    sys.excepthook = lambda *failure: _report(window, *failure)
    signal.signal(signal.SIGINT, lambda *_: window.close())
    try:
        return application.exec()
    finally:
        window.library.close()


def start_processes() -> tuple[Child, Child]:
    """Before Qt is imported, so that the blocks are imported meanwhile."""
    return Child("checker"), Child("worker", head_start=1)


def open_window(
    checker: Child, worker: Child, path: Path | None, out: Path, state: Path
) -> "Window":
    from PyQt6.QtCore import QTimer

    from .engine.clients import Compiler
    from .library import Library
    from .window import Window

    library = Library(checker, worker, out.absolute())
    library.compiler = Compiler(Child("compiler", head_start=_COMPILER_WAITS_SECONDS))
    window = Window(library, state)
    window.show()
    if path:
        window.open(path)
    QTimer.singleShot(_PRELOAD_MS, _preload_plots)
    return window


def _compile_common(window: "Window") -> None:
    """Generated signals and tables are float64, and sound files are float32."""
    if compiler := window.library.compiler:
        requests = [(kind, numbers) for numbers in "df" for kind in COMMON_BLOCKS]
        compiler.ask_while_idle(requests, window.library.runner)


def _preload_plots() -> None:
    from .plots import card  # noqa: F401 (so that the first run does not wait for pyqtgraph)


def _report(window: "Window", kind: Any, error: BaseException, trace: Any) -> None:
    """PyQt would abort on a fault in the editor itself, and take the open documents with it."""
    traceback.print_exception(kind, error, trace)
    window.status.setText(f"The editor failed to do that. {explain(error)}")
