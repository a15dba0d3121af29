"""Pulses at known times, to test detectors with."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Array,
    BlockError,
    Event,
    Events,
    Number,
    Out,
    Outlet,
    Param,
    kernel,
    state,
)
from corrflow.runtime.arrays import read_only

from ..common.generated import Generated

_AHEAD = 2**14  # samples for which intervals are drawn in advance
_CLEARED = 2048


class Pulse(Event):
    amplitude: float


class _Train(Generated):
    amplitude: Annotated[float, Param("Factor by which each pulse is scaled", live=True)] = 1.0
    jitter: Annotated[
        float, Param("Largest random change of an interval, as a share of the mean", ge=0, le=0.9)
    ] = 0.2

    pulse: NDArray[Any] = state()
    spacing: float = state()
    mark: int = state(0)
    """The sample of a pulse at which its event lies."""
    starts: NDArray[np.int64] = state()
    """Of the pulses that still sound, and of some to come."""
    amplitudes: NDArray[np.float64] = state(np.empty(0))
    """Of those that have begun."""
    random: np.random.Generator = state()

    def begin(self) -> None:
        self.random = self.context.random()
        self.starts = self._intervals(1) // 2

    def _intervals(self, count: int) -> NDArray[np.int64]:
        intervals = self.spacing * (1 + self.jitter * self.random.uniform(-1, 1, count))
        return np.maximum(np.rint(intervals), 1).astype(np.int64)

    def work(self, y: Out[Number], pulses: Events[Pulse]) -> None:
        stop, size = self.position + len(y), len(self.pulse)
        while (last := self.starts[-1]) < stop:
            more = self._intervals(int((stop - last + _AHEAD) / self.spacing) + 1)
            self.starts = np.append(self.starts, last + more.cumsum())
        latest = stop if self.length is None else min(stop, self.length - size + 1)
        begun, old = self.starts[: self.starts.searchsorted(latest)], len(self.amplitudes)
        if len(begun) > old:
            new = np.full(len(begun) - old, self.amplitude)
            pulses.extend(begun[old:] + (self.mark - self.position), new)
            self.amplitudes = np.append(self.amplitudes, new)
        _add_pulses(y, self.pulse, begun - self.position, self.amplitudes)
        over = begun.searchsorted(stop - size, "right")
        self.starts, self.amplitudes = self.starts[over:], self.amplitudes[over:]


@kernel
def _add_pulses(
    y: NDArray[Any], pulse: NDArray[Any], starts: NDArray[Any], amplitudes: NDArray[Any]
) -> None:
    cleared = 0
    for index in range(len(starts)):
        part, under = pulse[max(-starts[index], 0) :], y[max(starts[index], 0) :]
        if cleared < starts[index] + len(pulse):  # only a little ahead, to stay in the cache
            stop = starts[index] + len(pulse) + _CLEARED
            y[cleared:stop].fill(0)
            cleared = stop
        for n in range(min(len(part), len(under))):
            under[n] += amplitudes[index] * part[n]
    y[cleared:].fill(0)


class PulseSource(_Train, examples=[{"template": [1, -1, 2], "interval": 40}]):
    """A template repeated at irregular intervals. `pulses` tells where each one starts.

    >>> y, pulses = PulseSource(template=[1, -1], interval=100, length=1000)()
    >>> first = pulses["start"][0]
    >>> y[first : first + 3]
    array([ 1., -1.,  0.])
    """

    template: Annotated[Array, Param("The samples of one pulse", waveform=True)]
    interval: Annotated[
        float, Param("Mean time from pulse to pulse", unit="samples", ge=1, le=1e15)
    ] = 1000.0

    def setup(self, y: Outlet) -> None:
        super().setup(y)
        if self.template.ndim != 1:
            raise BlockError("must have one channel.", parameter="template")
        self.pulse, self.spacing = self.template, self.interval


# The P, Q, R, S and T waves: time from the R peak and width in seconds, height in millivolts.
_WAVES = (
    (-0.2, 0.025, 0.12),
    (-0.028, 0.009, -0.15),
    (0, 0.011, 1.1),
    (0.026, 0.009, -0.25),
    (0.26, 0.05, 0.28),
)


class ECGSource(_Train):
    """A synthetic electrocardiogram in millivolts. `pulses` tells where the R peaks are.

    >>> ecg, beats = ECGSource(heart_rate=60, rate=360, length="10 s")()
    >>> len(ecg), round(np.diff(beats["time"]).mean(), 1).item()
    (3600, 1.0)
    """

    heart_rate: Annotated[float, Param("Mean heart rate", unit="1/min", ge=20, le=250)] = 72.0
    rate: Annotated[float, Param("Sample rate", unit="Hz", ge=50, le=1e6)] = 360.0

    def setup(self, y: Outlet) -> None:
        super().setup(y)
        y.unit = "mV"
        self.mark, self.spacing = round(0.3 * self.rate), 60 / self.heart_rate * self.rate
        time = (np.arange(round(0.75 * self.rate)) - self.mark) / self.rate
        waves = [height * np.exp(-0.5 * ((time - at) / width) ** 2) for at, width, height in _WAVES]
        self.pulse = read_only(np.sum(waves, axis=0))  # as a template is, to share its kernel
