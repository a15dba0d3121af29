"""At the ends of each parameter's range a block works or names the cause, with indices checked.

As a script, it tries the blocks that are named, each setting in a process of its own.
"""

import math
import os
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest

from corrflow.runtime import BlockError, CorrflowError, InputError, PlotSink
from corrflow.runtime.native.jit import on_compile
from corrflow.runtime.registry import default_registry
from corrflow.runtime.testing.fixtures import RATE, example_block, example_files, example_inputs

resource = pytest.importorskip("resource", reason="limits on a process need POSIX")

BLOCKS = {n: cls for n, cls in default_registry().all().items() if cls.spec.family != "live"}
LENGTH, SECONDS, BYTES = 1009, 10, 2**32


def ends_of(parameter):
    limits = parameter.limits
    if "integer" in parameter.kinds:
        yield limits.get("ge", limits.get("gt", -(10**12)) + 1)
        yield limits.get("le", limits.get("lt", 10**12) - 1)
    elif parameter.kinds.keys() & {"number", "complex"}:
        yield limits.get(
            "ge", max(np.nextafter(low := limits.get("gt", -1e30), math.inf), low + 1e-30)
        )
        yield limits.get("le", np.nextafter(limits.get("lt", 1e30), -math.inf))
        yield from [0.0] * (limits.get("ge", limits.get("gt", -1)) < 0)
    yield from parameter.choices
    if "boolean" in parameter.kinds:
        yield not parameter.default
    yield from [[0.0], [1e30, 1e-30]] * ("array" in parameter.kinds)


def fault_of(cls, settings, folder):
    """Empty if the block gives finite output, or refuses in its own words."""
    try:
        if not cls.spec.inputs and settings.get("length", 0) > LENGTH:
            settings = settings | {"length": LENGTH}
        block = example_block(cls, settings, folder, LENGTH)
        stream = block.stream(rate=RATE, outputs=list(cls.spec.outputs))
        stream.draws = False
        outputs = stream.finish(**example_inputs(cls, LENGTH, "d"))
        if isinstance(block, PlotSink):
            stream.state.panel()
    except CorrflowError as error:
        named = isinstance(error, InputError) or isinstance(error.__cause__, BlockError)
        diverged = cls.spec.traits.remedy and cls.spec.traits.remedy in str(error)
        return "" if named or diverged else str(error)
    except Exception as error:
        return repr(error)
    arrays = outputs if isinstance(outputs, tuple) else [outputs] * len(cls.spec.outputs)
    finite = all(np.isfinite(array).all() for array in arrays if not array.dtype.names)
    return "" if finite else "its output is not finite"


def allow_seconds(seconds):
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time() + seconds), -1))


def try_apart(cls, name, value, folder):
    label = f"{cls.spec.name}({name}={value})"
    if not (child := os.fork()):
        allow_seconds(SECONDS)
        resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with on_compile(lambda: allow_seconds(3 * SECONDS)):
            if fault := fault_of(cls, {**cls.spec.traits.examples[0], name: value}, folder):
                print(f"{label}: {fault:.200}", flush=True)
        os._exit(0)
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        print(f"{label}: crashed or took over {SECONDS} s (status {status})", flush=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", BLOCKS)
def test_ends_of_each_range(name):
    done = subprocess.run([sys.executable, __file__, name], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("", 0), done.stderr


if __name__ == "__main__":
    if "NUMBA_BOUNDSCHECK" not in os.environ:  # it is read on import
        threads = {"CORRFLOW_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        environment = {**os.environ, **threads, "NUMBA_BOUNDSCHECK": "1"}
        os.execve(sys.executable, [sys.executable, *sys.argv], environment)
    warnings.simplefilter("ignore")
    with example_files() as folder:
        for cls in (c for n, c in BLOCKS.items() if {n, c.spec.family} & {*sys.argv[1:]}):
            if fault := fault_of(cls, cls.spec.traits.examples[0], folder):  # compiles for all
                print(f"{cls.spec.name}: {fault:.200}", flush=True)
            for name, parameter in cls.spec.parameters.items():
                for value in ends_of(parameter):
                    try_apart(cls, name, value, folder)
