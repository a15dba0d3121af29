"""Finding and refilling single wrong samples, such as the errors of a digital link.

The refill is the one with the least prediction error (Janssen, Veldhuis and Vries, 1986). A wrong
sample shows in that error as the whole error filter, so its refill takes nearly all of it away. A
glottal pulse, a drum beat or a click that rings is not explained by one sample, and is left.

Throughout, x is the signal and y its repair, and the suspects are the samples in which they differ.
"""

import math

import numpy as np

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, largest, load, store, where

from ..maths.robust import GAUSSIAN_MAD, count_up_to
from ..maths.sorting import sort_columns, sorting_network
from .prediction import Array, band_matrix, correlate, dot, error_scale, fit_predictor, solve, tukey

_ORDER = 24
_BEFORE, _AFTER = _ORDER // 2, _ORDER  # the errors around a sample that it is judged against
_PASSES = 6  # the most rounds of fitting, refilling and revising the suspects in one window

_WIDTH = 9  # of the running median; with 5, impulses on 5% of the samples break through
_NETWORK = sorting_network(_WIDTH)
_CELL = 64  # samples that share a scale
_SPIKE = 5.0  # a spike departs from the running median by this many scales of the slope
_PERIODS = 8, 400  # of a train of spikes, in samples
_IN_TRAIN = 0.4  # the share of its spikes that recur after one period; by chance it is under 0.2
_LEAST_TRAIN = 6  # and their least number
_ALIKE = 2.0  # the spikes of a train differ in size by less than this factor
_WAVER = 0.05  # and its period changes by less than this share from one to the next

_THRESHOLD = 9.0  # a refill must gain this many times the rms of the error that remains
_MANY = 4  # clear impulses, among which a doubtful one is probably an impulse too
_AMONG_MANY = 5.5  # the threshold in such a window; at 9, close neighbours hide each other
_ALONE = 22.0  # and in a whole piece without so many; at 9, drums lose a sample now and then
_CLEAR_SHARE = 0.3  # of a piece's refills; in clipped or synthetic music, fewer are clear
_NARROW = 2  # the most neighbours in a lone impulse; longer clicks are left to the later stages
_SHARPER = 1.5  # a lone impulse is this much larger than the bend that its refill leaves
_PROBES = np.arange(16, 257, 16)  # the samples to either side at which the sound's range is taken
_ATTACK = 4.0  # the factor by which that range grows at the start of a drum
_CROWDED = 0.01  # where a larger share of the samples are impulses, they cluster by chance
_NEAR = 7  # samples between the refills of one cluster, at most
_BURST = 4  # so many of those may be parts of one longer click
_SETTLED = 4.0  # and so may two, unless each is this much larger than the bend that it leaves


def refill(x: Array, y: Array, window: int, strictness: float, least: float) -> None:
    """Refill the impulses that are larger than `least`, starting from the suspects in y."""
    threshold = _THRESHOLD * max(strictness, 1)
    significance = _refill_windows(x, y, tukey(window, 1), threshold, least)
    changed, sharpness, clusters = _describe_refills(x, y)
    ratios = significance[changed] * (sharpness > _SHARPER) * ~_in_attack(x, y, changed)
    narrow = np.bincount(clusters)[clusters] <= _NARROW
    clear = ratios >= _ALONE * max(strictness, 1)
    if clear.sum() < max(_MANY, _CLEAR_SHARE * len(changed)) or _evenly_spaced(changed[~narrow]):
        rejected = changed[(ratios < _ALONE * strictness) | ~narrow]
        y[rejected] = x[rejected]


def _in_attack(x: Array, y: Array, places: Array) -> Array:
    """Return which refills start a sound as large as they are, like a synthesised kick's spikes."""
    before, after = (
        np.ptp(y.take(places + side * _PROBES[:, None], mode="clip"), axis=0) for side in (-1, 1)
    )
    return np.asarray(after > np.maximum(_ATTACK * before, abs(x[places] - y[places]) / 2))


def _evenly_spaced(places: Array) -> bool:
    """Return whether most clusters follow each other at a steady period, as in a low note."""
    gaps = np.diff(places)
    periods = gaps[gaps > _PERIODS[0]]
    steady = abs(np.diff(periods)) < _WAVER * periods[1:]
    return bool(steady.sum() >= max(_IN_TRAIN * len(steady), _MANY))


def without_partial_refills(x: Array, y: Array) -> Array:
    """Return y without the refills that may be parts of longer clicks, so that those are whole."""
    if np.count_nonzero(x != y) > _CROWDED * len(x):
        return y
    changed, sharpness, clusters = _describe_refills(x, y)
    counts, unsettled = np.bincount(clusters), np.bincount(clusters, sharpness < _SETTLED) > 0
    partial = counts >= np.where(unsettled, 2, _BURST)
    if not partial.any():
        return y
    result, places = y.copy(), changed[partial[clusters]]
    result[places] = x[places]
    return result


def _describe_refills(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Return each refill's place, its size over the sharpest bend left near it, and its cluster.

    At a step, in a burst or in a drum's attack, a refill lowers the error but leaves such a bend.
    """
    changed = np.flatnonzero(y[_NEAR:-_NEAR] != x[_NEAR:-_NEAR]) + _NEAR
    bends = abs(np.diff(y[changed + np.arange(-_NEAR, _NEAR + 1)[:, None]], 2, 0)).max(axis=0)
    sharpness = abs(x[changed] - y[changed]) / (bends + 1e-200)
    return changed, sharpness, np.cumsum(np.diff(changed, prepend=0) > _NEAR)


@kernel(inline=False)
def replace_spikes(x: Array, y: Array) -> None:
    """Put the running median into y wherever x is far from it.

    Many large impulses would otherwise corrupt the predictor that is to find them.
    """
    slopes, table, half = np.zeros(len(x)), np.empty(_WIDTH * LANES), _WIDTH // 2
    for n in range(1, len(x), LANES):
        store(slopes, n, abs(load(x, n) - load(x, n - 1)))
    for first in range(_CELL, len(x) - 2 * _CELL, _CELL):
        cell, steepest = slopes[first : first + _CELL], 0.0
        for n in range(0, _CELL, LANES):
            steepest = max(steepest, largest(load(cell, n)))
        # Most cells have no steep slope, which a count shows sooner than a median.
        if 2 * count_up_to(cell, steepest * GAUSSIAN_MAD / _SPIKE) < _CELL:
            continue
        limit = 0.0  # the cells beside count too, or the start of a note would be a spike
        for start in range(first - _CELL, first + 2 * _CELL, _CELL):
            factor = _SPIKE if start == first else _SPIKE / 2
            limit = max(limit, factor * error_scale(slopes[start : start + _CELL]))
        for n in range(first, first + _CELL, LANES):
            for k in range(_WIDTH):
                store(table, k * LANES, load(x, n + k - half))
            sort_columns(table, _NETWORK)
            own, middle = load(x, n), load(table, half * LANES)
            store(y, n, where(abs(own - middle) > limit, middle, own))


@kernel(inline=False)
def _refill_windows(
    signal: Array, restored: Array, taper: Array, threshold: float, least: float
) -> Array:
    """Settle the suspects in windows that overlap by half, and return each refill's significance.

    Each window decides on its middle.
    """
    length, significance = len(taper), np.zeros(len(signal))
    a, reverse, b = np.empty(_ORDER + 1), np.empty(_ORDER + 1), np.empty(2 * _ORDER + 1)
    edge = length // 4 - 3 * _ORDER
    errors, matched = np.zeros(length - 2 * edge), np.zeros(length - 2 * edge)
    for first in range(0, len(signal) - length + 1, length // 2):
        _spare_train(signal[first + edge : first + length], restored[first + edge : first + length])
        x = signal[first + edge : first + length - edge]
        y = restored[first + edge : first + length - edge]
        for turn in range(_PASSES):
            fit_predictor(restored[first:], taper, a, reverse)
            correlate(a, a, b[_ORDER:])
            for k in range(_ORDER):
                b[k] = b[2 * _ORDER - k]
            gaps = _suspects(x, y)
            _interpolate(y, gaps, b)
            correlate(y, reverse, errors[_ORDER:])
            correlate(errors, a, matched)
            ratios = _significance(x, y, gaps, errors, b, least)
            for i in range(len(gaps)):
                significance[first + edge + gaps[i]] = ratios[i]
            clear = len(gaps) - count_up_to(ratios, threshold)
            needed = threshold * (_AMONG_MANY / _THRESHOLD if clear >= _MANY else 1.0)
            if turn < _PASSES - 2 and _add_suspects(x, y, gaps, errors, matched, b, needed):
                continue
            if not count_up_to(ratios, needed):
                break
            for i in range(len(gaps)):
                if ratios[i] <= needed:
                    y[gaps[i]] = x[gaps[i]]
    return significance


@kernel(inline=False)
def _suspects(x: Array, y: Array) -> Array:
    """Return the suspects that have enough samples to either side to be judged."""
    places, count, stop = np.empty(len(x), np.int64), 0, len(x) - 2 * _ORDER
    for first in range(2 * _ORDER, stop, LANES):
        if largest(abs(load(x, first) - load(y, first))) > 0:
            for n in range(first, min(first + LANES, stop)):
                places[count] = n
                count += x[n] != y[n]
    return places[:count]


@kernel(inline=False)
def _spare_train(x: Array, y: Array) -> None:
    """Clear the suspects if they recur at a steady period and size, as a trumpet's pulses do.

    Those that are much larger than the train's stay.
    """
    places = _suspects(x, y)
    pairs, sizes = np.zeros(_PERIODS[1] + 1), np.zeros(_PERIODS[1] + 1)
    for i in range(len(places)):
        for j in range(i + 1, len(places)):
            lag, size = places[j] - places[i], x[places[i]] - y[places[i]]
            if lag > _PERIODS[1]:
                break
            if 1 / _ALIKE < size / (x[places[j]] - y[places[j]]) < _ALIKE:
                pairs[lag] += 1
                sizes[lag] += abs(size)
    most = usual = 0.0
    for lag in range(_PERIODS[0], _PERIODS[1]):
        if pairs[lag] + pairs[lag + 1] > most:
            most = pairs[lag] + pairs[lag + 1]
            usual = (sizes[lag] + sizes[lag + 1]) / most
    if most >= max(_IN_TRAIN * len(places), _LEAST_TRAIN):
        for n in places:
            if abs(x[n] - y[n]) < _ALIKE * usual:
                y[n] = x[n]


@kernel(inline=False)
def _interpolate(y: Array, gaps: Array, b: Array) -> None:
    """Give y the values at `gaps` that minimise the error; b is the filter's autocorrelation."""
    matrix, excess = band_matrix(len(gaps), _ORDER + 1), np.empty(len(gaps))
    for i in range(len(gaps)):
        excess[i] = dot(b, y[gaps[i] - _ORDER :])
        for j in range(i, len(gaps)):
            if gaps[j] - gaps[i] > _ORDER:
                break
            matrix[i, j - i] = b[_ORDER + gaps[j] - gaps[i]]
    solve(matrix, excess)
    for i in range(len(gaps)):
        y[gaps[i]] -= excess[i]


@kernel(inline=False)
def _power_around(errors: Array, n: int) -> float:
    around = errors[n - _BEFORE : n + _AFTER + 1]
    return dot(around, around) / len(around)


@kernel(inline=False)
def _significance(x: Array, y: Array, gaps: Array, errors: Array, b: Array, least: float) -> Array:
    """Return what each refill gains, as a multiple of the error's rms around it."""
    ratios = np.zeros(len(gaps))
    for i in range(len(gaps)):
        n, energy = gaps[i], b[_ORDER]
        for j in (i - 1, i + 1):  # a gap nearby could take over part of the gain
            if 0 <= j < len(gaps) and abs(gaps[j] - n) <= _ORDER:
                energy *= 1 - (b[_ORDER + gaps[j] - n] / b[_ORDER]) ** 2
        if abs(x[n] - y[n]) > least:
            ratios[i] = abs(x[n] - y[n]) * math.sqrt(energy / (_power_around(errors, n) + 1e-200))
    return ratios


@kernel
def _gains_enough(gain: float, errors: Array, n: int, threshold: float) -> bool:
    """Return whether a refill takes away so many times the rms of the error that it leaves."""
    return gain > max(threshold**2 * (_power_around(errors, n) - gain / (_BEFORE + _AFTER + 1)), 0)


@kernel(inline=False)
def _add_suspects(
    x: Array, y: Array, gaps: Array, errors: Array, matched: Array, b: Array, threshold: float
) -> int:
    """Refill each further sample whose refill gains enough, and return how many.

    `matched` is the error after a filter that is matched to an impulse.
    """
    added, energy = 0, b[_ORDER]
    # A gap's refill has already taken over a part of the error of a wrong sample beside it.
    remaining = energy - b[_ORDER + 1] ** 2 / energy
    for gap in gaps:
        n = gap - 1 if abs(matched[gap - 1]) > abs(matched[gap + 1]) else gap + 1
        if y[n] == x[n] and _gains_enough(matched[n] ** 2 / remaining, errors, n, threshold):
            y[n] -= matched[n] / remaining
            added += 1
    for first in range(2 * _ORDER, len(y) - 2 * _ORDER, _BEFORE):
        n = first
        for k in range(first, first + _BEFORE):
            n = k if abs(matched[k]) > abs(matched[n]) else n
        if y[n] == x[n] and _gains_enough(matched[n] ** 2 / energy, errors, n, threshold):
            peak = True
            for k in range(n - _BEFORE, n + _BEFORE):
                peak &= abs(matched[k]) <= abs(matched[n])
            if peak:
                y[n] -= matched[n] / energy
                added += 1
    return added
