"""Whitening that impulses do not tilt."""

from typing import NamedTuple

import numpy as np

from corrflow.runtime import BlockError

from ..maths.robust import median, order_statistic
from .training import Values

_OUTLYING = 10
"""Times the median squared Mahalanobis distance."""
_ROUNDS = 5


class Whitening(NamedTuple):
    """`(samples − centre) @ matrix` has unit covariance over the inliers."""

    centre: Values
    matrix: Values
    inliers: Values

    @property
    def rank(self) -> int:
        return int(self.matrix.shape[1])


def whitening(samples: Values, most: int | None = None, floor: float = 1e-12) -> Whitening:
    """Keep the `most` strongest directions, of those with over `floor` of the largest variance."""
    channels = np.ascontiguousarray(samples.T)
    found = _plain(channels, np.ones(len(samples), bool), most, floor)
    if not found.rank:
        raise BlockError("cannot learn from an input that is constant.")
    for _ in range(_ROUNDS):
        white = found.matrix.T @ (channels - found.centre[:, None])
        distances = np.einsum("cn,cn->n", white, white)
        # Bursty signals such as speech would be trimmed to their pauses, so nine tenths stay.
        least = order_statistic(distances, len(distances) * 9 // 10)
        inliers = distances <= max(_OUTLYING * median(distances), least)
        if np.count_nonzero(inliers != found.inliers) <= len(samples) // 500 and (
            inliers.all() or not found.inliers.all()
        ):
            break
        trimmed = _plain(channels, inliers, most, floor)
        if trimmed.rank < found.rank:  # the rare samples are all that some channel has
            break
        found = trimmed
    return found


def _plain(channels: Values, inliers: Values, most: int | None, floor: float) -> Whitening:
    kept = channels.compress(inliers, axis=1)
    centre, ranges = kept.mean(axis=1), np.ptp(kept, axis=1)
    kept -= centre[:, None]
    kept /= np.where(ranges > 0, ranges, np.inf)[:, None]
    spreads = np.sqrt(np.einsum("cn,cn->c", kept, kept))
    spreads[spreads == 0] = np.inf
    kept /= spreads[:, None]
    if len(kept) > kept.shape[1]:
        axes, roots, _ = np.linalg.svd(kept, full_matrices=False)
        variances = roots**2
    else:
        variances, axes = (found[..., ::-1] for found in np.linalg.eigh(kept @ kept.T))
    strong = np.flatnonzero(variances > floor * variances[0])[:most]
    scales = spreads * np.where(ranges > 0, ranges, 1) / np.sqrt(kept.shape[1])
    return Whitening(
        centre, axes[:, strong] / np.sqrt(variances[strong]) / scales[:, None], inliers
    )


def orthonormal(matrix: Values) -> Values:
    """The nearest matrix with orthonormal columns."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return np.asarray(left @ right)
