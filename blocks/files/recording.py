"""What every file format is read into, and written from."""

import fnmatch
import itertools
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Calendar, Signal
from corrflow.runtime.block.context import Context
from corrflow.runtime.errors import suggestion

PIECE = 2**16
"""Values that a reader gives at a time."""
MAX_LOADED_VALUES = 2**28
"""For the formats that can only be read whole."""

Read = Callable[[int, int], Iterator[NDArray[Any]]]
Write = Callable[[NDArray[Any]], int | None]
"""Writes items, and returns how many values it had to clip."""


class OnlyEvents(BlockError):
    def __init__(self, path: Path):
        super().__init__(f"{path.name} holds annotations only. Read them with an event_source.")


class Scale(NamedTuple):
    """The values that the least and the greatest stored integer of a channel stand for."""

    low: float
    high: float
    least: int
    greatest: int

    @property
    def steps(self) -> int:
        return self.greatest - self.least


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
    calendar: Calendar | None = None
    """The dates of a table whose rows have them."""
    started: Calendar | None = None
    """The date at time 0, where only a header states it. It is used if `dates` is true."""
    sample_type: str = ""
    """The type of `FileSink` that holds the stored samples exactly, where that matters."""
    scales: Sequence[Scale] = ()
    """How each channel of an EDF or WFDB record is stored."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """The title, artist and so on of a sound file, by libsndfile's names."""

    def described(self) -> dict[str, str]:
        """The details, and the dates if it has any."""
        dates = {}
        if self.calendar and self.rate:
            ends = self.start + np.array([0, self.length - 1]) / self.rate
            dates["dates"] = " to ".join(self.calendar.text(ends, 1 / self.rate))
        elif self.started:
            dates["started"] = str(self.started.text([self.start], 1)[0])
        return dates | dict(self.details)


@dataclass(frozen=True)
class Annotations:
    times: NDArray[Any]
    labels: Sequence[str]
    durations: NDArray[Any] | float = 0.0
    rate: float | None = None
    warnings: Sequence[str] = ()
    in_samples: bool = False
    """The times count samples, at a rate that the file does not give."""
    notes: Sequence[str] = ()
    """A text beside each label, such as the rhythm that a WFDB annotation starts."""
    calendar: Calendar | None = None
    details: Mapping[str, str] = field(default_factory=dict)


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
    events: list[NDArray[Any]] = field(default_factory=list)
    """The events to write as annotations, in the pieces in which they have arrived."""

    def draft(self, suffix: str | None = None) -> Path:
        return self.context.draft(self.path.with_suffix(suffix or self.path.suffix))


def spans(first: int, stop: int, shape: Sequence[int], values: int = PIECE) -> Iterator[slice]:
    step = max(values // max(math.prod(shape), 1), 1)
    return (slice(n, min(n + step, stop)) for n in range(first, stop, step))


def joined(parts: Sequence[Recording]) -> Recording:
    """Recordings of one kind, end to end."""
    starts = [0, *itertools.accumulate(part.length for part in parts)]

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        for part, start in zip(parts, starts, strict=False):
            if start < stop and first < start + part.length:
                yield from part.read(max(first - start, 0), min(stop - start, part.length))

    warnings = [*dict.fromkeys(warning for part in parts for warning in part.warnings)]
    return replace(parts[0], length=starts[-1], read=read, warnings=warnings)


def index_of(
    choice: int | str, names: Sequence[str], parameter: str = "channel", aliases: Sequence[str] = ()
) -> int:
    """The place of a channel or column that the user has named or numbered.

    A number is an index. Text is a name or an alias first, so that "1" is the column called 1.
    """
    if isinstance(choice, int) and 0 <= choice < len(names):
        return choice
    text = str(choice)
    for spell, wanted in (str, text), (_loosely, _loosely(text)), (_stem, _loosely(text)):
        for known in names, aliases:
            found = [index for index, name in enumerate(known) if name and spell(name) == wanted]
            if len(found) == 1:
                return found[0]
            if found:
                listed = ", ".join(f"{index} ({names[index]})" for index in found[:20])
                raise BlockError(f"{choice!r} could be any of {listed}.", parameter=parameter)
    has_own_numbers = any(name.isdecimal() and name != str(n) for n, name in enumerate(names))
    if text.isdecimal() and int(text) < len(names) and not has_own_numbers:
        return int(text)
    message = f"there is no {choice!r} among the file's {len(names)}. {suggestion(choice, names)}"
    raise BlockError(message.strip(), parameter=parameter)


def _loosely(name: str) -> str:
    return name.casefold().replace(" ", "")


def _stem(name: str) -> str:
    return _loosely(re.sub(r"[(\[].*", "", name))


def matching(pattern: str, names: Sequence[str]) -> list[int]:
    """The places of the names that fit a pattern, in which * is any text and ? any character."""
    if pattern in names or not re.search(r"[*?]", pattern):
        return []
    escaped = pattern.replace("[", "[[]").casefold()
    return [n for n, name in enumerate(names) if fnmatch.fnmatchcase(name.casefold(), escaped)]


def one_of(path: Path, names: Sequence[str], wanted: str | None, what: str) -> str:
    """The one that `variable` names or matches. It may be left out if there is no other."""
    places: Sequence[int] = range(len(names)) if wanted is None else matching(wanted, names)
    if wanted is not None and not places:
        places = [index_of(wanted, names, "variable")]
    if len(places) == 1:
        return names[places[0]]
    if not places:
        raise BlockError(f"{path.name} holds no {what}.")
    listed = ", ".join(names[place] for place in places[:20])
    raise BlockError(
        f"{path.name} holds several {what}. Choose from: {listed}.", parameter="variable"
    )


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
