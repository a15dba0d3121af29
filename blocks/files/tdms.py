"""National Instruments' TDMS files, through npTDMS."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Calendar

from ..common.extras import require
from .options import Options
from .recording import PIECE, Recording, check_size, one_of, spans
from .selection import check_one_rate, chosen_channels
from .tables import headings
from .timing import even_rate, rate_of_step


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Given the path, the library would trust an index file beside it, which may be stale."""
    with path.open("rb") as file, require("nptdms", "tdms").TdmsFile.open(file) as tdms:
        yield tdms


def _is_signal(channel: Any) -> bool:
    return len(channel) > 0 and channel.dtype.kind in "biufc"


def _unit(channel: Any) -> str:
    stated = channel.properties.get("unit_string") or channel.properties.get("NI_UnitDescription")
    return headings.symbol(stated or headings.name_and_unit(channel.name)[1])


def describe(path: Path, options: Options) -> Recording:
    with _opened(path) as tdms:
        groups = [g.name for g in tdms.groups() if any(map(_is_signal, g.channels()))]
        group = one_of(path, groups, options.variable, "groups of channels")
        channels = tdms[group].channels()
        clocks = [c for c in channels if c.dtype.kind == "M" or headings.is_time(c.name)]
        signals = [c for c in channels if _is_signal(c) and c not in clocks] or channels
        signals = [signals[n] for n in chosen_channels(options, [c.name for c in signals])]
        names = [channel.name for channel in signals]
        steps = [channel.properties.get("wf_increment") for channel in signals]
        check_one_rate(path, names, rates := [rate_of_step(step) for step in steps])
        is_cut = tdms.file_status.incomplete_final_segment
        if len(lengths := set(map(len, signals))) > 1 and not is_cut:
            listed = ", ".join(f"{channel.name} ({len(channel):,})" for channel in signals)
            message = f"the channels of {path.name} differ in length. Choose from: {listed}."
            raise BlockError(message, parameter="channel")
        length, stated = min(lengths), signals[0].properties

        def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
            with _opened(path) as tdms:
                for span in spans(first, stop, (len(names),), 64 * PIECE):
                    yield np.column_stack([tdms[group][name][span] for name in names])

        started = stated.get("wf_start_time")
        is_dated = isinstance(started, np.datetime64) and started > np.datetime64("1905")
        recording = Recording(
            length,
            np.result_type(*(channel.dtype for channel in signals)),
            (len(signals),),
            read,
            rates[0],
            float(stated.get("wf_start_offset", 0)),
            names,
            [_unit(channel) for channel in signals],
            [f"{path.name} is truncated after {length:,} samples."] * is_cut,
            {"group": group},
            picked=True,
            started=Calendar(started, utc=True) if is_dated else None,
        )
        # LabVIEW gives an increment of 1 to values that have none.
        timed = [clock for clock in clocks if len(clock) >= length > 1 and clock not in signals]
        if timed and rates[0] in (None, 1) and not options.rate:
            return _on_clock(path, recording, timed[0], options)
        return recording


def _on_clock(path: Path, recording: Recording, clock: Any, options: Options) -> Recording:
    check_size(path, recording.length)
    times, calendar = clock[: recording.length], None
    unit = headings.SECONDS.get(options.time_unit) or headings.seconds_in(_unit(clock)) or 1
    if times.dtype.kind == "M":
        calendar, unit = Calendar(times[0], utc=True), 1
        times = calendar.seconds(times)
    if (pace := even_rate(times)) is None:
        raise BlockError(
            f"the steps of {clock.name!r} in {path.name} are uneven. Give a rate to take the "
            "samples as evenly spaced.",
            parameter="rate",
        )
    return dataclasses.replace(
        recording,
        rate=float(f"{pace / unit:.15g}"),
        start=float(times[0] * unit),
        calendar=calendar,
        details={**recording.details, "time": f"channel {clock.name!r}"},
    )
