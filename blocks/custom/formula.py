"""From a formula's checked tree to a program for the machine, which knows only real numbers."""

import ast
import functools
import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from corrflow.runtime import BlockError
from corrflow.runtime.errors import suggestion
from corrflow.runtime.graph import expressions

from .machine import Op

MAX_STEPS = 2000


class Program:
    """Instructions, and the registers that they use. Nothing is computed twice."""

    def __init__(self) -> None:
        self.registers: dict[Any, int] = {}
        """By what each holds: an input's (name, part), a constant's text or an instruction."""
        self.constants: dict[int, float] = {}
        self.steps: list[tuple[int, ...]] = []

    def register(self, key: Any) -> "Value":
        return Value(self, self.registers.setdefault(key, len(self.registers)))

    def value(self, given: "Value | float") -> "Value":
        if isinstance(given, Value):
            return given
        constant = self.register(repr(float(given)))
        self.constants[constant.index] = float(given)
        return constant

    def do(self, op: Op, *operands: "Value | float") -> "Value":
        indices = [self.value(operand).index for operand in operands]
        is_new = (op, *indices) not in self.registers
        result = self.register((op, *indices))
        if is_new:
            self.steps.append((op, result.index, *(indices * 3)[:3]))
        if len(self.steps) > MAX_STEPS:
            raise BlockError(f"takes over {MAX_STEPS:,} operations. Split it between blocks.")
        return result


@dataclass(frozen=True)
class Value:
    """A real signal in a register. Arithmetic on it adds to the program."""

    program: Program
    index: int

    def apply(self, op: Op, *others: "Value | float") -> "Value":
        return self.program.do(op, self, *others)

    def __add__(self, other: "Value | float") -> "Value":
        return self.apply(Op.ADD, other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self.apply(Op.SUBTRACT, other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self.apply(Op.MULTIPLY, other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self.apply(Op.DIVIDE, other)

    def __neg__(self) -> "Value":
        return self * -1

    def __abs__(self) -> "Value":
        return self.apply(Op.ABS)


@dataclass(frozen=True)
class Pair:
    """A complex signal."""

    real: Value
    imag: Value


Number = Value | Pair


def _pair(z: Number) -> Pair:
    return z if isinstance(z, Pair) else Pair(z, z.program.value(0))


def _real(z: Number) -> Value:
    if isinstance(z, Pair):
        raise BlockError("needs a real value where it has a complex one. Take abs, real or angle.")
    return z


def _on_reals(op: Op) -> Callable[..., Value]:
    return lambda first, *others: _real(first).apply(op, *map(_real, others))


def _on_parts(function: Callable[..., Value], *numbers: Number) -> Number:
    if not any(isinstance(z, Pair) for z in numbers):
        return function(*numbers)
    pairs = [*map(_pair, numbers)]
    return Pair(function(*(z.real for z in pairs)), function(*(z.imag for z in pairs)))


def _multiply(a: Number, b: Number) -> Number:
    if isinstance(a, Pair) and isinstance(b, Pair):
        return Pair(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
    if isinstance(a, Pair):
        a, b = b, a
    return _on_parts(lambda part: _real(a) * part, b)


def _divide(a: Number, b: Number) -> Number:
    if isinstance(b, Pair):  # by the size twice, as its square may overflow
        return _divide(_multiply(a, _divide(_conj(b), _abs(b))), _abs(b))
    return _on_parts(lambda part: part / b, a)


def _abs(z: Number) -> Value:
    if isinstance(z, Value):
        return abs(z)
    large, small = (abs(z.real).apply(op, abs(z.imag)) for op in (Op.MAX, Op.MIN))
    ratio = large.apply(Op.WHERE, small / large, 0)
    return large * (ratio * ratio + 1).apply(Op.SQRT)


def _conj(z: Number) -> Number:
    return Pair(z.real, -z.imag) if isinstance(z, Pair) else z


def _angle(z: Number) -> Value:
    return _pair(z).imag.apply(Op.ATAN2, _pair(z).real)


def _polar(size: Value, angle: Value) -> Pair:
    return Pair(size * angle.apply(Op.COS), size * angle.apply(Op.SIN))


def _exp(z: Number) -> Number:
    size = (_pair(z).real * math.log2(math.e)).apply(Op.EXP2)
    return _polar(size, z.imag) if isinstance(z, Pair) else size


def _log(z: Number, base: float = math.e) -> Number:
    if isinstance(z, Pair):
        return Pair(_real(_log(_abs(z), base)), _angle(z) / math.log(base))
    return z.apply(Op.LOG2) * math.log(2, base)


def _sqrt(z: Number) -> Number:
    return (
        _polar(_abs(z).apply(Op.SQRT), _angle(z) / 2) if isinstance(z, Pair) else z.apply(Op.SQRT)
    )


def _power(base: Number, exponent: Number) -> Number:
    program = _pair(base).real.program
    known = program.constants.get(exponent.index) if isinstance(exponent, Value) else None
    if known is not None and known.is_integer() and 0 < abs(known) <= 64:
        result = base
        for bit in f"{int(abs(known)):b}"[1:]:
            result = _multiply(result, result)
            result = _multiply(result, base) if bit == "1" else result
        return result if known > 0 else _divide(program.value(1), result)
    if isinstance(exponent, Pair):
        return _exp(_multiply(exponent, _log(_pair(base))))
    if isinstance(base, Pair):
        return _polar(_abs(base).apply(Op.POWER, exponent), _angle(base) * exponent)
    return base.apply(Op.POWER, exponent)


def _where(condition: Number, yes: Number, no: Number) -> Number:
    return _on_parts(lambda a, b: _real(condition).apply(Op.WHERE, a, b), yes, no)


def _not(value: Number) -> Value:
    return _real(value).apply(Op.EQUAL, 0)


def _round(z: Number) -> Number:
    """Halves go to the even neighbour, as in Python and NumPy."""
    below = _floor(z)
    rest, is_odd = _real(z) - below, below - _floor(below / 2) * 2
    half = below.program.value(0.5)
    return below + is_odd.apply(Op.WHERE, _at_most(half, rest), _less(half, rest))


_floor, _min, _max = _on_reals(Op.FLOOR), _on_reals(Op.MIN), _on_reals(Op.MAX)
_less, _at_most, _equal = _on_reals(Op.LESS), _on_reals(Op.AT_MOST), _on_reals(Op.EQUAL)
_modulo, _atan2 = _on_reals(Op.MODULO), _on_reals(Op.ATAN2)


def _sign(z: Number) -> Value:
    zero = _real(z).program.value(0)
    return _less(zero, z) - _less(z, zero)


FUNCTIONS: dict[str, Callable[..., Number]] = {
    "abs": _abs,
    "angle": _angle,
    "atan": lambda z: _real(z).apply(Op.ATAN2, 1),
    "atan2": lambda a, b: _atan2(a, b),
    "ceil": lambda z: -_floor(-_real(z)),
    "clip": lambda z, low, high: _min(_max(z, low), high),
    "conj": _conj,
    "cos": lambda z: _real(z).apply(Op.COS),
    "exp": _exp,
    "floor": lambda z: _floor(z),
    "from_db": lambda z: (_real(z) * (math.log2(10) / 20)).apply(Op.EXP2),
    "imag": lambda z: _pair(z).imag,
    "int": lambda z: _sign(z) * _floor(_abs(z)),
    "log": lambda z: _log(z),
    "log10": lambda z: _log(z, 10),
    "log2": lambda z: _log(z, 2),
    "max": lambda a, b, *more: functools.reduce(_max, more, _max(a, b)),
    "min": lambda a, b, *more: functools.reduce(_min, more, _min(a, b)),
    "real": lambda z: _pair(z).real,
    "round": _round,
    "sign": _sign,
    "sin": lambda z: _real(z).apply(Op.SIN),
    "sqrt": _sqrt,
    "tan": lambda z: _real(z).apply(Op.SIN) / _real(z).apply(Op.COS),
    "tanh": lambda z: _real(z).apply(Op.TANH),
    "where": _where,
}
_OPERATORS: dict[type, Callable[..., Number]] = {
    ast.Add: functools.partial(_on_parts, operator.add),
    ast.Sub: functools.partial(_on_parts, operator.sub),
    ast.USub: functools.partial(_on_parts, operator.neg),
    ast.UAdd: lambda z: z,
    ast.Mult: _multiply,
    ast.Div: _divide,
    ast.FloorDiv: lambda a, b: _round((_real(a) - _modulo(a, b)) / b),
    ast.Mod: _modulo,
    ast.Pow: _power,
    ast.Lt: _less,
    ast.LtE: _at_most,
    ast.Gt: lambda a, b: _less(b, a),
    ast.GtE: lambda a, b: _at_most(b, a),
    ast.Eq: _equal,
    ast.NotEq: lambda a, b: _not(_equal(a, b)),
    ast.Not: _not,
    ast.And: lambda a, b: _where(a, b, a),
    ast.Or: lambda a, b: _where(a, a, b),
}


@functools.lru_cache(256)
def translate(
    text: str, signals: tuple[str, ...], complex_ones: tuple[str, ...]
) -> tuple[Program, Number]:
    """The program, and where its result is. `signals` are the names that it may use."""
    program = Program()

    def operation(op: ast.AST, *operands: Number) -> Number:
        if type(op) not in _OPERATORS:
            raise BlockError("has an operator that does not work on signals.")
        return _OPERATORS[type(op)](*operands)

    def constant(node: ast.expr) -> Number:
        value = expressions.evaluate(ast.unparse(node))
        if not isinstance(value, int | float | complex):
            raise BlockError(f"{ast.unparse(node):.60} is not a number.")
        real = program.value(value.real)
        return Pair(real, program.value(value.imag)) if isinstance(value, complex) else real

    def call(name: str, operands: list[Number]) -> Number:
        if name not in FUNCTIONS:
            raise BlockError(
                f"there is no function '{name}'. {suggestion(name, FUNCTIONS)}".strip()
            )
        try:
            return FUNCTIONS[name](*operands)
        except TypeError:
            raise BlockError(f"gives {name} the wrong number of values.") from None

    def visit(node: ast.expr) -> Number:
        if expressions.names_in(node) <= {*expressions.CONSTANTS, *expressions.FUNCTIONS}:
            return constant(node)
        match node:
            case ast.Name(name) if name in signals:
                real = program.register((name, 0))
                return Pair(real, program.register((name, 1))) if name in complex_ones else real
            case ast.Name(name):
                known = ", ".join(signals)
                raise BlockError(
                    f"'{name}' is no variable and no connected input. It has: {known}."
                )
            case ast.UnaryOp(op, operand):
                return operation(op, visit(operand))
            case ast.BinOp(left, op, right):
                return operation(op, visit(left), visit(right))
            case ast.BoolOp(op, values):
                return functools.reduce(functools.partial(operation, op), map(visit, values))
            case ast.Compare(left, ops, rights):
                pairs = itertools.pairwise(map(visit, [left, *rights]))
                tests = (operation(op, *pair) for op, pair in zip(ops, pairs, strict=True))
                return functools.reduce(_multiply, tests)
            case ast.IfExp(test, body, orelse):
                return _where(visit(test), visit(body), visit(orelse))
            case ast.Call(ast.Name(name), operands, []):
                return call(name, [*map(visit, operands)])
        raise BlockError(f"cannot work out {ast.unparse(node):.60} on signals.")

    try:
        return program, visit(expressions.parse(text))
    except (RecursionError, OverflowError):
        raise BlockError("is too deeply nested, or has too large a number.") from None
