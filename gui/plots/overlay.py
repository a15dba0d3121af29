"""A panel with the lines and points of an earlier run under its own."""

from dataclasses import dataclass, replace
from typing import Any

from corrflow.runtime.plotting.panels import Line, Panel, Points


@dataclass(frozen=True)
class Overlaid(Panel):
    earlier: int = 0
    """How many of its layers, at the end, are the earlier run's."""


def overlaid(panel: Panel, before: Panel | None) -> Panel:
    earlier = [
        replace(layer, label=f"{layer.label} before".strip())
        for layer in (before.layers if before else ())
        if isinstance(layer, Line | Points)
    ]
    fields: dict[str, Any] = vars(panel) | {"layers": [*panel.layers, *earlier]}
    return Overlaid(**fields, earlier=len(earlier)) if earlier else panel


def own_layers(panel: Panel) -> int:
    return len(panel.layers) - (panel.earlier if isinstance(panel, Overlaid) else 0)
