"""Time-keeping for blocks that filter with memory and give an item every `hop` seconds."""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from corrflow.runtime import BlockError, Inlet, Outlet

_MOST_PER_STEP = 1024  # the largest denominator of a hop, as a stream gives that many items at once
_LONGEST_HOP = 2**22  # samples


def set_hop(hop: float, x: Inlet, *outlets: Outlet | None) -> Fraction:
    """Make the outputs give an item each `hop` seconds, and return that in samples.

    A hop of 220.5 samples becomes two items for every 441, so the items do not drift.
    """
    if not 1 - 1e-9 <= hop * x.rate <= _LONGEST_HOP:
        limits = f"{1 / x.rate:.3g} to {_LONGEST_HOP / x.rate:.3g} s"
        raise BlockError(f"must be from {limits} at this sample rate.", parameter="hop")
    most = min(_MOST_PER_STEP, round(_LONGEST_HOP / (hop * x.rate)))
    samples = Fraction(hop * x.rate).limit_denominator(most)
    x.hop = samples.numerator
    for outlet in filter(None, outlets):
        outlet.per_step, outlet.unit = samples.denominator, ""
    return samples


class Overlap:
    """A buffer between two stages, which keeps the last `kept` items ahead of the new ones."""

    def __init__(self, kept: int, shape: tuple[int, ...] = (), dtype: DTypeLike = np.float32):
        self.kept = kept
        self.items = np.zeros((kept, *shape), dtype)
        """What the last call returned, whose end is kept."""

    def advance(self, count: int) -> NDArray[Any]:
        """Return the kept items followed by room for `count` more, which the caller fills."""
        before = self.items
        self.items = np.empty((self.kept + count, *before.shape[1:]), before.dtype)
        self.items[: self.kept] = before[len(before) - self.kept :]
        return self.items

    def join(self, items: NDArray[Any]) -> NDArray[Any]:
        """Return the kept items followed by these."""
        joined = self.advance(len(items))
        joined[self.kept :] = items
        return joined
