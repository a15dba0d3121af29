"""Linear fits that ignore outliers. A design has its terms in rows, and samples along them."""

from typing import Any

import numpy as np

from corrflow.runtime import kernel

from ..common.feature_rows import fill_bumps
from ..common.training import Values, over_tiles
from ..maths.kernel_sums import Progress

EFFICIENT = 2.11
"""The kernel size, in standard deviations, that is 95% efficient in Gaussian noise."""
_FINALISTS = 6
_MOST_STEPS = 100
_STRETCH = 512  # samples, which stay in the fastest cache
_SETTLED = 1e-4  # kernel sizes


def weighted_fit(design: Values, target: Values, weights: Values) -> Any:
    """Weighted least squares; one fit for each row of `weights`."""
    sums = normal_equations(design, target, weights)
    return _solve(sums[:, :-1], sums[:, -1])


def normal_equations(design: Values, target: Values, weights: Values) -> Values:
    """For each row of weights, the terms' weighted products with each other and then the target."""
    sums = np.zeros((len(weights), len(design) + 1, len(design)))
    _add_weighted(np.ascontiguousarray(design), target, np.asarray(weights, float), sums)
    return sums


@kernel(inline=False, reorder=True)
def _add_weighted(design: Values, target: Values, weights: Values, sums: Values) -> None:
    terms, weighted = len(design), np.empty(_STRETCH)
    for fit in range(len(weights)):
        for first in range(0, len(target), _STRETCH):
            count, shares = min(_STRETCH, len(target) - first), weights[fit, first:]
            for i in range(terms):
                own = design[i, first:]
                for n in range(count):
                    weighted[n] = own[n] * shares[n]
                for j in range(i, terms + 1):
                    other, product = design[j, first:] if j < terms else target[first:], 0.0
                    for n in range(count):
                        product += weighted[n] * other[n]
                    sums[fit, j, i] += product
                    sums[fit, i, min(j, terms - 1)] = sums[fit, min(j, terms - 1), i]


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
    central = weighted_fit(design, target, reach[None] <= np.partition(reach, half - 1)[half - 1])
    fits = np.vstack([fits, np.zeros(terms), central])
    for _ in range(4):
        squares, kept = best_halves(fits)
        fits = weighted_fit(design, target, squares <= kept[:, -1:])
    return np.asarray(fits[best_halves(fits)[1].sum(axis=1).argmin()])


def resolution(target: Values) -> float:
    """The least scale of errors: half a step of a coarsely quantised target, or else rounding."""
    levels, counts = np.unique(target[:: len(target) // 4096 + 1], return_counts=True)
    common = levels[counts >= max(0.02 * counts.sum(), 3)]
    if len(common) >= 3:
        return float(np.diff(common).min() / 2)
    return 1e-9 * float(np.median(abs(target))) or 1e-12 * float(abs(target).max()) or 1.0


def maximise_correntropy(
    design: Values, target: Values, fit: Values, size: float, progress: Progress
) -> Values:
    """Climb from `fit` by least squares, weighted with the kernel of each error. Term 0 is 1."""

    def products(first: int, stop: int) -> Values:
        terms, weights = design[:, first:stop], np.empty((1, stop - first))
        errors = target[first:stop] - fit @ terms
        fill_bumps(errors[None], np.zeros((1, 1)), size, weights)
        return np.asarray(normal_equations(terms, errors, weights)[0])

    def meanwhile(_: float = 0) -> None:
        progress((done + 0.5) / _MOST_STEPS)

    for done in range(_MOST_STEPS):  # noqa: B007
        meanwhile()
        sums = over_tiles(products, len(target), 2**15, len(design) ** 2 / 12 + 3, meanwhile)
        step = _solve(sums[:-1].copy(), sums[-1])
        fit = fit + step
        if step @ sums[:-1] @ step < sums[0, 0] * (_SETTLED * size) ** 2:
            break
    progress(1)
    return fit
