"""The parts of complex numbers, and levels."""

import math
from typing import Annotated, Literal

import numpy as np

from corrflow.runtime import Block, Complex, In, Inlet, Number, Out, Outlet, Param, Real, kernel
from corrflow.runtime.simd import LANES, load, log2, maximum, store


class _Part(Block, elementwise=True, accepts_nan=True):
    pass


class RealPart(_Part):
    """y = Re x."""

    def work(self, x: In[Number], y: Out[Real]) -> None:
        y[:] = x.real


class ImaginaryPart(_Part):
    """y = Im x."""

    def work(self, x: In[Number], y: Out[Real]) -> None:
        y[:] = x.imag


class Magnitude(_Part):
    """y = |x|."""

    def work(self, x: In[Number], y: Out[Real]) -> None:
        np.abs(x, out=y)


class Power(_Part):
    """The power of each sample: y = |x|²."""

    def setup(self, y: Outlet) -> None:
        y.unit = y.unit and (f"{y.unit}²" if y.unit.isalpha() else f"({y.unit})²")

    def work(self, x: In[Number], y: Out[Real]) -> None:
        np.square(x.real, out=y)
        if x.dtype.kind == "c":
            y += np.square(x.imag)


class Phase(_Part):
    """The angle of each sample, from −π to π."""

    def setup(self, y: Outlet) -> None:
        y.unit = "rad"

    def work(self, x: In[Number], y: Out[Real]) -> None:
        np.arctan2(x.imag, x.real, out=y)


class Conjugate(_Part):
    """y = Re x − j · Im x, which mirrors the spectrum."""

    def work(self, x: In[Number], y: Out[Number]) -> None:
        np.conjugate(x, out=y)


class ToComplex(_Part):
    """Join I and Q: y = real + j · imaginary."""

    def work(self, real: In[Real], imaginary: In[Real] | None, y: Out[Complex]) -> None:
        y.real[:], y.imag[:] = real, 0 if imaginary is None else imaginary


class Decibels(_Part, examples=[{}, {"quantity": "power"}]):
    """A level: y = 20 log₁₀ |x| of an amplitude, or 10 log₁₀ |x| of a power.

    >>> Decibels()([10, -100, 0])
    array([  20.,   40., -300.])
    """

    quantity: Annotated[Literal["amplitude", "power"], Param("What the input is")] = "amplitude"
    floor: Annotated[float, Param("The level of silence", unit="dB", ge=-3000, le=300)] = -300.0

    def setup(self, x: Inlet, y: Outlet) -> None:
        y.unit = f"dB re {x.signal.unit}" if x.signal.unit else "dB"

    @kernel
    def work(self, x: In[Number], y: Out[Real]) -> None:
        per_doubling = math.log10(2) * (20 if self.quantity == "amplitude" else 10)
        for n in range(0, len(y), LANES):
            store(y, n, maximum(log2(abs(load(x, n))) * per_doubling, self.floor))
