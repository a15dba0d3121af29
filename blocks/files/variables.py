"""Files of named arrays: NPZ, MAT and HDF5. A struct or a group gives names such as `run.x`."""

import contextlib
import dataclasses
import functools
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError

from ..common.extras import require
from .arrays import along_time
from .npy import read_header
from .options import Options
from .recording import Recording, check_size, index_of, matching, version_of
from .timing import even_rate

_RATE = re.compile(r"(fs|sr|srate|rate|sfreq|sampl(e|ing)_?(rate|freq|frequency))(_?hz)?", re.I)
_PERIOD = re.compile(r"dt|t_?interval|x_?inc(rement)?|sampl(e|ing)_?(period|interval)", re.I)
_TIME = re.compile(r"t|times?", re.I)
_PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value")
_MATLAB_CLASS = re.compile(r"double|single|u?int\d+|logical|char|cell|struct|canonical empty")


@dataclasses.dataclass(frozen=True)
class _Variable:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    take: Callable[[Any], NDArray[Any]]
    memory: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "biufc"

    def values(self) -> NDArray[Any]:
        return np.ravel(self.take(()))


def _loaded(value: Any) -> _Variable:
    array = np.asarray(value)
    return _Variable(array.shape, array.dtype, array.__getitem__, array.nbytes)


_OBJECT = _loaded(None)
"""Stands for a MATLAB table, string or other object, whose contents only MATLAB can read."""


def _from_npz(path: Path) -> Iterator[tuple[str, _Variable]]:
    with zipfile.ZipFile(path) as archive:
        headers = {n: read_header(archive.open(n)) for n in archive.namelist() if n[-4:] == ".npy"}
    check_size(path, sum(math.prod(shape) for shape, _, _ in headers.values()))
    with np.load(path, allow_pickle=False) as arrays:
        for name, (_, _, dtype) in headers.items():
            if not dtype.hasobject:
                yield name[:-4], _loaded(arrays[name])


def _from_mat(path: Path) -> Iterator[tuple[str, _Variable]]:
    import scipy.io

    def flatten(name: str, value: Any) -> Iterator[tuple[str, _Variable]]:
        if isinstance(value, scipy.io.matlab.MatlabOpaque | scipy.io.matlab.MatlabFunction):
            yield name, _OBJECT
            return
        if not isinstance(value, np.ndarray):
            return
        if value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                yield from flatten(f"{name}.{field}", value[field].item())
        elif value.dtype.hasobject and all(np.shape(cell) == (1,) for cell in value.flat):
            yield name, _loaded([cell[0] for cell in value.flat])  # a cell array of names
        elif value.dtype.hasobject:
            for index, cell in enumerate(value.flat, 1):
                yield from flatten(f"{name}.{index}", cell)
        else:
            yield name, _loaded(value)

    if scipy.io.matlab.matfile_version(str(path))[0] == 2:
        yield from _from_hdf5(path)
        return
    with contextlib.suppress(TypeError):  # it cannot list a file that has an object in it
        check_size(path, sum(math.prod(shape) for _, shape, _ in scipy.io.whosmat(path)))
    with warnings.catch_warnings(action="ignore"):  # that all objects have the same name
        variables = scipy.io.loadmat(path)
    for name, value in variables.items():
        if not name.startswith("__"):
            yield from flatten(name, value)


def _is_matlab_object(attributes: Mapping[str, Any]) -> bool:
    """Its dataset holds only some numbers by which MATLAB finds it."""
    kind = attributes.get("MATLAB_class", b"double")
    name = kind.decode() if isinstance(kind, bytes) else str(kind)
    return "MATLAB_object_decode" in attributes or not _MATLAB_CLASS.fullmatch(name)


def _unpacked(
    stored: NDArray[Any], dtype: np.dtype[Any], packing: Mapping[str, Any]
) -> NDArray[Any]:
    """By the conventions of netCDF."""
    missing = [*packing.get("_FillValue", ()), *packing.get("missing_value", ())]
    values = stored * dtype.type(packing.get("scale_factor", [1])[0])
    values = values + dtype.type(packing.get("add_offset", [0])[0])
    return np.where(np.isin(stored, np.array(missing, stored.dtype)), np.nan, values).astype(dtype)


def _from_hdf5(path: Path) -> Iterator[tuple[str, _Variable]]:
    h5py = require("h5py", "hdf5")

    def stored(dataset: Any) -> _Variable:
        name, matlab = dataset.name, "MATLAB_class" in dataset.attrs  # which reverses the axes
        dtype, paired = dataset.dtype, dataset.dtype.names in (("real", "imag"), ("r", "i"))
        dtype = np.result_type(dtype[0], np.complex64) if paired else dtype
        shape = dataset.shape[::-1] if matlab else dataset.shape
        packing = {key: np.ravel(dataset.attrs[key]) for key in _PACKING if key in dataset.attrs}
        if dtype.kind not in "iuf":
            packing = {}
        elif packing and (dtype.kind != "f" or packing.keys() & {"scale_factor", "add_offset"}):
            dtype = np.dtype(float)

        def take(index: tuple[slice, ...]) -> NDArray[Any]:
            index += (slice(None),) * (len(shape) - len(index))
            with h5py.File(path, "r") as file:
                part = np.asarray(file[name][index[::-1] if matlab else index])
            if part.dtype.names:
                part = part[part.dtype.names[0]] + 1j * part[part.dtype.names[1]]
            part = _unpacked(part, dtype, packing) if packing else part
            return part.T if matlab else part

        return _Variable(shape, dtype, take)

    with h5py.File(path, "r") as file:
        names = ["/"]
        file.visit(names.append)
        for name in names:
            item, label = file[name], name.strip("/").replace("/", ".")
            if name.startswith("#"):
                continue
            is_text = item.attrs.get("MATLAB_class") == b"char" or "MATLAB_empty" in item.attrs
            if _is_matlab_object(item.attrs):
                yield label, _OBJECT
            elif isinstance(item, h5py.Dataset) and item.shape is not None and not is_text:
                yield label, stored(item)
            for key, value in item.attrs.items():
                yield f"{label}@{key}", _loaded(value)


@functools.lru_cache(maxsize=1)  # so that choosing among them does not load them again
def _variables(path: Path, version: object) -> dict[str, _Variable]:
    return dict({".npz": _from_npz, ".mat": _from_mat}.get(path.suffix.lower(), _from_hdf5)(path))


def describe(path: Path, options: Options) -> Recording:
    variables = _variables(path, version_of(path))
    name, *others = _choose(path, variables, options.variable)
    recording = _recording(path, name, variables, options)
    if not others:
        return recording
    parts = {name: recording} | {n: _recording(path, n, variables, options) for n in others}
    layouts = {(part.length, part.rate, math.prod(part.shape)) for part in parts.values()}
    if layouts != {(recording.length, recording.rate, 1)}:
        raise BlockError(
            "matches arrays that are not single signals of one length and rate: "
            f"{_listed(list(parts), variables)}.",
            parameter="variable",
        )

    def read(first: int, stop: int) -> Iterator[NDArray[Any]]:
        for pieces in zip(*(part.read(first, stop) for part in parts.values()), strict=True):
            yield np.column_stack(pieces)

    return dataclasses.replace(
        recording,
        dtype=np.result_type(*(part.dtype for part in parts.values())),
        shape=(len(parts),),
        read=read,
        channels=list(parts),
        units=["".join(part.units) for part in parts.values()],
        details={"variables": ", ".join(parts)},
        memory=sum(part.memory for part in parts.values()),
    )


def _recording(
    path: Path, name: str, variables: Mapping[str, _Variable], options: Options
) -> Recording:
    chosen, near = variables[name], _neighbours(name, variables)
    recording = along_time(path, chosen.shape, chosen.dtype, chosen.take, options)
    rate, start = (None, 0.0) if options.rate else _clock(path, near, recording.length)
    count = recording.shape[0] if recording.shape else 1
    names, units = _words(near, "channels"), _words(near, "unit") or _words(near, "units")
    return dataclasses.replace(
        recording,
        rate=rate,
        start=start,
        channels=names if len(names) == count else (),
        units=units if len(units) == count else units[:1] * count,
        details={"variable": name, **recording.details},
        memory=chosen.memory,
    )


def _own_name(name: str) -> str:
    return re.split("[.@]", name)[-1]


def _choose(path: Path, variables: Mapping[str, _Variable], wanted: str | None) -> list[str]:
    """The array to read, or all that a pattern matches."""
    numeric = [name for name, v in variables.items() if v.is_numeric and "@" not in name]
    objects = [name for name, variable in variables.items() if variable is _OBJECT]
    arrays = [name for name in numeric if variables[name].size > 1]
    if objects and (wanted in objects or not (arrays or wanted)):
        raise BlockError(
            f"{path.name} holds a MATLAB object, such as a table, which only MATLAB can read. Save "
            "its numbers as a plain array, or with writetable."
        )
    if wanted is not None:
        wanted = wanted if wanted in numeric else wanted.strip("/").replace("/", ".")
        places = matching(wanted, numeric) or [index_of(wanted, numeric, "variable")]
        return [numeric[place] for place in places]
    arrays = arrays or numeric[:1]
    signals = [name for name in arrays if not _TIME.fullmatch(_own_name(name))] or arrays
    if not signals:
        raise BlockError(f"{path.name} holds no array of numbers.")
    if len(signals) > 1:
        raise BlockError(
            f"{path.name} holds several arrays. Choose from: {_listed(signals, variables)}.",
            parameter="variable",
        )
    return signals


def _listed(names: list[str], variables: Mapping[str, _Variable]) -> str:
    return ", ".join(f"{n} ({'×'.join(map(str, variables[n].shape))})" for n in names[:20])


def _neighbours(name: str, variables: Mapping[str, _Variable]) -> dict[str, _Variable]:
    """What may describe an array: its attributes, and what lies beside or above it."""
    scopes = {other: other[: -len(_own_name(other))].rstrip(".@") for other in variables}
    near = [
        n for n, s in scopes.items() if n != name and f".{name}.".startswith(f".{s}." if s else "")
    ]
    return {_own_name(n).lower(): variables[n] for n in sorted(near, key=lambda n: len(scopes[n]))}


def _words(near: Mapping[str, _Variable], name: str) -> list[str]:
    if name not in near or near[name].is_numeric:
        return []
    return [(w.decode() if isinstance(w, bytes) else str(w)).strip() for w in near[name].values()]


def _clock(path: Path, near: Mapping[str, _Variable], length: int) -> tuple[float | None, float]:
    """The rate and the start, from a number such as `fs` or from a vector of times."""
    real = {name: v for name, v in near.items() if v.dtype.kind in "iuf"}
    numbers = {name: float(v.values()[0]) for name, v in real.items() if v.size == 1}
    rates = {
        name: value if _RATE.fullmatch(name) else 1 / value
        for name, value in numbers.items()
        if (_RATE.fullmatch(name) or _PERIOD.fullmatch(name)) and 0 < value < math.inf
    }
    if rates:
        if not math.isclose(min(rates.values()), max(rates.values()), rel_tol=1e-6):
            raise BlockError(f"{path.name} gives several rates: {rates}.", parameter="rate")
        return next(iter(rates.values())), numbers.get("start_time", 0.0)
    for name, variable in real.items():
        if _TIME.fullmatch(name) and variable.size == length > 1:
            check_size(path, length)
            times = variable.values()
            if (rate := even_rate(times)) is None:
                raise BlockError(
                    f"the steps of '{name}' in {path.name} are uneven. Give a rate to take the "
                    "samples as evenly spaced.",
                    parameter="rate",
                )
            return rate, float(times[0])
    return None, 0.0
