"""Faults in a block's own code, told briefly and at its author's line."""

import functools
import sysconfig
import traceback
from pathlib import Path

from .errors import explain


@functools.cache
def _library_folders() -> list[Path]:
    runtime = Path(__file__).resolve().parent
    own = [runtime.with_name(part) for part in ("runtime", "blocks", "cli", "gui", "flowgraphs")]
    return [*own, Path(sysconfig.get_path("stdlib")).resolve()]


def is_corrflow_or_python(file: str) -> bool:
    path = Path(file).resolve()
    return file.startswith("<frozen") or (
        not _is_installed(path) and any(map(path.is_relative_to, _library_folders()))
    )


def _is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & {*path.parts})


def is_authored(file: str) -> bool:
    """Whether a file is the user's: no part of Python, of corrflow or of an installed package."""
    return not (_is_installed(Path(file)) or is_corrflow_or_python(file))


def import_fault(error: BaseException, origin: str) -> str:
    """Why a plugin did not import, after the file and line that are to blame."""
    if isinstance(error, SyntaxError):
        return f"{error.filename}:{error.lineno}: {type(error).__name__}: {error.msg}"
    frames = traceback.extract_tb(error.__traceback__)
    # In an installed plugin no frame is the user's, and the deepest module is the best guess.
    blamed = [frame for frame in frames if is_authored(frame.filename)] or [
        frame for frame in frames if frame.name == "<module>"
    ]
    place = f"{blamed[-1].filename}:{blamed[-1].lineno}" if blamed else origin
    return f"{place}: {explain(error)}"
