"""The best path through the candidates' scores, decided a fixed number of steps late."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    exp2,
    lane_numbers,
    largest,
    load,
    log2,
    maximum,
    minimum,
    store,
    total,
    where,
    zeros,
)

from .framing import Overlap

PLACE, STRENGTH, RIVAL = range(3)
"""What is known of each step: the path's place among the candidates; the probability that the pitch
is in the range; and the place of a likelier pitch outside the range, or else −1."""

# Costs and scores are in bits.
_GLIDE = 3  # the most places that a step moves without leaping: 190 cents
_GLIDE_COST = 0.4  # of each of those places
_LEAP_COST = 12.0
_LEAST = 0.001  # added to each probability, so that the path coasts where there is no voice
_SUREST = 60.0  # the limit of a log of odds, within which sums of odds fit single precision
_NEAR = 2  # places to each side, over which a peak's centre is taken
_NEVER = -1e9
_LOG2_E = math.log2(math.e)


@kernel(inline=False)
def _to_odds(scores: NDArray[Any], odds: NDArray[Any]) -> None:
    for n in range(0, len(scores), LANES):
        store(odds, n, exp2(minimum(maximum(load(scores, n), -_SUREST), _SUREST) * _LOG2_E))


@kernel(inline=False)
def _extend(
    odds: NDArray[Any],
    allowed: NDArray[Any],
    totals: NDArray[Any],
    origins: NDArray[Any],
    best_ends: NDArray[Any],
    masses: NDArray[Any],
) -> None:
    """Extend the best path to every place by each row of `odds`: Viterbi's recursion.

    `totals` has `_GLIDE` spare numbers at each end, and 0 at its best place. `origins` gets the
    place that each path came from, and `best_ends` the best place, after the one that it holds.
    `masses` gets the odds of any pitch in the range.
    """
    new = np.empty(len(allowed), np.float32)
    for k in range(len(odds)):
        sums, most, end = zeros(new), zeros(new) + _NEVER, zeros(new)
        for n in range(0, len(new), LANES):
            sums += load(odds[k], n) * load(allowed, n)
        masses[k] = total(sums)
        share = 1 / (1 + masses[k])
        for n in range(0, len(new), LANES):
            best, origin = zeros(new) - _LEAP_COST, zeros(new) + best_ends[k]
            for move in range(-_GLIDE, _GLIDE + 1):
                moved = load(totals, _GLIDE + n + move) - _GLIDE_COST * abs(move)
                origin = where(moved > best, lane_numbers(new) + (n + move), origin)
                best = maximum(best, moved)
            best += log2(load(odds[k], n) * share + _LEAST)
            best = where(load(allowed, n) > 0, best, _NEVER)
            store(new, n, best)
            store(origins[k], n, origin)
            most = maximum(most, best)
        top = largest(most)
        for n in range(0, len(new), LANES):
            store(totals, _GLIDE + n, load(new, n) - top)
            end = maximum(end, where(load(new, n) == top, lane_numbers(new) + n, 0.0))
        best_ends[k + 1] = largest(end)


@kernel
def _peak(odds: NDArray[Any], place: int) -> tuple[float, float]:
    """Return the centre of the odds about a place, and their sum."""
    moment = mass = 0.0
    for m in range(max(place - _NEAR, 0), min(place + _NEAR + 1, len(odds))):
        moment, mass = moment + m * odds[m], mass + odds[m]
    return moment / mass, mass


@kernel(inline=False)
def _trace_back(
    odds: NDArray[Any],
    allowed: NDArray[Any],
    origins: NDArray[Any],
    best_ends: NDArray[Any],
    masses: NDArray[Any],
    out: NDArray[Any],
) -> None:
    """Follow each step's best path back by the decision delay, and describe its peak there."""
    delay = len(origins) - len(best_ends)
    for k in range(len(best_ends)):
        place = int(best_ends[k])
        for j in range(k + delay, k, -1):
            place = int(origins[j, place])
        out[PLACE, k] = _peak(odds[k], place)[0]
        out[STRENGTH, k] = masses[k] / (1 + masses[k])

        outside, rivals = zeros(allowed), zeros(allowed)
        for n in range(0, len(allowed), LANES):
            others = load(odds[k], n) * (1 - load(allowed, n))
            rivals = where(others > outside, lane_numbers(allowed) + n, rivals)
            outside = maximum(outside, others)
        top = largest(outside)
        rival, mass = _peak(odds[k], int(largest(where(outside == top, rivals, 0.0))))
        out[RIVAL, k] = rival if top > 0 and mass > 1 + masses[k] else -1


class PathFinder:
    """Follows the pitch among the places from `first` to `last`, deciding `delay` steps late."""

    def __init__(self, places: int, first: int, last: int, delay: int):
        self._allowed = np.zeros(places, np.float32)
        self._allowed[first : last + 1] = 1
        self._totals = np.full(places + 2 * _GLIDE, _NEVER, np.float32)
        self._totals[_GLIDE:-_GLIDE] *= 1 - self._allowed
        self._best_ends, self._masses = Overlap(1), Overlap(delay, (), float)
        self._origins, self._odds = Overlap(delay, (places,)), Overlap(delay, (places,))
        self._odds.items.fill(math.exp(-_SUREST))

    def __call__(self, scores: NDArray[Any]) -> NDArray[Any]:
        """Return the rows `PLACE`, `STRENGTH` and `RIVAL`, from each step's logs of odds."""
        steps, delay = len(scores), self._odds.kept
        odds, origins = self._odds.advance(steps), self._origins.advance(steps)
        best_ends, out = self._best_ends.advance(steps), np.empty((3, steps))
        masses = self._masses.advance(steps)
        _to_odds(scores.reshape(-1), odds[delay:].reshape(-1))
        _extend(
            odds[delay:], self._allowed, self._totals, origins[delay:], best_ends, masses[-steps:]
        )
        _trace_back(odds, self._allowed, origins, best_ends[1:], masses, out)
        return out
