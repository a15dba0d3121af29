"""Prediction intervals from the errors of a backtest."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel

from .backtest import Backtest
from .quantiles import MEDIAN, typical

WIDENING = 1.05
"""The backtest also chose the weights, so its errors are a little smaller than those to come."""
_POOLED = 1.6  # a step's error is pooled with that of steps up to this factor nearer or further
_FEWEST_TESTS = 3  # a step that fewer origins reach has its error extrapolated
_LEAST_FREEDOM = 1.5  # with fewer degrees of freedom, Student's t has no useful bounds
_MOST_SKEW = 2.0  # times the plain width; large ratios at the lows must not inflate the peaks
_LOG_LIMIT = 100.0  # keeps the exponential finite
_NEAR_ZERO = 0.1  # of the median: added before the logarithm, so that lows do not rule it


@kernel(inline=False)
def _spread(errors: NDArray[Any], ahead: NDArray[Any], steps: int) -> NDArray[Any]:
    """Return the rms error at each step. It never falls, and past the tests it grows."""
    squares, counts, rms = np.zeros(steps + 1), np.zeros(steps + 1), np.empty(steps)
    for k in range(len(errors)):
        squares[ahead[k] + 1] += errors[k] ** 2
        counts[ahead[k] + 1] += 1
    reached, power = 0, 0.0
    for step in range(1, steps + 1):  # make them running sums
        reached += counts[step] >= _FEWEST_TESTS or step == 1
        squares[step] += squares[step - 1]
        counts[step] += counts[step - 1]
    for step in range(1, reached + 1):
        first, last = math.ceil(step / _POOLED) - 1, min(int(step * _POOLED), steps)
        power = max(power, (squares[last] - squares[first]) / max(counts[last] - counts[first], 1))
        rms[step - 1] = math.sqrt(power)
    # The error grows on as it did, by a power of the step: 0 for noise, ½ for a random walk.
    is_measured = reached > 1 and rms[0] > 0
    growth = math.log(rms[reached - 1] / rms[0]) / math.log(reached) if is_measured else 0.5
    for step in range(reached, steps):
        rms[step] = rms[reached - 1] * ((step + 1) / reached) ** min(growth, 1.0)
    return rms


def interval(
    forecasts: NDArray[Any], backtest: Backtest, level: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the bounds around the last row of `forecasts`, by Student's t distribution.

    They are set on the logarithm where that makes the backtest's errors likelier, which is where
    the errors grow with the level.
    """
    from scipy.special import stdtrit

    forecast, truth, tested = forecasts[-1], backtest.tests.truth, backtest.tested(forecasts)
    errors = truth - tested
    freedom = max(backtest.independent(errors), _LEAST_FREEDOM)
    reach = WIDENING * stdtrit(freedom, (1 + level) / 2)
    width = reach * _spread(errors, backtest.tests.ahead, len(forecast))
    if min(truth.min(), forecasts.min()) > 0:
        shift = _NEAR_ZERO * typical(truth, MEDIAN)
        logs = np.log(truth + shift)
        ratios = logs - np.log(tested + shift)
        if (ratios @ ratios) * math.exp(2 * logs.sum() / len(logs)) < errors @ errors:
            spread = _spread(ratios, backtest.tests.ahead, len(forecast))
            factor, centre = np.exp(np.minimum(reach * spread, _LOG_LIMIT)), forecast + shift
            highest = forecast + _MOST_SKEW * max(forecast.max() / truth.max(), 1) * width
            return centre / factor - shift, np.minimum(centre * factor - shift, highest)
    return forecast - width, forecast + width
