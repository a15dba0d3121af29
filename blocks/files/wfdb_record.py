"""PhysioNet's WFDB records and annotations, through the wfdb library."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from .recording import Recording, require

_PIECE = 2**20  # each read parses the header again


def _record_name(path: Path) -> str:
    """Absolute, so that the library never takes it for a web address."""
    return str(path.absolute().with_suffix(""))


def describe(path: Path) -> Recording:
    wfdb, name = require("wfdb", "wfdb"), _record_name(path)
    header = wfdb.rdheader(name)
    length = header.sig_len or wfdb.rdrecord(name).sig_len
    sample = wfdb.rdrecord(name, sampto=1 if header.sig_len else None)

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        if not header.sig_len:  # the library can then read only the whole record
            yield sample.p_signal[first:stop]
        for n in range(first, stop, _PIECE) if header.sig_len else ():
            yield wfdb.rdrecord(name, n, min(n + _PIECE, stop)).p_signal

    names = [str(label or index) for index, label in enumerate(sample.sig_name)]
    return Recording(
        length, np.dtype(float), (sample.n_sig,), read, float(header.fs), 0.0, names, sample.units
    )


def read_events(path: Path) -> tuple[NDArray[Any], list[str], float | None]:
    notes = require("wfdb", "wfdb").rdann(_record_name(path), path.suffix[1:])
    if not notes.fs:
        raise BlockError(f"{path.name} gives no sample rate. Keep {path.stem}.hea beside it.")
    return notes.sample / notes.fs, notes.symbol, float(notes.fs)
