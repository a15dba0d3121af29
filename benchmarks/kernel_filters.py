"""Each kernel filter, whole, against the same filter in vectorised NumPy."""

import sys
from pathlib import Path

import numpy as np
from harness import heading, race, recordings, row

from corrflow import blocks

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference import kernel_filters as in_numpy

ORDER = 10
random = np.random.default_rng(1)


def mackey_glass(samples):
    """In units of the default kernel size."""
    x = blocks.MackeyGlassSource(length=samples + ORDER)() - 0.9
    return (x + 0.02 * random.standard_normal(len(x))) / 0.6


def compare(job, x, kind, settings, function, *arguments, numpy_dtype=None):
    block = getattr(blocks, f"{kind}Predictor")(order=ORDER, kernel_size=1, offset=0, **settings)
    points, targets = in_numpy.embed(x.astype(numpy_dtype or x.dtype), ORDER)
    gap = block(x).prediction[ORDER:] - function(points, targets, *arguments)
    # Later, rounding decides a tie in pruning, and NumPy then differs as much from itself.
    assert np.median(abs(gap[:600])) < 1e-4, f"{job}: the two do not compute the same"
    times = race(lambda: block(x), lambda: function(points, targets, *arguments), repeats=2)
    row(f"{job}, {len(targets):,} {x.dtype}", times[0], f"NumPy, {points.dtype}", times[1])


def unpruned(x):
    klms = "KLMS", {"quantization": 0, "budget": len(x)}, in_numpy.klms
    for ours, theirs in "dd", "fd", "ff":
        compare("KLMS, no pruning", x.astype(ours), *klms, numpy_dtype=theirs)


def every_kind(x):
    for name, criterion in ("QKLMS", "mse"), ("KMCC", "mcc"), ("Kernel MEE", "mee"):
        settings = {"quantization": 0.5, "criterion": criterion, "budget": len(x)}
        compare(name, x, "KLMS", settings, in_numpy.klms, 0.2, 0.5, criterion)
    settings = {"step_size": 0.2, "coherence": 0.9, "regularization": 1, "budget": len(x)}
    for kind, memory in ("KNLMS", 1), ("KAP", 5):
        compare(kind, x, kind, settings, in_numpy.affine_projection, 0.2, 0.9, 1, memory)
    features = np.column_stack([random.standard_normal((512, ORDER)), random.uniform(0, 6.28, 512)])
    settings = {"features": features}
    compare("512 random features", x, "RandomFeature", settings, in_numpy.random_features, features)
    compare("ALD-KRLS", x / 2, "KRLS", {}, in_numpy.krls, 0.01)
    for budget in 50, 200:
        settings = {"budget": budget}
        job = f"Sliding-window KRLS, budget {budget}"
        compare(job, x / 2, "SlidingKRLS", settings, in_numpy.sliding_krls, budget, 0.01)
        job = f"KRLS-T, budget {budget}"
        compare(job, x / 2, "KRLST", settings, in_numpy.krls_tracker, budget, 0.9999, 0.01)


def constant_cost(kind, budget, samples):
    """On white noise every budget fills at once."""
    block, x = getattr(blocks, f"{kind}Predictor")(budget=budget), random.standard_normal(samples)
    short, long = race(lambda: block(x[: samples // 10]), lambda: block(x), repeats=2)
    job = f"{kind}, full budget of {budget}, {samples:,} float64"
    row(job, long, "Ten times its first tenth", 10 * short)


if __name__ == "__main__":
    heading("Kernel adaptive filters, order 10")
    unpruned(mackey_glass(5000))
    compare("KLMS, no pruning", mackey_glass(300), "KLMS", {"quantization": 0}, in_numpy.klms)
    every_kind(mackey_glass(3000))
    if folder := recordings():
        laser = (np.loadtxt(folder / "series" / "santafe.dat") - 50) / 100
        compare("QKLMS, Santa Fe laser", laser, "KLMS", {}, in_numpy.klms, 0.2, 0.25)
    for kind in "KLMS", "KNLMS", "KAP", "RandomFeature":
        constant_cost(kind, 256, 200_000)
    for kind in "KRLS", "SlidingKRLS", "KRLST":
        constant_cost(kind, 50, 50_000)
