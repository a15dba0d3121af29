"""Parquet files, whose columns have names and types already."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.parquet
from pyarrow import types

from ..recording import check_size
from . import dates, headings
from .arrow import copy_column
from .table import EMPTY, Column, Kind, Table, with_distinct_names

_PANDAS_INDEX = "__index_level_0__"


def _typed(stored: Any) -> tuple[Kind, Any]:
    """A column's kind, and its values in the Arrow type that `copy_column` takes."""
    kind = stored.type
    if types.is_timestamp(kind):
        return "date", stored
    if types.is_date(kind):
        return "date", stored.cast(pyarrow.timestamp("ms"))
    if types.is_duration(kind):
        return "clock", stored
    if types.is_time(kind):
        return "clock", stored.cast(pyarrow.time64("ns"))
    if any(test(kind) for test in (types.is_integer, types.is_decimal, types.is_boolean)):
        return "number", stored.cast(pyarrow.float64(), safe=False)
    if types.is_floating(kind):
        return "number", stored if kind == pyarrow.float64() else stored.cast(pyarrow.float64())
    return "text", stored


def _holds_dates(texts: Iterable[Any]) -> bool:
    """Dates are often stored as text. Those that may have their day first are left as text."""
    return all(
        isinstance(text, str) and dates.kind_of(text) == "date" and not dates.has_two_orders(text)
        for text in texts
    )


@functools.lru_cache(maxsize=1)  # so that trying settings on a large file does not read it again
def read_parquet(path: Path, version: object) -> Table:
    with pyarrow.parquet.ParquetFile(path) as file:
        check_size(path, file.metadata.num_rows * file.metadata.num_columns)
        stored = file.read()
    columns, contents = [], {}
    for index, (title, content) in enumerate(zip(stored.column_names, stored.columns, strict=True)):
        kind, typed = _typed(content)
        example = "0:00Z" if getattr(content.type, "tz", None) else ""
        if kind != "text":
            contents[index] = np.empty(len(stored)), np.zeros(len(stored), np.uint8)
            copy_column(typed, *contents[index])
        elif len(content) and _holds_dates(content[:5].to_pylist()):
            kind, example = "date", content[0].as_py()
            values = np.array([dates.moment(text or "") for text in content.to_pylist()], float)
            contents[index] = values, np.isnan(values) * np.uint8(EMPTY)
        title = "index" if title == _PANDAS_INDEX else title
        columns.append(Column(index, title, *headings.name_and_unit(title), kind, example))
    named = with_distinct_names(columns)
    return Table(
        path,
        named,
        {named[index]: values for index, (values, _) in contents.items()},
        {named[index]: flaws for index, (_, flaws) in contents.items()},
        range(1, len(stored) + 1),
        cell=lambda line, column: "",
    )
