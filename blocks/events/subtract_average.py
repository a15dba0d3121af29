from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Event, In, Inlet, Out, Param, Real, kernel, state

from ..maths.robust import median, robust_scale
from .windows import AroundEvents, add_robustly

_FEWEST = 3
"""Windows needed for an average. Fewer would take the wanted signal away with the pulse."""
_REFRESHES = 2
"""How often the average is renewed while `count` events pass."""
_PREVIEW_WINDOWS = 4
"""The first average looks this many windows ahead for each of its `count` events."""
_HUBER = 3.0
"""Residuals beyond so many robust standard deviations pull on the fit no harder."""
_PASSES = 3


class SubtractAverage(
    AroundEvents,
    examples=[
        {"before": 0.002, "after": 0.005},
        {"before": 0, "after": 0.01, "count": 5, "fit": False},
    ],
):
    """Cancel a recurring pulse: at each event, subtract the robust average of the recent ones.

    This takes a mother's heartbeats out of an abdominal ECG, or stimulus artefacts out of an EEG.
    The baseline stays, and so does whatever is not in step with the events. Where two windows
    overlap, they share the time between their events as `before` is to `after`. It loses where
    the pulses differ in shape, as ectopic beats do: select each kind and subtract it by itself.

    The first `count` events share one average. A sample leaves once the next event is known, so
    the signal since the latest event stays in memory.

    >>> x = np.tile([0.0, 2, 1, 0, 0], 4)
    >>> x[7] += 0.5
    >>> peaks = np.rec.fromarrays([np.arange(1, 20, 5)] * 2, names="start,time")
    >>> SubtractAverage(before=1, after=2, fit=False)(x, peaks, rate=1).round(1)[5:10]
    array([0. , 0. , 0.5, 0. , 0. ])
    """

    count: Annotated[
        int, Param("How many of the latest events are averaged", ge=_FEWEST, le=256)
    ] = 32
    fit: Annotated[
        bool, Param("Fit the average to each pulse: its size, and a shift of about a sample")
    ] = True

    starts: list[int] = state([])
    """The first samples of the windows that the output has not reached yet."""
    previous: int = state(-(2**62))
    """The first sample of the latest window that it has reached."""
    pending: NDArray[Any] = state()
    """What is still to be subtracted from the next samples."""
    recent: NDArray[Any] = state()
    """A ring of the latest windows, each without its baseline."""
    learned: int = state(0)
    average: NDArray[Any] | None = state(None)
    """None while it is due to be renewed."""
    reached: int = state(0)
    subtracted: int = state(0)

    def setup(self, x: Inlet, events: Inlet) -> None:
        self.prepare(x, events)
        self.recent = np.empty((self.count, self.width), x.dtype)
        self.pending = np.zeros(self.width, x.dtype)
        x.preview = min(_PREVIEW_WINDOWS * self.count * self.width, 2**24)
        events.preview, events.paces = self.count, True
        # A window's baseline needs another window on each side.
        x.history, x.lookahead, x.pad = self.width, 2 * self.width, "edge"

    def begin(self, x: In[Real], events: In[Event]) -> None:
        for start in self._inside(events["time"]):
            if start + 2 * self.width <= len(x):
                self._learn(self._window(x, start))

    def work(self, x: In[Real], events: In[Event], y: Out[Real]) -> None:
        self.starts += self._inside(self.order.times(events))
        if not len(y):
            return
        pulses = np.zeros(len(y) + self.width, y.dtype)
        pulses[: self.width] = self.pending
        due = int(np.searchsorted(self.starts, self.position + len(y)))
        for start, following in zip(self.starts[:due], [*self.starts[1:], 2**62], strict=False):
            at = start - self.position
            first, stop = self._share(start, following)
            window = self._window(x, at + self.width)
            pulses[at + first : at + stop] += self._pulse(window, first, stop)
        del self.starts[:due]
        np.subtract(x[self.width : self.width + len(y)], pulses[: len(y)], out=y)
        self.pending = pulses[len(y) :].copy()

    def _inside(self, times: NDArray[Any]) -> list[int]:
        """The first samples of those events' windows that do not end before the signal starts."""
        starts = self.window_starts(times)
        return list(starts[starts > -self.width].tolist())

    def _share(self, start: int, following: int) -> tuple[int, int]:
        """The part of a window that is in the signal and does not belong to a neighbour."""
        behind, ahead = start - self.previous, following - start
        self.previous = start
        first = self.lead - min(behind, self.width) * self.lead // self.width
        stop = self.lead + ahead - ahead * self.lead // self.width
        first = max(first, -start)
        return first, max(min(stop, self.width), first)

    def _window(self, x: NDArray[Any], start: int) -> NDArray[Any]:
        """A window of `x` less its baseline, the median over three times its length."""
        first, stop = start - self.width, start + 2 * self.width
        inside = first >= 0 and stop <= len(x)
        wide = x[first:stop].copy() if inside else x.take(np.arange(first, stop), mode="clip")
        return np.asarray(wide[self.width : -self.width] - x.dtype.type(median(wide)))

    def _learn(self, window: NDArray[Any]) -> None:
        self.recent[self.learned % self.count] = window
        self.learned += 1
        if self.learned <= self.count or self.learned % (self.count // _REFRESHES) == 0:
            self.average = None

    def _pulse(self, window: NDArray[Any], first: int, stop: int) -> NDArray[Any]:
        """What to subtract from a part of the next event's window."""
        self.reached += 1
        if self.reached > self.learned:
            self._learn(window)
        if self.learned < _FEWEST:
            return np.zeros(stop - first)
        if self.average is None:
            sums, weights = np.zeros((2, self.width))
            add_robustly(self.recent[: self.learned], 0, sums, weights)
            self.average = sums / weights
        self.subtracted += 1
        shape = self.average[first:stop]
        return _fitted(shape, window[first:stop]) if self.fit and len(shape) > 3 else shape

    def finish(self) -> None:
        if not self.subtracted:
            self.context.warn(f"subtracted nothing, as it needs {_FEWEST} events in the signal.")

    def report(self) -> dict[str, Any]:
        return {"subtracted": self.subtracted}


@kernel(reorder=True)
def _fitted(shape: NDArray[Any], window: NDArray[Any]) -> NDArray[Any]:
    """The mix of a shape and its slope that fits a window best, above any constant.

    Adding some of the slope shifts the shape. The fit is Huber's, by reweighted least squares.
    """
    length = len(shape)
    slope, residual, scratch = np.zeros(length), np.empty(length), np.empty(length)
    for n in range(1, length - 1):
        slope[n] = shape[n + 1] - shape[n - 1]
    gain, shift, level = 1.0, 0.0, 0.0
    for _ in range(_PASSES):
        for n in range(length):
            residual[n] = window[n] - gain * shape[n] - shift * slope[n] - level
        limit = _HUBER * robust_scale(residual, 0.0, scratch)
        if limit == 0:
            break
        # Weighted sums of the shape (a), the slope (b) and the residual (r), and their products.
        weights = a = b = r = aa = ab = bb = ar = br = 0.0
        for n in range(length):
            weight = limit / max(abs(residual[n]), limit)
            weights += weight
            a, b, r = a + weight * shape[n], b + weight * slope[n], r + weight * residual[n]
            aa, ar = aa + weight * shape[n] * shape[n], ar + weight * shape[n] * residual[n]
            bb, br = bb + weight * slope[n] * slope[n], br + weight * slope[n] * residual[n]
            ab += weight * shape[n] * slope[n]
        aa, ab, bb = aa - a * a / weights, ab - a * b / weights, bb - b * b / weights
        ar, br = ar - a * r / weights, br - b * r / weights
        determinant = aa * bb - ab * ab
        if not determinant > 1e-6 * aa * bb:
            break
        more_gain, more_shift = (ar * bb - br * ab) / determinant, (br * aa - ar * ab) / determinant
        gain, shift = gain + more_gain, shift + more_shift
        level += (r - more_gain * a - more_shift * b) / weights
    for n in range(length):
        residual[n] = gain * shape[n] + shift * slope[n]
    return residual
