"""A level that is given, or chosen above the noise."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, Block, In, Inlet, Param, Real, kernel, state
from corrflow.runtime.simd import LANES, lane_numbers, largest, load, where

from ..maths.robust import centre_and_scale

_RECORD, _ENDLESS = 2**20, 2**13
_MEASURED = 2**16  # samples, which give the scale to half a percent


@kernel
def next_above(x: NDArray[Any], first: int, level: Any) -> int:
    """The first index from `first` on whose value is above `level`; else the length."""
    for n in range(first, len(x), LANES):
        lanes_left = largest(where(load(x, n) > level, LANES - lane_numbers(x), 0.0))
        if lanes_left:
            return min(n + LANES - int(lanes_left), len(x))
    return len(x)


class AboveLevel(Block):
    level: Annotated[
        float | Auto, Param("`auto` is factor × the robust scale above the median", live=True)
    ] = "auto"
    factor: Annotated[
        float, Param("The automatic level, in robust standard deviations", ge=0, live=True)
    ] = 6.0

    period: float = state(1.0)
    centre: float = state(0.0)
    scale: float = state(0.0)
    threshold: float = state(0.0)
    found: int = state(0)

    def setup(self, x: Inlet) -> None:
        self.period = x.signal.period
        if self.level == "auto":
            x.preview = _ENDLESS if x.signal.endless else _RECORD

    def samples(self, duration: float) -> int:
        return round(min(duration / self.period, 2**60))

    def begin(self, x: In[Real]) -> None:
        if len(x) > _MEASURED:  # one from each equal stretch, at places that follow no period
            places = np.arange(_MEASURED) + np.random.default_rng(0).random(_MEASURED)
            x = x.take((places * (len(x) / _MEASURED)).astype(int), mode="clip")
        if len(x):
            self.centre, self.scale = map(float, centre_and_scale(x))
        self.retune()

    def retune(self) -> None:
        automatic = self.centre + self.factor * self.scale
        self.threshold = automatic if self.level == "auto" else self.level

    def report(self) -> dict[str, Any]:
        return {"level": float(self.threshold), "found": self.found}
