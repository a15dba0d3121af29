"""Finding the training symbols in a signal: the delay, and the first weights."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..maths.blas import gram
from ..maths.running_scale import quartile_scale
from ..maths.subsampling import evenly_spaced

OUTLYING = 3.5
"""Beyond this many scales from the centre, a sample takes no part in the first estimates.

Fewer than one Gaussian sample in 2,000 lies so far out.
"""
_STRUCK_WEIGHT = 0.01  # of a symbol whose window holds an outlier; not 0, as all may hold one
_RIDGE = 1e-6  # of the signal's power: a signal without noise would give a singular matrix
_MOST_DELAYS = 32  # each costs one linear solve
_AS_GOOD = 1.02  # a delay that leaves at most this times the least error is as good as the best
_AS_STRONG = 0.9  # of the strongest peak; the first of these wins, as a preamble may repeat itself


class Blanked(NamedTuple):
    """The start of a signal with its outliers removed, from which the first weights are found."""

    samples: NDArray[Any]
    """The samples less the centre, in double precision, with zeros for the outliers."""
    struck: NDArray[Any]
    """Which samples were outliers."""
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


def blank(x: NDArray[Any]) -> Blanked:
    """Find a signal's centre and power, and blank the samples that lie far from that centre."""
    x = x.astype(np.promote_types(x.dtype, np.float64))
    centre = np.median(x[:, None].view(float), axis=0).view(x.dtype)[0]
    for _ in range(2):  # the median of two-level data is one of the levels, so go on to a mean
        distances = abs(x - centre)
        struck = distances > OUTLYING * quartile_scale(distances)
        centre = x[~struck].mean()
    samples = np.where(struck, 0, x - centre)
    return Blanked(samples, struck, centre, float(np.mean(abs(samples[~struck]) ** 2)))


def find_training(
    x: Blanked, training: NDArray[Any], span: int, hop: int, delays: range, searched: bool
) -> Fit | None:
    """Return the least-squares equalizer at its best delay, or None if the training is not there.

    If `searched`, `delays` are those that the channel may have, and the equalizer's own is added.
    Otherwise they are the total delays to try.
    """
    if searched:
        arrival = _strongest_path(x.samples, training, hop, delays)
        delays = range(arrival, arrival + span)
    training = training[: (len(x.samples) - delays[-1] + hop - 1) // hop]
    if len(training) < 2 * span:
        raise BlockError(f"the signal is too short: {span} taps need at least {3 * span} symbols.")

    # For each symbol, one row holds its windows at all the delays, then the symbol and a 1.
    width, firsts = span + len(delays) - 1, delays[0] + hop * np.arange(len(training))
    padding = np.zeros(span - 1, x.samples.dtype)
    struck = np.cumsum(np.concatenate([np.zeros(span, bool), x.struck]))
    weights = np.where(struck[firsts + width] > struck[firsts], _STRUCK_WEIGHT, 1.0)
    weights /= weights.sum()
    rows = np.ones((len(training), width + 2), x.samples.dtype)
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


def _strongest_path(x: NDArray[Any], training: NDArray[Any], hop: int, delays: range) -> int:
    """Return the delay at which the signal correlates best with the training symbols."""
    spaced = np.zeros(len(training) * hop, training.dtype)
    spaced[::hop] = training - training.mean()
    size = 1 << (len(spaced) + len(delays)).bit_length()
    spectrum = np.fft.fft(x[: len(spaced) + len(delays)], size) * np.fft.fft(spaced, size).conj()
    strength = abs(np.fft.ifft(spectrum)[: len(delays)])
    return int(np.argmax(strength >= _AS_STRONG * strength.max()))
