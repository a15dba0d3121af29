import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, In, Inlet, Out, Param, Real, kernel, state
from corrflow.runtime.simd import LANES, load, maximum, minimum, store, where


class RunningMedian(Block, examples=[{}, {"length": 73}, {"duration": 0.2}]):
    """The median of a centred window, and what is left of the signal without it.

    A short window removes impulses. A long one follows the baseline, and `residual` is then the
    signal without it, with impulses as sharp as they were. The ends are mirrored.

    >>> RunningMedian(length=3)([1, 1, 9, 1, 1]).median
    array([1., 1., 1., 1., 1.])
    """

    length: Annotated[int, Param("Window; an odd number", unit="samples", ge=1, lt=2**24)] = 5
    duration: Annotated[
        float | None, Param("Window; if given, it replaces length", unit="s", gt=0)
    ] = None

    window: int = state()
    ranked: NDArray[Any] = state()
    """The window's values in order, between walls of −∞ and +∞ that are LANES thick."""
    leaving: float = state(0.0)

    def setup(self, x: Inlet) -> None:
        self.window = round(self.duration * x.rate) | 1 if self.duration else self.length
        if self.window % 2 == 0:
            raise BlockError(f"must be odd, such as {self.length + 1}.", parameter="length")
        x.history = x.lookahead = self.window // 2
        x.pad, x.preview = "reflect", self.window // 2 + 1

    def begin(self, x: In[Real]) -> None:
        first = np.pad(x, self.window // 2, "symmetric")[: self.window] if len(x) else x
        self.ranked = np.pad(np.sort(first), LANES, constant_values=(-math.inf, math.inf))

    @kernel
    def work(self, x: In[Real], median: Out[Real], residual: Out[Real]) -> None:
        ranked, window, leaving = self.ranked, self.window, self.leaving
        for n in range(len(median)):
            if self.position + n > 0:
                _replace(ranked, leaving, x[n + window - 1])
            leaving = x[n]
            median[n] = ranked[LANES + window // 2]
            residual[n] = x[n + window // 2] - median[n]
        self.leaving = leaving

    def report(self) -> dict[str, Any]:
        return {"length": self.window} if self.duration else {}


@kernel
def _replace(ranked: NDArray[Any], old: float, new: float) -> None:
    """Put `new` in the place of `old`, and shift the values between them by one."""
    groups, low = (len(ranked) - LANES - 1) // LANES, 1
    while groups > 1:  # find the last group that starts at or below both
        half = groups // 2
        low += half if ranked[(low + half) * LANES] < min(old, new) else 0
        groups -= half
    before = load(ranked, low * LANES - 1)
    for n in range(low * LANES, len(ranked) - LANES, LANES):
        here, after, next_before = load(ranked, n), load(ranked, n + 1), load(ranked, n + LANES - 1)
        without_old = where(here < old, here, after)
        before_without_old = where(before < old, before, here)
        store(ranked, n, maximum(minimum(without_old, new), before_without_old))
        if ranked[n + LANES] > max(old, new):
            break
        before = next_before
