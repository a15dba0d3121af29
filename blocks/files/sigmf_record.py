"""SigMF: raw samples, with a JSON file that describes and annotates them.

The library reads the description. Its own reader of samples rounds them to single precision and
refuses a truncated file, so they are read as a raw file.
"""

import contextlib
import dataclasses
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError
from corrflow.runtime.block.signal import hertz

from ..common.extras import require
from ..common.packing import Packing
from .endings import SIGMF_PAIR
from .options import Options, TextOptions
from .raw import stretch
from .recording import Annotations, Recording, Target, Write

_META, _DATA = SIGMF_PAIR
_EXTENSION = {"name": "corrflow", "version": "1.0.0", "optional": True}


def _open(path: Path) -> Any:
    sigmf = require("sigmf", "sigmf")
    if path.suffix.lower() == ".sigmf":
        return sigmf.fromarchive(path, skip_checksum=True)
    return sigmf.SigMFFile(json.loads(path.with_suffix(_META).read_bytes()))


def _samples_file(path: Path, fields: dict[str, Any]) -> Path:
    """The file that a description's global fields name, or else the one of its own name."""
    return path.with_name(fields.get("core:dataset") or path.with_suffix(_DATA).name)


def files_of(path: Path) -> list[Path]:
    """A recording's description and its samples."""
    if not (meta := path.with_suffix(_META)).is_file():
        return []
    return [meta, _samples_file(path, json.loads(meta.read_bytes()).get("global", {}))]


def describe(path: Path, options: Options) -> Recording:
    record = _open(path)
    field, captures = record.get_global_field, record.get_captures()
    stored = require("sigmf.sigmffile", "sigmf").dtype_info(field("core:datatype"))
    packing = Packing(stored["component_dtype"], stored["is_complex"], record.num_channels)
    headers = [capture.get("core:header_bytes", 0) for capture in captures]
    if any(headers[1:]):
        raise BlockError(f"{path.name} has headers between its samples, which cannot be skipped.")
    if record.data_file:
        data, offset = path, record.data_offset
        size = record.sample_count * packing.item_bytes
    else:
        data = _samples_file(path, record.get_global_info())
        offset = sum(headers)
        size = data.stat().st_size - offset - field("core:trailing_bytes", 0)
    recording = stretch(data, packing, offset, size)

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
    if len(captures) > 1:
        warnings.append(f"{path.name} has {len(captures)} captures, which are read as one signal.")
    if captures and "core:frequency" in captures[0]:
        details["centre frequency"] = hertz(captures[0]["core:frequency"])
    return dataclasses.replace(
        recording,
        rate=float(field("core:sample_rate", 0)) or None,
        start=float(field("corrflow:start", 0)),
        channels=field("corrflow:channels", ()),
        units=[field("corrflow:unit", "")] * packing.channels,
        warnings=warnings,
        details=details,
    )


def read_events(path: Path, options: TextOptions) -> Annotations:
    record = _open(path)
    field, notes = record.get_global_field, record.get_annotations()
    rate = float(field("core:sample_rate", 0)) or None
    starts = np.array([note["core:sample_start"] for note in notes]) - field("core:offset", 0)
    counts = np.array([note.get("core:sample_count", 0) for note in notes])
    labels = [note.get("core:label") or note.get("core:comment", "") for note in notes]
    times = field("corrflow:start", 0) + starts / (rate or 1)
    return Annotations(times, labels, counts / (rate or 1), rate, in_samples=not rate)


def _packing(target: Target) -> Packing:
    signal, name = target.signal, target.sample_type
    if name == "auto":
        name = "float32" if signal.dtype.char in "efF?" else "float64"
    return Packing(np.dtype(name), signal.dtype.kind == "c", len(signal.channel_names))


def check(target: Target) -> None:
    require("sigmf", "sigmf")
    if target.signal.is_events or len(target.signal.shape) > 1:
        raise BlockError(f"a SigMF recording cannot hold {target.signal}. Use .npy or .mat.")
    if target.sample_type == "int24":
        raise BlockError("SigMF has no 24-bit samples.", parameter="sample_type")


@contextlib.contextmanager
def writer(target: Target) -> Iterator[Write]:
    signal, packing, digest = target.signal, _packing(target), hashlib.sha512()
    meta = target.draft(_META)

    def write(items: NDArray[Any]) -> int:
        parts, clipped = packing.pack(items)
        file.write(parts.data)
        digest.update(parts.data)
        return clipped

    with target.draft(_DATA).open("wb") as file:
        yield write
        length = file.tell() // packing.item_bytes
    part = packing.part
    optional = {
        "core:sample_rate": signal.rate,
        "corrflow:start": signal.start,
        "corrflow:unit": signal.unit,
        "corrflow:channels": signal.axes and signal.channel_names,
    }
    record = require("sigmf", "sigmf").SigMFFile(
        global_info={
            "core:datatype": f"{'rc'[packing.is_complex]}{part.kind}{8 * part.itemsize}_le",
            "core:num_channels": packing.channels,
            "core:sha512": digest.hexdigest(),
            "core:extensions": [_EXTENSION],
            "corrflow:length": length,
        }
        | {key: value for key, value in optional.items() if value}
    )
    record.add_capture(0)
    meta.write_text(record.dumps() + "\n", encoding="utf-8")
