"""Reads EDF, BDF and their annotations. edfio parses the header and scales the samples."""

import contextlib
import functools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Calendar

from ..common.extras import require
from .encoding import encoding_of
from .gaps import with_gaps
from .options import EventOptions, Options
from .recording import (
    PIECE,
    Annotations,
    OnlyEvents,
    Recording,
    Scale,
    check_size,
    spans,
    truncated,
)
from .selection import check_one_rate, chosen_channels

# A time-stamped annotation list: the onset, perhaps a duration, and texts.
_LIST = re.compile(rb"([+-][\d.]+)(?:\x15([\d.]*))?\x14([^\0]*)")
_ANNOTATION_LABELS = (b"EDF Annotations", b"BDF Annotations")


class _Records:
    """The data records of a file, which the library is given a few at a time behind the header.

    Given the file, it would map it into memory, which kills the process if it is then cut short.
    """

    def __init__(self, path: Path):
        self.path, edfio = path, require("edfio", "edf")
        try:
            with path.open("rb") as file:
                start = file.read(256)
                signals, self.declared = int(start[252:]), int(start[236:244])
                self.header = start + file.read(256 * max(signals, 0))
            counts = self.header[256 + 216 * signals :]
            self.counts = [int(counts[8 * n : 8 * n + 8]) for n in range(signals)]
            self.sample_bytes = 3 if start.startswith(b"\xffBIOSEMI") else 2  # whatever its name
            self.size = self.sample_bytes * sum(self.counts)
            stored, self.spare_bytes = divmod(path.stat().st_size - len(self.header), self.size)
        except (ValueError, ZeroDivisionError):
            raise BlockError(f"{path.name} does not start with a whole EDF header.") from None
        self.parse = edfio.read_bdf if self.sample_bytes == 3 else edfio.read_edf
        # A recorder that has not finished declares −1 records, or none.
        self.count = min(stored, self.declared) if self.declared > 0 else stored
        self.spare_bytes += (stored - self.count) * self.size

    def _bytes(self, first: int, stop: int) -> bytes:
        check_size(self.path, (stop - first) * sum(self.counts))
        with self.path.open("rb") as file:
            file.seek(len(self.header) + first * self.size)
            data = file.read((stop - first) * self.size)
        if len(data) < (stop - first) * self.size:
            raise BlockError(f"{self.path.name} holds fewer samples than it declares.")
        return data

    def read(self, first: int, stop: int) -> Any:
        header = self.header[:236] + b"%-8d" % (stop - first) + self.header[244:]
        return self.parse(header + self._bytes(first, stop), header_encoding="latin-1")

    def annotation_lists(self, stop: int | None = None) -> Iterator[list[tuple[bytes, ...]]]:
        """Those of each record. The library gives up on all at one byte that is not UTF-8."""
        ends = self.sample_bytes * np.cumsum([0, *self.counts])
        labels = [self.header[256 + 16 * n :][:16].strip() for n in range(len(self.counts))]
        places = [ends[n : n + 2] for n, label in enumerate(labels) if label in _ANNOTATION_LABELS]
        for span in spans(0, (stop or self.count) * bool(places), (self.size,), 64 * PIECE):
            data = self._bytes(span.start, span.stop)
            for record in range(0, len(data), self.size):
                yield _LIST.findall(b"\0".join(data[record + a : record + b] for a, b in places))

    def onsets(self, stop: int | None = None) -> NDArray[Any]:
        """When each record starts, which its first annotation tells."""
        lists = self.annotation_lists(stop)
        return np.array([float(found[0][0]) if found else math.nan for found in lists])


def describe(path: Path, options: Options) -> Recording:
    records = _Records(path)
    file = records.read(0, min(records.count, 1))
    if not file.signals:
        raise OnlyEvents(path)
    chosen = chosen_channels(options, file.labels)
    signals = [file.signals[index] for index in chosen]
    names = [signal.label for signal in signals]
    check_one_rate(path, names, [signal.sampling_frequency for signal in signals])
    rate, per_record = float(signals[0].sampling_frequency), signals[0].samples_per_data_record
    scales = [_scale(path, signal) for signal in signals]

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        for span in spans(first // per_record, -(-stop // per_record), (records.size,), 32 * PIECE):
            stored, start = records.read(span.start, span.stop).signals, span.start * per_record
            values = np.column_stack([stored[index].data for index in chosen])
            yield values[max(first - start, 0) : stop - start]

    length = records.count * per_record
    warnings = truncated(path, length, records.declared * per_record)
    if records.spare_bytes and not warnings:
        warnings = [f"{records.spare_bytes:,} bytes after the records of {path.name} are left out."]
    recording = Recording(
        length,
        np.dtype(float),
        (len(signals),),
        read,
        rate,
        channels=names,
        units=[_text(signal.physical_dimension.encode("latin-1")) for signal in signals],
        warnings=warnings,
        picked=True,
        started=_started(records),
        scales=scales,
    )
    if not (file.reserved.endswith("+D") and records.count):
        return recording
    onsets = records.onsets()
    if len(onsets) < records.count or not np.isfinite(onsets).all():
        raise BlockError(f"{path.name} was interrupted, and does not say when each record starts.")
    places = np.rint((onsets - onsets[0]) * rate).astype(int)
    return with_gaps(path, recording, np.arange(records.count) * per_record, places, options)


def _scale(path: Path, signal: Any) -> Scale:
    """The library gives raw counts for a range that it cannot use."""
    with contextlib.suppress(ValueError):
        scale = Scale(*signal.physical_range, *signal.digital_range)
        if math.isfinite(scale.low - scale.high) and scale.low != scale.high and scale.steps:
            return scale
    raise BlockError(
        f"{path.name} gives no valid range for {signal.label!r}, so its counts cannot be turned "
        "into its unit. Correct the header, or choose other channels.",
        parameter="channel",
    )


def _started(records: _Records) -> Calendar | None:
    """The date of the first sample. An anonymous recording has 1 January 1985."""
    found = re.fullmatch(rb"(\d\d)\D(\d\d)\D(\d\d)" * 2, records.header[168:184])
    if not found or records.header[168:176] == b"01.01.85":
        return None
    day, month, year, *clock = (part.decode() for part in found.groups())
    fraction = np.nan_to_num(records.onsets(1)).sum() if records.count else 0
    with contextlib.suppress(ValueError):
        start = np.datetime64(f"{19 if year >= '85' else 20}{year}-{month}-{day}T{':'.join(clock)}")
        return Calendar(start + np.timedelta64(round(fraction * 1e6), "us"))
    return None


@functools.lru_cache(maxsize=256)
def _text(stored: bytes) -> str:
    """The standard asks for UTF-8, and older programs write Latin-1."""
    return stored.decode(encoding_of(stored), errors="replace")


def read_events(path: Path, options: EventOptions) -> Annotations:
    records, origin, notes = _Records(path), None, []
    for lists in records.annotation_lists():
        for onset, duration, texts in lists:
            origin = float(onset) if origin is None else origin  # that of the first record
            for text in filter(None, texts.split(b"\x14")):
                notes.append((round(float(onset) - origin, 12), _text(text), float(duration or 0)))
    rates = {signal.sampling_frequency for signal in records.read(0, min(records.count, 1)).signals}
    return Annotations(
        np.array([note[0] for note in notes]),
        [note[1] for note in notes],
        np.array([note[2] for note in notes]),
        rates.pop() if len(rates) == 1 else None,
        truncated(path, records.count, records.declared, "data records"),
    )
