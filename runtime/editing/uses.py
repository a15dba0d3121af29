"""Which of a graph's variables its values depend on."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from ..graph.model import Graph


def variables_behind(graph: Graph, values: Iterable[Any]) -> list[str]:
    """Return the variables that some written values name, directly or through other variables.

    Any word counts, also in text, so a variable that is not returned is certainly not used.
    """
    used: set[str] = set()
    pending = list(values)
    while pending:
        found = set(re.findall(r"\w+", str(pending.pop()))) & graph.variables.keys() - used
        used |= found
        pending += [graph.variables[name] for name in found]
    return [name for name in graph.variables if name in used]


def used_variables(graph: Graph, dropped: Collection[str] = ()) -> list[str]:
    """Return the variables that the blocks use. Of a `dropped` block only the switches count."""
    values: list[Any] = []
    for name, entry in graph.blocks.items():
        values += [entry.enabled, entry.bypass]
        values += [] if name in dropped else entry.parameters.values()
    return variables_behind(graph, values)
