"""EDF, BDF and their annotations, through edfio."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError
from corrflow.runtime.block.signal import hertz

from ..common.extras import require
from .options import Options, TextOptions
from .recording import (
    PIECE,
    Annotations,
    OnlyEvents,
    Recording,
    check_size,
    spans,
    truncated,
)
from .selection import chosen_channels


class _Records:
    """The data records of a file, which the library is given a few at a time behind the header.

    Given the file, it would map it into memory, which kills the process if it is then cut short.
    """

    def __init__(self, path: Path):
        self.path, edfio, is_bdf = path, require("edfio", "edf"), path.suffix.lower() == ".bdf"
        self.parse = edfio.read_bdf if is_bdf else edfio.read_edf
        try:
            with path.open("rb") as file:
                start = file.read(256)
                signals, self.declared = int(start[252:]), int(start[236:244])
                self.header = start + file.read(256 * max(signals, 0))
            counts = self.header[256 + 216 * signals :]
            self.values = sum(int(counts[8 * n : 8 * n + 8]) for n in range(signals))
            self.size = (2 + is_bdf) * self.values
            self.count = (path.stat().st_size - len(self.header)) // self.size
        except (ValueError, ZeroDivisionError):
            raise BlockError(f"{path.name} does not start with a whole EDF header.") from None

    def read(self, first: int, stop: int) -> Any:
        check_size(self.path, (stop - first) * self.values)
        with self.path.open("rb") as file:
            file.seek(len(self.header) + first * self.size)
            data = file.read((stop - first) * self.size)
        if len(data) < (stop - first) * self.size:
            raise BlockError(f"{self.path.name} holds fewer samples than it declares.")
        header = self.header[:236] + b"%-8d" % (stop - first) + self.header[244:]
        return self.parse(header + data, header_encoding="latin-1")


def _whole(path: Path) -> Any:
    """For the annotations, which lie all through the file. BDF is loaded for that."""
    edfio, is_bdf = require("edfio", "edf"), path.suffix.lower() == ".bdf"
    check_size(path, is_bdf * path.stat().st_size // 3)
    with warnings.catch_warnings(action="ignore"):  # of a truncated file, which we report
        return (edfio.read_bdf if is_bdf else edfio.read_edf)(path, header_encoding="latin-1")


def describe(path: Path, options: Options) -> Recording:
    records = _Records(path)
    file = records.read(0, min(records.count, 1))
    if not (signals := file.signals):
        raise OnlyEvents(path)
    if file.reserved.endswith("+D") and not _whole(path).is_continuous:
        raise BlockError(f"{path.name} was recorded with interruptions, so it has no one clock.")
    chosen = chosen_channels(options, file.labels)
    signals = [signals[index] for index in chosen]
    if len({signal.sampling_frequency for signal in signals}) > 1:
        listed = ", ".join(f"{s.label} ({hertz(s.sampling_frequency)})" for s in signals)
        raise BlockError(
            f"the channels of {path.name} differ in rate. Choose from: {listed}.",
            parameter="channel",
        )
    rate, per_record = signals[0].sampling_frequency, signals[0].samples_per_data_record

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        for span in spans(
            first // per_record, -(-stop // per_record), (records.values,), 16 * PIECE
        ):
            part, start = records.read(span.start, span.stop), span.start * per_record
            values = np.column_stack([part.signals[index].data for index in chosen])
            yield values[max(first - start, 0) : stop - start]

    length = records.count * per_record
    return Recording(
        length,
        np.dtype(float),
        (len(signals),),
        read,
        float(rate),
        channels=[signal.label for signal in signals],
        units=[signal.physical_dimension for signal in signals],
        warnings=truncated(path, length, records.declared * per_record),
        picked=True,
    )


def read_events(path: Path, options: TextOptions) -> Annotations:
    file, records = _whole(path), _Records(path)
    notes, rates = file.annotations, {signal.sampling_frequency for signal in file.signals}
    return Annotations(
        np.array([note.onset for note in notes]),
        [note.text for note in notes],
        np.array([note.duration or 0.0 for note in notes]),
        rates.pop() if len(rates) == 1 else None,
        truncated(path, records.count, records.declared, "data records"),
    )
