"""Records that Python and kernels share. A kernel holds a bare pointer and reads fields by name."""

import ctypes
import inspect
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload,
    register_model,
)

from .internals import AttributeTemplate, array_value, cgutils, without_owner


class Pointer(types.Type):  # type: ignore[misc]
    """The numba type of a pointer to a record. `fields` gives each name's type and offset."""

    transient = True  # a function that takes one is cached as a part of its caller

    def __init__(self, name: str, fields: Mapping[str, tuple[Any, int]]):
        self.fields = fields
        super().__init__(name)


class Choice(types.Type):  # type: ignore[misc]
    """A text field. It is a constant of the kernel, so that comparing it costs nothing."""

    def __init__(self, value: str):
        self.value = value
        super().__init__(f"Choice({value!r})")


def _field(context: Any, builder: Any, record: Pointer, pointer: Any, name: str) -> Any:
    kind, offset = record.fields[name]
    return cgutils.pointer_add(builder, pointer, offset, context.get_data_type(kind).as_pointer())


def read_field(context: Any, builder: Any, record: Pointer, pointer: Any, name: str) -> Any:
    kind, _ = record.fields[name]
    if isinstance(kind, Choice | types.NoneType):
        return context.get_dummy_value()
    value = context.unpack_value(builder, kind, _field(context, builder, record, pointer, name))
    return without_owner(context, builder, kind, value)


def write_field(
    context: Any, builder: Any, record: Pointer, pointer: Any, name: str, value: Any
) -> None:
    kind, _ = record.fields[name]
    context.pack_value(builder, kind, value, _field(context, builder, record, pointer, name))


def _assign(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    record, given = signature.args
    kind, _ = record.fields[name]
    if not isinstance(kind, types.Number | types.Boolean):
        raise numba.TypingError(f"A kernel cannot replace self.{name}; write self.{name}[:] = ...")
    value = context.cast(builder, arguments[1], given, kind)
    write_field(context, builder, record, arguments[0], name, value)


class _Fields(AttributeTemplate):  # type: ignore[misc]
    """Tells numba the type of each field behind a `Pointer`."""

    key = Pointer

    def generic_resolve(self, record: Pointer, name: str) -> Any:
        return record.fields[name][0] if name in record.fields else None


def _compare_choice(comparison: Callable[[str, str], bool]) -> Any:
    def choose(choice: Any, text: Any) -> Any:
        if isinstance(choice, Choice) and isinstance(text, types.StringLiteral):
            answer = comparison(choice.value, text.literal_value)
            return lambda choice, text: answer
        return None

    return overload(comparison, prefer_literal=True, strict=False)(choose)


register_model(Pointer)(models.OpaqueModel)
register_model(Choice)(models.OpaqueModel)
infer_getattr(_Fields)
lower_getattr_generic(Pointer)(read_field)
lower_setattr_generic(Pointer)(_assign)
_compare_choice(operator.eq)
_compare_choice(operator.ne)


class Struct(ctypes.Structure):
    """Base of a `@struct` class."""

    @property
    def address(self) -> int:
        return ctypes.addressof(self)


AnyStruct = TypeVar("AnyStruct", bound=Struct)
_SHARED: dict[type, Any] = {
    int: (ctypes.c_int64, types.int64),
    float: (ctypes.c_double, types.float64),
}


def struct(cls: type[AnyStruct]) -> type[AnyStruct]:
    """Lay out a class's `int` and `float` fields for kernels. Other fields are Python's alone."""
    hints = inspect.get_annotations(cls)
    cls._fields_ = [(name, _SHARED[hint][0]) for name, hint in hints.items() if hint in _SHARED]
    return cls


def fields_of(cls: type[Struct]) -> dict[str, tuple[Any, int]]:
    """The numba type and the offset of each field, with those of the base classes."""
    kinds: dict[Any, Any] = dict(_SHARED.values())
    declared = [field for base in cls.__mro__[::-1] for field in vars(base).get("_fields_", ())]
    return {name: (kinds[kind], getattr(cls, name).offset) for name, kind in declared}


def pointer_to(cls: type[AnyStruct]) -> Callable[[int], AnyStruct]:
    """Make the function with which a kernel reaches the struct at an address."""
    if numba.config.DISABLE_JIT:
        return cls.from_address
    fields = fields_of(cls)
    record = Pointer(f"{cls.__name__}({', '.join(fields)})", fields)

    def at(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], cgutils.voidptr_t)

        return record(types.intp), generate

    return cast(Callable[[int], AnyStruct], intrinsic(at))


def _memory_at(typing: Any, address: Any, count: Any, dtype: Any) -> Any:
    kind = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return make_array(context, builder, kind, arguments[0], [arguments[1]])

    return kind(types.intp, types.intp, dtype), generate


def _move_bytes(typing: Any, target: Any, source: Any, count: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, source = (builder.inttoptr(a, cgutils.voidptr_t) for a in arguments[:2])
        cgutils.raw_memmove(builder, target, source, arguments[2], 1)
        return context.get_dummy_value()

    return types.none(types.intp, types.intp, types.intp), generate


memory_at = intrinsic(_memory_at)
"""In a kernel, `memory_at(address, count, dtype)` is that memory as an array."""

move_bytes = intrinsic(_move_bytes)
"""In a kernel, `move_bytes(target, source, count)` copies between addresses that may overlap."""

if numba.config.DISABLE_JIT:  # kernels then run as Python, the scheduler's among them

    def memory_at(address: int, count: int, dtype: Any) -> Any:
        memory = (ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(address)
        return np.frombuffer(memory, dtype)

    move_bytes = ctypes.memmove


def make_array(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any]) -> Any:
    """Generate a C-ordered array over memory that someone else owns."""
    element = context.get_data_type(kind.dtype)
    strides = [ir.Constant(cgutils.intp_t, context.get_abi_sizeof(element))]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(address, element.as_pointer())
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array_value(array)
