from typing import Annotated, Any

from numpy.typing import NDArray

from corrflow.runtime import Array, Block, BlockError, In, Inlet, Number, Out, Param, kernel, state
from corrflow.runtime.simd import LANES, load, store, zeros


class FIRFilter(Block, examples=[{"taps": [0.5, -1, 0.25]}, {"taps": [1j, 2]}]):
    """Convolve with given taps: y[n] = Σ taps[k] · x[n − k], starting from zeros.

    >>> FIRFilter(taps=[1, -1])([1, 4, 9])
    array([1., 3., 5.])
    """

    taps: Annotated[Array, Param("Impulse response")]

    oldest_first: NDArray[Any] = state()

    def setup(self, x: Inlet) -> None:
        if self.taps.ndim != 1:
            raise BlockError("must have one channel.", parameter="taps")
        x.history = len(self.taps) - 1
        self.oldest_first = self.taps[::-1]

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        taps = self.oldest_first
        for n in range(0, len(y), LANES):
            sums = zeros(y)
            for k in range(len(taps)):
                sums += load(x, n + k) * taps[k]
            store(y, n, sums)
