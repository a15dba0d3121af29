"""The score that a recording's own noise exceeds with a given, small probability.

The textbook threshold holds only for long templates in white noise: with 7 samples, or in
coloured noise, it gives tens of times too many false alarms. Counting the recording's high scores
cannot replace it, as real pulses would count too. So windows of noise like the recording's are
simulated, and the rare ones are reached by subset simulation (Au and Beck, 2001).
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store, where

from ..maths.robust import centre_and_scale
from .peaks import pick_peaks
from .scorer import Scorer
from .statistics import MISMATCH
from .surrogate import Component, components_of, shape

_MOST_STRAYS = 2
_MOVES = 3
_SURVIVING = 1 / (_MOVES + 1)


def calibrate(
    samples: NDArray[Any], scorer: Scorer, false_alarm: float, frame: int, chains: int
) -> float:
    """The threshold for noise like `samples`, which may hold pulses too."""
    span = len(scorer.template)
    model = scorer.describe(samples, 0, len(samples) - span + 1)
    is_noise = ~_clear_pulses(samples, scorer, model)
    # A pulse that an end cuts off cannot be recognised, and would pass for a heavy tail.
    edge = min(span, len(samples) // 8)
    is_noise[:edge] = is_noise[len(samples) - edge :] = False
    sizes = np.where(is_noise, abs(samples - model["centre"]), 0)
    is_noise &= ~_stray_events(sizes, float(model["scale"][0]), span)
    is_noise |= not is_noise.any()
    components = components_of(samples - model["centre"], is_noise, float(model["scale"][0]), span)
    level = _rare_score(scorer, model, components, false_alarm, chains)
    if scorer.fits_amplitude:
        # Scores are in units of each frame's estimated noise, which widens them as Student's t is.
        level *= 1 + max(-math.log(false_alarm) - 1.5, 0) * components[0].memory / frame
    elif (samples[is_noise] == model["centre"]).all():
        level = (level + 1) / 2  # no noise: halfway from silence's score to a perfect match's
    # In silence every score is the same, give or take rounding, and none is a detection.
    return max(level * (1 + 1e-5), 0.25 if scorer.fits_amplitude else 1e-30)


def _clear_pulses(samples: NDArray[Any], scorer: Scorer, model: NDArray[Any]) -> NDArray[Any]:
    """Mark the windows that stand out, and that the template explains nearly whole."""
    score, amplitude = scorer.scores(samples, model)
    template, (typical, spread) = scorer.template, centre_and_scale(score[::7])
    high, marked = np.flatnonzero(score > typical + 6.75 * spread), np.zeros(len(samples), bool)
    if not len(high):
        return marked
    peaks = high[pick_peaks(high, score[high], len(template))]
    windows = peaks[:, None] + np.arange(len(template))
    fit = amplitude[peaks, None] * template + (model["centre"] if scorer.fits_amplitude else 0)
    slack = np.maximum(
        3 * model["scale"], MISMATCH * abs(amplitude[peaks, None]) * abs(template).max()
    )
    shares = abs(template / abs(template).max()) ** 2
    explained = (abs(samples[windows] - fit) < slack) @ shares > 0.8 * shares.sum()
    marked[windows[explained]] = True
    # A pulse that is wider than the template takes its flanks with it.
    large = marked | (abs(samples - model["centre"]) > 4 * model["scale"])
    runs = np.cumsum(~large)
    return np.asarray(large & np.isin(runs, runs[marked], kind="table"))


def _stray_events(sizes: NDArray[Any], scale: float, span: int) -> NDArray[Any]:
    """Mark up to two lasting events that tower over all others, such as an artefact.

    Their many large samples would pass for a heavy tail, and raise the threshold over all pulses.
    """
    lasting = np.minimum(np.minimum(sizes[:-2], sizes[1:-1]), sizes[2:])
    high, marked = np.flatnonzero(lasting > 4 * scale), np.zeros(len(sizes), bool)
    if len(high):
        heights = np.sort(lasting[high[pick_peaks(high, lasting[high], max(4 * span, 64))]])
        usual = heights[-_MOST_STRAYS - 1] if len(heights) > _MOST_STRAYS else 4 * scale
        for place in high[lasting[high] > 1.5 * usual]:
            marked[max(place - span, 0) : place + span + 3] = True
    return marked


@functools.lru_cache(4)
def _draws(levels: int, chains: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each level: where each move, component and group of chains reads, and a shuffle."""
    random = np.random.default_rng(0)
    offsets = random.random((levels + 1, _MOVES + 1, 3, chains // LANES))
    return offsets, random.permuted(np.tile(np.arange(chains), (levels + 1, 1)), axis=1)


def _rare_score(
    scorer: Scorer, model: NDArray[Any], components: list[Component], chance: float, chains: int
) -> float:
    """Keep the best quarter of the windows and let them wander above their worst; repeat."""
    levels = max(math.ceil(math.log(chance, _SURVIVING)) - 1, 0)
    (offsets, shuffles), span = _draws(levels, chains), len(scorer.template)
    # The Gaussian values behind each window, which is a column: [move, component's tap, chain].
    rows = np.cumsum([0, *(1 if part.multiplies else span for part in components)]).tolist()
    states = np.zeros((_MOVES + 1, rows[-1], chains), model["centre"].dtype)
    noise, further = np.empty((2, span, chains), states.dtype)
    scores, centre = np.empty((_MOVES + 1, chains), noise.real.dtype), model["centre"][0]
    score_into = scorer.of_columns(noise, model)

    def move(level: int, source: int, target: int, step: float) -> None:
        for index, part in enumerate(components):
            own = slice(rows[index], rows[index + 1])
            before, after = states[source, own], states[target, own]
            _stir(before, part.pool, offsets[level, target, index], step, after)
            shape(after, part.table, further[: len(after)] if index else noise)
            if index:
                (np.multiply if part.multiplies else np.add)(noise, further[: len(after)], noise)
        np.add(noise, centre, noise)
        score_into(scores[target])

    for index in range(_MOVES + 1):
        move(0, index, index, 1.0)
    step = 0.7
    for level in range(1, levels + 1):
        least = np.partition(scores, -chains, axis=None)[-chains]
        _restart_from_best(states, scores, least, shuffles[level])
        for index in range(1, _MOVES + 1):
            move(level, index - 1, index, step)
            undone = _undo_falls(states, scores, index, least)
            step = min(step * math.exp(0.6 - undone), 1.0)  # aim to accept four in ten
    rank = min(int((1 - chance / _SURVIVING**levels) * scores.size), scores.size - 1)
    return float(np.partition(scores, rank, axis=None)[rank])


@kernel(inline=False)
def _stir(
    before: NDArray[Any],
    pool: NDArray[Any],
    offsets: NDArray[Any],
    step: float,
    after: NDArray[Any],
) -> None:
    """Move each column a step, in a way that keeps it Gaussian with the pool's spectrum."""
    keep, room = math.sqrt(1 - step**2), len(pool) - len(before) * LANES
    for k in range(len(before)):
        for group in range(len(offsets)):
            fresh = load(pool, int(offsets[group] * room) + k * LANES)
            store(after[k], group * LANES, keep * load(before[k], group * LANES) + step * fresh)


@kernel(inline=False)
def _undo_falls(states: NDArray[Any], scores: NDArray[Any], index: int, least: float) -> float:
    """Put the chains that fell below `least` back where they were. Returns their share."""
    now, fallen = scores[index], 0
    for k in range(states.shape[1]):
        before, after = states[index - 1, k], states[index, k]
        for n in range(0, len(now), LANES):
            store(after, n, where(load(now, n) < least, load(before, n), load(after, n)))
    for n in range(len(now)):
        if now[n] < least:
            now[n], fallen = scores[index - 1, n], fallen + 1
    return fallen / len(now)


@kernel(inline=False)
def _restart_from_best(
    states: NDArray[Any], scores: NDArray[Any], least: float, shuffle: NDArray[Any]
) -> None:
    """Make the windows that score `least` or more the first move's, in a shuffled order."""
    moves, rows, chains = states.shape
    best, found = np.zeros(chains, np.uintp), 0
    flat, row = states.reshape(-1), np.empty(chains, states.dtype)
    kept = np.zeros(chains, scores.dtype)
    for ties in False, True:  # broken by position, so that rounding cannot change who survives
        for index in range(moves):
            for n in range(chains):
                if found < chains and (
                    scores[index, n] == least if ties else scores[index, n] > least
                ):
                    best[shuffle[found]] = index * rows * chains + n
                    kept[shuffle[found]] = scores[index, n]
                    found += 1
    for n in range(chains):
        scores[0, n] = kept[n]
    for k in range(rows):
        own = flat[k * chains :]
        for n in range(chains):
            row[n] = own[best[n]]
        for n in range(chains):
            own[n] = row[n]
