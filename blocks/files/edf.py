"""EDF, BDF and their annotations, through edfio."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError
from corrflow.runtime.signal import hertz

from .options import Options, TextOptions
from .recording import (
    PIECE,
    Annotations,
    OnlyEvents,
    Recording,
    check_size,
    index_of,
    require,
    spans,
    truncated,
)


def _open(path: Path) -> tuple[Any, int]:
    """The file, and the number of data records that it declares."""
    edfio, is_bdf = require("edfio", "edf"), path.suffix.lower() == ".bdf"
    check_size(path, is_bdf * path.stat().st_size // 3)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        file = (edfio.read_bdf if is_bdf else edfio.read_edf)(path, header_encoding="latin-1")
    declared = re.search(r"indicates (\d+) data records", " ".join(str(w.message) for w in caught))
    return file, int(declared[1]) if declared else file.num_data_records


def describe(path: Path, options: Options) -> Recording:
    file, declared = _open(path)
    if not (signals := file.signals):
        raise OnlyEvents(path)
    if file.reserved.endswith("+D") and not file.is_continuous:
        raise BlockError(f"{path.name} was recorded with interruptions, so it has no one clock.")
    if options.channel is not None:
        signals = [signals[index_of(options.channel, file.labels)]]
    if len({signal.sampling_frequency for signal in signals}) > 1:
        listed = ", ".join(f"{s.label} ({hertz(s.sampling_frequency)})" for s in signals)
        raise BlockError(
            f"the channels of {path.name} differ in rate. Choose from: {listed}.",
            parameter="channel",
        )
    rate, per_record = signals[0].sampling_frequency, signals[0].samples_per_data_record

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        for span in spans(first, stop, (len(signals),), 16 * PIECE):
            seconds = span.start / rate, span.stop / rate
            yield np.column_stack([signal.get_data_slice(*seconds) for signal in signals])

    length = file.num_data_records * per_record
    return Recording(
        length,
        np.dtype(float),
        (len(signals),),
        read,
        float(rate),
        channels=[signal.label for signal in signals],
        units=[signal.physical_dimension for signal in signals],
        warnings=truncated(path, length, declared * per_record),
        picked=True,
        memory=path.stat().st_size,
    )


def read_events(path: Path, options: TextOptions) -> Annotations:
    file, declared = _open(path)
    notes, rates = file.annotations, {signal.sampling_frequency for signal in file.signals}
    return Annotations(
        np.array([note.onset for note in notes]),
        [note.text for note in notes],
        np.array([note.duration or 0.0 for note in notes]),
        rates.pop() if len(rates) == 1 else None,
        truncated(path, file.num_data_records, declared, "data records"),
    )
