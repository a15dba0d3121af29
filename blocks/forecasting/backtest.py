"""Forecasting the known past from earlier origins, to weigh the models and to size the interval."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel

ORIGINS = 10
"""The most origins in a backtest. More add time and, as their forecasts overlap, little else."""
SHARPNESS = 0.6
"""A model's weight falls with a power of its error: this times √(independent errors)."""
NEXT_STEP_SHARPNESS = 1.6
"""It also falls with this power of its error one step ahead, which every origin tests anew."""
LEAST_WEIGHT = 0.005
"""A model with a smaller share of the weight is left out."""
_TRAINING_CYCLES = 1.7  # before the first origin; this leaves a cycle to test out of nearly three
_TESTED_CYCLES = 5  # given room; fewer are too easily all alike
_TESTED_FORECASTS = 9  # given room, the backtest is as long as this many forecasts
_FAVOURS = 0, 0.1, 0.2, 0.35, 0.5, 0.75, 1  # shares that go to the best model on top of its own
_EXACT = 1e-12  # of a series scaled to about 1: errors below this are rounding


@kernel(inline=False)
def _correlation(x: NDArray[Any]) -> float:
    """Return the correlation between neighbouring values, about a mean of 0."""
    products, energy = 0.0, x[0] ** 2
    for n in range(1, len(x)):
        products, energy = products + x[n] * x[n - 1], energy + x[n] ** 2
    return products / energy if energy else 0.0


class Tests(NamedTuple):
    """The known samples that the backtest forecasts, origin by origin."""

    truth: NDArray[Any]
    rows: NDArray[Any]
    """The number of each one's origin."""
    ahead: NDArray[Any]
    """How many samples lie between the two."""
    places: NDArray[Any]
    """Where its forecast is in a model's flattened forecasts."""


@kernel(inline=False)
def _tests(x: NDArray[Any], missing: NDArray[Any], origins: NDArray[Any], steps: int) -> Any:
    """Return the fields of `Tests`."""
    truth, indices = np.empty(len(origins) * steps), np.empty((3, len(origins) * steps), np.int64)
    (rows, ahead, places), count = (indices[0], indices[1], indices[2]), 0
    for row in range(len(origins)):
        for step in range(min(steps, len(x) - origins[row])):
            truth[count], rows[count], ahead[count] = x[origins[row] + step], row, step
            places[count] = row * steps + step
            count += not missing[origins[row] + step]
    return truth[:count], rows[:count], ahead[:count], places[:count]


@kernel(inline=False)
def _mean_errors(
    forecasts: NDArray[Any],
    truth: NDArray[Any],
    rows: NDArray[Any],
    ahead: NDArray[Any],
    places: NDArray[Any],
) -> NDArray[Any]:
    """Return each model's mean absolute error, and in a second row that one step ahead.

    Later origins say more about the future, so they count for more.
    """
    means = np.empty((2, len(forecasts)))
    for model in range(len(forecasts)):
        summed = weights = next_summed = next_weights = 0.0
        for k in range(len(truth)):
            error, recency = abs(forecasts[model, places[k]] - truth[k]) + _EXACT, rows[k] + 1.0
            summed, weights = summed + recency**2 * error, weights + recency**2
            if not ahead[k]:
                next_summed, next_weights = next_summed + recency * error, next_weights + recency
        means[0, model], means[1, model] = summed / weights, next_summed / next_weights
    return means


class Backtest:
    """The origins from which all models forecast, and what followed each.

    The last origin is the end of the series, so its row is the forecast itself.
    """

    def __init__(self, x: NDArray[Any], missing: NDArray[Any], steps: int, seasons: Sequence[int]):
        longest = max(seasons, default=0)
        training = max(len(x) // 2, int(_TRAINING_CYCLES * longest) + 1)
        ample = max(_TESTED_FORECASTS * steps, len(x) // 5, _TESTED_CYCLES * longest)
        span = max(min(len(x) - training, ample), 1)
        allowed = [len(x) - span * k // ORIGINS for k in range(ORIGINS, -1, -1)]
        if np.count_nonzero(missing):
            known = np.append(np.flatnonzero(~missing), len(x))
            allowed = known[known.searchsorted(allowed)].tolist()
        self.origins = np.array(sorted({*allowed}))
        self.tests = Tests(*_tests(x, missing, self.origins, steps))
        self._trials = min(span / steps, ORIGINS)  # forecasts that would not overlap
        self._samples = min(span, len(self.tests.truth))

    def tested(self, forecasts: NDArray[Any]) -> NDArray[Any]:
        """Return those of one model's forecasts that are tested, in the order of the tests."""
        return forecasts.take(self.tests.places)

    def error(self, forecasts: NDArray[Any]) -> float:
        """Return the mean absolute error."""
        return float(_mean_errors(forecasts.reshape(1, -1), *self.tests)[0, 0])

    def independent(self, errors: NDArray[Any]) -> float:
        """Return how many independent errors these are worth. One forecast's are often alike."""
        correlation = max(_correlation(errors), 0)
        return max(self._samples * (1 - correlation) / (1 + correlation), self._trials)

    def weightings(self, forecasts: NDArray[Any], priors: list[float]) -> Iterator[NDArray[Any]]:
        """Yield the models' shares of the forecast, and then shares that favour the best one more.

        A short backtest often ranks models wrongly, so it moves the weights less than a long one.
        """
        errors, next_step = _mean_errors(forecasts.reshape(len(forecasts), -1), *self.tests)
        best = errors.argmin()
        independent = self.independent(self.tested(forecasts[best]) - self.tests.truth)
        weights = (errors[best] / errors) ** (SHARPNESS * math.sqrt(independent)) * priors
        weights *= (next_step[best] / next_step) ** NEXT_STEP_SHARPNESS
        weights *= weights > LEAST_WEIGHT * weights.sum()
        for favour in _FAVOURS:
            shares = (1 - favour) / weights.sum() * weights
            shares[best] += favour
            yield shares
