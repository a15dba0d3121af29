from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Event, In, Inlet, Number, Out, Outlet, Param, kernel, state
from corrflow.runtime.simd import LANES, load, store

from .windows import AroundEvents, add_robustly

_BATCH = 64
"""Windows that are weighed against each other. A median of so many is good to 0.16 σ."""
_MOST_HELD = 2**22
"""Samples of an endless signal that wait for their events."""


class EventAverage(
    AroundEvents,
    examples=[{"before": 0.002, "after": 0.005}, {"before": 0, "after": 0.01, "robust": False}],
):
    """Average the signal around events, to get the shape that they share out of the noise.

    The output is a short signal at the input's rate, whose time runs from −`before` to `after`.
    It comes when the input ends. Plot it with a time plot, or save it as a template.

    Each sample counts by its correntropy with the median of 64 windows at that offset, so
    impulses and odd pulses drop out. In Gaussian noise that leaves about 10% more noise power than
    the plain mean. Windows that pass an end of the signal are left out.

    The signal since the latest event stays in memory; of an endless one, 2^22 samples at most.

    >>> x = np.tile([0.0, 2, 1, 0], 5)
    >>> x[6] = 1000
    >>> peaks = np.rec.fromarrays([np.arange(1, 20, 4)] * 2, names="start,time")
    >>> EventAverage(before=1, after=2)(x, peaks, rate=1)
    array([0., 2., 1.])
    """

    robust: Annotated[bool, Param("Weigh outliers down; else take the plain mean")] = True

    held: list[NDArray[Any]] = state([])
    """The chunks of the signal from sample `held_from` up to `received`."""
    held_from: int = state(0)
    received: int = state(0)
    starts: NDArray[np.int64] = state(np.empty(0, np.int64))
    """The first samples of the windows that are not complete yet."""
    earliest: int = state(0)
    """No window that is still to be cut starts before this sample."""
    batch: NDArray[Any] = state()
    """A ring of the latest windows."""
    sums: NDArray[Any] = state()
    weights: NDArray[np.float64] = state()
    count: int = state(0)
    seen: int = state(0)

    def setup(self, x: Inlet, events: Inlet, average: Outlet) -> None:
        self.prepare(x, events)
        average.per_step, average.length = 0, self.width
        average.shift = -self.lead / x.rate - x.signal.start
        self.batch = np.empty((_BATCH, self.width), x.dtype)
        self.sums = np.zeros(self.width, np.result_type(x.dtype, np.float64))
        self.weights = np.zeros(self.width)

    def work(self, x: In[Number], events: In[Event], average: Out[Number]) -> None:
        self.held.append(x.copy())
        self.received += len(x)
        self.seen += len(events)
        starts = np.append(self.starts, self.window_starts(self.order.times(events)))
        complete = int(starts.searchsorted(self.received - self.width, side="right"))
        ready, self.starts = starts[:complete], starts[complete:]
        if len(ready := ready[ready >= self.held_from]):
            self.held = [np.concatenate(self.held)] if len(self.held) > 1 else self.held
            self._take(self.held[0], ready - self.held_from)
        if len(starts):
            self.earliest = int(starts[min(complete, len(starts) - 1)])
        oldest = self.received - _MOST_HELD if self.signal.endless else 0
        self._forget(max(self.earliest, oldest))

    def _take(self, x: NDArray[Any], starts: NDArray[Any]) -> None:
        while len(starts):
            row = self.count % _BATCH
            fitting, starts = starts[: _BATCH - row], starts[_BATCH - row :]
            _cut(x, fitting, self.batch[row:])
            self.count += len(fitting)
            if self.count % _BATCH == 0:
                self._add(self.batch, 0)

    def _add(self, windows: NDArray[Any], first: int) -> None:
        if self.robust:
            add_robustly(windows, first, self.sums, self.weights)
        else:
            self.sums += windows[first:].sum(axis=0, dtype=self.sums.dtype)
            self.weights += len(windows) - first

    def _forget(self, stop: int) -> None:
        """Let go of the samples before `stop`."""
        while self.held and self.held_from < stop:
            dropped = min(stop - self.held_from, len(self.held[0]))
            self.held[0] = self.held[0][dropped:]
            self.held_from += dropped
            if not len(self.held[0]):
                del self.held[0]

    def finish(self, average: Out[Number]) -> None:
        if not self.count:
            self.context.warn("no event has its whole window in the signal, so the average is 0.")
            average[:] = 0
            return
        if new := self.count % _BATCH:  # they are weighed against the windows before them too
            latest = np.roll(self.batch, -new, axis=0)[-self.count :]
            self._add(latest, len(latest) - new)
        average[:] = self.sums / self.weights

    def report(self) -> dict[str, Any]:
        return {"count": self.count, "left_out": self.seen - self.count}


@kernel
def _cut(x: NDArray[Any], starts: NDArray[np.int64], windows: NDArray[Any]) -> None:
    for row, start in enumerate(starts):
        for n in range(0, windows.shape[1], LANES):
            store(windows[row], n, load(x, start + n))
