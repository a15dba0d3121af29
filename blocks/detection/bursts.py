"""The test that keeps a burst of noise, too short for the local scale to follow, from detection.

A pulse explains its window, and leaves ordinary noise behind when it is subtracted. A burst does
not. So a candidate's score is divided by the loudness of what its fit leaves, in the window and a
margin to either side, and must still pass the threshold. The simulation that sets the threshold
does the same, so the test costs no sensitivity in the noise that is modelled.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import LANES, abs2, exp2, load, log2, minimum, store, total, zeros

from .background import in_units
from .scorer import Scorer
from .statistics import shifted
from .swells import is_swell

MARGIN = 12
"""Samples to either side of a window, whose own may be too few to tell a loudness."""
_ALLOWANCE = 1.05  # for the chance variation of the loudness in steady noise
_IMPULSE_ALLOWANCE = 5.0  # times the share of impulses, which make it vary more
_QUIET = 0.25  # of the noise's power; it keeps a sample near 0 from ruling a geometric mean
_LOUD = 10.0  # times the pulse's peak and the noise; a larger impulse counts as no more
_UNDER_PULSE = 3.0  # how much more a sample under the pulse weighs than one beside it
_STRONG = 0.5  # of a pulse's linear score; a strong one's correntropy score lags further behind


class Usual(NamedTuple):
    """The most loudness that ordinary noise has, in units of its scale."""

    predictor: float = 0.0
    """Its correlation at lag 1. A sample less this much of the one before is its innovation."""
    samples: float = 1.0
    innovations: float = 1.0


def with_margins(window: NDArray[Any]) -> NDArray[Any]:
    """The window between two margins of zeros. `np.pad` takes ten times as long."""
    margin = np.zeros(MARGIN, window.dtype)
    return np.concatenate([margin, window, margin])


def usual_loudness(standard: NDArray[Any], predictor: float, impulses: float) -> Usual:
    """From samples of ordinary noise, of which the share `impulses` are outliers."""
    ones = np.ones(len(standard), standard.real.dtype)
    samples, innovations = _loudness(standard, ones, predictor, np.inf)
    allowance = _ALLOWANCE + _IMPULSE_ALLOWANCE * impulses
    return Usual(predictor, allowance * samples, allowance * innovations)


def scores_beside_bursts(
    x: NDArray[Any],
    scorer: Scorer,
    found: NDArray[Any],
    scales: NDArray[Any],
    usual: NDArray[Any],
    *,
    drifts: bool = False,
) -> NDArray[Any]:
    """The scores of one template's candidates, lowered where it is louder than usual around them.

    `x` has no centre, and starts a margin before place 0. Each candidate has a scale of the noise
    in `scales`, and a row in `usual`. Where the baseline `drifts`, a swell of it scores 0; a
    linear fit is not taken in by one.
    """
    template, peak = scorer.template, scorer.peak
    sizes, excess = abs(template) / peak, np.empty(len(found))
    weights = 1 + with_margins(_UNDER_PULSE * sizes / sizes.mean())
    heights = abs(found["amplitude"]) * (peak / scales.astype(float))
    fits = found, scales, _LOUD * (1 + heights), usual, scorer.statistic.is_linear, drifts
    _measure(read_only(x), with_margins(template), weights, fits, excess)
    strength = np.maximum(found["score"], _STRONG * heights * np.sqrt(abs2(sizes).sum()))
    return np.asarray(np.minimum(found["score"], strength / excess))


@kernel(inline=False)
def _measure(
    x: NDArray[Any], template: NDArray[Any], weights: NDArray[Any], fits: Any, excess: NDArray[Any]
) -> None:
    """How many times louder than usual the residual of each fit is."""
    found, scales, limits, usual, is_linear, drifts = fits
    window, residual = np.empty_like(template), np.empty_like(template)
    pulse, frequency = template, 0.0
    for index in range(len(found)):
        fit, predictor = found[index], usual[index, 0]
        if fit["frequency"] != frequency:
            frequency = float(fit["frequency"])
            pulse = shifted(template, frequency, -MARGIN)
        for k in range(0, len(residual), LANES):
            lanes = load(x, fit["place"] + k)
            store(window, k, in_units(lanes, scales[index]))
            store(residual, k, in_units(lanes - fit["amplitude"] * load(pulse, k), scales[index]))
        samples, innovations = _loudness(residual, weights, predictor, limits[index])
        before = _loudness(window, weights, predictor, limits[index])
        if is_linear:  # its fit smears an impulse over the window, which is no burst
            samples, innovations = min(samples, before[0]), min(innovations, before[1])
        # A fit to a plateau matches the taps of one sign, and makes the window rougher than it was.
        roughening = max(innovations / before[1], 1.0)
        excess[index] = roughening * max(samples / usual[index, 1], innovations / usual[index, 2])
        if drifts and not is_linear and is_swell(window, residual):
            excess[index] = np.inf


@kernel(inline=False)
def _loudness(
    x: NDArray[Any], weights: NDArray[Any], predictor: float, limit: float
) -> tuple[float, float]:
    """The weighted geometric means of the sizes of samples, and of their innovations.

    A lone impulse hardly moves a geometric mean. The innovations show a burst of a high pitch
    that a louder, slow background would hide.
    """
    samples = innovations = mass = zeros(weights)
    for k in range(0, len(x) - 1, LANES):
        sample, weight = load(x, k + 1), load(weights, k + 1)
        innovation = minimum(abs2(sample - predictor * load(x, k)), limit**2)
        samples = samples + weight * log2(minimum(abs2(sample), limit**2) + _QUIET)
        innovations = innovations + weight * log2(innovation * (1 / (1 - predictor**2)) + _QUIET)
        mass = mass + weight
    twice = 2.0 * total(mass)
    return float(exp2(total(samples) / twice)), float(exp2(total(innovations) / twice))
