from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from corrflow.runtime import (
    Anything,
    Block,
    BlockError,
    Event,
    In,
    Inlet,
    InputPath,
    OutputPath,
    Param,
    state,
)

from .endings import SIGMF_PAIR
from .formats import (
    WRITABLE,
    endings_like,
    files_of,
    files_written,
    holds_annotations,
    is_stand_in,
    original_of,
    writer_of,
)
from .recording import Target, Write

_ANY_ENDING = ".*"
_UNTYPED = (".npy", ".csv", ".mat")


class FileSink(
    Block,
    accepts_nan=True,
    examples=[{"path": "out.npy"}, {"path": "out.csv"}, {"path": "out.mat"}],
    example_inputs=lambda length: {"x": np.sin(np.arange(length))},
):
    """Write samples or events to a file: sound, CSV, NPY, MAT, SigMF, EDF or WFDB (.hea, .atr).

    WAV holds float32 unless told otherwise, so that nothing clips. Integer samples span −1 to 1,
    and a value beyond that stops the run, unless `clip` is set or the signal is live.

    With `like`, a sound file gets the sample type and the tags of that recording, so samples that
    were not changed come out bit for bit. A `path` such as `restored.*` takes its ending too.
    EDF, WFDB and SigMF files keep `events` as annotations beside the samples.

    >>> _ = FileSink(path="ramp.csv")([0, 0.5], rate=10)
    >>> print(open("ramp.csv").read(), end="")
    time,y
    0,0
    0.1,0.5
    """

    path: Annotated[
        OutputPath,
        Param(
            "File to write; its ending picks the format, and .* leaves that to `like`",
            suffixes=(*WRITABLE, _ANY_ENDING),
            together=SIGMF_PAIR,
        ),
    ]
    sample_type: Annotated[
        Literal["auto", "int8", "int16", "int24", "int32", "float32", "float64"],
        Param("Number type in which sound, SigMF and WFDB files store the samples"),
    ] = "auto"
    clip: Annotated[bool, Param("Limit values that do not fit the sample type, and count them")] = (
        False
    )
    like: Annotated[
        InputPath | None, Param("A recording whose kind of file, sample type and tags to keep")
    ] = None

    target: Target = state()
    write: Write = state()
    clipped: int = state(0)

    def setup(self, x: Inlet, events: Inlet | None) -> None:
        x.free = True
        if self.path.suffix != _ANY_ENDING:
            self.target = self._checked_target(self.path, x)
        else:
            self.target = self._target_like(x)
        if self.like:
            self.context.reads(*files_of(self.like))
        if events and (x.signal.is_events or not holds_annotations(self.target.path)):
            raise BlockError(
                "only samples in an EDF, BDF, WFDB or SigMF file can have `events` beside them.",
                parameter="path",
            )
        self.context.writes("path", *files_written(self.target, events is not None))

    def _target_like(self, x: Inlet) -> Target:
        """The first kind of file like the original that can hold the signal."""
        for ending in endings_like(self.like, x.signal):
            try:
                target = self._checked_target(self.path.with_suffix(ending), x)
                break
            except BlockError as error:
                refusal = error
        else:
            raise refusal
        if self.like and not x.signal.is_events and is_stand_in(ending, self.like):
            self.context.warn(
                f"{target.path.name} stands in for a file like {self.like.name}, which "
                "cannot be written without loss."
            )
        return target

    def _checked_target(self, path: Path, x: Inlet) -> Target:
        if self.sample_type != "auto" and path.suffix.lower() in _UNTYPED:
            raise BlockError(f"{path.name} keeps the signal's own type.", parameter="sample_type")
        original = original_of(self.like) if self.like else None
        target = Target(path, x.signal, self.sample_type, self.context, self.like, original)
        try:
            writer_of(path).check(target)
        except BlockError as error:
            raise BlockError(str(error), parameter=error.parameter or "path") from None
        return target

    def begin(self) -> None:
        path = self.target.path
        self.write = self.context.enter(writer_of(path).writer(self.target))

    def work(self, x: In[Anything], events: In[Event] | None) -> None:
        if events is not None and (len(events) or not self.target.events):
            self.target.events.append(events.copy())
        self.clipped += self.write(x) or 0
        # A live recording is the only copy, so it is better clipped than lost.
        if self.clipped and not (self.clip or self.target.signal.endless):
            raise BlockError(
                f"a value of {abs(x).max():.4g} does not fit the samples of "
                f"{self.target.path.name}. Lower the gain, write floating-point samples, or set "
                "`clip`."
            )

    def finish(self) -> None:
        if self.clipped:
            self.context.warn(f"{self.clipped:,} values were clipped in {self.target.path.name}.")
