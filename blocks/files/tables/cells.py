"""Numbers as people and spreadsheets write them."""

import functools
import re
import unicodedata

from . import dates

NO_VALUE = re.compile(r"|n/?a|null|none|-+|\?|#[\w/]+[!?]?", re.IGNORECASE)
_PLAIN = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")


def tidy(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == "'" else cell


@functools.cache
def _grouped(mark: str, certain: bool) -> re.Pattern[str]:
    other, mark = re.escape("," if mark == "." else "."), re.escape(mark)
    # 1,234 alone may be a decimal in another convention, unless the user has said which is used.
    doubtful = "" if certain else rf"(?![+-]?\d+{other}\d+$)"
    return re.compile(rf"{doubtful}[+-]?[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+(?:{mark}\d*)?")


def number(cell: str, mark: str, certain: bool = False) -> float | None:
    """The value of a tidy cell, with `mark` before its decimals; None if it has none."""
    if mark == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    other = "," if mark == "." else "."
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if _grouped(mark, certain).fullmatch(cell):
        cell = re.sub(f"[{other} '’]", "", cell)
    if other in cell or "_" in cell:
        return None
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


@functools.lru_cache(maxsize=1024)  # finding the table asks this of the same cells many times
def is_value(cell: str) -> bool:
    """Whether a cell is a number, a time or a date in any convention."""
    is_number = number(cell, ".") is not None or number(cell, ",") is not None
    return is_number or bool(dates.kind_of(cell))
