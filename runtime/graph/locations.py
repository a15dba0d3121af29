"""The file names in a flowgraph: which values are names, and where they lead."""

import importlib.resources
import os
from pathlib import Path
from typing import Any

from ..block.parameters import Parameter, spells_span
from ..errors import BlockError

SHIPPED_PREFIX = "corrflow:"
"""Begins the name of a file that comes with corrflow, wherever that is installed."""


def shipped_folder() -> Path:
    """The folder of the examples."""
    return Path(str(importlib.resources.files("corrflow.flowgraphs")))


def names_a_file(parameter: Parameter, value: Any) -> bool:
    """Whether a value is the path of an input."""
    if not isinstance(value, str | Path) or value in ("", *parameter.choices):
        return False
    is_span = "span" in parameter.kinds and spells_span(str(value))
    return bool(parameter.kinds.keys() & {"input", "array"}) and not is_span


def relative_name(path: Path, folder: Path) -> str:
    """How a file in `folder` names a path. On Windows, no relative name leads to another drive."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return path.as_posix()


def is_relative(name: str | Path) -> bool:
    """Whether a name leads from the folder of the flowgraph that it stands in."""
    return not (str(name).startswith(("~", SHIPPED_PREFIX)) or Path(name).anchor)


def within(folder: Path, name: str | Path) -> Path:
    """Where a name leads from a folder. Raises `BlockError` if no file can have that name."""
    if str(name).startswith(SHIPPED_PREFIX):
        folder, name = shipped_folder(), str(name).removeprefix(SHIPPED_PREFIX)
    try:
        path = folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises on unknown users)
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        pass
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BlockError(f"{str(name)!r:.80} cannot be used as a file: {cause}.") from None
    return path
