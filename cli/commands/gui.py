"""`corrflow gui`."""

import importlib.util
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from corrflow.runtime.errors import InputError

from ..arguments import Out, Plugins, graph_path

_DISPLAYS = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")


def gui(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[GRAPH]", help="A flowgraph file, or an example's name."),
    ] = None,
    out: Out = Path(),
    plugins: Plugins = None,
) -> None:
    """Open the editor."""
    if not all(map(importlib.util.find_spec, ("PyQt6", "pyqtgraph"))):
        raise InputError(
            "the editor needs the extra 'gui'. In corrflow's folder, run: "
            'pip install --prefer-binary ".[gui]"'
        )
    from corrflow.gui.app import main

    path = graph_path(name) if name else None
    if sys.platform == "linux" and not any(map(os.environ.get, _DISPLAYS)):
        raise InputError(
            "the editor needs a display, and there is none. `corrflow run` needs none."
        )
    if plugins:  # only named here: the editor's own process never imports a block
        from corrflow.runtime.plugins.discovery import use_plugins

        use_plugins(*plugins)
    raise typer.Exit(main(path, out))


COMMANDS = (gui,)
