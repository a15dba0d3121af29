import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, In, Inlet, Out, Param, Real, kernel, state
from corrflow.runtime.simd import LANES, load, maximum, minimum, store, zeros

_SHORT_BYTES, _LONG, _LIMIT = 128, 4096, 2**24
_DE_BRUIJN = 0x03F79D71B4CB0A89  # times a power of two, its top six bits tell which
_BIT_OF = np.argsort([(_DE_BRUIJN << bit) % 2**64 >> 58 for bit in range(64)])


class RunningMedian(Block, examples=[{}, {"length": 73}, {"duration": 0.2}]):
    """The median of a centred window, and what is left of the signal without it.

    A short window removes impulses. A long one follows the baseline, and `residual` is then the
    signal without it, with impulses as sharp as they were. The ends are mirrored.

    >>> RunningMedian(length=3)([1, 1, 9, 1, 1]).median
    array([1., 1., 1., 1., 1.])
    """

    length: Annotated[
        int, Param("Length of the window, an odd number", unit="samples", ge=1, lt=_LIMIT)
    ] = 5
    duration: Annotated[
        float | None,
        Param("Duration of the window; if given, it replaces `length`", unit="s", gt=0, le=1e9),
    ] = None

    window: int = state()

    def setup(self, x: Inlet) -> None:
        self.window = round(self.duration * x.rate) | 1 if self.duration else self.length
        if self.window % 2 == 0:
            raise BlockError(f"must be odd, such as {self.length + 1}.", parameter="length")
        if self.window >= _LIMIT:
            raise BlockError(f"must cover fewer than {_LIMIT:,} samples.", parameter="duration")
        x.history = x.lookahead = self.window // 2
        x.pad = "reflect"
        if self.window > _LONG:  # each call sorts the whole window
            x.frame, x.batch = self.window // 2, True

    def work(self, x: In[Real], median: Out[Real], residual: Out[Real]) -> None:
        half = self.window // 2
        if self.window * x.itemsize <= _SHORT_BYTES:
            _by_insertion(x, median, np.empty((half + 2) * LANES, x.dtype))
        else:
            _by_ranks(x, median)
        np.subtract(x[half : len(x) - half], median, out=residual)

    def report(self) -> dict[str, Any]:
        return {"length": self.window} if self.duration else {}


@kernel
def _by_insertion(x: NDArray[Any], medians: NDArray[Any], ranked: NDArray[Any]) -> None:
    """Sort a window in each lane, keeping only the ranks that can still become the middle one."""
    half = (len(x) - len(medians)) // 2
    store(ranked, 0, zeros(x) - math.inf)
    for n in range(0, len(medians), LANES):
        for k in range(2 * half + 1):
            new, top = load(x, n + k), min(k, half) + 1
            capped = new if k <= half else minimum(load(ranked, top * LANES), new)
            for rank in range(top, max(k - half, 0), -1):
                below = load(ranked, (rank - 1) * LANES)
                store(ranked, rank * LANES, maximum(below, capped))
                capped = minimum(below, new)
        store(medians, n, load(ranked, (half + 1) * LANES) + 0.0)


def _by_ranks(x: NDArray[Any], medians: NDArray[Any]) -> None:
    """Sort stretches of a few windows once. A window is then a set of ranks, held as bits."""
    overlap = len(x) - len(medians)
    step = math.ceil(len(medians) / math.ceil(len(medians) / (3 * overlap)))
    x = np.pad(x, (0, -len(medians) % step), "edge")
    stretches = np.lib.stride_tricks.sliding_window_view(x, step + overlap)[::step]
    # Sorting values that carry their place in their lowest bits is twice as fast as argsort.
    mask = (1 << (step + overlap).bit_length()) - 1
    order = stretches.astype(float, order="C").view(np.int64)
    order &= ~mask
    order |= np.arange(step + overlap)
    order.view(float).sort()
    order &= mask
    ranks, bits = (
        np.empty(step + overlap, np.int64),
        np.empty((step + overlap) // 32 + 1, np.uint64),
    )
    if not _slide(x, medians, step, order, ranks, bits):  # those bits mattered
        _slide(x, medians, step, np.argsort(stretches), ranks, bits)


@kernel
def _slide(
    x: NDArray[Any],
    medians: NDArray[Any],
    step: int,
    orders: NDArray[Any],
    ranks: NDArray[Any],
    bits: NDArray[Any],
) -> bool:
    """Follow the middle rank of each window. False if an order is wrong."""
    size = len(ranks)
    window, mirror = size - step + 1, 2 * size - 1
    for stretch in range(len(orders)):
        order, values, out = orders[stretch], x[stretch * step :], medians[stretch * step :]
        previous, ordered, seen, middle = values[order[0]], True, 0, 0
        for rank in range(size):
            place = np.uint64(order[rank])  # unsigned, so that indexing needs no check for < 0
            ordered &= values[place] >= previous
            previous, ranks[place] = values[place], rank
            seen += order[rank] < window
            middle += seen <= window // 2
        if not ordered:
            return False
        bits.fill(0)
        for n in range(window):
            _flip(bits, ranks[n], mirror)
        out[0] = values[order[middle]] + 0.0  # −0 and 0 may be sorted either way
        for n in range(1, min(step, len(out))):
            old, new = ranks[n - 1], ranks[n - 1 + window]
            _flip(bits, old, mirror)
            _flip(bits, new, mirror)
            down, up = (new < middle) & (old >= middle), (new > middle) & (old <= middle)
            found = _next_bit(bits, middle + down * (mirror - 2 * middle) + (down | up))
            middle = min(found, mirror - found)
            out[n] = values[np.uint64(order[np.uint64(middle)])] + 0.0
    return True


@kernel
def _flip(bits: NDArray[Any], rank: int, mirror: int) -> None:
    """Each rank has a second, mirrored bit, so that a search downwards is one upwards."""
    bits[np.uint64(rank >> 6)] ^= np.uint64(1) << np.uint64(rank & 63)
    bits[np.uint64((mirror - rank) >> 6)] ^= np.uint64(1) << np.uint64((mirror - rank) & 63)


@kernel
def _next_bit(bits: NDArray[Any], first: int) -> Any:
    word = bits[np.uint64(first >> 6)] >> np.uint64(first & 63)
    while not word:
        first = (first | 63) + 1
        word = bits[np.uint64(first >> 6)]
    lowest = word & ~(word - np.uint64(1))
    return first + _BIT_OF[lowest * np.uint64(_DE_BRUIJN) >> np.uint64(58)]
