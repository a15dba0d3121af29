import math
import time
from typing import Annotated

from corrflow.runtime import Anything, Block, BlockError, In, Inlet, Out, Param, state

from .streams import BURST

_MOST_ARREARS = 0.25  # seconds; a longer hold-up, such as a pause, is not made up for


class Throttle(Block, accepts_nan=True, examples=[{"speed": 1000}]):
    """Pass a signal on no faster than real time, so that a file plays as if it were live.

    >>> Throttle()(np.arange(3.0), rate=100)  # takes 30 ms
    array([0., 1., 2.])
    """

    speed: Annotated[
        float, Param("Pace of the signal, as a multiple of real time", gt=0, live=True)
    ] = 1.0

    sample_rate: float = state()
    due: float = state(-math.inf)

    def setup(self, x: Inlet) -> None:
        if x.signal.is_events:
            raise BlockError("takes samples, not events. Put it right after the source.")
        self.sample_rate = x.rate
        x.burst = math.ceil(min(BURST * x.rate * self.speed, 2**30))

    def work(self, x: In[Anything], y: Out[Anything]) -> None:
        now = time.monotonic()
        if self.due < now - _MOST_ARREARS:
            self.due = now
        self.due += len(x) / (self.sample_rate * self.speed)
        while (wait := self.due - time.monotonic()) > 0 and not self.context.services.stopping:
            time.sleep(min(wait, 5 * BURST))
        y[:] = x
