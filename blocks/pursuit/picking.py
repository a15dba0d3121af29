"""The greedy loop under every pursuit block.

A screen keeps, for each start, the atom that fits best and an estimate of its energy. A tree
over those scores gives the best start; after each pick only the starts that it touched are
screened again. So the cost is linear in the signal's length and in the number of atoms.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, conj, largest, load, total, where, zeros

from ..maths.subsampling import GOLDEN_FRACTION
from .dictionaries import Dictionary
from .fitting import fit_amplitude
from .screening import cell_medians, cell_size, envelope
from .tables import Criterion, Tables, refresh

# A fit is taken only if it comes near the screen's estimate. Otherwise another start may be better,
# so this one's score is lowered and the best is looked up again.
_LEAST_ENERGY, _LEAST_WORTH = 0.25, 0.9  # as shares of that estimate
_NARROWEST = 1e-6  # of the wide kernel, as a perfect fit would narrow it to 0


def pick_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the record type of picks. They are in greedy order when their `rank` descends."""
    fields = ("start", np.int64), ("atom", np.int64), ("rank", float), ("amplitude", dtype)
    return np.dtype(list(fields), align=True)


@kernel(inline=False)
def synthesise(picks: NDArray[Any], atoms: NDArray[Any], y: NDArray[Any]) -> None:
    """Add the atoms to `y`."""
    for pick in picks:
        _add(y[pick["start"] :], atoms[pick["atom"]], pick["amplitude"])


@kernel
def _add(y: NDArray[Any], atom: NDArray[Any], c: Any) -> None:
    for m in range(len(atom)):
        y[m] += c * atom[m]


@kernel(inline=False)
def _projection(
    weighted: NDArray[Any], weights: NDArray[Any], start: int, atom: NDArray[Any]
) -> tuple[Any, float]:
    """Return Σ w·r·φ* and Σ w·|φ|², whose ratio is the weighted least-squares amplitude."""
    product, total_weight = zeros(weighted), zeros(weights)
    for m in range(0, len(atom), LANES):
        product += load(weighted, start + m) * conj(load(atom, m))
        total_weight += load(weights, start + m) * abs2(load(atom, m))
    return total(product), max(total(total_weight), 1e-12)


@kernel(inline=False)
def sample_energies(
    weighted: NDArray[Any], weights: NDArray[Any], atoms: NDArray[Any], energies: NDArray[Any]
) -> None:
    """Fill `energies` with the fits of atoms from all over the dictionary, at even starts."""
    starts = len(weighted) - atoms.shape[1] + 1
    for k in range(len(energies)):
        atom = atoms[int(k * GOLDEN_FRACTION % 1 * len(atoms))]
        product, total_weight = _projection(weighted, weights, k * starts // len(energies), atom)
        energies[k] = abs2(product) / total_weight


@kernel
def _shortlist(score: NDArray[Any], best: int, reach: int, starts: NDArray[Any]) -> int:
    """Fill `starts` with the highest scores within `reach` of the best, and return how many."""
    starts[0], count = best, 1
    for t in range(max(best - reach, 0), min(best + reach + 1, len(score))):
        least = score[starts[-1]] if count == len(starts) else 0
        if t != best and score[t] > least:
            count = min(count + 1, len(starts))
            place = count - 1
            while place > 0 and score[starts[place - 1]] < score[t]:
                starts[place] = starts[place - 1]
                place -= 1
            starts[place] = t
    return count


@kernel
def _residual_envelope(
    window: NDArray[Any], atom: NDArray[Any], c: Any, width: int, scratch: NDArray[Any]
) -> float:
    """Return the largest local median of |window − c·atom|²."""
    power, medians = scratch[0], scratch[1]
    for m in range(len(atom)):
        power[m] = abs2(window[m] - c * atom[m])
    width = min(width, (len(atom) - 1) | 1)
    cells = -(-len(atom) // cell_size(width))
    cell_medians(power, width, range(cells), medians)
    return envelope(medians, 0, cells)


@kernel
def _best_fit(
    tables: Tables,
    atoms: NDArray[Any],
    criterion: Criterion,
    starts: NDArray[Any],
    amplitudes: NDArray[Any],
    scratch: NDArray[Any],
) -> tuple[int, Any, float]:
    """Fit the screen's atom at each of `starts`, and return the best's start, amplitude and worth.

    The worth is 0 without a gain. Under a given kernel it is the energy that would gain as much
    under a wide Gaussian, so that it compares with the screen's. Under `auto` it has no limit.
    """
    residual, choice, length = tables.residual, tables.choice, atoms.shape[1]
    for k, t in enumerate(starts):
        product, total_weight = _projection(
            tables.weighted, tables.weights, t, atoms[int(choice[t])]
        )
        amplitudes[k] = product * (1 / total_weight)
    if criterion.beta == math.inf:
        return starts[0], amplitudes[0], math.inf

    # A wide kernel finds a winner. The user's kernel, or one as narrow as the winner's residual,
    # then decides.
    size = cell_size(criterion.width)
    square = envelope(tables.medians, starts[0] // size, (starts[0] + length - 1) // size + 1)
    alpha, beta, rounds = 1.0, criterion.factor * criterion.headroom * math.sqrt(square), 2
    if beta <= criterion.beta:
        alpha, beta, rounds = criterion.alpha, criterion.beta, 1
    winner, most = 0, 0.0
    if beta == 0:
        return starts[0], amplitudes[0], most
    for turn in range(rounds + 1):  # in the last, the winner alone goes on converging
        if 0 < turn < rounds:
            t = starts[winner]
            atom, c = atoms[int(choice[t])], amplitudes[winner]
            square = _residual_envelope(residual[t:], atom, c, criterion.width, scratch)
            narrow = max(criterion.factor * math.sqrt(square), _NARROWEST * beta)
            alpha, beta = criterion.alpha, criterion.beta or min(narrow, beta)
        most = -math.inf
        for k in range(len(starts)) if turn < rounds else range(winner, winner + 1):
            t = starts[k]
            window, atom = residual[t : t + length], atoms[int(choice[t])]
            amplitudes[k], gain = fit_amplitude(window, atom, amplitudes[k], alpha, beta)
            if gain > most:
                winner, most = k, gain
    worth = math.inf if most > 0 else 0.0
    if most > 0 and criterion.beta:
        worth = length * beta**2 * (most / length) ** min(2 / alpha, 1.0)
    return starts[winner], amplitudes[winner], worth


@kernel(inline=False)
def _update_tree(
    tree: NDArray[Any],
    score: NDArray[Any],
    floors: NDArray[Any],
    first: int,
    stop: int,
    low: int,
    high: int,
) -> None:
    """Update the tree after scores `first` to `stop` changed. Only `low` to `high` count.

    Node k is the larger of 2k and 2k + 1; each leaf is the largest of `LANES` scores that
    are above their floors.
    """
    leaves = len(tree) // 2
    left, right = leaves + max(first, 0) // LANES, leaves + (min(stop, len(score)) - 1) // LANES
    for node in range(left, right + 1):
        t = (node - leaves) * LANES
        eligible = where(load(score, t) > load(floors, t), load(score, t), 0.0)
        tree[node] = largest(eligible) if low <= t < high else 0
    while left > 1:
        left, right = left // 2, right // 2
        for node in range(left, right + 1):
            tree[node] = max(tree[2 * node], tree[2 * node + 1])


@kernel
def _best_start(tree: NDArray[Any], score: NDArray[Any], floors: NDArray[Any]) -> int:
    """Return the start with the highest score, by walking down the tree."""
    node, leaves = 1, len(tree) // 2
    while node < leaves:
        node = 2 * node + (tree[2 * node + 1] > tree[2 * node])
    best = (node - leaves) * LANES
    while not (score[best] == tree[node] and score[best] > floors[best]):
        best += 1
    return best


@kernel(inline=False)
def pursue(
    tables: Tables,
    dictionary: Dictionary,
    criterion: Criterion,
    floor: float,
    tile: tuple[int, int],
    picks: NDArray[Any],
    attempts: int,
) -> tuple[int, bool]:
    """Take atoms from the residual into `picks`. Returns how many, and whether the tile is done.

    A best start near an inner edge of the tile may have a better rival beyond it. It is left
    alone, and becomes the new edge.
    """
    residual, score, atoms = tables.residual, tables.score, dictionary.atoms
    length, origin, own = atoms.shape[1], tile[0], score[tile[0] : tile[1]]
    floors = tables.floors[origin:]
    starts = np.empty(criterion.candidates, np.int64)
    amplitudes = np.empty(criterion.candidates, residual.dtype)
    scratch = np.empty((2, length), score.dtype)
    tree = np.zeros(2 << math.frexp((len(own) - 1) // LANES)[1], score.dtype)
    low, high, first, stop = 0, len(own), 0, len(own)
    found, rank = 0, math.inf
    while True:
        _update_tree(tree, own, floors, first, stop, low, high)
        if found == len(picks) or not attempts or not tree[1] > floor:
            break
        best = _best_start(tree, own, floors)
        if origin and best < low + 2 * length:
            first, stop, low = low, best + 1, best + 1
            continue
        if tile[1] < len(score) and best >= high - 2 * length:
            first, stop, high = best, high, best - best % LANES
            continue
        estimate, attempts = own[best], attempts - 1
        count = _shortlist(score, origin + best, length // 2, starts)
        t, c, worth = _best_fit(tables, atoms, criterion, starts[:count], amplitudes, scratch)
        if abs2(c) >= _LEAST_ENERGY * estimate and worth >= _LEAST_WORTH * estimate:
            pick, rank = picks[found], min(rank, estimate)
            pick["start"], pick["atom"] = t, int(tables.choice[t])
            pick["amplitude"], pick["rank"] = c, rank
            found += 1
            _add(residual[t:], atoms[pick["atom"]], -c)
            first, stop = refresh(tables, dictionary, criterion, t, t + length)
            first, stop = first - origin, stop - origin
        else:  # the screen's estimate was too high
            own[best] = min(abs2(c), worth)
            if 0 < worth < math.inf:
                for rival in starts[:count]:
                    score[rival] = min(score[rival], worth)
            first, stop = best - length // 2, best + length // 2 + 1
    return found, not tree[1] > floor
