"""Pulses at known times, to test detectors with."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Array, BlockError, Event, Events, Number, Out, Outlet, Param, state

from .generated import Generated


class Pulse(Event):
    amplitude: float


class _Train(Generated):
    amplitude: Annotated[float, Param("Factor on each pulse", live=True)] = 1.0
    jitter: Annotated[float, Param("Intervals vary by up to this share", ge=0, le=0.9)] = 0.2

    pulse: NDArray[Any] = state()
    spacing: float = state()
    mark: int = state(0)
    """The sample of a pulse at which its event lies."""
    next_start: int = state()
    sounding: list[tuple[int, float]] = state([])
    random: np.random.Generator = state()

    def begin(self) -> None:
        self.random = self.context.random()
        self.next_start = self._interval() // 2

    def _interval(self) -> int:
        return max(round(self.spacing * (1 + self.jitter * self.random.uniform(-1, 1))), 1)

    def work(self, y: Out[Number], pulses: Events[Pulse]) -> None:
        stop, size = self.position + len(y), len(self.pulse)
        while self.next_start < stop and (
            self.length is None or self.next_start + size <= self.length
        ):
            self.sounding.append((self.next_start, self.amplitude))
            self.next_start += self._interval()
        y[:] = 0
        for start, amplitude in self.sounding:
            part = self.pulse[max(self.position - start, 0) : stop - start]
            y[max(start - self.position, 0) :][: len(part)] += amplitude * part
        if new := [
            (s - self.position + self.mark, a) for s, a in self.sounding if s >= self.position
        ]:
            pulses.extend(*zip(*new, strict=True))
        self.sounding = [(start, a) for start, a in self.sounding if start + size > stop]


class PulseSource(_Train, examples=[{"template": [1, -1, 2], "interval": 40}]):
    """A template repeated at irregular intervals. `pulses` tells where each one starts."""

    template: Annotated[Array, Param("One pulse")]
    interval: Annotated[float, Param("Mean time from pulse to pulse", unit="samples", ge=1)] = (
        1000.0
    )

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
    """A synthetic electrocardiogram in millivolts. `pulses` tells where the R peaks are."""

    heart_rate: Annotated[float, Param("Mean", unit="1/min", ge=20, le=250)] = 72.0
    rate: Annotated[float, Param("Sample rate", unit="Hz", ge=50, le=1e6)] = 360.0

    def setup(self, y: Outlet) -> None:
        super().setup(y)
        y.unit = "mV"
        self.mark, self.spacing = round(0.3 * self.rate), 60 / self.heart_rate * self.rate
        time = (np.arange(round(0.75 * self.rate)) - self.mark) / self.rate
        waves = [height * np.exp(-0.5 * ((time - at) / width) ** 2) for at, width, height in _WAVES]
        self.pulse = np.sum(waves, axis=0)
