"""A block as native code: `self` is a pointer to its frame, and a step is one function call.

The frame is a NumPy record with the block's position, the address of each port's `View`, and the
parameters and state that its kernels mention. Python reads and writes it directly. Neither values
nor array lengths are a part of its type, so changing them compiles nothing.
"""

import ctypes
import functools
import hashlib
from collections.abc import Mapping, Sequence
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
    register_model,
)

from .fingerprint import fingerprint
from .internals import AbstractTemplate, AttributeTemplate, Kernel, array_words, cgutils
from .jit import OPTIONS, DiskCache, is_kernel
from .structs import Choice, Pointer, make_array, read_field, write_field
from .views import VIEW, EventsType, ItemsType, PortType, View

STEP = types.none(types.intp, types.intp, types.intp)  # the frame, the first step, how many


class _Self(Pointer):
    """The numba type of `self` in a kernel: a pointer to the frame, with the block's kernels."""

    def __init__(self, name: str, fields: Mapping[str, Any], methods: Mapping[str, Any]):
        self.methods = methods
        super().__init__(name, fields)


register_model(_Self)(models.OpaqueModel)


class _Layout(NamedTuple):
    """How frames of one type lie in memory, and the compiled step that works on them."""

    size: int
    entry: int
    numbers: np.dtype[Any]
    """A record of the fields that are numbers, at their offsets."""
    arrays: dict[str, int]
    """The word at which each array's description starts."""


class Frame:
    """One block's frame. `entry` and `address` are what `call_step` needs to run it."""

    def __init__(self, block: Any, ports: Mapping[str, tuple[PortType, View] | None]):
        self.block = block
        self._port_types = tuple([port and port[0] for port in ports.values()])
        layout = self._layout = _layout_for(block, self._port_types)
        memory = bytearray(layout.size)
        self.entry = layout.entry
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        self._words = memoryview(memory).cast("q")
        for index, port in enumerate(ports.values(), 1):
            self._words[index] = port[1].address if port else 0
        self._numbers: Any = np.frombuffer(memory, layout.numbers)
        self._arrays: dict[str, Any] = {}
        """What the frame points to, which must stay alive."""
        self.push()

    @property
    def position(self) -> int:
        """The steps before the call that is under way, or that comes next."""
        return self._words[0]

    @position.setter
    def position(self, steps: int) -> None:
        self._words[0] = steps

    @property
    def is_stateless(self) -> bool:
        """Whether it is proven that a step leaves nothing behind for later ones.

        That is so if the kernels assign no field, see only arrays that numba keeps them from
        writing, and give a fixed number of items in each step.
        """
        kernels, _ = _kernels_of(self.block.__class__)
        return not (
            any(port and port.varying for port in self._port_types)
            or any(array.flags.writeable for array in self._arrays.values())
            or any(fingerprint(method).has_effects for _, method in kernels)
        )

    def push(self) -> None:
        """Copy the block's values into the frame."""
        values, layout = vars(self.block), self._layout
        if names := layout.numbers.names:
            self._numbers[0] = tuple([values[name] for name in names])
        for name, first in layout.arrays.items():
            if (array := values[name]) is not self._arrays.get(name):
                self._arrays[name] = array
                for index, word in enumerate(array_words(array), first):
                    self._words[index] = word

    def pull(self) -> None:
        """Copy the numbers that kernels may have changed back to the block."""
        values = vars(self.block)
        if names := self._layout.numbers.names:
            for name, value in zip(names, self._numbers.item(0), strict=True):
                values[name] = type(values[name])(value)


_layouts: dict[Any, _Layout] = {}


def _layout_for(block: Any, ports: tuple[PortType | None, ...]) -> _Layout:
    """The layout for the present types of a block's fields. It is compiled if need be."""
    kernels, mentioned = _kernels_of(block.__class__)
    fields = {name: value for name, value in vars(block).items() if name in mentioned}
    # numba takes many microseconds to name a type, so layouts are looked up by Python's.
    key = block.__class__, ports, *fields, *map(_python_type, fields.values())
    if (layout := _layouts.get(key)) is None:
        kinds = ((name, _numba_type(value)) for name, value in fields.items())
        usable = tuple((name, kind) for name, kind in kinds if kind is not None)
        layout = _layouts[key] = _compile(kernels, usable, ports)
    return layout


def _python_type(value: object) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return value if isinstance(value, str) else type(value)


def _numba_type(value: object) -> Any:
    """A field's type in a kernel; None for what a kernel cannot use."""
    if isinstance(value, str):
        return Choice(value)
    usable = np.ndarray | np.number | np.bool_ | int | float | complex | None
    return numba.typeof(value) if isinstance(value, usable) else None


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
) -> _Layout:
    """Lay out a frame with fields of these types, and compile the step for it."""
    stored: list[tuple[Any, ...]] = [("position", np.int64), ("_views", np.int64, (len(ports),))]
    for name, kind in kinds:
        if isinstance(kind, types.Array):
            stored.append((name, np.intp, (len(array_words(np.empty((0,) * kind.ndim))),)))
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
    names = layout.names[2:]
    arrays = {name: layout.fields[name][1] // 8 for name in names if layout[name].shape}
    numbers = [name for name in names if name not in arrays]
    # Picking fields keeps their offsets and the record's size.
    picked = layout[numbers] if numbers else np.dtype((np.void, layout.itemsize))
    return _Layout(layout.itemsize, step.native_address(STEP), picked, arrays)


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
    """Tells numba that `self.name` is a method, if the block has such a kernel."""

    key = _Self

    def generic_resolve(self, frame: _Self, name: str) -> Any:
        return types.BoundFunction(_method_template(name), frame) if name in frame.methods else None


def _argument_loader(frame: _Self, size: int, ports: Sequence[PortType | None]) -> Any:
    """Make (address, first, count) -> (self, each port's items for those steps)."""

    def kind_of(port: PortType | None) -> Any:
        if port is None:
            return types.none
        if port.varying:
            return EventsType(port.dtype) if port.dtype.names else ItemsType(port.dtype, port.rank)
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
            get = functools.partial(read_field, context, builder, VIEW, view)
            if isinstance(kind, ItemsType):
                return view
            if isinstance(kind, EventsType):
                position = read_field(context, builder, frame, pointer, "position")
                origin = builder.add(get("first"), builder.mul(position, get("stride")))
                write_field(context, builder, VIEW, view, "origin", origin)
                return view
            offset = builder.mul(builder.mul(first, get("hop")), get("item_bytes"))
            items = builder.add(builder.mul(count, get("hop")), get("overlap"))
            shape = [builder.mul(items, get("width")), get("rows"), get("columns")][: kind.ndim]
            return make_array(context, builder, kind, builder.add(get("data"), offset), shape)

        values = [load(index, kind) for index, kind in enumerate(result) if index]
        return context.make_tuple(builder, result, [pointer, *values])

    return intrinsic(lambda typing, address, first, count: (result(*STEP.args), generate))


def _call_step(typing: Any, entry: Any, frame: Any, first: Any, count: Any) -> Any:
    """Generate a call of the step function at an address."""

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
