"""Faults in a block's own code, told briefly and at its author's line."""

import dis
import functools
import gc
import linecache
import re
import sysconfig
import traceback
from pathlib import Path
from types import FunctionType
from typing import TypeVar

from .errors import CorrflowError, explain

Error = TypeVar("Error", bound=BaseException)
_CAUSES = {
    r"(?:attribute '(\w+)' of type self_|setattr: \(self_\w+\)\.(\w+))": (
        "a kernel cannot use self.{0}. It can use parameters and `state()` fields that hold "
        "numbers, text or NumPy arrays, and methods with @kernel."
    ),
    r"Untyped global name '(\w+)'.*<class 'function'>": "'{0}' is plain Python. Put @kernel on it.",
    r"Untyped global name '(\w+)'": "a kernel cannot use '{0}'. Make it a number, tuple or array.",
    r">>> setitem\(readonly": "inputs and constant arrays cannot be written to.",
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'": "numba has no {1}.{0}.",
    r"unsupported NumPy function '([\w.]+)'": "numba has no {0}.",
    r"Cannot unify (.*) and (.*) for '(\w+)": "'{2}' must keep one type, but is {0} and {1}.",
    r"(?s).*>>> setitem\(([^\n]*)\)": "numba cannot assign with (array, index, value) = ({0}).",
    r"(?s).*>>> (?!choose)([^\n]*)": "numba has no {0}.",
}
"""numba's words, and ours."""


class CompileError(CorrflowError):
    """A kernel that numba cannot compile."""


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
    if isinstance(short := shortened(error), CompileError):
        return str(short)
    frames = traceback.extract_tb(error.__traceback__)
    # In an installed plugin no frame is the user's, and the deepest module is the best guess.
    blamed = [frame for frame in frames if is_authored(frame.filename)] or [
        frame for frame in frames if frame.name == "<module>"
    ]
    place = f"{blamed[-1].filename}:{blamed[-1].lineno}" if blamed else origin
    return f"{place}: {explain(error)}"


def explain_fault(error: BaseException) -> str:
    """`explain`, with the author's line if the error is not one that the block meant to raise."""
    error = shortened(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if is_authored(frame.filename)]
    if isinstance(error, CorrflowError | OSError) or not own:
        return explain(error)
    return f"{explain(error)}{_quote(own[-1].filename, own[-1].lineno or 0)}"


def _quote(file: str, line: int) -> str:
    return f"\n  {Path(file).resolve()}:{line}: {linecache.getline(file, line).strip()}".rstrip(
        ": "
    )


def shortened(error: Error) -> Error | CompileError:
    """Reduce numba's pages of typing errors to their cause and line. Other errors stay."""
    if not type(error).__module__.startswith("numba."):
        return error
    text = re.sub(r"\x1b\[\d*m", "", str(error))
    # The innermost cause comes first, after a heading for each function that it is in.
    lines = [line.strip() for line in text.splitlines()]
    cause = next((line for line in lines if line and not line.startswith("Failed in")), text)
    cause = cause.partition(" Raised from")[0]
    for pattern, wording in _CAUSES.items():
        if match := re.search(pattern, text):
            cause = wording.format(*filter(None, match.groups()))
            break
    cause = re.sub(r"Literal\[(\w+)\]\(.*?\)|readonly ", lambda match: match[1] or "", cause)

    found = re.findall(
        r'(?:During: .* at|Raised from) (.+) \((\d+)\)|File "(.+)", line (\d+):', text
    )
    places = [*_undefined_name(text), *((a or c, int(b or d)) for a, b, c, d in found)]
    places = [p for p in places if not {"numba", "native"} & {*Path(p[0]).parts[-4:-1]}]
    file, line = next(iter([p for p in places if is_authored(p[0])] or places), ("", 0))
    return CompileError(
        f"cannot be compiled: {cause:.300}{_quote(file, line) if file else ''}\n"
        "  Without @kernel, or with --no-jit, it runs as plain Python."
    )


def _undefined_name(text: str) -> list[tuple[str, int]]:
    """Where it is used. numba gives no line for this fault, only the function's address."""
    match = re.search(r"(?s)NameError: name '(\w+)'.*?<function \S+ at (0x\w+)>", text)
    if not match:
        return []
    return [
        (function.__code__.co_filename, step.positions.lineno or 0)
        for function in gc.get_objects()
        if id(function) == int(match[2], 16) and isinstance(function, FunctionType)
        for step in dis.get_instructions(function)
        if step.argval == match[1] and step.positions
    ]
