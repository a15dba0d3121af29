"""Long calls go in tiles and on threads. The conformance check's inputs are too short for that."""

import numpy as np
import pytest

from corrflow.runtime import RunError
from corrflow.runtime.registry import default_registry
from corrflow.runtime.testing.fixtures import RATE, example_block, example_files, example_inputs

KERNELS = {
    name: cls
    for name, cls in default_registry().all().items()
    if cls.spec.is_kernel and cls.spec.inputs and cls.spec.outputs
}


def streamed(block, inputs):
    stream = block.stream(rate=RATE)
    pieces = zip(*(np.array_split(x, 97) for x in inputs.values()), strict=True)
    parts = [*(stream(**dict(zip(inputs, p, strict=True))) for p in pieces), stream.finish()]
    if isinstance(parts[0], tuple):
        return tuple(map(np.concatenate, zip(*parts, strict=True)))
    return np.concatenate(parts)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", KERNELS)
def test_long_calls_equal_a_stream(name, monkeypatch):
    monkeypatch.setenv("CORRFLOW_THREADS", "3")
    cls = KERNELS[name]
    given = example_inputs(cls, 700_001, "d")
    inputs = {port: x for port, x in given.items() if not cls.spec.inputs[port].optional}
    with example_files() as folder:
        for settings in cls.spec.traits.examples:
            block = example_block(cls, settings, folder)
            inputs = given if "formula" in settings else inputs
            expected = streamed(block, inputs)
            np.testing.assert_equal(block(rate=RATE, **inputs), expected)
    if not cls.spec.traits.accepts_nan:
        port, x = next(iter(inputs.items()))
        x[len(x) * 3 // 4] = np.inf
        with pytest.raises(RunError, match=f"its input '{port}'") as failure:
            block(rate=RATE, **inputs)
        assert failure.value.sample == len(x) * 3 // 4
