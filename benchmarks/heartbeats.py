"""The whole chain from raw samples to heartbeats, beside the compiled detector of SleepECG."""

import warnings

import numpy as np
import sleepecg
from harness import heading, race, recordings, restart_steadily, row

from corrflow.blocks import CorrentropyPulseTracker, ECGSource, FileSource
from corrflow.runtime import Flowgraph

PEER = "SleepECG `detect_heartbeats`"
TRACKER = CorrentropyPulseTracker()


def generated(seconds, rate=360):
    x = ECGSource(length=seconds * rate, rate=rate)().y
    return x + np.random.default_rng(0).normal(0, 0.03, len(x))


def streamed(x, chunk):
    stream = TRACKER.stream(rate=360)
    for first in range(0, len(x), chunk):
        stream(x[first : first + chunk])
    stream.finish()


def compare(job, x, rate=360, ours=None):
    ours = ours or (lambda: TRACKER(x, rate=rate))
    times = race(ours, lambda: sleepecg.detect_heartbeats(x, rate), repeats=15)
    row(job, times[0], PEER, times[1])


if __name__ == "__main__":
    restart_steadily()
    warnings.simplefilter("ignore")
    heading("Heartbeats")
    if data := recordings():
        for number in 100, 203:
            x = FileSource(path=data / f"ecg/{number}.hea", channel=0)()
            compare(f"MIT-BIH record {number}, 30 min at 360 Hz", x)
            compare("The same in single precision", x.astype(np.float32))
    compare("Generated, 10 s at 360 Hz", generated(10))
    compare("30 min at 128 Hz", generated(1800, 128), 128)
    compare("30 min at 1 kHz", generated(1800, 1000), 1000)
    compare("8 h at 250 Hz", generated(8 * 3600, 250), 250)
    x = generated(1800)
    graph = Flowgraph()
    graph.add("array_source", "ecg", values=x, rate=360)
    graph.add(TRACKER, "detect")
    graph.connect("ecg", "detect")
    compare("30 min at 360 Hz, in a flowgraph", x, ours=graph.run)
    compare("As a stream, 10 s at a time", x, ours=lambda: streamed(x, 3600))
