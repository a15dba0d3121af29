"""Places for blocks: in columns along the flow, with few crossings (after Sugiyama)."""

import collections
import statistics
from collections.abc import Mapping

from ..graph.model import Graph
from ..plan.loops import in_order

COLUMN, GAP, GRID = 260, 30, 10
_SWEEPS, _ASPECT = 6, 2.2


def snapped(x: float, y: float) -> tuple[int, int]:
    return round(x / GRID) * GRID, round(y / GRID) * GRID


def arrange(graph: Graph, heights: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    """The top left corner of each block in `heights`."""
    before: dict[str, list[str]] = {name: [] for name in heights}
    after: dict[str, list[str]] = {name: [] for name in heights}
    for (source, _), (target, _) in graph.connections:
        if source != target and source in heights and target in heights:
            before[target].append(source)
            after[source].append(target)
    ranks = _ranks(before, after)
    _spread(ranks, [name for name in heights if before[name] and not after[name]], heights)
    columns = [
        [name for name in heights if ranks[name] == rank] for rank in sorted(set(ranks.values()))
    ]
    middles: dict[str, float] = {}
    for column in columns:
        middles |= _stack(dict.fromkeys(column, 0.0), heights)
    for sweep in range(_SWEEPS):
        for column in columns[:: -1 if sweep % 2 else 1]:
            wanted = {
                name: statistics.fmean(middles[n] for n in before[name] + after[name] or [name])
                for name in column
            }
            middles |= _stack(wanted, heights)
    top = min((middles[name] - heights[name] / 2 for name in heights), default=0)
    return {
        name: snapped(index * COLUMN, middles[name] - heights[name] / 2 - top)
        for index, column in enumerate(columns)
        for name in column
    }


def _ranks(before: Mapping[str, list[str]], after: Mapping[str, list[str]]) -> dict[str, int]:
    ranks: dict[str, int] = {}
    for group in in_order(before):
        waiting = [name for name in before if name in group] if len(group) > 1 else list(group)
        while waiting:  # a loop is cut where a signal enters it
            name = max(waiting, key=lambda n: any(other in ranks for other in before[n]))
            ranks[name] = 1 + max((ranks[n] for n in before[name] if n in ranks), default=-1)
            waiting.remove(name)
    for name in reversed(ranks):  # moving a block towards its readers may shorten more than it adds
        later = [ranks[other] for other in after[name] if ranks[other] > ranks[name]]
        if len(later) >= max(len(before[name]), 1):
            ranks[name] = min(later) - 1
    return ranks


def _spread(ranks: dict[str, int], sinks: list[str], heights: Mapping[str, float]) -> None:
    """Move sinks out of the tallest column while the whole is too tall for a screen."""
    for _ in range(4 * len(sinks)):
        totals = collections.defaultdict[int, float](float)
        for name, rank in ranks.items():
            totals[rank] += heights[name] + GAP
        tallest = max(totals, key=totals.__getitem__)
        movable = [name for name in sinks if ranks[name] == tallest]
        if not movable or totals[tallest] * _ASPECT <= (len(totals) + 0.5) * COLUMN:
            return
        ranks[movable[-1]] += 1


def _stack(wanted: Mapping[str, float], heights: Mapping[str, float]) -> dict[str, float]:
    """The middles nearest to those wanted at which no blocks overlap: pool adjacent violators."""
    offsets, total = {}, 0.0
    for name in sorted(wanted, key=wanted.__getitem__):
        offsets[name] = total + heights[name] / 2
        total += heights[name] + GAP
    pools: list[list[float]] = []
    for name, offset in offsets.items():
        pools.append([wanted[name] - offset])
        while len(pools) > 1 and statistics.fmean(pools[-2]) > statistics.fmean(pools[-1]):
            pools[-2:] = [pools[-2] + pools[-1]]
    shifts = [statistics.fmean(pool) for pool in pools for _ in pool]
    return {name: offsets[name] + shift for name, shift in zip(offsets, shifts, strict=True)}
