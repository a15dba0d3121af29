"""The experiments on detectors that the tests judge and the benchmarks print."""

import numpy as np
import scipy.signal

from corrflow.blocks import (
    AlphaStableNoise,
    DetectionScore,
    EventSource,
    FileSource,
    GaussianNoise,
    MixtureNoise,
    RunningMedian,
)

CODE = np.array([1, 1, -1, 1, -1, -1, -1, 1, 1, 1, 1, -1, 1, -1, 1, 1, -1, -1, 1, -1.0])
BARKER = np.array([1, 1, 1, -1, -1, 1, -1.0])
CHIRP = np.sin(np.arange(1, 42) ** 2 / 40) * np.hanning(43)[1:-1]


def noise(kind, length, seed=0):
    if kind == "coloured":
        return scipy.signal.lfilter([1], [1, -0.9], noise("gaussian", length, seed)).astype("f4")
    sources = {
        "gaussian": GaussianNoise(dtype="float32"),
        "mixture": MixtureNoise(dtype="float32"),
        "stable": AlphaStableNoise(alpha=1.1, dtype="float32"),
        "complex": AlphaStableNoise(alpha=1.5, dtype="complex64"),
    }
    return sources[kind].replace(length=length)(seed=seed)


def with_pulses(x, template, starts, amplitude=1):
    x = x.astype(np.result_type(x, template.astype("f4" if np.isrealobj(template) else "c8")))
    x[np.asarray(starts)[:, None] + np.arange(len(template))] += amplitude * template
    return x


def false_alarm_ratio(detector, kind, template, chance, seeds):
    block = detector(template=template, false_alarm=chance, min_gap=0)
    length = round(100 / chance)
    return (
        np.mean([len(block(noise(kind, length, seed), rate=1).detections) for seed in seeds]) / 100
    )


def detection_probability(detector, kind, amplitude, pulses=4000, front=lambda x: x):
    """Of CODE, one-sided, at a false-alarm probability of 0.01. `front` goes ahead of it."""
    starts = 500 + 1000 * np.arange(pulses)

    def signed(x):
        found = detector(template=CODE, threshold=1e30)(front(x))
        return found.score * np.sign(found.amplitude)

    level = np.quantile(signed(noise(kind, 500_000, seed=1)), 0.99)
    return np.mean(
        signed(with_pulses(noise(kind, 1000 * pulses), CODE, starts, amplitude))[starts] > level
    )


def best_ecg_f1(data, detector, cauchy, front=lambda x: x):
    """Over thresholds, on ten minutes of MIT-BIH record 100, with its median beat as template."""
    clean = FileSource(path=data / "ecg/100.hea", channel=0, span="0..600")()
    truth = EventSource(path=data / "ecg/100.atr", labels=["beats"])()
    truth = truth[truth["time"] < 600]
    flat, score = RunningMedian(length=73), DetectionScore(tolerance=0.075)
    template = np.median(flat(clean).residual[truth["start"][:, None] + np.arange(-18, 19)], axis=0)
    block = detector(template=template, threshold=0.5, mark="peak", min_gap=0.2)
    best = []
    for seed in range(3 if cauchy else 1):
        x = flat(clean + cauchy * np.random.default_rng(seed).standard_cauchy(len(clean))).residual
        found = block(front(x), rate=360).detections
        levels = np.sort(found["score"])[::-1][len(truth) - 60 :: 4][:200]
        best.append(
            max(score(found[found["score"] >= level], truth, rate=360)["f1"] for level in levels)
        )
    return np.mean(best)
