"""Writes WFDB records and annotation files. The library would need all samples in memory."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..common.extras import require
from .annotating import as_annotations
from .endings import WFDB_ANNOTATIONS
from .integers import Spool, as_ascii, check_channels, names_and_units, spooling, start_date
from .recording import Scale, Target, Write

_BITS = {"int16": 16, "int24": 24, "int32": 32}  # which are also the names of the formats
_SYMBOLS = set('NLRaVFJASEj/Q~|sT*D"=pB^t+u?![]en@xf()r')
_COMMENT, _LONGEST_NOTE = '"', 255
_LARGEST_BASELINE = 2**31 - 1


def files_written(target: Target, has_events: bool) -> list[Path]:
    """A record's name cannot have a point in it, so one that is cut short is NAME_partial."""
    if target.signal.is_events:
        return [target.path]
    files = [target.path.with_suffix(each) for each in (".hea", ".dat", ".atr")[: 2 + has_events]]
    return files + [_partial(file) for file in files]


def _partial(path: Path) -> Path:
    return path.with_stem(f"{path.stem}_partial")


def check(target: Target) -> None:
    require("wfdb", "wfdb")
    signal, path = target.signal, target.path
    if signal.is_events != (path.suffix.lower() in WFDB_ANNOTATIONS):
        raise BlockError("WFDB keeps samples in a .hea record, and events in an .atr file.")
    check_channels(target, "a WFDB file")
    if target.sample_type not in ("auto", *_BITS):
        raise BlockError(f"WFDB holds {', '.join(_BITS)} samples.", parameter="sample_type")
    if not (signal.is_events or re.fullmatch(r"\w[\w-]{0,41}", path.stem, re.ASCII)):
        raise BlockError(
            f"a WFDB record's name has up to 42 letters, digits, _ and -: {path.stem}."
        )


@contextlib.contextmanager
def writer(target: Target) -> Iterator[Write]:
    if target.signal.is_events:
        yield lambda items: target.events.append(items.copy())
        _write_annotations(target, target.draft(), start=0)
        return

    def write(items: NDArray[Any]) -> int:
        spool.add(items)
        return int(np.count_nonzero(np.isinf(items)))

    with spooling(target) as spool:
        yield write
        is_partial = target.context.services.is_partial
        _write_record(target, spool, _partial(target.path).stem if is_partial else target.path.stem)
    if target.events:
        _write_annotations(target, target.draft(".atr"), target.signal.start)
    if is_partial:
        for ending in (".dat", ".hea", ".atr")[: 2 + bool(target.events)]:
            target.draft(ending).replace(_partial(target.path).with_suffix(ending))
        target.context.warn(f"what there is of the record is in {_partial(target.path)}.")


def _write_record(target: Target, spool: Spool, name: str) -> None:
    original = target.original
    is_wide = original and any(scale.greatest >= 2**15 for scale in original.scales)
    bits = _BITS.get(target.sample_type, 32 if is_wide else 16)
    greatest = 2 ** (bits - 1) - 1  # and the least code of all marks a missing sample
    gains = [_gain_and_baseline(spool, n, greatest) for n in range(spool.channels)]
    scales = [Scale((-greatest - b) / g, (greatest - b) / g, -greatest, greatest) for g, b in gains]
    firsts, sums = np.zeros(spool.channels, int), np.zeros(spool.channels, int)
    with target.draft(".dat").open("wb") as file:
        for codes in spool.codes(scales, missing=-greatest - 1):
            firsts, sums = firsts if file.tell() else codes[0], sums + codes.sum(axis=0)
            file.write(codes.astype("<i4").view(np.uint8).reshape(-1, 4)[:, : bits // 8].tobytes())
    rate = np.format_float_positional(target.signal.rate or 1, trim="-")
    lines = [f"{name} {spool.channels} {rate} {spool.length}"]
    if start := start_date(target):
        lines[0] += f" {start.time().isoformat()} {start:%d/%m}/{start.year:04}"
    for n, (label, unit) in enumerate(names_and_units(target)):
        (gain, baseline), checksum = gains[n], (sums[n] + 2**15) % 2**16 - 2**15
        unit = re.sub(r"[^\w^?%/-]", "_", as_ascii(unit)) or "NU"  # no unit would mean mV
        scale = f"{np.format_float_positional(gain, trim='-')}({baseline})/{unit}"
        lines.append(
            f"{name}.dat {bits} {scale} {bits} 0 {firsts[n]} {checksum} 0 {as_ascii(label)}"
        )
    target.draft(".hea").write_text("\n".join(lines) + "\n", encoding="ascii")


def _gain_and_baseline(spool: Spool, channel: int, greatest: int) -> tuple[float, int]:
    """A sample is stored as value · gain + baseline."""
    if kept := spool.kept_scale(channel, greatest):
        gain = float(f"{kept.steps / (kept.high - kept.low):.14g}")
        baseline = kept.least - kept.low * gain
        if abs(baseline - round(baseline)) < 1e-3 and kept.least >= -greatest:
            return gain, round(baseline)
    low, high = spool.ranges()[channel]
    # The margin allows for the rounding of the gain and the baseline.
    gain = 0.999 * min(2 * greatest / (high - low), _LARGEST_BASELINE / max(-low, high))
    gain = float(f"{gain:.5g}")
    return gain, -round((low + high) / 2 * gain)


def _write_annotations(target: Target, draft: Path, start: float) -> None:
    """An event without a label is a normal beat. A label that is no symbol becomes a comment."""
    wfdb, rate = require("wfdb", "wfdb"), target.signal.rate or 1
    found = as_annotations(target.events, start, unlabelled="N")
    samples = np.rint(found.times * rate).astype(np.int64)
    if len(samples) and samples[0] < 0:
        raise BlockError(f"WFDB cannot hold the event {-found.times[0]:g} s before the record.")
    symbols = [label if label in _SYMBOLS else _COMMENT for label in found.labels]
    notes = [
        as_ascii(note if label in _SYMBOLS else f"{label} {note}".strip())[:_LONGEST_NOTE]
        for label, note in zip(found.labels, found.notes, strict=True)
    ]
    with tempfile.TemporaryDirectory() as folder:  # the library refuses the name of a draft
        file = Path(folder, "record.atr")
        wfdb.write_annotations(
            file, wfdb.Annotation("record", "atr", samples, symbols, aux_note=notes, fs=rate)
        )
        shutil.copyfile(file, draft)
