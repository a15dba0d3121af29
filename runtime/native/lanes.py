"""The numba type of `LANES` numbers held in SIMD registers, and how functions on it compile."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import infer_getattr, lower_builtin, lower_getattr, models, register_model

from . import vectors
from .internals import AbstractTemplate, AttributeTemplate, cgutils, infer_global
from .vectors import Pair, Value

LANES = 32


class Lanes(types.Type):  # type: ignore[misc]
    """The numba type of `LANES` numbers of one type."""

    def __init__(self, dtype: Any):
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class _Model(models.PrimitiveModel):  # type: ignore[misc]
    """Lanes in LLVM: one vector, or for complex numbers one for each part."""

    def __init__(self, manager: Any, kind: Lanes):
        vector = ir.VectorType(manager.lookup(_real(kind.dtype)).get_value_type(), LANES)
        is_complex = isinstance(kind.dtype, types.Complex)
        super().__init__(
            manager, kind, ir.LiteralStructType([vector] * 2) if is_complex else vector
        )


class _Parts(AttributeTemplate):  # type: ignore[misc]
    """Gives lanes their `real` and `imag`."""

    key = Lanes

    def resolve_real(self, kind: Lanes) -> Lanes:
        return Lanes(_real(kind.dtype))

    resolve_imag = resolve_real


def _real(dtype: Any) -> Any:
    return getattr(dtype, "underlying_float", dtype)


def _dtype(kind: Any) -> Any:
    return getattr(kind, "dtype", kind)


def _in_precision(dtype: Any, precision: Any) -> Any:
    if isinstance(dtype, types.Complex):
        return types.complex64 if precision == types.float32 else types.complex128
    return dtype if isinstance(dtype, types.Boolean) else precision


def _precision(kinds: Any) -> Any:
    """Lanes decide, and else the first float: a literal such as 0.5 never widens a result."""
    ranked = sorted(kinds, key=lambda kind: not isinstance(kind, Lanes))
    reals = [_real(_dtype(kind)) for kind in ranked]
    return next((real for real in reals if isinstance(real, types.Float)), types.float64)


def _unpack(context: Any, builder: Any, kind: Any, code: Any, result: Any, precision: Any) -> Any:
    dtype = _in_precision(_dtype(kind), precision)
    if not isinstance(kind, Lanes):
        code = context.cast(builder, code, kind, dtype)
    is_complex = isinstance(dtype, types.Complex)
    codes = [builder.extract_value(code, i) for i in (0, 1)] if is_complex else [code]
    parts = [Value(builder, part) for part in codes]
    if isinstance(result, Lanes) and not isinstance(kind, Lanes):
        parts = [part.spread(LANES) for part in parts]
    return Pair(*parts) if is_complex else parts[0]


def _unpack_as_is(context: Any, builder: Any, kind: Any, code: Any) -> Any:
    return _unpack(context, builder, kind, code, kind, _precision([kind]))


def _pack(builder: Any, value: Value | Pair) -> Any:
    if isinstance(value, Pair):
        return cgutils.make_anonymous_struct(builder, [value.real.code, value.imag.code])
    return value.code


def define(function: Any, result_type: Callable[..., Any], generate: Any, *patterns: Any) -> None:
    """Teach numba a function: `result_type` maps argument types to its type, or to None."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, kinds: Any, keywords: Any) -> Any:
            kinds = [types.unliteral(kind) for kind in kinds]
            result = None if keywords else result_type(*kinds)
            return result and result(*kinds)

    infer_global(function, types.Function(Template))
    for pattern in patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(generate)


def lanewise(function: Any, formula: Callable[..., Any], gives: str, *patterns: Any) -> None:
    """Compile `function` as `formula`, which `gives` a "number", a "real" one or a "truth"."""

    def result_type(*kinds: Any) -> Any:
        lanes = [kind for kind in kinds if isinstance(kind, Lanes)]
        numeric = all(isinstance(kind, Lanes | types.Number | types.Boolean) for kind in kinds)
        precision = _precision(kinds)
        mixed = any(_real(kind.dtype) not in (precision, types.boolean) for kind in lanes)
        if not numeric or mixed or (patterns and not lanes):
            return None
        if gives == "number" and any(isinstance(_dtype(kind), types.Complex) for kind in kinds):
            precision = _in_precision(types.complex128, precision)
        dtype = types.boolean if gives == "truth" else precision
        return Lanes(dtype) if lanes else dtype

    def generate(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
        shared = signature.return_type, _precision(signature.args)
        given = zip(signature.args, codes, strict=True)
        return _pack(builder, formula(*(_unpack(context, builder, *a, *shared) for a in given)))

    define(function, result_type, generate, *patterns)


def _access(context: Any, builder: Any, signature: Any, codes: Any, whole: Any, part: Any) -> None:
    """Generate `whole(pointer)` where all lanes lie in the array, else `part(pointer, mask)`."""
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, codes[0])
    index = context.cast(builder, codes[1], signature.args[1], types.intp)
    floats = 2 if isinstance(kind.dtype, types.Complex) else 1
    vector = ir.VectorType(context.get_data_type(_real(kind.dtype)), LANES * floats)
    pointer = builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())
    left = builder.sub(builder.extract_value(array.shape, 0), index)
    with builder.if_else(builder.icmp_signed(">=", left, left.type(LANES)), True) as (full, short):
        with full:
            whole(pointer)
        with short:
            left = builder.select(builder.icmp_signed("<", left, left.type(0)), left.type(0), left)
            limit = Value(builder, builder.trunc(left, ir.IntType(32))).spread(vector.count).code
            places = ir.Constant(limit.type, [i // floats for i in range(vector.count)])
            part(pointer, builder.icmp_signed("<", places, limit))


def load_type(array: Any, index: Any) -> Any:
    usable = isinstance(array, types.Array) and (array.ndim, array.layout) == (1, "C")
    if usable and isinstance(array.dtype, types.Float | types.Complex):
        return Lanes(array.dtype)
    return None


def load(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
    """Generate `simd.load`. Complex numbers are split into a vector for each part."""
    dtype = signature.return_type.dtype
    count = LANES * (2 if isinstance(dtype, types.Complex) else 1)
    vector = ir.VectorType(context.get_data_type(_real(dtype)), count)
    slot = cgutils.alloca_once(builder, vector)

    def whole(pointer: Any) -> None:
        builder.store(builder.load(pointer, align=1, typ=vector), slot)

    def part(pointer: Any, mask: Any) -> None:
        name = f"llvm.masked.load.{vectors.mangled(vector)}.p0"
        arguments = [pointer, ir.IntType(32)(1), mask, vector(None)]
        builder.store(vectors.call(builder, name, vector, arguments), slot)

    _access(context, builder, signature, codes, whole, part)
    loaded = Value(builder, builder.load(slot))
    if count == LANES:
        return loaded.code
    return _pack(builder, Pair(*(loaded.shuffle(loaded, [*range(i, count, 2)]) for i in (0, 1))))


def store_type(array: Any, index: Any, values: Any) -> Any:
    return types.none if values == load_type(array, index) and array.mutable else None


def store(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
    """Generate `simd.store`."""
    values = _unpack_as_is(context, builder, signature.args[2], codes[2])
    if isinstance(values, Pair):
        interleaved = [lane + offset for lane in range(LANES) for offset in (0, LANES)]
        values = values.real.shuffle(values.imag, interleaved)

    def whole(pointer: Any) -> None:
        builder.store(values.code, pointer, align=1)

    def part(pointer: Any, mask: Any) -> None:
        name = f"llvm.masked.store.{vectors.mangled(values.code.type)}.p0"
        vectors.call(builder, name, ir.VoidType(), [values.code, pointer, ir.IntType(32)(1), mask])

    _access(context, builder, signature, codes, whole, part)
    return context.get_dummy_value()


def element_type(values: Any) -> Any:
    return values.dtype if isinstance(values, Lanes) else None


def reduction(combine: Callable[[Any, Any], Any]) -> Any:
    """Generate the fold of all lanes into one number, by halves and so in a fixed order."""

    def fold(value: Value) -> Value:
        while (half := value.code.type.count // 2) > 0:
            halves = [value.shuffle(value, [*range(i, i + half)]) for i in (0, half)]
            value = combine(*halves)
        return Value(value.builder, value.builder.extract_element(value.code, ir.IntType(32)(0)))

    def generate(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
        value = _unpack_as_is(context, builder, signature.args[0], codes[0])
        is_complex = isinstance(value, Pair)
        return _pack(
            builder, Pair(fold(value.real), fold(value.imag)) if is_complex else fold(value)
        )

    return generate


def zeros_type(like: Any) -> Any:
    return Lanes(_dtype(like)) if isinstance(_dtype(like), types.Float | types.Complex) else None


def zeros(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
    return context.get_constant_null(signature.return_type)


def numbers(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
    return ir.Constant(context.get_value_type(signature.return_type), [*map(float, range(LANES))])


def numbers_type(like: Any) -> Any:
    return zeros_type(_real(_dtype(like)))


def truth_type(like: Any) -> Any:
    return types.boolean


def is_complex(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
    return context.get_constant(types.boolean, isinstance(_dtype(signature.args[0]), types.Complex))


def from_parts_type(like: Any, real: Any, imag: Any) -> Any:
    return Lanes(_dtype(like)) if isinstance(real, Lanes) else _dtype(like)


def from_parts(context: Any, builder: Any, signature: Any, codes: Any) -> Any:
    dtype, given = _dtype(signature.args[0]), zip(signature.args[1:], codes[1:], strict=True)
    real, imag = (_unpack(context, builder, *a, signature.return_type, _real(dtype)) for a in given)
    return _pack(builder, Pair(real, imag) if isinstance(dtype, types.Complex) else real)


def _part(name: str, context: Any, builder: Any, kind: Lanes, code: Any) -> Any:
    return getattr(_unpack_as_is(context, builder, kind, code), name).code


def _define_operators() -> None:
    """Teach numba the arithmetic and the comparisons of lanes."""
    pairs = (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)
    for name in ("add", "sub", "mul", "truediv"):
        for function in getattr(operator, name), getattr(operator, f"i{name}"):
            lanewise(function, getattr(operator, name), "number", *pairs)
    relations = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
    for name, sign in relations.items():
        lanewise(getattr(operator, name), lambda a, b, s=sign: a.compare(s, b), "truth", *pairs)
    for name in ("and_", "or_"):
        lanewise(getattr(operator, name), lambda a, b, n=name: a.apply(n, b), "truth", pairs[0])
    lanewise(operator.neg, operator.neg, "number", (Lanes,))
    lanewise(abs, abs, "real", (Lanes,))
    for name in ("real", "imag"):
        lower_getattr(Lanes, name)(functools.partial(_part, name))


register_model(Lanes)(_Model)
infer_getattr(_Parts)
_define_operators()
