from typing import Annotated

from corrflow.runtime import BlockError, Complex, In, Inlet, Number, Out, Param, kernel, state
from corrflow.runtime.simd import LANES, load, store

from ..maths.oscillator import Oscillator


class FrequencyShift(Oscillator, examples=[{"frequency": -1234.5}]):
    """Move the spectrum up: y = x · exp(j2π · frequency · t), with t = 0 at the first sample.

    The phase comes from the sample's number, so it does not drift. A real input becomes complex.

    >>> FrequencyShift(frequency=1)([1, 1], rate=4).round(9)
    array([1.+0.j, 0.+1.j])
    """

    frequency: Annotated[
        float,
        Param(
            "Frequency by which to shift the signal; without a rate, in cycles per sample",
            unit="Hz",
            live=True,
        ),
    ] = 0.0

    period: float = state()

    def setup(self, x: Inlet) -> None:
        self.period = 1 / (x.signal.rate or 1)
        self.start(x.dtype)
        self.retune()

    def retune(self) -> None:
        if abs(self.frequency) * self.period > 1:
            raise BlockError(
                f"must be within ± the rate, {1 / self.period:g}.", parameter="frequency"
            )
        self.tune(self.frequency * self.period)

    @kernel
    def work(self, x: In[Number], y: Out[Complex]) -> None:
        phasors, done = self.phasors, 0
        while done < len(y):
            factor, first, count = self.next_stretch(done, len(y))
            for n in range(0, count, LANES):  # what spills over is overwritten in the next round
                store(y, done + n, load(phasors, first + n) * factor * load(x, done + n))
            done += count
