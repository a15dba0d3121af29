"""Choosing the level of each guard, so that a robust method meets its rivals at their best."""

import itertools
import math
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..graph.model import Graph
from .rivals import Guard
from .scores import Score
from .trials import Outcome, Trial

Runner = Callable[[Iterable[Trial]], list[Outcome]]


def best_levels(
    guards: Sequence[Guard],
    graph_with: Callable[[Guard, float], Graph],
    score: Score,
    seeds: Sequence[int],
    settings: Mapping[str, Any],
    run: Runner,
) -> list[float] | None:
    """The level at which each guard has the best mean score; None if no run gave a score."""
    tried = [(guard, level) for guard in guards for level in guard.levels]
    with tempfile.TemporaryDirectory() as folder:
        outcomes = run(
            Trial(graph_with(*choice), settings, seed, Path(folder, str(number)), False)
            for number, (choice, seed) in enumerate(itertools.product(tried, seeds))
        )
    scores = np.reshape([o.results.get(score.name, math.nan) for o in outcomes], (len(tried), -1))
    if np.isnan(scores).all():
        return None
    merits = np.nan_to_num(scores.mean(axis=1) * (1 if score.highest else -1), nan=-np.inf)
    merit_of = dict(zip(tried, merits.tolist(), strict=True))
    levels = []
    for guard in guards:
        most = max(merit_of[guard, level] for level in guard.levels)
        tied = [level for level in guard.levels if merit_of[guard, level] == most]
        levels.append(tied[len(tied) // 2])  # the middle of equals is the likeliest to hold
    return levels
