"""Repair of the received samples that an impulse has struck, before the taps spread it.

An outlier is blanked. When the equalizer reaches it, it gets the value v that puts the outputs it
touches nearest the constellation, by Σ |y[m] + v·w[m] − decision|² / variance[m] + |v|² / power.
The output that depends most on v is set on each point in turn, so the search is one-dimensional.
"""

import math
from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import abs2, conj, sqrt, times

from ...maths.fir_windows import parts, respond, sample
from ...maths.running_scale import WINDOW, running_scale
from ..stages.alphabet import decide, points_in
from .state import EqualizerState

SUSPECT = 2.2
"""A sample this many running scales from the centre is checked against the constellation.

On the link in docs/adaptive.md, 3 doubles the errors under impulses, and 1.8 causes errors in
16-QAM without any.
"""
_LEAST_SCALE = 0.8  # of the usual one, lest the samples after a dropout all seem to be impulses
_SCALE_STRIDE = 5  # the scale needs few samples, and this stride meets each phase of most rates
_MARGIN = 6.0  # by which the best value must beat the received one in log-likelihood, to replace it
_NOISE_FLOOR = 5e-5  # of `saturated`: the cost divides by the noise, and a signal may have none
_LEAST_STRENGTH = 1e-6  # a blank that moves no output by more than this share of its noise gets 0


@kernel
def repair(eq: EqualizerState, at: int, start: int, received: Any, known: NDArray[Any]) -> None:
    """Fill the blank `eq.line[at]`, which the window at `start` is the first to hold."""
    alphabet, power, suspect = eq.alphabet[0], eq.power / eq.span, received - eq.centre
    noise, geometry = eq.noise + _NOISE_FLOOR * alphabet.saturated, (start, eq.span, eq.hop)
    model = eq.oldest_first, eq.centre, eq.bias, noise, power
    count = _touched_outputs(eq.line, eq.blanked, at, geometry, model, eq.touched)
    value = _best_value(eq.touched[:count], known, alphabet, power, suspect)
    eq.line[at], eq.blanked[at] = value + eq.centre, False
    eq.repaired += value != suspect


@kernel(inline=False)
def _touched_outputs(
    line: NDArray[Any],
    blanked: NDArray[Any],
    at: int,
    geometry: tuple[int, int, int],
    model: tuple[NDArray[Any], Any, Any, float, float],
    touched: NDArray[Any],
) -> int:
    """Fill a row for each output that `line[at]` touches: output, gain of v, 1 / variance.

    Other blanks in an output's window add to its variance. Return the number of rows.
    """
    (first, span, hop), (weights, centre, bias, noise, power) = geometry, model
    count, samples = 0, parts(line)
    for start in range(first, at + 1, hop):
        variance = noise
        for k in range(span):
            if blanked[start + k] and start + k != at:
                variance += power * abs2(sample(weights, k, centre))
        touched[count, 0] = respond(weights, samples, start, span, centre)[0] + bias
        touched[count, 1] = sample(weights, at - start, centre)
        touched[count, 2] = 1 / variance
        count += 1
    return count


@kernel(inline=False)
def _cost_and_best_fit(
    touched: NDArray[Any], known: NDArray[Any], alphabet: Any, power: float, value: Any
) -> tuple[float, float, Any]:
    """Decide the touched outputs with the blank at `value`, then fit it to those decisions.

    Returns the cost of `value`, the cost of the fit, and the fitted value.
    """
    cost, slope, curvature = abs2(value) / power, times(value, 1 / power), 1 / power
    for m in range(len(touched)):
        gain, weight = touched[m, 1], touched[m, 2].real
        output = touched[m, 0] + value * gain
        residual = output - (known[m] if m < len(known) else decide(alphabet, output))
        cost += weight * abs2(residual)
        slope += times(conj(gain) * residual, weight)
        curvature += weight * abs2(gain)
    return cost, cost - abs2(slope) / curvature, value - times(slope, 1 / curvature)


@kernel(inline=False)
def _best_value(
    touched: NDArray[Any], known: NDArray[Any], alphabet: Any, power: float, received: Any
) -> Any:
    """Return the likeliest value of a blank, less the centre.

    `known` holds the symbols of the first touched outputs, while the training lasts.
    """
    main, strongest = 0, 0.0
    for m in range(len(touched)):
        strength = abs2(touched[m, 1]) * touched[m, 2].real
        main, strongest = (m, strength) if strength > strongest else (main, strongest)
    best = received
    least = _cost_and_best_fit(touched, known, alphabet, power, received)[0] - _MARGIN
    for point in points_in(alphabet):
        guess = times(received, 0.0)
        if strongest * power > _LEAST_STRENGTH:
            guess = (point - touched[main, 0]) / touched[main, 1]
        _, cost, value = _cost_and_best_fit(touched, known, alphabet, power, guess)
        if not cost >= least:
            best, least = value, cost
    return best


@kernel(inline=False)
def blank_line(
    samples: NDArray[Any],
    blanked: NDArray[Any],
    centre: Any,
    power: float,
    levels: NDArray[Any],
    restarts: bool,
) -> None:
    """Replace the samples that lie far from the centre by it, and mark them in `blanked`."""
    usual = math.sqrt(power)
    if restarts:  # start from the usual scale, so that the first samples are checked too
        for _ in range(WINDOW):
            running_scale(levels, levels.dtype.type(usual))
    for first in range(0, len(samples), _SCALE_STRIDE):
        scale = running_scale(levels, sqrt(abs2(samples[first] - centre)))
        limit = (SUSPECT * max(scale, _LEAST_SCALE * usual)) ** 2
        for k in range(first, min(first + _SCALE_STRIDE, len(samples))):
            if abs2(samples[k] - centre) > limit:
                samples[k], blanked[k] = centre, True
