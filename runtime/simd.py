"""Explicit SIMD for kernels: `load` gives `LANES` numbers that then compute as one.

    for n in range(0, len(x), LANES):
        store(y, n, exp2(-abs2(load(x, n))))

Lanes have + − × ÷, comparisons, `&`, `|`, `abs`, `.real` and `.imag`, are real or complex, and
keep their precision beside any scalar. The functions from `where` on also take plain numbers.
The Python bodies here define the results, and run when kernels are not compiled.
"""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .native import lanes, vectors
from .native.lanes import LANES as LANES


def load(array: NDArray[Any], index: int) -> Any:
    """`array[index : index + LANES]` of a contiguous array, with zeros past its end."""
    values = array[index : index + LANES]
    return np.concatenate([values, np.zeros(LANES - len(values), array.dtype)])


def store(array: NDArray[Any], index: int, values: Any) -> None:
    """Write lanes from `array[index]` on, as many as fit."""
    array[index : index + LANES] = values[: max(len(array) - index, 0)]


def zeros(like: Any) -> Any:
    """Lanes of zeros with the type of an array, a number or other lanes."""
    return np.zeros(LANES, np.asarray(like).dtype)


def lane_numbers(like: Any) -> Any:
    """0, 1, … LANES − 1, in the precision of `like`; compare them to mask a short tail."""
    return np.arange(LANES, dtype=np.asarray(like).real.dtype)


def total(values: Any) -> Any:
    """The sum of the lanes."""
    return values.sum()


def largest(values: Any) -> Any:
    """The maximum of the lanes."""
    return values.max()


def where(condition: Any, yes: Any, no: Any) -> Any:
    return np.where(condition, yes, no)[()]


def times(value: Any, factor: Any) -> Any:
    """The product in the precision of `value`, where `*` would widen a float32 number."""
    return value * factor


def minimum(value: Any, limit: Any) -> Any:
    """The smaller of the two; a NaN `value` stays NaN."""
    return np.minimum(value, limit)


def maximum(value: Any, limit: Any) -> Any:
    """The larger of the two; a NaN `value` stays NaN."""
    return np.maximum(value, limit)


def sqrt(value: Any) -> Any:
    return np.sqrt(value)


def exp2(value: Any) -> Any:
    """2^value, to 3e-7 in single precision and 1e-15 in double. Subnormal results become 0."""
    return np.exp2(value)


def log2(value: Any) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log2(value)


def abs2(value: Any) -> Any:
    """|value|², without the square root that `abs` takes of a complex number."""
    return (value * np.conj(value)).real


def conj(value: Any) -> Any:
    return np.conj(value)


def is_complex(like: Any) -> bool:
    """Whether an array, a number or lanes are complex: a constant once compiled."""
    return bool(np.iscomplexobj(like))


def from_parts(like: Any, real: Any, imag: Any) -> Any:
    """real + j·imag if `like` is complex, and else `real`: one code for both kinds of signal."""
    return real + 1j * imag if is_complex(like) else real


def _maximum(value: Any, limit: Any) -> Any:
    return vectors.select(value.compare("<", limit), limit, value)


lanes.define(load, lanes.load_type, lanes.load)
lanes.define(store, lanes.store_type, lanes.store)
lanes.define(zeros, lanes.zeros_type, lanes.zeros)
lanes.define(lane_numbers, lanes.numbers_type, lanes.numbers)
lanes.define(total, lanes.element_type, lanes.reduction(operator.add))
lanes.define(largest, lanes.element_type, lanes.reduction(_maximum))
lanes.lanewise(where, vectors.select, "number")
lanes.lanewise(times, operator.mul, "number")
lanes.lanewise(minimum, lambda a, b: vectors.select(a.compare(">", b), b, a), "real")
lanes.lanewise(maximum, _maximum, "real")
lanes.lanewise(sqrt, lambda value: value.call("sqrt"), "real")
lanes.lanewise(exp2, vectors.exp2, "real")
lanes.lanewise(log2, vectors.log2, "real")
lanes.lanewise(abs2, lambda value: value.abs2(), "real")
lanes.lanewise(conj, lambda value: value.conj(), "number")
lanes.define(is_complex, lanes.truth_type, lanes.is_complex)
lanes.define(from_parts, lanes.from_parts_type, lanes.from_parts)
