"""What a block shows, as data."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from corrflow.runtime.block.signal import kind_of
from corrflow.runtime.graph.model import Pin

from .. import theme
from ..document import Document
from ..engine.messages import BlockInfo
from ..wording import brief, wire_label

_MOST_VALUES = 3


class PortLook(NamedTuple):
    name: str
    kind: str
    several: bool
    optional: bool
    label: str
    """The rate and shape, on the wires that leave it."""


@dataclass(frozen=True)
class Face:
    """All that a block shows. It is painted again only when this changes."""

    subtitle: str
    family: str
    inputs: tuple[PortLook, ...]
    outputs: tuple[PortLook, ...]
    values: tuple[tuple[str, str], ...]
    problems: tuple[str, ...]
    off: bool
    bypassed: bool
    hint: str
    colours: theme.Theme


def face_of(document: Document, name: str, wired: Collection[Pin]) -> Face:
    info, entry, analysis = document.infos[name], document.graph.blocks[name], document.analysis

    def looks(side: str) -> Iterator[PortLook]:
        for key, declared in getattr(info, side).items():
            pin, port = Pin(name, key), declared.port
            signal = analysis.signals.get(analysis.feeds.get(pin, pin))
            kind = kind_of(signal.dtype) if signal else port.kind.replace("number", "real")
            several = bool(signal.shape if signal else port.rank)
            label = wire_label(signal) if signal and pin in wired else ""
            yield PortLook(key, kind, several, port.optional, label)

    problems = tuple(
        f"{p.parameter}: {p.message}" if p.parameter else p.message
        for p in document.problems
        if p.block == name
    )
    missing = document.library.loaded and not info.installed
    bypassed = bool(entry.bypass) and (entry.bypass is True or name in analysis.dropped)
    return Face(
        info.title + " (missing)" * missing,
        info.family,
        tuple(looks("inputs")),
        tuple(looks("outputs")),
        _key_values(info, entry.parameters, analysis.values.get(name, {})),
        problems,
        name in analysis.dropped or entry.enabled is False,
        bypassed and entry.enabled is not False,
        "\n".join(filter(None, problems or (entry.note, info.summary))),
        theme.current(),
    )


def _key_values(
    info: BlockInfo, given: Mapping[str, Any], resolved: Mapping[str, Any]
) -> tuple[tuple[str, str], ...]:
    """What the user has set or must set; failing that, the first default."""
    keys = [k for k, p in info.parameters.items() if p.required or k in given] or list(given)
    if info.family == "plots":  # its title and file say nothing about the signal
        keys = [key for key in keys if key not in ("path", "title", "labels")]
    elif not keys:
        keys = [key for key, p in info.parameters.items() if p.default][:1]
    values = []
    for key in keys[:_MOST_VALUES]:
        declared = info.parameters.get(key)
        value = resolved.get(key, given.get(key, declared.default if declared else ""))
        unit = declared.param.unit if declared and isinstance(value, int | float) else ""
        values.append((key.replace("_", " "), f"{brief(value)} {unit}".strip() or "–"))
    return tuple(values)
