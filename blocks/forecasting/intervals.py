"""Prediction intervals from the errors of a backtest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .backtest import Backtest

WIDENING = 1.15
"""The backtest also chose the weights, so its errors are a little smaller than those to come."""
_POOLED = 1.6  # a step's error is pooled with that of steps up to this factor nearer or further
_FEWEST_TESTS = 3  # a step that fewer origins reach has its error extrapolated
_FREEDOM = 4.0  # degrees of freedom besides the trials: the steps of one trial differ too
_MOST_SKEW = 2.0  # times the plain width; large ratios at the lows must not inflate the peaks
_LOG_LIMIT = 100.0  # keeps the exponential finite
_NEAR_ZERO = 0.1  # of the median: added before the logarithm, so that lows do not rule it


def _spread(errors: NDArray[Any], known: NDArray[Any], steps: int) -> NDArray[Any]:
    """Return the rms error at each step. It never falls, and past the tests it grows."""
    table = np.zeros(known.shape)
    table[known] = errors**2
    squares, counts = (np.concatenate([[0], a.sum(axis=0).cumsum()]) for a in (table, known))
    reached = max(int(np.count_nonzero(known.sum(axis=0) >= _FEWEST_TESTS)), 1)
    step = np.arange(1, reached + 1)
    first = np.ceil(step / _POOLED).astype(int) - 1
    stop = np.minimum(step * _POOLED, known.shape[1]).astype(int)
    power = np.maximum.accumulate(
        (squares[stop] - squares[first]) / np.maximum(counts[stop] - counts[first], 1)
    )
    # The variance grows on as it did, by a power of the step: 0 for noise, 1 for a random walk.
    growth = np.log(power[-1] / power[0]) / np.log(reached) if reached > 1 and power[0] else 1
    beyond = power[-1] * (np.arange(reached + 1, steps + 1) / reached) ** min(growth, 2)
    return np.asarray(np.sqrt(np.concatenate([power, beyond])))


def interval(
    forecasts: NDArray[Any], backtest: Backtest, level: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the bounds around the last row of `forecasts`, by Student's t distribution.

    They are set on the logarithm where that makes the backtest's errors likelier, which is where
    the errors grow with the level.
    """
    from scipy.special import stdtrit

    forecast, truth, tested = forecasts[-1], backtest.truth, backtest.tested(forecasts)
    reach = WIDENING * stdtrit(_FREEDOM + backtest.trials, (1 + level) / 2)
    errors = truth - tested
    width = reach * _spread(errors, backtest.known, len(forecast))
    if min(truth.min(), tested.min(), forecast.min()) > 0:
        shift = _NEAR_ZERO * np.median(truth)
        ratios = np.log((truth + shift) / (tested + shift))
        if (ratios @ ratios) * np.exp(2 * np.log(truth + shift).mean()) < errors @ errors:
            factor = np.exp(
                (reach * _spread(ratios, backtest.known, len(forecast))).clip(max=_LOG_LIMIT)
            )
            highest = forecast + _MOST_SKEW * width * max(forecast.max() / truth.max(), 1)
            lower, upper = (forecast + shift) / factor - shift, (forecast + shift) * factor - shift
            return lower, np.minimum(upper, highest)
    return forecast - width, forecast + width
