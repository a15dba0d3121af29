"""Signals that are known in advance."""

import math
from typing import Annotated

import numpy as np

from corrflow.runtime import (
    AnyShape,
    Array,
    Block,
    BlockError,
    Number,
    Out,
    Outlet,
    Param,
    kernel,
    state,
)

from .generated import DType, Generated


class ConstantSource(Generated, accepts_nan=True):
    """The same value again and again."""

    value: Annotated[float | complex, Param("Every sample", live=True)] = 1.0

    @kernel
    def work(self, y: Out[Number]) -> None:
        for n in range(len(y)):
            y[n] = self.value


class SineSource(Generated, examples=[{}, {"dtype": "complex64", "rate": 8000, "frequency": 440}]):
    """A tone: y = amplitude · sin(2π · frequency · t + phase), or exp(j···) if complex."""

    frequency: Annotated[
        float, Param("Without a rate, in cycles per sample", unit="Hz", live=True)
    ] = 0.01
    amplitude: Annotated[float, Param("Peak value", live=True)] = 1.0
    phase: Annotated[float, Param("At the first sample", unit="rad")] = 0.0

    turns: float = state(0.0)
    """The phase at `since`, when the frequency last changed."""
    since: int = state(0)
    step: float = state(0.0)

    def setup(self, y: Outlet) -> None:
        super().setup(y)
        self.turns = self.phase / math.tau
        self.retune()

    def retune(self) -> None:
        if abs(self.frequency) > (self.rate or 1) / 2:
            limit = (
                f"half the rate, {self.rate / 2:g} Hz"
                if self.rate
                else "0.5; give `rate` to use hertz"
            )
            raise BlockError(f"is above {limit}.", parameter="frequency")
        self.turns += (self.position - self.since) * self.step % 1
        self.since, self.step = self.position, self.frequency / (self.rate or 1)

    def work(self, y: Out[Number]) -> None:
        turns = self.turns + (np.arange(len(y)) + (self.position - self.since)) * self.step
        angle = math.tau * (turns - np.rint(turns))
        y[:] = self.amplitude * (np.exp(1j * angle) if np.iscomplexobj(y) else np.sin(angle))


class ArraySource(Block, examples=[{"values": [[1, 2], [3, 4], [5, 6]]}]):
    """Play given values once, time first."""

    values: Annotated[Array, Param("The samples")]
    rate: Annotated[float | None, Param("Sample rate", unit="Hz", gt=0)] = None
    dtype: Annotated[DType, Param("Number type; complex values stay complex")] = "float64"

    def setup(self, y: Outlet) -> None:
        y.length, y.shape, y.rate = len(self.values), self.values.shape[1:], self.rate
        y.dtype = np.result_type(self.dtype, 1j if np.iscomplexobj(self.values) else 1)

    def work(self, y: Out[AnyShape[Number]]) -> None:
        y[:] = self.values[self.position : self.position + len(y)]
