"""Writing users' text where a spreadsheet will read it."""

import re

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# Depending on its settings, a spreadsheet also starts a cell after a semicolon, tab or line break.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[^\S\t\r\n]*\"?[=+\-@])")


def as_text(cell: str) -> str:
    """A spreadsheet would run text that starts like a formula. A number or a lone sign is safe."""
    return cell if cell in ("+", "-") or _NUMBER.fullmatch(cell) else _FORMULA.sub("'", cell)


def as_written(cell: str) -> str:
    """Text without the apostrophe that `as_text` has put at its start."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell
