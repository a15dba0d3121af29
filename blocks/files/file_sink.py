from typing import Annotated, Literal

from corrflow.runtime import Anything, Block, BlockError, In, Inlet, OutputPath, Param, state

from .formats import WRITABLE, writer_of
from .recording import SIGMF_PAIR, Target, Write


class FileSink(
    Block,
    accepts_nan=True,
    examples=[{"path": "out.npy"}, {"path": "out.csv"}, {"path": "out.mat"}],
):
    """Write samples or events to a file: WAV, FLAC, NPY, CSV, MAT or SigMF (.sigmf-meta).

    WAV holds float32 unless told otherwise, so that nothing clips. Integer samples span −1 to 1,
    and a value beyond that stops the run, unless `clip` is set or the signal is live.
    """

    path: Annotated[
        OutputPath,
        Param("File to write; its ending picks the format", suffixes=WRITABLE, together=SIGMF_PAIR),
    ]
    sample_type: Annotated[
        Literal["auto", "int16", "int24", "float32", "float64"],
        Param("Number type in which WAV, FLAC and SigMF files store the samples"),
    ] = "auto"
    clip: Annotated[bool, Param("Limit values that do not fit the sample type, and count them")] = (
        False
    )

    target: Target = state()
    write: Write = state()
    clipped: int = state(0)

    def setup(self, x: Inlet) -> None:
        x.free = True
        self.target = Target(self.path, x.signal, self.sample_type, self.context)
        if self.sample_type != "auto" and self.path.suffix.lower() in (".npy", ".csv", ".mat"):
            raise BlockError(
                f"{self.path.name} keeps the signal's own type.", parameter="sample_type"
            )
        try:
            writer_of(self.path).check(self.target)
        except BlockError as error:
            raise BlockError(str(error), parameter=error.parameter or "path") from None

    def begin(self) -> None:
        self.write = self.context.enter(writer_of(self.path).writer(self.target))

    def work(self, x: In[Anything]) -> None:
        self.clipped += self.write(x) or 0
        # A live recording is the only copy, so it is better clipped than lost.
        if self.clipped and not (self.clip or self.target.signal.endless):
            raise BlockError(
                f"a value of {abs(x).max():.4g} does not fit the samples of {self.path.name}. "
                "Lower the gain, write floating-point samples, or set `clip`."
            )

    def finish(self) -> None:
        if self.clipped:
            self.context.warn(f"{self.clipped:,} values were clipped in {self.path.name}.")
