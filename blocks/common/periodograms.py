"""Tapers and periodograms, for the spectra and for their plots."""

import functools
import math
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Param, kernel
from corrflow.runtime.simd import LANES, abs2, load, store

Window: TypeAlias = Literal["hann", "hamming", "blackman", "blackmanharris", "flattop", "boxcar"]
Taper = Annotated[Window, Param("Window that tapers each frame")]
RemoveMean = Annotated[bool, Param("Subtract each frame's mean first")]

_COSINES = {
    "hann": (0.5, 0.5),
    "hamming": (0.54, 0.46),
    "blackman": (0.42, 0.5, 0.08),
    "blackmanharris": (0.35875, 0.48829, 0.14128, 0.01168),
    "flattop": (0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368),
    "boxcar": (1.0,),
}


@functools.lru_cache(4)
def taper(window: Window, length: int) -> NDArray[np.float64]:
    """A periodic window, as scipy.signal's, which takes a second to import."""
    angle = np.linspace(-np.pi, np.pi, length, endpoint=False) if length > 1 else np.zeros(1)
    weights = np.asarray(sum(a * np.cos(k * angle) for k, a in enumerate(_COSINES[window])))
    weights.setflags(write=False)
    return weights


def frequencies(length: int, rate: float, two_sided: bool) -> NDArray[Any]:
    """Of a spectrum's bins, in rising order."""
    return (np.arange(length) - length // 2 if two_sided else np.arange(length // 2 + 1)) * (
        rate / length
    )


def frames_of(x: NDArray[Any], length: int, hop: int) -> NDArray[Any]:
    """The whole frames, indexed [frame, …, sample], as `sliding_window_view` gives them slowly."""
    x = np.ascontiguousarray(x)
    shape = (len(x) - length) // hop + 1, *x.shape[1:], length
    item = x[:1].nbytes
    return np.ndarray(shape, x.dtype, x.data, 0, (hop * item, *x.strides[1:], item))


def spectra(tapered: NDArray[Any], size: int | None = None) -> NDArray[Any]:
    """Of frames that it may overwrite, filled up with zeros to `size`, at `frequencies`."""
    from scipy import fft

    if tapered.dtype.kind == "c":
        return np.fft.fftshift(fft.fft(tapered, size, overwrite_x=True), axes=-1)
    return np.asarray(fft.rfft(tapered, size))


def densities(
    frames: NDArray[Any], weights: NDArray[Any], size: int, rate: float, remove_mean: bool
) -> NDArray[Any]:
    """The power spectral density of each frame."""
    sides = 1 if frames.dtype.kind == "c" else 2
    weights = (weights * math.sqrt(sides / rate / (weights @ weights))).astype(frames.real.dtype)
    tapered = np.empty(frames.shape, frames.dtype)
    if remove_mean:
        frames = np.subtract(frames, frames.mean(axis=-1, keepdims=True), tapered)
    bins = spectra(np.multiply(frames, weights, tapered), size)
    power = np.empty(bins.shape, weights.dtype)
    _square(bins.reshape(-1), power.reshape(-1))
    if sides == 2:  # the bins at 0 and at half the rate have no twin
        power[..., :: size if size % 2 else size // 2] /= 2
    return power


@kernel
def _square(bins: NDArray[Any], power: NDArray[Any]) -> None:
    for n in range(0, len(bins), LANES):
        store(power, n, abs2(load(bins, n)))
