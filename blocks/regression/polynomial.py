"""Linear and polynomial regression."""

from typing import Annotated, Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from corrflow.runtime import Auto, BlockError, Param

from .fitted import Estimator, some_of
from .reweighting import (
    EFFICIENT,
    inlier_scale,
    least_trimmed_squares,
    maximise_correntropy,
    resolution,
)

MAX_TERMS = 64
_MAX_DESIGN = 2**27


class _Regression(Estimator):
    degree: Annotated[int, Param("The highest power of each channel", ge=1, le=10)] = 1

    def coefficients(self, design: NDArray[Any], target: NDArray[Any]) -> NDArray[Any]:
        raise NotImplementedError

    def fewest_lessons(self, channels: int) -> int:
        return self.degree * channels + 1

    def features(self, z: NDArray[Any]) -> NDArray[Any]:
        degree = self.degree if self.weights is None else self.weights.size // len(z)
        powers = [z]
        while len(powers) < degree:
            powers.append(powers[-1] * z)
        return np.concatenate(powers)

    def fit(self, z: NDArray[Any], target: NDArray[Any]) -> None:
        terms = self.degree * len(z) + 1
        if terms > MAX_TERMS or terms * len(target) > _MAX_DESIGN:
            raise BlockError(
                f"has {terms} terms and {len(target):,} samples. The most is {MAX_TERMS} terms, "
                f"and {_MAX_DESIGN:,} for terms × samples."
            )
        design = np.vstack([np.ones(len(target)), self.features(z)])
        if len(_undetermined(design[:, some_of(len(target))])) and len(_undetermined(design)):
            raise BlockError(
                "cannot tell its terms apart: a channel is a combination of the others, or has too "
                "few different values for this degree."
            )
        fit = self.coefficients(design, target)
        self.level, self.weights = fit[0], fit[None, 1:]

    def report(self) -> dict[str, Any]:
        """The coefficients are in the input's own unit, by channel and then by rising power."""
        if self.weights is None:
            return {}
        curves = self.weights.reshape(-1, len(self.unit)).T
        plain = np.zeros((len(curves), curves.shape[1] + 1))
        for row, curve, centre, unit in zip(plain, curves, self.centre, self.unit, strict=True):
            found = Polynomial([0, *curve])(Polynomial([-centre / unit, 1 / unit]))
            row[: len(found)] = list(found)
        intercept, coefficients = self.level + plain[:, 0].sum(), plain[:, 1:].ravel().tolist()
        return {"intercept": intercept, "coefficients": coefficients} | self.results


def _undetermined(design: NDArray[Any]) -> NDArray[Any]:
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

    def coefficients(self, design: NDArray[Any], target: NDArray[Any]) -> NDArray[Any]:
        norms = np.linalg.norm(design, axis=1)
        return np.asarray(np.linalg.lstsq(design.T / norms, target, rcond=1e-15)[0] / norms)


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
        float | Auto, Param("σ, in the unit of desired; auto is 2.11 × the inliers' error", gt=0)
    ] = "auto"

    def fewest_lessons(self, channels: int) -> int:
        return 2 * super().fewest_lessons(channels)

    def coefficients(self, design: NDArray[Any], target: NDArray[Any]) -> NDArray[Any]:
        few, least = some_of(len(target), 400 + 25 * len(design)), resolution(target)
        fit = least_trimmed_squares(design[:, few], target[few])
        for terms, values in (design[:, few], target[few]), (design, target):
            # A fit hugs its own samples, so the errors of a short record understate the noise.
            slack = 1 + 2 * len(terms) / (len(values) - len(terms))
            scale = max(slack * inlier_scale(values - fit @ terms), least)
            size = EFFICIENT * scale if self.kernel_size == "auto" else self.kernel_size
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
