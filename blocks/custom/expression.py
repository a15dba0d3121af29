import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Block,
    BlockError,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    kernel,
    state,
)
from corrflow.runtime.arrays import read_only
from corrflow.runtime.simd import LANES, from_parts, is_complex, lane_numbers, store

from ..maths.polar import circle_constants
from ..maths.scratch import scratch
from .formula import Pair, translate
from .machine import execute

_NAMES = "x", "a", "b", "c", "n", "t"
_INDEX, _TIME = 4, 5
_UNUSED = -1
_ROW = 9 * LANES
"""Numbers in a register: enough to hide the choice of operation, few enough for the cache."""


class Expression(
    Block,
    elementwise=True,
    formulas={"formula": ("n", "t")},
    remedy="Keep the formula within its functions' range, as with log(max(abs(x), 1e-12)).",
    examples=[{"formula": "x * exp(-abs(a)^2) + sin(real(b)) * (abs(c) > 1)"}],
):
    """Work out a formula on each sample: y = f(x, a, b, c, n, t).

    x, a, b and c are the inputs, n is the sample's index and t its time in seconds. In a flowgraph
    the formula may also name variables. It has + − * / // % and ^ for a power; comparisons, `and`,
    `or`, `not` and `p if q else r`; pi, e and numbers such as 2j; and these functions:

    - of real or complex values: abs, angle, conj, exp, imag, log, log2, log10, real, sqrt, where
    - of real values: atan, atan2, ceil, clip, cos, floor, from_db, int, max, min, round, sign, sin,
      tan, tanh

    A comparison gives 1 or 0. The formula is never run as Python, and has no memory: for earlier
    samples, feed an input through a delay.

    >>> Expression(formula="x^2 - a if x > 0 else n")([3, -1, 2], [1, 1, 1])
    array([8., 1., 3.])
    """

    formula: Annotated[str, Param("What to compute, such as tanh(3 * x)")] = "x"
    program: NDArray[Any] = state()
    constants: NDArray[Any] = state()
    """What each register starts with: its constant, or 0."""
    circle: NDArray[Any] = state()
    places: NDArray[Any] = state()
    """The registers of the real and the imaginary part of each of `_NAMES`, then of the result."""
    clock: NDArray[Any] = state()
    """The start time and the rate."""
    width: int = state(1)

    def setup(self, x: Inlet, a: Inlet | None, b: Inlet | None, c: Inlet | None, y: Outlet) -> None:
        kinds = {inlet.name: inlet.signal.dtype.kind for inlet in (x, a, b, c) if inlet}
        complex_ones = tuple(name for name, kind in kinds.items() if kind == "c")
        try:
            program, result = translate(self.formula, (*kinds, "n", "t"), complex_ones)
        except BlockError as error:
            raise BlockError(str(error), parameter="formula") from None
        parts = [result.real, result.imag] if isinstance(result, Pair) else [result, result]
        places = [[program.registers.get((n, part), _UNUSED) for part in (0, 1)] for n in _NAMES]
        self.places = read_only(np.array([*places, [part.index for part in parts]]))
        self.program = read_only(np.array(program.steps, np.int64).reshape(-1, 5))

        counts, timed = self.places[[_INDEX, _TIME], 0] != _UNUSED
        self.clock = read_only(np.array([x.signal.start, x.rate if timed else 1.0]))
        # Single precision cannot count a recording's samples, nor hold a carrier's phase.
        precision = np.dtype(np.float64) if counts or timed else x.real_dtype
        constants = [program.constants.get(index, 0) for index in range(len(program.registers))]
        self.constants = read_only(np.array(constants, precision))
        self.circle, self.width = read_only(circle_constants(precision)), math.prod(x.shape)
        y.dtype = np.result_type(x.real_dtype, 1j if isinstance(result, Pair) else 1.0)
        y.unit = ""

    @kernel
    def work(
        self,
        x: In[Number],
        a: In[Number] | None,
        b: In[Number] | None,
        c: In[Number] | None,
        y: Out[Number],
    ) -> None:
        self.evaluate(x, a, b, c, y, _registers(self.constants, min(_ROW, len(y))))

    @kernel
    def evaluate(self, x: Any, a: Any, b: Any, c: Any, y: Any, registers: NDArray[Any]) -> None:
        """Run the program on one row of numbers after another."""
        places = self.places
        for first in range(0, len(y), _ROW):
            count = min(_ROW, len(y) - first)
            _take(x[first : first + count], registers, places[0])
            if a is not None:
                _take(a[first : first + count], registers, places[1])
            if b is not None:
                _take(b[first : first + count], registers, places[2])
            if c is not None:
                _take(c[first : first + count], registers, places[3])
            start = self.position * self.width + first
            _count(registers, places[_INDEX, 0], start, count, self.width, 0.0, 1.0)
            _count(
                registers, places[_TIME, 0], start, count, self.width, self.clock[0], self.clock[1]
            )
            execute(self.program, registers, count, self.circle)
            _give(y[first : first + count], registers[places[-1, 0]], registers[places[-1, 1]])


@kernel(inline=False)
def _registers(constants: NDArray[Any], count: int) -> NDArray[Any]:
    """A row for each register, with room for `count` numbers, and filled with its constant."""
    length = -(-count // LANES) * LANES
    registers = scratch(len(constants) * length, constants).reshape(len(constants), length)
    for index in range(len(constants)):
        for n in range(length):
            registers[index, n] = constants[index]
    return registers


@kernel(inline=False)
def _take(values: NDArray[Any], registers: NDArray[Any], place: NDArray[Any]) -> None:
    real, imag = registers[place[0]], registers[place[1]]
    for n in range(len(values) if place[0] != _UNUSED else 0):
        real[n] = values[n].real
    for n in range(len(values) if is_complex(values) and place[1] != _UNUSED else 0):
        imag[n] = values[n].imag


@kernel(inline=False)
def _count(
    registers: NDArray[Any],
    place: int,
    first: int,
    count: int,
    width: int,
    start: float,
    rate: float,
) -> None:
    row, count = registers[place], count if place != _UNUSED else 0
    if width == 1:
        for n in range(0, count, LANES):
            store(row, n, start + (lane_numbers(row) + (first + n)) / rate)
    else:
        for n in range(count):
            row[n] = start + (first + n) // width / rate


@kernel(inline=False)
def _give(y: NDArray[Any], real: NDArray[Any], imag: NDArray[Any]) -> None:
    for n in range(len(y)):
        y[n] = from_parts(y, real[n], imag[n])
