"""The example flowgraphs.

`stand_ins/` has the subgraphs that make their signals when there is no recording, and `parts/` has
their other subgraphs. Users' copies of the examples name both kinds, so these keep their names,
ports and parameters.
"""

from pathlib import Path


def examples() -> dict[str, Path]:
    """Each example's file, by its name. The papers' experiments come last."""
    folder = Path(__file__).parent
    paths = [*sorted(folder.glob("*.yaml")), *sorted(folder.glob("papers/*.yaml"))]
    return {path.stem: path for path in paths}
