"""Envelopes in which repeated transients stand out, whatever band they ring in."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..maths.local_noise import cell_for, local_noise
from .steadying import steadied

_SPLITS = 1, 2, 4, 8, 16, 32
"""The spectrum is cut into so many equal bands."""
_MOST_BANDS = 8
"""Of a finer split only the lowest band is searched, for transients that are slow."""
_FEWEST_BINS = 128
"""A narrower band has too short an envelope for a spectrum with a floor."""
_TAPER = 64
"""One part in so many fades at each end, so that a strong tone leaks into few bins."""
_DITHER = 3e-4
"""Noise at −70 dB, which hides the rounding error that whitening would otherwise amplify."""
_GROSS = 8.0
"""While the tones are still in, an impulse exceeds so many robust standard deviations."""
_HUM_CREST = 6.0
"""No hum reaches so many times the size that seven in ten of its samples stay under."""
_OUTLIER = 4.0
"""Without the tones, an impulse exceeds so many robust standard deviations."""
_LONGEST_CELL = 512
"""Samples. In short cells the centre would follow hum, whose steep edges would be clipped."""
_NEIGHBOURS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
_ALONE = 0.45
"""An outlier stands alone if its neighbours' mean size is under this share of the limit."""
_FLOOR_BINS = 128
"""Bins in each median of the spectrum's floor, which is then good to 15%."""
_TONE = 16.0
"""A bin with so many times the power of the floor is a tone. Noise does that once in 10^7."""
_LOUD_TONE = 300.0
"""Weaker lines may be the transients' own, and are too few to beat noticeably."""
_LEAKAGE = 0.35
"""A bin holds only leakage if a Hann window leaves less than this share of its magnitude."""
_FAINT_LEAKAGE = 2.0
"""Leakage with less than this times the power of the floor does no harm."""
_MOST_HUM_LINES = 24
"""Fewer lines than this are tones, hum or ringing. Exactly periodic clicks have more."""
_FEWEST_LINES = 4
"""Fewer harmonics cannot add up to a brief transient."""
_FAINT = 8.0
"""A bin with so many times the floor's power is as likely a faint line as noise, and is halved."""
_LEAST_RINGS = 3
"""A resonance lies at least so many times above the rate at which it is struck."""
_RISE = 4.0
"""Its line has over this times the power of those an octave below."""
_LINE_STRETCHES = 512
"""A stretch of the spectrum counts as one line at most, or leakage would count too."""
_OUTLIER_STEP = 4
"""Samples in one step of the envelope of outliers."""

Band = tuple[float, float]
"""In cycles per sample."""


class Envelope(NamedTuple):
    power: NDArray[np.float32]
    """In units of its noise's median."""
    step: int
    """The samples of the signal from one value to the next."""
    size: int
    """The steps in the padded record. At this size all envelopes' spectra share their bins."""
    band: Band


class Record:
    """A stretch of signal, split into its spectrum without impulses, and those impulses."""

    def __init__(self, x: NDArray[Any], robust: bool):
        from scipy import fft  # it is slow to import

        self.length = len(x)
        unit = 2 * _SPLITS[-1]
        self.size = unit * fft.next_fast_len(-(-len(x) // unit), real=True)
        x = _standardized(x)
        self.impulses: list[tuple[NDArray[Any], NDArray[Any]]] = []
        """The signal with its tones and without, each before and after its impulses are cut."""
        if robust:
            # An impulse that rides on a strong tone shows only once the tone is subtracted.
            clipped = _clipped(x, _GROSS, least=_HUM_CREST * np.quantile(abs(_sample(x)), 0.7))
            spectrum = fft.rfft(_tapered(clipped), self.size)
            tones = fft.irfft(spectrum * (_above_floor(spectrum) > _TONE), self.size)[: len(x)]
            rest = _tapered(x) - tones
            blanked = _without_impulses(rest)
            self.impulses = [(x, clipped), (rest, blanked)]
            x = tones + blanked
        else:
            x = _tapered(x)
        self.spectrum = fft.rfft(x, self.size)[:-1]
        self.phases = self.spectrum / np.maximum(abs(self.spectrum), np.float32(1e-30))
        self.ratios = _above_floor(self.spectrum)

    def random_part(self) -> Iterator[Envelope]:
        """With every bin at one magnitude, and noise in place of loud tones and their leakage.

        This is cepstral prewhitening. Transients survive it if their timing slips a little, as a
        bearing's does. Gaps in place of the tones would make a comb filter, whose echoes repeat.
        """
        lines = 1 + np.flatnonzero(self.ratios[1:-1] > _FAINT_LEAKAGE)
        leaked = abs(_under_hann(self.spectrum)[lines - 1]) < _LEAKAGE * abs(self.spectrum[lines])
        tones = lines[leaked | (self.ratios[lines] > _LOUD_TONE)]
        spectrum = self.phases.copy()
        spectrum[tones] = np.exp(2j * np.pi * np.random.default_rng(0).random(len(tones), "f"))
        return self._bands(spectrum)

    def periodic_part(self) -> Iterator[Envelope]:
        """With the lines kept. There is none if they are so few as to be hum."""
        if self._line_ceiling > _TONE:
            yield from self._bands(self._with_lines())

    def lines_alone(self) -> Iterator[Envelope]:
        """With the noise between the lines turned down. Faint knocks have only a few lines."""
        if len(self._lines) >= _FEWEST_LINES and self._lines[-_FEWEST_LINES] > _TONE:
            gains = self.ratios / (self.ratios + _FAINT)
            yield from self._bands(self.phases * (np.sqrt(self.ratios) * gains))

    def has_many_lines(self, band: Band, rate: float) -> bool:
        """Whether a band has more harmonics of a rate, in bins, than peak together by chance."""
        low, high = (round(edge * self.size) for edge in band)
        heights = _harmonics(self.ratios, low, high, rate)
        return bool(np.count_nonzero(heights > _TONE) >= _MOST_HUM_LINES // 2)

    def rings(self, band: Band, rate: float) -> bool:
        """Whether those harmonics rise to a resonance in a band. Hum falls from its first."""
        power = np.where(self.ratios > _TONE, abs(self.spectrum) ** 2, 0)
        low, high = (round(edge * self.size) for edge in band)
        peak = low + int(power[low:high].argmax())
        if peak < _LEAST_RINGS * rate:
            return False
        below = _harmonics(power, peak // 3, 2 * peak // 3, rate)
        return bool(power[peak] > _RISE * np.median(below))

    def in_band(self, band: Band) -> Envelope:
        """Both parts in one band. Once a rhythm is known, this shows its strikes best."""
        split = round(0.5 / (band[1] - band[0]))
        index = round(band[0] * 2 * split)
        return self._envelope(self._with_lines().reshape(split, -1)[index], index, split)

    @functools.cached_property
    def _lines(self) -> NDArray[Any]:
        """The heights of the spectrum's peaks over its floor, in rising order."""
        stretch = max(len(self.ratios) // _LINE_STRETCHES, 1)
        tops = self.ratios[: len(self.ratios) // stretch * stretch].reshape(-1, stretch).max(axis=1)
        return np.sort(tops[1:-1][(tops[1:-1] > tops[:-2]) & (tops[1:-1] >= tops[2:])])

    @property
    def _line_ceiling(self) -> float:
        """The height of the highest line but those that may be hum."""
        lines = self._lines
        return max(float(lines[-_MOST_HUM_LINES]) if len(lines) >= _MOST_HUM_LINES else 0, _TONE)

    def _with_lines(self) -> NDArray[Any]:
        return np.asarray(self.phases * np.sqrt(np.minimum(self.ratios, self._line_ceiling)))

    def outliers(self) -> Iterator[Envelope]:
        """The impulses: too few and brief to show in any band, or so regular as to be tones."""
        stop = self.length // _OUTLIER_STEP * _OUTLIER_STEP
        for before, after in self.impulses:
            typical = lower_median(abs(_sample(before))) or 1
            sizes = abs(before - after)[:stop] / typical
            highest = np.maximum.reduce([sizes[n::_OUTLIER_STEP] for n in range(_OUTLIER_STEP)])
            yield Envelope(highest**2, _OUTLIER_STEP, self.size // _OUTLIER_STEP, (0.0, 0.5))

    def _bands(self, spectrum: NDArray[Any]) -> Iterator[Envelope]:
        for split in _SPLITS:
            bands = spectrum.reshape(split, -1)
            if bands.shape[1] >= _FEWEST_BINS:
                for index in range(split if split <= _MOST_BANDS else 1):
                    yield self._envelope(bands[index], index, split)

    def _envelope(self, bins: NDArray[Any], index: int, split: int) -> Envelope:
        from scipy import fft

        analytic = fft.ifft(bins)[: self.length // (2 * split)]
        power = analytic.real**2 + analytic.imag**2
        power /= lower_median(_sample(power)) or 1
        return Envelope(power, 2 * split, len(bins), (index / split / 2, (index + 1) / split / 2))


def lower_median(values: NDArray[Any]) -> Any:
    """Along the last axis. It takes a fraction of the time of `np.median`."""
    middle = (values.shape[-1] - 1) // 2
    return np.partition(values, middle)[..., middle]


def _harmonics(values: NDArray[Any], first: int, stop: int, rate: float) -> NDArray[Any]:
    """The greatest value in each stretch of `rate` bins, which holds one harmonic."""
    return np.maximum.reduceat(values[:stop], np.arange(first, stop - 0.5, rate).astype(int))


def _sample(values: NDArray[Any]) -> NDArray[Any]:
    """About 2,000 of the values, which give a median to 3%."""
    return values[:: len(values) // 2000 | 1]


def _standardized(x: NDArray[Any]) -> NDArray[np.float32]:
    """In single precision, without offset or drift, of about unit size, and dithered."""
    centred = steadied(x - lower_median(_sample(x)))
    # Neither impulses nor a long silence move this quantile much. Without noise it may be 0.
    size = max(np.quantile(abs(_sample(centred)), 0.9), 1e-9 * abs(centred).max()) or 1
    dither = np.random.default_rng(0).standard_normal(len(x), np.float32) * np.float32(_DITHER)
    return np.asarray((centred / size).astype(np.float32) + dither)


def _clipped(x: NDArray[Any], factor: float, least: Any = 0) -> NDArray[Any]:
    """Clip at so many local standard deviations, but no closer than `least`."""
    # In double precision this shares its compiled code with most other blocks of a flowgraph.
    centre, scale = local_noise(x.astype(float), cell_for(min(len(x) // 16, _LONGEST_CELL)))
    limit = np.maximum(factor * scale, least)
    return np.asarray(x.clip(centre - limit, centre + limit), x.dtype)


def _without_impulses(x: NDArray[Any]) -> NDArray[Any]:
    """Blank the outliers that stand alone. Others are only clipped, as they may be the ringing."""
    clipped = _clipped(x, _OUTLIER)
    struck = np.flatnonzero(clipped != x)
    around = abs(clipped.take(struck[:, None] + _NEIGHBOURS, mode="clip")).mean(axis=1)
    clipped[struck[around < _ALONE * abs(clipped[struck])]] = 0
    return np.asarray(clipped)


def _tapered(x: NDArray[Any]) -> NDArray[Any]:
    count = len(x) // _TAPER
    ramp = np.sin(np.linspace(0, np.pi / 2, count + 2)[1:-1]) ** 2
    x = x.copy()
    x[:count] *= ramp
    x[len(x) - count :] *= ramp[::-1]
    return x


def _under_hann(spectrum: NDArray[Any]) -> NDArray[Any]:
    """All bins but the first and last, as a Hann window gives them. Noise gains 1.5 in power."""
    return np.asarray(spectrum[1:-1] - (spectrum[2:] + spectrum[:-2]) * np.float32(0.5))


def _above_floor(spectrum: NDArray[Any]) -> NDArray[Any]:
    """The power of each bin over the mean power of the noise around it."""
    hann = _under_hann(spectrum)  # in which tones do not leak into the floor
    count = max(len(hann) // _FLOOR_BINS, 1)
    stretches = hann[: count * _FLOOR_BINS].reshape(count, -1)
    medians = lower_median(stretches.real**2 + stretches.imag**2) / 1.5
    power = spectrum.real**2 + spectrum.imag**2
    centres = (np.arange(count) + 0.5) * _FLOOR_BINS
    floor = np.interp(np.arange(len(power)), centres, medians / np.log(2))
    return np.asarray(power / np.maximum(floor, 1e-30).astype(np.float32))
