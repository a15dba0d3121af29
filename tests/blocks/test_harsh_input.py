"""Every block takes ordinary input, and gives finite output on signals that break careless code.

A block may refuse a harsh signal only if `REFUSALS` lists it, with words that name the cause.
"""

import numpy as np
import pytest

from corrflow.runtime import CorrflowError, PlotSink
from corrflow.runtime.registry import default_registry
from corrflow.runtime.testing.fixtures import LENGTH, RATE, example_inputs

BLOCKS = {
    name: cls
    for name, cls in default_registry().all().items()
    if cls.spec.inputs and cls.spec.family not in ("live", "files")
}
CASES = {
    "ordinary": lambda x: x,
    "silent": lambda x: 0 * x,
    "constant": lambda x: 0 * x + 3,
    "tiny": lambda x: x * 1e-30,
    "huge": lambda x: x * 1e30,
    "one outlier": lambda x: np.concatenate([x[: len(x) // 2], x[:1] * 1e30, x[len(x) // 2 + 1 :]]),
    "late start": lambda x: np.concatenate([0 * x[: len(x) // 2], x[len(x) // 2 :]]),
    "coarse": lambda x: np.round(x / 4),
}

FLAT = ["silent", "constant"]
COUNTERS = ["bit_error_counter", "symbol_error_counter"]
EQUALIZERS = [
    "cma_equalizer", "correntropy_cma_equalizer", "lms_equalizer", "mcc_equalizer", "mee_equalizer",
]  # fmt: skip
FITTED_TO_A_RECORD = [
    "ica", "mcc_network", "mee_network", "mse_network", "online_ica", "parzen_classifier",
    "qmi_features", "qmi_network", "svm_classifier", "template_classifier",
]  # fmt: skip
ONLINE_NETWORKS = ["online_mcc_network", "online_mee_network", "online_mse_network"]
REGRESSIONS = [
    "correntropy_regression", "correntropy_wiener_filter", "least_squares_regression",
    "rbf_network", "wiener_filter",
]  # fmt: skip

# The blocks, the cases that they must refuse, and the words that the error must have.
REFUSALS = [
    # A constant has no scale, and there is nothing to learn from it.
    (FITTED_TO_A_RECORD, FLAT, "cannot learn from an input that is constant"),
    (ONLINE_NETWORKS, FLAT, "its input or its target is constant"),
    (REGRESSIONS, FLAT, "cannot learn from channel 0, which is constant"),
    (["correntropy_temporal_pca", "temporal_pca"], FLAT, "components in a constant signal"),
    (["cs_clustering"], FLAT, "clusters of an input that is constant"),
    (["renyi_entropy", "shannon_entropy"], FLAT, "kernel size for constant input"),
    (["information_potential", "parzen_density"], [*FLAT, "late start"], "first window, which is"),
    # Rounding leaves these examples all zero too.
    (["correntropy_mace", "mace"], [*FLAT, "late start", "coarse"], "image 0, which is blank"),
    (COUNTERS, [*FLAT, "coarse"], "constellation: cannot be told from 4096 known symbols"),
    # The odd value in the truth is a 17th point of 16-QAM.
    (["bit_error_counter"], ["one outlier", "late start"], "no whole number of bits"),
    (["add_noise"], ["silent"], "so it has no SNR"),
    (["divergence"], ["silent"], "weights must not be negative, or all zero"),
    (["divide"], ["silent", "late start", "coarse"], "Its divisor was 0"),
    (["cma_equalizer"], ["one outlier"], "diverged. Use CorrentropyCMAEqualizer"),
]
# Single precision cannot hold the square of 1e30, nor that of 1e-30.
REFUSALS_IN_SINGLE_PRECISION = [
    ([*EQUALIZERS, "correntropy_matching_equalizer"], ["tiny", "huge"], "use double precision"),
    (["correntropy_cma_equalizer"], ["one outlier"], "use double precision"),
    (["welch_spectrum"], ["huge", "one outlier"], "use double precision"),
    (["information_forces", "information_potential"], ["tiny"], "Use double precision"),
    (["linear_predictor"], ["one outlier"], "Clip the signal's outliers first"),
]
# Plain arithmetic gives infinity for a product of 1e60 in single precision, as NumPy's does.
OVERFLOWS = [
    (name, case, "f") for name in ("multiply", "power") for case in ("huge", "one outlier")
]


def expected_refusal(name, case, dtype):
    listed = REFUSALS + REFUSALS_IN_SINGLE_PRECISION if dtype == "f" else REFUSALS
    return next((words for names, cases, words in listed if name in names and case in cases), None)


def outputs_of(block, inputs):
    stream = block.stream(rate=RATE)
    stream.draws = False
    outputs = stream.finish(**inputs)
    if isinstance(block, PlotSink):
        stream.state.panel()
    return outputs if isinstance(outputs, tuple) else [outputs]


def fault_in(block, inputs, refusal):
    """What is wrong with the block's answer to these inputs, or None."""
    try:
        outputs = outputs_of(block, inputs)
    except CorrflowError as error:
        return None if refusal and refusal in str(error) else f"refused: {error}"
    if refusal:
        return f"accepted, though it should say {refusal!r}"
    samples = [y for y in outputs if isinstance(y, np.ndarray) and not y.dtype.names]
    return None if all(np.isfinite(y).all() for y in samples) else "not finite"


@pytest.mark.filterwarnings("ignore")  # overflow and loss of lock are expected here
@pytest.mark.parametrize("name", BLOCKS)
def test_harsh_input(name):
    cls, faults = BLOCKS[name], []
    block = cls(**cls.spec.traits.examples[0])
    for dtype in "df":
        ordinary = example_inputs(cls, LENGTH, dtype)
        for case, spoil in CASES.items():
            inputs = {port: spoil(x) if x.dtype.kind in "fc" else x for port, x in ordinary.items()}
            fault = fault_in(block, inputs, expected_refusal(name, case, dtype))
            if fault != ("not finite" if (name, case, dtype) in OVERFLOWS else None):
                faults.append(f"{case}, {np.dtype(dtype)}: {fault}")
    assert not faults


def test_each_listed_refusal_is_of_a_real_block_and_a_harsh_case():
    for names, cases, _ in REFUSALS + REFUSALS_IN_SINGLE_PRECISION:
        assert set(names) <= BLOCKS.keys()
        assert set(cases) <= CASES.keys() - {"ordinary"}
