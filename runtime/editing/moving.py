"""Keeping a graph's inputs within reach when its file moves to another folder."""

import os
from dataclasses import replace
from pathlib import Path

from ..errors import BlockError
from ..graph.locations import is_relative, names_a_file, relative_name
from ..graph.model import Graph
from ..graph.subgraphs import is_subgraph_type
from ..graph.variables import Variables
from ..registry import Registry


def moved_to(graph: Graph, folder: Path, registry: Registry) -> Graph:
    """The graph with its relative input paths changed to lead to the same files from `folder`."""
    if graph.folder.resolve() == folder.resolve():
        return graph
    way_back = relative_name(graph.folder.resolve(), folder.resolve())
    variables, registry, moved = Variables(graph.variables), registry.at(graph.folder), graph
    for name, entry in graph.blocks.items():
        if is_subgraph_type(entry.type) and is_relative(entry.type):
            moved = moved.with_block(name, replace(entry, type=_joined(way_back, entry.type)))
        for key, written in entry.parameters.items():
            try:
                parameter = registry.get(entry.type).spec.parameters[key]
                value = variables.for_parameter(parameter, written)
            except (BlockError, KeyError):
                continue
            if not (names_a_file(parameter, value) and is_relative(value)):
                continue
            start = way_back.replace("$", "$$")
            if variable := variables.leading(written):
                moved = moved.with_variable(variable, _joined(start, graph.variables[variable]))
            else:
                moved = moved.with_parameter(name, key, _joined(start, written))
    return moved


def _joined(folder: str, name: object) -> str:
    return Path(os.path.normpath(Path(folder, str(name)))).as_posix()
