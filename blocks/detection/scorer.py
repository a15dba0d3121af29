"""A statistic joined to its template."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import in_parallel, kernel

from .noise_model import describe_noise, noise_dtype
from .statistics import fitted_correntropy, plain_correntropy


class Scorer:
    def __init__(
        self,
        statistic: Callable[..., None],
        template: NDArray[Any],
        kernel_size: float,
        *,
        centred: bool = True,
    ):
        self.statistic = statistic
        self.template = template
        self.kernel_size = kernel_size
        self.centred = centred
        self.fits_amplitude = statistic is not plain_correntropy
        self.peak = float(abs(template).max()) if self.fits_amplitude else 1.0
        # Where the template is as good as zero, a fit learns nothing.
        ignored = 1e-7 * self.peak if self.fits_amplitude else -1
        self.places = np.flatnonzero(abs(template) > ignored)
        self.taps = template[self.places] / self.peak

    def describe(self, x: NDArray[Any], first: int, frame: int) -> NDArray[Any]:
        """The noise in each frame of the windows from `x[first]` on."""
        windows = len(x) - first - len(self.template) + 1
        noise = np.empty(-(-windows // frame), noise_dtype(x.dtype))
        describe_noise(_read_only(x), first, frame, len(self.template), self.kernel_size, noise)
        return noise

    def slide(
        self, x: NDArray[Any], first: int, frame: int, score: NDArray[Any], amplitude: NDArray[Any]
    ) -> NDArray[Any]:
        """Score the windows from `x[first]` on, and return the noise in each frame of them."""
        noise = np.empty(-(-len(score) // frame), noise_dtype(x.dtype))

        def work(low: int, high: int) -> None:
            start, own = first + low * frame, slice(low * frame, high * frame)
            noise[low:high] = self.describe(
                x[: first + own.stop + len(self.template) - 1], start, frame
            )
            self._fill(x[start:], noise[low:high], frame, score[own], amplitude[own])

        each_tap = 2.0 if self.statistic is fitted_correntropy else 0.2
        in_parallel(work, len(noise), frame * (4 + each_tap * len(self.taps)))
        return noise

    def _fill(
        self,
        x: NDArray[Any],
        noise: NDArray[Any],
        frame: int,
        score: NDArray[Any],
        amplitude: NDArray[Any],
        stride: int = 1,
    ) -> None:
        if not self.centred:
            noise = noise.copy()
            noise["centre"] = 0
        self.statistic(
            _read_only(x), self.taps, self.places * stride, noise, frame, score, amplitude
        )
        if self.peak != 1:
            amplitude /= self.peak

    def scores(self, x: NDArray[Any], model: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Score and amplitude under one noise model, along a signal or of a table's columns."""
        count = x.shape[1] if x.ndim == 2 else len(x) - len(self.template) + 1
        score, amplitude = np.empty(count, x.real.dtype), np.empty(count, x.dtype)
        self._fill(x.reshape(-1), model, count, score, amplitude, count if x.ndim == 2 else 1)
        return score, amplitude


def _read_only(x: NDArray[Any]) -> NDArray[Any]:
    """Kernels compile once for arrays that they may write to, and again for others."""
    view = x.view()
    view.flags.writeable = False
    return view


@kernel
def _mark_peaks(
    places: NDArray[Any], heights: NDArray[Any], gap: int, is_peak: NDArray[Any]
) -> None:
    best = 0
    for index in range(len(places)):
        if places[index] - places[best] >= gap:
            is_peak[best], best = True, index
        elif heights[index] > heights[best]:
            best = index
    is_peak[best] = True


def pick_peaks(places: NDArray[Any], heights: NDArray[Any], gap: int) -> NDArray[Any]:
    """Which candidates have nothing higher within `gap` after them, and no peak before."""
    is_peak = np.zeros(len(places), bool)
    if len(places):
        _mark_peaks(np.array(places, np.int64), np.array(heights, float), gap, is_peak)
    return np.flatnonzero(is_peak)
