"""Tapers and periodograms, for the spectra and for their plots."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Window: TypeAlias = Literal["hann", "hamming", "blackman", "blackmanharris", "flattop", "boxcar"]

_COSINES = {
    "hann": (0.5, 0.5),
    "hamming": (0.54, 0.46),
    "blackman": (0.42, 0.5, 0.08),
    "blackmanharris": (0.35875, 0.48829, 0.14128, 0.01168),
    "flattop": (0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368),
    "boxcar": (1.0,),
}


def taper(window: Window, length: int) -> NDArray[np.float64]:
    """A periodic window, as scipy.signal's, which takes a second to import."""
    angle = np.linspace(-np.pi, np.pi, length, endpoint=False) if length > 1 else np.zeros(1)
    return np.asarray(sum(a * np.cos(k * angle) for k, a in enumerate(_COSINES[window])))


def frequencies(length: int, rate: float, two_sided: bool) -> NDArray[Any]:
    """Of a spectrum's bins, in rising order."""
    return (np.arange(length) - length // 2 if two_sided else np.arange(length // 2 + 1)) * (
        rate / length
    )


def densities(x: NDArray[Any], window: NDArray[Any], hop: int, rate: float) -> NDArray[Any]:
    """The power spectral density of each whole frame, indexed [frame, …, frequency]."""
    from scipy import fft

    length, two_sided = len(window), x.dtype.kind == "c"
    frames = np.lib.stride_tricks.sliding_window_view(x, length, axis=0)[::hop]
    scaled = (window / np.sqrt(rate * (window @ window))).astype(x.real.dtype)
    spectra = (fft.fft if two_sided else fft.rfft)(frames * scaled, overwrite_x=True)
    power: NDArray[Any] = np.square(spectra.real) + np.square(spectra.imag)
    if two_sided:
        return np.fft.fftshift(power, axes=-1)
    power[..., 1 : (length + 1) // 2] *= 2
    return power
