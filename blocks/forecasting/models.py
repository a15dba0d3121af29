"""The models that compete, each forecasting from all the origins of a backtest."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .autoregression import autoregression, integrated, seasonal_lags, seasonal_regression
from .profiles import seasonal_parts
from .smoothing import DAMPED, LEVEL, SLOW, smoothing

PRIORS = {
    "theta": 2.0,
    "damped trend": 0.6,
    "steady level": 0.7,
    "autoregression": 0.25,
    "autoregression of changes": 3.5,
    "seasonal regression": 2.0,
    "autoregression without seasons": 0.3,
    "recent cycles": 0.7,
    "kernel regression": 15.0,
}
"""The weight of each model before the backtest, from how they did on several hundred series."""
LOG_PRIOR = 2.5
"""A model of the logarithm starts with this many times the weight."""
_ROWS_PER_WEIGHT = 3  # the seasonal regression needs this many samples for each of its weights
_REACH = 3.0  # times the series' range, and as much again for each further length of it
_LOG_REACH = 3.0  # a forecast of logarithms stays within e³ times the series' range


class Candidate(NamedTuple):
    """One model's forecasts: a row for each origin, and a column for each step."""

    model: str
    forecasts: NDArray[Any]
    of_logs: bool = False

    @property
    def name(self) -> str:
        return f"{self.model} (logs)" if self.of_logs else self.model

    @property
    def prior(self) -> float:
        return PRIORS[self.model] * (LOG_PRIOR if self.of_logs else 1)


def naive(x: NDArray[Any], origins: NDArray[Any], steps: int, period: int) -> NDArray[Any]:
    """Repeat the last cycle before each origin; with a period of 1, the last value."""
    return np.asarray(x[origins[:, None] - period + np.arange(steps) % period])


def _recent_cycles(x: NDArray[Any], origins: NDArray[Any], steps: int, period: int) -> NDArray[Any]:
    """Repeat the median of the last five cycles, which holidays in two of them do not disturb."""
    earliest = period + origins % period
    ends = (np.maximum(origins - age * period, earliest) for age in range(5))
    return np.asarray(np.sort([naive(x, end, steps, period) for end in ends], axis=0)[2])


def _on_one_scale(
    x: NDArray[Any], origins: NDArray[Any], steps: int, seasons: Sequence[int]
) -> Iterator[Candidate]:
    seasonal = seasonal_parts(x, origins, seasons, steps)
    ahead = np.take_along_axis(seasonal, origins[:, None] + np.arange(steps), axis=1)
    adjusted, period = (x - seasonal[:, : len(x)], origins, steps), min(seasons, default=1)
    yield Candidate("theta", ahead + smoothing(*adjusted, period, LEVEL, drift_share=0.5))
    yield Candidate("damped trend", ahead + smoothing(*adjusted, period, DAMPED))
    yield Candidate("steady level", ahead + smoothing(*adjusted, period, SLOW))
    yield Candidate("autoregression", ahead + autoregression(*adjusted))
    yield Candidate("autoregression of changes", ahead + integrated(*adjusted))
    if seasons:
        pasts = np.tile(x, (len(origins), 1))
        yield Candidate("autoregression without seasons", autoregression(pasts, origins, steps))
        lags = seasonal_lags(seasons, origins[0])
        if lags[-1] > period and origins[0] - lags[-1] > _ROWS_PER_WEIGHT * len(lags):
            forecasts = seasonal_regression(x, origins, steps, lags)
            # Least squares can give an unstable model, which a long forecast shows.
            if (abs(forecasts - x[-1]) <= _REACH * np.ptp(x) * (1 + steps / len(x))).all():
                yield Candidate("seasonal regression", forecasts)


def linear_candidates(
    x: NDArray[Any], origins: NDArray[Any], steps: int, seasons: Sequence[int]
) -> Iterator[Candidate]:
    """Run the linear models, and for a positive series run them on its logarithm too.

    There a season that grows with the level is constant, and so is a rate of growth.
    """
    yield from _on_one_scale(x, origins, steps, seasons)
    if seasons:
        yield Candidate("recent cycles", _recent_cycles(x, origins, steps, max(seasons)))
    if x.min() > 0:
        logs = np.log(x)
        low, high = logs.min() - _LOG_REACH, logs.max() + _LOG_REACH
        for model, forecasts, _ in _on_one_scale(logs, origins, steps, seasons):
            yield Candidate(model, np.exp(forecasts.clip(low, high)), of_logs=True)
