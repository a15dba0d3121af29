"""The lines in the spectra of envelopes, and the fundamental rate that they point to.

A bin's surprise is −ln of the chance that noise gives it so much power.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .envelopes import Envelope, lower_median

_FEWEST_CYCLES = 8
"""Below this bin a change of level cannot be told from a rhythm."""
_SHORTEST_CYCLE = 6
"""In steps of the envelope. A quicker rhythm has no room for a transient and a pause."""
_CANDIDATES, _HARMONICS = 12, 5
"""So many of the strongest lines are scored, each by so many harmonics."""
_SLIP = 0.005
"""A line may lie this share of its frequency to either side, as speeds wander."""
_STRONG = 0.25
"""A line is strong beside another if it has this share of its power."""
_MOST = 0.6
"""Over half, so that half the true rate, whose every other line is missing, does not pass."""
_CONSULTED = 3
"""Envelopes in which a lower fundamental is looked for, as one may lack it."""
_RIVAL = 0.75
"""A line with this share of the best score may be what the best one modulates."""
_VISIBLE = 8.0
"""A bin with less surprise than this may well be noise."""


class EnvelopeSpectrum:
    """The spectrum of the logarithm of an envelope.

    The logarithm keeps one large transient from outweighing many small ones. So impulses do little
    harm, and a bearing's strikes outweigh the shaft that modulates their size.
    """

    def __init__(self, envelope: Envelope):
        from scipy import fft  # it is slow to import

        self.envelope = envelope
        self.level = np.log1p(envelope.power)
        self.level -= self.level.mean()
        self.bins = fft.rfft(self.level, envelope.size)
        self.power = self.bins.real**2 + self.bins.imag**2
        self.surprise = _surprise(self.power)

    def strength(self, line: float) -> float:
        """The summed surprise of a line's harmonics."""
        return sum(_harmonics(self.surprise, line))


class Line(NamedTuple):
    cycles: float
    """In the whole record with its padding, which is the line's place among the bins."""
    surprise: float


def fundamental(spectra: Sequence[EnvelopeSpectrum], least: float) -> Line | None:
    """The rate that best explains the lines, if one of them has at least that surprise.

    Each line is scored by the product of its harmonics. A sideband has few of them, and those of
    a smooth modulation soon fade. A shaft's rate that still wins gives way to a line with nearly
    its score, if it shows as that line's sidebands.
    """
    count = max((len(spectrum.power) for spectrum in spectra), default=0)
    surprise, share, searched = np.zeros((3, count), np.float32)
    for spectrum in spectra:
        visible = np.flatnonzero(spectrum.surprise > _VISIBLE)
        own = spectrum.surprise[visible]
        surprise[visible] = np.maximum(surprise[visible], own)
        share[visible] = np.maximum(share[visible], spectrum.power[visible] / spectrum.power.sum())
        rates = (visible >= _FEWEST_CYCLES) & (visible < spectrum.envelope.size // _SHORTEST_CYCLE)
        searched[visible] = np.maximum(searched[visible], own * rates)
    bins = np.flatnonzero(searched >= max(least, _VISIBLE))
    candidates: list[int] = []
    while len(bins) and len(candidates) < _CANDIDATES:
        candidates.append(line := int(bins[share[bins].argmax()]))
        bins = bins[abs(bins - line) > 1 + 2 * _SLIP * line]
    if not candidates:
        return None
    scores = {line: np.log1p(_harmonics(surprise, line)).sum() for line in candidates}
    ranked = sorted(candidates, key=scores.__getitem__, reverse=True)
    rivals = (line for line in ranked if scores[line] >= _RIVAL * scores[ranked[0]])
    best = next((line for line in rivals if _modulates(share, ranked[0], line)), ranked[0])
    centre = _centre(share, best)
    clearest = sorted(spectra, key=lambda spectrum: -spectrum.strength(centre))[:_CONSULTED]
    showing = [spectrum for spectrum in clearest if spectrum.strength(centre) >= least]
    lowest = min((_lowest_divisor(spectrum.power, centre) for spectrum in showing), default=centre)
    return Line(lowest, float(searched[best]))


def _modulates(share: NDArray[Any], slow: int, fast: int) -> bool:
    """Whether a fast line has two weaker sidebands at the distance of a slow one."""
    reach = 2 + round(_SLIP * fast)
    below, above = (share[max(k - reach, 0) : k + reach + 1] for k in (fast - slow, fast + slow))
    return fast > 2 * slow and all(0 < side.max(initial=0) < share[fast] for side in (below, above))


def _harmonics(surprise: NDArray[Any], line: float) -> list[float]:
    """The greatest surprise near each of the first multiples of a line."""
    found = []
    for multiple in range(1, _HARMONICS + 1):
        centre, reach = multiple * line, multiple * max(0.5, _SLIP * line / 2) + 0.5
        near = surprise[max(math.ceil(centre - reach), 0) : math.floor(centre + reach) + 1]
        found.append(float(near.max(initial=0)))
    return found


def _centre(share: NDArray[Any], line: int) -> float:
    """The centre of a line, between the bins."""
    reach = max(round(_SLIP * line), 1)
    bins = np.arange(line - reach, line + reach + 1)
    return float(np.average(bins, weights=share[bins].astype(float)))


def _lowest_divisor(power: NDArray[Any], line: float) -> float:
    """The lowest rate of which a line is a harmonic. Brief transients have many that are alike.

    A fraction of the line's rate must have strong lines at its own multiples too, up to three
    times the line.
    """
    power = np.convolve(power[: round(3 * line) + 2], np.ones(3), "same")
    power -= lower_median(power)

    def at(multiples: NDArray[Any]) -> NDArray[Any]:
        bins = np.rint(line * multiples).astype(int)
        return np.asarray(power[bins[bins < len(power)]])

    least = _STRONG * at(np.arange(1, 4)).mean()
    divisors = np.arange(int(line / (_FEWEST_CYCLES - 0.5)), 1, -1)
    for divisor in divisors[at(1 / divisors) > least / 2].tolist():
        multiples = np.arange(3 * divisor)
        if np.mean(at(multiples[multiples % divisor > 0] / divisor) > least) > _MOST:
            return float(line / divisor)
    return line


def _surprise(power: NDArray[Any]) -> NDArray[Any]:
    """For each bin of a periodogram, −ln of the chance that noise gives it so much power.

    In noise a bin is exponential about a smooth floor. The floor is the highest of the medians of
    three adjacent stretches, so that a slope or a hump is no line. Taking it from n bins leaves
    the chance at about (1 + ratio / n)^−n.
    """
    edges = [1]
    while edges[-1] < len(power):
        edges.append(edges[-1] + max(8, edges[-1] * 2 // 5))
    edges[-2:] = [len(power)]  # the last stretch takes in what is left over
    stretches = [power[first:stop] for first, stop in itertools.pairwise(edges)]
    medians = [lower_median(stretch[:: len(stretch) // 1024 | 1]) for stretch in stretches]
    surprise = np.zeros_like(power)
    for index, stretch in enumerate(stretches):
        if floor := max(medians[max(index - 1, 0) : index + 2]) / math.log(2):
            count = min(len(stretch), 512)
            surprise[edges[index] : edges[index + 1]] = count * np.log1p(stretch / (floor * count))
    return surprise
