"""Reads PhysioNet's WFDB records and annotations, through the wfdb library."""

import bisect
import contextlib
import dataclasses
import datetime
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Calendar

from ..common.extras import require
from .options import EventOptions, Options
from .recording import PIECE, Annotations, OnlyEvents, Recording, Scale, joined, spans, truncated
from .selection import check_one_rate, chosen_channels

_GAP = "~"  # in place of a segment's name
_PREFIXES = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3}
_DEFAULT_GAIN, _DEFAULT_UNIT = 200.0, "mV"  # of a header that gives none


def _local(path: Path) -> str:
    """Absolute, so that the library never takes it for a web address."""
    if "::" in str(path.absolute()):
        raise BlockError(f"the WFDB library cannot open a path with '::' in it: {path}.")
    return str(path.absolute())


def _header(path: Path) -> Any:
    return require("wfdb", "wfdb").read_header(_local(path))


def files_of(path: Path) -> list[Path]:
    """A record's header and the files that it names, through those of its segments too."""
    header, annotations = path.with_suffix(".hea"), path.with_suffix(".atr")
    found, waiting = {header: None, annotations: None}, [header]
    while waiting:
        if not (current := waiting.pop()).is_file():
            continue
        fields = _header(current)
        for signal in getattr(fields, "signals", ()):
            found[path.parent / signal.file_name] = None
        for segment in getattr(fields, "segments", ()):
            if (file := path.parent / f"{segment.name}.hea") not in found:
                found[file] = None
                waiting.append(file)
    return [file for file in found if file.is_file()]


def describe(path: Path, options: Options) -> Recording:
    if path.suffix.lower() not in (".hea", ".dat"):
        raise OnlyEvents(path)
    header = _header(path := path.with_suffix(".hea"))
    segments = [
        (None if s.name == _GAP else _header(path.with_name(f"{s.name}.hea")), s)
        for s in getattr(header, "segments", ())
    ]
    # The first segment names all channels. If they vary, it is there only for that.
    signals = next((found for found, _ in segments if found), header).signals
    if not signals:
        raise OnlyEvents(path)
    names = [signal.name or str(index) for index, signal in enumerate(signals)]
    chosen = chosen_channels(options, names)
    rates = [float(header.fs * (signals[index].samples_per_frame or 1)) for index in chosen]
    check_one_rate(path, [names[index] for index in chosen], rates)
    if segments:
        recording = _joined_segments(path, segments, [signals[index] for index in chosen], chosen)
    else:
        recording = _segment(path, header, chosen)
    started = None
    if header.base_date:
        moment = datetime.datetime.combine(header.base_date, header.base_time or datetime.time())
        started = Calendar(np.datetime64(moment))
    return dataclasses.replace(
        recording,
        rate=rates[0],
        channels=[names[index] for index in chosen],
        picked=True,
        started=started,
    )


@contextlib.contextmanager
def _readable(path: Path, header: Any) -> Iterator[str]:
    """A length of 0 means that it is unknown. The library understands that only if it is absent."""
    if header.n_frames != 0:
        yield _local(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        copy.write_bytes(
            re.sub(rb"(?m)^((?:[^#\s]\S*[ \t]+){3})0\b.*", rb"\1", path.read_bytes(), count=1)
        )
        for name in {signal.file_name for signal in header.signals}:
            copy.with_name(name).symlink_to(path.absolute().with_name(name))
        yield str(copy)


def _segment(path: Path, header: Any, chosen: list[int]) -> Recording:
    """Some channels of a record that is in one piece."""
    signals = [header.signals[index] for index in chosen]
    per_frame = signals[0].samples_per_frame or 1

    def frames(first: int, stop: int | None) -> NDArray[Any]:
        with _readable(path, header) as name:
            record = require("wfdb", "wfdb").read_record(
                name, layout="expanded", start=first, stop=stop, channels=chosen
            )
        return np.column_stack(record.signals.values)

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        for span in spans(first, stop, (len(chosen),), 16 * PIECE):
            frame, skip = divmod(span.start, per_frame)
            yield frames(frame, -(-span.stop // per_frame))[skip:][: span.stop - span.start]

    def is_missing(frame: int) -> bool:
        try:
            return not len(frames(frame, frame + 1))
        except (ValueError, IndexError):
            return True

    frames(0, 1)  # a record that cannot be read at all says why
    count = header.n_frames or path.with_name(signals[0].file_name).stat().st_size
    if is_missing(count - 1):
        count = bisect.bisect_left(range(count), True, key=is_missing)
    return Recording(
        count * per_frame,
        np.dtype(float),
        (len(chosen),),
        read,
        units=[signal.units or _DEFAULT_UNIT for signal in signals],
        warnings=truncated(path, count * per_frame, (header.n_frames or 0) * per_frame),
        scales=[_scale(signal) for signal in signals],
    )


def _scale(signal: Any) -> Scale:
    """As it would be in 16 bits, or in 32 if it has more."""
    most = 2**31 - 1 if signal.format in ("24", "32", "524") else 2**15 - 1
    gain, baseline = signal.adc_gain or _DEFAULT_GAIN, signal.baseline or 0
    return Scale((-most - baseline) / gain, (most - baseline) / gain, -most, most)


def _joined_segments(
    path: Path, segments: Sequence[tuple[Any, Any]], signals: Sequence[Any], chosen: list[int]
) -> Recording:
    """Each segment has its own gains and units, and may lack some channels, which are then NaN."""
    is_variable, per_frame = not segments[0][1].n_frames, signals[0].samples_per_frame or 1
    units = [signal.units or _DEFAULT_UNIT for signal in signals]
    parts = []
    for header, segment in segments[is_variable:]:
        names = [signal.name for signal in header.signals] if header else []
        places = dict(enumerate(chosen)) if header else {}
        if is_variable:
            places = {n: names.index(s.name) for n, s in enumerate(signals) if s.name in names}
        file = path.with_name(f"{segment.name}.hea")
        held = _segment(file, header, list(places.values())) if places else None
        parts.append(_spread(file, held, list(places), units, segment.n_frames * per_frame))
    return joined(parts)


def _spread(
    path: Path, held: Recording | None, columns: list[int], units: list[str], length: int
) -> Recording:
    """A segment's channels in their `columns` of the whole record, and in its `units`."""
    own_units = held.units if held else ()
    factors = [_factor(path, unit, units[n]) for unit, n in zip(own_units, columns, strict=True)]

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        end = max(min(held.length if held else 0, stop), first)
        for piece in held.read(first, end) if held else ():
            values = np.full((len(piece), len(units)), np.nan)
            values[:, columns] = piece * factors
            yield values
        for span in spans(end, stop, (len(units),)):
            yield np.full((span.stop - span.start, len(units)), np.nan)

    warnings = held.warnings if held else ()
    return Recording(length, np.dtype(float), (len(units),), read, units=units, warnings=warnings)


def _factor(path: Path, unit: str, wanted: str) -> float:
    for own, size in _PREFIXES.items():
        for other, other_size in _PREFIXES.items():
            is_prefixed = unit.startswith(own) and wanted.startswith(other)
            if is_prefixed and unit[len(own) :] == wanted[len(other) :] != "":
                return size / other_size
    raise BlockError(
        f"{path.name} has a channel in {unit} that is in {wanted} in the rest of the record. Read "
        "that segment by itself, or choose other channels.",
        parameter="channel",
    )


def read_events(path: Path, options: EventOptions) -> Annotations:
    file = path.with_suffix(".atr") if path.suffix.lower() in (".hea", ".dat") else path
    notes = require("wfdb", "wfdb").read_annotations(
        _local(file.with_suffix("")),
        annotator=file.suffix[1:],
        label_fields=["symbol", "label_store"],
    )
    if not notes.fs:
        raise BlockError(f"{path.name} gives no sample rate. Keep {path.stem}.hea beside it.")
    # A code that has no symbol is spelt as WFDB's own programs do.
    codes = zip(notes.symbol, () if notes.label_store is None else notes.label_store, strict=True)
    return Annotations(
        notes.sample / notes.fs,
        [symbol if isinstance(symbol, str) else f"[{code}]" for symbol, code in codes],
        rate=float(notes.fs),
        notes=[note.rstrip("\0") for note in notes.aux_note],
    )
