"""Tapers and periodograms, for the spectra and for their plots."""

from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Param

Window: TypeAlias = Literal["hann", "hamming", "blackman", "blackmanharris", "flattop", "boxcar"]
Taper = Annotated[Window, Param("Taper of each frame")]
RemoveMean = Annotated[bool, Param("Subtract each frame's mean first")]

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


def frames_of(x: NDArray[Any], length: int, hop: int) -> NDArray[Any]:
    """A view of the whole frames, indexed [frame, …, sample]."""
    return np.lib.stride_tricks.sliding_window_view(x, length, axis=0)[::hop]


def spectra(frames: NDArray[Any], weights: NDArray[Any], size: int | None = None) -> NDArray[Any]:
    """Of tapered frames, filled up with zeros to `size`, at `frequencies`."""
    from scipy import fft

    tapered = frames * weights.astype(frames.real.dtype)
    if frames.dtype.kind == "c":
        return np.fft.fftshift(fft.fft(tapered, size, overwrite_x=True), axes=-1)
    return np.asarray(fft.rfft(tapered, size))


def densities(
    frames: NDArray[Any], weights: NDArray[Any], size: int, rate: float, remove_mean: bool
) -> NDArray[Any]:
    """The power spectral density of each frame."""
    if remove_mean:
        frames = frames - frames.mean(axis=-1, keepdims=True)
    bins = spectra(frames, weights / np.sqrt(rate * (weights @ weights)), size)
    power: NDArray[Any] = np.square(bins.real) + np.square(bins.imag)
    if frames.dtype.kind != "c":
        power[..., 1 : (size + 1) // 2] *= 2
    return power
