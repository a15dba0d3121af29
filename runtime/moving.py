"""Keeping a graph's inputs within reach when its file moves to another folder."""

import dataclasses
import os
from pathlib import Path

from .errors import BlockError
from .expressions import Variables
from .graph import Graph
from .paths import names_a_file
from .registry import Registry
from .subgraphs import is_subgraph_type


def moved_to(graph: Graph, folder: Path, registry: Registry) -> Graph:
    """The graph with its relative input paths changed to lead to the same files from `folder`."""
    variables, moved = Variables(graph.variables), graph
    if graph.folder.resolve() == folder.resolve():
        return graph
    prefix = (
        Path(os.path.relpath(graph.folder.resolve(), folder.resolve()))
        .as_posix()
        .replace("$", "$$")
    )
    registry = registry.at(graph.folder)
    for name, entry in graph.blocks.items():
        if is_subgraph_type(entry.type) and not entry.type.startswith("~"):
            kind = Path(os.path.normpath(Path(prefix.replace("$$", "$"), entry.type))).as_posix()
            moved = moved.with_block(name, dataclasses.replace(moved.blocks[name], type=kind))
        for key, written in entry.parameters.items():
            try:
                parameter = registry.get(entry.type).spec.parameters[key]
                value = variables.for_parameter(parameter, written)
            except (BlockError, KeyError):
                continue
            if names_a_file(parameter, value) and not Path(value).expanduser().is_absolute():
                variable = variables.leading(written)
                path = Path(
                    os.path.normpath(
                        f"{prefix}/{graph.variables[variable] if variable else written}"
                    )
                ).as_posix()
                moved = (
                    moved.with_variable(variable, path)
                    if variable
                    else moved.with_parameter(name, key, path)
                )
    return moved
