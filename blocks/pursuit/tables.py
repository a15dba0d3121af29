"""What the pursuit knows about every start, and how that is kept up to date."""

import math
from typing import Any, NamedTuple

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, exp2, load, store

from ..maths.kernels import LOG2_E
from .dictionaries import Dictionary
from .screening import REACH, cell_medians, cell_size, correlate, correlate_recursively, envelope

_SCREENED_AT_A_TIME = 2048  # starts; the recursive correlation's rounding errors add up over them


class Criterion(NamedTuple):
    """The measure by which the fit of an atom is ranked. The defaults are least squares."""

    alpha: float = 2.0
    beta: float = math.inf
    """The kernel's width. 0 stands for `factor` times the local envelope."""
    factor: float = 4.0
    headroom: float = 1.0
    """A further factor until an atom has been fitted, to let its peaks through."""
    width: int = 1
    """The odd number of samples in each median of the envelope."""
    candidates: int = 1
    """How many starts are fitted for each pick."""
    level: float = 0.0
    """A window whose rms, outliers aside, is no more than this gets no atom."""


class Tables(NamedTuple):
    """The residual, the weight of each of its samples, and the best atom at each start."""

    residual: NDArray[Any]
    power: NDArray[Any]
    """|residual|²"""
    medians: NDArray[Any]
    """The median of `power` around each cell."""
    weights: NDArray[Any]
    weighted: NDArray[Any]
    """weights · residual"""
    score: NDArray[Any]
    """For each start, an estimate of the energy that its best atom would take."""
    choice: NDArray[Any]
    """For each start, that atom's row."""
    floors: NDArray[Any]
    """A start whose score is no more than this gets no atom."""


@kernel
def _reweigh(tables: Tables, criterion: Criterion, first: int, stop: int) -> tuple[int, int]:
    """Update the weights after a range of the residual changed, and return where they changed."""
    residual, power = tables.residual, tables.power
    weights, medians = tables.weights, tables.medians
    for n in range(first, stop, LANES):
        store(power, n, abs2(load(residual, n)))
    if criterion.beta < math.inf:
        size, half = cell_size(criterion.width), criterion.width // 2
        # The medians at the ends do not shrink, so they see up to a whole width inwards.
        low = 0 if first < 2 * half + 1 else (first - half) // size
        high = len(medians) if stop + 2 * half >= len(power) else (stop + half) // size + 1
        cell_medians(power, criterion.width, range(low, high), medians)
        low, high = max(low - REACH, 0), min(high + REACH, len(medians))
        first, stop = low * size, min(high * size, len(power))
        widening = (criterion.factor * criterion.headroom) ** 2
        for cell in range(low, high):
            square = widening * envelope(medians, cell - REACH, cell + REACH + 1)
            # A kernel narrower than the envelope would take the atoms themselves for outliers.
            decay = -LOG2_E / max(square, criterion.beta**2, 1e-300)
            for n in range(cell * size, min((cell + 1) * size, stop)):
                weights[n] = decay * power[n]
        changed = weights[first:stop]
        for n in range(0, len(changed), LANES):
            store(changed, n, exp2(load(changed, n)))
    for n in range(first, stop, LANES):
        store(tables.weighted, n, load(residual, n) * load(weights, n))
    return first, stop


@kernel
def _rescale(tables: Tables, level: float, length: int, first: int, stop: int) -> None:
    """Make up in the scores for the weight that each window has lost.

    A window whose rms has fallen to `level` gets a score of 0. That rms leaves out the outliers,
    which are the samples with a weight below 1/e.
    """
    weights, power, score = tables.weights, tables.power, tables.score
    total_weight = excess = 0.0
    for n in range(first, stop + length - 1):
        total_weight += weights[n]
        excess += power[n] - level**2 if level > 0 and weights[n] > 1 / math.e else 0.0
        t = n - length + 1
        if t >= first:
            score[t] *= length / (total_weight + 1e-6) if level == 0 or excess > 0 else 0.0
            total_weight -= weights[t]
            excess -= power[t] - level**2 if level > 0 and weights[t] > 1 / math.e else 0.0


@kernel(inline=False)
def refresh(
    tables: Tables, dictionary: Dictionary, criterion: Criterion, first: int, stop: int
) -> tuple[int, int]:
    """Screen again every start that a range of the residual affects, and return their range."""
    length = dictionary.atoms.shape[1]
    first, stop = _reweigh(tables, criterion, first, stop)
    first, stop = max(first - length + 1, 0), min(stop, len(tables.score))
    piece = max(_SCREENED_AT_A_TIME, 4 * length)
    for low in range(first, stop, piece):
        high = min(low + piece, stop)
        x, score, choice = tables.weighted[low:], tables.score[low:high], tables.choice[low:high]
        if len(dictionary.poles):
            correlate_recursively(x, length, dictionary.poles, dictionary.gains, score, choice)
        else:
            correlate(x, length, dictionary.folded, dictionary.supports, score, choice)
        _rescale(tables, criterion.level, length, low, high)
    return first, stop
