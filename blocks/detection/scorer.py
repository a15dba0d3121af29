"""A statistic joined to its template."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import in_parallel
from corrflow.runtime.arrays import read_only

from ..maths.robust import REFERENCE
from .noise_model import describe_noise, noise_dtype
from .statistics import fitted_correntropy, plain_correntropy

_DESCRIBING = 4.0  # nanoseconds for each sample


def frame_for(span: int) -> int:
    """A pulse must be a small part of the frame that its noise is measured in."""
    return max(REFERENCE, 1 << (8 * span - 1).bit_length())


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
        self.norm = (
            self.peak * float(np.sqrt((abs(self.taps) ** 2).sum())) if self.fits_amplitude else 1.0
        )
        self.tile = REFERENCE
        """The windows that a thread takes at a time. A frame is a whole number of tiles."""
        self.nanoseconds = len(self.taps) * (2.0 if statistic is fitted_correntropy else 0.2)
        """Roughly, for each window."""

    def describe(self, x: NDArray[Any], first: int, frame: int) -> NDArray[Any]:
        """The noise in each frame of the windows from `x[first]` on."""
        windows = len(x) - first - len(self.template) + 1
        noise = np.empty(-(-windows // frame), noise_dtype(x.dtype))
        describe_noise(read_only(x), first, frame, len(self.template), self.kernel_size, noise)
        return noise

    def slide(
        self, x: NDArray[Any], first: int, frame: int, score: NDArray[Any], amplitude: NDArray[Any]
    ) -> NDArray[Any]:
        """Score the windows from `x[first]` on, and return the noise in each frame of them."""
        noise = np.empty(-(-len(score) // frame), noise_dtype(x.dtype))
        x, share, reach = read_only(x), frame // self.tile, len(self.template) - 1

        def work(low: int, high: int) -> None:
            early, late = low // share, -(-high // share)
            models = self.describe(x[: first + late * frame + reach], first + early * frame, frame)
            noise[early:late] = models
            own = slice(low * self.tile, high * self.tile)
            models = self._as_seen(models.repeat(share)[low % share :])
            self.fill(x[first + own.start :], models, self.tile, score[own], amplitude[own])

        in_parallel(work, -(-len(score) // self.tile), self.tile * (_DESCRIBING + self.nanoseconds))
        return noise

    def scores(self, x: NDArray[Any], model: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Score and amplitude along a signal, under one noise model."""
        count = len(x) - len(self.template) + 1
        score, amplitude = np.empty(count, x.real.dtype), np.empty(count, x.dtype)
        models = self._as_seen(model.repeat(-(-count // self.tile)))
        self.fill(read_only(x), models, self.tile, score, amplitude)
        return score, amplitude

    def of_columns(self, table: NDArray[Any], model: NDArray[Any]) -> Callable[[Any], None]:
        """A function that fills its argument with the scores of the table's present columns."""
        count = table.shape[1]
        given = read_only(table.reshape(-1)), self.taps, self.places * count, self._as_seen(model)
        amplitude = np.empty(count, table.dtype)
        return lambda score: self.statistic(*given, count, score, amplitude)

    def fill(
        self,
        x: NDArray[Any],
        noise: NDArray[Any],
        frame: int,
        score: NDArray[Any],
        amplitude: NDArray[Any],
    ) -> None:
        self.statistic(x, self.taps, self.places, noise, frame, score, amplitude)
        if self.peak != 1:
            amplitude *= 1 / self.peak

    def _as_seen(self, noise: NDArray[Any]) -> NDArray[Any]:
        if not self.centred:
            noise = noise.copy()
            noise["centre"] = 0
        return noise
