"""The example flowgraphs."""

from pathlib import Path


def examples() -> dict[str, Path]:
    """Each example's file, by its name."""
    return dict(sorted((path.stem, path) for path in Path(__file__).parent.rglob("*.yaml")))
