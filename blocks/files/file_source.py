import contextlib
import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    AnyShape,
    Axis,
    Block,
    BlockError,
    InputPath,
    Number,
    Out,
    Outlet,
    Param,
    Span,
    state,
)
from corrflow.runtime.errors import suggestion

from .formats import READABLE, describe
from .recording import Recording


class FileSource(Block, accepts_nan=True, examples=[{"path": "example.npy"}]):
    """Read a recording, with its rate, unit and channel names: WAV, NPY, CSV or WFDB (.hea)."""

    path: Annotated[InputPath, Param("The recording", suffixes=READABLE)]
    channel: Annotated[
        int | str | None, Param("A name, or an index from 0; empty for all", ge=0)
    ] = None
    rate: Annotated[float | None, Param("Sample rate, in place of the file's", unit="Hz", gt=0)] = (
        None
    )
    span: Annotated[
        Span | None, Param("The part to read; in samples if there is no rate", unit="s")
    ] = None

    recording: Recording = state()
    column: int | None = state()
    extent: tuple[int, int] = state()
    pieces: Iterator[NDArray[Any]] = state()
    rest: NDArray[Any] = state(np.empty(0))

    def setup(self, y: Outlet) -> None:
        try:
            recording = self.recording = describe(self.path)
        except BlockError as error:
            raise BlockError(str(error), parameter="path") from error
        for warning in recording.warnings:
            self.context.warn(warning)
        self.column = self._column()
        units = set(recording.units if self.column is None else recording.units[self.column :][:1])
        y.unit = units.pop() if len(units) == 1 else ""
        y.shape = recording.shape if self.column is None else ()
        y.axes = (Axis("channel", recording.channels),) if y.shape and recording.channels else ()
        single = recording.dtype.char in "efF"
        y.dtype = np.result_type("f4" if single else "f8", 1j if recording.dtype.kind == "c" else 1)
        y.rate = self.rate or recording.rate
        self.extent = first, stop = self._extent(y.rate or 1)
        y.length, y.shift = stop - first, recording.start + first / (y.rate or 1)

    def _column(self) -> int | None:
        shape, names = self.recording.shape, list(self.recording.channels)
        count = shape[0] if shape else 1
        if self.channel is None:
            return 0 if shape == (1,) else None
        if isinstance(self.channel, str) and self.channel in names:
            return names.index(self.channel)
        if isinstance(self.channel, int) and self.channel < count and len(shape) < 2:
            return self.channel if shape else None
        known = names or [str(index) for index in range(count)]
        message = (
            f"{self.path.name} has no channel {self.channel!r}. {suggestion(self.channel, known)}"
        )
        raise BlockError(message.strip(), parameter="channel")

    def _extent(self, rate: float) -> tuple[int, int]:
        length, start = self.recording.length, self.recording.start
        if self.span is None:
            return 0, length
        first, stop = (math.ceil(min(max((t - start) * rate - 1e-6, 0), length)) for t in self.span)
        if first == stop:
            raise BlockError(
                f"lies outside the recording, which is {start:g}..{start + length / rate:g}.",
                parameter="span",
            )
        return first, stop

    def begin(self) -> None:
        pieces: Any = self.recording.read(*self.extent)
        self.pieces = self.context.enter(contextlib.closing(pieces))

    def work(self, y: Out[AnyShape[Number]]) -> int:
        while not len(self.rest):
            if (piece := next(self.pieces, None)) is None:
                raise BlockError(
                    f"{self.path.name} ends early. Has it changed since the run began?"
                )
            self.rest = piece if self.column is None else piece[:, self.column]
        count = min(len(y), len(self.rest))
        y[:count], self.rest = self.rest[:count], self.rest[count:]
        return count
