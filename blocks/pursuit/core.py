"""The greedy loop under every pursuit block.

A screen keeps, for each start, the atom that fits best and the energy that it promises. A tree
over those scores gives the best start; after each pick only the starts that it touched are
screened again. So the cost is linear in the signal's length and in the number of atoms.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.context import Context
from corrflow.runtime.simd import LANES, abs2, conj, load, total, zeros

from .dictionaries import Dictionary
from .fitting import fit_amplitude
from .screening import cell_medians, cell_size, envelope
from .tables import Criterion, Tables, best_start, refresh, update_tree

_PRODUCTS_AT_A_TIME = 2**28
"""Work between two looks at whether the user has stopped the run."""


def pick_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype([("start", np.int64), ("atom", np.int64), ("amplitude", dtype)], align=True)


def rounding_floor(energy: np.floating[Any]) -> float:
    """The energy of the rounding errors that taking away `energy` may leave."""
    return float(energy) * float(np.finfo(energy.dtype).eps ** 1.6)


class Pursuit:
    """The decomposition of one stretch of signal, which must hold at least one atom."""

    def __init__(
        self, x: NDArray[Any], dictionary: Dictionary, criterion: Criterion, context: Context
    ):
        real, length = x.real.dtype, dictionary.atoms.shape[1]
        starts = len(x) - length + 1
        beta = criterion.beta
        if 0 < beta < math.inf:  # a still wider kernel changes nothing, and underflows
            beta = min(beta, float(abs(x).max() or 1) * 10 ** min(12 / criterion.alpha, 9))
        self.criterion = criterion._replace(beta=beta, width=min(criterion.width, (len(x) - 1) | 1))
        self.dictionary, self.context = dictionary, context
        self.tables = Tables(
            residual=x.copy(),
            power=np.zeros(len(x), real),
            medians=np.zeros(-(-len(x) // cell_size(self.criterion.width)), real),
            weights=np.ones(len(x), real),
            weighted=np.zeros(len(x), x.dtype),
            score=np.zeros(starts, real),
            choice=np.zeros(starts, real),
            tree=np.zeros(2 << ((starts - 1) // LANES).bit_length(), real),
        )
        cost = 10 * len(dictionary.atoms) if len(dictionary.poles) else dictionary.atoms.size
        self.batch = max(_PRODUCTS_AT_A_TIME // ((cost + 1000) * 3 * length), 1)
        piece = self.batch * 3 * length
        for first in range(0, len(x), piece):
            refresh(self.tables, dictionary, self.criterion, first, min(first + piece, len(x)))
            context.progress(1)
        self.rounding = rounding_floor(self.tables.tree[1])
        self.found = [np.empty(0, pick_dtype(x.dtype))]

    @property
    def picks(self) -> NDArray[Any]:
        """The atoms so far, in the order of their finding."""
        return np.concatenate(self.found, dtype=self.found[0].dtype)

    def run(self, most: int, floor: float = 0.0) -> NDArray[Any]:
        """Find up to `most` more atoms whose energy is above `floor`, and return them."""
        before, floor = len(self.found), max(floor, self.rounding)
        while most > 0 and self.tables.tree[1] > floor:
            picks = np.empty(min(most, self.batch), self.found[0].dtype)
            count = _pursue(self.tables, self.dictionary, self.criterion, floor, picks, self.batch)
            self.found.append(picks[:count])
            most -= count
            self.context.progress(1)
        return np.concatenate(self.found[:1] + self.found[before:], dtype=self.found[0].dtype)

    def model(self) -> NDArray[Any]:
        """The sum of the atoms so far."""
        y = np.zeros_like(self.tables.residual)
        synthesise(self.picks, self.dictionary.atoms, y)
        return y

    def noise_floor(self) -> float:
        """The energy that noise like the residual lets an atom reach once in 10⁵ starts.

        Most atoms at most starts miss the signal, so their median product measures the noise.
        """
        tables, atoms = self.tables, self.dictionary.atoms
        energies = np.empty(2048)
        _sample_energies(tables.weighted, tables.weights, atoms, energies)
        energies = energies[energies > 0]
        if not len(energies):
            return 0.0
        # Median and tail of χ² with two degrees of freedom, or with one.
        median, tail = (math.log(2), 1) if atoms.dtype.kind == "c" else (0.4549, 2)
        return float(np.median(energies)) / median * tail * math.log(1e5 * len(atoms))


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
    """Σ w·r·φ* and Σ w·|φ|²: their ratio is the weighted least-squares amplitude."""
    product, mass = zeros(weighted), zeros(weights)
    for m in range(0, len(atom), LANES):
        product += load(weighted, start + m) * conj(load(atom, m))
        mass += load(weights, start + m) * abs2(load(atom, m))
    return total(product), max(total(mass), 1e-12)


@kernel(inline=False)
def _sample_energies(
    weighted: NDArray[Any], weights: NDArray[Any], atoms: NDArray[Any], energies: NDArray[Any]
) -> None:
    starts = len(weighted) - atoms.shape[1] + 1
    for k in range(len(energies)):
        atom = atoms[int(k * 0.6180339887 % 1 * len(atoms))]
        product, mass = _projection(weighted, weights, k * starts // len(energies), atom)
        energies[k] = abs2(product) / mass


@kernel
def _shortlist(score: NDArray[Any], best: int, reach: int, starts: NDArray[Any]) -> int:
    """Fill `starts` with the highest scores within `reach` of the best, and tell how many."""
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
def _misfit_envelope(
    window: NDArray[Any], atom: NDArray[Any], c: Any, width: int, scratch: NDArray[Any]
) -> float:
    power, medians = scratch[0], scratch[1]
    for m in range(len(atom)):
        power[m] = abs2(window[m] - c * atom[m])
    width = min(width, (len(atom) - 1) | 1)
    cells = -(-len(atom) // cell_size(width))
    cell_medians(power, width, range(cells), medians)
    return envelope(medians, 0, cells)


@kernel
def _contest(
    tables: Tables,
    atoms: NDArray[Any],
    criterion: Criterion,
    starts: NDArray[Any],
    amplitudes: NDArray[Any],
    scratch: NDArray[Any],
) -> tuple[int, Any, float]:
    """Fit the screen's atom at each of `starts`: the winner's start, amplitude and gain."""
    residual, choice, length = tables.residual, tables.choice, atoms.shape[1]
    for k, t in enumerate(starts):
        product, mass = _projection(tables.weighted, tables.weights, t, atoms[int(choice[t])])
        amplitudes[k] = product * (1 / mass)
    if criterion.beta == math.inf:
        return starts[0], amplitudes[0], 1.0

    # A wide, forgiving kernel finds a winner; one as narrow as its misfit then decides.
    alpha, beta, rounds = criterion.alpha, criterion.beta, 1
    if beta == 0:
        size = cell_size(criterion.width)
        square = envelope(tables.medians, starts[0] // size, (starts[0] + length - 1) // size + 1)
        alpha, beta, rounds = 1.0, criterion.factor * criterion.headroom * math.sqrt(square), 2
    winner, most = 0, 0.0
    if beta == 0:
        return starts[0], amplitudes[0], most
    for turn in range(rounds + 1):  # in the last, the winner alone goes on converging
        if 0 < turn < rounds:
            t = starts[winner]
            atom, c = atoms[int(choice[t])], amplitudes[winner]
            square = _misfit_envelope(residual[t:], atom, c, criterion.width, scratch)
            narrow = max(criterion.factor * math.sqrt(square), 1e-6 * beta)
            alpha, beta = criterion.alpha, min(narrow, beta)
        most = -math.inf
        for k in range(len(starts)) if turn < rounds else range(winner, winner + 1):
            t = starts[k]
            window, atom = residual[t : t + length], atoms[int(choice[t])]
            amplitudes[k], gain = fit_amplitude(window, atom, amplitudes[k], alpha, beta)
            if gain > most:
                winner, most = k, gain
    return starts[winner], amplitudes[winner], most


@kernel(inline=False)
def _pursue(
    tables: Tables,
    dictionary: Dictionary,
    criterion: Criterion,
    floor: float,
    picks: NDArray[Any],
    attempts: int,
) -> int:
    """Take atoms from the residual into `picks`, and tell how many."""
    residual, score, atoms = tables.residual, tables.score, dictionary.atoms
    length = atoms.shape[1]
    starts = np.empty(criterion.candidates, np.int64)
    amplitudes = np.empty(criterion.candidates, residual.dtype)
    scratch = np.empty((2, length), score.dtype)
    found = 0
    for _ in range(attempts):
        if found == len(picks) or not tables.tree[1] > floor:
            break
        best = best_start(tables.tree, score)
        count = _shortlist(score, best, length // 2, starts)
        t, c, gain = _contest(tables, atoms, criterion, starts[:count], amplitudes, scratch)
        if gain > 0 and abs2(c) >= score[best] / 4:
            pick = picks[found]
            pick["start"], pick["atom"], pick["amplitude"] = t, int(tables.choice[t]), c
            found += 1
            _add(residual[t:], atoms[pick["atom"]], -c)
            refresh(tables, dictionary, criterion, t, t + length)
        else:  # the screen promised too much
            score[best] = abs2(c) if gain > 0 else 0.0
            update_tree(tables.tree, score, best, best + 1)
    return found
