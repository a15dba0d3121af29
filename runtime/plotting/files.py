"""Writing panels into figure files."""

from collections.abc import Iterable
from pathlib import Path

from ..block.context import Context
from .panels import Panel


def write_figures(panels: Iterable[tuple[Path, Panel]], title: str, context: Context) -> None:
    """Draw the panels that have the same path as one figure."""
    figures: dict[Path, list[Panel]] = {}
    for path, panel in panels:
        figures.setdefault(path, []).append(panel)
    for path, group in figures.items():
        from .drawing import draw  # matplotlib takes half a second to import

        draw(group, title, context.draft(path))
