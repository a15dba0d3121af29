"""Minimum average correlation energy filters, on pixels and on their kernel features."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Axis,
    BlockError,
    In,
    Inlet,
    Matrix,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    state,
)

from ..regression.fitted import Fitted

_CLIP = 3.0  # standard deviations of the pixels
_WIDTHS = 4.0  # at which the series takes the kernel and its spectrum as 0, wrong by 3e-4
_PEAK, _SIDELOBES = 2, 10  # pixels from the peak
_BATCH = 2**16  # pixels
_SMALLEST = 2 * _PEAK + 4
_MAX_TRAINING, _MAX_FEATURES = 1024, 2**27


def _example(length: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    return {"x": random.random((length // 500, 8, 9)), "train": random.random((3, 8, 9))}


class MACE(Fitted, example_inputs=_example, examples=[{}, {"regularization": 0}]):
    """Recognise an object, and find it, by the sharp peak of a correlation filter.

        h = D⁻¹X (XᴴD⁻¹X)⁻¹ 1

    Mahalanobis, Kumar and Casasent (1987). X has the spectra of the `train` images, and D is
    their mean power plus `regularization` times its average. With none, as first published, the
    filter is very sensitive to noise. Each image is standardised first.

    `score` is the correlation without a shift, and 1 for each training image. `peak` is the
    highest at any circular `shift` (rows, columns). `sidelobe_ratio` is its height in standard
    deviations of the 21×21 values around it, less the inner 5×5. `plane` is centred on no shift.
    """

    regularization: Annotated[
        float, Param("White noise to allow for, over the images' power", ge=0, le=1e9)
    ] = 10.0

    template: NDArray[Any] = state(learned=True)
    """The filter, indexed [feature, row, column]."""
    response: NDArray[Any] = state()
    """Its conjugate spectrum, in the precision of the signal."""
    around: NDArray[Any] = state()
    """The sidelobes' places, from the peak."""

    def feature_count(self) -> int:
        return 1

    def features(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """Of one standardised image."""
        return pixels[None]

    def setup(
        self,
        x: Inlet,
        train: Inlet | None,
        score: Outlet,
        peak: Outlet,
        sidelobe_ratio: Outlet,
        shift: Outlet,
        plane: Outlet | None,
    ) -> None:
        if not (train or self.load_from):
            raise BlockError("needs either `train` images or a model in load_from.")
        if min(x.shape) < _SMALLEST:
            raise BlockError(f"needs images of {_SMALLEST}×{_SMALLEST} or more, not {x.signal}.")
        self.await_lessons(x, train)
        score.unit = peak.unit = sidelobe_ratio.unit = ""
        shift.shape, shift.axes, shift.unit = (2,), (Axis("shift", ["rows", "columns"]),), "pixels"
        if plane:
            plane.unit = ""
            plane.axes = tuple(
                Axis(f"{name} shift", range(-(size // 2), size - size // 2), "pixels")
                for name, size in zip(("row", "column"), x.shape, strict=True)
            )
        reach = np.minimum(_SIDELOBES, (np.array(x.shape) - 1) // 2)
        places = np.indices(2 * reach + 1).reshape(2, -1) - reach[:, None]
        self.around = places[:, abs(places).max(axis=0) > _PEAK]

    def begin(self, x: NDArray[Any], train: NDArray[Any] | None) -> None:
        if train is not None:
            self.template = self._design(train)
        if self.template.shape != (self.feature_count(), *x.shape[1:]):
            raise BlockError(
                f"was saved for images of {'×'.join(map(str, self.template.shape[1:]))}, and these "
                f"are {x.shape[1]}×{x.shape[2]}.",
                parameter="load_from",
            )
        self.response = np.fft.rfft2(self.template).conj().astype(np.result_type(x, 1j))

    def _spectra(self, image: NDArray[Any]) -> NDArray[Any]:
        from scipy import fft

        pixels = image - image.flat[0]  # so that a blank image is exactly 0
        pixels /= abs(pixels).max() or 1
        pixels -= pixels.sum() / pixels.size
        pixels *= 1 / (math.sqrt(np.square(pixels).sum() / pixels.size) or 1)
        spectra = fft.rfft2(self.features(pixels))
        spectra[:, 0, 0] = 0
        return np.asarray(spectra)

    def _design(self, images: NDArray[Any]) -> NDArray[Any]:
        count, height, width = images.shape
        most = min(_MAX_TRAINING, _MAX_FEATURES // (self.feature_count() * height * width))
        if not 1 <= count <= most:
            raise BlockError(f"learns from 1 to {most:,} images of this size, and has {count:,}.")
        spectra = np.empty((count, self.feature_count(), height, width // 2 + 1), complex)
        power = np.zeros(spectra.shape[2:])
        for n, image in enumerate(images):
            if image.min() == image.max():
                raise BlockError(f"cannot learn from training image {n}, which is blank.")
            spectra[n] = self._spectra(image.astype(float))
            power += np.square(abs(spectra[n])).sum(axis=0)
            self.context.progress((n + 1) / count)
        # Most columns of a real image's half spectrum stand for two.
        shares = np.where(2 * np.arange(width // 2 + 1) % width, 2, 1) / (height * width)
        power += (self.regularization + 1e-12) * (power * shares).sum()
        spectra *= np.sqrt(shares / power)
        flat = spectra.reshape(count, -1).view(float)
        gram = flat @ flat.T
        mix = np.linalg.lstsq(gram, np.ones(count), rcond=1e-12)[0]
        if abs(gram @ mix - 1).max() > 1e-3:
            raise BlockError(
                "cannot give 1 for every training image, as some are combinations of the others."
            )
        spectrum = np.tensordot(mix, spectra, 1) / np.sqrt(shares * power)
        return np.fft.irfft2(spectrum, (height, width))

    def work(
        self,
        x: In[Matrix[Real]],
        train: In[Matrix[Real]] | None,
        score: Out[Real],
        peak: Out[Real],
        sidelobe_ratio: Out[Real],
        shift: Out[Vector[Real]],
        plane: Out[Matrix[Real]] | None,
    ) -> None:
        shape, batch = np.array(x.shape[1:]), max(_BATCH // math.prod(x.shape[1:]), 1)
        for first in range(0, len(x), batch):
            part = slice(first, first + batch)
            planes = np.array([self._correlate(image) for image in x[part]])
            flat = planes.reshape(len(planes), -1)
            places = np.column_stack(np.divmod(flat.argmax(axis=1), shape[1]))
            near = (places[:, :, None] + self.around) % shape[:, None]
            lobes = np.take_along_axis(flat, near[:, 0] * shape[1] + near[:, 1], axis=1)
            lobes = np.ascontiguousarray(lobes)  # each row is then summed alike in any batch
            score[part], peak[part] = flat[:, 0], flat.max(axis=1)
            sidelobe_ratio[part] = (peak[part] - lobes.mean(axis=1)) / lobes.std(axis=1).clip(1e-12)
            shift[part] = (places + shape // 2) % shape - shape // 2
            if plane is not None:
                plane[part] = np.fft.fftshift(planes, (1, 2))
            self.context.progress(min((first + batch) / len(x), 1))

    def _correlate(self, image: NDArray[Any]) -> NDArray[Any]:
        from scipy import fft

        spectra = self._spectra(image)
        spectra *= self.response
        return np.asarray(fft.irfft2(spectra.sum(axis=0), image.shape))


class CorrentropyMACE(MACE, baseline=MACE, examples=[{}, {"kernel_size": 0.4}]):
    """MACE in the kernel's feature space, where a wild pixel counts for little.

    Principe's slides (2007). The kernel of two pixels is written as a short cosine series,
    k(a − b) = Σ wⱼ·cos(ωⱼ·(a − b)), so each image becomes a few images of sines and cosines.
    They share one power spectrum, and FFTs replace the published sum over all pairs of pixels.
    Pixels are clipped at 3 standard deviations. The ports are those of `MACE`, which with the
    same regularization does as well in Gaussian noise, and behind a clipper in impulses too.
    """

    kernel_size: Annotated[
        float, Param("σ, in standard deviations of an image's pixels", ge=0.1, le=100)
    ] = 2.0

    size: float = state(0.0, learned=True)

    def _series(self) -> tuple[float, int]:
        """ω₁, and the number of harmonics."""
        self.size = self.size or self.kernel_size
        step = math.tau / (2 * _CLIP + _WIDTHS * self.size)
        return step, math.ceil(_WIDTHS / self.size / step)

    def feature_count(self) -> int:
        return 2 * self._series()[1]

    def features(self, pixels: NDArray[Any]) -> NDArray[Any]:
        step, harmonics = self._series()
        angle = pixels.clip(-_CLIP, _CLIP) * step
        waves = np.empty((harmonics, 2, *pixels.shape), pixels.dtype)
        waves[0] = np.cos(angle), np.sin(angle)
        twice, before = 2 * waves[0, 0], np.array([1, 0], pixels.dtype)[:, None, None]
        for j in range(1, harmonics):  # Chebyshev's recurrence
            np.multiply(twice, waves[j - 1], out=waves[j])
            waves[j] -= before
            before = waves[j - 1]
        roots = np.exp(-0.25 * (step * self.size * np.arange(1, harmonics + 1)) ** 2)
        waves *= roots.astype(pixels.dtype)[:, None, None, None]
        return waves.reshape(-1, *pixels.shape)
