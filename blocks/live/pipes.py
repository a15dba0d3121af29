"""Raw samples on standard input and output."""

import os
import select
import sys
from typing import ClassVar

from corrflow.runtime import AnyShape, BlockError, In, Number
from corrflow.runtime.errors import is_closed_pipe

from .streams import RawSink, RawSource


class StdinSource(RawSource):
    """Read raw samples from standard input, until it ends.

    For example: `rtl_sdr - | corrflow run graph.yaml`, with `sample_type: complex_uint8`.

    >>> samples = StdinSource(sample_type="complex_uint8", rate=2e6)()  # doctest: +SKIP
    """

    def begin(self) -> None:
        if sys.stdin is None or sys.stdin.isatty():
            raise BlockError("has nothing to read. Pipe samples into the command.")

    def receive(self, enough: int, wait: float) -> bytes | None:
        # Windows cannot wait on a pipe for a limited time.
        if sys.platform != "win32" and not select.select([sys.stdin], [], [], wait)[0]:
            return b""
        return os.read(sys.stdin.fileno(), enough) or None


class StdoutSink(RawSink):
    """Write raw samples to standard output. The run stops when their reader goes away.

    `corrflow run` then prints its summary on standard error.

    >>> StdoutSink(sample_type="float32")([1, 2, 3])  # doctest: +SKIP
    """

    writes_stdout: ClassVar[bool] = True

    def begin(self) -> None:
        if sys.stdout is None or sys.stdout.isatty():
            raise BlockError("would fill the terminal with bytes. Pipe the command's output on.")
        sys.stdout.flush()

    def work(self, x: In[AnyShape[Number]]) -> None:
        data = self.packed(x)
        try:
            while data:
                data = data[os.write(sys.stdout.fileno(), data) :]
        except OSError as error:
            if not is_closed_pipe(error):
                raise
            self.context.services.stopping = True
