"""Compiling ahead of time. A kernel's types are known only from a run, so small ones are made."""

import contextlib
import itertools
import tempfile
import warnings
from pathlib import Path

import numpy as np

from ..block.base import Block
from ..engine.finite import all_finite, finite_at
from ..engine.scheduler import compile_scheduler
from ..engine.spreading import compile_tiles
from ..engine.stream import Stream
from ..errors import CorrflowError
from ..flowgraph import Flowgraph
from .fixtures import LENGTH, RATE, example_block, example_files, example_inputs, example_types


def compile_block(cls: type[Block]) -> None:
    """For its defaults and each example, in each number type, with and without optional ports."""
    spec = cls.spec
    first = spec.traits.examples[0]
    defaults = {name: value for name, value in first.items() if spec.parameters[name].required}
    tried = [defaults, *spec.traits.examples]
    if not spec.inputs and "dtype" in spec.parameters:
        tried += [defaults | {"dtype": name} for name in spec.parameters["dtype"].choices]
    with example_files() as folder, warnings.catch_warnings(action="ignore"):
        for settings, dtype in itertools.product(tried, example_types(cls)):
            inputs = example_inputs(cls, LENGTH, dtype)
            needed = {name: x for name, x in inputs.items() if not spec.inputs[name].optional}
            for given, outputs in (needed, None), (inputs, list(spec.outputs)):
                with contextlib.suppress(CorrflowError):  # the defaults may not suit this signal
                    stream = Stream(example_block(cls, settings, folder), RATE, 0, outputs)
                    stream.draws = False
                    stream.finish(**given)


def compile_runtime() -> None:
    """The scheduler, and what calls on arrays and streams use besides."""
    compile_scheduler()
    compile_tiles()
    for dtype, writeable in itertools.product("fd", (True, False)):
        values = np.zeros(1, dtype)
        values.flags.writeable = writeable
        all_finite(values)
    finite_at(0, 0, 0)


def compile_example(path: Path) -> None:
    """Run a flowgraph that needs no device, and throw its outputs away."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        Flowgraph.load(path).prepare(out=folder, keep=()).execute(figures=False)
