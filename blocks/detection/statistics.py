"""The matched filters' statistics, on `LANES` windows at a time.

Window n is `x[n + places]`, so the same code slides along a signal and scores a table of
simulated windows. Its noise has the scale `scale[n // cell]`. The template's peak is 1, and a
`kernel_size` of 0 is automatic.
"""

import cmath
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    abs2,
    conj,
    exp2,
    from_parts,
    is_complex,
    largest,
    load,
    log2,
    maximum,
    sqrt,
    store,
    where,
    zeros,
)

from ..maths.kernels import LOG2_E
from ..maths.robust import KERNEL_SCALES
from ..maths.sliding_sums import sliding_sums
from .background import in_units, standardise

MISMATCH = 0.3
"""How far a real pulse may differ from the template, as a share of its peak."""
_LEAST_NOISE = 1e-6  # in kernel sizes; it keeps the scores of noise-free pulses finite
_REWEIGHTINGS = 2
_MEDIAN_OCTAVES = 0.06  # the reweighted steps need no better start than this


@kernel(inline=False)
def fitted_correntropy(
    x: NDArray[Any],
    template: NDArray[Any],
    places: NDArray[Any],
    kernel_size: float,
    scale: NDArray[Any],
    cell: int,
    score: NDArray[Any],
    amplitude: NDArray[Any],
    has_start: bool = False,
) -> None:
    """How much better the best multiple c·t explains a window r than nothing does.

    score² = η · (β/β₀)² · Σ[w(r − c·t) − w(r)], with w(e) = exp(−|e/β|²), β₀ = √2 · kernel size
    and β² = β₀² + (0.3·|c|)². With `has_start`, the fit starts from what `amplitude` holds.
    """
    standard = np.empty(cell + places[-1], x.dtype)
    # Dividing by the template turns each sample into a vote for c; the second row gives Im c.
    voters, weights = np.empty((2, len(template)), x.dtype), np.empty(len(template), score.dtype)
    for k in range(0 if has_start else len(template)):
        voters[0, k], weights[k] = 1 / template[k], abs(template[k])
        voters[1, k] = from_parts(x, voters[0, k].imag, -voters[0, k].real)
    for first in range(0, len(score), cell):
        noise, count = float(scale[first // cell]), min(cell, len(score) - first)
        beta = (kernel_size or KERNEL_SCALES * noise) * 2**0.5
        efficiency = gaussian_efficiency(noise / beta, is_complex(x))
        r = standard[: count + places[-1]]
        standardise(x[first:], beta, r)
        for n in range(0, count, LANES):
            if has_start:
                c = load(amplitude, first + n) / beta
            else:
                real = _weighted_median(r, n, places, voters[0], weights)
                imag = _weighted_median(r, n, places, voters[1], weights) if is_complex(x) else real
                c = from_parts(x, real, imag)
            for _ in range(_REWEIGHTINGS):
                c += _reweighted_step(r, n, places, template, c)
            widening, gain = _widening(c), zeros(score)
            decay = -LOG2_E / widening
            for k in range(len(template)):
                sample = load(r, n + places[k])
                gain += exp2(decay * abs2(sample - c * template[k])) - exp2(decay * abs2(sample))
            store(score, first + n, sqrt(maximum(gain, 0.0) * widening) * efficiency**0.5)
            store(amplitude, first + n, c * beta)


@kernel
def gaussian_efficiency(scale: float, of_complex: bool) -> float:
    """The η that makes a score a standard normal's size in Gaussian noise of `scale`·β₀.

    It is E[w·(1 − 2v)] / E[v·w²] with v = |noise/β₀|², and has 1 − v for complex noise.
    """
    power = min(max(scale, _LEAST_NOISE), 1 / _LEAST_NOISE) ** 2
    if of_complex:
        return ((1 + 2 * power) / (1 + power)) ** 2 / power
    return float(((1 + 4 * power) / (1 + 2 * power)) ** 1.5 / power)


@kernel
def _widening(c: Any) -> Any:
    return 1.0 + MISMATCH**2 * abs2(c)


@kernel
def _reweighted_step(
    r: NDArray[Any], n: int, places: NDArray[Any], template: NDArray[Any], c: Any
) -> Any:
    decay = -LOG2_E / _widening(c)
    pull, mass = zeros(c), zeros(decay) + 1e-30
    for k in range(len(template)):
        error = load(r, n + places[k]) - c * template[k]
        weight = exp2(decay * abs2(error))
        pull += weight * error * conj(template[k])
        mass += weight * abs2(template[k])
    return pull / mass


@kernel
def _weighted_median(
    r: NDArray[Any], n: int, places: NDArray[Any], voters: NDArray[Any], weights: NDArray[Any]
) -> Any:
    """The median of the votes Re(r·voters) with weights |t|, by bisection on a log-like scale.

    Unlike sorting, that is the same work in every lane. A tie goes to the smaller size.
    """
    moment, half = zeros(load(r, n).real), 0.0
    for k in range(len(weights)):
        moment += abs((load(r, n + places[k]) * voters[k]).real) * weights[k]
        half += weights[k] / 2
    step = log2(1.0 + moment / half)  # no median lies further out, by Markov's inequality
    level, reach = zeros(step), largest(step)
    while reach > _MEDIAN_OCTAVES:
        trial, above = _from_level(level), zeros(step)
        for k in range(len(weights)):
            above += where(
                (load(r, n + places[k]) * voters[k]).real > trial, weights[k], zeros(step)
            )
        step, reach = step * 0.5, reach * 0.5
        level += where(above > half * where(level < 0.0, 0.9999, zeros(step) + 1.0001), step, -step)
    return _from_level(level)


@kernel
def _from_level(level: Any) -> Any:
    size = exp2(abs(level)) - 1.0
    return where(level < 0.0, -size, size)


@kernel(inline=False)
def plain_correntropy(
    x: NDArray[Any],
    template: NDArray[Any],
    places: NDArray[Any],
    kernel_size: float,
    scale: NDArray[Any],
    cell: int,
    score: NDArray[Any],
    amplitude: NDArray[Any],
) -> None:
    """The mean of exp(−|r − t|² / 2σ²). Here t has its own size, and the amplitude is 1."""
    scaled, t = np.empty(cell + places[-1], x.dtype), np.empty(len(template), x.dtype)
    for first in range(0, len(score), cell):
        count = min(cell, len(score) - first)
        unit = (kernel_size or KERNEL_SCALES * scale[first // cell]) / (LOG2_E / 2) ** 0.5
        r = scaled[: count + places[-1]]
        # Subtracting before scaling keeps the precision of a template that has a large offset.
        for n in range(0, len(r), LANES):
            store(r, n, in_units(load(x, first + n) - template[0], unit))
        for n in range(0, len(t), LANES):
            store(t, n, in_units(load(template, n) - template[0], unit))
        for n in range(0, count, LANES):
            similarity = zeros(score)
            for k in range(len(t)):
                similarity += exp2(-abs2(load(r, n + places[k]) - t[k]))
            store(score, first + n, similarity / len(t))
            store(amplitude, first + n, zeros(amplitude) + 1.0)


@kernel(inline=False)
def correlation(
    x: NDArray[Any],
    template: NDArray[Any],
    places: NDArray[Any],
    kernel_size: float,
    scale: NDArray[Any],
    cell: int,
    score: NDArray[Any],
    amplitude: NDArray[Any],
) -> None:
    """|Σ r·t*| / (scale · ‖t‖), and the least-squares amplitude."""
    taps, size, energy = np.empty_like(template), 0.0, 0.0
    for k in range(len(template)):
        size, energy = size + abs(template[k]), energy + abs2(template[k])
    for k in range(len(template)):
        taps[k] = conj(template[k]) / size  # so that no sum is larger than its largest sample
    sliding_sums(x, taps, places, amplitude)
    to_scores(amplitude, size / energy**0.5, scale, cell, energy**0.5, score, amplitude)


@kernel(inline=False)
def to_scores(
    products: NDArray[Any],
    unit: float,
    scale: NDArray[Any],
    cell: int,
    norm: float,
    score: NDArray[Any],
    amplitude: NDArray[Any],
) -> None:
    """Turn correlations into scores and amplitudes.

    Times `unit`, the `products` are those with a template whose energy is 1. Its own is `norm`².
    """
    for first in range(0, len(score), cell):
        noise = max(scale[first // cell] / unit, np.finfo(scale.dtype).tiny)
        for n in range(first, min(first + cell, len(score)), LANES):
            product = in_units(load(products, n), noise)
            store(score, n, abs(product))
            store(amplitude, n, product * (noise * unit / norm))


@kernel(inline=False)
def shifted(template: NDArray[Any], frequency: float, first: int) -> NDArray[Any]:
    """A complex template moved by a frequency in cycles per sample. It starts at time `first`."""
    moved, turn = template.copy(), cmath.rect(1.0, math.tau * frequency)
    phasor = cmath.rect(1.0, math.tau * frequency * first)
    for k in range(len(moved)):
        value = moved[k] * phasor
        moved[k], phasor = from_parts(moved, value.real, value.imag), phasor * turn
    return moved
