"""Linear fits that ignore outliers. A design has its terms in rows, and samples along them."""

import math
from typing import Any

import numpy as np

from ..learning.rows import fill_bumps
from ..learning.training import Values
from ..maths.kernel_sums import Progress

EFFICIENT = 2.11
"""The kernel size, in standard deviations, that is 95% efficient in Gaussian noise."""
_FINALISTS = 6
_MOST_STEPS = 100
_SETTLED = 1e-4  # kernel sizes


def weighted_fit(design: Values, target: Values, weights: Values) -> Any:
    """Weighted least squares; one fit for each row, if `weights` has several."""
    weighted = design * weights[..., None, :]
    return _solve(weighted @ design.T, weighted @ target)


def _solve(gram: Values, pull: Values) -> Any:
    """The slightest ridge, on each term's own scale, keeps a singular choice of samples finite."""
    diagonal = np.einsum("...ii->...i", gram)
    diagonal += 1e-14 * diagonal + 1e-200
    return np.linalg.solve(gram, pull[..., None])[..., 0]


def least_trimmed_squares(design: Values, target: Values) -> Values:
    """The fit with the least squared error on its better half (Rousseeuw and Van Driessen)."""
    random = np.random.default_rng(0)
    terms, count = design.shape
    half = min((count + terms + 1) // 2, count)

    def best_halves(fits: Values) -> tuple[Any, Any]:
        squares = np.square(fits @ design - target)
        return squares, np.partition(squares, half - 1)[:, :half]

    # Enough exact fits that one is likely to be free of outliers, were they 45% of the samples.
    picks = random.integers(count, size=(int(np.clip(12 / 0.55**terms, 64, 1000)), terms))
    few = design.T[picks].transpose(0, 2, 1)
    fits = _solve(few @ few.transpose(0, 2, 1), (few @ target[picks, None])[..., 0])
    fits = fits[best_halves(fits)[1].sum(axis=1).argsort()[:_FINALISTS]]
    # With many terms none may be clean, so the median starts too, and a fit to the central half.
    reach = np.square(design).sum(axis=0)
    central = weighted_fit(design, target, reach <= np.partition(reach, half - 1)[half - 1])
    fits = np.vstack([fits, np.zeros(terms), central])
    for _ in range(4):
        squares, kept = best_halves(fits)
        fits = weighted_fit(design, target, squares <= kept[:, -1:])
    return np.asarray(fits[best_halves(fits)[1].sum(axis=1).argmin()])


def inlier_scale(errors: Values) -> float:
    """The standard deviation of the errors that lie within three of it."""
    ranked, count = np.sort(abs(errors)), len(errors)
    for _ in range(6):
        scale = 1.4826 * ranked[count // 2]
        count = int(np.searchsorted(ranked, 3 * scale, "right"))
    return float(scale)


def resolution(target: Values) -> float:
    """The least scale of errors: half a step of a coarsely quantised target, or else rounding."""
    levels, counts = np.unique(target[:: len(target) // 4096 + 1], return_counts=True)
    common = levels[counts >= max(0.02 * counts.sum(), 3)]
    if len(common) >= 3:
        return float(np.diff(common).min() / 2)
    return 1e-9 * float(np.median(abs(target))) or 1e-12 * float(abs(target).max()) or 1.0


def maximise_correntropy(
    design: Values, target: Values, fit: Values, size: float, tell: Progress
) -> Values:
    """Climb from `fit` by least squares, weighted with the kernel of each error."""
    weights, errors = np.empty((1, len(target))), target - fit @ design
    for done in range(_MOST_STEPS):
        fill_bumps(errors[None], np.zeros((1, 1)), size, weights)
        step = weighted_fit(design, errors, weights[0])
        moved = step @ design
        fit, errors = fit + step, errors - moved
        if math.sqrt(np.square(moved) @ weights[0] / weights.sum()) < _SETTLED * size:
            break
        tell(done / _MOST_STEPS)
    tell(1)
    return fit
