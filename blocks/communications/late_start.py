"""Starting an equalizer on training symbols that come after its preview, however much later."""

from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, conj, load, times, total, zeros

from ..maths.fir_windows import move, parts, respond

SEARCHED = 128
"""How many of the training symbols are looked for."""
_SIGNIFICANT = 40  # a match's power over that of chance, which real noise passes once in 10⁹
_CLEAR = 0.7  # a share of the energy that is enough for a few symbols, which cannot reach that
_PASSES = 16  # over the symbols, with ever smaller steps


@kernel(inline=False)
def find_start(
    clean: NDArray[Any], known: NDArray[Any], hop: int, count: int, row: NDArray[Any]
) -> int:
    """Return the sample, of the first `count`, at which the known symbols match best, or −1.

    `row` is scratch for one sample of each symbol.
    """
    needed = min(_SIGNIFICANT / len(known), _CLEAR) * _energy(known)
    best, strongest = -1, 0.0
    for phase in range(hop):
        for n in range((len(clean) - phase + hop - 1) // hop):
            row[n] = clean[phase + n * hop]
        for n in range((count - phase + hop - 1) // hop):
            window, sums = row[n : n + len(known)], zeros(row)
            for k in range(0, len(known), LANES):
                sums += load(window, k) * conj(load(known, k))
            match = abs2(total(sums) * 1.0)
            if match > strongest and match > needed * _energy(window):
                best, strongest = phase + n * hop, match
    return best


@kernel(inline=False, reorder=True)
def _energy(x: NDArray[Any]) -> float:
    energy = 0.0
    for n in range(len(x)):
        energy += abs2(x[n] * 1.0)
    return energy


@kernel(inline=False)
def train(
    taps: NDArray[Any], clean: NDArray[Any], known: NDArray[Any], mean: Any, span: int, hop: int
) -> None:
    """Fit the taps to known symbols of this mean by repeated NLMS. The first window starts at 1."""
    samples, zero = parts(clean), times(clean[0], 0.0)
    usual = _energy(clean) / len(clean) * span
    for k in range(len(taps)):
        taps[k] = 0
    for done in range(_PASSES):
        for n in range(len(known)):
            output = respond(taps, samples, 1 + n * hop, span, zero)[0]
            step = (1 - done / _PASSES) ** 2 / (2 * usual)
            move(taps, samples, 1 + n * hop, span, zero, (known[n] - mean - output) * step)
