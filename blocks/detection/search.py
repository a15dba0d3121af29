"""Long templates and unknown frequencies: correlate by FFT, and fit only where that finds a pulse.

For the correntropy filter the samples first pass a limiter. That correlation is the screen: a weak
pulse scores on it nearly as it does in the fit, and an impulse is too small to hide one.
"""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import in_parallel, kernel
from corrflow.runtime.simd import (
    LANES,
    abs2,
    conj,
    lane_numbers,
    load,
    sqrt,
    store,
    total,
    where,
    zeros,
)

from ..maths.overlap_save import workspace
from .background import Background, in_units
from .bank import Bank
from .scorer import Scorer, Scores
from .spectral import Plan, correlate, correlate_at_best_frequency, size_for
from .statistics import fitted_correntropy, shifted, to_scores

_LIMIT = 1.5  # in standard deviations; it costs 2% of the SNR in Gaussian noise
_LIMITED_RMS = {"f": 0.882, "c": 0.946}  # of real and of complex Gaussian noise
_SCREENED = 0.8  # of the threshold: the limiter and a frequency between two bins lose that much
_SATURATED = 0.6  # of the most that the screen can score: a strong pulse reaches that
_WEAK = 0.4  # of the noise; the fit of a pulse whose peak is lower can start from the screen
_WEAK_FIT = functools.partial(fitted_correntropy, has_start=True)
_NEWTON_STEPS = 2


class _Row(NamedTuple):
    """One template's results in some windows."""

    score: NDArray[Any]
    amplitude: NDArray[Any]
    frequency: NDArray[Any]


class Search:
    def __init__(self, bank: Bank):
        self.bank, self.is_screen = bank, not bank.statistic.is_linear
        self.limited_rms = _LIMITED_RMS[bank.units.dtype.kind] if self.is_screen else 1.0
        self.plan = functools.cache(functools.partial(Plan.of, bank))

    def __call__(
        self, background: Background, thresholds: NDArray[Any], scores: Scores
    ) -> NDArray[Any]:
        """Fill in `scores`, and return each window's best frequency, in cycles per sample."""
        bank, frequencies = self.bank, np.zeros_like(scores.score)
        count, windows = len(bank.templates), min(background.frame, background.count)
        self.plan(size_for(bank.span, windows))  # once, and not in each thread

        def work(first: int, stop: int) -> None:
            """A tile is one template in one frame."""
            for index, tiles in itertools.groupby(range(first, stop), lambda tile: tile // count):
                rows, own = [tile % count for tile in tiles], background.windows_of(index)
                results = {
                    row: _Row(*(v[row, own] for v in (*scores, frequencies))) for row in rows
                }
                self._search_frame(background, index, thresholds[index], results)

        in_parallel(work, background.frames * count, 2.0 * windows * len(bank.offsets))
        return frequencies

    def _search_frame(
        self, background: Background, index: int, thresholds: NDArray[Any], results: dict[int, _Row]
    ) -> None:
        bank, windows, cell = self.bank, background.windows_of(index), background.cell
        x = bank.statistic.samples(background)[windows.start : windows.stop + bank.span - 1]
        scale = background.scale[background.cells_of(index)]
        unit, limited = float(scale.max()), np.empty_like(x)
        limits = background.cell_scale[windows.start // cell :][: -(-len(x) // cell)]
        limits = np.maximum(limits, float(background.floor[index])) / unit
        _limit(x, unit, limits * (_LIMIT if self.is_screen else np.inf), cell, limited)

        products, frequencies = self._correlate(limited, thresholds, min(results), len(results))
        for (row, result), product, frequency in zip(
            results.items(), products, frequencies, strict=True
        ):
            to_scores(product, unit / self.limited_rms, scale, cell, bank.norms[row], *result[:2])
            result.frequency[:] = frequency
            for first in self._promising(row, thresholds[row], result):
                group = _Row(*(values[first : first + LANES] for values in result))
                self._fit(row, x[first:], limited[first:], scale[first // cell :], group)

    def _correlate(
        self, x: NDArray[Any], thresholds: NDArray[Any], first_row: int, count: int
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each window's product and frequency, where it comes nearest its threshold."""
        shape, rows = (count, len(x) - self.bank.span + 1), (first_row, first_row + count)
        plan = self.plan(size_for(self.bank.span, shape[1]))
        planes = workspace(plan.size, plan.roots.dtype)
        products, frequencies = np.empty(shape, x.dtype), np.zeros(shape, planes.dtype)
        if len(plan.frequencies) == 1:
            correlate(x, plan, planes, rows, products)
        else:
            weights = ((thresholds.min(axis=1, keepdims=True) + 1e-9) / (thresholds + 1e-9)) ** 2
            correlate_at_best_frequency(x, plan, planes, rows, weights, products, frequencies)
        return products, frequencies

    def _promising(self, row: int, thresholds: NDArray[Any], result: _Row) -> list[int]:
        """The starts of the groups of `LANES` windows in which one passes the screen."""
        levels = _SCREENED * thresholds
        if self.is_screen:
            most = _LIMIT / self.limited_rms * self.bank.sums[row]
            levels = np.minimum(levels, _SATURATED * most)
        above = np.flatnonzero(result.score > float(levels.min()))
        if len(above):
            above = above[result.score[above] > levels[self.bank.bin_of(result.frequency[above])]]
        return sorted({place - place % LANES for place in above.tolist()})

    def _fit(
        self, row: int, x: NDArray[Any], limited: NDArray[Any], scale: NDArray[Any], group: _Row
    ) -> None:
        """Score a group of windows exactly, at the frequency of its best one."""
        bank, statistic, best = self.bank, self.bank.statistic, int(group.score.argmax())
        template = bank.templates[row]
        if bank.max_offset:
            found = _refined(limited[best:], bank.units[row], float(group.frequency[best]))
            group.frequency[:] = found = min(max(found, -bank.max_offset), bank.max_offset)
            template = shifted(template, found, 0)
        peak = abs(template[bank.peak_places[row]])
        if self.is_screen and abs(group.amplitude[best]) * peak < _WEAK * scale[0]:
            statistic = statistic._replace(function=_WEAK_FIT)
            group.amplitude[:] *= peak  # the statistic's template has a peak of 1
        Scorer(statistic, template).fill(x, scale, LANES, group.score, group.amplitude)


@kernel(inline=False)
def _refined(x: NDArray[Any], unit: NDArray[Any], frequency: float) -> float:
    """Climb from a searched frequency to the top of the correlation, by Newton's method."""
    half_bin = 1 / (4 * len(unit))
    for _ in range(_NEWTON_STEPS):
        pulse = shifted(unit, frequency, 0)
        plain = by_time = by_square = zeros(x)
        for k in range(0, len(pulse), LANES):
            term, time = load(x, k) * conj(load(pulse, k)), lane_numbers(x) + k
            plain, by_time, by_square = (
                plain + term,
                by_time + term * time,
                by_square + term * time * time,
            )
        if total(plain) != 0:
            # The first and second derivatives of the correlation's logarithm, by angular frequency.
            mean = np.complex128(total(by_time)) / total(plain)
            curvature = (total(by_square) / total(plain) - mean * mean).real
            if curvature > 0:
                frequency += min(max(mean.imag / curvature / math.tau, -half_bin), half_bin)
    return frequency


@kernel(inline=False)
def _limit(
    x: NDArray[Any], unit: float, limits: NDArray[Any], cell: int, limited: NDArray[Any]
) -> None:
    """Divide by `unit`, and limit each cell's sizes."""
    for index in range(len(limits)):
        for n in range(index * cell, min((index + 1) * cell, len(x)), LANES):
            lanes = in_units(load(x, n), unit)
            size = sqrt(abs2(lanes))
            store(limited, n, lanes * where(size > limits[index], limits[index] / size, 1.0))
