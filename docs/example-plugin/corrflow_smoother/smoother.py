import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.blocks.maths.robust import REFERENCE, centre_and_scale, median
from corrflow.runtime import Auto, Block, In, Inlet, Out, Param, Real, kernel, state

from .mean_shift import mean_shift


class ModeSmoother(Block, examples=[{}, {"reach": 20, "kernel_size": 1}]):
    """Smooth a signal and ignore its impulses: y[n] = argmax over c of Σ κ(x[n + k] − c).

    κ is the Gaussian kernel, and |k| ≤ reach. The search starts from the window's median. In
    Gaussian noise a plain moving average does slightly better.
    """

    reach: Annotated[int, Param("The window on each side", unit="samples", ge=1, le=4096)] = 7
    kernel_size: Annotated[float | Auto, Param("σ of the kernel", gt=0)] = "auto"
    size: float = state(1.0)

    def setup(self, x: Inlet) -> None:
        x.history = x.lookahead = self.reach
        x.pad, x.preview = "reflect", REFERENCE

    def begin(self, x: NDArray[Any]) -> None:
        if self.kernel_size != "auto":
            self.size = self.kernel_size
        elif len(x) > 1:  # differences leave the noise, and little of a slow signal
            self.size = 3 * centre_and_scale(np.diff(x))[1] / math.sqrt(2) or 1.0

    @kernel
    def work(self, x: In[Real], y: Out[Real]) -> None:
        for n in range(len(y)):
            window = x[n : n + 2 * self.reach + 1]
            y[n] = median(window)
            for _ in range(3):
                y[n] = mean_shift(window, y[n], self.size)

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size}
