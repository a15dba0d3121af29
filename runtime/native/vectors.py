"""Arithmetic that generates LLVM code, so that one formula serves numbers and whole registers."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from .internals import cgutils


@dataclass(frozen=True, eq=False)
class Value:
    """A float, an integer or a truth value, or a vector of them."""

    builder: Any
    code: Any

    @property
    def element(self) -> Any:
        return getattr(self.code.type, "element", self.code.type)

    @property
    def is_vector(self) -> bool:
        return isinstance(self.code.type, ir.VectorType)

    @property
    def format(self) -> Any:
        return np.finfo(np.float64 if isinstance(self.element, ir.DoubleType) else np.float32)

    @property
    def real(self) -> "Value":
        return self

    @property
    def imag(self) -> "Value":
        return self.like(0.0)

    def typed(self, element: Any) -> Any:
        return ir.VectorType(element, self.code.type.count) if self.is_vector else element

    def like(self, number: "Value | float") -> "Value":
        if isinstance(number, Value):
            return number
        constant = [number] * self.code.type.count if self.is_vector else number
        return Value(self.builder, ir.Constant(self.code.type, constant))

    def apply(self, instruction: str, other: "Value | float", **options: Any) -> "Value":
        generate = getattr(self.builder, instruction)
        return Value(self.builder, generate(self.code, self.like(other).code, **options))

    def call(self, name: str, *others: "Value | float") -> "Value":
        arguments = [self.code, *(self.like(other).code for other in others)]
        name = f"llvm.{name}.{mangled(self.code.type)}"
        return Value(self.builder, call(self.builder, name, self.code.type, arguments))

    def compare(self, relation: str, other: "Value | float") -> "Value":
        generate = self.builder.fcmp_unordered if relation == "!=" else self.builder.fcmp_ordered
        return Value(self.builder, generate(relation, self.code, self.like(other).code))

    def convert(self, instruction: str, element: Any) -> "Value":
        generate = getattr(self.builder, instruction)
        return Value(self.builder, generate(self.code, self.typed(element)))

    def shuffle(self, other: "Value", order: list[int]) -> "Value":
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
        return Value(self.builder, self.builder.shuffle_vector(self.code, other.code, mask))

    def spread(self, count: int) -> "Value":
        single = ir.Constant(ir.VectorType(self.code.type, 1), None)
        vector = Value(
            self.builder, self.builder.insert_element(single, self.code, ir.IntType(32)(0))
        )
        return vector.shuffle(vector, [0] * count)

    def _arithmetic(self, instruction: str, other: Any) -> Any:
        if isinstance(other, Pair):
            return NotImplemented
        # A scalar loop's body and its remainder might be fused differently. Lanes have one body.
        return self.apply(instruction, other, flags=("contract",) if self.is_vector else ())

    def __add__(self, other: Any) -> Any:
        return self._arithmetic("fadd", other)

    def __sub__(self, other: Any) -> Any:
        return self._arithmetic("fsub", other)

    def __mul__(self, other: Any) -> Any:
        return self._arithmetic("fmul", other)

    def __truediv__(self, other: Any) -> Any:
        return self._arithmetic("fdiv", other)

    def __neg__(self) -> "Value":
        return Value(self.builder, self.builder.fneg(self.code))

    def __abs__(self) -> "Value":
        return self.call("fabs")

    def abs2(self) -> Any:
        return self * self

    def conj(self) -> "Value":
        return self


@dataclass(frozen=True, eq=False)
class Pair:
    """A complex number, or a vector of them."""

    real: Value
    imag: Value

    def __add__(self, other: "Pair | Value") -> "Pair":
        imag = self.imag + other.imag if isinstance(other, Pair) else self.imag
        return Pair(self.real + other.real, imag)

    def __sub__(self, other: "Pair | Value") -> Any:
        return self + -other

    def __rsub__(self, other: Value) -> "Pair":
        return -self + other

    def __mul__(self, other: "Pair | Value") -> "Pair":
        if isinstance(other, Value):
            return Pair(self.real * other, self.imag * other)
        real = self.real * other.real - self.imag * other.imag
        return Pair(real, self.real * other.imag + self.imag * other.real)

    def __truediv__(self, other: "Pair | Value") -> Any:
        if isinstance(other, Value):
            return Pair(self.real / other, self.imag / other)
        return self * other.conj() / other.abs2()

    def __rtruediv__(self, other: Value) -> Any:
        return self.conj() * other / self.abs2()

    def __neg__(self) -> "Pair":
        return Pair(-self.real, -self.imag)

    def __abs__(self) -> Any:
        return self.abs2().call("sqrt")

    def abs2(self) -> Any:
        return self.real.abs2() + self.imag.abs2()

    def conj(self) -> "Pair":
        return Pair(self.real, -self.imag)

    __radd__ = __add__
    __rmul__ = __mul__


def mangled(kind: Any) -> str:
    if isinstance(kind, ir.VectorType):
        return f"v{kind.count}{kind.element.intrinsic_name}"
    return str(kind.intrinsic_name)


def call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def select(condition: Value, yes: Any, no: Any) -> Any:
    if isinstance(yes, Pair) or isinstance(no, Pair):
        return Pair(select(condition, yes.real, no.real), select(condition, yes.imag, no.imag))
    yes, no = (yes, yes.like(no)) if isinstance(yes, Value) else (no.like(yes), no)
    return Value(condition.builder, condition.builder.select(condition.code, yes.code, no.code))


def polynomial(x: Value, coefficients: list[float]) -> Value:
    """The value of a polynomial whose coefficients come highest power first.

    Lanes take Horner's rule, which has the fewest operations. For one number, whose next use waits
    for it, all steps but the last pair off (Estrin's scheme).
    """
    *terms, constant = map(x.like, coefficients)
    power = x
    while len(terms) > 1 and not x.is_vector:
        odd = len(terms) % 2
        pairs = zip(terms[odd::2], terms[odd + 1 :: 2], strict=True)
        terms = [*terms[:odd], *(high.call("fmuladd", power, low) for high, low in pairs)]
        power = power * power
    return functools.reduce(lambda high, low: high.call("fmuladd", x, low), [*terms, constant])


@functools.cache
def _exp2_coefficients(bits: int) -> list[float]:
    """A near-minimax fit to 2^f on [−½, ½] that is exactly 1 at 0."""
    # Shortening the Taylor series in Chebyshev form spreads the error evenly.
    taylor = np.polynomial.Polynomial([math.log(2) ** n / math.factorial(n) for n in range(1, 20)])
    series = taylor.convert(domain=[-0.5, 0.5], kind=np.polynomial.Chebyshev)
    powers = series.truncate(5 if bits == 32 else 11).convert(kind=np.polynomial.Polynomial)
    return [*map(float, powers.coef[::-1]), 1.0]


def exp2(t: Value) -> Value:
    """2^t = 2^f · 2^k with k the nearest integer. The clamps give exactly 0 and infinity."""
    form = t.format
    bias = form.maxexp - 1
    t = select(t.compare("<", float(-bias)), float(-bias), t)  # NaN passes both
    t = select(t.compare(">", bias + 1.0), bias + 1.0, t)
    # Adding 1.5·2^mantissa rounds t, and leaves k + bias in the lowest bits.
    shift = 1.5 * 2.0**form.nmant + bias
    rounded = t.apply("fadd", shift)
    fraction = t.apply("fsub", rounded.apply("fsub", shift))
    power = rounded.convert("bitcast", ir.IntType(form.bits)).apply("shl", form.nmant)
    mantissa = polynomial(fraction, _exp2_coefficients(form.bits))
    return mantissa.apply("fmul", power.convert("bitcast", t.element))


def log2(x: Value) -> Value:
    """log₂(m · 2^k) = k + (2 / ln 2) · atanh((m − 1) / (m + 1)) with m in [√½, √2)."""
    form = x.format
    subnormal = x.compare("<", float(form.tiny))
    bits = select(subnormal, x * 2.0**form.nmant, x).convert("bitcast", ir.IntType(form.bits))
    root_half = int(form.dtype.type(math.sqrt(0.5)).view(f"i{form.bits // 8}"))
    exponent = bits.apply("sub", root_half).apply("ashr", form.nmant)
    mantissa = bits.apply("sub", exponent.apply("shl", form.nmant)).convert("bitcast", x.element)
    if form.bits == 64:  # only 32-bit integers convert to floats in AVX2 registers
        exponent = exponent.convert("trunc", ir.IntType(32))
    whole = exponent.convert("sitofp", x.element)
    whole = select(subnormal, whole - float(form.nmant), whole)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series = [2 / math.log(2) / odd for odd in range(9 if form.bits == 32 else 19, 0, -2)]
    result = polynomial(ratio * ratio, series).call("fmuladd", ratio, whole)
    result = select(x.compare("==", 0.0), -math.inf, result)
    result = select(x.compare("==", math.inf), math.inf, result)
    return select(x.compare(">=", 0.0), result, math.nan)  # type: ignore[no-any-return]
