"""What a run gives back."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ..errors import suggestion
from ..graph.model import Pin
from ..notebook import html_table
from ..plotting.panels import Panel


@dataclass
class Result:
    """`result["block.port"]` is a kept output, and `result["block.name"]` a reported value.

    A notebook shows it as its tables and plots.
    """

    results: dict[str, dict[str, Any]] = field(default_factory=dict)
    """What each block reported: scores, counts and the values that `auto` chose."""
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0.0
    stopped: bool = False
    partial: bool = False
    """Finite input was cut short."""
    panels: dict[str, Panel] = field(default_factory=dict, repr=False)
    """What each plot block showed at the end."""

    def __getitem__(self, name: str) -> Any:
        reported = {
            f"{b}.{key}": v for b, values in self.results.items() for key, v in values.items()
        }
        known = reported | self.arrays
        by_block = [key for key in self.arrays if Pin.parse(key).block == name]
        if name in known or by_block:
            return known[name if name in known else by_block[0]]
        raise KeyError(f"There is no result '{name}'. {suggestion(name, known)}")

    def _repr_html_(self) -> str:
        parts = [html_table(table[0], table[1:]) for table in report_tables(self.results)]
        notes = [("warning", warning) for warning in self.warnings]
        notes += [("kept", f"{name}: {len(items):,} items") for name, items in self.arrays.items()]
        notes += [("wrote", str(path)) for path in self.files]
        parts.append(html_table(("seconds", f"{self.seconds:.2f}"), notes))
        if self.panels:
            from ..plotting.drawing import draw  # matplotlib is slow to import

            image: Any = io.BytesIO()
            draw(list(self.panels.values()), "", image)
            encoded = base64.b64encode(image.getvalue()).decode()
            parts.append(f'<img alt="The plots" src="data:image/png;base64,{encoded}">')
        return "".join(parts)


def cell(value: Any) -> str:
    """A reported value as short text."""
    if isinstance(value, list) and len(value) > 2 and isinstance(value[0], list):
        return f"{len(value)} × {len(value[0])} values"
    if isinstance(value, list):
        return f"[{', '.join(map(cell, value[:8]))}{', …' * (len(value) > 8)}]"
    return f"{value:.4g}" if isinstance(value, float | complex) else str(value)


def report_tables(results: Mapping[str, Mapping[str, Any]]) -> list[list[list[str]]]:
    """Rows of text under a row of headings. Blocks that report the same things share a table."""
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for block, values in results.items():
        headings = ["", *(name.replace("_", " ") for name in values)]
        tables.setdefault(tuple(values), [headings]).append([block, *map(cell, values.values())])
    return list(tables.values())
