"""The files that a graph reads and writes, and what it must not write over."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..block.context import partial_name
from ..block.parameters import Parameter
from ..errors import BlockError, explain, suggestion
from ..graph.locations import within

_MOST_NAMES = 2000


def unwritable(folder: Path) -> str:
    """Why no file could be made in a folder, which need not exist yet; else nothing."""
    try:
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    except (OSError, StopIteration) as error:
        return f"cannot write into {folder}. {explain(error)}"
    if not nearest.is_dir():
        return f"{nearest} is a file, where a folder is needed. Choose another --out."
    if not os.access(nearest, os.W_OK | os.X_OK):
        return f"the folder {nearest} is read-only. Choose another with --out."
    return ""


class _Writer(NamedTuple):
    block: str
    parameter: str
    named_by_user: bool
    shares: bool


class Paths:
    def __init__(self, out: Path, overwrite: bool):
        self.out = out
        self.overwrite = overwrite
        self.inputs: set[Path] = set()
        self.outputs: dict[Path, _Writer] = {}

    def input(self, folder: Path, name: str | Path, parameter: Parameter) -> Path:
        if not (path := within(folder, name)).exists():
            hint = _similar_file(path) or suggestion(name, map(str, parameter.choices))
            raise BlockError(f"there is no file {path}. {hint}")
        self.inputs.add(path.resolve())
        return path

    def output(
        self, name: str | Path, block: str, parameter: Parameter, *, by_user: bool, shares: bool
    ) -> Path:
        """Blocks that `share` a file each add a panel to it."""
        path: Path = parameter.validate(within(self.out, name)).resolve()
        together = parameter.param.together
        for each in map(path.with_suffix, together) if path.suffix in together else [path]:
            if (other := self.outputs.get(each)) and not (shares and other.shares):
                raise BlockError(f"'{other.block}' writes {each.name} too. Give each its own file.")
            self.outputs[each] = _Writer(block, parameter.name, by_user, shares)
        return path

    def hazards(self, flowgraph: Path | None) -> Iterator[tuple[str, str, str]]:
        """What is wrong with the outputs, each with its block and parameter."""
        protected = {*map(_identity, [*self.inputs, *filter(None, [flowgraph])])} - {None}
        for path, writer in self.outputs.items():
            if message := self._hazard(path, writer, protected):
                yield message, writer.block, writer.parameter

    def _hazard(self, path: Path, writer: _Writer, protected: set[Any]) -> str:
        if path.is_dir():
            return f"{path} is a folder. Choose another name."
        existing = {_identity(path), _identity(partial_name(path))} - {None}
        if existing & protected:
            return f"would write over the input {path}. Choose another name."
        allowed = writer.named_by_user or self.overwrite or path.is_relative_to(self.out.resolve())
        if existing and not allowed:
            return f"would replace {path}, outside the output folder. Allow that with --overwrite."
        return unwritable(path.parent)


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for all names of a file: links, and other cases where those do not count."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _similar_file(path: Path) -> str:
    try:
        names = [other.name for other in itertools.islice(path.parent.iterdir(), _MOST_NAMES)]
    except OSError:
        return ""
    hint = suggestion(path.name, names)
    return hint if hint.startswith("Did") else ""
