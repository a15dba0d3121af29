"""Settings and inputs with which any block can be tried, in checks, tests and benchmarks."""

import contextlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..block.base import Block
from ..block.collectors import Events
from ..block.geometry import END, Outlet
from ..block.parameters import state
from ..block.ports import Anything, Event, Out, Port, event_fields
from ..block.signal import Signal
from .instrument import with_end

LENGTH = 5003  # a prime, so that no frame or chunk divides it
RATE = 8000.0
Arrays = dict[str, NDArray[Any]]


@contextlib.contextmanager
def example_files() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "example.npy", _noise(LENGTH, (2,), np.dtype(float), 0))
        (folder / "example.csv").write_text(
            "time,a\n" + "".join(f"{n / 4},{n % 7}\n" for n in range(99))
        )
        yield folder


def example_block(
    cls: type[Block], settings: Mapping[str, Any], folder: Path, length: int = LENGTH
) -> Block:
    """A block whose files are in `folder`. A source ends after `length` items."""
    given = dict(settings)
    for name, parameter in cls.spec.parameters.items():
        value = given.get(name, parameter.default)
        if parameter.kinds.keys() & {"input", "output"} and isinstance(value, str | Path):
            given[name] = folder / value
    if not cls.spec.inputs and "length" in cls.spec.parameters:
        given.setdefault("length", length)
    elif not cls.spec.inputs:
        cls = with_end(cls, length)
    return cls(**given)


def _noise(length: int, shape: tuple[int, ...], dtype: np.dtype[Any], seed: int) -> NDArray[Any]:
    """A tone in heavy-tailed noise."""
    random = np.random.default_rng(seed)
    values: Any = random.standard_t(3, (2, *shape, length)) + 2 * np.sin(0.17 * np.arange(length))
    values = values[0] + 1j * values[1] if dtype.kind == "c" else values[0]
    return np.ascontiguousarray(
        np.moveaxis(values > 0 if dtype.kind == "b" else values, -1, 0), dtype
    )


def noise_like(signal: Signal, length: int, seed: int) -> NDArray[Any]:
    """An array of a signal's type: a tone in noise, or events spread over so many samples."""
    if not signal.is_events:
        return _noise(length, signal.shape, signal.dtype, seed)
    events = np.ones(length // 50, signal.dtype)
    events["start"] = 50 * np.arange(len(events))
    events["time"] = signal.start + events["start"] * signal.period
    return events


def example_input(port: Port, length: int, dtype: np.dtype[Any], seed: int) -> NDArray[Any]:
    """An array that suits a port: a tone in noise, or events at random times."""
    if port.kind == "events":
        fields = [
            (n, "U8" if kind is str else int if kind is int else float)
            for n, kind in event_fields(port).items()
        ]
        events = np.ones(length // 50, [("start", int), ("time", float), *fields])
        events["start"] = np.sort(np.random.default_rng(seed).integers(0, length + 1, len(events)))
        events["time"] = events["start"] / RATE
        return events
    own = {
        "integer": np.dtype(int),
        "boolean": np.dtype(bool),
        "real": np.empty(0, dtype).real.dtype,
    }
    shape = {1: (3,), 2: (4, 5)}.get(port.rank or 0, ())
    return _noise(length, shape, own.get(port.kind, dtype), seed)


def example_types(cls: type[Block]) -> str:
    """The number types to try, as NumPy's characters."""
    if not cls.spec.inputs:
        return "d"
    takes_complex = any(port.takes_kind("complex") for port in cls.spec.inputs.values())
    return "dfDF" if takes_complex and not cls.spec.traits.example_inputs else "df"


def example_inputs(cls: type[Block], length: int, dtype: str) -> Arrays:
    """An array for each input: the block's own examples, or a tone in noise."""
    if make := cls.spec.traits.example_inputs:
        given = {name: np.asarray(array) for name, array in make(length).items()}
        single = dtype in "fF"
        return {
            n: a.astype({"d": "f", "D": "F"}.get(a.dtype.char, a.dtype)) if single else a
            for n, a in given.items()
        }
    ports = enumerate(cls.spec.inputs.items())
    return {
        name: example_input(port, length, np.dtype(dtype), seed) for seed, (name, port) in ports
    }


def player(array: NDArray[Any], name: str, rate: float = RATE) -> Block:
    """A source that plays an array of any type, events included, exactly as it is."""

    class Samples(Block, name=name, accepts_nan=True):
        def setup(self, y: Outlet) -> None:
            y.dtype, y.shape, y.length, y.rate = array.dtype, array.shape[1:], len(array), rate

        def work(self, y: Out[Anything]) -> None:
            y[:] = array[self.position : self.position + len(y)]

    class Records(Block, name=name):
        sent: int = state(0)

        def setup(self, y: Outlet) -> None:
            y.dtype, y.rate = array.dtype, rate

        def work(self, y: Events[Event]) -> int:
            count = 7 + len(array) // 200
            y.add(array[self.sent : self.sent + count])
            self.sent += count
            return 1 if self.sent < len(array) else END

    return Records() if array.dtype.names else Samples()
