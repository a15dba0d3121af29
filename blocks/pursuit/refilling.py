"""Confirming suspected clicks and refilling them, both by linear prediction.

With a predictor's error filter a, the refill is the one with the least innovation e = a ∗ y
(Janssen, Veldhuis and Vries, 1986). A click shows as the whole pattern a in the innovation, so
its refill takes nearly all of that away. A glottal pulse or a drum beat is one innovation with a
natural sequel, and no refill helps it much.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store, total, zeros

_PASSES = 4  # the most rounds of fitting, refilling and revising the suspects in one window
_NOISE_FLOOR = 1e-7  # white noise at −70 dB, which keeps the predictor of a pure tone stable
_ONE_JUMP = 0.8  # a run is a step, not a click, if one jump is this share of all its movement


@kernel(inline=False)
def _dot(a: NDArray[Any], b: NDArray[Any]) -> float:
    """Return the dot product over the shorter of the two."""
    product = zeros(a)
    for n in range(0, min(len(a), len(b)), LANES):
        product += load(a, n) * load(b, n)
    return float(total(product))


@kernel(inline=False)
def _slide(x: NDArray[Any], taps: NDArray[Any], y: NDArray[Any]) -> None:
    """y[n] = Σ taps[k]·x[n + k]"""
    for n in range(0, len(y), LANES):
        product = zeros(x)
        for k in range(len(taps)):
            product += load(x, n + k) * taps[k]
        store(y, n, product)


@kernel
def _fit_predictor(tapered: NDArray[Any], a: NDArray[Any], lags: NDArray[Any]) -> None:
    """Set `a` to the prediction-error filter, by Levinson's recursion."""
    for k in range(len(a)):
        lags[k], a[k] = _dot(tapered, tapered[k:]), k == 0
    error = lags[0] * (1 + _NOISE_FLOOR) + 1e-300
    for order in range(1, len(a)):
        reflection = 0.0
        for k in range(order):
            reflection -= a[k] * lags[order - k] / error
        for k in range(order // 2 + 1):
            low, high = a[k], a[order - k]
            a[k], a[order - k] = low + reflection * high, high + reflection * low
        error *= 1 - reflection**2


@kernel
def _interpolate(
    y: NDArray[Any], gaps: NDArray[Any], b: NDArray[Any], band: NDArray[Any], z: NDArray[Any]
) -> None:
    """Give y the values at `gaps` that minimise the innovation; b is a's autocorrelation.

    Gaps more than the order apart do not interact, so Cholesky's factor is a band:
    `band[i, d]` is its entry (i, i − d).
    """
    order, first = len(b) // 2, 0
    for i in range(len(gaps)):
        while gaps[i] - gaps[first] > order:
            first += 1
        z[i] = _dot(b, y[gaps[i] - order :])
        for j in range(first, i + 1):
            entry = b[order + gaps[i] - gaps[j]]
            for k in range(first, j):
                entry -= band[i, i - k] * band[j, j - k]
            if j < i:
                band[i, i - j] = entry / band[j, 0]
                z[i] -= band[i, i - j] * z[j]
            else:
                band[i, 0] = math.sqrt(max(entry, 1e-12 * b[order]))
        z[i] /= band[i, 0]
    for i in range(len(gaps) - 1, -1, -1):
        z[i] /= band[i, 0]
        y[gaps[i]] -= z[i]
        for j in range(i - 1, -1, -1):
            if gaps[i] - gaps[j] > order:
                break
            z[j] -= band[i, i - j] * z[i]


@kernel
def _is_step(run: NDArray[Any]) -> bool:
    """Return whether a run, with its two neighbours, is one jump that stays. A click returns."""
    jump = travel = 0.0
    for n in range(1, len(run)):
        jump, travel = max(jump, abs(run[n] - run[n - 1])), travel + abs(run[n] - run[n - 1])
    return len(run) > 3 and jump > _ONE_JUMP * travel


@kernel
def _clear_suspects(
    x: NDArray[Any],
    y: NDArray[Any],
    suspect: NDArray[Any],
    b: NDArray[Any],
    e: NDArray[Any],
    threshold: float,
    least: float,
) -> int:
    """Restore each run of suspects whose refill gains too little, and return how many."""
    order, cleared, start = len(b) // 2, 0, 0
    for stop in range(2 * order, len(y) - 2 * order):
        if not suspect[stop - 1]:
            start = stop
        elif start and not suspect[stop]:
            gain = size = 0.0
            for n in range(start, stop):
                size = max(size, abs(x[n] - y[n]))
                for k in range(max(start, n - order), min(stop, n + order + 1)):
                    gain += (x[n] - y[n]) * (x[k] - y[k]) * b[order + n - k]
            around = e[start - order // 2 : stop + order]
            usual = _dot(around, around) / len(around)
            slight = size <= least or gain <= threshold**2 * usual * math.sqrt(stop - start)
            if slight or _is_step(x[start - 1 : stop + 1]):
                cleared += 1
                for n in range(start, stop):
                    y[n], suspect[n] = x[n], False
    return cleared


@kernel
def _add_suspects(
    suspect: NDArray[Any],
    e: NDArray[Any],
    matched: NDArray[Any],
    energy: float,
    order: int,
    threshold: float,
) -> int:
    """Suspect each further sample whose refill alone would gain enough, and return how many."""
    added, span = 0, order + order // 2 + 1
    around = e[2 * order - order // 2 - 1 : 3 * order]
    innovation = _dot(around, around)
    for n in range(2 * order, len(e) - 2 * order):
        innovation += e[n + order] ** 2 - e[n + order - span] ** 2
        gain = matched[n] ** 2 / energy
        if gain * span > threshold**2 * (innovation - gain) and gain > 0 and not suspect[n]:
            peak = True
            for k in range(n - order // 2, n + order // 2):
                peak &= abs(matched[k]) <= abs(matched[n])
            suspect[n] = peak
            added += peak
    return added


@kernel(inline=False)
def refill(
    signal: NDArray[Any],
    restored: NDArray[Any],
    suspects: NDArray[Any],
    taper: NDArray[Any],
    order: int,
    threshold: float,
    least: float,
) -> None:
    """Settle which `suspects` are clicks above `least`, and improve `restored` there.

    It works on windows as long as `taper`, which overlap by half. Each decides on its middle.
    """
    length = len(taper)
    a, reverse, b = np.empty(order + 1), np.empty(order + 1), np.empty(2 * order + 1)
    e, matched, scratch = np.zeros(length), np.zeros(length), np.empty(length)
    gaps, band = np.empty(length, np.int64), np.empty((length, order + 1))
    edge = length // 4 - 3 * order
    for first in range(0, len(signal) - length + 1, length // 2):
        x, y = signal[first : first + length], restored[first : first + length]
        suspect, middle = suspects[first : first + length], slice(edge, length - edge)
        for turn in range(_PASSES):
            for n in range(length):
                scratch[n] = y[n] * taper[n]
            _fit_predictor(scratch, a, b)
            for k in range(order + 1):
                reverse[k] = a[order - k]
                b[order + k] = b[order - k] = _dot(a, a[k:])
            count = 0
            for n in range(edge + order, length - edge - order):
                gaps[count] = n
                count += suspect[n]
            _interpolate(y, gaps[:count], b, band, scratch)
            _slide(y[edge:], reverse, e[edge + order : length - edge])
            _slide(e[edge : length - edge], a, matched[middle])
            changes = 0
            if turn < _PASSES - 1:
                changes = _add_suspects(
                    suspect[middle], e[middle], matched[middle], b[order], order, threshold
                )
            if not changes:
                changes = _clear_suspects(
                    x[middle], y[middle], suspect[middle], b, e[middle], threshold, least
                )
            if not changes:
                break
