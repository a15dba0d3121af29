"""The signal that an output gives: its rate, start and length follow from the block's inputs."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..block.geometry import Outlet
from ..block.signal import Signal
from .binding import Binding


def signal_of(outlet: Outlet, binding: Binding) -> Signal:
    if binding.clock is None:
        timing = _source_timing(outlet, binding)
    elif outlet.varying and not outlet.dtype.names:
        timing = _varying_timing(outlet, binding)
    else:
        timing = _derived_timing(outlet, binding)
    return Signal(outlet.dtype, outlet.shape, unit=outlet.unit, axes=outlet.axes, **timing)


def on_one_calendar(signals: Mapping[str, Signal]) -> Mapping[str, Signal]:
    """A block's inputs, with all that have dates on the clock of the first such signal of samples.

    Two files that begin on different days then line up in a plot or a score.
    """
    dated = [signal for signal in signals.values() if signal.calendar]
    if len(dated) < 2:
        return signals
    common = min(dated, key=lambda signal: signal.is_events).calendar
    assert common
    moved = dict(signals)
    for name, signal in signals.items():
        if signal.calendar and signal.calendar != common:
            times = [signal.start, *(signal.searched or ())]
            start, *searched = common.seconds(signal.calendar.dates(times)).tolist()
            moved[name] = dataclasses.replace(
                signal, start=start, searched=tuple(searched) or None, calendar=common
            )
    return moved


def _source_timing(outlet: Outlet, binding: Binding) -> dict[str, Any]:
    """What the source's `setup` has said. Its events are on the clock of its first output."""
    timed = next(iter(binding.outlets.values())) if outlet.dtype.names else outlet
    return {
        "rate": timed.rate,
        "start": timed.shift,
        "length": None if outlet.varying else outlet.length,
        "endless": timed.endless,
        "calendar": timed.calendar,
        "sources": frozenset([binding.block.context.name]),
    }


def _varying_timing(outlet: Outlet, binding: Binding) -> dict[str, Any]:
    """Its items keep no step with the input's, so to later blocks it is like a source."""
    assert binding.clock
    given = binding.clock.signal
    return {
        "rate": outlet.rate,
        "start": given.start + outlet.shift if outlet.rate and given.rate else 0.0,
        "endless": _is_endless(binding),
        "calendar": given.calendar if outlet.rate else None,
        "sources": frozenset([binding.block.context.name]),
    }


def _derived_timing(outlet: Outlet, binding: Binding) -> dict[str, Any]:
    """The timing of the input that is the clock, changed by the block's hop and skip."""
    clock = binding.clock
    assert clock
    given, length, searched = clock.signal, outlet.length, None
    ratio, start = 1.0, given.start + outlet.shift
    if outlet.dtype.names:
        searched = given.searched
        if given.length is not None:
            searched = given.start, given.start + given.length * given.period
    elif binding.whole_record:
        length = given.length if length is None else length
    elif clock.stepping and outlet.per_step:
        ratio = outlet.per_step / clock.hop
        start += clock.skip * given.period
        length = _stepped_length(outlet, binding)
    inlets = binding.stepping or binding.inlets.values()
    return {
        "rate": outlet.rate or (given.rate and given.rate * ratio),
        "start": start,
        "length": length,
        "endless": _is_endless(binding),
        "pace": given.pace * ratio,
        "sources": frozenset().union(*[inlet.signal.sources for inlet in inlets]),
        "searched": searched,
        "calendar": given.calendar,
    }


def _stepped_length(outlet: Outlet, binding: Binding) -> int | None:
    """The length of an output that gets items in every step; None if that is not known yet."""
    length = outlet.length
    for inlet in binding.stepping:
        if inlet.signal.endless:
            continue
        if inlet.length is not None:
            natural = inlet.items_for(inlet.length, outlet.per_step)
            return natural if outlet.length is None else min(natural, outlet.length)
        length = None  # this input may end before the output's own limit
    return length


def _is_endless(binding: Binding) -> bool:
    for inlet in binding.stepping or binding.inlets.values():
        if not inlet.signal.endless:
            return False
    return binding.step_limit is None
