"""An equalizer's first weights: from the preview, or on a signal that starts at any later time."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import BlockError, kernel

from ...maths.blas import gram
from ...maths.fir_windows import put
from ...maths.subsampling import evenly_spaced
from .first_taps import centre_and_blank, find_pattern, fit_taps, pattern_of
from .state import EqualizerState
from .supervision import adopt_taps

SEARCHED = 128
"""How many of the training symbols are looked for after the preview."""
_QUIET = 0.25  # of the power after it: a stretch at the start that is this faint is no signal
_CELL = 32  # symbols over which that power is measured
_STRUCK_WEIGHT = 0.01  # the least; such a symbol's error is about a hundred times the usual
_RIDGE = 1e-6  # of the signal's power: a signal without noise would give a singular matrix
_MOST_DELAYS = 32  # each costs one linear solve
_AS_GOOD = 1.02  # a delay that leaves at most this times the least error is as good as the best
_SIGNIFICANT = 40  # a match's power over that of chance, which real noise passes once in 10⁹
_CLEAR = 0.7  # a share of the energy that is enough for a few symbols, which cannot reach that
_LATE_PASSES = 16  # over the searched symbols


class Preview(NamedTuple):
    """The start of a signal, as `centre_and_blank` gives it."""

    samples: NDArray[Any]
    centre: Any
    power: float


class Fit(NamedTuple):
    """An equalizer that was fitted to the training symbols."""

    delay: int
    """Symbol n comes from the window that ends at sample n · hop + delay."""
    oldest_first: NDArray[Any]
    bias: Any
    explained: float
    """The share of the symbols' variance that it explains, which is also its gain."""


def clean_preview(x: NDArray[Any], hop: int, skips_silence: bool) -> Preview | None:
    """Return the preview without its outliers, or None if the signal has yet to start.

    A quiet start is left out with `skips_silence`, and else becomes zeros.
    """
    quiet, clean = _quiet_start(x, hop), np.zeros_like(x)
    if (skips_silence and 2 * quiet >= len(x)) or (x == x[:1]).all():
        return None
    centre, power = centre_and_blank(x[quiet:], clean[quiet:])
    if not power:  # all that differs from a constant are a few outliers
        return None
    limits = np.finfo(x.dtype)
    if limits.bits == 32 and not float(limits.tiny) <= power <= float(limits.max):
        raise BlockError(
            f"the signal's level of {math.sqrt(power):.0e} is too extreme to square in single "
            "precision. Scale it, or use double precision."
        )
    return Preview(clean[quiet:] if skips_silence else clean, centre, power)


def _quiet_start(x: NDArray[Any], hop: int) -> int:
    """Return how many samples at the start are silence or faint noise, to a multiple of `hop`."""
    steps, cell = abs(np.diff(x)), _CELL * hop  # no offset changes the steps
    cells = steps[: len(steps) // cell * cell].reshape(-1, cell)
    if not len(cells):
        return 0
    levels = np.sort(cells)[:, 3 * cell // 4]
    return int((levels > _QUIET**0.5 * np.sort(levels)[-min(len(levels), 2)]).argmax()) * cell


def find_training(
    x: Preview, training: NDArray[Any], span: int, hop: int, delays: range, searched: bool
) -> Fit | None:
    """Return the least-squares equalizer at its best delay, or None if the training is not there.

    If `searched`, `delays` are those that the channel may have, and the equalizer's own is added.
    Otherwise they are the total delays to try.
    """
    if searched:
        arrival = max(find_pattern(x.samples, pattern_of(training, hop), len(delays), 0.0), 0)
        delays = range(arrival, arrival + span)
    training = training[: max(len(x.samples) - delays[-1] + hop - 1, 0) // hop]
    if len(training) < 2 * span:
        raise BlockError(f"the signal is too short: {span} taps need at least {3 * span} symbols.")

    # For each symbol, one row holds its windows at all the delays, then the symbol and a 1.
    width, firsts = span + len(delays) - 1, delays[0] + hop * np.arange(len(training))
    padding = np.zeros(span - 1, np.promote_types(x.samples.dtype, float))
    struck = np.cumsum(np.concatenate([np.zeros(span, bool), x.samples == 0]))
    is_whole = struck[firsts + width] == struck[firsts]
    # A symbol whose window holds an outlier counts only as far as the others are too few.
    weights = np.where(is_whole, 1.0, min(_STRUCK_WEIGHT + (span / max(is_whole.sum(), 1)) ** 2, 1))
    weights /= weights.sum()
    rows = np.ones((len(training), width + 2), padding.dtype)
    windows = sliding_window_view(np.concatenate([padding, x.samples]), width)
    rows[:, :width], rows[:, width] = windows[delays[0] :: hop][: len(training)], training
    rows.view(float)[:] *= np.sqrt(weights)[:, None]
    moments = gram(rows)
    means, level = moments[-1, :width], moments[-1, width]
    moments -= np.outer(moments[:, -1], moments[-1])
    correlation, cross = moments[:width, :width], moments[:width, width]
    correlation += _RIDGE * x.power * np.eye(len(cross))

    starts = evenly_spaced(len(delays), _MOST_DELAYS)
    taps = starts[:, None] + np.arange(span)
    solutions = np.linalg.solve(
        correlation[taps[:, :, None], taps[:, None, :]], cross[taps][:, :, None]
    )[:, :, 0]
    unexplained = 1 - (cross[taps].conj() * solutions).real.sum(axis=1) / moments[width, width].real
    # Of delays that are about as good, the middle one leaves the most room for the channel to move.
    (good,) = np.nonzero(unexplained <= _AS_GOOD * unexplained.min() + _RIDGE)
    best = good[len(good) // 2]
    # On noise alone, a fit explains about span / symbols of the power. Ask for clearly more.
    by_chance = (2 * span + 30) * (weights @ weights)
    if 1 - unexplained[best] < min(0.5, by_chance):
        return None
    bias = level - means[taps[best]] @ solutions[best]
    return Fit(delays[starts[best]], solutions[best], bias, 1 - unexplained[best])


@kernel
def start_late(eq: EqualizerState, x: NDArray[Any], count: int) -> None:
    """Start if the signal does in this frame: on the training, or else from one centre tap."""
    span, hop, pattern, alphabet = eq.span, eq.hop, eq.pattern, eq.alphabet[0]
    first, length = eq.room + eq.history, count * hop + len(pattern) + span
    centre, power = centre_and_blank(x[first : first + length], eq.clean)
    if not len(pattern):
        eq.centre = centre
        if power > 0:
            eq.offset, gain = span // 2, math.sqrt(alphabet.variance / power)
            for k in range(span):
                put(eq.oldest_first, k, centre * 0 + gain * (k == span - 1 - eq.offset))
            eq.lock[0].is_blind = True
            adopt_taps(eq, centre, power, alphabet.centre)
        return
    # It looks a little into the next frame, where a stronger path may arrive.
    share = min(_SIGNIFICANT / len(pattern), _CLEAR / hop)
    place = find_pattern(eq.clean[:length], pattern, count * hop + span // 2, share)
    if 0 <= place < count * hop:
        eq.first_symbol, eq.offset = eq.position + place // hop, place % hop + span // 2
        first, length = first + place + span // 2 - span, len(pattern) + span
        centre, power = centre_and_blank(x[first : first + length], eq.clean)
        layout = span, hop
        fit_taps(eq.oldest_first, eq.clean[:length], pattern, alphabet, layout, _LATE_PASSES, 1.0)
        adopt_taps(eq, centre, power, eq.known_symbols[0] - pattern[0])
