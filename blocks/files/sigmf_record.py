"""SigMF: raw samples, with a JSON file that describes and annotates them.

The library reads the description. Its own reader of samples rounds them to single precision and
refuses a truncated file, so they are read as a raw file.
"""

import dataclasses
import io
import json
import tarfile
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from corrflow.runtime import BlockError, Calendar
from corrflow.runtime.block.signal import hertz

from ..common.extras import require
from ..common.packing import Packing
from .endings import SIGMF_PAIR
from .options import EventOptions, Options
from .raw import stretch
from .recording import Annotations, Recording, joined, one_of
from .tables import dates

_META, _DATA = SIGMF_PAIR


@dataclasses.dataclass(frozen=True)
class _Dataset:
    """A description, and where its samples are."""

    record: Any
    file: Path
    offset: int = 0
    size: int | None = None
    """None for the whole file."""


def _open(path: Path, wanted: str | None) -> _Dataset:
    sigmf = require("sigmf", "sigmf")
    if path.suffix.lower() != ".sigmf":
        record = sigmf.SigMFFile(json.loads(path.with_suffix(_META).read_bytes()))
        return _Dataset(record, _samples_file(path, record.get_global_info()))
    # Of an archive with several recordings, the library pairs the last of each kind of file.
    with tarfile.open(path, "r:") as archive:
        members = {PurePosixPath(member.name): member for member in archive if member.isfile()}
        described = [n for n in members if n.suffix == _META and not n.name.startswith("._")]
        names = [name.stem for name in described]
        if len(set(names)) < len(names):
            names = [str(name.with_suffix("")) for name in described]
        meta = described[names.index(one_of(path, names, wanted, "recordings"))]
        record = sigmf.SigMFFile(json.load(archive.extractfile(members[meta]) or io.BytesIO()))
    data = meta.with_name(record.get_global_field("core:dataset") or meta.with_suffix(_DATA).name)
    if data not in members:
        raise BlockError(f"{path.name} lacks {data}.")
    return _Dataset(record, path, members[data].offset_data, members[data].size)


def _samples(dataset: _Dataset, packing: Packing) -> Recording:
    """Each capture may have a header of its own ahead of its samples."""
    field, file = dataset.record.get_global_field, dataset.file
    size = file.stat().st_size if dataset.size is None else dataset.size
    end = dataset.offset + size - field("core:trailing_bytes", 0)
    starts, stops, skipped = [dataset.offset], [], 0
    for capture in dataset.record.get_captures():
        if header := capture.get("core:header_bytes", 0):
            first = max(capture["core:sample_start"] - field("core:offset", 0), 0)
            stops.append(dataset.offset + skipped + first * packing.item_bytes)
            starts.append(stops[-1] + header)
            skipped += header
    extents = zip(starts, [*stops, end], strict=True)
    return joined(
        [stretch(file, packing, start, max(min(stop, end) - start, 0)) for start, stop in extents]
    )


def _samples_file(path: Path, fields: dict[str, Any]) -> Path:
    """The file that a description's global fields name, or else the one of its own name."""
    return path.with_name(fields.get("core:dataset") or path.with_suffix(_DATA).name)


def files_of(path: Path) -> list[Path]:
    """A recording's description and its samples."""
    if not (meta := path.with_suffix(_META)).is_file():
        return []
    return [meta, _samples_file(path, json.loads(meta.read_bytes()).get("global", {}))]


def describe(path: Path, options: Options) -> Recording:
    dataset = _open(path, options.variable)
    record, data = dataset.record, dataset.file
    field, captures = record.get_global_field, record.get_captures()
    stored = require("sigmf.sigmffile", "sigmf").dtype_info(field("core:datatype"))
    packing = Packing(stored["component_dtype"], stored["is_complex"], record.num_channels)
    recording = _samples(dataset, packing)

    warnings, details = list(recording.warnings), {"stored as": field("core:datatype")}
    ends = [
        note["core:sample_start"] + note.get("core:sample_count", 0) - field("core:offset", 0)
        for note in record.get_annotations()
    ]
    if (declared := max([*ends, field("corrflow:length", 0)])) > recording.length:
        warnings.append(
            f"{data.name} is truncated: it holds {recording.length:,} samples, and its "
            f"description covers {declared:,}."
        )
    if any(c.keys() - {"core:sample_start", "core:header_bytes"} for c in captures[1:]):
        warnings.append(f"{path.name} has {len(captures)} captures, which are read as one signal.")
    if captures and "core:frequency" in captures[0]:
        details["centre frequency"] = hertz(captures[0]["core:frequency"])
    moment = dates.moment(captures[0].get("core:datetime", "")) if captures else None
    started = Calendar(np.datetime64(round(moment * 1e6), "us"), utc=True) if moment else None
    return dataclasses.replace(
        recording,
        started=started,
        rate=float(field("core:sample_rate", 0)) or None,
        start=float(field("corrflow:start", 0)),
        channels=field("corrflow:channels", ()),
        units=[field("corrflow:unit", "")] * packing.channels,
        warnings=warnings,
        details=details,
    )


def read_events(path: Path, options: EventOptions) -> Annotations:
    record = _open(path, options.variable).record
    field, notes = record.get_global_field, record.get_annotations()
    rate = float(field("core:sample_rate", 0)) or None
    starts = np.array([note["core:sample_start"] for note in notes]) - field("core:offset", 0)
    counts = np.array([note.get("core:sample_count", 0) for note in notes])
    labels = [note.get("core:label") or note.get("core:comment", "") for note in notes]
    times = field("corrflow:start", 0) + starts / (rate or 1)
    return Annotations(times, labels, counts / (rate or 1), rate, in_samples=not rate)
