"""`corrflow gnuradio`."""

from pathlib import Path
from typing import Annotated

import typer

from ..arguments import Plugins, load_plugins


def gnuradio(
    flowgraphs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]...", help="Flowgraphs with ports, to add as one block each."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder to write to; by default Companion's own."),
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Put the streaming blocks into GNU Radio Companion's palette."""
    from corrflow.interop.gnuradio.host import require_gnuradio
    from corrflow.interop.gnuradio.palette import write_palette

    load_plugins(plugins, thorough=True)
    folder = out or Path(require_gnuradio("grc.core.Config").Config.hier_block_lib_dir, "corrflow")
    written = write_palette(folder, flowgraphs or (), plugins or ())
    print(f"Wrote {len(written)} blocks to {folder}")
    if out:
        print("Add that folder to GRC_BLOCKS_PATH, and start Companion.")
    else:
        print("Start Companion, or choose Reload Blocks there. They are under corrflow.")


COMMANDS = (gnuradio,)
