"""`corrflow blocks` and `corrflow examples`."""

import itertools
import textwrap
from typing import Annotated, Any

import typer

from corrflow import flowgraphs
from corrflow.runtime.errors import BlockError, InputError

from ..arguments import AsJson, Plugins, load_plugins
from ..summary import print_json


def blocks(
    name: Annotated[
        str | None, typer.Argument(metavar="[TYPE]", help="One block to describe.")
    ] = None,
    as_json: AsJson = False,
    plugins: Plugins = None,
) -> None:
    """List the blocks, or describe one."""
    from corrflow.runtime.registry import default_registry

    load_plugins(plugins, thorough=not name)
    registry = default_registry()
    try:
        classes = [registry.get(name)] if name else registry.all().values()
    except BlockError as error:
        raise InputError(str(error)) from None
    described = sorted((cls.spec.describe() for cls in classes), key=lambda block: block["family"])
    if as_json:
        print_json(described)
    elif name:
        _print_block(described[0])
    else:
        for family, members in itertools.groupby(described, lambda block: block["family"]):
            print(family)
            for block in members:
                _print_row(block["type"], block["summary"])


def _print_row(name: str, text: str) -> None:
    print(textwrap.fill(text, 100, initial_indent=f"  {name:28} ", subsequent_indent=" " * 31))


def _print_block(block: dict[str, Any]) -> None:
    print(f"{block['type']} ({block['class']})\n\n{block['doc']}")
    for side in "inputs", "outputs":
        print(f"\n{side.title()}\n" * bool(block[side]), end="")
        for port in block[side]:
            _print_row(port["name"], port["type"] + " (optional)" * port["optional"])
    print("\nParameters\n" * bool(block["parameters"]), end="")
    for parameter in block["parameters"]:
        unit = f" ({parameter['unit']})" if parameter["unit"] else ""
        default = parameter.get("default")
        usual = (
            "Required."
            if parameter["required"]
            else ""
            if default in (None, "", ())
            else f"Default: {default}."
        )
        live = " Live." * parameter["live"]
        _print_row(
            parameter["name"],
            f"{parameter['help']}{unit}. Takes {parameter['takes']}. {usual}{live}",
        )


def examples(as_json: AsJson = False) -> None:
    """List the example flowgraphs."""
    from corrflow.runtime.graph_file import read_graph

    graphs = {name: read_graph(path)[0] for name, path in flowgraphs.examples().items()}
    if as_json:
        print_json(
            [
                {"name": n, "path": str(g.path), "title": g.title, "description": g.description}
                for n, g in graphs.items()
            ]
        )
    else:
        for name, graph in graphs.items():
            _print_row(name, graph.title)


COMMANDS = blocks, examples
