"""What passes between the editor and its processes: plain data, which needs no block's code."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from corrflow.runtime.block.parameters import Param
from corrflow.runtime.block.ports import Port
from corrflow.runtime.block.signal import Signal
from corrflow.runtime.errors import Problem
from corrflow.runtime.graph.model import Graph, Pin
from corrflow.runtime.plotting.panels import Panel

PROBE = "(probe)"
"""The key of a probed wire's panel. No block can have this name."""


@dataclass(frozen=True)
class ParameterInfo:
    name: str
    param: Param
    kinds: frozenset[str]
    choices: tuple[Any, ...]
    default: str
    required: bool
    expectation: str

    @property
    def options(self) -> list[Any]:
        return [*self.choices, *([True, False] if "boolean" in self.kinds else [])]


@dataclass(frozen=True)
class PortInfo:
    port: Port
    """Without its record, which is a class of the block's module."""
    event_fields: tuple[str, ...] = ()

    def refusal(self, signal: Signal) -> str | None:
        record = type("Record", (), {"__annotations__": dict.fromkeys(self.event_fields, float)})
        return replace(self.port, record=record).refusal(signal)


@dataclass(frozen=True)
class BlockInfo:
    type: str
    title: str
    family: str = ""
    summary: str = ""
    doc: str = ""
    parameters: Mapping[str, ParameterInfo] = field(default_factory=dict)
    inputs: Mapping[str, PortInfo] = field(default_factory=dict)
    outputs: Mapping[str, PortInfo] = field(default_factory=dict)
    installed: bool = True


@dataclass(frozen=True)
class Catalogue:
    blocks: Mapping[str, BlockInfo] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    readers: Mapping[str, str] = field(default_factory=dict)
    """The type of the source block for each file ending."""
    version: tuple[int, int] = (0, 0)
    """The checker's process, and how often it has loaded the plugins."""


@dataclass(frozen=True)
class Analysis:
    """What planning found out about a graph."""

    problems: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()
    signals: Mapping[Pin, Signal] = field(default_factory=dict)
    feeds: Mapping[Pin, Pin] = field(default_factory=dict)
    dropped: frozenset[str] = frozenset()
    values: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each block's parameters, with expressions worked out."""
    variables: Mapping[str, str] = field(default_factory=dict)
    subgraphs: Mapping[str, BlockInfo] = field(default_factory=dict)
    """By type. They are no part of the catalogue, as their files lie beside the graph."""
    endless: bool = False
    """It runs until it is stopped."""


class FilePreview(NamedTuple):
    description: str
    panel: Panel


@dataclass(frozen=True)
class Job:
    graph: Graph
    out: Path
    seed: int = 0
    probe: Pin | None = None
    probe_only: bool = False
    """Run only what the probed wire needs, and write nothing."""
    overwrite: bool = False


@dataclass(frozen=True)
class Frame:
    """A run so far."""

    panels: Mapping[str, Panel]
    reports: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    shares: Mapping[str, float] = field(default_factory=dict)
    progress: float | None = None
    streaming: bool = False
    """More will follow at once, and long lines are only outlined."""


@dataclass(frozen=True)
class Activity:
    """Sent while one step takes so long that no frames come."""

    text: str
    progress: float | None = None


@dataclass(frozen=True)
class Ended:
    problems: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    seconds: float = 0.0
    stopped: bool = False


@dataclass(frozen=True)
class Conclusion:
    """How a sweep or a comparison ended."""

    text: str
    panels: tuple[Panel, ...] = ()
    location: Path | None = None
    """The folder of results, or the report."""
