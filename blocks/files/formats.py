"""Which module reads or writes a file, by its ending. A module is imported only when used.

Each has `describe(path, options) -> Recording`. One that holds events has
`read_events(path, options) -> Annotations`. One that writes has `check(target)`, which raises
`BlockError` for what the format cannot hold, and the context manager `writer(target)`. One whose
recordings have several files has `files_of(path)` or `files_written(target, has_events)`.
"""

import contextlib
import functools
import importlib
import math
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Signal
from corrflow.runtime.block.array_values import Origin
from corrflow.runtime.errors import explain

from . import gnuradio_meta, raw
from .endings import (
    COMPRESSED,
    IMAGES,
    LOSSLESS_SOUND,
    MEDIA,
    PARQUET,
    SIGMF_PAIR,
    SOUND,
    TEXT,
    WFDB_ANNOTATIONS,
    WORKBOOKS,
    ending_of,
)
from .options import EventOptions, Options
from .recording import Annotations, Recording, Target, version_of
from .selection import select

_TABLES = (*TEXT, *COMPRESSED, *WORKBOOKS)
_ENDINGS = {
    "sound.reader": SOUND,
    "sound.media": MEDIA,
    "tables.signals": (*_TABLES, *PARQUET),
    "npy": (".npy",),
    "variables": (".npz", ".mat", ".h5", ".hdf5", ".nc"),
    "sigmf_record": (*SIGMF_PAIR, ".sigmf"),
    "raw": (*raw.SAMPLE_TYPES, ".raw", ".bin", ".iq", ".pcm"),
    "tdms": (".tdms",),
    "edf": (".edf", ".bdf"),
    "wfdb_record": (".hea",),
    "images": IMAGES,
}
_MODULES = {ending: module for module, endings in _ENDINGS.items() for ending in endings}
READABLE = tuple(_MODULES)
_WRITERS = {
    **dict.fromkeys(LOSSLESS_SOUND, "sound.writer"),
    ".npy": "npy",
    ".csv": "tables.writer",
    ".mat": "mat_writer",
    **dict.fromkeys(SIGMF_PAIR, "sigmf_writer"),
    **dict.fromkeys((".edf", ".bdf"), "edf_writer"),
    **dict.fromkeys((".hea", *WFDB_ANNOTATIONS), "wfdb_writer"),
}
WRITABLE = tuple(_WRITERS)
# What is written for each reader's files where their own kind cannot be.
_STAND_INS = {
    "sound.reader": ".wav",
    "sound.media": ".wav",
    "variables": ".mat",
    "raw": ".sigmf-meta",
}
_STAND_INS |= {"sigmf_record": ".sigmf-meta", "images": ".npy"}
WITH_EVENTS = (*_TABLES, ".npy", *SIGMF_PAIR, ".sigmf", ".edf", ".bdf", ".hea", *WFDB_ANNOTATIONS)
MAX_ARRAY_VALUES = 2**26

_described: dict[Any, Recording] = {}
_lock = threading.Lock()


def _module(name: str) -> Any:
    return importlib.import_module(f".{name}", __package__)


def _is_wfdb(path: Path) -> bool:
    """Its signal and annotation files go by the header beside them."""
    ending = path.suffix.lower()
    is_beside = ending == ".dat" or ending not in _MODULES
    return ending in WFDB_ANNOTATIONS or (is_beside and path.with_suffix(".hea").exists())


def _has_gnuradio_headers(path: Path) -> bool:
    """Such a file may have any name, but for that of another binary format."""
    ending = ending_of(path)
    is_free = _MODULES.get(ending, "raw") == "raw" or ending == ".dat"
    return is_free and gnuradio_meta.header_file(path) is not None


def _reader_of(path: Path, options: Options) -> Any:
    ending = ending_of(path)
    if path.is_dir():
        return _module("images")
    if not path.stat().st_size:
        raise BlockError(f"{path.name} is empty.")
    if _has_gnuradio_headers(path):
        return gnuradio_meta
    if options.sample_type != "auto":
        if _MODULES.get(ending, "raw") != "raw" and ending not in (*TEXT, ".sigmf-data"):
            raise BlockError(
                f"is for raw samples, and {path.name} states its own type.", parameter="sample_type"
            )
        return raw
    if _is_wfdb(path):
        return _module("wfdb_record")
    if ending in _MODULES or options.delimiter != "auto":
        return _module(_MODULES.get(ending, "tables.signals"))
    if not ending:  # as GNU Radio's File Sink leaves them
        return raw
    raise BlockError(
        f"the format of '{path.name}' is unknown. If it is a text table, set `delimiter`. The "
        f"known endings are {', '.join(READABLE)}."
    )


def files_of(path: Path) -> list[Path]:
    """Every file that reading `path` may use: a header's samples, or the images in a folder."""
    with reading(path):
        if path.is_dir():
            return sorted(file for file in path.iterdir() if file.suffix.lower() in IMAGES)
        ending = path.suffix.lower()
        if ending == ".hea" or _is_wfdb(path):
            return [path, *_module("wfdb_record").files_of(path)]
        if ending in SIGMF_PAIR:
            return [path, *_module("sigmf_record").files_of(path)]
        return (
            [path, gnuradio_meta.header_file(path) or path]
            if _has_gnuradio_headers(path)
            else [path]
        )


def writer_of(path: Path) -> Any:
    return _module(_WRITERS[path.suffix.lower()])


def files_written(target: Target, has_events: bool) -> list[Path]:
    """Some formats keep a recording in several files."""
    module = writer_of(target.path)
    return (
        module.files_written(target, has_events)
        if hasattr(module, "files_written")
        else [target.path]
    )


def holds_annotations(path: Path) -> bool:
    return _WRITERS[path.suffix.lower()] in ("edf_writer", "wfdb_writer", "sigmf_writer")


def endings_like(path: Path | None, signal: Signal) -> list[str]:
    """The endings to try for a file like `path`, best first. NPY holds anything."""
    if signal.is_events:
        return [".csv"]
    ending = ".wav" if not path else ".hea" if _is_wfdb(path) else path.suffix.lower()
    stand_in = _STAND_INS.get(_MODULES.get(ending, ""), ".csv")
    return [each for each in (ending, stand_in, ".npy") if each in _WRITERS]


def is_stand_in(ending: str, path: Path) -> bool:
    """Whether a file with that ending is of another kind than `path`."""
    return ending != path.suffix.lower() and not (ending == ".hea" and _is_wfdb(path))


def original_of(path: Path) -> Recording | None:
    """What a file holds, if it is of a kind whose sample type and tags a new file can keep."""
    if path.suffix.lower() in (*SOUND, *MEDIA):
        return describe(path)
    if has_both(path) or path.suffix.lower() in raw.SAMPLE_TYPES:
        with contextlib.suppress(BlockError):  # its channels may differ in rate
            return describe(path, Options(gaps="nan"))
    return None


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Each library has its own ways to refuse a file; this gives them all one."""
    try:
        yield
    except BlockError as error:
        error.parameter = error.parameter or "path"
        raise
    except Exception as error:
        raise BlockError(f"cannot read {path.name}: {explain(error)}", parameter="path") from error


def describe(path: Path, options: Options | None = None) -> Recording:
    """What a file holds, as `options` see it. Asking again is free until the file changes."""
    options = options or Options()
    with reading(path):
        settings = (getattr(options, name) for name in Options.spec.parameters)
        key = version_of(path, *files_of(path)), *settings
        recording = _described.get(key) or select(
            _reader_of(path, options).describe(path, options), options
        )
    with _lock:
        _described.pop(key, None)
        while len(_described) > 32 or sum(r.memory for r in _described.values()) > 2**29:
            del _described[next(iter(_described))]
        _described[key] = recording
    return recording


def has_both(path: Path) -> bool:
    """Whether a file is of a kind that can hold annotations beside its samples."""
    return _is_wfdb(path) or _MODULES.get(ending_of(path)) in ("edf", "wfdb_record", "sigmf_record")


def read_events(path: Path, options: EventOptions | None = None) -> Annotations:
    ending = path.suffix.lower()
    with reading(path):
        if _is_wfdb(path):
            name = "wfdb_record"
        elif ending in WITH_EVENTS:
            name = "tables.events" if ending in _TABLES else _MODULES[ending]
        else:
            raise BlockError(f"'{path.name}' must end in one of: {', '.join(WITH_EVENTS)}.")
        settings = (getattr(options or EventOptions(), key) for key in EventOptions.spec.parameters)
        return _read_events(name, path, version_of(path, *files_of(path)), *settings)


@functools.lru_cache(maxsize=16)
def _read_events(module: str, path: Path, version: object, *settings: Any) -> Annotations:
    options = EventOptions(**dict(zip(EventOptions.spec.parameters, settings, strict=True)))
    annotations: Annotations = _module(module).read_events(path, options)
    return annotations


def read_array(path: Path) -> tuple[NDArray[Any], Origin]:
    """A whole file, for a parameter such as a template. Axes of length one are left out."""
    try:
        recording = describe(path, Options(time_axis="rows"))
    except BlockError as error:
        raise BlockError(_for_an_array(str(error))) from None
    if recording.length * math.prod(recording.shape) > MAX_ARRAY_VALUES:
        raise BlockError(f"{path.name} has more than {MAX_ARRAY_VALUES:,} values.")
    empty = np.empty((0, *recording.shape), recording.dtype)
    with reading(path):
        array = np.concatenate([empty, *recording.read(0, recording.length)])
    warnings = [_for_an_array(warning) for warning in recording.warnings]
    rate = recording.rate if recording.length > 1 else None
    return np.atleast_1d(array.squeeze()), Origin(path, files_of(path), rate, warnings)


def _for_an_array(message: str) -> str:
    """A reader's message without its advice on settings, which an array parameter does not have."""
    finding, *advice = re.split(r"(?<=\.) (?=[A-Z])", message)
    settings = [f"`{name}`" for name in Options.spec.parameters]
    usable = [sentence for sentence in advice if not any(name in sentence for name in settings)]
    return " ".join([finding, *usable, *(["Correct the file."] if usable != advice else [])])
