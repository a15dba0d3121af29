"""The parts of complex numbers, and levels."""

import math
from typing import Annotated, Literal

from corrflow.runtime import Block, Complex, In, Inlet, Number, Out, Outlet, Param, Real, kernel
from corrflow.runtime.simd import LANES, abs2, conj, from_parts, load, log2, maximum, store, zeros

from ..maths.polar import arctan2, magnitude


class _Part(Block, elementwise=True, accepts_nan=True):
    pass


class RealPart(_Part):
    """y = Re x.

    >>> RealPart()([3 + 4j])
    array([3.])
    """

    @kernel
    def work(self, x: In[Number], y: Out[Real]) -> None:
        for n in range(0, len(y), LANES):
            store(y, n, load(x, n).real)


class ImaginaryPart(_Part):
    """y = Im x.

    >>> ImaginaryPart()([3 + 4j])
    array([4.])
    """

    @kernel
    def work(self, x: In[Number], y: Out[Real]) -> None:
        for n in range(0, len(y), LANES):
            store(y, n, load(x, n).imag)


class Magnitude(_Part):
    """y = |x|.

    >>> Magnitude()([3 + 4j, -2])
    array([5., 2.])
    """

    @kernel
    def work(self, x: In[Number], y: Out[Real]) -> None:
        for n in range(0, len(y), LANES):
            store(y, n, magnitude(load(x, n)))


class Power(_Part):
    """The power of each sample: y = |x|².

    >>> Power()([3 + 4j, -2])
    array([25.,  4.])
    """

    def setup(self, y: Outlet) -> None:
        y.unit = y.unit and (f"{y.unit}²" if y.unit.isalpha() else f"({y.unit})²")

    @kernel
    def work(self, x: In[Number], y: Out[Real]) -> None:
        for n in range(0, len(y), LANES):
            store(y, n, abs2(load(x, n)))


class Phase(_Part):
    """The angle of each sample, from −π to π.

    >>> np.degrees(Phase()([1 + 1j, -1j])).round()
    array([ 45., -90.])
    """

    def setup(self, y: Outlet) -> None:
        y.unit = "rad"

    @kernel
    def work(self, x: In[Number], y: Out[Real]) -> None:
        for n in range(0, len(y), LANES):
            value = load(x, n)
            store(y, n, arctan2(value.imag, value.real))


class Conjugate(_Part):
    """y = Re x − j · Im x, which mirrors the spectrum.

    >>> Conjugate()([3 + 4j])
    array([3.-4.j])
    """

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        for n in range(0, len(y), LANES):
            store(y, n, conj(load(x, n)))


class ToComplex(_Part):
    """Join I and Q: y = real + j · imaginary.

    >>> ToComplex()([3], [4])
    array([3.+4.j])
    """

    @kernel
    def work(self, real: In[Real], imaginary: In[Real] | None, y: Out[Complex]) -> None:
        for n in range(0, len(y), LANES):
            imag = zeros(real) if imaginary is None else load(imaginary, n)
            store(y, n, from_parts(y, load(real, n), imag))


class Decibels(_Part, examples=[{}, {"quantity": "power"}]):
    """A level: y = 20 log₁₀ |x| of an amplitude, or 10 log₁₀ |x| of a power.

    >>> Decibels()([10, -100, 0])
    array([  20.,   40., -300.])
    """

    quantity: Annotated[
        Literal["amplitude", "power"], Param("Whether the input is an amplitude or a power")
    ] = "amplitude"
    floor: Annotated[
        float, Param("Lowest output level, which silence gives", unit="dB", ge=-3000, le=300)
    ] = -300.0

    def setup(self, x: Inlet, y: Outlet) -> None:
        y.unit = f"dB re {x.signal.unit}" if x.signal.unit else "dB"

    @kernel
    def work(self, x: In[Number], y: Out[Real]) -> None:
        per_doubling = math.log10(2) * (20 if self.quantity == "amplitude" else 10)
        for n in range(0, len(y), LANES):
            store(y, n, maximum(log2(magnitude(load(x, n))) * per_doubling, self.floor))
