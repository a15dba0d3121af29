"""Stage 1: the text of a table, from a plain file, a compressed one or a sheet of a workbook."""

import bz2
import csv
import datetime
import functools
import gzip
import io
import lzma
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, TextIO

from corrflow.runtime import BlockError

from ...common.extras import require
from ..encoding import DETECTED_BYTES, encoding_of
from ..endings import WORKBOOKS
from ..options import CommonOptions
from ..recording import index_of, version_of

_SMALLEST_SHEET = 0.1  # of the numbers on the fullest sheet; one with fewer is taken for notes


@dataclass(frozen=True)
class Text:
    """A file's text, which can be opened again and again."""

    path: Path
    encoding: str = ""
    sheet: str = ""
    content: str | None = field(default=None, repr=False)
    """The rows of a sheet, with tabs between the cells."""

    def open(self) -> TextIO:
        if self.content is not None:
            return io.StringIO(self.content)
        try:
            return io.TextIOWrapper(_open_bytes(self.path), self.encoding, errors="replace")
        except LookupError:
            message = f"there is no encoding {self.encoding!r}."
            raise BlockError(message, parameter="encoding") from None


def decode(path: Path, options: CommonOptions, detected_bytes: int = DETECTED_BYTES) -> Text:
    if path.suffix.lower() in WORKBOOKS:
        return _sheet(path, version_of(path), options.sheet)
    if options.encoding != "auto":
        return Text(path, options.encoding)
    with _open_bytes(path) as file:
        return Text(path, encoding_of(file.read(detected_bytes + 1), detected_bytes))


def _open_bytes(path: Path) -> Any:
    openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
    if path.suffix.lower() == ".zip":
        return _only_member(path)
    return openers.get(path.suffix.lower(), open)(path, "rb")


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not (n.endswith("/") or n.startswith("__MACOSX"))]
        if len(names) != 1:
            raise BlockError(f"{path.name} holds {len(names)} files. Unpack the one to read.")
        return archive.open(names[0])


@functools.lru_cache(maxsize=1)  # so that trying settings does not load the workbook again
def _sheet(path: Path, version: object, choice: int | str | None) -> Text:
    with require("python_calamine", "xlsx").CalamineWorkbook.from_path(path) as book:
        names = book.sheet_names
        if choice is not None:
            names = [names[index_of(choice, names, "sheet")]]
        sheets = {n: book.get_sheet_by_name(n).to_python(skip_empty_area=False) for n in names}
    counts = {
        name: sum(type(cell) in (int, float) for row in rows for cell in row)
        for name, rows in sheets.items()
    }
    if not any(counts.values()):  # the numbers may be stored as text
        counts = {name: sum(map(len, rows)) for name, rows in sheets.items()}
    full = [name for name in names if counts[name] >= _SMALLEST_SHEET * max(counts.values())]
    if len(full) > 1:
        raise BlockError(
            f"{path.name} has several tables. Choose from: {', '.join(full)}.", parameter="sheet"
        )
    content = io.StringIO()
    writer = csv.writer(content, delimiter="\t", lineterminator="\n")
    writer.writerows(map(_spelt, row) for row in sheets[full[0]])
    return Text(path, sheet=full[0], content=content.getvalue())


def _spelt(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return " ".join(str(cell).splitlines())  # so that lines and rows have the same numbers
