"""The models that compete, each forecasting from all the origins of a backtest."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .autoregression import autoregression
from .history import FITTED, History
from .kernel_regression import kernel_regression
from .profiles import without_seasons
from .smoothing import DAMPED, LEVEL, SLOW, mean_change, smoothing


class Prior(NamedTuple):
    """A model's weight before the backtest, as fitted to some four thousand series."""

    weight: float
    """For a series of 100 samples without seasons."""
    longer: float = 1.0
    """The factor for one that is ten times as long."""
    seasonal: float = 1.0
    """The factor for one with seasons."""


OF_ADJUSTED = {
    "theta": Prior(0.7, 1.5, 0.9),
    "damped trend": Prior(0.95, 0.5, 0.5),
    "steady trend": Prior(2.3, 2.7, 0.6),
    "mean change": Prior(0.55, 0.6, 3.2),
    "autoregression": Prior(1, 4.4, 0.7),
    "autoregression of changes": Prior(0.7, 0.65),
}
"""The models of the series without its seasons."""
OF_WHOLE = {
    "autoregression of cycles": Prior(1.5, 2),
    "autoregression without seasons": Prior(0.55, 0.75),
}
"""The models that follow seasons by themselves."""
RECENT_CYCLES = {"recent cycles": Prior(3.6, 0.2)}
KERNELS = {"kernel regression": Prior(300)}
"""It starts far ahead, because it runs only after it has beaten a linear model in a trial."""
FORMS = {"": Prior(1), " (logs)": Prior(0.3, 1.8, 6), " (scaled seasons)": Prior(2.9, 3)}
"""The ways to run a model: the end of its name, and the factors of its weight."""
_LOG_REACH = 3.0  # a forecast of logarithms stays within e³ times the series' range


class Group(NamedTuple):
    """Some models' forecasts, each with a row for each origin and a column for each step."""

    models: dict[str, Prior]
    forecasts: NDArray[Any]
    form: str = ""

    def names(self) -> list[str]:
        return [model + self.form for model in self.models]

    def priors(self, history: History) -> list[float]:
        """Return the models' weights before the backtest."""
        decades = math.log10(min(len(history.series), FITTED) / 100)
        form, *models = (
            weight * longer**decades * (seasonal if history.seasons else 1)
            for weight, longer, seasonal in (FORMS[self.form], *self.models.values())
        )
        return [form * model for model in models]


def naive(x: NDArray[Any], origins: NDArray[Any], steps: int, period: int) -> NDArray[Any]:
    """Repeat the last cycle before each origin; with a period of 1, the last value."""
    return np.asarray(x[origins[:, None] + (np.arange(steps) % period - period)])


def _recent_cycles(x: NDArray[Any], origins: NDArray[Any], steps: int, period: int) -> NDArray[Any]:
    """Repeat the median of the last five cycles, which holidays in two of them do not disturb."""
    ends = np.maximum(origins - period * np.arange(5)[:, None], period + origins % period)
    cycles = naive(x, ends.ravel(), steps, period).reshape(5, -1, steps)
    return np.asarray(np.sort(cycles, axis=0)[2])


def _of_adjusted(
    pasts: NDArray[Any], origins: NDArray[Any], steps: int, period: int
) -> NDArray[Any]:
    """Run the models of `OF_ADJUSTED`, in its order."""
    futures = np.empty((len(OF_ADJUSTED), len(origins), steps))
    smoothing(pasts, origins, period, LEVEL, 0.5, futures[0])
    smoothing(pasts, origins, period, DAMPED, 0.0, futures[1])
    smoothing(pasts, origins, period, SLOW, 1.0, futures[2])
    mean_change(pasts, origins, futures[3])
    autoregression(pasts, origins, 0, futures[4])
    autoregression(pasts, origins, 1, futures[5])
    return futures


def _of_whole(x: NDArray[Any], origins: NDArray[Any], steps: int, period: int) -> NDArray[Any]:
    """Run the models of `OF_WHOLE`, in its order."""
    futures = np.empty((len(OF_WHOLE), len(origins), steps))
    pasts = x[None].repeat(len(origins), axis=0)
    autoregression(pasts, origins, period, futures[0])
    autoregression(pasts, origins, 0, futures[1])
    return futures


def _of_logs(
    x: NDArray[Any], origins: NDArray[Any], steps: int, seasons: Sequence[int]
) -> Iterator[Group]:
    """Run the models where a season that grows with the level is constant, as is a growth rate."""
    logs, period = np.log(x), min(seasons, default=1)
    low, high = logs.min() - _LOG_REACH, logs.max() + _LOG_REACH
    pasts, ahead = without_seasons(logs, origins, seasons, steps)
    futures = _of_adjusted(pasts, origins, steps, period) + ahead
    yield Group(OF_ADJUSTED, np.exp(futures.clip(low, high)), " (logs)")
    if seasons:
        futures = _of_whole(logs, origins, steps, max(seasons))
        yield Group(OF_WHOLE, np.exp(futures.clip(low, high)), " (logs)")
        futures = _of_adjusted(np.exp(pasts), origins, steps, period)
        yield Group(OF_ADJUSTED, futures * np.exp(ahead), " (scaled seasons)")


def candidates(history: History, origins: NDArray[Any], steps: int) -> Iterator[Group]:
    """Run all the models that suit the series."""
    x, seasons = history.series, history.seasons
    pasts, ahead = without_seasons(x, origins, seasons, steps)
    yield Group(OF_ADJUSTED, _of_adjusted(pasts, origins, steps, min(seasons, default=1)) + ahead)
    if seasons:
        yield Group(OF_WHOLE, _of_whole(x, origins, steps, max(seasons)))
        yield Group(RECENT_CYCLES, _recent_cycles(x, origins, steps, max(seasons))[None])
    if x.min() > 0:
        yield from _of_logs(x, origins, steps, seasons)
    if history.nonlinear:
        yield Group(KERNELS, kernel_regression(x, origins, steps)[None])
