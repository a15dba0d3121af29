"""After hours of signal, with silence and narrow-band stretches, a learner errs as it did at first.

Each run repeats a few chunks, so that rounding errors have every chance to add up.
"""

import numpy as np
import pytest
from reference.links import CHANNEL, POINTS, corrupt

from corrflow import blocks

pytestmark = pytest.mark.slow
PRECISIONS = pytest.mark.parametrize("dtype", "fd")
CHUNK = 50_000
TONE = np.sin(np.arange(CHUNK) * 2 * np.pi * 1237 / CHUNK)


def errors_over(samples, chunks, measure):
    """By kind of chunk, what `measure` gives for each. Half the run is one narrow-band stretch."""
    opening = ["wide"] * 4 + ["narrow"] * 4
    mixed = np.resize(
        ["silent", "wide", "narrow", "silent", "silent", "wide"], samples // CHUNK // 2
    )
    found = {kind: [] for kind in chunks}
    for kind in [*opening, *mixed, *["narrow"] * len(mixed), *["wide"] * 4]:
        found[kind].append(measure(*chunks[kind]))
    return found


def assert_steady(found, wide, narrow=np.inf):
    """The limits show that there was something learned to keep."""
    for kind, limit in ("wide", wide), ("narrow", narrow):
        early, final = found[kind][3], found[kind][-1]
        assert early < limit and final < 1.1 * early, (kind, early, final)


def identify(block, system, dtype, samples):
    random = np.random.default_rng(0)
    inputs = {"wide": random.standard_normal(CHUNK), "narrow": TONE, "silent": 0 * TONE}
    chunks = {
        kind: np.array([x, system(x) + 0.1 * random.standard_normal(CHUNK) * x.any()], dtype)
        for kind, x in inputs.items()
    }
    stream = block.stream()
    return errors_over(samples, chunks, lambda x, desired: stream(x, desired).error[100:].std())


def linear(x):
    return x - 0.5 * np.roll(x, 1) + 0.3 * np.roll(x, 7)


@PRECISIONS
@pytest.mark.parametrize("name", ["LMS", "SignError", "MCC", "GMCC", "MEE", "RLS", "MCCRLS"])
def test_adaptive_filters(name, dtype):
    assert_steady(identify(getattr(blocks, f"{name}Filter")(), linear, dtype, 10**7), 0.11, 0.11)


@pytest.mark.parametrize(
    ("name", "settings", "dtype"),
    [
        *(("KLMS", {"criterion": c, "budget": 200}, t) for c in ("mse", "mee") for t in "fd"),
        *(("RandomFeature", {"budget": 128}, dtype) for dtype in "fd"),
        # These compute in double precision on any signal.
        *((name, {"budget": 100}, "f") for name in ("KNLMS", "KAP")),
        *((name, {"budget": 32}, "f") for name in ("KRLS", "SlidingKRLS", "KRLST")),
    ],
)
def test_kernel_filters(name, settings, dtype):
    block = getattr(blocks, f"{name}Filter")(length=2, **settings)
    found = identify(block, lambda x: np.tanh(x) * np.cos(np.roll(x, 1)), dtype, 10**7)
    assert_steady(found, 0.2, 0.2)


@pytest.mark.parametrize("method", ["rls", "nlms"])
def test_linear_predictor(method):
    white = np.random.default_rng(0).standard_normal(CHUNK)
    signals = {"wide": white + 0.8 * np.roll(white, 1), "narrow": TONE, "silent": 0 * TONE}
    stream = blocks.LinearPredictor(method=method).stream()
    chunks = {kind: [x.astype("f")] for kind, x in signals.items()}
    found = errors_over(10**7, chunks, lambda x: stream(x).error[100:].std())
    # Least squares fits all the past, and that is mostly the tone by the end.
    assert found["narrow"][-1] <= found["narrow"][3] + 1e-6
    assert found["wide"][-1] < (1.1 * found["wide"][3] if method == "nlms" else 1.28)


@pytest.mark.parametrize("dtype", "FD")
@pytest.mark.parametrize("name", ["LMS", "MCC", "MEE", "CMA", "CorrentropyCMA"])
def test_equalizers(name, dtype):
    """A link that idles repeats a short pattern, whose spectrum has only a few lines."""
    random = np.random.default_rng(0)
    sent = random.choice(POINTS["qpsk"], CHUNK)

    def received(symbols):
        clean = sum(gain * np.roll(symbols, delay) for delay, gain in enumerate(CHANNEL))
        return corrupt(clean, random, 20, 0).astype(dtype)

    idle = received(np.resize(POINTS["qpsk"][[0, 1, 3, 2]], CHUNK))
    chunks = {"wide": [received(sent)], "narrow": [idle], "silent": [0 * idle]}
    settings = {} if "CMA" in name else {"training": sent[:500]}
    stream = getattr(blocks, f"{name}Equalizer")(**settings).stream()

    def measure(x):
        symbols, decisions = stream(x)
        return (symbols - decisions)[2000:].std()

    assert_steady(errors_over(10**7, chunks, measure), 0.15, 0.15)


@PRECISIONS
@pytest.mark.parametrize("neuron", [blocks.OjaNeuron, blocks.EntropyNeuron])
def test_neurons(neuron, dtype):
    principal = np.array([2, -1, 2]) / 3
    x = np.random.default_rng(0).standard_normal((CHUNK, 3))
    x += 2 * np.outer(x @ principal, principal)
    signals = {"wide": x, "narrow": np.outer(TONE, [1, 1, 0]), "silent": 0 * x}
    stream = neuron().stream(outputs=["y", "weights"])

    def measure(x):
        return np.mean(1 - (stream(x).weights @ principal) ** 2)

    chunks = {kind: [x.astype(dtype)] for kind, x in signals.items()}
    assert_steady(errors_over(10**7, chunks, measure), 0.02)


@PRECISIONS
def test_a_billion_samples(dtype):
    assert_steady(identify(blocks.NLMSFilter(), linear, dtype, 10**9), 0.11, 0.11)
