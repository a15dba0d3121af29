import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, In, Inlet, Number, Out, Outlet, Param, Real, kernel, state
from corrflow.runtime.simd import abs2, times

_PIECE = 256


class AutomaticGain(Block, examples=[{}, {"duration": 0.01, "max_gain": 0}]):
    """Hold a signal's rms at a level: y = x · level / √p, with p an exponential mean of |x|².

    The mean is over the samples so far, so the level is right from the start. An impulse turns
    the gain down for a while; put a blanker first if there are any.

    >>> AutomaticGain(level=2)([5, -5, 5])
    array([ 2., -2.,  2.])
    """

    level: Annotated[float, Param("The rms at which the output is held", gt=0, live=True)] = 1.0
    length: Annotated[
        float, Param("Time constant of the power's running mean", unit="samples", ge=1, le=1e12)
    ] = 1000.0
    duration: Annotated[
        float | None,
        Param(
            "Time constant of the power's running mean; if given, it replaces `length`",
            unit="s",
            gt=0,
            le=1e6,
        ),
    ] = None
    max_gain: Annotated[
        float, Param("Greatest gain that is applied", unit="dB", ge=-300, le=300)
    ] = 120.0

    decay: np.float64 = state()
    most: np.float64 = state()
    energy: np.float64 = state(np.float64(0))
    weight: np.float64 = state(np.float64(0))
    piece: NDArray[np.float64] = state(np.zeros((2, _PIECE)))
    """The energies and weights of some samples, so that their roots can be taken in SIMD."""

    def setup(self, x: Inlet, y: Outlet, gain: Outlet | None) -> None:
        self.decay = np.exp(-1 / (self.duration * x.rate if self.duration else self.length))
        self.most = np.float64(10 ** (self.max_gain / 20))
        for outlet in filter(None, (y, gain)):
            outlet.unit = ""

    @kernel
    def work(self, x: In[Number], y: Out[Number], gain: Out[Real] | None) -> None:
        decay, level, most = self.decay, self.level, self.most
        energy, weight = self.energy, self.weight
        energies, weights = self.piece[0], self.piece[1]
        for first in range(0, len(x), _PIECE):
            part, out = x[first : first + _PIECE], y[first:]
            for n in range(len(part)):
                # The small term keeps silence from decaying into subnormals.
                energy = energies[n] = decay * energy + (abs2(part[n] * 1.0) + 1e-250)
                weight = weights[n] = decay * weight + 1
            for n in range(len(part)):
                factor = min(level * math.sqrt(weights[n] / energies[n]), most)
                out[n] = times(part[n], factor)
                if gain is not None:
                    gain[np.uint64(first + n)] = factor
        self.energy, self.weight = energy, weight

    def report(self) -> dict[str, Any]:
        if not self.weight:
            return {}
        return {"gain": min(self.level * math.sqrt(self.weight / self.energy), float(self.most))}
