"""Linear and polynomial regression."""

import math
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import Auto, BlockError, Param

from ..common.feature_rows import tile_for
from ..common.training import Values, over_tiles
from ..maths.robust import inlier_scale
from ..maths.subsampling import some_of
from .estimator import Estimator
from .reweighting import (
    EFFICIENT,
    least_trimmed_squares,
    maximise_correntropy,
    normal_equations,
    resolution,
)

MAX_TERMS = 64
_MAX_DESIGN, _STRETCH = 2**26, 4096
_WELL_POSED = 1e-7  # below this, the normal equations would lose half of the digits


class _Regression(Estimator):
    degree: Annotated[
        int, Param("Degree of the polynomial: the highest power of each channel", ge=1, le=10)
    ] = 1

    def fewest_samples(self, channels: int) -> int:
        return self.degree * channels + 1

    def features(self, z: Values) -> Values:
        degree = self.weights.size // len(z)
        return _raise_powers(np.tile(z, (degree, 1)), len(z)) if degree > 1 else z

    def design(self, x: Values, first: int, stop: int) -> Values:
        """A row of ones, and then the features."""
        terms = np.empty((1 + self.degree * x.shape[1], stop - first))
        terms[0] = 1
        self.standardised(x, first, stop, terms[1 : 1 + x.shape[1]])
        _raise_powers(terms[1:], x.shape[1])
        return terms

    def fit(self, x: Values, desired: Values, offset: float) -> None:
        if (terms := self.degree * x.shape[1] + 1) > MAX_TERMS:
            raise BlockError(f"would have {terms:,} terms, and the most is {MAX_TERMS}.")
        fit = self.coefficients(x, desired, offset)
        self.level, self.weights = fit[0], fit[None, 1:]

    def coefficients(self, x: Values, desired: Values, offset: float) -> Values:
        raise NotImplementedError

    def whole_design(self, x: Values) -> Values:
        if len(x) > (most := _MAX_DESIGN // (self.degree * x.shape[1] + 1)):
            raise BlockError(f"can fit so many terms to {most:,} samples, and has {len(x):,}.")
        design = self.design(x, 0, len(x))
        if len(_undetermined(design[:, some_of(len(x))])) and len(_undetermined(design)):
            raise BlockError(
                "cannot tell its terms apart: a channel is a combination of the others, or has too "
                "few different values for this degree."
            )
        return design

    def report(self) -> dict[str, Any]:
        """The coefficients are in the input's own unit, by channel and then by rising power."""
        if self.weights is None:
            return {}
        curves = self.weights.reshape(-1, len(self.unit))
        plain, origin = np.zeros((len(curves) + 1, len(self.unit))), -self.centre / self.unit
        for power, weights in enumerate(curves, 1):
            for k in range(power + 1):
                plain[k] += math.comb(power, k) * weights * origin ** (power - k) / self.unit**k
        intercept, coefficients = self.level + plain[0].sum(), plain[1:].T.ravel().tolist()
        return {"intercept": intercept, "coefficients": coefficients} | self.results


def _raise_powers(rows: Values, channels: int) -> Values:
    """Fill the rows after the first channels with their rising powers."""
    for first in range(channels, len(rows), channels):
        np.multiply(rows[first - channels : first], rows[:channels], rows[first : first + channels])
    return rows


def _undetermined(design: Values) -> Values:
    """In rows, the changes of a fit that none of these samples would notice."""
    # Each sample counts alike, or one far point would seem to make the terms parallel.
    gram = design / np.einsum("ij,ij->j", design, design) @ design.T
    norms = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    powers, directions = np.linalg.eigh(gram / norms / norms[:, None])
    return np.asarray(directions.T[powers < 1e-13] / norms)


class LeastSquaresRegression(_Regression, examples=[{}, {"degree": 2}]):
    """The line or polynomial with the least squared error: output = b + Σ wᵢⱼ · xᵢʲ.

    It learns from `train` and `desired`, or without `train` from `x` and `desired`.

    >>> LeastSquaresRegression()([0, 1, 2, 3, 4], [1, 2, 3, 4, 55]).round(6)
    array([-9.,  2., 13., 24., 35.])
    """

    def coefficients(self, x: Values, desired: Values, offset: float) -> Values:
        def products(first: int, stop: int) -> Values:
            design = self.design(x, first, stop)
            target = np.subtract(desired[first:stop], offset, dtype=float)
            return np.asarray(normal_equations(design, target, design[:1])[0])

        terms = self.degree * x.shape[1] + 1
        sums = over_tiles(products, len(x), tile_for(terms), terms**2 / 8, self.context.progress)
        norms = np.sqrt(sums.diagonal())
        powers, directions = np.linalg.eigh(sums[:-1] / norms / norms[:, None])
        if powers[0] > _WELL_POSED:
            return np.asarray(directions @ (sums[-1] / norms @ directions / powers) / norms)
        design, triangle = self.whole_design(x), np.empty((0, terms + 1))
        for first in range(0, len(x), _STRETCH):
            part = slice(first, first + _STRETCH)
            rows = np.c_[design[:, part].T / norms, np.subtract(desired[part], offset, dtype=float)]
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, rows]), "r"))
            self.context.progress(min(part.stop / len(x), 1))
        return np.asarray(np.linalg.lstsq(triangle[:, :-1], triangle[:, -1], 1e-15)[0] / norms)


class CorrentropyRegression(
    _Regression, baseline=LeastSquaresRegression, examples=[{}, {"degree": 2, "kernel_size": 2}]
):
    """The line or polynomial that maximises Σ k(desired − output), and so ignores outliers.

    Principe's slides (2007). It starts from least trimmed squares, so outliers in `x` do
    not capture it either. The ports are those of `LeastSquaresRegression`, which is 5% more
    efficient in Gaussian noise. Over half of the samples must follow the model.

    >>> CorrentropyRegression()([0, 1, 2, 3, 4], [1, 2, 3, 4, 55]).round(6)
    array([1., 2., 3., 4., 5.])
    """

    kernel_size: Annotated[
        float | Auto,
        Param(
            "Width σ of the kernel, in the unit of `desired`; `auto` is 2.11 × the inliers' error",
            gt=0,
        ),
    ] = "auto"

    def fewest_samples(self, channels: int) -> int:
        return 2 * super().fewest_samples(channels)

    def coefficients(self, x: Values, desired: Values, offset: float) -> Values:
        design, target = self.whole_design(x), np.subtract(desired, offset, dtype=float)
        few, least = some_of(len(target), 400 + 25 * len(design)), resolution(target)
        fit = least_trimmed_squares(design[:, few], target[few])
        for terms, values in (design[:, few], target[few]), (design, target):
            # A fit hugs its own samples, so the errors of a short record understate the noise.
            slack = 1 + 2 * len(terms) / (len(values) - len(terms))
            some = some_of(len(values), 2**14)
            scale = max(slack * inlier_scale(values[some] - fit @ terms[:, some]), least)
            size = EFFICIENT * scale if self.kernel_size == "auto" else self.kernel_size
            size = min(max(size, 1e-150), 1e150)
            fit = maximise_correntropy(terms, values, fit, size, self.context.progress)
        for _ in range(len(design)):
            errors = target - fit @ design
            outliers = abs(errors) > 2 * size
            inliers = np.flatnonzero(~outliers)
            if not len(inliers):
                raise BlockError("is so small that no sample fits.", parameter="kernel_size")
            if not len(free := _undetermined(design[:, inliers[some_of(len(inliers))]])):
                break
            # A channel that is rarely on: its samples are no outliers, but all that fixes its term.
            effects = free @ design
            felt = np.flatnonzero((abs(effects) > 1e-6 * abs(effects).max()).any(axis=0))
            felt = felt[some_of(len(felt))]
            if not outliers[felt].any():
                break
            fit = fit + least_trimmed_squares(effects[:, felt], errors[felt]) @ free
            fit = maximise_correntropy(design, target, fit, size, self.context.progress)
        self.results.update(kernel_size=size, share_of_outliers=float(outliers.mean()))
        return fit
