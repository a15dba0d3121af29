"""A kernel's ports: where it finds their items, and its `emit` and `append` for varying outputs."""

import functools
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, models, overload_method, register_model

from .internals import cgutils
from .structs import Pointer, Struct, fields_of, memory_at, read_field, struct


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
    # For events and other outputs whose number of items varies:
    count: int
    room: int
    # For events only:
    origin: int
    """Sample index of the first input's item 0 in this call: `first + position * stride`."""
    first: int
    stride: int
    start_time: float
    period: float


class PortType(NamedTuple):
    """All that a kernel's code depends on in a port."""

    dtype: np.dtype[Any]
    rank: int
    writable: bool
    varying: bool


VIEW = Pointer("View", fields_of(View))


class EventsType(Pointer):
    """The numba type of an output of events."""

    def __init__(self, dtype: np.dtype[Any]):
        self.record = numba.from_dtype(dtype)
        super().__init__(f"Events({dtype})", VIEW.fields)


class ItemsType(Pointer):
    """The numba type of an output of samples whose number varies."""

    def __init__(self, dtype: np.dtype[Any], rank: int):
        self.number, self.rank = dtype.type, rank
        super().__init__(f"Items({dtype}, {rank})", VIEW.fields)


def _append_event(typing: Any, events: Any, values: Any) -> Any:
    """Generate the writing of one record at the end of an output of events."""
    record = events.record
    if len(values) != len(record.members):
        names = ", ".join(name for name, _ in record.members[2:])
        raise numba.TypingError(f"emit takes a sample index, then: {names}")

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        get = functools.partial(read_field, context, builder, VIEW, given[0])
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


def _append(items: Any, value: Any) -> Any:
    """Implement `Items.append` for kernels."""
    number, size = items.number, np.dtype(items.number).itemsize

    def append_number(items: Any, value: Any) -> None:
        if items.count >= items.room:
            raise IndexError("more items than steps; raise the port's per_step in setup")
        memory_at(items.data, items.room, number)[items.count] = value
        items.count += 1

    def append_array(items: Any, value: Any) -> None:
        if items.count >= items.room:
            raise IndexError("more items than steps; raise the port's per_step in setup")
        if value.size * size != items.item_bytes:
            raise ValueError("an appended item does not have the shape that setup gave the port")
        item = memory_at(items.data + items.count * items.item_bytes, value.size, number)
        for index, element in enumerate(value.flat):
            item[index] = element
        items.count += 1

    return append_array if items.rank else append_number


register_model(EventsType)(models.OpaqueModel)
register_model(ItemsType)(models.OpaqueModel)
overload_method(EventsType, "emit", strict=False)(_emit)
overload_method(ItemsType, "append", strict=False)(_append)
