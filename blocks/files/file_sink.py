from typing import Annotated

from corrflow.runtime import (
    Anything,
    Block,
    BlockError,
    In,
    Inlet,
    OutputPath,
    Param,
    Signal,
    state,
)

from .formats import WRITABLE, format_of
from .recording import Write


class FileSink(Block, accepts_nan=True, examples=[{"path": "out.npy"}, {"path": "out.csv"}]):
    """Write samples or events to a file: WAV, NPY or CSV."""

    path: Annotated[OutputPath, Param("The file; its ending picks the format", suffixes=WRITABLE)]

    signal: Signal = state()
    write: Write = state()

    def setup(self, x: Inlet) -> None:
        self.signal, x.free = x.signal, True
        try:
            format_of(self.path, WRITABLE).check(x.signal)
        except BlockError as error:
            raise BlockError(str(error), parameter="path") from None

    def begin(self) -> None:
        writer = format_of(self.path, WRITABLE).writer(self.context.draft(self.path), self.signal)
        self.write = self.context.enter(writer)

    def work(self, x: In[Anything]) -> None:
        self.write(x)
