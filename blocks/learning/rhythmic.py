"""Choosing among separated sources by the rhythm of their pulses."""

import warnings
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import (
    Block,
    BlockError,
    In,
    Inlet,
    InputError,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    state,
)

from ..common.training import Values, over_tiles
from ..maths.blas import row_products
from ..tracking import CorrentropyPulseTracker

_STEADY = 0.05  # a heart's interval seldom differs from the one before by more than this share
_SLACK = 1.25  # the tracker's longest gap, over `max_interval`; with more it may skip pulses
_FEWEST_PULSES = 10  # pulse durations in that gap, which the tracker needs to measure the noise
_REFINEMENTS = 2  # each finds more pulses to give the next its direction
_FEWEST = 5  # steady pulses, to give a direction among the channels
_NANOSECONDS = 20  # roughly what the tracker takes for a sample
_RELIABLE = 0.5  # the least share of the record in a steady rhythm, or the run warns


def _two_rhythms(length: int) -> dict[str, Values]:
    pulses = np.exp(-(((np.arange(length)[:, None] % [310, 170] - 60) / 3) ** 2))
    return {"x": pulses + np.random.default_rng(0).normal(0, 0.03, (length, 2))}


class RhythmicSource(
    Block,
    examples=[{"pulse_duration": 0.002, "min_interval": 0.015, "max_interval": 0.03}],
    example_inputs=_two_rhythms,
):
    """Pick the source whose pulses come steadily at a given rate, such as an unborn child's heart.

    It tracks the pulses in each channel, and takes the one with the most intervals that are in
    range and within 5% of the one before. It then adds what the other channels have of those
    pulses, unless that finds fewer. It warns if under half of the record has a steady rhythm.

    >>> time = np.arange(5000) / 250
    >>> x = np.exp(-(((time[:, None] % [0.8, 0.44] - 0.2) / 0.008) ** 2))
    >>> print(np.corrcoef(RhythmicSource()(x, rate=250), x[:, 1])[0, 1].round(1))
    1.0
    """

    pulse_duration: Annotated[
        float, Param("About how long one pulse lasts", unit="s", gt=0, le=1e9)
    ] = 0.05
    min_interval: Annotated[float, Param("Least time between pulses", unit="s", gt=0, le=1e9)] = (
        0.28
    )
    max_interval: Annotated[
        float, Param("Greatest time between pulses", unit="s", gt=0, le=1e9)
    ] = 0.6

    rate: float = state()
    tracker: CorrentropyPulseTracker = state()
    found: dict[str, Any] = state()

    def setup(self, x: Inlet, y: Outlet) -> None:
        if self.min_interval >= self.max_interval:
            raise BlockError("must be shorter than max_interval.", parameter="min_interval")
        x.whole, self.rate, self.found = True, x.rate, {}
        self.tracker = CorrentropyPulseTracker(
            pulse_duration=self.pulse_duration,
            min_gap=self.min_interval,
            max_gap=max(_SLACK * self.max_interval, _FEWEST_PULSES * self.pulse_duration),
        )

    def work(self, x: In[Vector[Real]], y: Out[Real]) -> None:
        if not len(x):
            return

        def track(first: int, stop: int) -> list[Values]:
            return [self.steady_pulses(channel) for channel in x.T[first:stop]]

        with warnings.catch_warnings(action="ignore"):  # most channels have no pulses
            steady = over_tiles(track, x.shape[1], 1, _NANOSECONDS * len(x), self.context.progress)
            best = int(np.argmax([len(pulses) for pulses in steady]))
            y[:], pulses = x[:, best], steady[best]
            if len(pulses) >= _FEWEST:
                pulses = self.refine(x, pulses, y)
        self.found = {"channel": best, "steady_share": float(pulses[:, 1].sum() / len(x))}
        if self.found["steady_share"] < _RELIABLE:
            self.context.warn(
                f"found a steady rhythm in only {self.found['steady_share']:.0%} of the record, "
                "so its pulses may be missed or false."
            )

    def refine(self, x: Values, pulses: Values, y: Values) -> Values:
        """Try the sum of the channels that is largest at the pulses for its power elsewhere."""
        channels = x.T.astype(float, "C")
        channels -= channels.mean(axis=1, keepdims=True)
        channels /= (unit := abs(channels).max())
        covariance = row_products(channels, channels)
        for _ in range(_REFINEMENTS):
            self.context.progress(1)
            weights = np.linalg.lstsq(covariance, channels[:, pulses[:, 0]].mean(axis=1))[0]
            combined = weights * (unit / np.linalg.norm(weights)) @ channels
            if len(refined := self.steady_pulses(combined)) < len(pulses):
                break
            is_settled, pulses, y[:] = np.array_equal(refined, pulses), refined, combined
            if is_settled:
                break
        return pulses

    def steady_pulses(self, channel: Values) -> Values:
        """Return a row for each steady pulse: its sample, and the interval to the next."""
        try:
            starts = self.tracker(channel, rate=self.rate)["start"]
        except InputError as error:  # it finds that the times do not suit the rate
            problem = error.problems[0]
            own = {"min_gap": "min_interval", "max_gap": "max_interval"}.get(
                problem.parameter or ""
            )
            raise BlockError(problem.message, parameter=own or problem.parameter) from None
        intervals = np.diff(starts)
        is_steady = abs(np.diff(intervals)) < _STEADY * intervals[1:]
        is_steady &= intervals[1:] <= self.max_interval * self.rate
        return np.column_stack([starts[1:-1][is_steady], intervals[1:][is_steady]])

    def report(self) -> dict[str, Any]:
        return self.found
