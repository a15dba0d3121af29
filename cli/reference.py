"""The block reference: one block for the terminal, and all of them as Markdown."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from corrflow.runtime.block.parameters import Parameter
    from corrflow.runtime.block.ports import Port
    from corrflow.runtime.block.spec import Spec

_HEAD = """\
# Block reference

Made from the blocks by `corrflow blocks --markdown`; do not edit it. `corrflow blocks TYPE` adds a
block's equation, source and limits. A heading gives the type in a flowgraph, then the class in
`corrflow.blocks`. Ports in [brackets] are optional. A parameter in **bold** is required, and one
marked ↻ can change during a run.
"""


def by_family(specs: Iterable["Spec"]) -> dict[str, list["Spec"]]:
    ordered = sorted(specs, key=lambda spec: spec.group)
    return {name: [*group] for name, group in itertools.groupby(ordered, lambda spec: spec.group)}


def row(name: str, text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=f"  {name:28} ", subsequent_indent=" " * 31)


def described(spec: "Spec") -> Iterator[str]:
    yield f"{spec.name} ({spec.cls.__name__})\n\n{spec.doc}"
    for side, ports in ("Inputs", spec.inputs), ("Outputs", spec.outputs):
        yield from [f"\n{side}"] * bool(ports)
        yield from (row(n, f"{port}{' (optional)' * port.optional}") for n, port in ports.items())
    yield from ["\nParameters"] * bool(spec.parameters)
    for name, each in spec.parameters.items():
        default = _default(each)
        usual = "Required." if each.required else default and f"Default: {default}."
        live = " Live." * each.param.live
        yield row(name, f"{each.meaning}. Takes {each.expectation}. {usual}{live}")


def _default(parameter: "Parameter") -> str:
    value = parameter.default
    if parameter.required or value is None or str(value) in ("", "()", "[]", ".."):
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return (
        f"{value:.6g}"
        if isinstance(value, float)
        else str(list(value) if type(value) is tuple else value)
    )


def markdown(specs: Iterable["Spec"]) -> Iterator[str]:
    families = by_family(specs)
    yield _HEAD
    yield "| Family | Blocks |\n|---|---|"
    for family, members in families.items():
        yield f"| {_heading(family)} | {', '.join(map(_link, members))} |"
    for family, members in families.items():
        yield f"\n## {_heading(family)}"
        explained: dict[str, Spec] = {}
        for spec in members:
            yield from _entry(spec, explained)


def _heading(family: str) -> str:
    return family.replace("_", " ").capitalize()


def _link(spec: "Spec") -> str:
    return f"[{spec.name}](#{spec.name}--{spec.cls.__name__.lower()})"


def _entry(spec: "Spec", explained: dict[str, "Spec"]) -> Iterator[str]:
    """`explained` has the block that first gave each row. Long runs of rows are not repeated."""
    yield f"\n### {spec.name} · {spec.cls.__name__}\n\n{_escaped(spec.summary)}\n"
    yield f"{_ports(spec.inputs)} → {_ports(spec.outputs)}".strip()
    rows = {name: _table_row(parameter) for name, parameter in spec.parameters.items()}
    shared: dict[Spec, list[str]] = {}
    for name, text in rows.items():
        shared.setdefault(explained.setdefault(text, spec), []).append(name)
    shared = {other: names for other, names in shared.items() if other is not spec and names[2:]}
    if own := [text for name, text in rows.items() if not any(name in n for n in shared.values())]:
        yield "\n| Parameter | Default | Takes | Meaning |\n|---|---|---|---|"
        yield from own
    for other, names in shared.items():
        yield f"\nAs in {_link(other)}: {', '.join(f'`{name}`' for name in names)}."


def _ports(ports: Mapping[str, "Port"]) -> str:
    return "; ".join(
        ", ".join(f"[`{p.name}`]" if p.optional else f"`{p.name}`" for p in alike) + f": {kind}"
        for kind, alike in itertools.groupby(ports.values(), str)
    )


def _table_row(parameter: "Parameter") -> str:
    name = f"**`{parameter.name}`**" if parameter.required else f"`{parameter.name}`"
    texts = _default(parameter), _briefly(parameter.expectation), parameter.meaning
    return f"| {name}{' ↻' * parameter.param.live} | {' | '.join(map(_escaped, texts))} |"


def _briefly(expectation: str) -> str:
    signs = {"above": ">", "at least": "≥", "below": "<", "at most": "≤"}
    for words, sign in signs.items():
        expectation = re.sub(f",? {words} ", f" {sign}\N{NO-BREAK SPACE}", expectation)
    return re.sub(r"\ba |'", "", expectation).replace("whole number", "integer")


def _escaped(text: str) -> str:
    return re.sub(r"[|*]|<(?=\w)", r"\\\g<0>", text)
