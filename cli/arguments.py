"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from corrflow.flowgraphs import examples
from corrflow.runtime.errors import InputError, suggestion

if TYPE_CHECKING:
    from corrflow.runtime import Flowgraph

GraphName = Annotated[
    str, typer.Argument(metavar="GRAPH", help="A flowgraph file, or an example's name.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Set a variable or a block.parameter. May be repeated."
    ),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the outputs.")]
Seed = Annotated[int, typer.Option(min=0, help="The seed of all random blocks.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]


def graph_path(name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    if name in (shipped := examples()):
        return shipped[name]
    hint = suggestion(name, shipped) or "`corrflow examples` lists the examples."
    raise InputError(f"there is no flowgraph file or example '{name}'. {hint}")


def load_flowgraph(name: str) -> "Flowgraph":
    from corrflow.runtime import Flowgraph

    return Flowgraph.load(graph_path(name))


def parse_settings(settings: list[str] | None) -> dict[str, str]:
    if bad := [setting for setting in settings or () if "=" not in setting]:
        raise InputError(*(f"--set takes NAME=VALUE, not '{setting}'." for setting in bad))
    return {name.strip(): value for name, _, value in (s.partition("=") for s in settings or ())}
