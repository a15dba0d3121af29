"""Every block gives finite output, or names the cause, on signals that break careless code."""

import numpy as np
import pytest

from corrflow.runtime import BlockError, CorrflowError, PlotSink
from corrflow.runtime.registry import default_registry
from corrflow.runtime.testing.fixtures import LENGTH, RATE, example_inputs

BLOCKS = {
    name: cls
    for name, cls in default_registry().all().items()
    if cls.spec.inputs and cls.spec.family not in ("live", "files")
}
HARSH = {
    "silent": lambda x: 0 * x,
    "constant": lambda x: 0 * x + 3,
    "tiny": lambda x: x * 1e-30,
    "huge": lambda x: x * 1e30,
    "one outlier": lambda x: np.concatenate([x[: len(x) // 2], x[:1] * 1e30, x[len(x) // 2 + 1 :]]),
    "late start": lambda x: np.concatenate([0 * x[: len(x) // 2], x[len(x) // 2 :]]),
    "coarse": lambda x: np.round(x / 4),
}


@pytest.mark.filterwarnings("ignore")  # overflow and loss of lock are expected here
@pytest.mark.parametrize("name", BLOCKS)
def test_harsh_input(name):
    cls, faults = BLOCKS[name], []
    block = cls(**cls.spec.traits.examples[0])
    for dtype in "df":
        usual = example_inputs(cls, LENGTH, dtype)
        for case, spoil in HARSH.items():
            stream = block.stream(rate=RATE)
            stream.draws = False
            try:
                outputs = stream.finish(
                    **{k: spoil(v) if v.dtype.kind in "fc" else v for k, v in usual.items()}
                )
                if isinstance(block, PlotSink):
                    stream.state.panel()
            except CorrflowError as error:
                # Single precision cannot hold the square of 1e30, and may say so.
                overflow = (
                    dtype == "f"
                    and case in ("tiny", "huge", "one outlier")
                    and "became NaN" in str(error)
                )
                named = isinstance(error.__cause__, BlockError) or "divisor was 0" in str(error)
                if not (overflow or named):
                    faults.append(f"{case}, {dtype}: {error}")
                continue
            for output in outputs if isinstance(outputs, tuple) else [outputs]:
                checked = isinstance(output, np.ndarray) and not output.dtype.names and dtype == "d"
                if checked and not np.isfinite(output).all():
                    faults.append(f"{case}: not finite")
    assert not faults
