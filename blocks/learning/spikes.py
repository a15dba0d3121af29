"""Tell the spikes of sparse sources, such as heartbeats and blinks, from impulsive noise.

Both lie far outside the other samples. But a source's spikes come again and again along its one
direction among the channels, where an impulse has a direction of its own, or strikes one channel.
Angles are measured between whitened samples, by the square of their sine.
"""

from typing import Any

import numpy as np

from corrflow.runtime import kernel

from ..common.training import Values
from ..maths.kernel_sums import Progress
from ..maths.subsampling import some_of
from .whitening import Whitening, whitening_of

# These were tuned together on the records that docs/accuracy.md names, and on generated sources.
_NOISE = 3  # times the ordinary samples' power, that may lie across a spike's direction
_WIDEST = 0.09  # the widest angle between two spikes of one source, 17°
_ROUNDING = 1e-6  # the narrowest that single precision can tell
_COMPARED = 512  # outliers that each one is compared with
_APART = 16  # samples; closer outliers may be one impulse that rings
_LIKE_SIZE = 4  # a spike vouches for one of up to so many times its size
_RECURRENCES = 3  # it takes so many to vouch for it, and twice those that chance would give
_WIDER = 3  # chance is counted in a cone that is so many times as wide
_SHARED = 0.1  # of a channel's variance; if the others explain less, it may be a source by itself
_IRREGULAR = 0.3  # the energy of odd spikes, such as two beats at once, over that of the others
_ALONG = 0.01  # the widest angle between a lone spike and a source that has been found, 6°


def with_spikes(samples: Values, core: Whitening, progress: Progress) -> Whitening:
    """Whiten again with the outliers of `core` that are spikes of a source, if there are any."""
    places = np.flatnonzero(~core.inliers)
    if len(places) <= _RECURRENCES:
        return core
    white = (samples[places] - core.centre) @ core.matrix
    spread = ~_in_one_channel(white, core.matrix)
    spikes = places[spread][_recurs(places[spread], white[spread])]
    if not len(spikes):
        return core
    kept = core.inliers.copy()
    kept[spikes] = True
    found = whitening_of(samples, kept, core.rank, progress)
    # Outliers that are small beside the spikes can do little harm, and are mostly spikes too.
    others = np.flatnonzero(~kept)
    energies = _powers((samples[others] - found.centre) @ found.matrix)
    order = np.argsort(energies, kind="stable")
    budget = _IRREGULAR * _powers((samples[spikes] - found.centre) @ found.matrix).sum()
    if len(irregular := others[order[np.cumsum(energies[order]) < budget]]):
        kept[irregular] = True
        found = whitening_of(samples, kept, core.rank, progress)
    return found if found.rank == core.rank else core


def along_sources(sources: Values, is_sparse: Values) -> Values:
    """Mark the outliers, given as rows of separated sources, that lie along one sparse source."""
    powers = np.square(sources)
    along = powers.max(axis=1)
    is_alone = powers.sum(axis=1) - along < np.minimum(
        _ALONG * along, _NOISE * sources.shape[1] + _ALONG**2 * along
    )
    return np.asarray(is_alone & is_sparse[powers.argmax(axis=1)])


def _powers(rows: Values) -> Values:
    return np.asarray(np.einsum("nc,nc->n", rows, rows))


def _in_one_channel(white: Values, matrix: Values) -> Values:
    """Mark the outliers that would be ordinary samples but for one channel."""
    units = np.maximum(abs(matrix).max(axis=1, keepdims=True), np.finfo(float).tiny)
    axes = matrix / units  # what a channel becomes when it is whitened
    axes *= np.linalg.norm(np.linalg.pinv(axes), axis=0)[:, None]  # for one standard deviation
    axes = axes[_powers(axes) > 1 / (1 - _SHARED)]
    along = (np.square(white @ axes.T) / _powers(axes)).max(axis=1, initial=0)
    powers = _powers(white)
    return np.asarray(powers - along < np.minimum(_NOISE * (white.shape[1] + 1), _WIDEST * powers))


def _recurs(places: Values, white: Values) -> Values:
    """Mark the outliers whose direction comes again at other times, more often than by chance."""
    others, sizes = some_of(len(places), _COMPARED), _powers(white) ** 0.5
    directions, across = (white / sizes[:, None]).astype(np.float32), white.shape[1] - 1
    allowed = (_NOISE * across / sizes**2).astype(np.float32)
    outliers, counts = (places, sizes, allowed), np.empty((2, len(places)), int)
    compared = tuple(values[others] for values in outliers)
    _count_alike(directions @ directions[others].T, outliers, compared, counts)
    near, around = counts
    by_chance = (around - near) / (float(_WIDER) ** across - 1)
    return np.asarray(near >= _RECURRENCES + 2 * by_chance)


@kernel
def _count_alike(cosines: Values, outliers: Any, compared: Any, counts: Values) -> None:
    """For each outlier, count those that vouch for it: within its cone, and within a wider one."""
    (places, sizes, allowed), (other_places, other_sizes, other_allowed) = outliers, compared
    for i in range(len(places)):
        near = around = 0
        for j in range(len(other_places)):
            angle = 1 - cosines[i, j] * cosines[i, j]
            cone = min(max(allowed[i] + other_allowed[j], _ROUNDING), _WIDEST)
            is_apart = abs(places[i] - other_places[j]) > _APART
            vouches = is_apart & (sizes[i] < _LIKE_SIZE * other_sizes[j])
            near += vouches & (angle < cone)
            around += vouches & (angle < _WIDER**2 * cone)
        counts[0, i], counts[1, i] = near, around
