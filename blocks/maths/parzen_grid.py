"""Parzen densities of scalar samples, in linear time and to rounding error.

A Gaussian window is smooth enough that sums over a grid of half its width are exact integrals. The
grid covers only the stretches near samples, so heavy tails cost no more than a few cells each.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, lane_numbers, load, store, total, zeros

from .kernels import gaussian

_REACH = 8  # of one window, in its widths


class Grid:
    """Points that cover some sorted samples, `size / fineness` apart."""

    def __init__(self, ranked: NDArray[Any], size: float, fineness: int = 2):
        self.fineness = fineness
        self.step = size / fineness
        cells = _REACH * fineness
        breaks = np.flatnonzero(np.diff(ranked) > 2 * (cells + 1) * self.step)
        self.bases = ranked[np.append(0, breaks + 1)]
        """The first sample of each stretch."""
        spans = (ranked[np.append(breaks, -1)] - self.bases) / self.step
        self.counts = spans.astype(np.int64) + 2 * cells + 1
        self.firsts = np.cumsum(self.counts) - self.counts

    def points(self) -> Any:
        cells = np.arange(self.counts.sum()) - np.repeat(self.firsts, self.counts)
        return np.repeat(self.bases, self.counts) + (cells + 1 - _REACH * self.fineness) * self.step

    def masses(self, ranked: NDArray[Any], weights: NDArray[Any] | None) -> NDArray[Any]:
        """The density at each point, times the step: with weights that sum to 1, so do these."""
        masses = np.zeros(self.counts.sum())
        given = np.ones(1) / len(ranked) if weights is None else weights
        _spread(ranked, given, self.bases, self.firsts, self.step, self.fineness, masses)
        return masses / (self.fineness * math.sqrt(math.tau))

    def smoothed(
        self, masses: NDArray[Any], ranked: NDArray[Any], slope: bool = False
    ) -> NDArray[Any]:
        """Σ masses · exp(−u²/2) at each sample, with u in widths; or its slope in u."""
        values = np.empty(len(ranked))
        _gather(ranked, masses, self.bases, self.firsts, self.step, self.fineness, slope, values)
        return values


@kernel
def _locate(
    sample: float, stretch: int, bases: NDArray[Any], firsts: NDArray[Any], step: float
) -> tuple[int, int, float]:
    """The sample's stretch, the first cell that it reaches, and its place in its own cell."""
    while stretch + 1 < len(bases) and sample >= bases[stretch + 1]:
        stretch += 1
    place = (sample - bases[stretch]) / step
    return stretch, firsts[stretch] + int(place), place - int(place)


@kernel(inline=False)
def _spread(
    ranked: NDArray[Any],
    weights: NDArray[Any],
    bases: NDArray[Any],
    firsts: NDArray[Any],
    step: float,
    fineness: int,
    masses: NDArray[Any],
) -> None:
    for part in range(0, 2 * _REACH * fineness, LANES):
        offsets = lane_numbers(masses) + (part + 1 - _REACH * fineness)
        sums, stretch, current = zeros(masses), 0, 0
        for n in range(len(ranked)):
            stretch, cell, fraction = _locate(ranked[n], stretch, bases, firsts, step)
            if cell != current:
                store(masses, current + part, load(masses, current + part) + sums)
                sums, current = zeros(masses), cell
            sums += gaussian(offsets - fraction, fineness) * weights[min(n, len(weights) - 1)]
        store(masses, current + part, load(masses, current + part) + sums)


@kernel(inline=False)
def _gather(
    ranked: NDArray[Any],
    masses: NDArray[Any],
    bases: NDArray[Any],
    firsts: NDArray[Any],
    step: float,
    fineness: int,
    slope: bool,
    values: NDArray[Any],
) -> None:
    stretch = 0
    for n in range(len(ranked)):
        stretch, cell, fraction = _locate(ranked[n], stretch, bases, firsts, step)
        sums = zeros(masses)
        for part in range(0, 2 * _REACH * fineness, LANES):
            offsets = lane_numbers(masses) + (part + 1 - _REACH * fineness - fraction)
            terms = gaussian(offsets, fineness) * load(masses, cell + part)
            sums += terms * offsets / fineness if slope else terms
        values[n] = total(sums)


@kernel(inline=False)
def log_sums_far_out(
    points: NDArray[Any],
    ranked: NDArray[Any],
    weights: NDArray[Any],
    size: float,
    logs: NDArray[Any],
) -> None:
    """log Σ weights · k(point − sample), for sorted points whose sums are too small for a grid."""
    above = 0
    for n in range(len(points)):
        point = points[n]
        while above < len(ranked) - 1 and ranked[above] < point:
            above += 1
        nearest = (
            min(abs(ranked[above] - point), abs(ranked[max(above - 1, 0)] - point)) / size
        ) ** 2
        terms = 0.0
        for index, direction in ((above, 1), (above - 1, -1)):
            while 0 <= index < len(ranked):
                excess = ((ranked[index] - point) / size) ** 2 - nearest
                if excess > 50:
                    break
                terms += weights[index] * math.exp(-excess / 2)
                index += direction
        logs[n] = math.log(terms) - nearest / 2
