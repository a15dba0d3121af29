"""What corrflow raises, and how it words it."""

import bisect
import difflib
import errno
import sys
from collections.abc import Iterable
from dataclasses import dataclass


class CorrflowError(ValueError):
    """A failure with a message that is complete without a traceback."""


class BlockError(CorrflowError):
    """Raised by a block, also from a kernel: the cause, and what to change.

    `sample` counts the steps of the current call, as `n` does in `y[n]`. The runtime adds the
    block's name and the position in the signal.
    """

    def __init__(self, message: str, sample: int | None = None, *, parameter: str | None = None):
        super().__init__(message)
        self.sample = sample
        self.parameter = parameter


@dataclass(frozen=True)
class Problem:
    """One thing wrong with a flowgraph, and where."""

    message: str
    block: str | None = None
    parameter: str | None = None
    line: int | None = None
    file: str | None = None

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        if self.line and not self.file:
            place = f"line {self.line}"
        subject = ".".join(part for part in (self.block, self.parameter) if part)
        return ": ".join(part for part in (place, subject, self.message) if part)


class InputError(CorrflowError):
    """Everything that was found wrong before a run started."""

    def __init__(self, *problems: Problem | str):
        super().__init__(*problems)
        self.problems = [Problem(p) if isinstance(p, str) else p for p in problems]

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class RunError(CorrflowError):
    """A run that started and failed."""

    def __init__(self, message: str, block: str | None = None, sample: int | None = None):
        super().__init__(message, block, sample)
        self.message = message
        self.block = block
        self.sample = sample

    def __str__(self) -> str:
        where = "" if self.sample is None else f", at sample {self.sample}"
        return f"{self.block}{where}: {self.message}" if self.block else self.message


def suggestion(name: object, known: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the right one."""
    names, typed = sorted(known), str(name).lower()
    place = bisect.bisect(names, typed)  # comparing is slow, so among thousands try the nearest
    near = [other for other in names[max(place - 250, 0) : place + 250] if len(other) < 100]
    if close := difflib.get_close_matches(typed[:200], near, n=1):
        return f"Did you mean '{close[0]}'?"
    if 0 < len(names) <= 16:
        return f"Choose from: {', '.join(names)}."
    return ""


def is_closed_pipe(error: OSError) -> bool:
    """Whether the reader of a pipe has gone. Windows reports that as an invalid argument."""
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL
    return isinstance(error, BrokenPipeError) or on_windows


def printable(text: object) -> str:
    """Text from a file, without control characters: they steer a terminal, and break an SVG."""
    return "".join(c if c.isprintable() else " " for c in str(text))


def explain(error: BaseException) -> str:
    """An exception's message, with its class where the message alone would be cryptic."""
    if isinstance(error, CorrflowError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"there is not enough memory. {error}".strip()
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
