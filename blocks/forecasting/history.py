"""From a record to what the models see: scaled, cut to its recent part, and repaired."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from .kernel_regression import is_nonlinear, predictions
from .outliers import clipped, normalised, repaired
from .seasons import SEARCHED, find_seasons

FEWEST_SAMPLES = 6
FITTED, FITTED_CYCLES = 4000, 8
"""The models see this many of the last samples, or this many cycles if that is more."""
FORESEEN = 0.5
"""A spike is real if a kernel model predicts all but this share of it."""
DROP = 10.0
"""A past that was this many times as large as the present would drown it, and is left out."""
_SHORTEST_STRETCH, _FEWEST_STRETCHES = 12, 3  # a size is measured on each; three must be left
_MASKING = 0.02  # a smaller share of outliers hides no season
_FEWEST_AFTER_SILENCE = 24  # with fewer samples after them, leading zeros are kept


class History(NamedTuple):
    """The recent past of a series, without outliers or gaps, and what is known about it."""

    series: NDArray[Any]
    unit: float
    """The series is in multiples of this."""
    missing: NDArray[Any]
    seasons: list[int]
    outliers: int
    nonlinear: bool
    dropped: int = 0
    """How many outliers were cut from the end."""


def _from_its_start(x: NDArray[Any]) -> NDArray[Any]:
    """Return the series from its first known sample, less any silence before it starts."""
    x = x[np.isfinite(x).argmax() :]
    start = int((x != 0).argmax())
    is_silence = start > np.count_nonzero(x[start:] == 0)  # not just a series with many zeros
    return x[start:] if is_silence and len(x) - start >= _FEWEST_AFTER_SILENCE else x


def _since_last_drop(x: NDArray[Any], cycle: int) -> int:
    """Return how many samples follow a lasting drop in the series' size; all, if there is none."""
    length = max(cycle, _SHORTEST_STRETCH)
    if (count := (len(x) - 1) // length) <= _FEWEST_STRETCHES + 1:
        return len(x)
    stretches = abs(x[1:] - x[:-1])[::-1][: count * length].reshape(count, length)
    sizes = np.sort(stretches)[:, 3 * length // 4]  # the newest first
    is_loud = sizes > DROP * sizes[:_FEWEST_STRETCHES].max()
    quiet = int(is_loud.argmax()) - 1  # the drop may lie in the stretch after the last loud one
    has_dropped = quiet >= _FEWEST_STRETCHES and is_loud[quiet + 1 :].mean() > 0.5
    return quiet * length if has_dropped else len(x)


def history_of(
    x: NDArray[Any], given: list[int] | None, expected: Collection[int], robust: bool
) -> History:
    """Prepare a record whose last sample is known. Unless seasons are `given`, they are found."""
    longest = max(given or [1])
    x = x[-max(SEARCHED, FITTED_CYCLES * longest) :].astype(float)
    if (count := np.count_nonzero(np.isfinite(x))) < FEWEST_SAMPLES:
        raise BlockError(f"needs at least {FEWEST_SAMPLES} samples, and the series has {count}.")
    x = _from_its_start(x)
    if len(x) < 2 * longest:
        raise BlockError(
            f"needs two cycles of {longest:,} samples, and the series has {len(x):,}.",
            parameter="season",
        )
    missing = ~np.isfinite(x)
    whole, unit = normalised(x, missing)
    guide = clipped(whole) if robust else whole
    seasons = find_seasons(guide, expected) if given is None else given
    cycle = max(seasons, default=0)
    kept = min(max(FITTED, FITTED_CYCLES * cycle), len(whole))
    if not np.count_nonzero(missing[-kept:]):  # a line across a gap would pass for a quiet spell
        kept = _since_last_drop(whole[-kept:], cycle)
    series, missing = whole[-kept:], missing[-kept:]
    # In a series that is mostly zero and never below, such as rare sales, the spikes are the data.
    is_sparse = 2 * np.count_nonzero(series) < kept and series.min() == 0
    if not robust or is_sparse or kept - np.count_nonzero(missing) < FEWEST_SAMPLES:
        return History(series, unit, missing, seasons, 0, is_nonlinear(series))

    mended, outliers = repaired(
        series, guide if kept == len(whole) else clipped(series), missing, seasons
    )
    if (nonlinear := is_nonlinear(mended)) and outliers.any():
        # A spike that the kernel model foresees, such as a laser's collapse, is no outlier.
        foreseen = outliers & (abs(series - predictions(mended)) < FORESEEN * abs(series - mended))
        mended, outliers = np.where(foreseen, series, mended), outliers & ~foreseen
    replaced = int(np.count_nonzero(outliers))
    if given is None and replaced > _MASKING * kept and len(whole) == kept:
        seasons = find_seasons(mended, expected) or seasons  # a weak season may only show now
    # Outliers at the end have no neighbours to replace them by, so they are forecast instead.
    dropped = int((outliers | missing)[::-1].argmin())
    if (end := kept - dropped) < max(FEWEST_SAMPLES, 2 * max(seasons, default=0)):
        dropped, end = 0, kept
    return History(mended[:end], unit, missing[:end], seasons, replaced, nonlinear, dropped)
