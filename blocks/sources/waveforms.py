"""Signals that are known in advance."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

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
from corrflow.runtime.simd import LANES, from_parts, is_complex, load, store

from ..common.generated import DType, Generated
from ..maths.oscillator import Oscillator


class ConstantSource(Generated, accepts_nan=True):
    """The same value again and again.

    >>> ConstantSource(value=2, length=3)()
    array([2., 2., 2.])
    """

    value: Annotated[float | complex, Param("Value of every sample", live=True)] = 1.0

    @kernel
    def work(self, y: Out[Number]) -> None:
        for n in range(len(y)):
            y[n] = self.value


class SineSource(
    Generated, Oscillator, examples=[{}, {"dtype": "complex64", "rate": 8000, "frequency": 440}]
):
    """A tone: y = amplitude · sin(2π · frequency · t + phase), or exp(j···) if complex.

    >>> SineSource(frequency=1000, rate=8000, length=4)().round(2)
    array([0.  , 0.71, 1.  , 0.71])
    """

    frequency: Annotated[
        float,
        Param("Frequency of the tone; without a rate, in cycles per sample", unit="Hz", live=True),
    ] = 0.01
    amplitude: Annotated[float, Param("Peak value of the tone", live=True)] = 1.0
    phase: Annotated[float, Param("Phase at the first sample", unit="rad")] = 0.0

    def setup(self, y: Outlet) -> None:
        super().setup(y)
        self.start(y.dtype, self.phase)
        self.retune()

    def retune(self) -> None:
        if abs(self.frequency) > (self.rate or 1) / 2:
            limit = (
                f"half the rate, {self.rate / 2:g} Hz"
                if self.rate
                else "0.5; give `rate` to use hertz"
            )
            raise BlockError(f"is above {limit}.", parameter="frequency")
        self.tune(self.frequency / (self.rate or 1))

    @kernel
    def work(self, y: Out[Number]) -> None:
        phasors, done = self.phasors, 0
        while done < len(y):
            factor, first, count = self.next_stretch(done, len(y))
            for n in range(0, count, LANES):  # what spills over is overwritten in the next round
                tone = load(phasors, first + n) * (factor * self.amplitude)
                real = tone.real if is_complex(y) else tone.imag
                store(y, done + n, from_parts(y, real, tone.imag))
            done += count


class ArraySource(Block, elementwise=True, examples=[{"values": [[1, 2], [3, 4], [5, 6]]}]):
    """Play given values once, time first.

    >>> ArraySource(values=[1, 2, 3])()
    array([1., 2., 3.])
    """

    values: Annotated[Array, Param("The samples to give out")]
    rate: Annotated[float | None, Param("Sample rate", unit="Hz", gt=0)] = None
    dtype: Annotated[DType, Param("Number type of the samples; complex values stay complex")] = (
        "float64"
    )

    numbers: NDArray[Any] = state()
    width: int = state()

    def setup(self, y: Outlet) -> None:
        self.numbers, self.width = self.values.reshape(-1), self.values[0].size
        y.length, y.shape, y.rate = len(self.values), self.values.shape[1:], self.rate
        y.dtype = np.result_type(self.dtype, 1j if np.iscomplexobj(self.values) else 1)

    @kernel
    def work(self, y: Out[AnyShape[Number]]) -> None:
        unplayed = self.numbers[self.position * self.width :]
        for n in range(len(y)):
            y[n] = unplayed[n]
