"""Setting a block up for the signals at its inputs: number types, ports, `setup` and checks."""

import dataclasses
import functools
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..arrays import array_bytes, read_only
from ..block.array_values import FileArray
from ..block.base import Block, working_copy
from ..block.context import Context
from ..block.geometry import Inlet, Outlet
from ..block.ports import Port, event_fields
from ..block.signal import Signal
from ..block.units import Duration
from ..errors import BlockError
from ..limits import MAX_GRAPH_BYTES, MAX_ITEM_BYTES
from .binding import Binding, call_hook, check_lengths
from .propagation import on_one_calendar, signal_of
from .values import at_signal_rate, in_own_unit, timing_of

_EVENT_FRAME = 1024  # channels take turns by frames, which fixes the order of their events

NumberTypes = Mapping[str, np.dtype[Any]]
"""The type that each kind of port has."""


def bind(
    block: Block, signals: Mapping[str, Signal], wanted: Collection[str], context: Context
) -> Binding:
    """Run a block's `setup`. Optional outputs exist only if `wanted`. Raises `BlockError`."""
    spec, signals, with_channels = block.spec, on_one_calendar(signals), []
    for name, signal in signals.items():
        if refusal := spec.inputs[name].refusal(signal):
            raise BlockError(f"input '{name}' {refusal}.", parameter=name)
        if signal.shape and spec.inputs[name].rank == 0 and not block.joins_channels(name):
            with_channels.append(name)
    if with_channels:
        shapes_agree = len({signal.shape for signal in signals.values()}) == 1
        if not (spec.traits.elementwise and shapes_agree):
            return _bind_channels(block, signals, with_channels, wanted, context)

    dtypes = _number_types(block, signals)
    copy = _prepared_copy(block, signals, dtypes, context)
    inlets, outlets = _default_ports(block, signals, wanted, dtypes)
    ports: dict[str, Inlet | Outlet] = {**inlets, **outlets}
    call_hook(copy, "setup", ports)

    binding = Binding(copy, inlets, outlets, dtypes["real"])
    for port in ports.values():
        port.dtype = np.dtype(port.dtype)
        binding.frame = max(binding.frame, port.frame)
    for inlet in inlets.values():
        binding.batch |= inlet.batch
    for name, outlet in outlets.items():
        outlet.varying = spec.outputs[name].varying or outlet.dtype.names is not None
    if outlets and not inlets:
        _follow_first_output(binding)
    _check_ports(binding)
    if len(binding.stepping) > 1:
        _check_inputs_agree(binding.stepping)
    binding.signals = {name: signal_of(outlet, binding) for name, outlet in outlets.items()}
    return binding


def _number_types(block: Block, signals: Mapping[str, Signal]) -> NumberTypes:
    """Single precision if all floating inputs have it, and complex if any `Number` is."""
    has_single = has_double = is_complex = False
    for name, signal in signals.items():
        has_single |= signal.dtype.char in "efF"
        has_double |= signal.dtype.char in "dgDG"
        is_complex |= signal.dtype.kind == "c" and block.spec.inputs[name].kind == "number"
    for value in vars(block).values():
        if isinstance(value, complex | np.ndarray):
            is_complex |= isinstance(value, complex) or value.dtype.kind == "c"
    return _number_types_for(has_single and not has_double, is_complex)


@functools.cache
def _number_types_for(single: bool, is_complex: bool) -> NumberTypes:
    real, paired = ("f", "F") if single else ("d", "D")
    kinds = {"real": real, "complex": paired, "number": paired if is_complex else real}
    return {kind: np.dtype(c) for kind, c in (kinds | {"integer": "i8", "boolean": "?"}).items()}


def _prepared_copy(
    block: Block, signals: Mapping[str, Signal], dtypes: NumberTypes, context: Context
) -> Block:
    """A working copy whose durations are plain numbers, and whose arrays suit the signal."""
    copy = working_copy(block, context)
    for name, parameter in block.spec.parameters.items():
        value = getattr(block, name)
        if isinstance(value, Duration):
            setattr(copy, name, in_own_unit(parameter, value, *timing_of(block, signals)))
        elif isinstance(value, np.ndarray):
            dtype = dtypes["complex" if value.dtype.kind == "c" else "real"]
            if isinstance(value, FileArray):
                value = at_signal_rate(parameter, value, timing_of(block, signals)[0], context)
            setattr(copy, name, read_only(value.astype(dtype, copy=False)))
    return copy


def _default_ports(
    block: Block, signals: Mapping[str, Signal], wanted: Collection[str], dtypes: NumberTypes
) -> tuple[dict[str, Inlet], dict[str, Outlet]]:
    """The ports as `setup` finds them."""
    spec, inlets, outlets = block.spec, {}, {}
    for name, port in spec.inputs.items():
        if (given := signals.get(name)) is not None:
            shape = given.shape or ((1,) if port.rank == 1 else ())
            dtype = dtypes.get(port.kind, given.dtype)
            inlets[name] = Inlet(name, given, dtype, shape, free=given.is_events)
    first = next(iter(inlets.values()), None)
    for name, port in spec.outputs.items():
        if not port.optional or name in wanted:
            outlets[name] = _default_outlet(port, first, dtypes, spec.traits.elementwise)
    return inlets, outlets


def _default_outlet(
    port: Port, first: Inlet | None, dtypes: NumberTypes, elementwise: bool
) -> Outlet:
    """An output like the first input, as far as its annotation allows."""
    if port.kind == "events":
        plain: dict[Any, Any] = {str: "U64", int: np.int64}
        fields = [
            (name, dtypes[kind.kind] if isinstance(kind, Port) else plain.get(kind, kind))
            for name, kind in event_fields(port).items()
        ]
        return Outlet(port.name, np.dtype([("start", np.int64), ("time", np.float64), *fields]))
    outlet = Outlet(port.name, dtypes.get(port.kind, first.dtype if first else dtypes["real"]))
    if first:
        outlet.unit = first.signal.unit if outlet.dtype.kind in "fc" else ""
        if elementwise or port.rank in (None, len(first.shape)):
            outlet.shape, outlet.axes = first.shape, first.signal.axes
    return outlet


def _follow_first_output(source: Binding) -> None:
    """A source takes its precision from its first output, and the others keep step with that."""
    leader, *others = source.outlets.values()
    if leader.dtype.kind in "fc":
        source.precision = np.finfo(leader.dtype).dtype
    for outlet in others:
        if outlet.varying or not (outlet.per_step and leader.per_step):
            continue
        if outlet.length is None and not outlet.endless:
            outlet.endless = leader.endless
            if leader.length is not None:
                outlet.length = -(-leader.length * outlet.per_step // leader.per_step)
        if leader.rate and not outlet.rate:
            outlet.rate = leader.rate * outlet.per_step / leader.per_step


def _check_ports(binding: Binding) -> None:
    """Refuse what a block's `setup` has asked for, if the runtime cannot give it."""
    for inlet in binding.inlets.values():
        inlet.free &= not inlet.whole
        if inlet.whole and inlet.signal.endless:
            raise BlockError(
                f"needs the whole record, but '{inlet.name}' is endless. Give its source a length."
            )
        if inlet.free and binding.is_kernel:
            raise BlockError(f"a kernel can take '{inlet.name}' only in step or whole.")
    for outlet in binding.outlets.values():
        if math.prod(outlet.shape) * outlet.dtype.itemsize > MAX_ITEM_BYTES:
            raise BlockError(
                f"one item of '{outlet.name}' would take over {MAX_ITEM_BYTES >> 20} MiB."
            )


def _check_inputs_agree(stepping: list[Inlet]) -> None:
    """Inputs that keep step must take the same time for a step, and have as many of them."""
    for index, later in enumerate(stepping):
        for earlier in stepping[:index]:
            a, b = earlier.signal, later.signal
            both_timed = a.rate and b.rate
            # Without rates, signals can be compared only if they come from the same source.
            related = not (a.rate or b.rate) and a.sources & b.sources
            in_step = math.isclose(earlier.hop * a.period, later.hop * b.period)
            if (both_timed or related) and not in_step:
                paces = "" if both_timed else f" ({a.pace:g} and {b.pace:g} per source sample)"
                raise BlockError(
                    f"the rates of its inputs do not agree: '{earlier.name}' gets {a} and "
                    f"'{later.name}' gets {b}{paces}. Resample one of them."
                )
    check_lengths({i.name: (i, i.length) for i in stepping if not i.signal.endless})


def _bind_channels(
    block: Block,
    signals: Mapping[str, Signal],
    with_channels: list[str],
    wanted: Collection[str],
    context: Context,
) -> Binding:
    """Bind a block for single samples once for each channel of the inputs that have several."""
    wide = signals[with_channels[0]]
    for name in with_channels:
        if signals[name].shape != wide.shape or len(wide.shape) > 1:
            raise BlockError(
                f"cannot pair '{with_channels[0]}', with {wide}, and '{name}', with "
                f"{signals[name]}."
            )
    single = {
        n: dataclasses.replace(s, shape=(), axes=()) if n in with_channels else s
        for n, s in signals.items()
    }
    contexts = (Context(f"{context.name}[{n}]", context.services) for n in range(wide.shape[0]))
    first = bind(block, single, wanted, next(contexts))
    if varying := [n for n, o in first.outlets.items() if o.varying and not o.dtype.names]:
        raise BlockError(
            f"takes one channel at a time, as each would give another number of '{varying[0]}'."
        )
    if array_bytes(first.block) * wide.shape[0] > MAX_GRAPH_BYTES:
        raise BlockError(
            f"would need too much memory for {wide.shape[0]:,} channels; the limit is "
            f"{MAX_GRAPH_BYTES >> 30} GiB."
        )
    channels = [first, *(bind(block, single, wanted, each) for each in contexts)]
    inlets = {
        name: dataclasses.replace(inlet, signal=signals[name], shape=wide.shape)
        if name in with_channels
        else inlet
        for name, inlet in first.inlets.items()
    }
    binding = dataclasses.replace(first, inlets=inlets, outlets={}, signals={}, channels=channels)
    for name, outlet in first.outlets.items():
        changes: dict[str, Any] = {"shape": wide.shape + outlet.shape}
        changes["axes"] = wide.axes and wide.axes + outlet.axes
        if outlet.dtype.names:
            changes = {"dtype": np.dtype([*outlet.dtype.descr, ("channel", np.int64)])}
            binding.frame = binding.frame or _EVENT_FRAME
        binding.outlets[name] = dataclasses.replace(outlet, **changes)
        binding.signals[name] = dataclasses.replace(first.signals[name], **changes)
    return binding
