"""The methods in a comparison, and how each one did."""

from dataclasses import dataclass, field
from pathlib import Path

from ..graph.model import Graph
from .scores import Score, Tally
from .trials import Outcome


@dataclass
class Method:
    """One variant of the graph, with the outcome of each of its trials."""

    name: str
    graph: Graph
    folder: Path
    outcomes: list[Outcome] = field(default_factory=list)
    failure: str = ""
    score: Tally = field(default_factory=Tally)
    lead: Tally = field(default_factory=Tally)
    """By how much the robust method is better, trial by trial."""


@dataclass
class Comparison:
    """The result of `compare`."""

    title: str
    replaced: dict[str, str]
    """Each robust block, and its baseline's type."""
    score: Score | None
    methods: list[Method]
    """The graph as it is comes first."""
    tuning: str = ""
    """How the rivals' levels were chosen."""
    winner: str | None = None
    """None without a score, or if the difference is within the noise."""
    verdict: str = ""
    report: Path | None = None
