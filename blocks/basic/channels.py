"""Taking channels apart, and putting them together."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    AnyShape,
    Array,
    Axis,
    Block,
    BlockError,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    Vector,
    kernel,
    state,
)
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import LANES, load, store, zeros

from ..common.channels import channel_index
from ..maths.scratch import scratch

_ROWS = 3 * LANES  # no power of two, so that channels do not compete for the same cache lines


class SelectChannels(Block, accepts_nan=True, examples=[{}, {"channels": [2, 0]}]):
    """Keep some channels, in the order given. One channel gives plain samples.

    >>> SelectChannels(channels=[1])([[1, 2], [3, 4]])
    array([2., 4.])
    """

    channels: Annotated[
        tuple[int | str, ...], Param("Channels to keep, by name or by index from 0")
    ] = (0,)

    indices: NDArray[np.int64] = state()

    def setup(self, x: Inlet, y: Outlet) -> None:
        if not self.channels:
            raise BlockError("must name a channel.", parameter="channels")
        indices = [channel_index(x, channel, "channels") for channel in self.channels]
        self.indices = read_only(np.array(indices))
        axis = x.signal.axes[0] if x.signal.axes else Axis("channel")
        values: Any = tuple(axis.values[index] for index in self.indices if len(axis.values))
        several = len(self.indices) > 1
        y.shape, y.axes = (len(self.indices),) * several, (axis._replace(values=values),) * several

    @kernel
    def work(self, x: In[Vector[Number]], y: Out[AnyShape[Number]]) -> None:
        _copy_channels(x, self.indices, y.reshape((len(y), len(self.indices))), 0)


@kernel
def _cached_rows(x: NDArray[Any], y: NDArray[Any]) -> int:
    """So many stay in the nearest cache from one channel to the next."""
    return _ROWS if _ROWS * (x.strides[0] + y.strides[0]) < 2**14 else LANES


@kernel
def _copy_channels(x: NDArray[Any], channels: NDArray[Any], y: NDArray[Any], first: int) -> None:
    """Put some channels of `x` side by side in `y`, from a first one on."""
    step = _cached_rows(x, y)
    for start in range(0, len(x), step):
        rows, targets = x[start : start + step], y[start : start + step]
        for index in range(len(channels)):
            source, target = np.uint64(channels[index]), np.uint64(first + index)
            for n in range(len(rows)):
                targets[n, target] = rows[n, source]


def _four_channels(length: int) -> dict[str, Any]:
    return {"x": np.arange(4.0 * length).reshape(length, 4)}


class SplitChannels(Block, accepts_nan=True, example_inputs=_four_channels):
    """The first channels, each on a wire of its own. For others, select them.

    >>> left, right = SplitChannels()([[1, 10], [2, 20], [3, 30]])
    >>> right
    array([10., 20., 30.])
    """

    def setup(self, x: Inlet, third: Outlet | None, fourth: Outlet | None) -> None:
        if x.shape[0] < (needed := 4 if fourth else 3 if third else 2):
            raise BlockError(f"needs {needed} channels, but gets {x.signal}.", parameter="x")

    @kernel
    def work(
        self,
        x: In[Vector[Number]],
        first: Out[Number],
        second: Out[Number],
        third: Out[Number] | None,
        fourth: Out[Number] | None,
    ) -> None:
        for n in range(len(x)):
            first[n], second[n] = x[n, 0], x[n, 1]
            if third is not None:
                third[n] = x[n, 2]
            if fourth is not None:
                fourth[n] = x[n, 3]


class MergeChannels(Block, accepts_nan=True):
    """Put the channels of several signals side by side.

    >>> MergeChannels()([1, 2], [[3, 5], [4, 6]])
    array([[1., 3., 5.],
           [2., 4., 6.]])
    """

    names: Annotated[
        tuple[str, ...], Param("Names of all the output's channels; by default the inputs' own")
    ] = ()

    def setup(self, a: Inlet, b: Inlet, c: Inlet | None, d: Inlet | None, y: Outlet) -> None:
        inlets = list(filter(None, (a, b, c, d)))
        own = [
            name if inlet.signal.axes else inlet.name + name * bool(inlet.signal.shape)
            for inlet in inlets
            for name in inlet.signal.channel_names
        ]
        if self.names and len(self.names) != len(own):
            raise BlockError(f"must have {len(own)}, one for each channel.", parameter="names")
        distinct = tuple(own) if len(set(own)) == len(own) else ()
        y.shape, y.axes = (len(own),), (Axis("channel", self.names or distinct),)
        y.unit = y.unit * all(inlet.signal.unit == y.unit for inlet in inlets)

    def work(
        self,
        a: In[Vector[Number]],
        b: In[Vector[Number]],
        c: In[Vector[Number]] | None,
        d: In[Vector[Number]] | None,
        y: Out[Vector[Number]],
    ) -> None:
        first = 0
        for x in a, b, c, d:
            if x is not None:
                _copy_channels(x, np.arange(x.shape[1]), y, first)
                first += x.shape[1]


class MixChannels(Block, examples=[{}, {"weights": [[1, 2, 3], [0, -1, 0.5]]}]):
    """Weighted sums of the channels: y = weights · x. By default, their mean.

    >>> MixChannels(weights=[1, -1])([[5, 2], [7, 3]])
    array([3., 4.])
    """

    weights: Annotated[
        Array | None,
        Param("A weight for each input channel, or a row of them for each output channel"),
    ] = None

    rows: NDArray[Any] = state()

    def setup(self, x: Inlet, y: Outlet) -> None:
        (count,) = x.shape
        weights = np.full(count, 1 / count, x.real_dtype) if self.weights is None else self.weights
        if weights.ndim > 2 or weights.shape[-1] != count:
            raise BlockError(
                f"must have {count} in a row, one for each channel.", parameter="weights"
            )
        self.rows = read_only(np.atleast_2d(weights))
        y.shape, y.axes = weights.shape[:-1], ()

    @kernel
    def work(self, x: In[Vector[Number]], y: Out[AnyShape[Number]]) -> None:
        # A stretch of the input with time innermost, and after it one of an output.
        columns = scratch((x.shape[1] + 1) * _ROWS, x)
        _mix(x, self.rows, columns, y.reshape((len(y), len(self.rows))))


@kernel
def _mix(x: NDArray[Any], rows: NDArray[Any], columns: NDArray[Any], y: NDArray[Any]) -> None:
    """A matrix product whose rounding, unlike that of BLAS, does not depend on the length."""
    channels, step = x.shape[1], _cached_rows(x, y)
    for first in range(0, len(x), step):
        part, out, mixed = x[first : first + step], y[first:], columns[channels * step :]
        for channel in range(channels):
            column = columns[channel * step :]
            for n in range(len(part)):
                column[n] = part[n, channel]
        for row in range(len(rows)):
            for n in range(0, len(part), LANES):
                sums = zeros(columns)
                for channel in range(channels):
                    sums += load(columns, channel * step + n) * rows[row, channel]
                store(mixed, n, sums)
            for n in range(len(part)):
                out[n, row] = mixed[n]
