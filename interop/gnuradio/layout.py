"""The ports that a block or a flowgraph has in GNU Radio, and the items on each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from corrflow.runtime import Block, BlockError, Flowgraph, InputError, Signal
from corrflow.runtime.block.context import Context, Services
from corrflow.runtime.block.ports import Port
from corrflow.runtime.block.signal import kind_of
from corrflow.runtime.block.spec import Spec
from corrflow.runtime.engine.arguments import sample_rate, whole_number
from corrflow.runtime.engine.graph_stream import GraphStream
from corrflow.runtime.engine.stream import Stream
from corrflow.runtime.errors import Problem, suggestion
from corrflow.runtime.plan.bind import bind

TAGGED = "tagged"
"""An extra output of blocks that find events: the signal that they came in, with them as tags."""
REPORT = "report"
"""The message port of a block without outputs, such as a score."""

ITEM_TYPES: dict[str, np.dtype[Any]] = {
    "real": np.dtype(np.float32),
    "complex": np.dtype(np.complex64),
    "integer": np.dtype(np.int32),
    "boolean": np.dtype(np.uint8),
}
"""GNU Radio's usual type for each kind of number."""


def item_type(signal: Signal) -> np.dtype[Any]:
    """One item of a GNU Radio stream. Channels and matrices become flat vectors."""
    number = ITEM_TYPES[kind_of(signal.dtype)]
    return np.dtype((number, (math.prod(signal.shape),))) if signal.shape else number


def sample_ports(ports: Mapping[str, Port], *, optional: bool) -> list[str]:
    return [n for n, port in ports.items() if port.kind != "events" and port.optional == optional]


def event_outputs(spec: Spec) -> list[str]:
    return [name for name, port in spec.outputs.items() if port.kind == "events"]


def can_tag(spec: Spec) -> bool:
    has_samples = any(port.kind != "events" for port in spec.ports.values())
    return has_samples and bool(event_outputs(spec)) and TAGGED not in spec.ports


class Layout:
    """A block or a flowgraph, checked against the streams that GNU Radio will connect to it.

    The arguments are those of `wrap`. Nothing is compiled or run. Raises `InputError`.
    """

    def __init__(
        self,
        subject: Block | Flowgraph,
        dtype: DTypeLike = np.float32,
        rate: float | None = None,
        inputs: Mapping[str, int] | None = None,
        outputs: Sequence[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
    ):
        if settings and isinstance(subject, Block):
            raise InputError("`settings` are for a flowgraph. Give a block its own parameters.")
        self.subject, self.settings, self.seed = subject, settings, seed
        spec = self.spec = subject.spec if isinstance(subject, Block) else subject.stream().spec
        if inputs is None:
            inputs = dict.fromkeys(sample_ports(spec.inputs, optional=False), 1)
        self.inputs = list(inputs)
        self.outputs = sample_ports(spec.outputs, optional=False) if outputs is None else [*outputs]
        self.events = event_outputs(spec)
        self.tags_events = TAGGED in self.outputs and can_tag(spec)
        own = [name for name in self.outputs if not (name == TAGGED and self.tags_events)]
        if not (inputs or own):  # a source makes its events along with its samples
            own = sample_ports(spec.outputs, optional=False)[:1]
        self.computed = [*own, *self.events]
        """The outputs that the stream returns, in its order."""
        try:
            self.rate = None if rate is None else sample_rate(rate)
            self._check_names(own)
            given = {name: self._input(name, dtype, length) for name, length in inputs.items()}
            self.signals = self._signals(given)
            """The signal at each port."""
        except BlockError as error:
            raise InputError(Problem(str(error), spec.name, error.parameter)) from error
        self.leader = (self.inputs or own)[0]
        """The port whose items tags count: the first input, or a source's first output."""
        if self.tags_events:
            self.signals[TAGGED] = self.signals[self.leader]

    def stream(self) -> Stream | GraphStream:
        options: dict[str, Any] = {"rate": self.rate, "seed": self.seed, "outputs": self.computed}
        if isinstance(self.subject, Block):
            return self.subject.stream(**options)
        return self.subject.stream(self.settings, **options)

    def items_per_sample(self, port: str) -> float:
        """A port's rate as a multiple of the leader's."""
        return self.signals[self.leader].period / self.signals[port].period

    def _check_names(self, outputs: list[str]) -> None:
        spec = self.spec
        for name, port in spec.inputs.items():
            if port.kind == "events" and not port.optional:
                raise BlockError(f"needs events at '{name}', and GNU Radio gives only samples.")
            if not (port.optional or name in self.inputs):
                raise BlockError(f"needs its input '{name}'.")
        sides = ("input", self.inputs, spec.inputs), ("output", outputs, spec.outputs)
        for side, names, ports in sides:
            known = [name for name, port in ports.items() if port.kind != "events"]
            for name in names:
                if name not in known:
                    hint = suggestion(name, known)
                    raise BlockError(f"has no {side} of samples '{name}'. {hint}".strip())
        if len({*self.outputs}) < len(self.outputs):
            raise BlockError("has each output only once. Connect it to several blocks.")
        if not (self.inputs or outputs):
            raise BlockError("has no port for samples.")

    def _input(self, name: str, dtype: DTypeLike, length: int) -> Signal:
        if np.dtype(dtype) not in (np.float32, np.complex64):
            raise BlockError(f"must be float32 or complex64, not {dtype}.", parameter="dtype")
        if not (length := whole_number(f"the vector length of '{name}'", length)):
            raise BlockError(f"the vector length of '{name}' must be at least 1.")
        kind = self.spec.inputs[name].kind
        number = np.dtype(bool if kind == "boolean" else ITEM_TYPES.get(kind, dtype))
        shape = (length,) if length > 1 else ()
        return Signal(number, shape, self.rate, endless=True, sources=frozenset(["input"]))

    def _signals(self, inputs: dict[str, Signal]) -> dict[str, Signal]:
        stream = self.stream()
        if isinstance(stream, GraphStream):
            return stream.signals_for(inputs)
        assert isinstance(self.subject, Block)
        quiet = Context(self.spec.name, Services(warn=lambda _: None))  # the run itself will warn
        try:
            return inputs | bind(self.subject, inputs, self.computed, quiet).signals
        except BlockError:
            finite = {name: replace(signal, endless=False) for name, signal in inputs.items()}
            inlets = bind(self.subject, finite, self.computed, quiet).inlets
            if not any(inlet.whole for inlet in inlets.values()):
                raise
        raise BlockError(
            "with these settings it needs the whole record, and GNU Radio's streams may be "
            "endless. See its help: a window, a template or a saved model may let it stream."
        )
