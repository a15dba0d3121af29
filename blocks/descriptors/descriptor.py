"""What all descriptors share: one value for the whole record, or one for each window."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, Block, BlockError, Inlet, Outlet, Param, state

from ..maths.robust import centre_and_scale


def rows(samples: NDArray[Any]) -> NDArray[Any]:
    """Samples as a float64 matrix. A complex number is two columns."""
    samples = np.ascontiguousarray(samples, np.result_type(samples, float))
    return samples.view(float).reshape(len(samples), -1)


def spread(samples: NDArray[Any]) -> float:
    """The root mean square of the columns' robust scales, from up to 65,536 samples."""
    chosen = samples
    if len(samples) > 2**16:  # at random, as a stride could fall in step with a tone
        chosen = samples[np.random.default_rng(0).integers(len(samples), size=2**16)]
    scale = math.hypot(*(centre_and_scale(column)[1] for column in chosen.T))
    return (scale or math.hypot(*(centre_and_scale(c)[1] for c in samples.T))) / math.sqrt(
        samples.shape[1]
    )


def silverman(samples: NDArray[Any]) -> float:
    """The Parzen window that best estimates a Gaussian density, with a robust scale."""
    count, dimensions = samples.shape
    return spread(samples) * math.pow(4 / (dimensions + 2) / count, 1 / (dimensions + 4))


def log_peak(size: float, dimensions: int) -> float:
    """The log of the Gaussian density at its centre."""
    return -dimensions * math.log(math.sqrt(math.tau) * size)


class Windowed(Block, remedy="Use double precision, or a larger kernel_size."):
    window: Annotated[
        int | None, Param("Empty for the whole record", unit="samples", ge=2, le=2**27)
    ] = None
    hop: Annotated[
        int | None,
        Param("From one window to the next; empty for a window's length", unit="samples", ge=1),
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

    def fill(self, name: str, output: NDArray[Any], *inputs: NDArray[Any] | None) -> None:
        """Call this from `work`."""
        for n in range(len(output)):
            first = n * (self.hop or self.window or 0)
            part = slice(first, self.window and first + self.window)
            if any(given is not None and not len(given) for given in inputs):
                raise BlockError("has no samples to describe.")
            try:
                with np.errstate(over="ignore"):  # the runtime reports what is not finite
                    output[n] = self.measure(
                        *(None if x is None else rows(x[part]) for x in inputs)
                    )
            except BlockError as error:
                error.sample = n
                raise
        if output.ndim == 1 and len(output):
            self.latest[name] = output[-1]

    def report(self) -> dict[str, Any]:
        return self.latest


class Descriptor(Windowed):
    kernel_size: Annotated[float | Auto, Param("σ, in the signal's unit", gt=0)] = "auto"

    def size(self, *samples: NDArray[Any]) -> float:
        """The kernel size. `auto` keeps that of the first window, so that windows compare."""
        if self.kernel_size != "auto":
            return self.kernel_size
        if not self.latest.get("kernel_size"):
            self.latest["kernel_size"] = self.automatic_size(*samples)
        return float(self.latest["kernel_size"] or self.size_for_constant())

    def automatic_size(self, *samples: NDArray[Any]) -> float:
        return silverman(samples[0] if len(samples) == 1 else np.concatenate(samples))

    def size_for_constant(self) -> float:
        raise BlockError("cannot choose a kernel size for constant input. Give kernel_size.")


def require_alike(x: Inlet, y: Inlet | None) -> None:
    if y and x.shape != y.shape:
        raise BlockError(f"cannot compare {x.signal} with {y.signal}.")


def require_pairs(x: NDArray[Any], y: NDArray[Any]) -> None:
    if len(x) != len(y):
        raise BlockError(
            f"its inputs differ in length: {len(x):,} and {len(y):,} samples. Cut the longer one."
        )


def standardised(samples: NDArray[Any]) -> NDArray[Any]:
    """Each column less its median, over its robust scale. A constant one becomes 0."""
    centres, scales = np.transpose([centre_and_scale(column) for column in samples.T])
    return np.asarray((samples - centres) / np.where(scales > 0, scales, 1))
