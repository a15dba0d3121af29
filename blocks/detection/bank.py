"""The templates that are looked for, and the frequencies at which they are."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .noise_model import NoiseModel
from .scorer import Scorer, Statistic

_LEAST_POWER = 1e-6  # the rounding error of a spectrum in single precision


def offset_bins(span: int, max_offset: float) -> NDArray[np.int64]:
    """The frequencies to search, in half turns over the template, up to `max_offset` a sample."""
    most = math.ceil(max_offset * 2 * span - 0.5)
    return np.arange(-most, most + 1)


class Bank:
    """Templates of one length, one in each row. It never changes; learning makes a new one."""

    def __init__(self, statistic: Statistic, templates: NDArray[Any], max_offset: float = 0.0):
        self.statistic, self.templates, self.max_offset = statistic, templates, max_offset
        self.span = templates.shape[1]
        self.offsets = offset_bins(self.span, max_offset)
        self.scorer = functools.cache(lambda row: Scorer(statistic, templates[row]))
        # Refining a frequency between the searched ones gives noise half a chance more.
        self.trials = len(templates) * (3 * len(self.offsets) // 2)
        """How many chances noise has to pass a threshold in each window."""

        sizes = abs(templates)
        self.peak_places, peaks = sizes.argmax(axis=1), sizes.max(axis=1)
        sizes /= peaks[:, None]
        power = sizes**2
        energy = power.sum(axis=1)
        self.norms = peaks * np.sqrt(energy, dtype=float)
        self.sums = sizes.sum(axis=1) / np.sqrt(energy)
        """The greatest correlation of each of the `units` with samples of size 1."""
        self.units = templates * (1 / self.norms).astype(sizes.dtype)[:, None]
        """The templates, with an energy of 1."""
        self.effective_taps = energy**2 / np.vecdot(power, power)
        """The length of a flat template that spreads its energy as widely."""

    @functools.cached_property
    def power_spectra(self) -> NDArray[Any]:
        """With a mean of 1, and the spacing of the searched frequencies."""
        padded = np.hstack([self.units, np.zeros_like(self.units)])
        # Only with a norm does NumPy keep to single precision, which is eight times as fast.
        spectra = np.fft.fft(padded, norm="ortho", out=padded if padded.dtype.kind == "c" else None)
        return np.asarray((spectra.real**2 + spectra.imag**2) * padded.shape[1])

    @functools.cached_property
    def coherence(self) -> NDArray[Any]:
        """For each template, how many neighbouring windows of white noise score as one."""
        return np.asarray(np.vecdot(self.power_spectra, self.power_spectra) / (2 * self.span))

    def gains(self, model: NoiseModel) -> NDArray[Any]:
        """By template and frequency, the rms of a correlation with the model's background."""
        size = 2 * self.span
        spectrum = model.spectrum(size).astype(self.power_spectra.dtype)
        shifted = spectrum.take(self.offsets[:, None] + np.arange(size), mode="wrap")
        power = np.vecdot(self.power_spectra[:, None], shifted).astype(float) / size
        # A candidate's frequency is refined towards the next bin, whose noise may be stronger.
        greatest = np.maximum(power, _LEAST_POWER)
        greatest[:, 1:] = np.maximum(greatest[:, 1:], power[:, :-1])
        greatest[:, :-1] = np.maximum(greatest[:, :-1], power[:, 1:])
        return np.asarray(np.sqrt(greatest))

    def bin_of(self, frequency: NDArray[Any]) -> NDArray[np.int64]:
        """The index into `offsets` that is nearest each frequency, in cycles per sample."""
        nearest = np.rint(frequency * (2 * self.span)).astype(np.int64)
        return np.asarray(np.clip(nearest - self.offsets[0], 0, len(self.offsets) - 1))
