"""The example flowgraphs."""

from pathlib import Path


def examples() -> dict[str, Path]:
    """Each example's file, by its name. The papers' experiments come last."""
    paths = sorted(Path(__file__).parent.rglob("*.yaml"), key=lambda path: (len(path.parts), path))
    return {path.stem: path for path in paths}
