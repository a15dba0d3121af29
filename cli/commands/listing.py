"""`corrflow blocks`, `corrflow schema` and `corrflow examples`."""

import sys
from typing import Annotated

import typer

from corrflow import flowgraphs
from corrflow.runtime.errors import BlockError, InputError

from .. import reference
from ..arguments import AsJson, Plugins, load_plugins
from ..summary import print_json


def blocks(
    name: Annotated[
        str | None, typer.Argument(metavar="[TYPE]", help="One block to describe.")
    ] = None,
    as_json: AsJson = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the reference.")] = False,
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
    families = reference.by_family(cls.spec for cls in classes)
    specs = [spec for members in families.values() for spec in members]
    if as_json:
        print_json([spec.describe() for spec in specs])
    elif markdown:  # as bytes, so that the page is the same on every system
        sys.stdout.buffer.write("".join(f"{part}\n" for part in reference.markdown(specs)).encode())
    elif name:
        print(*reference.described(specs[0]), sep="\n")
    else:
        for family, members in families.items():
            print(family, *(reference.row(spec.name, spec.summary) for spec in members), sep="\n")


def schema(plugins: Plugins = None) -> None:
    """Print a JSON Schema of flowgraph files, for completion and checks in a text editor."""
    from corrflow.runtime.graph.schema import flowgraph_schema
    from corrflow.runtime.registry import default_registry

    load_plugins(plugins, thorough=True)
    print_json(flowgraph_schema(default_registry().all()))


def examples(as_json: AsJson = False) -> None:
    """List the example flowgraphs."""
    from corrflow.runtime.graph.file import read_graph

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
            print(reference.row(name, graph.title))


COMMANDS = blocks, schema, examples
