import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    AnyShape,
    Axis,
    BlockError,
    InputPath,
    Number,
    Out,
    Outlet,
    Param,
    Span,
    state,
)

from .formats import describe, files_of, reading
from .options import Options
from .recording import Recording, Stamp, stamps_of


class FileSource(
    Options, accepts_nan=True, examples=[{"path": "example.npy"}, {"path": "example.csv"}]
):
    """Read a recording, with its rate, unit and channel names.

    It reads WAV, FLAC, OGG and MP3; CSV and text; NPY, NPZ, MAT and HDF5; SigMF and raw IQ; EDF,
    BDF and WFDB; and an image or a folder of them. Where a file is ambiguous, the error names the
    setting that decides. `corrflow info FILE` shows what is understood.

    >>> np.save("two.npy", [[1, 10], [2, 20], [3, 30]])
    >>> FileSource(path="two.npy", channel=1)()
    array([10., 20., 30.])
    """

    path: Annotated[InputPath, Param("File that holds the recording")]
    span: Annotated[
        Span | None, Param("Part of the recording to read; in samples if it has no rate", unit="s")
    ] = None

    recording: Recording = state()
    stamps: dict[Path, Stamp] = state()
    extent: tuple[int, int] = state()
    pieces: Iterator[NDArray[Any]] = state()
    rest: NDArray[Any] = state(np.empty(0))

    def setup(self, y: Outlet) -> None:
        files = files_of(self.path)
        self.context.reads(*files)
        with reading(self.path):
            self.stamps = stamps_of(files)
        recording = self.recording = describe(self.path, self)
        for warning in recording.warnings:
            self.context.warn(warning)
        y.shape, y.rate, y.calendar = recording.shape, recording.rate, recording.calendar
        y.unit = recording.units[0] if len(set(recording.units)) == 1 else ""
        if len(y.shape) == 1 and recording.channels:
            y.axes = (Axis("channel", tuple(recording.channels)),)
        single = recording.dtype.char in "efF"
        y.dtype = np.result_type("f4" if single else "f8", 1j if recording.dtype.kind == "c" else 1)
        self.extent = first, stop = self._extent(y.rate or 1)
        y.length, y.shift = stop - first, recording.start + first / (y.rate or 1)

    def _extent(self, rate: float) -> tuple[int, int]:
        length, start = self.recording.length, self.recording.start
        if self.span is None:
            return 0, length
        first, stop = (math.ceil(min(max((t - start) * rate - 1e-6, 0), length)) for t in self.span)
        if first == stop:
            raise BlockError(
                f"lies outside the recording, which is {start:.12g}..{start + length / rate:.12g}.",
                parameter="span",
            )
        return first, stop

    def begin(self) -> None:
        pieces: Any = self.recording.read(*self.extent)
        self.pieces = self.context.enter(contextlib.closing(pieces))

    def work(self, y: Out[AnyShape[Number]]) -> int:
        while not len(self.rest):
            self.rest = self._next_piece()
        count = min(len(y), len(self.rest))
        y[:count], self.rest = self.rest[:count], self.rest[count:]
        return count

    def _next_piece(self) -> NDArray[Any]:
        try:
            with reading(self.path):
                piece = next(self.pieces, None)
            if piece is None:
                raise BlockError(f"{self.path.name} holds fewer samples than it declares.")
        except BlockError:
            if gone := [file for file in self.stamps if not file.exists()]:
                raise BlockError(f"{gone[0].name} disappeared while it was being read.") from None
            self._check_unchanged()
            raise
        return piece

    def finish(self) -> None:
        if not self.recording.memory:
            self._check_unchanged()

    def _check_unchanged(self) -> None:
        """The samples could else come from two versions of the file."""
        for file, now in stamps_of(self.stamps).items():
            before = self.stamps[file]
            if now.inode == before.inode and now.size > before.size:
                self.context.warn(
                    f"{file.name} grew while it was being read; the rest is left out."
                )
            elif now != before:
                raise BlockError(f"{file.name} changed while it was being read. Run again.")
