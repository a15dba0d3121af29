"""A second look at doubtful decisions, where impulses strike single samples.

Least squares must commit to where each impulse lies, and a faint one can be put on the wrong
sample. Here a decision is weighed against its neighbours in the constellation by their likelihood
on the samples themselves, in which any sample may be an impulse at a fixed cost.
"""

from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, conj, load, minimum, store, total

from ..stages.alphabet import points_in
from .channel_model import Filters

_IMPULSE_COST = 13.0  # in noise powers; about right for impulses of 10 times the rms on 1%
_MARGIN = 1.0  # by which another point must be better, as the noise may not be white
_DOUBTFUL = 0.04  # of the squared spacing: an error and a variance that add up to this
_NEIGHBOURS = 2.1  # squared spacings: the points beside a decision, also diagonally


@kernel(inline=False)
def review(
    residual: NDArray[Any],
    y: NDArray[Any],
    places: NDArray[Any],
    filters: Filters,
    alphabet: Any,
    noise: float,
    outputs: tuple[NDArray[Any], NDArray[Any], NDArray[Any]],
) -> None:
    """Change the decisions that another point beats, and move their symbols across with them.

    `y` holds the decisions as they appear in the samples, and `residual` the samples less their
    pulses; both are kept so. `outputs` has the symbols, the decisions and the variances.
    """
    points = points_in(alphabet)
    (symbols, decisions, variances), spacing = outputs, alphabet.spacing**2
    cap, width = _IMPULSE_COST * noise, filters.pulse.shape[1]
    for k in range(len(symbols)):
        decision = best = decisions[k]
        if abs2(symbols[k] - decision) + variances[k] < _DOUBTFUL * spacing or not decision:
            continue
        first, row, scale = places[k, 0], places[k, 1], y[k] * conj(decision) * (1 / abs2(decision))
        advantage = _MARGIN * noise
        for point in points:
            if 0 < abs2(point - decision) < _NEIGHBOURS * spacing:
                gain = 0.0
                for n in range(0, width, LANES):
                    before = load(residual, first + n)
                    after = before - _pulse(filters, first, row, n, (point - decision) * scale)
                    gain += total(minimum(abs2(before), cap) - minimum(abs2(after), cap))
                if gain > advantage:
                    best, advantage = point, gain
        if best != decision:
            for n in range(0, width, LANES):
                change = _pulse(filters, first, row, n, (best - decision) * scale)
                store(residual, first + n, load(residual, first + n) - change)
            # As far beyond the border as gives the same log-likelihood ratio.
            beyond = min(advantage / noise * variances[k] / abs2(best - decision), 1.0)
            symbols[k] = (best + decision + (best - decision) * beyond) / 2
            decisions[k], y[k] = best, best * scale


@kernel
def _pulse(filters: Filters, first: int, row: int, n: int, amplitude: Any) -> Any:
    """Return a set of lanes of a symbol's pulse, from its sample `n` on."""
    pulse = load(filters.pulse[row], n) * amplitude
    if len(filters.carrier):
        pulse *= conj(load(filters.carrier, first + n))
        pulse = (pulse + conj(pulse)) * 0.5
    return pulse
