"""Find the changes over a record that break ICA's model: a level that all sources share, and drift.

Both functions take the samples in order of time, and a matrix that turns them into sources.
"""

import numpy as np

from ..common.training import Values
from ..maths.robust import quantile
from ..maths.subsampling import some_of

_STRETCHES, _PROBES = 32, 32  # so many samples of a stretch give its level to about 15%
_LOUD = 0.9  # the quantile of the stretches' levels; a shorter loud part is trimmed as impulses
_QUIET = 0.6  # of that level; within this range, flat densities stay flat
_FEWEST_QUIET = 3  # stretches; fewer do no harm
_PEAKED = 0.35  # a source's median size over its top decile: 0.41 if Gaussian, 0.30 if Laplacian
_STRAIGHT = 0.9  # the correlation with time of a source that drifts; one cycle of a sine has 0.78

DRIFT_WARNING = (
    "a drift takes the place of a source, so the others may still be mixed. Filter the channels "
    "with HighPass first."
)


def loud_part(samples: Values, unmixing: Values) -> Values:
    """Return the samples without the stretches in which every source is quiet.

    They stay if all sources are peaked, as voices are: those separate at any level.
    """
    if len(samples) <= _STRETCHES * _PROBES:
        return samples
    places, sources = _probed(samples, unmixing)
    levels = sources[:, -1 - _PROBES // 8] - sources[:, _PROBES // 8]
    loud = np.sort(levels, axis=0)[int(_LOUD * _STRETCHES)]
    is_quiet = (levels < _QUIET * loud).all(axis=1)
    if np.count_nonzero(is_quiet) < _FEWEST_QUIET:
        return samples
    pooled = np.concatenate(sources[~is_quiet])
    sizes = abs(pooled - quantile(pooled, 0.5))
    if (quantile(sizes, 0.5) < _PEAKED * quantile(sizes, 0.9)).all():
        return samples
    lengths = np.diff(places[1:, 0], prepend=0, append=len(samples))
    return samples.compress(~is_quiet.repeat(lengths), axis=0)


def is_drift(samples: Values, unmixing: Values) -> bool:
    """Return whether some source is mostly a steady rise or fall."""
    if len(samples) <= _STRETCHES * _PROBES:
        return False
    places, sources = _probed(samples, unmixing)
    middles, times = sources[:, _PROBES // 2], places[:, _PROBES // 2]
    middles, times = middles - middles.mean(axis=0), (times - times.mean()) / times.std()
    spreads = sources[:, -1 - _PROBES // 8] - sources[:, _PROBES // 8]  # about 2σ
    sizes = np.hypot(middles.std(axis=0), np.median(spreads, axis=0) / 2)
    return bool((abs(times @ middles) / _STRETCHES > _STRAIGHT * sizes).any())


def _probed(samples: Values, unmixing: Values) -> tuple[Values, Values]:
    """Return some places in each stretch, and the sorted values of each source there."""
    places = some_of(len(samples), _STRETCHES * _PROBES).reshape(_STRETCHES, _PROBES)
    return places, np.sort(samples[places] @ unmixing, axis=1)
