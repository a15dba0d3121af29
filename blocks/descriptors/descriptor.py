"""What all descriptors share: one value for the whole record, or one for each window."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, Block, BlockError, Inlet, Outlet, Param, state
from corrflow.runtime.arrays import read_only

from ..maths.scales import silverman


def rows(samples: NDArray[Any]) -> NDArray[Any]:
    """Samples as a float64 matrix. A complex number is two columns."""
    samples = np.ascontiguousarray(samples, np.result_type(samples, float))
    return read_only(samples.view(float).reshape(len(samples), -1))


def log_peak(size: float, dimensions: int) -> float:
    """The log of the Gaussian density at its centre."""
    return -dimensions * math.log(math.sqrt(math.tau) * size)


class Windowed(Block, remedy="Use double precision, or a larger kernel_size."):
    window: Annotated[
        int | None,
        Param("Length of each window; empty for the whole record", unit="samples", ge=2, le=2**27),
    ] = None
    hop: Annotated[
        int | None,
        Param(
            "Distance from one window to the next; empty for a window's length",
            unit="samples",
            ge=1,
            le=2**27,
        ),
    ] = None

    latest: dict[str, Any] = state({})

    def arrange(self, output: Outlet, *inputs: Inlet | None, shape: tuple[int, ...] = ()) -> None:
        """Call this from `setup`. An item is stamped with the time of its window's middle."""
        hop = self.hop or self.window or 1
        if self.hop and hop > (self.window or 0):
            raise BlockError("needs a window, at least as long.", parameter="hop")
        output.unit, output.shape, output.axes = "", shape, ()
        for inlet in filter(None, inputs):
            if self.window:
                if inlet.length and inlet.length < self.window:
                    raise BlockError(
                        f"is longer than the signal, which has {inlet.length:,} samples.",
                        parameter="window",
                    )
                inlet.hop, inlet.lookahead, inlet.pad = hop, self.window - hop, None
                output.shift = (self.window - 1) / 2 * inlet.signal.period
            else:
                inlet.whole, output.length = True, 1

    def measure(self, *samples: Any) -> Any:
        """The descriptor of one window, whose inputs come as `rows`."""
        raise NotImplementedError

    def measure_all(self, output: NDArray[Any], *samples: Any) -> None:
        """That of each window. A block whose windows are cheap does them in one kernel."""
        window, hop = self.framing
        for n in range(len(output)):
            part = slice(n * hop, n * hop + window)
            try:
                output[n] = self.measure(*[None if x is None else x[part] for x in samples])
            except BlockError as error:
                error.sample = n
                raise

    @property
    def framing(self) -> tuple[int, int]:
        """The window and the hop; the whole record is one very long window."""
        return self.window or 2**62, self.hop or self.window or 0

    def fill(self, name: str, output: NDArray[Any], *inputs: NDArray[Any] | None) -> None:
        """Call this from `work`."""
        if not len(output):
            return
        if any(given is not None and not len(given) for given in inputs):
            raise BlockError("has no samples to describe.")
        with np.errstate(over="ignore"):  # the runtime reports what is not finite
            self.measure_all(output, *(None if x is None else rows(x) for x in inputs))
        if output.ndim == 1:
            self.latest[name] = output[-1]

    def report(self) -> dict[str, Any]:
        return self.latest


class Descriptor(Windowed):
    kernel_size: Annotated[
        float | Auto, Param("Width σ of the kernel, in the signal's unit", gt=0)
    ] = "auto"

    def size(self, *samples: NDArray[Any]) -> float:
        """The kernel size. `auto` is each window's own; a constant window keeps the last one."""
        if self.kernel_size != "auto":
            return self.kernel_size
        size = self.automatic_size(*samples) or self.latest.get("kernel_size", 0.0)
        self.latest["kernel_size"] = size
        return size or self.size_for_constant()

    def automatic_size(self, *samples: NDArray[Any]) -> float:
        return silverman(*samples)

    def size_for_constant(self) -> float:
        where = "its first window, which is constant" if self.window else "constant input"
        raise BlockError(f"cannot choose a kernel size for {where}. Give kernel_size.")


def require_alike(x: Inlet, y: Inlet | None) -> None:
    if y and x.shape != y.shape:
        raise BlockError(f"cannot compare {x.signal} with {y.signal}.")


def require_pairs(x: NDArray[Any], y: NDArray[Any]) -> None:
    if len(x) != len(y):
        raise BlockError(
            f"its inputs differ in length: {len(x):,} and {len(y):,} samples. Cut the longer one."
        )
