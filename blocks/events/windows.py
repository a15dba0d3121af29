"""The stretches of a signal around events, and their robust average."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, Inlet, Param, Signal, kernel, state
from corrflow.runtime.simd import LANES, from_parts, is_complex, load, maximum, store, where, zeros

from ..common.events import TimeOrder, require_one_channel
from ..maths.kernels import gaussian
from ..maths.robust import COMPLEX_GAUSSIAN_MAD, GAUSSIAN_MAD, median, robust_scale
from ..maths.scratch import scratch
from ..maths.sorting import sort_columns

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
    windows: NDArray[Any], first: int, stop: int, network: NDArray[np.int64],
    sums: NDArray[Any], weights: NDArray[Any],
) -> None:  # fmt: skip
    """Add the rows from `first` to `stop` to `sums`, weighted, and their weights to `weights`.

    A sample's weight is a Gaussian kernel of its distance from the median of its column, over all
    rows before `stop`. `network` sorts as many numbers as `windows` has rows.
    """
    width = windows.shape[1]
    centres, scales = np.empty(width, windows.dtype), np.empty(width, windows.real.dtype)
    table, like = scratch(len(windows) * LANES, scales), zeros(windows)
    for n in range(0, width, LANES):
        for row in range(stop):
            store(table, row * LANES, load(windows[row], n).real)
        real = imag = _medians(table, stop, network)
        if is_complex(windows):
            for row in range(stop):
                store(table, row * LANES, load(windows[row], n).imag)
            imag = _medians(table, stop, network)
        centre = from_parts(like, real, imag)
        for row in range(stop):
            store(table, row * LANES, _size(load(windows[row], n) - centre))
        store(centres, n, centre)
        store(scales, n, _medians(table, stop, network))
    _to_kernel_sizes(windows[:stop], centres, scales)

    pulls, shares = np.empty_like(centres), np.empty_like(scales)
    for n in range(0, width, LANES):
        centre, size, pull, weight = load(centres, n), load(scales, n), like, zeros(scales)
        for row in range(first, stop):
            deviation = where(size > 0.0, load(windows[row], n) - centre, 0.0)
            share = where(size > 0.0, gaussian(deviation / size, 1.0), 1.0)
            pull, weight = pull + deviation * share, weight + share
        store(pulls, n, pull)
        store(shares, n, weight)
    for n in range(width):
        sums[n] += float(shares[n]) * centres[n] + pulls[n]
        weights[n] += shares[n]


@kernel
def _medians(table: NDArray[Any], count: int, network: NDArray[np.int64]) -> Any:
    """Of each column, over the first `count` rows of `LANES` numbers. It overwrites the table."""
    for n in range(count * LANES, len(table)):
        table[n] = math.inf
    sort_columns(table, network)
    lower, upper = load(table, (count - 1) // 2 * LANES), load(table, count // 2 * LANES)
    return where(lower < upper, lower / 2 + upper / 2, lower)


@kernel
def _size(value: Any) -> Any:
    """The magnitude of lanes, whose square may overflow."""
    larger = maximum(abs(value.real), abs(value.imag))
    return where(larger > 0.0, larger * abs(value / larger), 0.0) if is_complex(value) else larger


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
