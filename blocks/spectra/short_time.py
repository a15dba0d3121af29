"""The spectra of overlapping frames, each by itself or all averaged."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    Axis,
    Block,
    BlockError,
    Complex,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    state,
)

from ..common.periodograms import (
    RemoveMean,
    Taper,
    densities,
    frames_of,
    frequencies,
    spectra,
    taper,
)

_SIMD_FRAMES = 16  # the FFT treats so many at once, and may round the rest differently
_PATIENCE = 0.01  # seconds
_BATCH_SAMPLES = 2**16


class _ShortTime(Block, remedy="Scale its input down, or use double precision."):
    length: Annotated[int, Param("Length of each frame", unit="samples", ge=2, le=2**22)] = 1024
    hop: Annotated[
        int | Auto,
        Param("Distance from one frame to the next; `auto` is half a frame", unit="samples", ge=1),
    ] = "auto"
    window: Taper = "hann"

    step: int = state()
    weights: NDArray[Any] = state()
    bins: NDArray[Any] = state()

    def prepare(self, x: Inlet, y: Outlet) -> None:
        self.step = x.hop = self.length - self.length // 2 if self.hop == "auto" else self.hop
        if x.hop > self.length:
            raise BlockError("must be at most the length, or samples are lost.", parameter="hop")
        self.weights = taper(self.window, self.length)
        self.bins = frequencies(self.length, 1 / x.signal.period, x.is_complex)
        unit = "Hz" if x.signal.rate else "cycles/sample"
        y.shape, y.axes = self.bins.shape, (Axis("frequency", tuple(self.bins.tolist()), unit),)


class STFT(_ShortTime, examples=[{}, {"length": 25, "hop": 20}]):
    """The short-time Fourier transform: y[k] is the FFT of a tapered frame centred at k · hop.

    It is not scaled. A real signal gives the bins from 0 up; a complex one all, from the most
    negative. Beyond the ends lie zeros.

    >>> spectra = STFT(length=8, hop=4)(np.cos(np.pi * np.arange(32) / 2))
    >>> print(spectra.shape, abs(spectra[4]).argmax())
    (8, 5) 2
    """

    def setup(self, x: Inlet, y: Outlet) -> None:
        self.prepare(x, y)
        x.history, self.weights = self.length // 2, self.weights.astype(x.real_dtype)
        x.lookahead = max(self.length - x.history - x.hop, 0)
        slow_and_live = x.signal.endless and _SIMD_FRAMES * x.hop * x.signal.period > _PATIENCE
        x.frame, x.batch = (1, False) if slow_and_live else (_SIMD_FRAMES, True)

    def work(self, x: In[Number], y: Out[Vector[Complex]]) -> None:
        y[:] = spectra(frames_of(x, self.length, self.step)[: len(y)] * self.weights)


class WelchSpectrum(_ShortTime, examples=[{}, {"length": 25, "hop": 20, "remove_mean": False}]):
    """Power spectral density, averaged over the whole frames, as scipy.signal.welch gives it.

    The one vector comes when the signal ends. A complex signal's starts at the most negative bin.
    A signal shorter than a frame is tapered at its own length, and filled up with zeros.

    >>> density = WelchSpectrum(length=64)(np.random.default_rng(0).normal(size=10**5), rate=100)
    >>> print(np.median(density).round(3))  # a power of 1 over 50 Hz
    0.02
    """

    remove_mean: RemoveMean = True

    rate: float = state()
    total: NDArray[np.float64] = state()
    count: int = state(0)

    def setup(self, x: Inlet, density: Outlet) -> None:
        self.prepare(x, density)
        x.lookahead, x.pad, x.preview = self.length - x.hop, None, self.length
        x.frame = max(_BATCH_SAMPLES // self.length, 4)  # fewer are not transformed in SIMD
        density.per_step, density.length = 0, 1
        density.unit = density.unit and f"{density.unit}²{'/Hz' * bool(x.signal.rate)}"
        self.rate, self.total = 1 / x.signal.period, np.zeros(density.shape)

    def begin(self, x: In[Number]) -> None:
        if 0 < len(x) < self.length:
            self._add(x[None], taper(self.window, len(x)))

    def work(self, x: In[Number], density: Out[Vector[Real]]) -> None:
        self._add(frames_of(x, self.length, self.step), self.weights)

    def _add(self, frames: NDArray[Any], weights: NDArray[Any]) -> None:
        self.total += densities(frames, weights, self.length, self.rate, self.remove_mean).sum(0)
        self.count += len(frames)

    def finish(self, density: Out[Vector[Real]]) -> None:
        if not self.count:
            raise BlockError("got no samples.")
        density[0] = self.total / self.count

    def report(self) -> dict[str, Any]:
        return {"peak_frequency": float(self.bins[self.total.argmax()])} if self.count else {}
