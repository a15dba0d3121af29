"""The classic defences against impulses, which often do as well as correntropy."""

import math
from typing import Annotated, Any

from corrflow.runtime import Auto, Block, In, Inlet, Number, Out, Param, kernel, state
from corrflow.runtime.simd import LANES, lane_numbers, load, store, total, where, zeros

from ..maths.local_noise import CELL, REACH, measure_noise, request_context

_SWING_CELLS, _SWING_SHARE = 4, 0.3
"""The centre lags behind a slow wave, such as hum, and would leave its crests beyond the level. So
this share of how far the centre moves in so many cells adds to the scale."""
_LONG_FRAME = 8
"""For a record, delay does not matter, and longer frames spread the cost of their context."""


class _Limiter(Block):
    level: Annotated[
        float | Auto,
        Param(
            "Greatest distance of a sample from 0; `auto` follows the noise's centre and scale",
            gt=0,
        ),
    ] = "auto"
    factor: Annotated[
        float, Param("The automatic level, in robust standard deviations", gt=0, live=True)
    ] = 3.0

    mode: str = state("fixed")
    limit: float = state(0.0)
    """The level that is given, or the latest automatic one."""
    limited: int = state(0)

    def setup(self, x: Inlet) -> None:
        if self.level == "auto":
            self.mode = "auto"
            request_context(x)
            x.history = x.lookahead = (REACH + _SWING_CELLS) * CELL
            if x.length is not None:
                x.frame *= _LONG_FRAME
        else:
            self.limit = self.level

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        if self.mode == "fixed":
            for n in range(0, len(y), LANES):
                store(y, n, self._limited(load(x, n), y.dtype.type(0), len(y) - n))
        else:
            centres, scales = measure_noise(x, CELL)
            for first in range(0, len(y), CELL):
                cell = first // CELL + _SWING_CELLS
                centre = centres[cell]
                earlier, later = centres[cell - _SWING_CELLS], centres[cell + _SWING_CELLS]
                swing = max(abs(centre - earlier), abs(centre - later))
                self.limit = self.factor * math.hypot(scales[cell], _SWING_SHARE * swing)
                for n in range(first, min(first + CELL, len(y)), LANES):
                    samples = load(x, (REACH + _SWING_CELLS) * CELL + n)
                    store(y, n, self._limited(samples, centre, len(y) - n))

    @kernel
    def _limited(self, samples: Any, centre: Any, count: int) -> Any:
        """Limit some lanes, of which the first `count` lie in the signal."""
        distance = abs(samples - centre)
        beyond = (distance > self.limit) & (lane_numbers(distance) < count)
        self.limited += int(total(where(beyond, 1.0, zeros(distance))))
        return where(beyond, self.instead(samples - centre, distance, self.limit) + centre, samples)

    def instead(self, deviation: Any, distance: Any, limit: float) -> Any:
        raise NotImplementedError

    def report(self) -> dict[str, Any]:
        return {"level": self.limit, "share_limited": self.limited / max(self.position, 1)}


class Clipper(_Limiter, examples=[{}, {"level": 1}]):
    """Pull samples beyond a level back to it. Complex samples keep their phase.

    The automatic level follows the signal through silence, steps and drift. So it leaves alone
    whatever lasts over about 250 samples.

    >>> Clipper(level=2)([1, -5, 3])
    array([ 1., -2.,  2.])
    """

    @kernel
    def instead(self, deviation: Any, distance: Any, limit: float) -> Any:
        return deviation / distance * limit


class Blanker(_Limiter, examples=[{}, {"level": 1}]):
    """Replace samples beyond a level by the local centre, or by 0 if the level is given.

    >>> Blanker(level=2)([1, -5, 3])
    array([1., 0., 0.])
    """

    @kernel
    def instead(self, deviation: Any, distance: Any, limit: float) -> Any:
        return zeros(deviation)
