"""A block as native code: `self` is a pointer to its frame, and a step is one function call.

The frame is a NumPy record with the block's position, the address of each port's `View`, and the
parameters and state that its kernels mention. Python reads and writes it directly. Neither values
nor array lengths are a part of its type, so changing them compiles nothing.
"""

import ctypes
import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    models,
    overload_method,
    register_model,
)

from .fingerprint import fingerprint
from .internals import AbstractTemplate, AttributeTemplate, Kernel, array_words, cgutils
from .jit import OPTIONS, DiskCache, is_kernel
from .structs import Choice, Pointer, Struct, fields_of, make_array, read_field, struct, write_field

STEP = types.none(types.intp, types.intp, types.intp)  # the frame, the first step, how many


@struct
class View(Struct):
    """Where a kernel finds a port's items. Step k starts `k * hop` items past `data`."""

    data: int
    hop: int
    overlap: int
    item_bytes: int
    width: int
    """Elements in one item, for a kernel that sees them flattened."""
    rows: int
    columns: int
    # For events only:
    count: int
    room: int
    origin: int
    """Sample index of the first input's item 0 in this call: `first + position * stride`."""
    first: int
    stride: int
    start_time: float
    period: float


class PortType(NamedTuple):
    dtype: np.dtype[Any]
    rank: int
    writable: bool
    emits: bool


class _Self(Pointer):
    def __init__(self, name: str, fields: Mapping[str, Any], methods: Mapping[str, Any]):
        self.methods = methods
        super().__init__(name, fields)


class _Events(Pointer):
    def __init__(self, dtype: np.dtype[Any]):
        self.record = numba.from_dtype(dtype)
        super().__init__(f"Events({dtype})", _VIEW.fields)


_VIEW = Pointer("View", fields_of(View))
register_model(_Self)(models.OpaqueModel)
register_model(_Events)(models.OpaqueModel)


class Frame:
    """One block's frame, and the compiled step that works on it."""

    def __init__(self, block: Any, ports: Mapping[str, tuple[PortType, View] | None]):
        self.block = block
        kernels, mentioned = _kernels_of(block.__class__)
        shared = {name: value for name, value in vars(block).items() if name in mentioned}
        kinds = tuple((name, kind) for name, v in shared.items() if (kind := _kind(v)) is not None)
        port_types = tuple(port and port[0] for port in ports.values())
        layout, self.entry = _compile(kernels, kinds, port_types)
        memory = bytearray(layout.itemsize)
        self.record: Any = np.frombuffer(memory, layout)[0]
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        self.words = memoryview(memory).cast("q")
        """The position, then each port's view: quicker to reach here than through `record`."""
        for index, port in enumerate(ports.values(), 1):
            self.words[index] = port[1].address if port else 0
        self.kinds = kinds
        self.memory = memory
        stored = [(name, kind) for name, kind in kinds if name in layout.fields]
        self.arrays: dict[str, Any] = {n: None for n, k in stored if isinstance(k, types.Array)}
        """What the frame points to."""
        self.names = [name for name, _ in stored if name not in self.arrays]
        self.numbers = np.frombuffer(memory, layout)[self.names] if self.names else None
        self.push()

    def fits(self) -> bool:
        """Whether the block's values still have the types that the step was compiled for."""
        values = vars(self.block)
        return all(_kind(values[name]) is kind for name, kind in self.kinds)

    def push(self) -> None:
        """Copy the block's values into the frame."""
        values = vars(self.block)
        if self.numbers is not None:
            self.numbers[0] = tuple([values[name] for name in self.names])
        for name, before in self.arrays.items():
            if (array := values[name]) is not before:
                self.arrays[name] = array
                self.record[name] = array_words(array)

    def copied(self, arrays: Mapping[str, Any], steps: int) -> bytearray:
        """The memory of a frame that is some steps further on, and has other arrays."""
        memory = bytearray(self.memory)
        record = np.frombuffer(memory, self.record.dtype)[0]
        record["position"] += steps
        for name, array in arrays.items():
            record[name] = array_words(array)
        return memory

    def pull(self) -> None:
        """Copy the numbers that kernels may have changed back to the block."""
        values = vars(self.block)
        if self.numbers is not None:
            for name, value in zip(self.names, self.numbers.item(0), strict=True):
                values[name] = type(values[name])(value)

    def checkpoint(self) -> Callable[[], None]:
        """A function that puts the frame back as it is now."""
        memory, arrays = bytes(self.memory), dict(self.arrays)

        def restore() -> None:
            self.memory[:] = memory
            self.arrays.update(arrays)

        return restore


_KINDS: dict[Any, Any] = {}


def _kind(value: object) -> Any:
    """A field's numba type; None for what a kernel cannot use."""
    key: Any = value if isinstance(value, str) else type(value)
    if isinstance(value, np.ndarray):
        key = value.dtype, value.ndim, value.flags.num
    if key not in _KINDS:  # numba takes many microseconds to name a type
        numeric = np.ndarray | np.number | np.bool_ | int | float | complex | None
        _KINDS[key] = numba.typeof(value) if isinstance(value, numeric) else None
        if isinstance(value, str):
            _KINDS[key] = Choice(value)
    return _KINDS[key]


@functools.cache
def _kernels_of(cls: type) -> tuple[tuple[tuple[str, Any], ...], frozenset[str]]:
    """A class's kernel methods, and the names that they and their helpers mention."""
    members = {name: value for base in cls.__mro__[::-1] for name, value in vars(base).items()}
    kernels = tuple((name, value) for name, value in sorted(members.items()) if is_kernel(value))
    return kernels, frozenset().union(*(fingerprint(method).names for _, method in kernels))


@functools.cache
def _compile(
    kernels: Sequence[tuple[str, Any]],
    kinds: Sequence[tuple[str, Any]],
    ports: Sequence[PortType | None],
) -> tuple[Any, int]:
    """The frame's layout, and the address of the step function."""
    stored: list[tuple[Any, ...]] = [("position", np.int64), ("_views", np.int64, (len(ports),))]
    for name, kind in kinds:
        if isinstance(kind, types.Array):
            stored.append((name, np.intp, (5 + 2 * kind.ndim,)))
        elif name != "position" and isinstance(kind, types.Number | types.Boolean):
            stored.append((name, str(kind)))
    layout: Any = np.dtype(stored, align=True)
    fields = {name: (kind, layout.fields.get(name, (0, 0))[1]) for name, kind in kinds}
    fields["position"] = types.int64, 0

    digests = [(name, fingerprint(method).digest) for name, method in kernels]
    key = hashlib.sha256(f"{digests}{fields}{ports}".encode()).hexdigest()
    methods = dict(kernels)
    for name in methods:
        _method_template(name)
    frame = _Self(f"self_{key[:24]}", fields, methods)
    scope = {"__name__": __name__, "work": methods["work"], "write_back": _writer(frame)}
    scope["arguments"] = _argument_loader(frame, layout.itemsize, ports)
    options = OPTIONS | {"no_cpython_wrapper": True}
    step = Kernel(FunctionType(_step.__code__, scope), options, DiskCache(lambda: key))
    _steps.append(step)
    return layout, step.native_address(STEP)


_steps: list[Any] = []  # frames hold only addresses, so the code is kept alive here
work: Any
arguments: Any
write_back: Any


def _step(frame: int, first: int, count: int) -> None:
    """The template of every step; `_compile` binds the three functions that it calls."""
    given = arguments(frame, first, count)  # noqa: F821
    work(*given)  # noqa: F821
    given[0].position += count
    write_back(given[0], frame)  # noqa: F821


def _writer(frame: _Self) -> Any:
    """Make (self, address) -> None, which stores the numbers of a kernel's copy of the frame."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        original = builder.inttoptr(given[1], cgutils.voidptr_t)
        for name, (kind, _) in frame.fields.items():
            if isinstance(kind, types.Number | types.Boolean):
                value = read_field(context, builder, frame, given[0], name)
                write_field(context, builder, frame, original, name, value)
        return context.get_dummy_value()

    return intrinsic(lambda typing, copy, address: (types.none(frame, types.intp), generate))


@functools.cache
def _method_template(name: str) -> Any:
    """Let kernels call `self.name(...)`. `overload_method` would compile the method twice."""

    class Call(AbstractTemplate):  # type: ignore[misc]
        key = _Self, name

        def generic(self, arguments: Any, keywords: Any) -> Any:
            method = numba.typeof(self.this.methods[name])
            return method.get_call_type(self.context, (self.this, *arguments), keywords).as_method()

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        call = context.get_function(numba.typeof(signature.args[0].methods[name]), signature)
        return call(builder, given)

    lower_builtin(Call.key, _Self, types.VarArg(types.Any))(generate)
    return Call


@infer_getattr
class _Methods(AttributeTemplate):  # type: ignore[misc]
    key = _Self

    def generic_resolve(self, frame: _Self, name: str) -> Any:
        return types.BoundFunction(_method_template(name), frame) if name in frame.methods else None


def _argument_loader(frame: _Self, size: int, ports: Sequence[PortType | None]) -> Any:
    """Make (address, first, count) -> (self, each port's items for those steps)."""

    def kind_of(port: PortType | None) -> Any:
        if port is None:
            return types.none
        if port.emits:
            return _Events(port.dtype)
        return types.Array(numba.from_dtype(port.dtype), port.rank + 1, "C", not port.writable)

    result = types.Tuple([frame, *map(kind_of, ports)])

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        address, first, count = given
        # No output can overlap a copy on the stack, so its fields may stay in registers.
        copy = cgutils.alloca_once(builder, ir.ArrayType(cgutils.intp_t, size // 8))
        pointer = builder.bitcast(copy, cgutils.voidptr_t)
        original = builder.inttoptr(address, cgutils.voidptr_t)
        cgutils.raw_memcpy(builder, pointer, original, cgutils.intp_t(size), 1)

        def load(index: int, kind: Any) -> Any:
            if kind is types.none:
                return context.get_dummy_value()
            slot = cgutils.pointer_add(builder, pointer, 8 * index, pointer.type.as_pointer())
            view = builder.load(slot)
            get = functools.partial(read_field, context, builder, _VIEW, view)
            if isinstance(kind, _Events):
                position = read_field(context, builder, frame, pointer, "position")
                origin = builder.add(get("first"), builder.mul(position, get("stride")))
                write_field(context, builder, _VIEW, view, "origin", origin)
                return view
            offset = builder.mul(builder.mul(first, get("hop")), get("item_bytes"))
            items = builder.add(builder.mul(count, get("hop")), get("overlap"))
            shape = [builder.mul(items, get("width")), get("rows"), get("columns")][: kind.ndim]
            return make_array(context, builder, kind, builder.add(get("data"), offset), shape)

        values = [load(index, kind) for index, kind in enumerate(result) if index]
        return context.make_tuple(builder, result, [pointer, *values])

    return intrinsic(lambda typing, address, first, count: (result(*STEP.args), generate))


def _append_event(typing: Any, events: Any, values: Any) -> Any:
    record = events.record
    if len(values) != len(record.members):
        names = ", ".join(name for name, _ in record.members[2:])
        raise numba.TypingError(f"emit takes a sample index, then: {names}")

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        get = functools.partial(read_field, context, builder, _VIEW, given[0])
        address = builder.add(get("data"), builder.mul(get("count"), get("item_bytes")))
        pointer = builder.inttoptr(address, cgutils.voidptr_t)
        for index, (name, kind) in enumerate(record.members):
            value = context.cast(
                builder, builder.extract_value(given[1], index), values[index], kind
            )
            stored = context.get_data_type(kind).as_pointer()
            field = cgutils.pointer_add(builder, pointer, record.offset(name), stored)
            context.pack_value(builder, kind, value, field, align=1)
        return context.get_dummy_value()

    return types.none(events, values), generate


append_event = intrinsic(_append_event)


def _emit(events: Any, n: Any, *values: Any) -> Any:
    def emit(events: Any, n: int, *values: Any) -> None:
        if events.count >= events.room:
            raise IndexError("more events than steps; raise the port's per_step in setup")
        start = events.origin + n
        append_event(events, (start, events.start_time + start * events.period) + values)  # noqa: RUF005
        events.count += 1

    return emit


overload_method(_Events, "emit", strict=False)(_emit)


def _call_step(typing: Any, entry: Any, frame: Any, first: Any, count: Any) -> Any:
    # numba's own convention carries exceptions; a C function would swallow them.
    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        convention = context.call_conv
        kind = convention.get_function_type(STEP.return_type, STEP.args)
        step = builder.inttoptr(given[0], kind.as_pointer())
        status, _ = convention.call_function(builder, step, STEP.return_type, STEP.args, given[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(types.intp, *STEP.args), generate


call_step = intrinsic(_call_step)
"""In a kernel, `call_step(frame.entry, frame.address, first, count)` runs a block's steps."""
