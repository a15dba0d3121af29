"""The closing summary, as text or as JSON."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .terminal import printable

if TYPE_CHECKING:
    from corrflow.runtime import Result
    from corrflow.runtime.graph.model import Graph


def summary_of(graph: "Graph", result: "Result", samples: Counter[str] | None) -> dict[str, Any]:
    shares = samples and {block: count / samples.total() for block, count in samples.most_common()}
    return ({"profile": shares} if shares else {}) | {
        "title": graph.title,
        "status": "partial" if result.partial else "stopped" if result.stopped else "finished",
        "seconds": result.seconds,
        "results": result.results,
        "files": [str(path) for path in result.files],
        "warnings": result.warnings,
    }


def _portable(value: Any) -> Any:
    """JSON has no NaN, infinity or complex numbers."""
    if isinstance(value, Mapping):
        return {key: _portable(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [_portable(item) for item in value]
    is_plain = isinstance(value, str | int | None) or (
        isinstance(value, float) and math.isfinite(value)
    )
    return value if is_plain else str(value)


def print_json(data: Any) -> None:
    print(json.dumps(_portable(data), indent=2))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    rows = [[printable(text) for text in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def print_summary(summary: Mapping[str, Any]) -> None:
    from corrflow.runtime.engine.result import report_tables  # which imports NumPy

    if summary["title"]:
        print(printable(summary["title"]), end="\n\n")
    for table in report_tables(summary["results"]):
        print_table(table)
        print()
    if shares := summary.get("profile"):
        print_table(
            [["", "share of the time"], *([b, f"{s:.0%}"] for b, s in shares.items() if s >= 0.005)]
        )
        print()
    for path in summary["files"]:
        print(f"Wrote {printable(path)}")
    ending = {"finished": "Finished in", "stopped": "Stopped after", "partial": "Cut short after"}
    print(f"{ending[summary['status']]} {summary['seconds']:.2f} s.")
