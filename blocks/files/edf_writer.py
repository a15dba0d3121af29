"""Writes EDF+ and BDF+ files with their annotations, through edfio."""

import contextlib
import math
import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..common.extras import require
from .annotating import as_annotations
from .integers import Spool, as_ascii, check_channels, names_and_units, spooling, start_date
from .recording import MAX_LOADED_VALUES, Scale, Target, Write

_FIELD, _LABEL = 8, 16  # characters in the header
_YEARS = range(1985, 2085)  # that the header's two digits can stand for
_LONGEST_RECORD = 60  # seconds, or samples if they are slower than that
_MOST_SHORT_RECORDS = 20_000  # each has its own time stamp, so shorter ones cost time and room
_RANGE = 1e-5, 9_999_999  # of the numbers that fit the header's fields without an exponent
_PADDING = "BAD_ACQ_SKIP"  # the annotation by which MNE knows a padded end
_TOO_LARGE = f"an EDF file is made in memory, of up to {MAX_LOADED_VALUES:,} values. Use .hea."


def _kind(target: Target) -> str:
    return target.path.suffix[1:].capitalize()


def _rate(target: Target) -> Fraction:
    """The samples of a whole number of seconds."""
    rate = target.signal.rate or 1
    if rate >= 1:
        return Fraction(rate).limit_denominator(_LONGEST_RECORD)
    return 1 / Fraction(1 / rate).limit_denominator(_LONGEST_RECORD)


def check(target: Target) -> None:
    require("edfio", "edf")
    signal = target.signal
    if signal.is_events:
        return
    check_channels(target, "an EDF file")
    if target.sample_type not in ("auto", "int16" if _kind(target) == "Edf" else "int24"):
        raise BlockError("EDF holds int16 samples, and BDF int24.", parameter="sample_type")
    if not math.isclose(_rate(target), signal.rate or 0, rel_tol=1e-9):
        raise BlockError(
            f"an EDF file needs a whole number of samples in at most {_LONGEST_RECORD} seconds, "
            f"and this is {signal}. Resample, or use .hea."
        )
    if signal.endless or (signal.length or 0) * len(signal.channel_names) > MAX_LOADED_VALUES:
        raise BlockError(_TOO_LARGE)


@contextlib.contextmanager
def writer(target: Target) -> Iterator[Write]:
    edfio, signal = require("edfio", "edf"), target.signal

    def write(items: NDArray[Any]) -> int:
        if signal.is_events:
            target.events.append(items.copy())
            return 0
        spool.add(items)
        if spool.length * spool.channels > MAX_LOADED_VALUES:
            raise BlockError(_TOO_LARGE)
        return int(items.size - np.count_nonzero(np.isfinite(items)))

    with spooling(target) as spool:
        yield write
        per_record = _record_length(spool.length, _rate(target))
        signals = [] if signal.is_events else _signals(target, spool, per_record)
    found = as_annotations(target.events, 0 if signal.is_events else signal.start, "event")
    notes = [
        edfio.EdfAnnotation(
            round(time, 9), round(duration, 9) or None, _one_line(f"{label} {note}")
        )
        for time, duration, label, note in zip(
            found.times.tolist(),
            np.ravel(found.durations).tolist(),
            found.labels,
            found.notes,
            strict=True,
        )
    ]
    if signals and (added := len(signals[0].digital) - spool.length):
        rate = float(_rate(target))
        notes.append(edfio.EdfAnnotation(spool.length / rate, added / rate, _PADDING))
        target.context.warn(
            f"to fill a record of {target.path.name}, the last sample is repeated {added:,} times."
        )
    start = start_date(target)
    start = start if start and start.year in _YEARS else None
    # Without signals the library wants an annotation; one without text is not shown.
    notes = notes or [edfio.EdfAnnotation(0, None, "")] * (not signals)
    getattr(edfio, _kind(target))(
        signals,
        recording=edfio.Recording(startdate=start and start.date()),
        starttime=start and start.time(),
        data_record_duration=float(per_record / _rate(target)) if signals else None,
        annotations=notes,
    ).write(target.draft())


def _one_line(text: str) -> str:
    """Control characters separate the annotations in the file."""
    return re.sub(r"[\0-\x1f]", " ", text).strip()


def _record_length(length: int, rate: Fraction) -> int:
    """The samples in a record: those of a second, or fewer if the signal then fills the last."""
    usual = rate.numerator
    for count in range(min(usual, length), 0, -1):
        if count < usual and length > count * _MOST_SHORT_RECORDS and count / rate < 0.1:
            break
        seconds = f"{float(count / rate):.7f}".rstrip("0")
        if length % count == 0 and len(seconds) <= _FIELD and Fraction(seconds) == count / rate:
            return count
    return usual


def _signals(target: Target, spool: Spool, per_record: int) -> list[Any]:
    edfio, greatest = require("edfio", "edf"), 2**15 - 1 if _kind(target) == "Edf" else 2**23 - 1
    signal_type = getattr(edfio, f"{_kind(target)}Signal")
    described = [(as_ascii(name), as_ascii(unit)) for name, unit in names_and_units(target)]
    scales = []
    for channel, (low, high) in enumerate(spool.ranges()):
        kept = spool.kept_scale(channel, greatest)
        if kept and _fits_header(kept):
            scales.append(kept)
            continue
        if max(-low, high) > _RANGE[1] or high - low < _RANGE[0]:
            raise BlockError(
                f"an EDF header cannot state the range of {described[channel][0]!r}, from "
                f"{low:.3g} to {high:.3g}. Bring it to a nearer unit with a gain, or use .hea."
            )
        ends = _rounded(low, math.floor), _rounded(high, math.ceil)
        scales.append(Scale(*ends, -greatest - 1, greatest))
    length = max(-(-spool.length // per_record), 1) * per_record
    codes, done = np.zeros((spool.channels, length), "i2" if greatest < 2**15 else "i4"), 0
    for piece in spool.codes(scales, missing=0):
        codes[:, done : done + len(piece)], done = piece.T, done + len(piece)
    codes[:, done:] = codes[:, done - 1 : done or None]
    if any(len(name) > _LABEL or len(unit) > _FIELD for name, unit in described):
        target.context.warn(f"EDF cuts names to {_LABEL} characters, and units to {_FIELD}.")
    return [
        signal_type(
            np.interp(digital, scale[2:], scale[:2]),  # which it rounds to the same integers
            float(_rate(target)),
            label=name[:_LABEL],
            physical_dimension=unit[:_FIELD],
            physical_range=scale[:2],
            digital_range=scale[2:],
        )
        for digital, (name, unit), scale in zip(codes, described, scales, strict=True)
    ]


def _fits_header(scale: Scale) -> bool:
    ends = _rounded(scale.low, math.floor), _rounded(scale.high, math.ceil)
    return ends == (scale.low, scale.high) and scale.low < scale.high and scale.steps > 0


def _rounded(value: float, outwards: Any) -> float:
    """To what fits a field of the header, so that the scale in the file is the one that is used."""
    decimals = max(_FIELD - 1 - len(f"{value:.1f}".partition(".")[0]), 0)
    return float(outwards(Fraction(repr(value)) * 10**decimals) / 10**decimals)
