import numexpr
import numpy as np

from corrflow import blocks

from . import Same, job

SIMPLE, HEAVY = "2 * x + a", "tanh(3 * x) + sin(a) * exp(-(x - a)**2 / 2)"
IN_NUMPY = {
    SIMPLE: lambda x, a: 2 * x + a,
    HEAVY: lambda x, a: np.tanh(3 * x) + np.sin(a) * np.exp(-((x - a) ** 2) / 2),
}


@job(
    blocks.Expression,
    small={"formula": SIMPLE},
    large={"formula": HEAVY},
    inputs=lambda signal, block: {"x": signal(), "a": signal()},
)
def _(block, x, a):
    return {
        "NumPy": Same(lambda: IN_NUMPY[block.formula](x, a)),
        "numexpr": Same(lambda: numexpr.evaluate(block.formula, {"x": x, "a": a})),
    }
