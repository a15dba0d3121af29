"""The score that a recording's own noise exceeds with a given, small probability.

The textbook threshold holds only for long templates in white noise: with 7 samples, or in
coloured noise, it gives tens of times too many false alarms. Counting the recording's high scores
cannot replace it, as real pulses would count too. So windows are simulated with the noise's own
distribution and spectrum (a Gaussian copula), and the rare ones are reached by subset simulation
(Au and Beck, 2001).
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, is_complex

from .scorer import Scorer, pick_peaks
from .statistics import MISMATCH

_CHAINS, _MOVES = 512, 3
_SURVIVING = 1 / (_MOVES + 1)
_MOST_ORDER = 24
_GRID = 4096
_REACH = 8.0  # of the table that shapes Gaussian values, in standard deviations


def calibrate(samples: NDArray[Any], scorer: Scorer, false_alarm: float) -> float:
    """The threshold for noise like `samples`, which may hold pulses too."""
    model = scorer.describe(samples, 0, len(samples) - len(scorer.template) + 1)
    centre, scale = model["centre"][0], float(model["scale"][0])
    is_noise = ~_clear_pulses(samples, scorer, model)
    noise = np.where(is_noise, samples - centre, 0).astype(np.result_type(samples, float)) / scale
    table = (scale * _shaping_table(noise[is_noise] if is_noise.any() else noise)).astype(
        samples.real.dtype
    )
    pool = _gaussian_like(noise, len(scorer.template)).astype(samples.dtype)
    with np.errstate(over="ignore"):
        table = np.nan_to_num(table)
    level = _rare_score(scorer, model, pool, table, false_alarm)
    # In silence every score is the same, give or take rounding, and none is a detection.
    return max(level * (1 + 1e-5), 0.25 if scorer.fits_amplitude else 1e-30)


def _clear_pulses(samples: NDArray[Any], scorer: Scorer, model: NDArray[Any]) -> NDArray[Any]:
    """Mark the windows that stand out, and that the template explains nearly whole."""
    score, amplitude = scorer.scores(samples, model)
    template, typical = scorer.template, np.median(score[::7])
    high = np.flatnonzero(score > typical + 10 * np.median(abs(score[::7] - typical)))
    peaks = high[pick_peaks(high, score[high], len(template))]
    windows = peaks[:, None] + np.arange(len(template))
    fit = amplitude[peaks, None] * template + (model["centre"] if scorer.fits_amplitude else 0)
    slack = np.maximum(
        3 * model["scale"], MISMATCH * abs(amplitude[peaks, None]) * abs(template).max()
    )
    shares = abs(template / abs(template).max()) ** 2
    explained = (abs(samples[windows] - fit) < slack) @ shares > 0.8 * shares.sum()
    marked = np.zeros(len(samples), bool)
    marked[windows[explained]] = True
    return marked


@functools.cache
def _grid_probabilities(of_complex: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """Gaussian values (of complex ones, the sizes) and the chance of exceeding each."""
    middles = (np.arange(_GRID) + 0.5) / _GRID
    if of_complex:
        return middles * _REACH, np.exp(-((middles * _REACH) ** 2))
    values = (2 * middles - 1) * _REACH
    return values, np.array([math.erfc(value / math.sqrt(2)) / 2 for value in values])


def _shaping_table(noise: NDArray[Any]) -> Any:
    """For each Gaussian value the noise's value of equal rank; if complex, the factor on it."""
    values, beyond = _grid_probabilities(np.iscomplexobj(noise))
    sizes = np.sort(abs(noise))
    ranked = sizes if np.iscomplexobj(noise) else np.sort(noise)
    table = ranked[np.minimum((1 - beyond) * len(noise), len(noise) - 1).astype(int)]
    rarity = beyond if np.iscomplexobj(noise) else np.minimum(beyond, beyond[::-1])
    table = table * _tail_growth(sizes, np.maximum(1 / (len(noise) * rarity), 1))
    return table / values if np.iscomplexobj(noise) else table


def _tail_growth(sizes: NDArray[Any], rarer: NDArray[Any]) -> Any:
    """How much larger than the largest sample are values that are `rarer` times as rare.

    The tail is a generalized Pareto's, by the moment estimator of Dekkers, Einmahl and de Haan.
    """
    count = len(sizes) // 40
    if count < 8 or not 0 < sizes[-count - 1] < sizes[-2]:
        return 1.0
    excess = np.log(sizes[-count:] / sizes[-count - 1])
    bend = 1 - 0.5 / max(1 - excess.mean() ** 2 / np.mean(excess**2), 1e-3)
    index = min(max(excess.mean() + bend, 1e-3), 2)

    def quantile(rarity: Any) -> Any:
        return 1 + excess.mean() * (1 - bend) * (rarity**index - 1) / index

    return quantile(count * rarer) / quantile(count)


@functools.lru_cache(8)
def _random_phases(size: int, of_complex: bool) -> Any:
    return np.exp(
        1j * math.tau * np.random.default_rng(0).random(size if of_complex else size // 2 + 1)
    )


def _gaussian_like(noise: NDArray[Any], span: int) -> NDArray[Any]:
    """Gaussian noise of unit power, with the spectrum of the best autoregressive model."""
    tame = noise / np.maximum(abs(noise) / 3, 1)
    tame -= tame.mean()
    lags = range(min(_MOST_ORDER, span, len(tame) // 8) + 1)
    covariance = np.array([np.vdot(tame[: len(tame) - lag], tame[lag:]) for lag in lags])
    best = whitener = np.ones(1)
    error, cost, least = covariance[0].real * (1 + 1e-9), 0.0, 0.0
    for order in lags[1:] if error > 0 else ():  # Levinson's recursion, and Schwarz's criterion
        reflection = -(whitener @ covariance[order:0:-1]) / error
        whitener = np.append(whitener, 0)
        whitener = whitener + reflection * whitener[::-1].conj()
        error *= 1 - abs(reflection) ** 2
        cost += len(tame) * math.log1p(-(abs(reflection) ** 2)) + 1.5 * math.log(len(tame))
        if cost < least:
            best, least = whitener, cost
    size, of_complex = max(2**14, 2 ** (4 * span).bit_length()), np.iscomplexobj(noise)
    forward, back = (np.fft.fft, np.fft.ifft) if of_complex else (np.fft.rfft, np.fft.irfft)
    pool = back(_random_phases(size, of_complex) / forward(best, size))
    return np.resize(pool / np.std(pool), size + span + _CHAINS)


@kernel(inline=False)
def _propose(
    current: NDArray[Any],
    pool: NDArray[Any],
    step: float,
    table: NDArray[Any],
    centre: Any,
    proposed: NDArray[Any],
    shaped: NDArray[Any],
) -> None:
    """Move each column a step in a way that keeps it Gaussian, and shape it into noise."""
    real = table.dtype.type
    keep, stir = real(math.sqrt(1 - step**2)), real(step)
    for k in range(len(current)):
        row, fresh, moved, out = current[k], pool[k:], proposed[k], shaped[k]
        for n in range(len(row)):
            moved[n] = keep * row[n] + stir * fresh[n]
        for n in range(len(row)):
            z = moved[n]
            place = math.sqrt(abs2(z)) if is_complex(z) else (z.real + real(_REACH)) * real(0.5)
            value = table[
                np.uint32(min(max(place * real(_GRID / _REACH), real(0)), real(_GRID - 1)))
            ]
            out[n] = centre + (z * value if is_complex(z) else value)


def _rare_score(
    scorer: Scorer, model: NDArray[Any], pool: NDArray[Any], table: NDArray[Any], chance: float
) -> float:
    """Keep the best quarter of the windows and let them wander above their worst; repeat."""
    random, span = np.random.default_rng(0), len(scorer.template)
    states = np.zeros((_MOVES + 1, span, _CHAINS), pool.dtype)
    scores, shaped = np.empty((_MOVES + 1, _CHAINS)), np.empty_like(states[0])

    def move(source: int, target: int, step: float) -> None:
        fresh = pool[random.integers(len(pool) - span - _CHAINS) :]
        _propose(states[source], fresh, step, table, model["centre"][0], states[target], shaped)
        scores[target] = scorer.scores(shaped, model)[0]

    for index in range(_MOVES + 1):
        move(index, index, 1.0)
    step = 0.7
    while chance < _SURVIVING:
        best = random.permutation(np.argsort(scores, axis=None, kind="stable")[-_CHAINS:])
        rows, columns = np.divmod(best, _CHAINS)
        states[0], scores[0] = states[rows, :, columns].T, scores[rows, columns]
        level = scores[0].min()
        for index in range(1, _MOVES + 1):
            move(index - 1, index, step)
            fell = scores[index] < level
            states[index] = np.where(fell, states[index - 1], states[index])
            scores[index, fell] = scores[index - 1, fell]
            step = min(step * math.exp(0.6 - fell.mean()), 1.0)  # aim to accept four in ten
        chance /= _SURVIVING
    return float(np.sort(scores, axis=None)[min(int((1 - chance) * scores.size), scores.size - 1)])
