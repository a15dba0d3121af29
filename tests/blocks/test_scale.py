"""A block that chooses its own settings does the same to microvolts as to volts."""

import numpy as np
import pytest

from corrflow.runtime.registry import default_registry
from corrflow.runtime.testing.fixtures import LENGTH, RATE, example_inputs

BLOCKS = {
    name: cls
    for name, cls in default_registry().all().items()
    if cls.spec.inputs and cls.spec.outputs and cls.spec.family != "live"
    if any(isinstance(v, str) and v == "auto" for v in cls.spec.defaults.values())
}
UNITLESS = {"known", "labels", "x_weights", "y_weights"}


def results(block, inputs, scale):
    """Each output, and each field of one that has events."""
    scaled = {
        name: x * scale if x.dtype.kind in "fc" and name not in UNITLESS else x
        for name, x in inputs.items()
    }
    if block.spec.name == "parzen_density":
        block = block.replace(at=block.at * scale)
    names = list(block.spec.outputs)
    outputs = block(rate=RATE, outputs=names, **scaled)
    for name, output in zip(names, outputs if names[1:] else [outputs], strict=True):
        for field in output.dtype.names or [""]:
            yield f"{name} {field}".strip(), output[field] if field else output


def follows(before, after, scale):
    """Whether it has gained a whole power of the scale or, as an entropy does, of its logarithm."""
    if before.shape != after.shape or before.dtype.kind not in "fc":
        return np.array_equal(before, after)
    candidates = [after / scale**power for power in range(-6, 7)]
    candidates += [after - power * np.log(scale) for power in range(1, 4)]
    return any(np.linalg.norm(c - before) <= 1e-5 * np.linalg.norm(before) for c in candidates)


@pytest.mark.filterwarnings("ignore")  # an equalizer fed with noise says that it has no lock
@pytest.mark.parametrize("name", BLOCKS)
def test_equivariant_to_scale(name):
    cls = BLOCKS[name]
    block, inputs = cls(**cls.spec.traits.examples[0]), example_inputs(cls, LENGTH, "d")
    usual = dict(results(block, inputs, 1.0))
    for scale in 2.0**-24, 2.0**24:
        found = results(block, inputs, scale)
        assert [port for port, after in found if not follows(usual[port], after, scale)] == []
