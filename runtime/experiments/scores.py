"""Which result judges a graph, and confidence intervals."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import InputError
from ..plan.planner import Plan


class Score(NamedTuple):
    """The result that judges a graph, and whether high or low is good."""

    name: str
    """The result's name, as `block.result`."""
    highest: bool

    def __str__(self) -> str:
        return f"{'highest' if self.highest else 'lowest'} {self.name}"


def parse_score(text: object) -> Score:
    match str(text).split():
        case ["highest" | "lowest" as best, name]:
            return Score(name, best == "highest")
    raise InputError(
        f"write a score as 'highest block.result' or 'lowest block.result', not {text!r:.60}."
    )


def downstream(plan: Plan, blocks: Iterable[str]) -> set[str]:
    reached = set(blocks)
    while more := {t.block for t, s in plan.resolved.feeds.items() if s.block in reached} - reached:
        reached |= more
    return reached


def robust_blocks(plan: Plan) -> list[str]:
    return [name for name, block in plan.resolved.blocks.items() if block.spec.traits.baseline]


def score_of(plan: Plan) -> Score | None:
    """The graph's `score`; else that of the first scoring block behind a robust one, or of any."""
    if written := plan.graph.sections.get("score"):
        score = parse_score(written)
        return None if score.name.rpartition(".")[0] in plan.resolved.dropped else score
    scoring = {
        n: b.spec.traits.score for n, b in plan.resolved.blocks.items() if b.spec.traits.score
    }
    judged = downstream(plan, robust_blocks(plan) or scoring)
    for name in filter(judged.__contains__, scoring):
        result, highest = parse_score(scoring[name])
        return Score(f"{name}.{result}", highest)
    return None


@dataclass
class Tally:
    """A running mean and variance, by Welford's method."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    ceiling: float = math.nan
    """For a rate that was 0 in every run: the upper limit of its interval."""

    def add(self, value: float) -> None:
        self.count += 1
        if math.isfinite(value) and math.isfinite(self.mean):
            step = value - self.mean
            self.mean += step / self.count
            self.squares += step * (value - self.mean)
        else:
            self.mean, self.squares = self.mean + value, math.nan

    def add_result(self, name: str, results: Mapping[str, Any]) -> None:
        """Add one of a run's results. A rate of 0 is bounded by its block's result `high`."""
        self.add(results.get(name, math.nan))
        high = results.get(f"{name.rpartition('.')[0]}.high")
        if self.mean or not name.endswith("_rate") or not isinstance(high, float):
            self.ceiling = math.nan
        elif self.count == 1:
            self.ceiling = high
        else:  # with no errors, the limit is inversely proportional to the number of chances
            self.ceiling = 1 / (1 / self.ceiling + 1 / high)

    @property
    def margin(self) -> float:
        """Half the mean's 95% confidence interval, by Student's t; NaN for one value."""
        from scipy.special import stdtrit

        if self.count < 2:
            return math.nan
        return float(
            stdtrit(self.count - 1, 0.975) * math.sqrt(self.squares / (self.count - 1) / self.count)
        )
