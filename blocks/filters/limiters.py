"""The classic defences against impulses, which often do as well as correntropy."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, Block, In, Inlet, Number, Out, Param, kernel, state

from ..maths.robust import REFERENCE, median_centre, robust_scale


class _Limiter(Block):
    level: Annotated[
        float | Auto, Param("Distance from 0, or `auto` for factor × scale from the median", gt=0)
    ] = "auto"
    factor: Annotated[
        float, Param("The automatic level, in robust standard deviations", gt=0, live=True)
    ] = 3.0

    automatic: bool = state()
    limit: float = state(0.0)
    scratch: NDArray[Any] = state()
    limited: int = state(0)

    def setup(self, x: Inlet) -> None:
        self.automatic = self.level == "auto"
        self.scratch = np.empty(REFERENCE, x.real_dtype)
        if self.level == "auto":
            x.frame = x.history = REFERENCE  # a short last frame borrows from the one before
        else:
            self.limit = self.level

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        centre = y.dtype.type(0)
        if self.automatic:
            recent = x[len(x) - min(self.position + len(y), REFERENCE) :]
            centre = median_centre(recent, self.scratch)
            self.limit = self.factor * robust_scale(recent, centre, self.scratch)
        new, limit, limited = x[len(x) - len(y) :], self.limit, 0
        for n in range(len(y)):
            distance = abs(new[n] - centre)
            limited += distance > limit
            y[n] = (
                centre + self.instead(new[n] - centre, distance, limit)
                if distance > limit
                else new[n]
            )
        self.limited += limited

    def instead(self, deviation: Any, distance: Any, limit: float) -> Any:
        raise NotImplementedError

    def report(self) -> dict[str, Any]:
        return {"level": self.limit, "share_limited": self.limited / max(self.position, 1)}


class Clipper(_Limiter, examples=[{}, {"level": 1}]):
    """Pull samples beyond a level back to it. Complex samples keep their phase.

    >>> Clipper(level=2)([1, -5, 3])
    array([ 1., -2.,  2.])
    """

    @kernel
    def instead(self, deviation: Any, distance: Any, limit: float) -> Any:
        return deviation / distance * limit


class Blanker(_Limiter, examples=[{}, {"level": 1}]):
    """Replace samples beyond a level by the centre: the median, or 0 if the level is given.

    >>> Blanker(level=2)([1, -5, 3])
    array([1., 0., 0.])
    """

    @kernel
    def instead(self, deviation: Any, distance: Any, limit: float) -> Any:
        return distance - distance
