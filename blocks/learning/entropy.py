"""The entropy of a binned Parzen density and its derivatives, for fits that need them often.

Samples are shared among three cells by a quadratic spline, so the cost is smooth. It takes a few
nanoseconds a sample, and is right to about 1e-4.
"""

import math

import numpy as np

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, load, log2, maximum, sqrt, store, total, zeros

from ..common.training import Values

CELLS = 2
"""In one width of the Parzen window."""
_SIDE = 4 * CELLS
_REACH = 4096
"""Cells from 0, beyond which a sample is alone, and feels no force."""
# The spline has a quarter of a cell's square of the window's variance already.
_WINDOW = np.exp(-(np.arange(-_SIDE, _SIDE + 1) ** 2) / (2 * CELLS**2 - 0.5))
_WINDOW /= _WINDOW.sum()
_PEAKEDNESS = 2.0
"""a in `sparse_entropy`. Near 1 the density is Laplace's, and a large one makes it Gaussian."""
_SCALE_STEPS = 8


@kernel(inline=False)
def entropy(samples: Values, shannon: bool, slopes: Values, bends: Values) -> float:
    """Shannon's or Rényi's quadratic entropy, in nats, of float32 samples measured in cells.

    `slopes` get its derivative by each sample, and `bends` the second, for a fixed density. They
    may be empty.
    """
    radius = np.int32(0)
    for n in range(len(samples)):
        radius = max(radius, np.int32(abs(samples[n])) if abs(samples[n]) < _REACH else np.int32(0))
    middle = radius + 2 * _SIDE + 3
    masses, share = np.zeros(2 * middle + 1), 1 / len(samples)
    for sample in samples:
        if abs(sample) < _REACH:
            place = sample + (middle - 0.5)
            cell = np.uint32(np.int32(place))  # unsigned, so no test for a negative index
            part = place - cell
            masses[cell] += 0.5 * (1 - part) ** 2
            masses[cell + np.uint32(1)] += 0.5 + part * (1 - part)
            masses[cell + np.uint32(2)] += 0.5 * part**2

    costs, sums = np.zeros(len(masses)), zeros(masses)
    for first in range(0, len(masses) - 2 * _SIDE, LANES):
        density = _smoothed(masses, first) * share
        cost = log2(maximum(density, 1e-30)) * math.log(2) if shannon else density
        store(costs, first + _SIDE, cost)
        sums += density * cost
    mean = total(sums) + 1e-300
    gain = -share if shannon else -2 * share / mean
    for first in range(0, len(masses) - 2 * _SIDE, LANES):
        store(masses, first + _SIDE, _smoothed(costs, first) * gain)

    for n, sample in enumerate(samples[: len(slopes)]):
        slopes[n] = bends[n] = 0
        if abs(sample) < _REACH:
            place = sample + (middle - 0.5)
            cell = np.uint32(np.int32(place))
            rise = masses[cell + np.uint32(1)] - masses[cell]
            bend = masses[cell + np.uint32(2)] - masses[cell + np.uint32(1)] - rise
            slopes[n], bends[n] = rise + (place - cell) * bend, bend
    return float(-mean if shannon else -math.log(mean))


@kernel
def _smoothed(cells: Values, first: int) -> Values:
    sums: Values = zeros(cells)
    for tap in range(len(_WINDOW)):
        sums += load(cells, first + tap) * _WINDOW[tap]
    return sums


@kernel(inline=False)
def sparse_entropy(samples: Values, scale: float, slopes: Values, bends: Values) -> float:
    """As `entropy`, but under the hyperbolic density exp(−a·√(1 + (y/scale)²)), less a constant.

    A density that is fitted to a sparse source has such heavy tails that another source's spikes
    cost little in it. This one is convex, and keeps them out.
    """
    gain, summed = _PEAKEDNESS / len(samples), 0.0
    for n in range(0, len(samples), LANES):
        scaled = load(samples, n) * (1 / scale)
        square = scaled * scaled
        root = sqrt(1 + square)
        store(slopes, n, scaled / root * (gain / scale))
        store(bends, n, (gain / scale**2) / (root * (1 + square)))
        summed += total(square / (root + 1))  # root − 1, without its rounding error
    return gain * summed


@kernel(inline=False)
def sparse_scale(samples: Values) -> float:
    """Return the most likely scale of that density, by steps from the mean magnitude."""
    scale = 0.0
    for n in range(0, len(samples), LANES):
        scale += total(abs(load(samples, n))) / len(samples)
    for _ in range(_SCALE_STEPS):
        summed = 0.0
        for n in range(0, len(samples), LANES):
            square = abs2(load(samples, n) * (1 / scale))
            summed += total(square / sqrt(1 + square))
        scale *= (_PEAKEDNESS * summed / len(samples)) ** (
            2 / 3
        )  # the sum goes as about scale^−1.5
    return scale
