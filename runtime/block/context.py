"""What a run offers its blocks, as `self.context`."""

import contextlib
import functools
import glob
import hashlib
import os
import secrets
import shutil
import socket
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..errors import RunError

Resource = TypeVar("Resource")
_STEM_CHARACTERS = 50  # leaves room in the longest name that a file may have


class Stopped(BaseException):
    """Leaves a block's long computation when the user stops the run."""


@dataclass
class Services:
    """What all blocks of one run share."""

    seed: int = 0
    seed_used: bool = False
    warn: Callable[[str], None] = warnings.warn
    interactive: bool = False
    """Someone is watching, so plots keep enough detail to zoom into."""
    poison: int | None = None
    """A byte to fill outputs with beforehand, to find those that a block does not write."""
    stopping: bool = False
    activity: tuple[str, float] | None = None
    """The block that is in a long computation, and the part of it that is done."""
    resources: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)
    holds_resources: bool = False
    """Whether a block has opened a resource or begun a file."""
    drafts: dict[Path, Path] = field(default_factory=dict)
    inputs: set[Path] = field(default_factory=set)
    """The files that blocks have said they read."""
    is_partial: bool = False
    """While resources close: finite input was cut short, so files will get their partial names."""
    outputs: dict[tuple[str, str], tuple[Path, ...]] = field(default_factory=dict)
    """The files that blocks have said they write, by block and parameter."""

    def commit(self, *, partial: bool = False) -> list[Path]:
        """Close everything, then give the files that were written aside their real names."""
        if not self.holds_resources:
            return []
        self.is_partial = partial
        self.resources.close()
        written, locked = [], []
        for path, draft in self.drafts.items():
            if not draft.exists():
                continue
            path = partial_name(path) if partial else path
            with contextlib.suppress(OSError):  # a private file stays private
                shutil.copymode(path, draft)
            try:
                written.append(draft.replace(path))
            except PermissionError:  # as on Windows, while another program has it open
                locked.append((path, draft.replace(draft.with_name(draft.name.lstrip(".")))))
        self.drafts.clear()
        if locked:
            kept = (f"{old} is in use or protected; the new one is {new}." for old, new in locked)
            raise RunError(" ".join(kept))
        return written

    def abandon(self) -> None:
        """Close everything and delete the drafts, so that earlier results stay."""
        with contextlib.suppress(Exception):  # the failure that led here is the one to report
            self.resources.close()
        for draft in self.drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
        self.drafts.clear()


def partial_name(path: Path) -> Path:
    return path.with_stem(f"{path.stem}.partial")


def _new_draft(path: Path) -> Path:
    """A hidden name with this machine and process in it. Those of killed processes are deleted."""
    start = f".{path.stem[:_STEM_CHARACTERS]}.{_machine()}-"
    for other in path.parent.glob(f"{glob.escape(start)}*-*{glob.escape(path.suffix)}"):
        import psutil

        process = other.name.removeprefix(start).partition("-")[0]
        if process.isdecimal() and not psutil.pid_exists(int(process)):
            with contextlib.suppress(OSError):
                other.unlink()
    return path.with_name(f"{start}{os.getpid()}-{secrets.token_hex(3)}{path.suffix}")


@functools.cache
def _machine() -> str:
    """A folder may be shared with others, whose processes cannot be seen from here."""
    return hashlib.sha256(os.fsencode(socket.gethostname())).hexdigest()[:6]


@contextlib.contextmanager
def drafts() -> Iterator["Context"]:
    """Give a context for writing files outside a run: all get their real names, or none."""
    services = Services()
    try:
        yield Context("", services)
        services.commit()
    finally:
        services.abandon()


@dataclass
class Context:
    """A block's way to the run that it is in. `name` is the block's name there."""

    name: str
    services: Services

    def random(self, *stream: int) -> np.random.Generator:
        """A generator that depends only on the run's seed, the block's name and `stream`."""
        self.services.seed_used = True
        name = int.from_bytes(hashlib.sha256(self.name.encode()).digest()[:16])
        return np.random.Generator(np.random.SFC64([self.services.seed, name, *stream]))

    def enter(self, resource: AbstractContextManager[Resource]) -> Resource:
        """Open a resource that is closed when the run ends, however it ends."""
        self.services.holds_resources = True
        return self.services.resources.enter_context(resource)

    def draft(self, path: Path) -> Path:
        """Where to write `path`. The file gets its real name when the run has succeeded."""
        path.parent.mkdir(parents=True, exist_ok=True)
        self.services.holds_resources = True
        if path not in self.services.drafts:
            self.services.drafts[path] = _new_draft(path)
        return self.services.drafts[path]

    def reads(self, *paths: Path) -> None:
        """Name, in `setup`, the files that the block reads besides those in its parameters.

        A run never writes over them, and a sweep does its runs again when one has changed.
        """
        self.services.inputs.update(paths)

    def writes(self, parameter: str, *paths: Path) -> None:
        """Name, in `setup`, the files that it writes in place of the one in an output parameter.

        They are checked as it is: none may be an input, or another block's output.
        """
        self.services.outputs[self.name, parameter] = paths

    def warn(self, message: str) -> None:
        self.services.warn(f"{self.name}: {message}")

    def progress(self, done: float) -> None:
        """Call this often in a long computation, with 0 to 1: it shows, and lets Stop act."""
        self.services.activity = (self.name, done) if done < 1 else None
        if self.services.stopping:
            raise Stopped
