"""Starting afresh on a stretch of a signal: its level, where known symbols lie in it, and taps.

Samples come from `centre_and_blank`. Known symbols come as a `pattern`: less their mean, and with
`hop` − 1 zeros after each. Taps are laid out as `fir_windows.py` describes.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, conj, load, times, total, zeros

from ...maths.fir_windows import move, parts, respond
from ..stages.constant_modulus import limited_error

_STRONGER = 1.23  # a later match must have this times the power, as a preamble may repeat itself
_OUTLYING = 3.6  # times the mean distance from the centre: 2.9σ of real noise, 3.2σ of complex
_MOST_PASSES = 8  # each sets aside the largest outliers, which hid the next ones


@kernel(inline=False)
def centre_and_blank(x: NDArray[Any], clean: NDArray[Any]) -> tuple[Any, float]:
    """Fill the start of `clean` with the centred samples, and with zeros for the outliers.

    Returns the centre and the power of the others. Up to a quarter of the samples may be outliers.
    """
    centre, limit, kept, power = times(x[0], 0.0) * 1.0, math.inf, 0, 0.0
    for _ in range(_MOST_PASSES):
        sums, before, kept = centre * 0.0, kept, 0
        for n in range(len(x)):
            is_kept = abs2(x[n] - centre) <= limit
            sums, kept = sums + (x[n] if is_kept else 0), kept + is_kept
        mean, distance, power = sums * (1 / kept), 0.0, 0.0
        for n in range(len(x)):
            clean[n] = x[n] - mean if abs2(x[n] - centre) <= limit else 0
            distance += math.sqrt(abs2(clean[n] * 1.0))
            power += abs2(clean[n] * 1.0) / kept
        centre, limit = mean, (_OUTLYING * distance / kept) ** 2
        if kept == before or not 0 < limit < math.inf:
            break
    return centre, power


@kernel(inline=False, reorder=True)
def _energy(x: NDArray[Any]) -> float:
    """Return Σ|x|², in double precision."""
    energy = 0.0
    for n in range(len(x)):
        energy += abs2(x[n] * 1.0)
    return energy


@kernel(inline=False)
def variance_of(x: NDArray[Any]) -> float:
    """Return the variance, outliers included."""
    sums = x[0] * 0.0
    for n in range(len(x)):
        sums += x[n]
    return float(_energy(x) / len(x) - abs2(sums) / len(x) ** 2)


def pattern_of(known: NDArray[Any], hop: int) -> NDArray[Any]:
    """Return some known symbols as a pattern."""
    pattern = np.zeros(len(known) * hop, known.dtype)
    pattern[::hop] = known - known.mean()
    return pattern


@kernel(inline=False)
def find_pattern(clean: NDArray[Any], pattern: NDArray[Any], count: int, share: float) -> int:
    """Return the sample, of the first `count`, at which the pattern matches best.

    It is −1 if no match explains more than a `share` of the energy of the samples under it.
    """
    best, strongest, needed = -1, 0.0, share * _energy(pattern)
    for n in range(count):
        window, sums = clean[n : n + len(pattern)], zeros(clean)
        for k in range(0, len(pattern), LANES):
            sums += load(window, k) * conj(load(pattern, k))
        match = abs2(total(sums) * 1.0)
        if match > _STRONGER * strongest and match > needed * _energy(window):
            best, strongest = n, match
    return best


@kernel(inline=False)
def fit_taps(
    taps: NDArray[Any],
    clean: NDArray[Any],
    pattern: NDArray[Any],
    alphabet: Any,
    layout: tuple[int, int],
    passes: int,
    step: float,
) -> None:
    """Improve taps by passes of NLMS with ever smaller steps: blindly if the pattern is empty.

    `layout` is the span and the hop. The first symbol's window starts at sample 1.
    """
    (span, hop), samples, zero = layout, parts(clean), times(clean[0], 0.0)
    usual = _energy(clean) / len(clean) * span
    for done in range(passes):
        rate = step * (1 - done / passes) ** 2
        for n in range(0, len(clean) - span, hop):
            output, energy = respond(taps, samples, 1 + n, span, zero)
            error = pattern[n] - output if len(pattern) else limited_error(alphabet, output)
            move(taps, samples, 1 + n, span, zero, times(error, rate / (energy + usual)))
