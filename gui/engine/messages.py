"""What passes between the editor and its processes: plain data, which needs no block's code."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from corrflow.runtime.block.calendar import Calendar
from corrflow.runtime.block.parameters import Param, Span
from corrflow.runtime.block.ports import Port
from corrflow.runtime.block.signal import Signal
from corrflow.runtime.errors import Problem
from corrflow.runtime.graph.model import Graph, Pin
from corrflow.runtime.plotting.panels import Panel

from ..tape import Tape


def probe_key(pin: Pin) -> str:
    """The name of a probed wire's track or panel. No block can have such a name."""
    return f"({pin})"


def is_probe_key(key: str) -> bool:
    return key.startswith("(")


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
    search_words: str = ""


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
    """Those that it uses and those in its folder, by type. They are no part of the catalogue."""
    endless: bool = False
    """It runs until it is stopped."""
    to_compile: tuple[tuple[str, str], ...] = ()
    """The type of each built-in block, with NumPy's character for the numbers that it gets."""


class FilePreview(NamedTuple):
    description: str
    panel: Panel


class Host(NamedTuple):
    """The graph that a subgraph was opened from, and the block that stands for it there."""

    graph: Graph
    block: str


@dataclass(frozen=True)
class Job:
    graph: Graph
    out: Path
    seed: int = 0
    folder: Path = Path()
    """Where the wires that it shows are recorded."""
    probes: tuple[Pin, ...] = ()
    probe_only: bool = False
    """Run only what the probed wires need, and write nothing."""
    overwrite: bool = False
    hosts: tuple[Host, ...] = ()
    """The nearest first."""


class Clock(NamedTuple):
    """What times mean. Tracks with the same clock share an axis."""

    label: str = "Time (s)"
    calendar: Calendar | None = None


class Spectrogram(NamedTuple):
    """The settings of a spectrogram plot that hold at every zoom."""

    length: int = 512
    window: Any = "hann"
    fmax: float | None = None
    dynamic_range: float = 80.0


@dataclass(frozen=True, eq=False)
class EventList:
    """The events of one wire and, if a block has scored them, the errors among them."""

    signal: Signal
    clock: Clock
    records: NDArray[Any]
    complete: bool
    score: str = ""
    missed: NDArray[Any] | None = None
    false: NDArray[Any] | None = None


@dataclass(frozen=True, eq=False)
class Track:
    """One row of the timeline: recorded signals, a plot against time, or only events."""

    title: str
    clock: Clock
    tapes: Mapping[str, Tape] = field(default_factory=dict)
    """By their labels."""
    events: str = ""
    truth: str = ""
    """This and `events` name lists of the frame."""
    panel: Panel | None = None
    spectrogram: Spectrogram | None = None
    span: Span = field(default_factory=Span)
    """What to show at first."""
    limit: float | None = None
    probe: Pin | None = None


@dataclass(frozen=True)
class Frame:
    """A run so far."""

    panels: Mapping[str, Panel] = field(default_factory=dict)
    tracks: Mapping[str, Track] = field(default_factory=dict)
    events: Mapping[str, EventList] = field(default_factory=dict)
    reports: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    shares: Mapping[str, float] = field(default_factory=dict)
    progress: float | None = None
    streaming: bool = False
    """More will follow at once, and long lines and lists are cut down."""
    outdated: bool = False
    """An edit waits for the next run."""


class Measurements(NamedTuple):
    """What a span of one channel holds."""

    samples: int
    change: float | complex
    mean: float | complex
    rms: float
    peak: float
    spectrum: Panel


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
