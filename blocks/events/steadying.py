"""Take drift and slow changes of level out of a record, as its envelopes have one scale."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..maths.robust import quantile
from ..maths.subsampling import some_of

_STRETCHES, _PROBES = 16, 128  # so many samples of a stretch give its level to about 10%
_DEGREE = 3  # of the polynomial that is taken for the drift
_CLEAR_DRIFT = 0.5  # its range, over the stretches' interquartile range; chance gives about 0.1
_SILENT = 1e-4  # of that range; a lower level is digital silence, or a tone without noise
_CLEAR_CHANGE = 2.0  # the ratio of a loud stretch's level to a quiet one's, above any by chance


def steadied(x: NDArray[Any]) -> NDArray[Any]:
    """Return a centred record without its drift, and at one level. A steady one stays as it is."""
    if len(x) - 2 <= _STRETCHES * _PROBES:
        return x
    places = some_of(len(x) - 2, _STRETCHES * _PROBES).reshape(_STRETCHES, _PROBES)
    times, probes = places.mean(axis=1), x[places].astype(float)
    lower, upper = quantile(probes.T, 0.25), quantile(probes.T, 0.75)
    spread = np.max(upper - lower)
    # Second differences do not see a slow tone, whose phase would pass for a change of level.
    levels = quantile(abs(probes - 2.0 * x[places + 1] + x[places + 2]).T, 0.5)
    drift = np.polynomial.Polynomial.fit(times, lower / 2 + upper / 2, _DEGREE)
    if np.ptp(drift(times)) > _CLEAR_DRIFT * spread:
        x = x - drift(np.arange(len(x)))
    is_live = levels > _SILENT * spread
    ranked = np.sort(levels[is_live])
    if len(ranked) < _STRETCHES // 4 or ranked[-2] < _CLEAR_CHANGE * ranked[1]:
        return x
    logarithms = np.interp(np.arange(len(x)), times[is_live], np.log(levels[is_live]))
    return np.asarray(x / np.exp(logarithms))
