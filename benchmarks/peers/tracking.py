"""SleepECG's compiled detector does the same job, but only for heartbeats."""

import sleepecg

from corrflow import blocks

from . import RATE, job

ECG_RATE = 360
"""SleepECG is told this rate, and the blocks' durations are shortened to match."""


def _heartbeats(signal, block):
    x = blocks.ECGSource(length=signal.length, rate=ECG_RATE)().y
    return {"x": (x + 0.03 * signal()).astype(signal.dtype)}


@job(
    blocks.PulseTracker,
    blocks.CorrentropyPulseTracker,
    small={"pulse_duration": 0.1 * ECG_RATE / RATE},
    inputs=_heartbeats,
    shortest=10 * ECG_RATE,
)
def _(block, x):
    return {"SleepECG": lambda: sleepecg.detect_heartbeats(x, ECG_RATE)}
