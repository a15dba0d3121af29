"""Puts the rows of a table at even steps: finds the rate, and deals with gaps as `gaps` says."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError
from corrflow.runtime.block.signal import hertz

from ..options import Options
from ..recording import check_size
from ..timing import period_text, usual_rate
from .clock import Times, in_hertz, rate_of
from .table import Table

_AS_EVEN = "give `rate` and leave `gaps` to take the rows as evenly spaced"
_MOST_DISORDER = 0.1  # of the rows; more than that are not late rows, but another recording
_DRIFT = 0.02  # between a device's clock and that of the computer that stamps its samples
_ON_GRID = 0.02  # of a step
Signals = list[NDArray[Any]]


@dataclass(frozen=True)
class Sampled:
    """Signals at even steps."""

    signals: Signals
    rate: float | None
    start: float
    warning: str = ""
    keeps_times: bool = True
    """False if uneven rows were taken as even, so that their dates no longer hold."""


def on_grid(
    table: Table, times: Times, signals: Signals, stated: float | None, options: Options
) -> Sampled:
    """`stated` is the rate that the heading gives."""
    start = times.start
    if times.unit is None and stated:
        start = start / stated + (table.start or 0.0)
    if len(table) < 2:
        return Sampled(signals, stated, start)

    def in_rate(rate: float) -> float | None:
        return rate if times.unit else stated and stated * rate

    if rate := rate_of(times):
        warning = ""
        if stated and times.unit and abs(rate / stated - 1) > _DRIFT:
            warning = f"the heading states {hertz(stated)}, but {times.source} gives {hertz(rate)}."
        return Sampled(filled(signals, options, times.values), in_rate(rate), start, warning)
    if options.rate and options.gaps == "refuse":
        warning = f"{times.source} is uneven; the rows are taken as {hertz(options.rate)}."
        rate = stated or (times.unit and options.rate)
        return Sampled(signals, rate, start, warning, keeps_times=False)
    if stated and times.unit and are_arrival_times(times.seconds, stated):
        return Sampled(filled(signals, options), stated, start)
    pace, signals = _regridded(table, times, signals, stated, options)
    start += float(times.values.min() - times.values[0]) * (times.unit or 1)
    warning = (
        f"{len(table):,} unevenly spaced rows give {len(signals[0]):,} samples; `gaps` is "
        f"{options.gaps}."
    )
    return Sampled(signals, in_rate(in_hertz(pace, times.unit or 1)), start, warning)


def are_arrival_times(seconds: NDArray[Any], rate: float) -> bool:
    """Whether uneven stamps are those of samples taken at `rate` that arrived in bursts.

    Then short steps make up for the long ones, and no wait is much longer than the others.
    """
    steps, duration = np.diff(seconds), (len(seconds) - 1) / rate
    waits = steps[steps > 0]
    if rate <= 1 or not len(waits) or not np.isfinite(steps).all():
        return False
    catches_up = np.mean(steps < 0.9 / rate) > 0.1
    keeps_pace = abs(steps.sum() - duration) <= _DRIFT * duration + np.median(waits)
    return bool(catches_up and keeps_pace and waits.max() <= 3 * np.quantile(waits, 0.99))


def filled(signals: Signals, options: Options, times: NDArray[Any] | None = None) -> Signals:
    """With straight lines across empty cells, if that is asked for."""
    if options.gaps != "interpolate":
        return signals
    times = np.arange(len(signals[0])) if times is None else times
    return [_interpolated(times, times, signal) for signal in signals]


def _regridded(
    table: Table, times: Times, signals: Signals, stated: float | None, options: Options
) -> tuple[float, Signals]:
    """The samples per unit of `times`, and the signals. Rows that share a time are averaged."""
    values, steps = times.values, np.diff(times.values)

    def refusal(row: int, fault: str, remedy: str) -> BlockError:
        return BlockError(
            f"the time steps of {table.path.name} are uneven: at line {table.lines[row + 1]}, "
            f"{times.source} goes from {times.spelt(row)} to {times.spelt(row + 1)}{fault}. "
            + remedy
        )

    is_late = values < np.maximum.accumulate(values)
    if not np.isfinite(values).all() or is_late.sum() > max(_MOST_DISORDER * len(values), 1):
        row = int(np.argmin((steps >= 0) & (steps < np.inf)))
        raise refusal(row, "", f"Correct it, or {_AS_EVEN}.")
    distinct, groups = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        raise refusal(0, "", f"Correct it, or {_AS_EVEN}.")
    if options.gaps == "refuse" and not (steps > 0).all():
        remedy = (
            f"Set `gaps` to interpolate or nan to average rows of the same time, or {_AS_EVEN}."
        )
        raise refusal(int(np.argmin(steps > 0)), "", remedy)
    pace = options.rate * times.unit if options.rate and times.unit else usual_rate(distinct)
    if stated and times.unit and not options.rate and abs(pace / times.unit / stated - 1) < 0.1:
        pace = stated * times.unit
    if options.gaps == "refuse":
        usual = period_text((times.unit or 1) / pace) if times.calendar else f"{1 / pace:.6g}"
        raise refusal(
            int(np.argmax(np.abs(steps * pace - 1))),
            f", where the usual step is {usual}",
            "Set `gaps` to interpolate or nan, or give `rate` to take the rows as evenly spaced. "
            "If it is a channel, set `time_column` to none.",
        )

    places = (distinct - distinct[0]) * pace
    slots = np.rint(places)
    # Times that are off the grid only by rounding should leave their values as they are.
    if options.gaps == "nan" or np.abs(places - slots).max() < _ON_GRID:
        places = slots
    length = int(places[-1] + _ON_GRID) + 1
    check_size(table.path, length * len(signals))
    if options.gaps == "nan":
        return pace, [_means(slots.astype(int)[groups], signal, length) for signal in signals]
    merged = (_means(groups, signal, len(distinct)) for signal in signals)
    return pace, [_interpolated(np.arange(length), places, signal) for signal in merged]


def _means(groups: NDArray[Any], values: NDArray[Any], count: int) -> NDArray[Any]:
    """The mean of the values in each group, or NaN for a group without any."""
    known = ~np.isnan(values)
    sums = np.zeros(count, values.dtype)
    np.add.at(sums, groups[known], values[known])
    sizes = np.bincount(groups[known], minlength=count)
    return np.where(sizes > 0, sums / np.maximum(sizes, 1), np.nan)


def _interpolated(wanted: NDArray[Any], times: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    known = ~np.isnan(values)
    if not known.any():
        return np.full(len(wanted), np.nan)
    return np.asarray(np.interp(wanted, times[known], values[known]))
