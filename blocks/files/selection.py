"""The part of a recording that the user asks for, whatever its format."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError
from corrflow.runtime.block.signal import hertz

from .options import Options
from .recording import Recording, index_of, matching


def choices_of(options: Options) -> list[int | str]:
    """The channels that are asked for. There are none if all are to be read."""
    choice = options.channel
    if isinstance(choice, str) and choice[:1] + choice[-1:] == "[]":  # as typed after --set
        return [name.strip(" '\"") for name in choice[1:-1].split(",")]
    if isinstance(choice, tuple):
        return list(choice)
    return [] if choice is None or options.iq else [choice]


def chosen_channels(
    options: Options, names: Sequence[str], aliases: Sequence[str] = ()
) -> list[int]:
    """The places of the channels to read, in the order in which they are asked for."""
    places = [
        place
        for choice in choices_of(options)
        for place in matching(str(choice), names) or [index_of(choice, names, "channel", aliases)]
    ]
    if len(set(places)) < len(places):
        raise BlockError("names a channel twice.", parameter="channel")
    return places or list(range(len(names)))


def check_one_rate(path: Path, names: Sequence[str], rates: Sequence[float | None]) -> None:
    if len(set(rates)) > 1:
        listed = (f"{n} ({hertz(r)})" if r else n for n, r in zip(names, rates, strict=True))
        raise BlockError(
            f"the channels of {path.name} differ in rate. Choose from: {', '.join(listed)}.",
            parameter="channel",
        )


def select(recording: Recording, options: Options) -> Recording:
    """Apply `rate`, `dates`, `channel` and `iq`. A lone channel gives plain samples."""
    calendar = recording.calendar if options.dates else None
    if options.dates is True:
        calendar = calendar or recording.started
    if options.rate and not math.isclose(options.rate, recording.rate or 0):
        # Without a rate, the start counts samples.
        start = recording.start / (1 if recording.rate else options.rate)
        recording = dataclasses.replace(recording, rate=options.rate, start=start)
        calendar = calendar if options.dates is True else None  # the rows' dates no longer hold
    recording = dataclasses.replace(
        recording, rate=options.rate or recording.rate, calendar=calendar
    )
    if choices_of(options) and not recording.picked:
        count = recording.shape[0] if recording.shape else 1
        places = chosen_channels(options, recording.channels or [*map(str, range(count))])
        recording = _picked(recording, places) if recording.shape else recording
    for choice, name in zip(choices_of(options), recording.channels, strict=False):
        if isinstance(choice, int) and choice and name.isdecimal() and name != str(choice):
            warning = f"channel {choice}, counting from 0, is named {name}. Put a name in quotes."
            recording = dataclasses.replace(recording, warnings=[*recording.warnings, warning])
    if options.iq:
        recording = _joined(recording)
    return _picked(recording, [0]) if recording.shape == (1,) else recording


def _picked(recording: Recording, places: list[int]) -> Recording:
    index, kept = (places, (len(places),)) if len(places) > 1 else (places[0], ())
    return _mapped(
        recording,
        lambda piece: piece[:, index],
        shape=(*kept, *recording.shape[1:]),
        channels=[recording.channels[place] for place in places] if recording.channels else (),
        units=[recording.units[place] for place in places] if recording.units else (),
    )


def _joined(recording: Recording) -> Recording:
    if recording.shape != (2,) or recording.dtype.kind == "c":
        raise BlockError("needs a file with two real channels.", parameter="iq")
    part = np.dtype(np.float32 if recording.dtype.char in "ef" else np.float64)
    dtype = np.result_type(part, 1j)
    return _mapped(
        recording,
        lambda piece: np.ascontiguousarray(piece, part).view(dtype),
        dtype=dtype,
        shape=(1,),
        channels=(),
        units=recording.units[:1],
    )


def _mapped(
    recording: Recording, change: Callable[[NDArray[Any]], NDArray[Any]], **fields: Any
) -> Recording:
    return dataclasses.replace(
        recording,
        read=lambda first, stop: (change(p) for p in recording.read(first, stop)),
        **fields,
    )
