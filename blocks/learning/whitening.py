"""Whitening that impulses do not tilt."""

from typing import NamedTuple

import numpy as np

from corrflow.runtime import BlockError

from ..common.training import Values
from ..maths.blas import row_products
from ..maths.kernel_sums import Progress
from ..maths.subsampling import some_of

MAX_RANK = 256
_SPARE = 64
"""Further directions that a search for the strongest ones carries along."""
_OUTLYING = 10
"""Times the median squared Mahalanobis distance."""
_ROUNDS, _POWERS = 5, 3
_FLOOR = 1e-12
"""Directions with less of the largest variance are rounding error."""


class Whitening(NamedTuple):
    """`(samples − centre) @ matrix` has unit covariance over the inliers."""

    centre: Values
    matrix: Values
    inliers: Values
    white: Values
    """That product for the inliers, with a row for each direction."""

    @property
    def rank(self) -> int:
        return int(self.matrix.shape[1])


def whitening(
    samples: Values,
    most: int,
    progress: Progress,
    floor: float = _FLOOR,
    known: tuple[Values, Values] | None = None,
) -> Whitening:
    """Keep the `most` strongest directions, of those with over `floor` of the largest variance.

    Outliers show at once to a centre and a matrix that are `known` from much the same samples.
    """
    channels, inliers = samples.T.copy(), np.ones(len(samples), bool)
    if known:
        ordinary = _ordinary(known[1].T @ (channels - known[0][:, None]))
        kept = channels.compress(ordinary, axis=1)
        centre, matrix = _plain(kept.copy(), most, floor, progress)
        if matrix.size == known[1].size:
            return Whitening(centre, matrix, ordinary, matrix.T @ (kept - centre[:, None]))
    centre, matrix = _plain(channels.copy(), most, floor, progress)
    if not matrix.size:
        raise BlockError("cannot learn from an input that is constant.")
    for done in range(_ROUNDS + 1):
        ordinary = _ordinary(white := matrix.T @ (channels - centre[:, None]))
        is_settled = np.count_nonzero(ordinary != inliers) <= len(samples) // 500
        if done == _ROUNDS or (is_settled and (done or ordinary.all())):
            break
        trimmed = _plain(channels.compress(ordinary, axis=1), most, floor, progress)
        if trimmed[1].size < matrix.size:  # the rare samples are all that some channel has
            break
        (centre, matrix), inliers = trimmed, ordinary
    return Whitening(centre, matrix, inliers, white.compress(inliers, axis=1) if done else white)


def whitening_of(samples: Values, inliers: Values, most: int, progress: Progress) -> Whitening:
    """Whiten by the samples that are marked as `inliers`."""
    kept = samples.T.compress(inliers, axis=1)
    centre, matrix = _plain(kept.copy(), most, _FLOOR, progress)
    return Whitening(centre, matrix, inliers, matrix.T @ (kept - centre[:, None]))


def _ordinary(white: Values) -> Values:
    """Bursty signals such as speech would be trimmed to their pauses, so nine tenths stay."""
    distances = np.einsum("cn,cn->n", white, white)
    few = np.sort(distances[some_of(len(distances), 1024)])
    return np.asarray(distances <= max(_OUTLYING * few[len(few) // 2], few[len(few) * 9 // 10]))


def _plain(kept: Values, most: int, floor: float, progress: Progress) -> tuple[Values, Values]:
    """The centre and the matrix for rows of samples, which this overwrites."""
    centre, ranges = kept.mean(axis=1), np.ptp(kept, axis=1)
    gains = 1 / np.where(ranges > 1e-300, ranges, np.inf)
    kept -= centre[:, None]
    kept *= gains[:, None]
    products = row_products(kept, kept) if len(kept) <= MAX_RANK + _SPARE else None
    spreads = np.sqrt(
        np.einsum("cn,cn->c", kept, kept) if products is None else products.diagonal()
    )
    spreads[spreads == 0] = np.inf
    progress(0)
    if products is not None:
        variances, axes = np.linalg.eigh(products / spreads / spreads[:, None])
    else:  # as for images: all the directions would take minutes
        kept /= spreads[:, None]
        scores = np.random.default_rng(0).normal(size=(kept.shape[1], most + _SPARE))
        for _ in range(_POWERS):
            basis = np.linalg.qr(kept @ scores)[0]
            progress(0)
            scores = kept.T @ basis
        variances, axes = np.linalg.eigh(scores.T @ scores)
        axes = basis @ axes
    variances, axes = variances[::-1], axes[:, ::-1]
    strong = np.flatnonzero(variances > floor * variances[0])[:most]
    gains *= np.sqrt(kept.shape[1]) / spreads
    return centre, axes[:, strong] / np.sqrt(variances[strong]) * gains[:, None]


def orthonormal(matrix: Values) -> Values:
    """The nearest matrix with orthonormal columns."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)
