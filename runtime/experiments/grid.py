"""The values that a sweep goes through."""

import glob
import itertools
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..errors import BlockError, InputError, suggestion
from ..graph.expressions import evaluate
from ..graph.model import Graph
from ..limits import MAX_POINTS, MAX_RUNS

_RANGE = re.compile(r"(lin|log):([^:]+):([^:]+):([^:]+)")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[(]*[\])])")


def values_of(name: str, given: Any) -> list[Any]:
    """From a list, or from text: `a,b,c`, `lin:first:last:count`, `log:…`, or files as `*.wav`."""
    if not isinstance(given, str):
        listed = itertools.islice(given if isinstance(given, Iterable) else [given], MAX_POINTS + 1)
        values = [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in listed]
        values = [os.fspath(v) if isinstance(v, os.PathLike) else v for v in values]
    elif spaced := _RANGE.fullmatch(given):
        values = _range(name, *spaced.groups())
    elif _is_pattern(given):
        found = glob.iglob(os.path.expanduser(given), recursive=True)  # noqa: PTH207, PTH111
        values = sorted(itertools.islice(found, MAX_POINTS + 1))
    else:
        values = [part.strip() for part in _COMMA_OUTSIDE_BRACKETS.split(given)] if given else []
    if not values:
        raise InputError(f"'{name}' has no values to go through: {given!r:.80} gives none.")
    return values


def _is_pattern(text: str) -> bool:
    """`2*3` is a product; a pattern has a folder or a file's ending."""
    return bool(re.search(r"[*?]", text) and re.search(r"[/\\][^,]*[*?]|\.[^\W\d]\w*$", text))


def _range(name: str, spacing: str, *ends: str) -> list[Any]:
    """The values of `lin:first:last:count` or `log:first:last:count`."""
    try:
        first, last, count = (float(evaluate(text)) for text in ends)
        if not (count.is_integer() and 1 <= count <= MAX_POINTS and math.isfinite(last - first)):
            raise ValueError(f"needs finite ends, and a whole count from 1 to {MAX_POINTS:,}")
        if spacing == "log" and first * last <= 0:
            raise ValueError("cannot reach or cross 0")
    except (BlockError, ValueError, TypeError) as error:
        raise InputError(f"the range {spacing}:first:last:count of '{name}' {error}") from None
    values = (np.linspace if spacing == "lin" else np.geomspace)(first, last, int(count))
    rounded = [float(f"{value:.12g}") for value in values]
    return [int(value) if value.is_integer() and abs(value) < 2**53 else value for value in rounded]


def points_of(
    cases: Sequence[Mapping[str, Any]], vary: Mapping[str, list[Any]], trials: int
) -> list[dict[str, Any]]:
    """Every case with every combination of the values; the last name changes fastest."""
    names = dict.fromkeys((name for case in cases for name in case), "")
    if twice := names.keys() & vary.keys():
        raise InputError(f"'{min(twice)}' is both a column of the points and varied.")
    count = len(cases) * math.prod(map(len, vary.values()))
    if count > MAX_POINTS or not 1 <= count * trials <= MAX_RUNS:
        raise InputError(
            f"a sweep may have {MAX_POINTS:,} combinations and 1 to {MAX_RUNS:,} runs; "
            f"this has {count:,} and {count * trials:,}."
        )
    return [
        names | dict(case) | dict(zip(vary, values, strict=True))
        for case, *values in itertools.product(cases, *vary.values())
    ]


def stored_sweep(graph: Graph) -> tuple[dict[str, Any], int]:
    """What the graph's own `sweep` section varies, and its trials."""
    section = graph.sections.get("sweep") or {}
    if isinstance(section, dict):
        for key in section.keys() - {"vary", "trials"}:
            raise InputError(f"sweep: unknown key '{key}'. {suggestion(key, ['vary', 'trials'])}")
        vary, trials = section.get("vary") or {}, section.get("trials", 1)
        if isinstance(vary, dict) and isinstance(trials, int):
            folder = glob.escape(str(graph.folder))  # a pattern in the file is relative to it
            return {
                name: os.path.join(folder, v) if isinstance(v, str) and _is_pattern(v) else v  # noqa: PTH118
                for name, v in vary.items()
            }, trials
    raise InputError("write the sweep section as {vary: {name: [1, 2]}, trials: 10}.")
