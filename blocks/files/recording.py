"""What every file format is read into, and written from."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Signal
from corrflow.runtime.block.context import Context
from corrflow.runtime.errors import suggestion

PIECE = 2**16
"""Values that a reader gives at a time."""
MAX_LOADED_VALUES = 2**28
"""For the formats that can only be read whole."""
SIGMF_PAIR = (".sigmf-meta", ".sigmf-data")

Read = Callable[[int, int], Iterator[NDArray[Any]]]
Write = Callable[[NDArray[Any]], int | None]
"""Writes items, and returns how many values it had to clip."""


class OnlyEvents(BlockError):
    def __init__(self, path: Path):
        super().__init__(f"{path.name} holds annotations only. Read them with an event_source.")


@dataclass(frozen=True)
class Recording:
    """A file's description, and the way to its samples."""

    length: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    read: Read
    """Yields the items from a first to a stop index, in pieces."""
    rate: float | None = None
    start: float = 0.0
    channels: Sequence[str] = ()
    units: Sequence[str] = ()
    warnings: Sequence[str] = ()
    details: Mapping[str, str] = field(default_factory=dict)
    """What else was understood, for people."""
    picked: bool = False
    """The reader has applied `channel` itself."""
    memory: int = 0
    """The bytes that this keeps loaded."""
    sample_type: str = ""
    """The type of `FileSink` that holds the stored samples exactly, where that matters."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """The title, artist and so on of a sound file, by libsndfile's names."""


@dataclass(frozen=True)
class Annotations:
    times: NDArray[Any]
    labels: Sequence[str]
    durations: NDArray[Any] | float = 0.0
    rate: float | None = None
    warnings: Sequence[str] = ()
    in_samples: bool = False
    """The times count samples, at a rate that the file does not give."""


@dataclass(frozen=True)
class Target:
    """A file to write."""

    path: Path
    signal: Signal
    sample_type: str
    context: Context
    like: Path | None = None
    """The file that this one should resemble."""
    original: Recording | None = None
    """What `like` holds, if it has a sample type or tags to keep."""

    def draft(self, suffix: str | None = None) -> Path:
        return self.context.draft(self.path.with_suffix(suffix or self.path.suffix))


def spans(first: int, stop: int, shape: Sequence[int], values: int = PIECE) -> Iterator[slice]:
    step = max(values // max(math.prod(shape), 1), 1)
    return (slice(n, min(n + step, stop)) for n in range(first, stop, step))


def pieces_of(array: NDArray[Any]) -> Read:
    return lambda first, stop: (array[span] for span in spans(first, stop, array.shape[1:]))


def index_of(choice: int | str, names: Sequence[str], parameter: str = "channel") -> int:
    """The place of a channel or column that the user has named or numbered."""
    if isinstance(choice, int) and choice < len(names):
        return choice
    for spell in str, lambda name: str(name).casefold().replace(" ", ""):
        found = [index for index, name in enumerate(names) if spell(name) == spell(choice)]
        if len(found) == 1:
            return found[0]
        if found:
            raise BlockError(f"{choice!r} could be any of {found}.", parameter=parameter)
    message = f"there is no {choice!r} among the file's {len(names)}. {suggestion(choice, names)}"
    raise BlockError(message.strip(), parameter=parameter)


def truncated(path: Path, found: int, declared: int, what: str = "samples") -> list[str]:
    message = f"{path.name} is truncated: it holds {found:,} of the {declared:,} {what} declared."
    return [message] if found < declared else []


def check_size(path: Path, values: float) -> None:
    if values > MAX_LOADED_VALUES:
        raise BlockError(
            f"{path.name} has to be loaded whole, and has more than {MAX_LOADED_VALUES:,} values. "
            "Split it, or save it as NPY, WAV or HDF5, which stream."
        )


class Stamp(NamedTuple):
    size: int
    modified: int
    inode: int


def stamps_of(files: Iterable[Path]) -> dict[Path, Stamp]:
    """The size, date and identity of each of the files that exists."""
    stats = {file: file.stat() for file in files if file.exists()}
    return {file: Stamp(s.st_size, s.st_mtime_ns, s.st_ino) for file, s in stats.items()}


def version_of(path: Path, *others: Path) -> tuple[Any, ...]:
    """A key that changes when one of the files does."""
    stamps, now = stamps_of([path, *others]), time.time_ns()
    # A file that has just changed can change again within one tick of its clock.
    fresh = any(0 <= now - stamp.modified < 20_000_000 for stamp in stamps.values())
    return path.absolute(), fresh and now, *stamps.items()
