"""The stretches of a signal around events, and their robust average."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, Inlet, Param, Signal, kernel, state
from corrflow.runtime.simd import LANES, lane_numbers, load, total, where

from ..common.events import TimeOrder, require_one_channel
from ..maths.kernels import gaussian
from ..maths.robust import median, median_centre, robust_scale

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
    columns, scratch = np.empty((width, count), windows.dtype), np.empty(count, windows.real.dtype)
    centres, scales, tied = (
        np.empty(width, windows.dtype),
        np.empty(width),
        np.empty(width, np.bool_),
    )
    for offset in range(width):
        column = columns[offset]
        for row in range(count):
            column[row] = windows[row, offset]
        centre = centres[offset] = median_centre(column, scratch)
        scales[offset] = robust_scale(column, centre, scratch)
        ties = 0
        for row in range(count):
            ties += column[row] == centre
        tied[offset] = 2 * ties > count
    # Where most of a column is one value, its own scale would be that of its outliers.
    typical = median(scales)
    for offset in range(width):
        centre, size = centres[offset], _KERNEL_SIZE * (typical if tied[offset] else scales[offset])
        weight, pull = float(count - first), centre - centre
        if size > 0:
            weight = 0.0
            for row in range(first, count, LANES):
                deviation = load(columns[offset], row) - centre
                share = where(lane_numbers(scratch) < count - row, gaussian(deviation, size), 0.0)
                weight += total(share)
                pull += total(deviation * share)
        sums[offset] += weight * centre + pull
        weights[offset] += weight
