"""The linear statistic of a long template, through the FFT."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, abs2, is_complex, largest, load, maximum, store, zeros

from ..maths.overlap_save import convolve, response, transform_size, twiddles, workspace
from .noise_model import standardise
from .scorer import Scorer
from .statistics import correlation

_ROUNDING = 0.01  # the most that the largest sample times eps may be, in standard deviations


def is_long(span: int, dtype: np.dtype[Any]) -> bool:
    """Whether the FFT is the faster way."""
    return span > (32 if dtype.kind == "c" else 80)


def spectral_frame(span: int) -> int:
    """The windows that one real transform gives, or two complex ones."""
    return 2 * ((transform_size(span) - span + 1) // LANES * LANES)


class SpectralScorer(Scorer):
    def __init__(self, template: NDArray[Any], *, centred: bool):
        super().__init__(correlation, template, 0.0, centred=centred)
        self.tile, self.nanoseconds = spectral_frame(len(template)), 0.5 * template.itemsize
        self.size, self.precision = transform_size(len(template)), template.real.dtype
        self.roots, planes = (
            twiddles(self.size, self.precision),
            workspace(self.size, self.precision),
        )
        self.spectrum = response(template[::-1].conj() / self.norm, planes, self.roots)

    def fill(
        self,
        x: NDArray[Any],
        noise: NDArray[Any],
        frame: int,
        score: NDArray[Any],
        amplitude: NDArray[Any],
    ) -> None:
        planes, peaks = workspace(self.size, self.precision), np.empty(-(-len(score) // frame))
        transform = planes, self.roots, self.spectrum
        _correlate(
            x, len(self.template), self.norm, noise, frame, transform, score, amplitude, peaks
        )
        # The FFT spreads the rounding error of a huge sample over its whole frame.
        for index in np.flatnonzero(peaks > _ROUNDING / np.finfo(self.precision).eps):
            own = slice(index * frame, (index + 1) * frame)
            super().fill(x[own.start :], noise[index:], frame, score[own], amplitude[own])


@kernel(inline=False)
def _correlate(
    x: NDArray[Any],
    span: int,
    norm: float,
    noise: NDArray[Any],
    frame: int,
    transform: tuple[NDArray[Any], NDArray[Any], NDArray[Any]],
    score: NDArray[Any],
    amplitude: NDArray[Any],
    peaks: NDArray[Any],
) -> None:
    """As `correlation`. `peaks` gets each frame's largest sample, in standard deviations."""
    standard, step = np.empty(frame + span - 1, x.dtype), frame // 2
    planes, roots, spectrum = transform
    for index in range(len(peaks)):
        model, first = noise[index], index * frame
        product = amplitude[first : first + frame]
        r, power = standard[: len(product) + span - 1], zeros(score)
        standardise(x[first : first + len(r)], model["centre"], model["scale"], r)
        for n in range(0, len(r), LANES):
            power = maximum(power, abs2(load(r, n)))
        peaks[index] = largest(power) ** 0.5
        for n in range(0, len(product), step if is_complex(x) else frame):
            convolve(r[n:], product[n:], step, planes, roots, spectrum)
        for n in range(0, len(product), LANES):
            store(score, first + n, abs(load(product, n)))
            store(product, n, load(product, n) * (model["scale"] / norm))
