"""Differencing a series, which removes a trend or a season, and undoing that."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, In, Inlet, Number, Out, Param, kernel, state

Lag = Annotated[
    int,
    Param(
        "Distance between the two samples: 1 for a trend, or a season's period",
        unit="samples",
        ge=1,
        le=2**24,
    ),
]


class Difference(Block, accepts_nan=True, examples=[{}, {"lag": 12}]):
    """The change of a series: y[n] = x[n] − x[n − lag], with zeros before the start.

    The first `lag` outputs are thus the series' own, from which `Undifference` rebuilds it.

    >>> Difference()([5, 6, 8, 11])
    array([5., 1., 2., 3.])
    """

    lag: Lag = 1

    def setup(self, x: Inlet) -> None:
        x.history = self.lag

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        later = x[self.lag :]
        for n in range(len(y)):
            y[n] = later[n] - x[n]


class Undifference(Block, examples=[{}, {"lag": 12}]):
    """Undo `Difference`: y[n] = x[n] + y[n − lag].

    To turn a forecast of the changes into one of the series, give the series as `past`. The sums
    then start from its last `lag` samples, and else from zeros. They are kept in double precision.

    >>> Undifference()([5, 1, 2, 3])
    array([ 5.,  6.,  8., 11.])
    >>> Undifference()([4, 5], past=[5, 6, 8, 11])
    array([15., 20.])
    """

    lag: Lag = 1

    sums: NDArray[Any] = state()
    """A ring of the last `lag` outputs."""

    def setup(self, x: Inlet, past: Inlet | None) -> None:
        self.sums = np.zeros(self.lag, np.result_type(x.dtype, float))
        if past:
            x.whole = past.whole = True

    def begin(self, past: NDArray[Any] | None) -> None:
        if past is not None:
            if len(past) < self.lag:
                raise BlockError(
                    f"is more than the {len(past)} samples of 'past'.", parameter="lag"
                )
            self.sums[:] = past[-self.lag :]

    @kernel
    def work(self, x: In[Number], past: In[Number] | None, y: Out[Number]) -> None:
        sums, slot = self.sums, self.position % self.lag
        for n in range(len(x)):
            sums[slot] += x[n]
            y[n] = sums[slot]
            slot = slot + 1 if slot + 1 < self.lag else 0
