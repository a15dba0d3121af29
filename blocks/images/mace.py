"""Minimum average correlation energy filters, on pixels and on their kernel features."""

import math
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import (
    Auto,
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

from ..common.models import damaged_model
from ..common.training import Trained, Values, over_tiles, training_record
from .planes import CLIP, PEAK, fill_waves, filter_spectra, find_peaks, standardise

_SIZE, _NARROWEST = 2.0, 0.1  # standard deviations of the pixels
_WIDTHS = 4.0  # at which the series takes the kernel and its spectrum as 0, wrong by 3e-4
_BATCH = 2**15  # pixels of features
_SMALLEST = 2 * PEAK + 4
_MAX_TRAINING, _MAX_FEATURES = 1024, 2**27


def _example(length: int) -> dict[str, Any]:
    random = np.random.default_rng(0)
    return {"x": random.random((length // 500, 8, 9)), "train": random.random((3, 8, 9))}


class MACE(Trained, example_inputs=_example, examples=[{}, {"regularization": 0}]):
    """Recognise an object, and find it, by the sharp peak of a correlation filter.

        h = D⁻¹X (XᴴD⁻¹X)⁻¹ 1

    Mahalanobis, Kumar and Casasent (1987). X has the spectra of the `train` images, and D is
    their mean power plus `regularization` times its average. With none, as first published, the
    filter is very sensitive to noise. Each image is standardised first.

    `score` is the correlation without a shift, and 1 for each training image. `peak` is the
    highest at any circular `shift` (rows, columns). `sidelobe_ratio` is its height in standard
    deviations of the 21×21 values around it, less the inner 5×5. `plane` is centred on no shift.

    >>> views = np.random.default_rng(0).normal(size=(3, 16, 16))
    >>> MACE()(np.roll(views[:1], (2, 5), axis=(1, 2)), train=views).shift
    array([[2., 5.]])
    """

    regularization: Annotated[
        float, Param("Power of the white noise to allow for, over that of the images", ge=0, le=1e9)
    ] = 10.0

    template: Values = state(learned=True)
    """The filter, indexed [feature, row, column]."""
    response: Values = state()
    """Its conjugate spectrum, in the precision of the signal."""

    def feature_count(self) -> int:
        return 1

    def features(self, pixels: Values) -> Values:
        """Of standardised images in rows: indexed [image, feature, pixel]."""
        return pixels[:, None]

    def calibrate(self, deviation: float) -> None:
        """Take note of the training images' typical standard deviation."""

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
        self.arrange(x, train)
        self.expect(x)
        score.unit = peak.unit = sidelobe_ratio.unit = ""
        shift.shape, shift.axes, shift.unit = (2,), (Axis("shift", ["rows", "columns"]),), "pixels"
        if plane:
            plane.unit = ""
            plane.axes = tuple(
                Axis(f"{name} shift", range(-(size // 2), size - size // 2), "pixels")
                for name, size in zip(("row", "column"), x.shape, strict=True)
            )

    def begin(self, x: Values, train: Values | None) -> None:
        from scipy import fft

        if train is None:
            self.require_model(template=(self.feature_count(), *x.shape[1:]))
        else:
            self.template = self._design(training_record(x, train, 1))
        self.response = fft.rfft2(self.template).conj().astype(np.result_type(x, 1j))
        self.response[:, 0, 0] = 0

    def _spectra(self, pixels: Values, shape: tuple[int, ...]) -> Values:
        from scipy import fft

        return np.asarray(fft.rfft2(self.features(pixels).reshape(len(pixels), -1, *shape)))

    def _design(self, images: Values) -> Values:
        from scipy import fft

        (count, height, width), (pixels, deviations) = images.shape, _standardised(images, float)
        if not deviations.all():
            blank = deviations.argmin()
            raise BlockError(f"cannot learn from training image {blank}, which is blank.")
        self.calibrate(float(np.sort(deviations)[count // 2]))
        size = self.feature_count() * height * width
        if count > (most := min(_MAX_TRAINING, _MAX_FEATURES // size)):
            raise BlockError(f"learns from at most {most:,} images of this size, not {count:,}.")
        spectra = np.empty((count, self.feature_count(), height, width // 2 + 1), complex)

        def transform(first: int, stop: int) -> Values:
            spectra[first:stop] = self._spectra(pixels[first:stop], (height, width))
            spectra[first:stop, :, 0, 0] = 0
            return np.asarray(np.square(abs(spectra[first:stop])).sum(axis=(0, 1)))

        power = over_tiles(transform, count, _BATCH // size + 1, 6 * size, self.context.progress)
        # Most columns of a real image's half spectrum stand for two.
        shares = np.where(2 * np.arange(width // 2 + 1) % width, 2, 1) / (height * width)
        power += (self.regularization + 1e-12) * (power * shares).sum()
        flat, gains = spectra.reshape(count, -1).view(float), np.sqrt(shares / power)
        spectra *= gains

        def products(first: int, stop: int) -> Values:
            return np.asarray(flat[:, first:stop] @ flat[:, first:stop].T)

        gram = over_tiles(products, flat.shape[1], 2**12, count**2 / 40, self.context.progress)
        mix = np.linalg.lstsq(gram, np.ones(count), rcond=1e-12)[0]
        if abs(gram @ mix - 1).max() > 1e-3:
            raise BlockError(
                "cannot give 1 for every training image, as some are combinations of the others."
            )
        spectrum = (mix @ flat).view(complex).reshape(spectra.shape[1:]) * (gains / shares)
        return np.asarray(fft.irfft2(spectrum, (height, width)))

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
        from scipy import fft

        def correlate(first: int, stop: int) -> None:
            part, found = slice(first, stop), np.empty((4, stop - first))
            spectra = self._spectra(_standardised(x[part], x.dtype)[0], x.shape[1:])
            sums, count = np.empty_like(spectra[:, 0]), len(spectra)
            filter_spectra(
                spectra.reshape(count, *response.shape), response, sums.reshape(count, -1)
            )
            planes = fft.irfft(fft.ifft(sums, axis=1, overwrite_x=True), x.shape[2])
            find_peaks(planes.reshape(len(planes), -1), x.shape[2], found)
            score[part], shift[part] = planes[:, 0, 0], found[2:].T
            peak[part], sidelobe_ratio[part] = found[:2]
            if plane is not None:
                plane[part] = fft.fftshift(planes, (1, 2))

        size, response = self.template.size, self.response.reshape(len(self.response), -1)
        if len(x):
            over_tiles(correlate, len(x), _BATCH // size + 1, 6 * size, self.context.progress)


def _standardised(images: Values, dtype: Any) -> tuple[Values, Values]:
    """In rows; and each one's standard deviation."""
    rows = np.ascontiguousarray(images, dtype).reshape(len(images), -1)
    pixels, deviations = np.empty(rows.shape, dtype), np.empty(len(rows))
    standardise(rows, pixels, deviations)
    return pixels, deviations


class CorrentropyMACE(MACE, baseline=MACE, examples=[{}, {"kernel_size": 0.12}]):
    """MACE in the kernel's feature space, where a wild pixel counts for little.

    Principe's slides (2007). The kernel of two pixels is written as a short cosine series,
    k(a − b) = Σ wⱼ·cos(ωⱼ·(a − b)), so each image becomes a few images of sines and cosines.
    They share one power spectrum, and FFTs replace the published sum over all pairs of pixels.
    Pixels are clipped at 3 standard deviations. The ports are those of `MACE`, which with the
    same regularization does as well in Gaussian noise, and behind a clipper in impulses too.

    >>> views, others = np.random.default_rng(0).normal(size=(2, 3, 16, 16))
    >>> spoilt = np.where(others[0] > 1.5, 100, views[0])
    >>> print(CorrentropyMACE()([others[1], spoilt], train=views).score.argmax())
    1
    """

    kernel_size: Annotated[
        float | Auto,
        Param(
            "Width σ of the kernel, in the unit of the training pixels; `auto` is 2 standard "
            "deviations",
            gt=0,
        ),
    ] = "auto"

    size: float = state(0.0, learned=True)
    """In standard deviations."""
    deviation: float = state(0.0, learned=True)

    def calibrate(self, deviation: float) -> None:
        self.deviation = deviation
        self.size = _SIZE if self.kernel_size == "auto" else min(self.kernel_size / deviation, 100)
        if self.size < _NARROWEST:
            least = f"{_NARROWEST * deviation:.3g}, a tenth of the pixels' standard deviation"
            raise BlockError(f"must be at least {least}.", parameter="kernel_size")

    def _series(self) -> tuple[float, int]:
        """ω₁, and the number of harmonics."""
        if not _NARROWEST <= self.size < math.inf:
            raise damaged_model("size")
        step = math.tau / (2 * CLIP + _WIDTHS * self.size)
        return step, int(_WIDTHS / self.size / step)

    def feature_count(self) -> int:
        return 2 * self._series()[1]

    def features(self, pixels: Values) -> Values:
        step, harmonics = self._series()
        waves = np.empty((len(pixels), 2 * harmonics, pixels.shape[1]), pixels.dtype)
        roots = np.exp(-0.25 * (step * self.size * np.arange(1, harmonics + 1)) ** 2)
        fill_waves(pixels, step, roots, waves)
        return waves

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size * self.deviation} if self.size else {}
