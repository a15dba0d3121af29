"""A small machine that runs a formula's program on rows of real numbers, in SIMD lanes.

One kernel serves every formula, so a new formula compiles nothing and no text becomes code.
"""

import enum
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import kernel
from corrflow.runtime.simd import (
    LANES,
    exp2,
    largest,
    load,
    log2,
    maximum,
    minimum,
    sqrt,
    store,
    where,
    zeros,
)

from ..maths.polar import arctan2, sine


class Op(enum.IntEnum):
    """An instruction is (operation, result, a, b, c); all but the first are registers."""

    ADD, SUBTRACT, MULTIPLY, WHERE, DIVIDE, MIN, MAX, LESS, AT_MOST, EQUAL = range(10)
    ABS, SQRT, EXP2, LOG2, TANH, ATAN2, SIN, COS = range(10, 18)
    # These have no lanes.
    FLOOR, MODULO, POWER = range(18, 21)


@kernel
def _tanh(value: Any) -> Any:
    """Near 0, where the exponentials would cancel, Lambert's continued fraction."""
    square = value * value
    near = value * (135135 + square * (17325 + square * (378 + square)))
    under = 135135 + square * (62370 + square * (3150 + square * 28))
    decay = exp2(abs(value) * (-2 / math.log(2)))
    far = where(value < 0, decay - 1, 1 - decay)
    return where(square < 0.25, near, far) / where(square < 0.25, under, 1 + decay)


@kernel
def _lanewise(op: int, left: Any, right: Any, circle: Any) -> Any:
    if op == Op.DIVIDE:
        return left / right
    if op == Op.MIN:
        return where(right == right, minimum(left, right), right)
    if op == Op.MAX:
        return where(right == right, maximum(left, right), right)
    if op == Op.LESS:
        return where(left < right, 1.0, zeros(left))
    if op == Op.AT_MOST:
        return where(left <= right, 1.0, zeros(left))
    if op == Op.EQUAL:
        return where(left == right, 1.0, zeros(left))
    if op == Op.ABS:
        return abs(left)
    if op == Op.SQRT:
        return sqrt(left)
    if op == Op.EXP2:
        return exp2(left)
    if op == Op.LOG2:
        return log2(left)
    if op == Op.TANH:
        return _tanh(left)
    if op == Op.ATAN2:
        return arctan2(left, right)
    return sine(left, 0.5 * (op == Op.COS), circle)


@kernel(inline=False)
def _one_by_one(op: int, a: Any, b: Any, result: Any, limit: float) -> None:
    if op == Op.FLOOR:  # alone, so that it vectorises
        for n in range(len(result)):
            result[n] = np.floor(a[n])
        return
    for n in range(len(result)):
        if op == Op.MODULO:
            result[n] = np.remainder(a[n], b[n])
        elif op == Op.POWER:
            result[n] = a[n] ** b[n]
        elif abs(a[n]) > limit:
            result[n] = math.sin(a[n]) if op == Op.SIN else math.cos(a[n])


@kernel
def _exceeds(values: NDArray[Any], limit: float) -> bool:
    found = zeros(values)
    for n in range(0, len(values), LANES):
        found = where(abs(load(values, n)) > limit, 1.0, found)
    return bool(largest(found) > 0)


@kernel(inline=False)
def execute(program: NDArray[Any], registers: NDArray[Any], count: int, circle: Any) -> None:
    """Run a program on the first `count` numbers of each register."""
    constants = circle[0], circle[1], circle[2], circle[3], circle[4]
    for step in range(len(program)):
        op, result = program[step, 0], registers[program[step, 1]]
        a, b = registers[program[step, 2]], registers[program[step, 3]]
        c = registers[program[step, 4]]
        # The commonest operations have loops of their own, as choosing costs more than they do.
        if op == Op.ADD:
            for n in range(0, count, LANES):
                store(result, n, load(a, n) + load(b, n))
        elif op == Op.SUBTRACT:
            for n in range(0, count, LANES):
                store(result, n, load(a, n) - load(b, n))
        elif op == Op.MULTIPLY:
            for n in range(0, count, LANES):
                store(result, n, load(a, n) * load(b, n))
        elif op == Op.WHERE:
            for n in range(0, count, LANES):
                store(result, n, where(load(a, n) == 0, load(c, n), load(b, n)))
        elif op < Op.FLOOR:
            for n in range(0, count, LANES):
                store(result, n, _lanewise(op, load(a, n), load(b, n), constants))
        if op >= Op.FLOOR or (op >= Op.SIN and _exceeds(a[:count], circle[1])):
            _one_by_one(op, a, b, result[:count], circle[1])
