"""The matched filters, whole, against NumPy and SciPy."""

import sys
from pathlib import Path

import numpy as np
import scipy.signal
from harness import heading, race, restart_steadily, row

from corrflow.blocks import CorrentropyMatchedFilter, MatchedFilter

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference import matched_filter as in_numpy
from reference import preambles

random = np.random.default_rng(1)


def signal_and_template(samples, taps, dtype):
    return random.standard_t(2, samples).astype(dtype), random.standard_normal(taps).astype(dtype)


def plain(samples, taps, dtype):
    x, template = signal_and_template(samples, taps, dtype)
    block = CorrentropyMatchedFilter(template=template, statistic="plain", kernel_size=3)
    given = block.replace(threshold=0.99)
    times = race(lambda: given(x), lambda: block(x), lambda: in_numpy.plain(x, template, 3.0))
    job = f"Plain statistic, {taps} taps, {samples:,} {dtype}"
    row(job, times[0], "Chunked NumPy", times[2])
    row("… and its threshold calibrated", times[1], "Chunked NumPy, no threshold", times[2])


def fitted(samples, taps, dtype):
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
    )


def textbook_detector(x, template):
    centred = x - np.median(x)
    size = abs(scipy.signal.oaconvolve(centred, template[::-1], "valid"))
    level = 4.89 * np.median(abs(centred)) / 0.6745 * np.linalg.norm(template)
    return scipy.signal.find_peaks(size, height=level, distance=len(template))


def linear(samples, taps):
    x, template = signal_and_template(samples, taps, "float32")
    block = MatchedFilter(template=template)
    ours, direct, by_fft, textbook = race(
        lambda: block(x),
        lambda: np.correlate(x, template),
        lambda: scipy.signal.oaconvolve(x, template, "valid"),
        lambda: textbook_detector(x, template),
    )
    job = f"Linear detector with its threshold, {taps} taps, {samples:,} float32"
    row(job, ours, "SciPy's bare correlation", min(direct, by_fft))
    row("… the same", ours, "SciPy's correlation, MAD and find_peaks", textbook)


def gps(milliseconds):
    """Ours also sets a threshold, searches every window, and fits and refines what it finds."""
    x, codes = preambles.gps_sky(random, 4000 * milliseconds)[0], preambles.gps_codes()
    block = CorrentropyMatchedFilter(template=codes, max_offset=5e3, select="all")

    def numpy(dtype, norm):
        """A circular correlation of each millisecond, with all codes in one call."""
        spectra = np.fft.fft(codes.astype(dtype), norm=norm).conj()
        for doppler in np.arange(-5000, 5001, 500):
            carrier = np.exp(-2j * np.pi * doppler / preambles.GPS_RATE * np.arange(4000))
            for spectrum in np.fft.fft(x.reshape(-1, 4000) * carrier.astype(dtype), norm=norm):
                abs(np.fft.ifft(spectrum * spectra)).max(axis=1)

    ours, usual, tuned = race(
        lambda: block(x, rate=preambles.GPS_RATE),
        lambda: numpy("c16", None),
        lambda: numpy("c8", "ortho"),  # without a norm, NumPy's forward FFT is in double precision
    )
    row(f"32 GPS codes over ±5 kHz, {milliseconds} ms", ours, "NumPy's FFT search", usual)
    row("… the same", ours, "That in single precision", tuned)


if __name__ == "__main__":
    restart_steadily()
    heading("Matched filters")
    for dtype in "float32", "float64":
        plain(1_000_003, 64, dtype)
    plain(1_000_003, 20, "float32")
    for taps in 20, 64, 301:
        fitted(500_009, taps, "float32")
    for samples in 1_000_003, 5_000_011:
        for taps in 64, 1001:
            linear(samples, taps)
    for milliseconds in 2, 10:
        gps(milliseconds)
