import math
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import Block, In, Inlet, Number, Out, Outlet, Param, Real, kernel, state
from corrflow.runtime.simd import abs2, times


class AutomaticGain(Block, examples=[{}, {"duration": 0.01, "max_gain": 0}]):
    """Hold a signal's rms at a level: y = x · level / √p, with p an exponential mean of |x|².

    The mean is over the samples so far, so the level is right from the start. An impulse turns
    the gain down for a while; put a blanker first if there are any.

    >>> AutomaticGain(level=2)([5, -5, 5])
    array([ 2., -2.,  2.])
    """

    level: Annotated[float, Param("The output's rms", gt=0, live=True)] = 1.0
    length: Annotated[float, Param("Time constant of the mean", unit="samples", ge=1, le=1e12)] = (
        1000.0
    )
    duration: Annotated[
        float | None, Param("If given, it replaces length", unit="s", gt=0, le=1e6)
    ] = None
    max_gain: Annotated[float, Param("The most that it amplifies", unit="dB", ge=-300, le=300)] = (
        120.0
    )

    decay: np.float64 = state()
    most: np.float64 = state()
    energy: np.float64 = state(np.float64(0))
    weight: np.float64 = state(np.float64(0))

    def setup(self, x: Inlet, y: Outlet, gain: Outlet | None) -> None:
        self.decay = np.exp(-1 / (self.duration * x.rate if self.duration else self.length))
        self.most = np.float64(10 ** (self.max_gain / 20))
        for outlet in filter(None, (y, gain)):
            outlet.unit = ""

    @kernel
    def work(self, x: In[Number], y: Out[Number], gain: Out[Real] | None) -> None:
        decay, level, most = self.decay, self.level, self.most
        energy, weight = self.energy, self.weight
        for n in range(len(x)):
            # The small term keeps silence from decaying into subnormals.
            energy, weight = decay * energy + (abs2(x[n] * 1.0) + 1e-250), decay * weight + 1
            factor = min(level * math.sqrt(weight / energy), most)
            y[n] = times(x[n], factor)
            if gain is not None:
                gain[n] = factor
        self.energy, self.weight = energy, weight

    def report(self) -> dict[str, Any]:
        if not self.weight:
            return {}
        return {"gain": min(self.level * math.sqrt(self.weight / self.energy), float(self.most))}
