"""Turning a series' surprises into alarms, one for each incident."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, Event, Events, In, Param, Real, kernel, state

SPAN = 12
"""Deviations are also averaged over this many samples, which shows a small lasting shift."""
MEAN_WEIGHT = 0.85
"""The mean's score counts for this much, as noise alone drives it higher than the others."""
MEMORY, SPIKE_MEMORY = 3000, 15_000
"""For how many samples the usual deviation, and the largest lone spike, are remembered."""
LIMIT = 3.0
"""A deviation adds to the usual one as if it were at most this many times as large."""
RECORD_SHARE = 0.6
"""A new incident must reach this share of the largest recent one: what recurs is no anomaly."""
SPIKE_RECORD_SHARE = 1.1
"""A lone spike must reach this share of the largest before it, so glitches soon fall silent."""
HOLD = 0.7
"""An incident lasts while its score is above this share of the threshold."""
HIGHEST_SCORE = 1e6
"""The score of any change in a series that was exactly as expected."""
_HIGHEST_RECORD = 12.0  # usual deviations, so that one disaster does not mask all that follows
_EARLY_FORGETTING = 4  # at first only the last quarter counts, as the predictor is still learning
_FAR = 1e150  # its square is finite

_GAUGE = np.dtype([(name, float) for name in ("value", "power", "record")])


class Anomaly(Event):
    score: float
    deviation: Real


@kernel
def _ratio(size: float, power: float) -> float:
    """Return a size in usual deviations."""
    return min(size / math.sqrt(power), HIGHEST_SCORE) if power else HIGHEST_SCORE * (size > 0)


@kernel
def _gauge(gauge: Any, value: float, typical: float, gain: float, in_incident: bool) -> float:
    """Score the next value of one statistic, and then add `typical` to its usual power."""
    size, before = abs(value), abs(gauge.value)
    stands_out = in_incident or size > RECORD_SHARE * gauge.record
    score = _ratio(size, gauge.power) if stands_out else 0.0
    gauge.record *= 1 - gain / 2
    if size < before:  # a rise sets no record until it has peaked, or it would silence itself
        gauge.record = max(gauge.record, min(before, _HIGHEST_RECORD * math.sqrt(gauge.power)))
    is_settled = gauge.power > 0 and gain < 1 / SPAN
    power = min(typical**2, LIMIT**2 * gauge.power) if is_settled else typical**2
    gauge.value, gauge.power = value, gauge.power + gain * (power - gauge.power)
    return score


class AnomalyDetector(Block, accepts_nan=True, examples=[{}, {"threshold": 2, "spikes": False}]):
    """Report the incidents in a series' deviations from what was expected, each once.

    Give it the `deviation` of a `SeasonalPredictor`, or the error of any other predictor. The score
    is the largest of these, each over its usual rms: the part of a deviation that lasts for two
    samples, the mean of that over 12 samples, and a lone spike that is larger than any before it.
    An incident also has to come near the largest recent one. NaN is skipped.

    An event marks the incident's peak, and is given `min_gap` samples later. Steady Gaussian noise
    gives about three in 10,000 samples. It misses a change that the predictor follows, and for some
    thousand samples after the noise has fallen it is less sensitive than it could be.

    >>> x = np.sin(np.arange(1000.0))
    >>> x[700:710] += 9
    >>> AnomalyDetector()(x)["start"] // 10
    array([70])
    """

    threshold: Annotated[
        float, Param("Score that starts an incident, in usual deviations", gt=0, live=True)
    ] = 3.5
    min_gap: Annotated[
        int, Param("Quiet time that ends an incident", unit="samples", ge=1, le=10**9)
    ] = 24
    spikes: Annotated[bool, Param("Report lone spikes that are larger than any before")] = True
    warm_up: Annotated[
        int,
        Param("Time at the start that only sets the usual size", unit="samples", ge=2, le=10**9),
    ] = 100

    gauges: NDArray[Any] = state()
    """The state of the lasting deviation, and that of its mean."""
    count: int = state(0)
    previous: Any = state(np.float64(0))
    previous_time: int = state(0)
    largest_spike: Any = state(np.float64(0))
    quiet_left: int = state(0)
    """The quiet samples that would end the incident; 0 outside one."""
    report_in: int = state(0)
    """The samples until the peak is reported; 0 once it has been."""
    peak: NDArray[Any] = state()
    """The incident's time, score and deviation so far."""
    incidents: int = state(0)

    def setup(self) -> None:
        self.gauges, self.peak = np.zeros(2, _GAUGE), np.zeros(3)

    @kernel
    def work(self, x: In[Real], anomalies: Events[Anomaly]) -> None:
        for n in range(len(x)):
            if math.isfinite(x[n]):
                time, score, deviation = self._score(self.position + n, np.float64(x[n]))
                if self.count > self.warm_up and self._follow_incident(time, score, deviation):
                    anomalies.emit(int(self.peak[0]) - self.position, self.peak[1], self.peak[2])

    @kernel
    def _score(self, time: int, deviation: float) -> tuple[int, float, float]:
        """Take in a sample. Returns the time, score and deviation of the most surprising part."""
        lasting, mean, before = self.gauges[0], self.gauges[1], self.previous
        now = min(max(deviation, -_FAR), _FAR)
        shared = max(min(now, before), 0.0) + min(max(now, before), 0.0)
        # Only now is it known how much of the previous sample was a lone spike.
        spike = abs(before) - max(abs(shared), abs(lasting.value))
        is_record = self.spikes and spike > SPIKE_RECORD_SHARE * self.largest_spike
        lone = self.previous_time, _ratio(spike, lasting.power) if is_record else 0.0, before
        self.count += 1
        gain = max(_EARLY_FORGETTING / (self.count + _EARLY_FORGETTING - 1), 1 / MEMORY)
        self.largest_spike = max(self.largest_spike * (1 - 1 / SPIKE_MEMORY), spike)
        self.previous, self.previous_time = now, time

        averaged, in_incident = mean.value + (shared - mean.value) / SPAN, self.quiet_left > 0
        score = max(
            _gauge(lasting, shared, now, gain, in_incident),
            MEAN_WEIGHT * _gauge(mean, averaged, averaged, gain, in_incident),
        )
        return lone if lone[1] > score else (time, score, now)

    @kernel
    def _follow_incident(self, time: int, score: float, deviation: float) -> bool:
        """Start, prolong or end an incident. Returns whether its peak is to be reported now."""
        starts = not self.quiet_left and score > self.threshold
        if starts or (self.quiet_left and score > HOLD * self.threshold):
            self.quiet_left = self.min_gap
        elif self.quiet_left:
            self.quiet_left -= 1
        if starts or (self.report_in and score > self.peak[1]):
            self.peak[0], self.peak[1], self.peak[2] = time, score, deviation
            self.report_in = self.min_gap
            self.incidents += starts
        elif self.report_in:
            self.report_in -= 1
            return not self.report_in
        return False

    def finish(self, anomalies: Events[Anomaly]) -> None:
        if self.report_in:
            anomalies.emit(int(self.peak[0]), self.peak[1], self.peak[2])
        if 1 < self.count <= self.warm_up:
            self.context.warn(
                f"the series ended within the warm-up of {self.warm_up} samples, so nothing was "
                "looked for. Lower `warm_up`, or give a longer series."
            )

    def report(self) -> dict[str, Any]:
        return {"anomalies": self.incidents}
