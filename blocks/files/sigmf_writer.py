"""Writes SigMF recordings with their annotations."""

import contextlib
import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..common.extras import require
from ..common.packing import Packing
from .annotating import as_annotations
from .endings import SIGMF_PAIR
from .recording import Target, Write

_META, _DATA = SIGMF_PAIR
_EXTENSION = {"name": "corrflow", "version": "1.0.0", "optional": True}
_SAMPLE_TYPES = ("int8", "int16", "int32", "float32", "float64")


def files_written(target: Target, has_events: bool) -> list[Path]:
    return [target.path.with_suffix(ending) for ending in SIGMF_PAIR]


def _packing(target: Target) -> Packing:
    signal, name = target.signal, target.sample_type
    if name == "auto" and target.original and target.original.sample_type in _SAMPLE_TYPES:
        name = target.original.sample_type
    elif name == "auto":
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
    part, order = packing.part, "_le" if packing.part.itemsize > 1 else ""
    optional = {
        "core:sample_rate": signal.rate,
        "corrflow:start": signal.start,
        "corrflow:unit": signal.unit,
        "corrflow:channels": signal.axes and signal.channel_names,
    }
    record = require("sigmf", "sigmf").SigMFFile(
        global_info={
            "core:datatype": f"{'rc'[packing.is_complex]}{part.kind}{8 * part.itemsize}{order}",
            "core:num_channels": packing.channels,
            "core:sha512": digest.hexdigest(),
            "core:extensions": [_EXTENSION],
            "corrflow:length": length,
        }
        | {key: value for key, value in optional.items() if value}
    )
    record.add_capture(0)
    found, rate = as_annotations(target.events, signal.start, unlabelled=""), 1 / signal.period
    for time, duration, label in zip(
        found.times, np.ravel(found.durations), found.labels, strict=True
    ):
        if 0 <= (first := round(time * rate)) < length:
            count = min(round(duration * rate), length - first)
            record.add_annotation(first, count or None, {"core:label": label} if label else {})
        else:
            target.context.warn(f"events outside the signal are left out of {target.path.name}.")
    meta.write_text(record.dumps() + "\n", encoding="utf-8")
