"""The forecaster: repair the record, let the models compete, and combine them."""

import math
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    Block,
    BlockError,
    In,
    Inlet,
    Out,
    Outlet,
    Param,
    Real,
    Signal,
    state,
)
from corrflow.runtime.block.calendar import DAY, MONTH, YEAR

from .autoregression import is_random_walk
from .backtest import Backtest
from .history import History, history_of
from .intervals import interval
from .models import candidates, naive
from .periods import Season, as_parameter, calendar_periods, given_seasons

MOST_STEPS = 10_000
LUCK = 0.15
"""On what looks like a random walk, a gain below this share of the naive error counts as luck."""
_SHORTEST_WALK = 100  # samples; a shorter series may have a drift and not show it
_NAMED = 2  # models in the report


class Choice(NamedTuple):
    """The forecasts that won the backtest, their error there, and which models made them."""

    forecasts: NDArray[Any]
    error: float
    model: str


def _usual_steps(signal: Signal) -> int:
    """Return the `auto` length of a forecast."""
    if not signal.calendar:
        return 100
    spans = (DAY, 2 * DAY), (7 * DAY, 28 * DAY), (MONTH, YEAR), (YEAR, 2 * YEAR)
    span = next((span for step, span in spans if signal.period < 0.99 * step), 10 * signal.period)
    return min(round(span / signal.period), 1000)


def _baseline(history: History, backtest: Backtest, steps: int) -> Choice:
    """Return the naive forecast; with several seasons, that of the one that does best."""
    name, choices = "seasonal naive" if history.seasons else "last value", []
    for period in history.seasons or [1]:
        forecasts = naive(history.series, backtest.origins, steps, period)
        choices.append(Choice(forecasts, backtest.error(forecasts), name))
    return min(choices, key=lambda choice: choice.error)


def _compete(
    history: History, backtest: Backtest, baseline: Choice, progress: Callable[[float], None]
) -> Choice:
    """Return a weighted mean of the models that beats the baseline, or else the baseline."""
    names, priors, parts = [], [], []
    for group in candidates(history, backtest.origins, baseline.forecasts.shape[1]):
        names += group.names()
        priors += group.priors(history)
        parts.append(group.forecasts)
        progress(0)  # a chance to stop the run
    forecasts, to_beat = np.concatenate(parts), baseline.error
    is_plain = not history.seasons and not history.nonlinear
    if is_plain and len(history.series) >= _SHORTEST_WALK and is_random_walk(history.series):
        to_beat *= 1 - LUCK
    for shares in backtest.weightings(forecasts, priors):
        mean = shares @ forecasts.swapaxes(0, 1)
        if (error := backtest.error(mean)) < to_beat:
            return Choice(mean, error, _summary(names, shares.tolist()))
    return baseline


def _summary(names: list[str], shares: list[float]) -> str:
    """Name the models with the most weight."""
    used = sorted((pair for pair in zip(shares, names, strict=True) if pair[0]), reverse=True)
    if len(used) == 1:
        return used[0][1]
    named = ", ".join(f"{share:.0%} {name}" for share, name in used[:_NAMED])
    return named + (f", {len(used) - _NAMED} more" if len(used) > _NAMED else "")


class Forecaster(Block, accepts_nan=True, examples=[{}, {"steps": 5, "season": (4, 12)}]):
    """Forecast a series past its end, with an interval, unshaken by outliers.

    It finds the seasons, and replaces outliers and missing samples. Smoothing, autoregression and
    kernel regression then forecast the known past from up to 10 origins, `steps` ahead, and are
    weighted by their errors. Those errors also give the interval. Where no model beats the naive
    forecast, which repeats the last cycle or value, it says so and gives that.

    `mase` is the backtest's mean error over the mean change from one cycle to the next (Hyndman and
    Koehler, 2006). A season needs about three cycles. It knows nothing of holidays or other causes,
    and takes a large step in the last three samples for outliers.

    >>> x = np.tile([10.0, 30, 20, 0], 8) + np.arange(32)
    >>> x[-2] = 500
    >>> Forecaster(steps=4)(x).forecast.round()
    array([42., 63., 54., 35.])
    """

    steps: Annotated[
        int | Auto,
        Param(
            "How far to forecast; `auto` suits the step of a dated series, and is else 100",
            unit="samples",
            ge=1,
            le=MOST_STEPS,
        ),
    ] = "auto"
    season: Season = "auto"
    level: Annotated[
        float, Param("Chance that a future sample lies between `lower` and `upper`", gt=0, lt=1)
    ] = 0.95
    robust: Annotated[bool, Param("Replace outliers before the models see them")] = True

    given: list[int] | None = state()
    expected: list[int] = state()
    """The periods that the calendar suggests."""
    results: dict[str, Any] = state({})

    def setup(self, x: Inlet, forecast: Outlet, lower: Outlet, upper: Outlet) -> None:
        if x.signal.calendar and x.length is None and not x.signal.endless:
            raise BlockError("cannot date a forecast of a series whose length is not known.")
        x.whole, self.expected = True, calendar_periods(x.signal)
        self.given = None if self.season == "auto" else given_seasons(self.season)
        for outlet in forecast, lower, upper:
            outlet.length = _usual_steps(x.signal) if self.steps == "auto" else self.steps
            outlet.shift = (x.length or 0) * x.signal.period

    def work(self, x: In[Real], forecast: Out[Real], lower: Out[Real], upper: Out[Real]) -> None:
        # Samples that are missing at the end are forecast too, and then dropped.
        late = int(np.isfinite(x[::-1]).argmax()) if len(x) else 0
        if late > MOST_STEPS:
            raise BlockError(f"cannot forecast past the {late:,} missing samples at the end.")
        history = history_of(x[: len(x) - late], self.given, self.expected, self.robust)
        series, late = history.series, late + history.dropped
        backtest = Backtest(series, history.missing, late + len(forecast), history.seasons)
        baseline = _baseline(history, backtest, late + len(forecast))
        choice = _compete(history, backtest, baseline, self.context.progress)
        if choice is baseline:
            self.context.warn(f"no model beat the {baseline.model} forecast, so that is given.")

        forecasts, least = choice.forecasts, series.min()
        if least == 0 and np.count_nonzero(series == 0) > 1:  # it rests on zero, as counts do
            forecasts = np.maximum(forecasts, 0)
        low, high = interval(forecasts, backtest, self.level)
        if least >= 0 and forecasts[-1].min() >= 0:
            low = np.maximum(low, 0)
        largest = np.finfo(x.dtype).max
        results = history.unit * np.array([forecasts[-1], low, high])[:, late:]
        forecast[:], lower[:], upper[:] = np.minimum(np.maximum(results, -largest), largest)

        period = min(history.seasons, default=1)
        changes = abs(series[period:] - series[:-period])
        change = float(changes.sum()) / len(changes) or math.inf
        self.results = {
            "season": as_parameter(history.seasons),
            "model": choice.model,
            "mase": choice.error / change,
            "naive_mase": baseline.error / change,
            "outliers": history.outliers,
        }

    def report(self) -> dict[str, Any]:
        return self.results
