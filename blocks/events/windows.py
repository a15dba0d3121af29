"""The stretches of a signal around events, and their robust average."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, Inlet, Param, Signal, kernel, state
from corrflow.runtime.simd import LANES, is_complex, load, store, where, zeros

from ..common.events import TimeOrder, require_one_channel
from ..maths.kernels import gaussian
from ..maths.local_noise import magnitudes
from ..maths.robust import COMPLEX_GAUSSIAN_MAD, GAUSSIAN_MAD, median, robust_scale
from ..maths.scratch import scratch
from ..maths.sorting import column_centres, column_medians

_LONGEST_WINDOW = 2**18
_KERNEL_SIZE = 2.1
"""In robust standard deviations. At this size correntropy is 95% efficient in Gaussian noise."""


class AroundEvents(Block):
    """A block that works on a window of its signal at each event."""

    before: Annotated[
        float, Param("How long before each event its window starts", unit="s", ge=0)
    ] = 0.25
    after: Annotated[float, Param("How long after each event its window ends", unit="s", gt=0)] = (
        0.45
    )

    signal: Signal = state()
    lead: int = state()
    """The samples of a window that precede its event."""
    width: int = state()
    order: TimeOrder = state()

    def prepare(self, x: Inlet, events: Inlet) -> None:
        require_one_channel(events)
        if (self.before + self.after) * x.rate > _LONGEST_WINDOW:
            raise BlockError(
                f"a window may have {_LONGEST_WINDOW:,} samples. Shorten `before` and `after`."
            )
        self.signal, self.order = x.signal, TimeOrder(events.name)
        self.lead = round(self.before * x.rate)
        self.width = self.lead + max(round(self.after * x.rate), 1)

    def window_starts(self, times: NDArray[Any]) -> NDArray[np.int64]:
        """The first sample of the window of each event at these times."""
        places = (times - self.signal.start) / self.signal.period
        return np.asarray(np.rint(places.clip(-(2**60), 2**60)).astype(np.int64) - self.lead)


@kernel(inline=False)
def add_robustly(
    windows: NDArray[Any], first: int, sums: NDArray[Any], weights: NDArray[Any]
) -> None:
    """Add the rows from `first` on to `sums`, weighted, and their weights to `weights`.

    A sample's weight is a Gaussian kernel of its distance from the median of its whole column.
    """
    count, width = windows.shape
    centres, scales = np.empty(width, windows.dtype), np.empty(width, windows.real.dtype)
    table, distances = scratch(count * LANES, centres), scratch(count * LANES, scales)
    for n in range(0, width, LANES):
        for row in range(count):
            store(table, row * LANES, load(windows[row], n))
        centre = column_centres(table, distances)
        for k in range(0, len(table), LANES):
            store(distances, k, magnitudes(load(table, k) - centre))
        store(centres, n, centre)
        store(scales, n, column_medians(distances))
    _to_kernel_sizes(windows, centres, scales)

    pulls, shares = np.empty_like(centres), np.empty_like(scales)
    for n in range(0, width, LANES):
        centre, size = load(centres, n), load(scales, n)
        pull, weight = zeros(centre), zeros(size)
        for row in range(first, count):
            deviation = where(size > 0.0, load(windows[row], n) - centre, 0.0)
            share = where(size > 0.0, gaussian(deviation / size, 1.0), 1.0)
            pull, weight = pull + deviation * share, weight + share
        store(pulls, n, pull)
        store(shares, n, weight)
    for n in range(width):
        sums[n] += np.float64(shares[n]) * centres[n] + pulls[n]
        weights[n] += shares[n]


@kernel
def _to_kernel_sizes(windows: NDArray[Any], centres: NDArray[Any], scales: NDArray[Any]) -> None:
    """Turn each column's median distance from its centre into the size of its kernel."""
    column, spare = np.empty(len(windows), windows.dtype), np.empty(len(windows), scales.dtype)
    known = np.empty_like(scales)
    for n in range(len(scales)):
        known[n] = scales[n] / (COMPLEX_GAUSSIAN_MAD if is_complex(windows) else GAUSSIAN_MAD)
        if not scales[n]:
            for row in range(len(windows)):
                column[row] = windows[row, n]
            known[n] = robust_scale(column, centres[n], spare)
    # Where most of a column is one value, its own scale would be that of its outliers.
    typical = median(known)
    for n in range(len(scales)):
        scales[n] = _KERNEL_SIZE * (known[n] if scales[n] else typical)
