"""ADS-B and 802.11 preambles in real captures, beside the usual rules and correlators."""

import tempfile
from pathlib import Path

import numpy as np
import scipy.signal
from harness import recordings, table
from numpy.lib.stride_tricks import sliding_window_view
from reference import preambles

from corrflow.blocks import CorrentropyMatchedFilter, FileSource, MatchedFilter

PULSES = [0, 2, 7, 9]
SHORT_MESSAGE = 128
OFFSETS = 0, 85e3, 150e3, -200e3
SEEDS = range(10)


def dump1090_rule(path, decoded):
    """Its test of the preamble: the order of neighbouring samples, and quiet gaps.

    As it does, this takes 127 for zero and passes over the messages that it has decoded.
    """
    m = abs((np.fromfile(path, "u1") - 127.0).view(complex))
    w = sliding_window_view(m, 15).T
    higher = [(0, 1), (2, 1), (2, 3), (0, 3), (0, 4), (0, 5), (0, 6), (7, 8), (9, 8), (9, 6)]
    is_ordered = np.all([w[a] > w[b] for a, b in higher], axis=0)
    is_quiet = w[[4, 5, 11, 12, 13, 14]].max(axis=0) < w[PULSES].sum(axis=0) / 6
    found = np.flatnonzero(is_ordered & is_quiet)
    since = np.subtract.outer(found, decoded)
    return found[~((since > 2) & (since < SHORT_MESSAGE)).any(axis=1)]


def most_alike(m, count):
    """The peaks of the correlation coefficient with the ideal preamble."""
    windows, template = sliding_window_view(m, 16), np.isin(np.arange(16), PULSES) - 0.25
    alike = windows @ template / (windows.std(axis=1) + 1e-12)
    peaks = scipy.signal.find_peaks(alike, distance=16)[0]
    return peaks[np.argsort(-alike[peaks])[:count]]


def adsb(data):
    m, starts = abs(FileSource(path=data / "radio/modes1.cu8")()), preambles.adsb_messages(data)

    def example(**settings):
        with tempfile.TemporaryDirectory() as folder:
            return preambles.adsb_candidates(data, Path(folder), **settings)

    ours = example()
    methods = {
        "`adsb-preambles`": ours,
        "With the first template alone": example(
            **{"detect.template": (np.isin(np.arange(16), PULSES) - 0.25).tolist()}
        ),
        "With an automatic threshold for 0.01": example(
            **{"detect.threshold": "auto", "detect.false_alarm": 0.01}
        ),
        "dump1090's rule": dump1090_rule(data / "radio/modes1.cu8", starts),
        "Normalised correlation, as many candidates": most_alike(m, len(ours)),
    }
    rows = []
    for name, found in methods.items():
        halves = [[v[v // (len(m) / 2) == half] for v in (found, starts)] for half in (0, 1)]
        cells = [
            f"{preambles.count_found(own, true, 2)} of {len(true)} among {len(own)}"
            for own, true in [*halves, (found, starts)]
        ]
        rows.append([name, *cells])
    table(["Method", "First half", "Second half", "All"], rows)


def blanked_correlator(x, offsets):
    """Blank at three times the median size, then normalised correlation at the best offset."""
    template = preambles.long_training_field()
    x = np.where(abs(x) > 3 * np.median(abs(x)), 0, x)
    turns = 2j * np.pi * np.arange(len(template)) / preambles.WIFI_RATE
    sizes = [abs(scipy.signal.correlate(x, template * np.exp(f * turns), "valid")) for f in offsets]
    energy = np.convolve(abs(x) ** 2, np.ones(len(template)), "valid")
    alike = np.max(sizes, axis=0) / np.sqrt(energy + 1e-12) / np.linalg.norm(template)
    return scipy.signal.find_peaks(alike, height=0.5, distance=len(template))[0]


def wifi(data):
    def block(detector, max_offset):
        made = detector(template=preambles.long_training_field(), max_offset=max_offset)
        return lambda x: made(x, rate=preambles.WIFI_RATE).detections["start"]

    methods = {
        "`CorrentropyMatchedFilter`, `max_offset: 200e3`": block(CorrentropyMatchedFilter, 200e3),
        "Without the search": block(CorrentropyMatchedFilter, 0),
        "`MatchedFilter`, with the search": block(MatchedFilter, 200e3),
        "Blanker and normalised correlation": lambda x: blanked_correlator(x, [0]),
        "The same at 9 frequencies": lambda x: blanked_correlator(x, np.arange(-4, 5) * 50e3),
    }
    starts, rows = preambles.wifi_starts(data), []
    captures = [[preambles.wifi(data, offset, 0.03, seed) for seed in SEEDS] for offset in OFFSETS]
    for name, method in methods.items():
        cells = []
        for trials in captures:
            runs = [method(x) for x in trials]
            right = sum(preambles.count_found(found, starts, 1) for found in runs)
            cells.append(f"{right} / {sum(map(len, runs)) - right}")
        rows.append([name, *cells])
    table(["Method", *(f"{offset / 1e3:g} kHz" for offset in OFFSETS)], rows)


print("\n## Radio preambles\n")
print(
    "ADS-B: the messages that dump1090 decodes in its own sample capture, found within 1 µs. The "
    "example's settings were chosen on the first half. Only what dump1090's rule passes can be in "
    "that list, and many of the other candidates are messages that it cannot decode."
)
adsb(recordings())
print(
    "\n802.11a: 19 packets from openofdm, moved to each offset, with impulses of ten times the rms "
    f"on 3% of the samples. Right (within a sample) / wrong detections in {len(SEEDS)} trials. "
    "Two packets start midway between samples."
)
wifi(recordings())
