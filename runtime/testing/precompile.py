"""Compiling ahead of time. A kernel's types are known only from a run, so small ones are made."""

import contextlib
import itertools
import math
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..block.base import Block
from ..block.signal import Signal
from ..engine import scheduler
from ..engine.scheduler import Stage, Writer
from ..engine.stream import Stream
from ..engine.wires import Wire
from ..errors import CorrflowError
from ..flowgraph import Flowgraph
from .fixtures import (
    LENGTH,
    RATE,
    example_block,
    example_files,
    example_inputs,
    example_types,
    noise_like,
)

_TRIAL_NUMBERS = 2**15  # enough for most blocks to get past their start, and soon done
_DESCRIBED = "rate", "start", "unit", "axes", "calendar"


def compile_block(cls: type[Block], number_type: str | None = None) -> None:
    """Compile for the defaults and each example, with and without optional ports.

    `number_type` is NumPy's character for the inputs' type. By default, every type is compiled.
    """
    spec = cls.spec
    first = spec.traits.examples[0]
    defaults = {name: value for name, value in first.items() if spec.parameters[name].required}
    tried = [defaults, *spec.traits.examples]
    if not spec.inputs and "dtype" in spec.parameters:
        tried += [defaults | {"dtype": name} for name in spec.parameters["dtype"].choices]
    with example_files() as folder, warnings.catch_warnings(action="ignore"):
        for settings, dtype in itertools.product(tried, number_type or example_types(cls)):
            inputs = example_inputs(cls, LENGTH, dtype)
            needed = {name: x for name, x in inputs.items() if not spec.inputs[name].optional}
            for given, outputs in (needed, None), (inputs, list(spec.outputs)):
                with contextlib.suppress(CorrflowError):  # the defaults may not suit this signal
                    stream = Stream(example_block(cls, settings, folder), RATE, 0, outputs)
                    stream.draws = False
                    stream.finish(**given)


def compile_for(block: Block, signals: Mapping[str, Signal], outputs: Sequence[str]) -> None:
    """Compile what a block needs for such inputs and outputs, by a short trial run."""
    cls = type(block)
    if cls.spec.traits.example_inputs:  # noise would not bring it to its main work
        examples = example_inputs(cls, LENGTH, next(iter(signals.values())).dtype.char)
        inputs = {name: examples[name] for name in signals if name in examples}
        stream = Stream(cls(**cls.spec.traits.examples[0]), RATE, 0, outputs)
    else:
        sampled = [signal for signal in signals.values() if not signal.is_events]
        lengths = [signal.length for signal in sampled if signal.length]
        lengths += [_TRIAL_NUMBERS // math.prod(signal.shape) for signal in sampled]
        length = max(min(lengths, default=LENGTH), 1)
        inputs = {n: noise_like(s, length, seed) for seed, (n, s) in enumerate(signals.items())}
        stream = Stream(block, None, 0, outputs)
        for name, signal in signals.items():
            stream.descriptions[name] = {field: getattr(signal, field) for field in _DESCRIBED}
    stream.draws = False
    with warnings.catch_warnings(action="ignore"):
        if signals:
            stream.finish(**inputs)
        else:
            stream(LENGTH)


def compile_runtime() -> None:
    """The scheduler, and what calls on arrays and streams use besides."""
    stage, wire = Stage(frame_steps=1), Wire(Signal(np.dtype(float)), "")
    scheduler.run_kernels(stage.address, 0, True)
    scheduler.run_channels(np.zeros((0, 2), np.int64), 0, 1)
    scheduler.start_steps(stage.address, 0)
    scheduler.end_steps(stage.address, 0)
    scheduler.input_steps(stage.address)
    writer = Writer(wire.address, per_step=1)
    scheduler.output_steps(writer.address)
    wire.require_finite("", "")
    for _ in range(2):
        wire.append(np.zeros(1))
    wire.resize(0)
    wire.batch = 1
    wire.publish()


def compile_example(path: Path) -> None:
    """Run a flowgraph that needs no device, and throw its outputs away."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        Flowgraph.load(path).prepare(out=folder, keep=()).execute(figures=False)
