"""The matched filters, whole, against NumPy and SciPy."""

import sys
from pathlib import Path

import numpy as np
import scipy.signal
from harness import heading, race, row

from corrflow.blocks import CorrentropyMatchedFilter, MatchedFilter

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference import matched_filter as in_numpy

random = np.random.default_rng(1)


def signal_and_template(samples, taps, dtype):
    return random.standard_t(2, samples).astype(dtype), random.standard_normal(taps).astype(dtype)


def plain(samples, taps, dtype):
    x, template = signal_and_template(samples, taps, dtype)
    block = CorrentropyMatchedFilter(template=template, statistic="plain", kernel_size=3)
    given = block.replace(threshold=0.99)
    times = race(lambda: given(x), lambda: block(x), lambda: in_numpy.plain(x, template, 3.0))
    job = f"Plain statistic, {taps} taps, {samples:,} {dtype}"
    row(job, times[0], "Chunked NumPy", times[2], 4)
    row("… and its threshold calibrated", times[1], "Chunked NumPy, no threshold", times[2])


def fitted(samples, taps, dtype, goal=None):
    x, template = signal_and_template(samples, taps, dtype)
    block = CorrentropyMatchedFilter(template=template)
    wide, wide_template = x.astype(float), template.astype(float)

    def numpy():
        for first in range(0, samples - taps, 2048):
            in_numpy.fitted(wide[first : first + 2047 + taps], wide_template)

    ours, theirs = race(lambda: block(x), numpy, repeats=2)
    row(
        f"Default statistic, calibrated, {taps} taps, {samples:,} {dtype}",
        ours,
        "NumPy, no threshold",
        theirs,
        goal,
    )


def linear(samples, taps):
    x, template = signal_and_template(samples, taps, "float32")
    block = MatchedFilter(template=template)
    given = block.replace(threshold=100)
    times = race(
        lambda: given(x),
        lambda: block(x),
        lambda: np.correlate(x, template),
        lambda: scipy.signal.oaconvolve(x, template, "valid"),
    )
    peer = "SciPy's correlation alone", min(times[2:])
    row(f"Linear detector, {taps} taps, {samples:,} float32", times[0], *peer)
    row("… and its threshold calibrated", times[1], *peer)


if __name__ == "__main__":
    heading("Matched filters")
    for dtype in "float32", "float64":
        plain(1_000_003, 64, dtype)
    plain(1_000_003, 20, "float32")
    for taps in 20, 64, 301:
        fitted(500_009, taps, "float32", 20)
    for taps in 64, 1001:
        linear(1_000_003, taps)
