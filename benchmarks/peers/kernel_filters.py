"""Each filter beside the same in NumPy, on a chaotic series in units of the kernel size."""

import functools
import sys
from pathlib import Path

import numpy as np
import padasip
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

from corrflow import blocks

from . import Same, job
from .liquid_equalizers import training

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from reference import kernel_filters as in_numpy

GIVEN = {"kernel_size": 1, "offset": 0}
FEATURES = np.random.default_rng(0).standard_normal((512, 31))


@functools.cache
def _series():
    return (blocks.MackeyGlassSource(length=200_000)() - 0.9) / 0.6


def series(signal, block):
    x = signal() if signal.kind != "heavy" else np.resize(_series(), signal.length)
    x = (x + signal.random.normal(0, 0.03, len(x)) * (signal.kind == "heavy")).astype(signal.dtype)
    return {"x": x} if "order" in block.parameters else {"x": x, "desired": np.roll(x, -1)}


def register(kind, recursion, settings, large):
    """`recursion(block)` gives the NumPy function and its arguments."""

    def peers(block, x, desired=None):
        span = block.order if desired is None else block.length
        function, *arguments = recursion(block)

        def work():
            if desired is None:
                return np.pad(function(*in_numpy.embed(x, span), *arguments), (span, 0))
            points = sliding_window_view(x, span).copy()
            return np.pad(function(points, desired[span - 1 :], *arguments), (span - 1, 0))

        return {"NumPy": Same(work, 1e-3, first=32)}  # the blocks start with the running mean

    for role, span in ("Filter", "length"), ("Predictor", "order"):
        small, more = GIVEN | {span: 10} | settings, large(span)
        job(getattr(blocks, kind + role), small=small, large=more, inputs=series)(peers)


def longer(span):
    return {span: 30}


def projection(block):
    settings = block.step_size, block.coherence, block.regularization
    return in_numpy.affine_projection, *settings, block.parameters.get("memory", 1)


register("KLMS", lambda b: (in_numpy.klms, b.step_size, b.quantization), {"budget": 10**4}, longer)
register("KNLMS", projection, {"budget": 4000}, longer)
register("KAP", projection, {"budget": 4000}, longer)
register("KRLS", lambda b: (in_numpy.krls, b.threshold), {"threshold": 0.3, "budget": 999}, longer)
register(
    "SlidingKRLS",
    lambda b: (in_numpy.sliding_krls, b.budget, b.regularization),
    {"budget": 50},
    lambda span: {"budget": 300},
)
register(
    "KRLST",
    lambda b: (in_numpy.krls_tracker, b.budget, b.forgetting, b.regularization),
    {"budget": 50},
    lambda span: {"budget": 300},
)
register(
    "RandomFeature",
    lambda b: (in_numpy.random_features, b.features, b.step_size),
    {"features": FEATURES[:, :11]},
    lambda span: {span: 30, "features": FEATURES},
)


@job(blocks.LinearPredictor, large={"order": 100})
def _(block, x):
    points, targets = in_numpy.embed(x, block.order)
    recursion = functools.partial(padasip.filters.FilterRLS, block.order, 1.0, w="zeros")
    found = training("eqrls", block.order, x[:-1], x[1:]) if block.order < 50 else {}
    return found | {"padasip FilterRLS": lambda: recursion().run(targets, points)}


@job(blocks.MackeyGlassSource, large={"delay": 1000})
def _(block):
    def integrate(step=0.1):
        """The method of steps: within one delay, the equation is a linear filter."""
        delay, stride = round(block.delay / step), round(block.interval / step)
        kept, first = np.exp(-0.1 * step), round(block.settle / step)
        delays = [np.full(delay, block.initial)]
        while (len(delays) - 1) * delay < first + block.length * stride:
            drive = 2 * (1 - kept) * delays[-1] / (1 + delays[-1] ** 10)
            delays.append(lfilter([1], [1, -kept], drive, zi=kept * delays[-1][-1:])[0])
        return np.concatenate(delays[1:])[first::stride][: block.length]

    return {"SciPy lfilter, a delay at a time": integrate}
