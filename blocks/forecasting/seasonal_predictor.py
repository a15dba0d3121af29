"""A streaming predictor of a level and its seasons, which outliers hardly move."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, In, Inlet, Out, Param, Real, kernel, state

from ..maths.robust import RMS_PER_MEAN
from ..maths.running_scale import running_scale, scale_memory
from .outliers import clipped, normalised, repaired
from .periods import Season, as_parameter, calendar_periods, given_seasons
from .profiles import without_seasons
from .seasons import SEARCHED, find_seasons

LIMIT = 2.5
"""A deviation moves the model as if it were at most this many running scales."""
SEASON_GAIN = 0.12
"""The share of a deviation that each season takes up, which remembers about eight cycles."""
LEVEL_CYCLES, LEVEL_MEMORY = 2, 200
"""The level's memory: in cycles of the shortest season, or without one in samples."""
MEMORY = 500
"""The memory, in samples, of the deviations' scale and of each guess's error."""
SMOOTHING = 0.3
"""The gain of the deviations' recent mean."""
OUTLIER = 8.0
"""A sample this many errors from every guess is doubted, until the next one confirms it."""
_EARLY_FORGETTING = 4  # at first only the last quarter counts, as the model is still learning
_FIRST_REVIEW, _REVIEW_GROWTH = 24, 1.2  # the seasons are reviewed as the past grows by a fifth
_REVIEWED_CYCLES = 8  # of a given season at least; by then outliers no longer shape it
_SHAPING_CYCLES = 24  # older ones have under 1% of the weight in a season's shape
_FEWEST_SAMPLES = 4  # that are known; with fewer there is nothing to review
_GUESSES = 4
_RECENT, _FAR_WORSE = 12, 8  # samples, and a ratio of errors that chance seldom gives in so many
_STATE = np.dtype(
    [(name, float) for name in ("level", "count", "scale", "smoothed", "last", "left", "doubted")]
)


class Model(NamedTuple):
    """The level and the seasons."""

    periods: NDArray[Any]
    profiles: NDArray[Any]
    """A row for each season, of which its period says how much is used."""
    running: NDArray[Any]
    """One record: the level, the count of samples, the deviations' scale and recent mean, the last
    known sample, and what is left of that without the level and the seasons."""
    recent_sizes: NDArray[Any]


class Guesses(NamedTuple):
    """Several predictions of each coming sample, and how well each kind has done."""

    pending: NDArray[Any]
    """A ring with a row for each of the next `horizon` samples: the guesses, then their blend."""
    errors: NDArray[Any]
    recent_errors: NDArray[Any]
    """Those of the last few samples, which show at once that the seasons no longer hold."""


@kernel
def _expected(model: Model, time: int) -> float:
    """Return the level plus the seasons."""
    value = model.running[0].level
    for k in range(len(model.periods)):
        value += model.profiles[k, time % model.periods[k]]
    return float(value)


@kernel
def _limited(value: float, scale: float) -> float:
    return min(max(value, -LIMIT * scale), LIMIT * scale)


@kernel
def _learn(model: Model, time: int, deviation: float) -> None:
    """Move the scale, the level and the seasons towards a sample."""
    running = model.running[0]
    running.count += 1
    # The scale is slow, so that an incident does not raise it and then drag the level along.
    cut = _limited(deviation, running_scale(model.recent_sizes, abs(deviation)))
    running.scale += (RMS_PER_MEAN * abs(cut) - running.scale) / min(running.count, MEMORY)
    running.smoothed += SMOOTHING * (cut - running.smoothed)
    step = _limited(deviation, running.scale)
    memory = LEVEL_CYCLES * model.periods[0] if len(model.periods) else LEVEL_MEMORY
    running.level += step / min(running.count, memory)
    for k in range(len(model.periods)):
        model.profiles[k, time % model.periods[k]] += SEASON_GAIN * step


@kernel
def _least(errors: NDArray[Any]) -> float:
    return float(min(errors[0], errors[1], errors[2], errors[3]))


@kernel
def _rate_guesses(model: Model, guesses: Guesses, time: int, sample: float) -> None:
    """Note each guess's error, and make the sample the last one unless it is a lone outlier."""
    running, (pending, errors, recent) = model.running[0], guesses
    row, left = pending[time % len(pending)], sample - _expected(model, time)
    jump = min(abs(left), abs(left - running.left), abs(sample - running.last))
    running.doubted = jump > OUTLIER * _least(errors) and not running.doubted and running.count > 1
    if not running.doubted:
        running.last, running.left = sample, left
    if running.count > len(pending):
        gain = max(_EARLY_FORGETTING / (running.count + _EARLY_FORGETTING), 1 / MEMORY)
        for k in range(_GUESSES):
            size = min(abs(sample - row[k]), OUTLIER * running.scale)
            errors[k] += gain * (size - errors[k])
            recent[k] += (size - recent[k]) * (1 / _RECENT)


@kernel
def _blend(row: NDArray[Any], guesses: Guesses) -> float:
    """Return the mean of the guesses, each weighted by the inverse eighth power of its error.

    A guess that has lately been far worse than another is left out.
    """
    _, errors, recent = guesses
    limit, least, summed, weights = _FAR_WORSE * _least(recent), math.inf, 0.0, 0.0
    for k in range(_GUESSES):
        least = min(least, errors[k]) if recent[k] <= limit else least
    for k in range(_GUESSES):
        if recent[k] <= limit:
            weight = (least / errors[k]) ** 8 if errors[k] > least else 1.0
            summed, weights = summed + weight * row[k], weights + weight
    return summed / weights


@kernel(inline=False)
def _follow(
    model: Model,
    guesses: Guesses,
    first: int,
    x: NDArray[Any],
    prediction: NDArray[Any],
    deviations: NDArray[Any],
) -> None:
    running, pending = model.running[0], guesses.pending
    for n in range(len(x)):
        time, row, is_known = first + n, pending[(first + n) % len(pending)], math.isfinite(x[n])
        if is_known and not running.count:
            running.level = x[n]
        prediction[n], deviations[n] = row[_GUESSES], x[n] - _expected(model, time)
        if is_known:
            _learn(model, time, deviations[n])
            _rate_guesses(model, guesses, time, x[n])
        expected = _expected(model, time + len(pending))
        row[0], row[1] = expected, expected + running.smoothed
        row[2], row[3] = expected + running.left, running.last
        row[_GUESSES] = _blend(row, guesses)


class SeasonalPredictor(Block, accepts_nan=True, examples=[{}, {"season": (4, 12), "horizon": 3}]):
    """Predict each sample of a series from its level and its seasons, unshaken by outliers.

        deviation[n] = x[n] − level − seasons[n]

    This is Holt-Winters smoothing in which a deviation counts for at most 2.5 scales. `prediction`
    blends four guesses by their recent errors: the level plus the seasons, that plus the mean or
    the last of the recent deviations, and the last value. A season is used from its third cycle on,
    and no output depends on a later sample. Where x is NaN, so are `error` and `deviation`.

    It streams in bounded memory, and is less accurate than `Forecaster`: it lags a steep trend, and
    does not model cycles of varying length.

    >>> x = np.tile([10.0, 30, 20, 0], 500)
    >>> x[-5] = 500
    >>> SeasonalPredictor()(x).prediction[-4:-1].round()
    array([10., 30., 20.])
    """

    season: Season = "auto"
    horizon: Annotated[
        int, Param("How far ahead each prediction looks", unit="samples", ge=1, le=100_000)
    ] = 1

    model: Model = state()
    guesses: Guesses = state()
    expected: list[int] = state()
    """The periods that the calendar suggests."""
    past: list[NDArray[Any]] = state([])
    """The samples so far, for as long as the seasons are still reviewed."""
    reviews: list[int] = state()
    """The times at which that will happen."""

    def setup(self, x: Inlet) -> None:
        self.expected = calendar_periods(x.signal)
        longest = 0 if self.season == "auto" else max(given_seasons(self.season), default=0)
        last = max(SEARCHED, _REVIEWED_CYCLES * longest)
        count = int(math.log(last / _FIRST_REVIEW, _REVIEW_GROWTH)) + 1
        self.reviews = [round(_FIRST_REVIEW * _REVIEW_GROWTH**k) for k in range(count)]
        no_seasons = np.zeros(0, np.int64), np.zeros((0, 0))
        self.model = Model(*no_seasons, np.zeros(1, _STATE), scale_memory())
        self.guesses = Guesses(np.zeros((self.horizon, _GUESSES + 1)), *np.zeros((2, _GUESSES)))

    def work(
        self, x: In[Real], prediction: Out[Real], error: Out[Real], deviation: Out[Real] | None
    ) -> None:
        samples, results, done = x.astype(float), np.empty((2, len(x))), 0
        while done < len(x):
            stop = min(self.reviews[0] - self.position, len(x)) if self.reviews else len(x)
            now = samples[done:stop], results[0, done:stop], results[1, done:stop]
            _follow(self.model, self.guesses, self.position + done, *now)
            if self.reviews:
                self.past.append(samples[done:stop].copy())
                if self.reviews[0] == self.position + stop:
                    self._review()
            done = stop
        prediction[:], error[:] = results[0], samples - results[0]
        if deviation is not None:
            deviation[:] = results[1]

    def _review(self) -> None:
        """Find the seasons in the past, and take their shapes and the level from it anew."""
        past = np.concatenate(self.past)
        del self.reviews[0]
        self.past = [past] if self.reviews else []
        missing = ~np.isfinite(past)
        if np.count_nonzero(~missing) < _FEWEST_SAMPLES:
            return
        series, unit = normalised(past, missing)
        guide = clipped(series)
        if self.season == "auto":
            seasons = find_seasons(guide, self.expected)
        else:
            seasons = [period for period in given_seasons(self.season) if 2 * period <= len(past)]
        # A median over twice the level's memory, so that a passing incident does not set it.
        memory = LEVEL_CYCLES * seasons[0] if seasons else LEVEL_MEMORY
        recent = slice(-max(_SHAPING_CYCLES * max(seasons, default=0), 2 * memory), None)
        if np.count_nonzero(~missing[recent]) < _FEWEST_SAMPLES:
            return
        rest, _ = repaired(series[recent], guide[recent], missing[recent], seasons)
        profiles = np.zeros((len(seasons), max(seasons, default=0)))
        for profile, period in zip(profiles, seasons, strict=True):
            (rest,), (cycle,) = without_seasons(rest, np.array([len(rest)]), [period], period)
            profile[:period] = unit * np.roll(cycle, len(past))
        self.model = self.model._replace(periods=np.array(seasons, np.int64), profiles=profiles)
        self.model.running["level"] = unit * np.median(rest[-2 * memory :])

    def report(self) -> dict[str, Any]:
        return {"season": as_parameter(self.model.periods.tolist())}
