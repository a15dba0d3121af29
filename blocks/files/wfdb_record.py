"""PhysioNet's WFDB records and annotations, through the wfdb library."""

import bisect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..common.extras import require
from .options import Options, TextOptions
from .recording import PIECE, Annotations, OnlyEvents, Recording, spans, truncated
from .selection import chosen_channels


def _record_name(path: Path) -> str:
    """Absolute, so that the library never takes it for a web address."""
    if "::" in str(path.absolute()):
        raise BlockError(f"the WFDB library cannot open a path with '::' in it: {path}.")
    return str(path.absolute().with_suffix(""))


def files_of(path: Path) -> list[Path]:
    """A record's header and the files that it names, through those of its segments too."""
    header, annotations = path.with_suffix(".hea"), path.with_suffix(".atr")
    found, waiting = {header: None, annotations: None}, [header]
    while waiting:
        if not (current := waiting.pop()).is_file():
            continue
        fields = require("wfdb", "wfdb").rdheader(_record_name(current))
        for name in getattr(fields, "file_name", None) or ():
            found[path.parent / name] = None
        for name in getattr(fields, "seg_name", None) or ():
            if (segment := path.parent / f"{name}.hea") not in found:
                found[segment] = None
                waiting.append(segment)
    return [file for file in found if file.is_file()]


def describe(path: Path, options: Options) -> Recording:
    wfdb, name = require("wfdb", "wfdb"), _record_name(path)
    if path.suffix.lower() not in (".hea", ".dat"):
        raise OnlyEvents(path)
    declared = wfdb.rdheader(name).sig_len
    sample = wfdb.rdrecord(name, sampto=1 if declared else None)
    names = [str(label or index) for index, label in enumerate(sample.sig_name)]
    chosen = chosen_channels(options, names)
    # A channel may have several samples in each frame.
    per_frame, *others = {(sample.samps_per_frame or [1] * len(names))[index] for index in chosen}
    if others:
        raise BlockError(
            f"the channels of {path.name} differ in rate. Choose from: {', '.join(names)}.",
            parameter="channel",
        )

    def frames(first: int, stop: int) -> NDArray[Any]:
        extent = (first, stop) if declared else (0, None)  # without a length, it reads only all
        record = wfdb.rdrecord(name, *extent, channels=chosen, smooth_frames=per_frame == 1)
        values = record.p_signal if per_frame == 1 else np.column_stack(record.e_p_signal)
        return np.asarray(values if declared else values[first * per_frame : stop * per_frame])

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        for span in spans(first, stop, (len(chosen),), 16 * PIECE):
            frame, skip = divmod(span.start, per_frame)
            yield frames(frame, -(-span.stop // per_frame))[skip:][: span.stop - span.start]

    def is_missing(frame: int) -> bool:
        try:
            return not len(frames(frame, frame + 1))
        except (ValueError, IndexError):
            return True

    count = declared or sample.sig_len
    if is_missing(count - 1):
        count = bisect.bisect_left(range(count), True, key=is_missing)
    return Recording(
        count * per_frame,
        np.dtype(float),
        (len(chosen),),
        read,
        float(sample.fs * per_frame),
        channels=[names[index] for index in chosen],
        units=[sample.units[index] or "" for index in chosen],
        warnings=truncated(path, count * per_frame, (declared or 0) * per_frame),
        picked=True,
    )


def read_events(path: Path, options: TextOptions) -> Annotations:
    annotator = "atr" if path.suffix.lower() in (".hea", ".dat") else path.suffix[1:]
    notes = require("wfdb", "wfdb").rdann(_record_name(path), annotator)
    if not notes.fs:
        raise BlockError(f"{path.name} gives no sample rate. Keep {path.stem}.hea beside it.")
    return Annotations(notes.sample / notes.fs, notes.symbol, rate=float(notes.fs))
