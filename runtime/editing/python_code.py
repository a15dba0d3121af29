"""A flowgraph as a Python script that builds and runs it."""

import math
import textwrap
from keyword import iskeyword
from typing import Any

from ..errors import printable
from ..graph.model import Entry, Graph

_WIDTH = 100
_SWITCHES = "enabled", "bypass", "note"


def python_code(graph: Graph) -> str:
    """Return a script that gives the graph's results when it is run in the graph's folder.

    Expressions stay text, so `graph.run({"name": value})` can still set any variable.
    """
    lines = ["from corrflow.runtime import Flowgraph", ""]
    about = printable(graph.description)
    lines += [f"# {line}" for line in textwrap.wrap(about, _WIDTH - 2)]
    variables = [f"{name!r}: {_literal(value)}" for name, value in graph.variables.items()]
    if variables:
        lines += ["variables = {", *(f"    {each}," for each in variables), "}"]
    arguments = [repr(graph.title), "variables=variables"] if variables else [repr(graph.title)]
    lines += [*_call("graph = Flowgraph", arguments), ""]
    for name, entry in graph.blocks.items():
        lines += _block(name, entry)
    lines.append("")
    for source, target in graph.connections:
        lines += _call("graph.connect", [repr(str(source)), repr(str(target))])
    lines += [
        "",
        'if __name__ == "__main__":',
        "    result = graph.run()",
        "    for block, values in result.results.items():",
        "        print(block, values)",
    ]
    return "\n".join(lines) + "\n"


def _block(name: str, entry: Entry) -> list[str]:
    usual = Entry(entry.type)
    switches = {k: getattr(entry, k) for k in _SWITCHES if getattr(entry, k) != getattr(usual, k)}
    given = {**entry.parameters, **switches}
    # A parameter whose name cannot be a keyword of `add` is set afterwards.
    later = [k for k in given if not k.isidentifier() or iskeyword(k) or k in ("block", "name")]
    keywords = [f"{key}={_literal(value)}" for key, value in given.items() if key not in later]
    lines = _call("graph.add", [repr(entry.type), repr(name), *keywords])
    for key in later:
        lines += _call("graph.set", [repr(f"{name}.{key}"), _literal(given[key])])
    return lines


def _call(function: str, arguments: list[str]) -> list[str]:
    line = f"{function}({', '.join(arguments)})"
    if len(line) <= _WIDTH:
        return [line]
    return [f"{function}(", *(f"    {argument}," for argument in arguments), ")"]


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float({str(value)!r})"
    return repr(value)
