"""The time column of a table, for signals and events alike."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..options import TextOptions
from ..recording import index_of
from . import words
from .layout import Column, Layout


def without_unit(choice: int | str, names: list[str]) -> int | str:
    """A column may be called by its whole heading."""
    return choice if isinstance(choice, int) or choice in names else words.name_and_unit(choice)[0]


def chosen_time(layout: Layout, options: TextOptions) -> Column | None:
    """The one that the user has named."""
    if (choice := options.time_column) == "none":
        return None
    names = [column.name or str(column.index) for column in layout.columns]
    return layout.columns[index_of(without_unit(choice, names), names, "time_column")]


def seconds_per_unit(
    path: Path, column: Column, times: NDArray[Any], options: TextOptions, warnings: list[str]
) -> float:
    if column.kind in ("clock", "date"):
        return 1.0
    if options.time_unit != "auto":
        return words.SECONDS[options.time_unit]
    if seconds := words.seconds_in(column.unit or column.name.removeprefix("in ")):
        return seconds
    if len(times) and 1e11 < times[0] < np.inf:
        raise BlockError(
            f"{column} of {path.name} is too large for seconds.", parameter="time_unit"
        )
    if column.unit:
        raise BlockError(
            f"{column} of {path.name} is in {column.unit!r}, which is no known unit of time. "
            "Choose one.",
            parameter="time_unit",
        )
    if len(times) > 1 and not np.any(np.nan_to_num(times[:1000], posinf=0, neginf=0) % 1):
        warnings.append(
            f"in {path.name}, {column} has whole numbers and no unit, and is taken as seconds. "
            "`time_unit` decides."
        )
    return 1.0
