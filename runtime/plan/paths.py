"""The files that a graph reads and writes, and what it must not write over."""

import itertools
import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..block.context import partial_name
from ..block.parameters import Parameter
from ..errors import BlockError, explain, suggestion
from ..graph.locations import within

_MOST_NAMES = 2000  # of a folder, to look through for one like a mistyped name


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
    """An output file, and the parameter that names it."""

    path: Path
    block: str
    parameter: str
    named_by_user: bool
    shares: bool


class Paths:
    """Collects the input and output files of one run, and finds where they collide."""

    def __init__(self, out: Path, overwrite: bool):
        self.out = out
        self.overwrite = overwrite
        self.inputs: set[Path] = set()
        self.outputs: dict[str, _Writer] = {}
        """The output files, by their names as a file system that ignores case sees them."""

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
            self._claim(_Writer(each, block, parameter.name, by_user, shares))
        return path

    def replace_output(self, block: str, parameter: str, paths: Iterable[Path]) -> None:
        """Note the files that a block writes in place of the one that its parameter names."""
        own = {
            k: w for k, w in self.outputs.items() if (w.block, w.parameter) == (block, parameter)
        }
        for key in own:
            del self.outputs[key]
        by_user = any(writer.named_by_user for writer in own.values())
        for path in paths:
            self._claim(_Writer(path.resolve(), block, parameter, by_user, shares=False))

    def _claim(self, writer: _Writer) -> None:
        """Note an output file, and refuse it if another block writes it too."""
        name = writer.path.name
        key = unicodedata.normalize("NFC", str(writer.path)).casefold()
        other = self.outputs.get(key)
        if other and other.path != writer.path:
            raise BlockError(
                f"'{other.block}' writes {other.path.name}, which on Windows and macOS is the same "
                f"file as {name}. Choose names that differ by more than case."
            )
        if other and not (writer.shares and other.shares):
            raise BlockError(f"'{other.block}' writes {name} too. Give each its own file.")
        self.outputs[key] = writer

    def hazards(self, flowgraph: Path | None) -> Iterator[tuple[str, str, str]]:
        """What is wrong with the outputs, each with its block and parameter."""
        protected = {*map(_identity, [*self.inputs, *filter(None, [flowgraph])])} - {None}
        for writer in self.outputs.values():
            if message := self._hazard(writer, protected):
                yield message, writer.block, writer.parameter

    def _hazard(self, writer: _Writer, protected: set[Any]) -> str:
        """Why an output file may not be written; empty if it may."""
        path = writer.path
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
