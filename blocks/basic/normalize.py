from typing import Annotated, Any

import numpy as np

from corrflow.runtime import AnyShape, Block, In, Inlet, Number, Out, Outlet, Param, state


class Normalize(Block):
    """Scale a whole record so that its greatest magnitude, over all channels, is `peak`.

    Silence stays as it is. One impulse sets the gain for all the rest.

    >>> Normalize()([1, -4, 2])
    array([ 0.25, -1.  ,  0.5 ])
    """

    peak: Annotated[float, Param("Greatest magnitude of the output", gt=0)] = 1.0

    found: float = state(0.0)

    def setup(self, x: Inlet, y: Outlet) -> None:
        x.whole, y.unit = True, ""

    def work(self, x: In[AnyShape[Number]], y: Out[AnyShape[Number]]) -> None:
        sizes = abs(x) if x.dtype.kind == "c" else x
        self.found = float(max(sizes.max(initial=0), -sizes.min(initial=0)))
        parts = y.view(y.real.dtype)
        np.divide(x.view(parts.dtype), self.found or 1, parts)  # so that the peak is exact
        if self.peak != 1:
            parts *= self.peak

    def report(self) -> dict[str, Any]:
        return {"input_peak": self.found}
