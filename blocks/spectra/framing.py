"""Samples gathered into vectors."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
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
)

from ..common.periodograms import frames_of


def _time_axis(name: str, x: Inlet, samples: NDArray[Any]) -> Axis:
    rate = x.signal.rate
    return Axis(name, tuple((samples / (rate or 1)).tolist()), "s" if rate else "samples")


class Frames(Block, accepts_nan=True, examples=[{}, {"length": 9, "hop": 4, "pad": False}]):
    """Cut a signal into vectors: y[k] = x[k · hop : k · hop + length].

    >>> Frames(length=3, hop=2)([1, 2, 3, 4])
    array([[1., 2., 3.],
           [3., 4., 0.]])
    """

    length: Annotated[int, Param("Length of each frame", unit="samples", ge=1, le=2**20)] = 256
    hop: Annotated[
        int | None,
        Param(
            "Distance from one frame to the next; by default a frame's length",
            unit="samples",
            ge=1,
            le=2**24,
        ),
    ] = None
    pad: Annotated[bool, Param("Fill up the last frames with zeros; else drop them")] = True

    def setup(self, x: Inlet, y: Outlet) -> None:
        x.hop, x.pad = self.hop or self.length, "zero" if self.pad else None
        if x.hop > self.length and not self.pad:
            raise BlockError("may exceed the length only with `pad`.", parameter="hop")
        x.lookahead = max(self.length - x.hop, 0)
        y.shape, y.axes = (self.length,), (_time_axis("offset", x, np.arange(self.length)),)

    def work(self, x: In[Number], y: Out[Vector[Number]]) -> None:
        y[:] = frames_of(x, self.length, self.hop or self.length)


class DelayEmbedding(Block, accepts_nan=True, examples=[{}, {"order": 2, "delay": 17}]):
    """Each sample with earlier ones: y[n] = (x[n], x[n − delay], …), with zeros before the start.

    >>> DelayEmbedding(order=2)([1, 2])
    array([[1., 0.],
           [2., 1.]])
    """

    order: Annotated[int, Param("Number of samples in each vector", ge=1, le=2**16)] = 3
    delay: Annotated[
        int, Param("Distance between the samples of a vector", unit="samples", ge=1, le=2**20)
    ] = 1

    def setup(self, x: Inlet, y: Outlet) -> None:
        lags = np.arange(self.order) * self.delay
        x.history = int(lags[-1])
        y.shape, y.axes = (self.order,), (_time_axis("lag", x, lags),)

    @kernel
    def work(self, x: In[Number], y: Out[Vector[Number]]) -> None:
        history = len(x) - len(y)
        for n in range(len(y)):
            for k in range(self.order):
                y[n, k] = x[np.uintp(history + n - k * self.delay)]
