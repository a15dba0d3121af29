"""A block that is set up for the signals at its inputs, and ready to run."""

import functools
import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..block.base import Block
from ..block.geometry import Inlet, Outlet
from ..block.signal import Signal
from ..block.spec import Spec
from ..block.units import Duration
from ..errors import BlockError, suggestion
from .values import in_own_unit, timing_of


@dataclass
class Binding:
    """A block after its `setup`: the working copy, and the geometry of its ports."""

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
    """The steps in each call of `work`; 0 for any number."""
    batch: bool = False
    """A call may have several frames."""

    stepping: list[Inlet] = field(init=False)
    clock: Inlet | None = field(init=False)
    """The input that times the outputs."""
    whole_record: bool = field(init=False)

    def __post_init__(self) -> None:
        inlets = list(self.inlets.values())
        self.stepping = [inlet for inlet in inlets if inlet.stepping]
        self.clock = min(self.stepping or inlets, key=_clock_rank, default=None)
        self.whole_record = bool(inlets) and all(inlet.whole for inlet in inlets)

    @property
    def is_kernel(self) -> bool:
        return self.block.spec.is_kernel

    @property
    def step_limit(self) -> int | None:
        """The steps after which every output has the length that it declared."""
        if self.whole_record:
            return 1
        sampled = [o for o in self.outlets.values() if o.per_step and not o.varying]
        limits = [-(-o.length // o.per_step) for o in sampled if o.length is not None]
        return max(limits) if limits and len(limits) == len(sampled) else None

    @property
    def numbers_per_step(self) -> int:
        """The most numbers that a step takes from one input or gives to one output."""
        taken = [inlet.hop * math.prod(inlet.shape) for inlet in self.stepping]
        given = [outlet.per_step * math.prod(outlet.shape) for outlet in self.outlets.values()]
        return max(taken + given, default=0)

    @property
    def shifts_time(self) -> bool:
        """Whether an output's item may come from another item than the input's of that number."""
        return any(i.skip or i.overlap or i.hop > 1 for i in self.inlets.values()) or any(
            o.leading or o.length is not None for o in self.outlets.values()
        )

    def live_value(self, name: str, value: Any) -> Any:
        """A checked value for a parameter that may change during a run. Raises `BlockError`."""
        parameters = self.block.spec.parameters
        if name not in parameters or not parameters[name].param.live:
            live = [other for other, parameter in parameters.items() if parameter.param.live]
            message = f"'{name}' cannot change during a run. {suggestion(name, live)}"
            raise BlockError(message.strip())
        value = parameters[name].validate(value)
        if isinstance(value, Duration):
            signals = {port: inlet.signal for port, inlet in self.inlets.items()}
            value = in_own_unit(parameters[name], value, *timing_of(self.block, signals))
        if isinstance(value, str | None) or isinstance(getattr(self.block, name), str | None):
            raise BlockError(f"during a run, '{name}' can only go from one number to another.")
        return value

    def event_clock(self, name: str) -> tuple[float, float]:
        """The time of sample 0 and the time between samples, for an output of events."""
        return self.signals[name].start, self.signals[name].period


def _clock_rank(inlet: Inlet) -> tuple[bool, bool]:
    """An input with a rate is the best clock, and then one that ends."""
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


def check_lengths(lengths: Mapping[str, tuple[Inlet, int | None]]) -> None:
    """Refuse inputs whose lengths, where known, make for different numbers of steps."""
    known = [(name, inlet, n) for name, (inlet, n) in lengths.items() if n is not None]
    for name, inlet, length in known[1:]:
        first_name, first, first_length = known[0]
        if inlet.steps_in(length) != first.steps_in(first_length):
            raise BlockError(
                f"its inputs differ in length: '{first_name}' has {first_length:,} samples and "
                f"'{name}' has {length:,}. Cut the longer one."
            )
