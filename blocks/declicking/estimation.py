"""Estimating a click's waveform, so that it can be subtracted.

The recording is x = s + c. The music s is autoregressive, and a click is coloured noise whose
variance changes from sample to sample: c[n] = ρ·c[n − 1] + u[n], with var u[n] = v[n]. The most
probable click then minimises

    Σ (a ∗ (x − c))² / σ²  +  Σ u[n]² / v[n].

Where v is large, that is interpolation from the samples around. Where it is small, as in a click's
tail, it keeps what the samples still say of the music. v starts as a decaying envelope, and is then
taken from the estimate before, so it comes to fit the shape of each click.

A stereo pair is modelled along its principal axes, which are mid and side for most music. A click
in one channel shows on both axes, so the other channel tells what the music was.
"""

import math

import numpy as np

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, load, store

from .prediction import Array, band_matrix, correlate, dot, error_scale, fit_predictor, solve

_RHO = 0.8  # the spectrum of a record's clicks falls from about 1.5 kHz on
_SMOOTHING = np.exp(-0.5 * (np.arange(-6, 7) / 2) ** 2) / math.sqrt(8 * math.pi)
"""A Gaussian of σ = 2 samples, over which v is averaged. 1 and 4 both lose about 1 dB."""
_ALIKE = 0.25  # two channels have the same click if their variances agree this well
_FLANK = 96  # samples to either side of a click, over which σ is measured
# These three keep the equations well conditioned.
_LEAST_ERROR = 1e-5  # σ as a share of the click's size, in digital silence
_LEAST_SIDE = 1e-2  # σ on the minor axis as a share of that on the major, in a mono record
_LEAST_VARIANCE = 1e-8  # as a share of the largest in a burst


@kernel(inline=False)
def estimate(x: Array, y: Array, variance: Array, bursts: Array, order: int, taper: Array) -> None:
    """Improve the estimate y of the music, and the clicks' variance, in each burst.

    The arrays have a channel in each row, and `bursts` a start and a stop. Samples whose variance
    is 0 stay as they are.
    """
    channels, half = len(y), len(taper) // 2
    axes, filters = np.empty((channels, channels)), np.empty((channels, 2, order + 1))
    centre = -len(taper)
    for index in range(len(bursts)):
        start, stop = bursts[index, 0], bursts[index, 1]
        if stop > centre + half // 2:  # one model serves the middle half of its window
            last = index
            while last + 1 < len(bursts) and bursts[last + 1, 1] <= start + half:
                last += 1
            centre = (start + bursts[last, 1]) // 2
            _fit_music(y, centre - half, taper, axes, filters)
        _estimate_burst(x, y, variance, start, stop, axes, filters)


@kernel(inline=False)
def _estimate_burst(
    x: Array, y: Array, variance: Array, start: int, stop: int, axes: Array, filters: Array
) -> None:
    channels, length = len(y), stop - start
    prior, most = np.empty((channels, length)), 0.0
    shared = channels == 2 and _share_variance(variance[0, start:stop], variance[1, start:stop])
    for c in range(channels):
        for n in range(start, stop):
            prior[c, n - start] = variance[c, n]
            if variance[c, n] > 0:  # the equations are for the whole click, so it is put back
                y[c, n], most = x[c, n], max(most, variance[c, n])
    least = _LEAST_ERROR * math.sqrt(min(most, 1.0))
    lags, pull = _music_terms(y, start, stop, axes, filters, least)
    if shared:
        click = _along_each_axis(lags, pull, axes, prior, _LEAST_VARIANCE * most)
    else:
        click = _most_probable(lags, pull, axes, prior, _LEAST_VARIANCE * most)
    for c in range(channels):
        _follow(click[c], variance[c, start:stop])
        for n in range(length):
            y[c, start + n] -= click[c, n]


@kernel(inline=False)
def _share_variance(left: Array, right: Array) -> bool:
    """Return whether two channels have the same click. If so, let both cover the same samples."""
    same = dot(left, right) > _ALIKE * max(dot(left, left), dot(right, right))
    for n in range(len(left) if same else 0):
        left[n] = right[n] = (left[n] + right[n]) / 2
    return same


@kernel(inline=False)
def _along_each_axis(lags: Array, pull: Array, axes: Array, prior: Array, least: float) -> Array:
    """Return the click of a pair whose channels have one variance, which is the sum of theirs.

    The axes are then independent, and two small systems take a quarter of the time of a large one.
    """
    length = prior.shape[1]
    click, both, unit = np.zeros((2, length)), np.empty((1, length)), np.ones((1, 1))
    for n in range(length):
        both[0, n] = prior[0, n] + prior[1, n]
    for axis in range(2):
        along = _most_probable(lags[axis : axis + 1], pull[axis : axis + 1], unit, both, least)
        for c in range(2):
            for n in range(length):
                click[c, n] += axes[axis, c] * along[0, n]
    return click


@kernel(inline=False)
def _fit_music(y: Array, first: int, taper: Array, axes: Array, filters: Array) -> None:
    """Set the directions in which the channels are uncorrelated, and a predictor along each."""
    stop, axes[0, 0] = first + len(taper), 1.0
    if len(y) == 2:
        left, right = y[0, first:stop], y[1, first:stop]
        angle = math.atan2(2 * dot(left, right), dot(left, left) - dot(right, right)) / 2
        axes[0, 0], axes[0, 1] = math.cos(angle), math.sin(angle)
        axes[1, 0], axes[1, 1] = -math.sin(angle), math.cos(angle)
    for axis in range(len(y)):
        along = _project(y, axes[axis], first, stop)
        fit_predictor(along, taper, filters[axis, 0], filters[axis, 1])


@kernel(inline=False)
def _project(y: Array, axis: Array, first: int, stop: int) -> Array:
    along = np.zeros(stop - first)
    for channel in range(len(y)):
        samples, weight = y[channel, first:stop], axis[channel]
        for n in range(len(along)):
            along[n] += weight * samples[n]
    return along


@kernel(inline=False)
def _music_terms(
    y: Array, start: int, stop: int, axes: Array, filters: Array, least: float
) -> tuple[Array, Array]:
    """Return the music's part of the normal equations for the clicks from `start` to `stop`.

    For each axis, that is the first row of a Toeplitz matrix and the right-hand side.
    """
    order, length = filters.shape[2] - 1, stop - start
    lags, pull = np.empty((len(y), min(length, order + 1))), np.empty((len(y), length))
    errors, backward = np.empty(_FLANK + length + order), np.empty(_FLANK)
    weighted = np.empty(order + 1)
    for axis in range(len(y)):
        a, reverse = filters[axis, 0], filters[axis, 1]
        along = _project(y, axes[axis], start - _FLANK - order, stop + _FLANK + order)
        correlate(along, reverse, errors)
        # The forward error before the click and the backward error after it are both free of it.
        correlate(along[order + _FLANK + length :], a, backward)
        scale = max(error_scale(errors[:_FLANK]), error_scale(backward), least)
        least = max(least, _LEAST_SIDE * scale)
        for k in range(order + 1):
            weighted[k] = a[k] / scale**2
        correlate(errors[_FLANK:], weighted, pull[axis])
        correlate(a, weighted, lags[axis])
    return lags, pull


@kernel(inline=False)
def _most_probable(lags: Array, pull: Array, axes: Array, prior: Array, least: float) -> Array:
    """Return the click in each channel. It is 0 wherever its variance, `prior`, is."""
    (channels, length), reach = prior.shape, lags.shape[1]
    channel, place, count = np.empty(prior.size, np.int64), np.empty(prior.size, np.int64), 0
    for n in range(length):  # in time order, the matrix is a band
        for c in range(channels):
            channel[count], place[count] = c, n
            count += prior[c, n] > 0
    # Most clicks are one run of samples in one channel, whose matrix is Toeplitz.
    is_one_run = True
    for i in range(1, count):
        is_one_run &= channel[i] == channel[0] and place[i] == place[0] + i
    coupling = np.zeros((channels, channels, reach))
    matrix, values = band_matrix(count, channels * reach), np.zeros(count)
    for axis in range(channels):
        for c in range(channels):
            for d in range(channels):
                for n in range(reach):
                    coupling[c, d, n] += axes[axis, c] * axes[axis, d] * lags[axis, n]
        for i in range(count):
            values[i] += axes[axis, channel[i]] * pull[axis, place[i]]
    for i in range(count):
        c, n = channel[i], place[i]
        if is_one_run:
            for d in range(0, min(count - i, reach), LANES):
                store(matrix[i], d, load(coupling[c, c, : count - i], d))
        else:
            for j in range(i, count):
                if place[j] - n >= reach:
                    break
                matrix[i, j - i] = coupling[c, channel[j], place[j] - n]
        precision = 1 / max(prior[c, n], least)
        matrix[i, 0] += precision
        for j in range(max(i - channels, 0), i):
            if channel[j] == c and place[j] == n - 1:
                matrix[j, 0] += _RHO**2 * precision
                matrix[j, i - j] -= _RHO * precision
    solve(matrix, values)
    click = np.zeros((channels, length))
    for i in range(count):
        click[channel[i], place[i]] = values[i]
    return click


@kernel(inline=False)
def _follow(click: Array, variance: Array) -> None:
    """Set the variance to the smoothed power of the click's excitation u."""
    half = len(_SMOOTHING) // 2
    power, smooth = np.zeros(len(click) + half), np.empty(len(click))
    for n in range(len(click)):
        power[half + n] = (click[n] - (_RHO * click[n - 1] if n else 0.0)) ** 2
    correlate(power, _SMOOTHING.copy(), smooth)
    for n in range(len(click)):
        if variance[n] > 0:
            variance[n] = smooth[n] + 1e-140
