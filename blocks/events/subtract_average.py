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

    starts: NDArray[np.int64] = state(np.array([-(2**61)]))
    """The first sample of the latest window that the output has reached, and of the later ones."""
    pending: NDArray[Any] = state()
    """What is still to be subtracted from the next samples."""
    recent: NDArray[Any] = state()
    """A ring of the latest windows, each without its baseline."""
    average: NDArray[np.float64] = state()
    previewed: int = state(0)
    """The windows that were in the ring from the start."""
    reached: int = state(0)

    def setup(self, x: Inlet, events: Inlet) -> None:
        self.prepare(x, events)
        self.recent = np.empty((self.count, self.width), x.dtype)
        self.pending, self.average = np.zeros(self.width, x.dtype), np.empty(self.width)
        x.preview = min(_PREVIEW_WINDOWS * self.count * self.width, 2**24)
        events.preview, events.paces = self.count, True
        # A window's baseline needs another window on each side.
        x.history, x.lookahead, x.pad = self.width, 2 * self.width, "edge"

    def begin(self, x: In[Real], events: In[Event]) -> None:
        starts = self._inside(events["time"])
        for start in starts[starts + 2 * self.width <= len(x)].tolist():
            _cut_window(x, start, self.recent[self.previewed])
            self.previewed += 1

    def work(self, x: In[Real], events: In[Event], y: Out[Real]) -> None:
        if len(events):
            self.starts = np.append(self.starts, self._inside(self.order.times(events)))
        if not len(y):
            return
        pulses = np.zeros(len(y) + self.width, y.dtype)
        pulses[: self.width] = self.pending
        due = int(self.starts.searchsorted(self.position + len(y))) - 1
        places = np.append(self.starts[: due + 2], 2**61)[: due + 2] - self.position
        counts = self.position, self.lead, self.previewed, self.reached
        _add_pulses(x, places, self.recent, self.average, counts, self.fit, pulses)
        self.starts, self.reached = self.starts[due:], self.reached + due
        np.subtract(x[self.width : self.width + len(y)], pulses[: len(y)], out=y)
        self.pending = pulses[len(y) :].copy()

    def _inside(self, times: NDArray[Any]) -> NDArray[np.int64]:
        """The first samples of those events' windows that do not end before the signal starts."""
        starts = self.window_starts(times)
        return starts[starts > -self.width]

    def finish(self) -> None:
        if not self.report()["subtracted"]:
            self.context.warn(f"subtracted nothing, as it needs {_FEWEST} events in the signal.")

    def report(self) -> dict[str, Any]:
        too_early = 0 if self.previewed >= _FEWEST else _FEWEST - 1
        return {"subtracted": max(self.reached - too_early, 0)}


@kernel
def _add_pulses(
    x: NDArray[Any], starts: NDArray[np.int64], recent: NDArray[Any], average: NDArray[Any],
    counts: tuple[int, int, int, int], fit: bool, pulses: NDArray[Any],
) -> None:  # fmt: skip
    """Learn from the window at each of `starts` but the first and last, and add its pulse.

    `starts` and `pulses` count from the call's first sample, which is a window's length into `x`.
    """
    position, lead, previewed, reached = counts
    count, width = recent.shape
    window = np.empty(width, recent.dtype)
    for index in range(1, len(starts) - 1):
        start, number = starts[index], reached + index
        _cut_window(x, start + width, window)
        if number > previewed:
            for n in range(width):
                recent[(number - 1) % count, n] = window[n]
        if max(number, previewed) < _FEWEST:
            continue
        is_due = number <= count or number % (count // _REFRESHES) == 0
        if number == 1 or (number > previewed and is_due):
            _renew(average, recent[: max(number, previewed)])

        # Its share of the window is what lies in the signal and does not belong to a neighbour.
        behind, ahead = min(start - starts[index - 1], width), min(starts[index + 1] - start, width)
        first = max(lead - behind * lead // width, -(position + start))
        stop = max(lead + ahead - ahead * lead // width, first)
        pulse = average[first:stop]
        if fit and len(pulse) > 3:
            pulse = _fitted(pulse, window[first:stop])
        for n in range(len(pulse)):
            pulses[start + first + n] += pulse[n]


@kernel(inline=False)
def _cut_window(x: NDArray[Any], start: int, window: NDArray[Any]) -> None:
    """Fill a window from `x`, less its baseline: the median over three times its length."""
    width = len(window)
    wide = np.empty(3 * width, x.dtype)
    for n in range(len(wide)):
        wide[n] = x[min(max(start - width + n, 0), len(x) - 1)]
    baseline = median(wide)
    for n in range(width):
        window[n] = wide[width + n] - baseline


@kernel
def _renew(average: NDArray[Any], windows: NDArray[Any]) -> None:
    sums, weights = np.zeros(len(average)), np.zeros(len(average))
    add_robustly(windows, 0, sums, weights)
    for n in range(len(average)):
        average[n] = sums[n] / weights[n]


@kernel(inline=False, reorder=True)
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
