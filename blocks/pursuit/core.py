"""A decomposition in progress, and how threads share it.

An atom affects only those near it. So a long signal is cut into tiles, and in each round every
tile takes its atoms down to a common level, in the greedy order. What is left at the seams is taken
by tiles that lie across them. The tiles are fixed, and so the result is the same for any threads.
"""

import functools
import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import in_parallel
from corrflow.runtime.block.context import Context
from corrflow.runtime.simd import LANES

from .dictionaries import Dictionary
from .picking import pick_dtype, pursue, synthesise
from .screening import cell_size
from .tables import Criterion, Tables, refresh

_NANOSECONDS_AT_A_TIME = 5e7  # between two looks at whether the user has stopped the run
_LEAST_ROUND = 1e6  # nanoseconds of work that are worth a round
_MARGINS_IN_TILE = 16  # so that seven eighths of a tile lie clear of its two seams
_PICKS_IN_TILE = 32  # in a round; guessed high, so that threads get many small ranges to even out
# Rounding errors have about eps² of the energy. This power leaves room for them to add up: a factor
# of 600 in single precision.
_ROUNDING_POWER = 1.6
# From one round to the next, the level falls by a number of octaves within this range.
_LEAST_OCTAVES, _MOST_OCTAVES = 0.02, 1


def rounding_floor(energy: np.floating[Any]) -> float:
    """Return the energy of the rounding errors that subtracting `energy` may leave."""
    return float(energy) * float(np.finfo(energy.dtype).eps ** _ROUNDING_POWER)


class Pursuit:
    """The decomposition of one stretch of signal, which must hold at least one atom.

    It overwrites `x` with the residual. A caller that has threads of its own turns `tiled` off.
    """

    def __init__(
        self,
        x: NDArray[Any],
        dictionary: Dictionary,
        criterion: Criterion,
        context: Context,
        tiled: bool = True,
    ):
        real, length = x.real.dtype, dictionary.atoms.shape[1]
        starts = len(x) - length + 1
        beta = criterion.beta
        if 0 < beta < math.inf:  # a still wider kernel changes nothing, and underflows
            beta = min(beta, float(abs(x).max() or 1) * 10 ** min(12 / criterion.alpha, 9))
        self.criterion = criterion._replace(beta=beta, width=min(criterion.width, (len(x) - 1) | 1))
        self.dictionary, self.context = dictionary, context
        self.tables = Tables(
            residual=x,
            power=np.zeros(len(x), real),
            medians=np.zeros(-(-len(x) // cell_size(self.criterion.width)), real),
            weights=np.ones(len(x), real),
            weighted=np.zeros(len(x), x.dtype),
            score=np.zeros(starts, real),
            choice=np.zeros(starts, real),
            floors=np.zeros(starts, real),
        )
        # Rough costs in nanoseconds. They decide only how the work is cut up.
        per_atom = 0.5 if len(dictionary.poles) else length / 50
        per_start = 20 + len(dictionary.atoms) * per_atom
        self._per_pick = 4 * length * per_start
        self._batch = int(_NANOSECONDS_AT_A_TIME / self._per_pick) + 1
        # Picks that stay this far from a seam touch nothing that those across it do.
        self._margin = 3 * length // 2 + 3 * self.criterion.width + 2 * LANES
        tiles = max(starts // (_MARGINS_IN_TILE * self._margin), 1) if tiled else 1
        self._tiles = max(tiles - tiles % 2, 1)  # an even number, or just one
        self._screen(per_start, tiled)
        self.rounding = rounding_floor(self.tables.score.max())
        self.picks = self._waiting = np.empty(0, pick_dtype(x.dtype))
        self._octaves = 0.5

    def _screen(self, per_start: float, tiled: bool) -> None:
        """Fill the tables for every start.

        Neighbouring pieces write to each other's tables, so every second piece goes first.
        """
        samples = len(self.tables.residual)
        most = max(int(_NANOSECONDS_AT_A_TIME / per_start), 4 * self._margin)
        pieces = max(self._tiles, samples // most)
        pairs = list(itertools.pairwise(samples * k // pieces for k in range(pieces + 1)))

        def screen(spans: list[tuple[int, int]], first: int, stop: int) -> None:
            for span in spans[first:stop]:
                refresh(self.tables, self.dictionary, self.criterion, *span)
                self.context.progress(1)

        cost = per_start * samples / pieces if tiled else 0
        for half in pairs[::2], pairs[1::2]:
            in_parallel(functools.partial(screen, half), len(half), cost)

    def run(self, most: int, floor: float = 0.0) -> NDArray[Any]:
        """Add up to `most` atoms whose energy is above `floor` to `picks`, and return them."""
        floor, score = max(floor, self.rounding), self.tables.score
        found, wanted = [self._waiting], most - len(self._waiting)
        while wanted > 0 and self._tiles > 1 and wanted * self._per_pick > _LEAST_ROUND:
            eligible = score * (score > self.tables.floors)
            peaks = np.maximum.reduceat(eligible, np.arange(0, len(score), self._margin // 2))
            if not (top := float(peaks.max())) > floor:
                break
            # A round should find about two thirds of the atoms still wanted. The last round tells
            # how far the level may fall for that, and so do the peaks, if they are enough.
            level, rank = top * 2**-self._octaves, 2 * wanted // 3 + 1
            if rank <= len(peaks):
                level = max(level, 0.99 * float(np.partition(peaks, -rank)[-rank]))
            found.append(self._round(wanted, max(level, floor)))
            wanted -= len(found[-1])
            growth = 0.5 * math.log2(1 + max(wanted, 0) / (len(found[-1]) + 1))
            self._octaves = min(max(math.log2(top / level) * growth, _LEAST_OCTAVES), _MOST_OCTAVES)
        found.append(self._pursue(wanted, floor, (0, len(score))))
        new = self._joined(found)
        new, self._waiting = new[:most], new[most:]  # a round can find too many
        self.picks = self._joined([self.picks, new])
        return new

    def _round(self, wanted: int, level: float) -> NDArray[Any]:
        """Return all atoms down to a level, in the order in which one greedy loop takes them."""
        score, found = self.tables.score, []
        edges = [len(score) * k // (2 * self._tiles) for k in range(2 * self._tiles + 1)]
        # The tiles, then those across their seams, then the whole for anything left.
        for seams in edges[2:-1:2], edges[1::2], []:
            firsts = [0, *(seam + self._margin for seam in seams)]
            stops = [*(seam - self._margin for seam in seams), len(score)]
            tiles = zip(firsts, stops, strict=True)
            busy = [(a, b) for a, b in tiles if float(score[a:b].max()) > level]
            work = functools.partial(self._pursue_tiles, wanted, level, busy)
            for picks_of_tiles in in_parallel(work, len(busy), _PICKS_IN_TILE * self._per_pick):
                found += picks_of_tiles
        picks = self._joined(found)
        return picks[np.argsort(-picks["rank"], kind="stable")]

    def _pursue_tiles(
        self, most: int, floor: float, tiles: list[tuple[int, int]], first: int, stop: int
    ) -> list[NDArray[Any]]:
        return [self._pursue(most, floor, tile) for tile in tiles[first:stop]]

    def _pursue(self, most: int, floor: float, tile: tuple[int, int]) -> NDArray[Any]:
        """Return up to `most` picks above `floor`, from one range of starts."""
        given = self.tables, self.dictionary, self.criterion, floor, tile
        found, done = [], False
        while most > 0 and not done:
            picks = np.empty(min(most, self._batch), self.picks.dtype)
            count, done = pursue(*given, picks, self._batch)
            found.append(picks[:count].copy())
            most -= count
            self.context.progress(1)
        return found[0] if len(found) == 1 else self._joined(found)

    def _joined(self, picks: list[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([self.picks[:0], *picks], dtype=self.picks.dtype)

    def model(self) -> NDArray[Any]:
        """Return the sum of the atoms so far."""
        y = np.zeros_like(self.tables.residual)
        synthesise(self.picks, self.dictionary.atoms, y)
        return y
