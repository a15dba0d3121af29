"""A block set up for the signals at its inputs."""

import dataclasses
import functools
import inspect
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import array_bytes, read_only
from ..block.base import Block, working_copy
from ..block.context import Context
from ..block.geometry import Inlet, Outlet
from ..block.ports import Port, event_fields
from ..block.signal import Signal
from ..block.spec import Spec
from ..errors import BlockError
from ..limits import MAX_GRAPH_BYTES

MAX_ITEM_BYTES = 2**28
_EVENT_FRAME = 1024  # channels take turns by frames, which fixes the order of their events


@dataclass
class Binding:
    block: Block
    """The working copy; with several channels, the first channel's."""
    inlets: dict[str, Inlet]
    outlets: dict[str, Outlet]
    precision: np.dtype[Any]
    signals: dict[str, Signal] = field(default_factory=dict)
    """What each output gives."""
    channels: list["Binding"] = field(default_factory=list)
    """One binding for each channel, where a block for single samples is given several."""
    frame: int = 0
    batch: bool = False

    stepping: list[Inlet] = field(init=False)
    clock: Inlet | None = field(init=False)
    """The input that times the outputs."""
    whole_record: bool = field(init=False)

    def __post_init__(self) -> None:
        inlets = list(self.inlets.values())
        self.stepping = [inlet for inlet in inlets if inlet.stepping]
        self.clock = min(self.stepping or inlets, key=_least_timely, default=None)
        self.whole_record = bool(inlets) and all(inlet.whole for inlet in inlets)

    @property
    def is_kernel(self) -> bool:
        return self.block.spec.is_kernel

    @property
    def step_limit(self) -> int | None:
        """The steps after which every output has the length that it declared."""
        if self.whole_record:
            return 1
        sampled = [o for o in self.outlets.values() if o.per_step and not o.dtype.names]
        limits = [-(-o.length // o.per_step) for o in sampled if o.length is not None]
        return max(limits) if limits and len(limits) == len(sampled) else None

    def event_clock(self, name: str) -> tuple[float, float]:
        """The time of sample 0 and the time between samples, for an output of events."""
        return self.signals[name].start, self.signals[name].period


def _least_timely(inlet: Inlet) -> tuple[bool, bool]:
    return not inlet.signal.rate, inlet.signal.endless


def call_hook(block: Block, hook: str, ports: Mapping[str, Any]) -> Any:
    """Call a method, if the block has it, with the ports that it names."""
    if (names := _hook_arguments(block.spec, hook)) is None:
        return None
    return getattr(block, hook)(*map(ports.get, names))


@functools.cache
def _hook_arguments(spec: Spec, hook: str) -> list[str] | None:
    cls = spec.cls
    if not hasattr(cls, hook):
        return None
    names = list(inspect.signature(getattr(cls, hook)).parameters)[1:]
    if unknown := [name for name in names if name not in spec.ports]:
        raise TypeError(f"{cls.__name__}.{hook} names '{unknown[0]}', which is not a port of work.")
    return names


def bind(
    block: Block, signals: Mapping[str, Signal], wanted: Collection[str], context: Context
) -> Binding:
    """Run a block's `setup`. Optional outputs exist only if `wanted`. Raises `BlockError`."""
    spec = block.spec
    for name, signal in signals.items():
        if refusal := spec.inputs[name].refusal(signal):
            raise BlockError(f"input '{name}' {refusal}.", parameter=name)
    shapes = {signal.shape for signal in signals.values()}
    spread = [name for name, s in signals.items() if s.shape and spec.inputs[name].rank == 0]
    if spread and not (spec.traits.elementwise and len(shapes) == 1):
        return _bind_channels(block, signals, spread, wanted, context)

    copy = working_copy(block, context)
    dtypes = _dtypes(*_working_kind(block, signals))
    precision = dtypes["real"]
    for name, value in block.parameters.items():
        if isinstance(value, np.ndarray):
            dtype = dtypes["complex" if value.dtype.kind == "c" else "real"]
            setattr(copy, name, read_only(value.astype(dtype, copy=False)))

    inlets = {}
    for name, port in spec.inputs.items():
        if (given := signals.get(name)) is not None:
            shape = given.shape or ((1,) if port.rank == 1 else ())
            dtype = dtypes.get(port.kind, given.dtype)
            inlets[name] = Inlet(name, given, dtype, shape, free=given.is_events)
    first = next(iter(inlets.values()), None)
    outlets = {
        name: _default_outlet(port, first, dtypes, spec.traits.elementwise)
        for name, port in spec.outputs.items()
        if not port.optional or name in wanted
    }
    ports: dict[str, Inlet | Outlet] = {**inlets, **outlets}
    call_hook(copy, "setup", ports)
    for port_view in ports.values():
        port_view.dtype = np.dtype(port_view.dtype)
    if not inlets and outlets:  # a source decides its own precision
        leader, *others = outlets.values()
        for outlet in others:
            _follow(outlet, leader)
        given_dtype = leader.dtype
        precision = np.finfo(given_dtype).dtype if given_dtype.kind in "fc" else precision

    binding = Binding(copy, inlets, outlets, precision)
    frames = [inlet.frame for inlet in inlets.values()] + [o.frame for o in outlets.values()]
    binding.frame = max(frames, default=0)
    binding.batch = any(inlet.batch for inlet in inlets.values())
    _check(binding)
    binding.signals = {name: _signal_of(outlet, binding) for name, outlet in outlets.items()}
    return binding


def _working_kind(block: Block, signals: Mapping[str, Signal]) -> tuple[bool, bool]:
    """Whether the block computes in single precision, and whether its `Number`s are complex."""
    floats = {signal.dtype.char for signal in signals.values() if signal.dtype.kind in "fc"}
    inputs = block.spec.inputs
    is_complex = any(s.dtype.kind == "c" and inputs[n].kind == "number" for n, s in signals.items())
    is_complex |= any(
        isinstance(value, complex) or (isinstance(value, np.ndarray) and value.dtype.kind == "c")
        for value in vars(block).values()
    )
    return bool(floats) and floats <= {"e", "f", "F"}, is_complex


@functools.cache
def _dtypes(single: bool, is_complex: bool) -> Mapping[str, np.dtype[Any]]:
    """For each kind of port."""
    real, paired = ("f", "F") if single else ("d", "D")
    kinds = {"real": real, "complex": paired, "number": paired if is_complex else real}
    return {kind: np.dtype(c) for kind, c in (kinds | {"integer": "i8", "boolean": "?"}).items()}


def _default_outlet(
    port: Port, first: Inlet | None, dtypes: Mapping[str, Any], elementwise: bool
) -> Outlet:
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


def _follow(outlet: Outlet, leader: Outlet) -> None:
    """A source's other outputs of samples keep to its first, where they say nothing else."""
    if outlet.dtype.names or not (outlet.per_step and leader.per_step):
        return
    if outlet.length is None and not outlet.endless:
        outlet.endless = leader.endless
        if leader.length is not None:
            outlet.length = -(-leader.length * outlet.per_step // leader.per_step)
    outlet.rate = outlet.rate or (leader.rate and leader.rate * outlet.per_step / leader.per_step)


def _check(binding: Binding) -> None:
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
    for index, a in enumerate(binding.stepping):
        for b in binding.stepping[:index]:
            timed = a.signal.rate and b.signal.rate
            related = not (a.signal.rate or b.signal.rate) and a.signal.sources & b.signal.sources
            if (timed or related) and not math.isclose(
                a.hop * a.signal.period, b.hop * b.signal.period
            ):
                paces = (
                    "" if timed else f" ({b.signal.pace:g} and {a.signal.pace:g} per source sample)"
                )
                raise BlockError(
                    f"the rates of its inputs do not agree: '{b.name}' gets {b.signal} and "
                    f"'{a.name}' gets {a.signal}{paces}. Resample one of them."
                )
    check_lengths({i.name: (i, i.length) for i in binding.stepping if not i.signal.endless})


def check_lengths(lengths: Mapping[str, tuple[Inlet, int | None]]) -> None:
    known = [(name, inlet, n) for name, (inlet, n) in lengths.items() if n is not None]
    for name, inlet, length in known[1:]:
        first_name, first, first_length = known[0]
        if inlet.steps_in(length) != first.steps_in(first_length):
            raise BlockError(
                f"its inputs differ in length: '{first_name}' has {first_length:,} samples and "
                f"'{name}' has {length:,}. Cut the longer one."
            )


def _signal_of(outlet: Outlet, binding: Binding) -> Signal:
    described = outlet.dtype, outlet.shape
    labels: dict[str, Any] = {"unit": outlet.unit, "axes": outlet.axes}
    if (clock := binding.clock) is None:
        own = frozenset([binding.block.context.name])
        # A source's events are on the clock of its samples.
        timed = next(iter(binding.outlets.values())) if outlet.dtype.names else outlet
        count = None if outlet.dtype.names else outlet.length
        return Signal(
            *described, timed.rate, timed.shift, count, timed.endless, sources=own, **labels
        )

    given, length = clock.signal, outlet.length
    inlets = binding.stepping or list(binding.inlets.values())
    finite = [inlet for inlet in inlets if not inlet.signal.endless]
    ratio, start = 1.0, given.start + outlet.shift
    if binding.whole_record and not outlet.dtype.names:
        length = given.length if length is None else length
    elif clock.stepping and outlet.per_step and not outlet.dtype.names:
        ratio = outlet.per_step / clock.hop
        start += clock.skip * given.period
        natural = next(
            (i.items_for(i.length, outlet.per_step) for i in finite if i.length is not None), None
        )
        if finite:
            length = natural if natural is None or length is None else min(natural, length)
    endless = not finite and binding.step_limit is None
    rate = outlet.rate or (given.rate and given.rate * ratio)
    sources = frozenset().union(*(inlet.signal.sources for inlet in inlets))
    pace = given.pace * ratio
    if outlet.dtype.names and given.length is not None:
        labels["searched"] = given.start, given.start + given.length * given.period
    elif outlet.dtype.names:
        labels["searched"] = given.searched
    return Signal(*described, rate, start, length, endless, pace=pace, sources=sources, **labels)


def _bind_channels(
    block: Block,
    signals: Mapping[str, Signal],
    spread: list[str],
    wanted: Collection[str],
    context: Context,
) -> Binding:
    model = signals[spread[0]]
    for name in spread:
        if signals[name].shape != model.shape or len(model.shape) > 1:
            raise BlockError(
                f"cannot pair '{spread[0]}', with {model}, and '{name}', with {signals[name]}."
            )
    single = {
        n: dataclasses.replace(s, shape=(), axes=()) if n in spread else s
        for n, s in signals.items()
    }
    contexts = (Context(f"{context.name}[{n}]", context.services) for n in range(model.shape[0]))
    first = bind(block, single, wanted, next(contexts))
    if array_bytes(first.block) * model.shape[0] > MAX_GRAPH_BYTES:
        raise BlockError(
            f"would need too much memory for {model.shape[0]:,} channels; the limit is "
            f"{MAX_GRAPH_BYTES >> 30} GiB."
        )
    channels = [first, *(bind(block, single, wanted, each) for each in contexts)]
    inlets = {
        name: dataclasses.replace(inlet, signal=signals[name], shape=model.shape)
        if name in spread
        else inlet
        for name, inlet in first.inlets.items()
    }
    binding = dataclasses.replace(first, inlets=inlets, outlets={}, signals={}, channels=channels)
    for name, outlet in first.outlets.items():
        changes: dict[str, Any] = {"shape": model.shape + outlet.shape}
        changes["axes"] = model.axes and model.axes + outlet.axes
        if outlet.dtype.names:
            changes = {"dtype": np.dtype([*outlet.dtype.descr, ("channel", np.int64)])}
            binding.frame = binding.frame or _EVENT_FRAME
        binding.outlets[name] = dataclasses.replace(outlet, **changes)
        binding.signals[name] = dataclasses.replace(first.signals[name], **changes)
    return binding
