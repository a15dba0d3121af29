"""Sample-by-sample arithmetic."""

from typing import Annotated

import numpy as np

from corrflow.runtime import Block, In, Inlet, Number, Out, Outlet, Param, kernel
from corrflow.runtime.simd import LANES, is_complex, load, maximum, store


class Gain(Block, elementwise=True, accepts_nan=True, examples=[{"gain": -2.5}, {"gain": 1j}]):
    """Multiply by a constant: y = gain · x.

    >>> Gain(gain=2)([1, 2])
    array([2., 4.])
    """

    gain: Annotated[
        float | complex, Param("Factor on each sample; linear, not in decibels", live=True)
    ] = 1.0

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        for n in range(len(x)):
            y[n] = self.gain * x[n]


class Offset(Block, elementwise=True, accepts_nan=True, examples=[{"offset": 3}]):
    """Add a constant: y = x + offset.

    >>> Offset(offset=10)([1, 2])
    array([11., 12.])
    """

    offset: Annotated[float | complex, Param("Value to add to each sample", live=True)] = 0.0

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        for n in range(len(x)):
            y[n] = x[n] + self.offset


class Add(Block, elementwise=True, accepts_nan=True):
    """Add two signals: y = a + b.

    >>> Add()([1, 2], [10, 20])
    array([11., 22.])
    """

    @kernel
    def work(self, a: In[Number], b: In[Number], y: Out[Number]) -> None:
        for n in range(len(y)):
            y[n] = a[n] + b[n]


class Subtract(Block, elementwise=True, accepts_nan=True):
    """Subtract one signal from another: y = a − b.

    >>> Subtract()([10, 20], [1, 2])
    array([ 9., 18.])
    """

    @kernel
    def work(self, a: In[Number], b: In[Number], y: Out[Number]) -> None:
        for n in range(len(y)):
            y[n] = a[n] - b[n]


class Divide(
    Block,
    elementwise=True,
    example_inputs=lambda n: {"a": np.arange(n) * 1j, "b": np.arange(n) - 0.5},
    remedy="Its divisor was 0; add an offset to 'b'.",
):
    """Divide one signal by another: y = a / b.

    >>> Divide()([10, 20], [2, 5])
    array([5., 4.])
    """

    def setup(self, a: Inlet, b: Inlet, y: Outlet) -> None:
        over, under = a.signal.unit, b.signal.unit
        y.unit = "" if over == under else f"{over or 1}/{under}" if under else over

    @kernel
    def work(self, a: In[Number], b: In[Number], y: Out[Number]) -> None:
        for n in range(0, len(y), LANES):
            over, under = load(a, n), load(b, n)
            if is_complex(b):  # scaled first, as its square may overflow
                size = maximum(abs(under.real), abs(under.imag))
                over, under = over / size, under / size
            store(y, n, over / under)


class Multiply(Block, elementwise=True, accepts_nan=True):
    """Multiply two signals: y = a · b.

    >>> Multiply()([1, 2], [10, 20])
    array([10., 40.])
    """

    def setup(self, a: Inlet, b: Inlet, y: Outlet) -> None:
        y.unit = "·".join(filter(None, (a.signal.unit, b.signal.unit)))

    @kernel
    def work(self, a: In[Number], b: In[Number], y: Out[Number]) -> None:
        for n in range(len(y)):
            y[n] = a[n] * b[n]
