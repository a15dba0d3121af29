"""The peers take the textbook threshold, where the blocks also calibrate one."""

import sys
from pathlib import Path

import numpy as np
from scipy import signal

from corrflow import blocks

from . import Same, job

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from reference import matched_filter as in_numpy

SETTINGS = {
    "small": {"template": np.random.default_rng(0).standard_normal(41)},
    "large": {"template": np.random.default_rng(0).standard_normal(701)},
    "shortest": 1000,
}
THRESHOLD = 4.89  # for the default false_alarm


@job(blocks.MatchedFilter, least_long=1_000_003, **SETTINGS)
def _(block, x):
    template = block.template.astype(x.dtype)
    energy = np.vdot(template, template).real

    def detect(correlate):
        centred = x - np.median(x.real)
        scale, product = np.median(abs(centred)) / 0.6745 or 1, correlate(centred)
        score = abs(product) / (scale * energy**0.5)
        signal.find_peaks(score, height=THRESHOLD, distance=len(template))
        return product / energy

    ways = {
        "NumPy correlate": lambda r: np.correlate(r, template),
        "SciPy oaconvolve": lambda r: signal.oaconvolve(r, template[::-1].conj(), "valid"),
    }
    return {
        f"{name}, MAD, find_peaks": Same(lambda way=way: detect(way), 0.05, "amplitude")
        for name, way in ways.items()
    }


@job(blocks.CorrentropyMatchedFilter, **SETTINGS)
def _(block, x):
    template = block.template.astype(x.dtype)
    starts, size = range(0, len(x) - len(template) + 1, 2048), 2047 + len(template)

    def detect():
        score = np.concatenate([in_numpy.fitted(x[n : n + size], template)[0] for n in starts])
        signal.find_peaks(score, height=THRESHOLD, distance=len(template))
        return score

    return {"NumPy": Same(detect, 0.1)}
