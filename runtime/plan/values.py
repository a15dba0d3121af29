"""The parameter values that depend on the signal: durations with units, and waveforms in files."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block.array_values import origin_of, rates_differ, resampled
from ..block.base import Block
from ..block.context import Context
from ..block.parameters import Parameter
from ..block.signal import Signal, hertz
from ..block.units import SECONDS, Duration
from ..errors import BlockError


def in_own_unit(parameter: Parameter, duration: Duration, rate: float | None, pace: float) -> Any:
    """A duration as the checked number that its parameter takes: samples, or seconds.

    Without a rate, time is counted in the source's samples, and the input has `pace` in each.
    """
    if rate is None and duration.unit == SECONDS:
        raise BlockError(
            f"is {duration}, which needs a sample rate. Give `rate` to the source or the call, "
            "or give this in samples.",
            parameter=parameter.name,
        )
    number = duration.converted(rate or pace)
    if "number" not in parameter.kinds and np.isfinite(number):
        number = round(number)
    try:
        return parameter.validate(number)
    except BlockError as error:
        at = f" at {hertz(rate)}" if rate else ""
        message = f"{error} That is {duration}{at}."
        raise BlockError(message, parameter=parameter.name) from None


def at_signal_rate(
    parameter: Parameter, array: NDArray[Any], rate: float | None, context: Context
) -> NDArray[Any]:
    """An array parameter as its block gets it. What a file's reader found is passed on."""
    if (origin := origin_of(array)) is None:
        return np.asarray(array)
    context.reads(*origin.files)
    for warning in origin.warnings:
        context.warn(f"{parameter.name}: {warning}")
    if not (rate and origin.rate and rates_differ(origin.rate, rate)):
        return np.asarray(array)
    rates = f"{origin.path.name} is at {hertz(origin.rate)}, and the signal at {hertz(rate)}"
    if not parameter.param.waveform:
        context.warn(f"{parameter.name}: {rates}. Its numbers are used as they are.")
        return np.asarray(array)
    try:
        waveforms = resampled(np.asarray(array), rate / origin.rate)
    except BlockError as error:
        raise BlockError(f"{rates}. It {error}", parameter=parameter.name) from None
    context.warn(f"{parameter.name}: {rates}. It has been resampled.")
    return waveforms


def timing_of(block: Block, signals: Mapping[str, Signal]) -> tuple[float | None, float]:
    """The rate and the pace of a block's samples: its first input's, or a source's own `rate`."""
    ordered = [signals[name] for name in block.spec.inputs if name in signals]
    if ordered:
        return next((signal.rate for signal in ordered if signal.rate), None), ordered[0].pace
    rate = getattr(block, "rate", None) if "rate" in block.spec.parameters else None
    return rate if isinstance(rate, float | int) else None, 1.0
