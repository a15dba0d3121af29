"""The score that a recording's own noise exceeds with a given, small probability.

The textbook threshold holds only for long templates in white noise: with 7 samples, or in
coloured noise, it gives tens of times too many false alarms. Counting the recording's high scores
cannot replace it, as real pulses would count too. So windows of noise like the recording's are
simulated, and the rare ones are reached by subset simulation (Au and Beck, 2001).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store

from .scorer import Scorer, pick_peaks
from .statistics import MISMATCH
from .surrogate import POOL, Component, add_shaped, components_of

_MOVES = 3
_SURVIVING = 1 / (_MOVES + 1)


def calibrate(
    samples: NDArray[Any], scorer: Scorer, false_alarm: float, frame: int, chains: int
) -> float:
    """The threshold for noise like `samples`, which may hold pulses too."""
    span = len(scorer.template)
    model = scorer.describe(samples, 0, len(samples) - span + 1)
    is_noise = ~_clear_pulses(samples, scorer, model)
    is_noise |= not is_noise.any()
    components = components_of(samples - model["centre"], is_noise, float(model["scale"][0]), span)
    level = _rare_score(scorer, model, components, false_alarm, chains)
    if scorer.fits_amplitude:
        # Scores are in units of each frame's estimated noise, which widens them as Student's t is.
        level *= 1 + max(-math.log(false_alarm) - 1.5, 0) * components[0].memory / frame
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


def _rare_score(
    scorer: Scorer, model: NDArray[Any], components: list[Component], chance: float, chains: int
) -> float:
    """Keep the best quarter of the windows and let them wander above their worst; repeat."""
    random, span, dtype = np.random.default_rng(0), len(scorer.template), model["centre"].dtype
    # The Gaussian values behind each window, which is a column: [move, component, tap, chain].
    states = np.zeros((_MOVES + 1, len(components), span, chains), dtype)
    scores, noise = np.empty((_MOVES + 1, chains)), np.empty((span, chains), dtype)

    def move(source: int, target: int, step: float) -> None:
        noise[:] = 0
        for part, before, after in zip(components, states[source], states[target], strict=True):
            _stir(before, part.pool, int(random.integers(POOL - chains)), step, after)
            if part.multiplies:
                loudness = np.zeros(chains, dtype)
                add_shaped(after[0], part.table, loudness)
                noise[:] *= loudness
            else:
                add_shaped(after.reshape(-1), part.table, noise.reshape(-1))
        noise[:] += model["centre"]
        scores[target] = scorer.scores(noise, model)[0]

    for index in range(_MOVES + 1):
        move(index, index, 1.0)
    step, rows = 0.7, states.reshape(_MOVES + 1, -1, chains)
    while chance < _SURVIVING:
        # Ties are broken by position, so that rounding cannot change which windows survive.
        level = np.partition(scores, -chains, axis=None)[-chains]
        ranked = np.concatenate([np.flatnonzero(scores > level), np.flatnonzero(scores == level)])
        best = random.permutation(ranked[:chains])
        scores[0] = scores.reshape(-1)[best]
        _restart_from(best, rows)
        for index in range(1, _MOVES + 1):
            move(index - 1, index, step)
            undone = _undo_falls(rows, scores, index, level)
            step = min(step * math.exp(0.6 - undone), 1.0)  # aim to accept four in ten
        chance /= _SURVIVING
    rank = min(int((1 - chance) * scores.size), scores.size - 1)
    return float(np.partition(scores, rank, axis=None)[rank])


@kernel(inline=False)
def _stir(
    before: NDArray[Any], pool: NDArray[Any], first: int, step: float, after: NDArray[Any]
) -> None:
    """Move each column a step, in a way that keeps it Gaussian with the pool's spectrum."""
    keep = math.sqrt(1 - step**2)
    for k in range(len(before)):
        for n in range(0, before.shape[1], LANES):
            store(after[k], n, keep * load(before[k], n) + step * load(pool[k], first + n))


@kernel(inline=False)
def _undo_falls(rows: NDArray[Any], scores: NDArray[Any], index: int, level: float) -> float:
    """Put the chains that fell below the level back where they were. Returns their share."""
    now, fallen = scores[index], 0
    for k in range(rows.shape[1]):
        before, after = rows[index - 1, k], rows[index, k]
        for n in range(len(now)):
            old, new = before[n], after[n]
            after[n] = old if now[n] < level else new
    for n in range(len(now)):
        if now[n] < level:
            now[n], fallen = scores[index - 1, n], fallen + 1
    return fallen / len(now)


@kernel(inline=False)
def _restart_from(best: NDArray[Any], rows: NDArray[Any]) -> None:
    """Make the windows `best`, numbered across all moves, the first move's."""
    moves, taps, chains = rows.shape
    row = np.empty(moves * chains, rows.dtype)
    for k in range(taps):
        for index in range(moves):
            source, target = rows[index, k], row[index * chains :]
            for n in range(chains):
                target[n] = source[n]
        for n in range(chains):
            rows[0, k, n] = row[np.uintp(best[n])]
