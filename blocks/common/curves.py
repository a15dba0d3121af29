"""Vectors as curves over their own axis."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Axis, Block, BlockError, Param, Signal


def axis_of(signal: Signal) -> Axis:
    """Return the numeric axis of a signal's vectors, or their indices if it has none."""
    size = signal.shape[0] if signal.shape else 1
    for axis in signal.axes:
        if len(axis.values) == size and not isinstance(axis.values[0], str):
            return axis
    return Axis("index", range(size))


class Stretch(Block):
    """A block that looks at only a part of each curve."""

    low: Annotated[
        float | None, Param("Start of the part of each curve to use, in the unit of its axis")
    ] = None
    high: Annotated[
        float | None, Param("End of the part of each curve to use, in the unit of its axis")
    ] = None

    def within(self, signal: Signal) -> NDArray[np.intp]:
        """Return the indices of that part, in the order of the axis."""
        places = np.asarray(axis_of(signal).values)
        order = np.argsort(places)
        low = -np.inf if self.low is None else self.low
        high = np.inf if self.high is None else self.high
        chosen = order[(places[order] >= low) & (places[order] <= high)]
        if not len(chosen):
            raise BlockError(
                f"has nothing from {low:g} to {high:g}: "
                f"the axis runs from {places.min():g} to {places.max():g}."
            )
        return chosen
