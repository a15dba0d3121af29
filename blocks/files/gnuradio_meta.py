"""What GNU Radio's File Meta Sink writes: raw samples in segments, each with a header.

The headers stand between the samples, or apart from them in NAME.hdr.
"""

import dataclasses
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from corrflow.runtime import BlockError

from ..common.packing import Packing
from .gaps import with_gaps
from .options import Options
from .raw import stretch
from .recording import Recording, joined, truncated

_HEADER_BYTES = 149  # of the standard fields, which extra tags may follow
_NUMBER_TYPES = ("i1", "<i2", "<i4", "<i4", "<i8", "<f4", "<f8")  # by the field `type`
# A header is a serialised dictionary. After each key, these are the layouts of its value.
_FIELDS = {"strt": "xQ", "bytes": "xQ", "cplx": "B", "type": "xi", "size": "xi", "rx_rate": "xd"}
_FIELDS |= {"rx_time": "5xxQxd"}


def header_file(path: Path) -> Path | None:
    """The file that holds the headers for `path`, if it has any."""
    for file in path, path.with_name(f"{path.name}.hdr"):
        if file.is_file():
            with file.open("rb") as opened:
                if _parsed(opened.read(_HEADER_BYTES)):
                    return file
    return None


def _parsed(header: bytes) -> dict[str, Any]:
    fields = {}
    for key, layout in _FIELDS.items():
        found = re.search(re.escape(b"\x07\x02\0" + bytes([len(key)]) + key.encode()), header)
        if not found or len(header) < _HEADER_BYTES:
            return {}
        values = struct.unpack_from(f">{layout}", header, found.end())
        fields[key] = values if key == "rx_time" else values[0]
    return fields


def _segments(path: Path, headers: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Where the samples of each segment start, and its header."""
    offset = position = 0
    with headers.open("rb") as file:
        while fields := _parsed(file.read(_HEADER_BYTES)):
            position += max(fields["strt"], _HEADER_BYTES)
            offset = position if headers == path else offset
            yield offset, fields
            offset += fields["bytes"]
            position = file.seek(offset if headers == path else position)


def describe(path: Path, options: Options) -> Recording:
    segments, end = list(_segments(path, header_file(path) or path)), path.stat().st_size
    if not segments[-1][1]["bytes"]:  # its size is filled in when it is closed
        is_last_empty = segments[-1][0] >= end and len(segments) > 1
        segments[-1][1]["bytes"] = 0 if is_last_empty else end - segments[-1][0]
    segments = [segment for segment in segments if segment[1]["bytes"]] or segments[:1]
    layouts = {tuple(f[key] for key in ("type", "cplx", "size", "rx_rate")) for _, f in segments}
    if len(layouts) > 1:
        raise BlockError(f"{path.name} changes its rate or its type of samples on the way.")
    ((number_type, is_real, item_bytes, rate),) = layouts  # a serialised `true` is 0
    packing = Packing(np.dtype(_NUMBER_TYPES[number_type]), not is_real)
    packing = dataclasses.replace(packing, channels=max(item_bytes // packing.item_bytes, 1))
    parts = [stretch(path, packing, at, min(f["bytes"], end - at)) for at, f in segments]
    recording = joined(parts)
    declared = sum(fields["bytes"] for _, fields in segments) // packing.item_bytes
    recording = dataclasses.replace(
        recording,
        rate=rate or None,
        warnings=[*recording.warnings, *truncated(path, recording.length, declared)],
        details={"written by": "GNU Radio's File Meta Sink", **recording.details},
    )
    # A radio that overflows starts a segment with a later time.
    times = np.array([fields["rx_time"] for _, fields in segments])
    stored = np.cumsum([0, *(part.length for part in parts[:-1])])
    late = np.diff((times - times[0]).sum(axis=1)) * rate - np.diff(stored)
    places = stored + np.cumsum([0, *np.rint(np.where(late > 1, late, 0))]).astype(int)
    return with_gaps(path, recording, stored, places, options)
