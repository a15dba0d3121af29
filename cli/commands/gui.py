"""`corrflow gui`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from corrflow.runtime.errors import InputError

from ..arguments import Out, graph_path

_DISPLAYS = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def gui(
    graph: Annotated[
        str | None,
        typer.Argument(metavar="[GRAPH]", help="A flowgraph file, or an example's name."),
    ] = None,
    out: Out = Path(),
) -> None:
    """Open the editor."""
    from corrflow.gui.app import main

    path = graph_path(graph) if graph else None
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAYS)):
        raise InputError(
            "the editor needs a display, and there is none. `corrflow run` needs none."
        )
    raise typer.Exit(main(path, out))


COMMANDS = (gui,)
