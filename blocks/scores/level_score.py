import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, In, Real, kernel, state

from .sums import PARTS, stretch


class LevelScore(Block):
    """Report a signal's mean, power and last value, so that a sweep can gather any wire.

    With a `reference`, also the ratio of the signal's power to that one's.

    >>> LevelScore()([1, 3], [2, 0])
    {'mean': 2.0, 'power': 5.0, 'last': 3.0, 'power_ratio': 2.5}
    """

    sums: NDArray[np.float64] = state(np.zeros((3, PARTS)))
    """Of x, of its square, and of the reference's square."""
    last: Any = state(np.float64(0))
    count: int = state(0)
    compared: bool = state(False)

    @kernel
    def work(self, x: In[Real], reference: In[Real] | None) -> None:
        done = 0
        while done < len(x):
            first, count = stretch(self.count, len(x) - done)
            total, energy, part = self.sums[0, first:], self.sums[1, first:], x[done:]
            for n in range(count):
                value = part[n] * 1.0  # in double precision
                total[n] += value
                energy[n] += value * value
            if reference is not None:
                energy, part, self.compared = self.sums[2, first:], reference[done:], True
                for n in range(count):
                    energy[n] += (part[n] * 1.0) ** 2
            done, self.count = done + count, self.count + count
            self.last = x[done - 1] * 1.0

    def report(self) -> dict[str, Any]:
        if not self.count:
            return {}
        total, energy, other = self.sums.sum(axis=1).tolist()
        levels = {
            "mean": total / self.count,
            "power": energy / self.count,
            "last": float(self.last),
        }
        ratio = energy / other if other else math.inf if energy else 1.0
        return levels | ({"power_ratio": ratio} if self.compared else {})
