"""Forecasting the known past from earlier origins, to weigh the models and to size the interval."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .models import Candidate

ORIGINS = 16
"""The most origins in a backtest. More add time and, as their forecasts overlap, little else."""
SHARPNESS = 0.6
"""A model's weight falls with a power of its error: this much for each independent trial."""
LEAST_WEIGHT = 0.02
"""A model with a smaller share of the weight is left out."""
_TRAINING_CYCLES = 1.7  # before the first origin; this leaves a cycle to test out of nearly three
_TESTED_CYCLES = 5  # given room; fewer are too easily all alike
_EXACT = 1e-12  # of a series scaled to about 1: errors below this are rounding


class Backtest:
    """The origins from which all models forecast, and what followed each.

    The last origin is the end of the series, so its row is the forecast itself.
    """

    def __init__(self, x: NDArray[Any], missing: NDArray[Any], steps: int, seasons: Sequence[int]):
        longest = max(seasons, default=0)
        training = max(len(x) // 2, int(_TRAINING_CYCLES * longest) + 1)
        # Given room, the forecasts overlap by at most half and cover a fifth of the series.
        ample = max((ORIGINS // 2 + 1) * steps, len(x) // 5, _TESTED_CYCLES * longest)
        span = min(len(x) - training, ample)
        wanted = np.linspace(len(x) - span, len(x), ORIGINS + 1).round()
        allowed = np.append(np.flatnonzero(~missing), len(x))
        self.origins = np.unique(allowed[allowed.searchsorted(wanted)])
        times = self.origins[:-1, None] + np.arange(min(steps, span))
        self.known = (times < len(x)) & ~missing.take(times, mode="clip")
        """At which steps from each origin the series has a sample."""
        self.truth = x[times[self.known]]
        self.trials = min(span / steps, ORIGINS)
        """About how many independent forecasts the origins are worth."""

    def tested(self, forecasts: NDArray[Any]) -> NDArray[Any]:
        """Return those of the forecasts for which there is a `truth`, in its order."""
        return np.asarray(forecasts[:-1, : self.known.shape[1]][self.known])

    def error(self, forecasts: NDArray[Any]) -> float:
        """Return the mean absolute error."""
        return max(float(abs(self.tested(forecasts) - self.truth).mean()), _EXACT)

    def weightings(self, candidates: Sequence[Candidate]) -> Iterator[NDArray[Any]]:
        """Yield the candidates' shares of the forecast, and then shares that favour the best more.

        A short backtest often ranks models wrongly, so it moves the weights less than a long one.
        """
        misses = abs(np.array([self.tested(each.forecasts) for each in candidates]) - self.truth)
        recency = 1.0 + np.nonzero(self.known)[0]  # later origins count for more
        errors = misses @ recency / recency.sum() + _EXACT
        priors = np.array([candidate.prior for candidate in candidates])
        for factor in 1, 1.5, 2, 3, 5, 16, 256:
            weights = priors * (errors.min() / errors) ** (factor * SHARPNESS * self.trials)
            weights[weights < LEAST_WEIGHT * weights.sum()] = 0
            yield weights / weights.sum()
