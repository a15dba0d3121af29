"""Recordings to separate, and the measures of the result."""

from typing import NamedTuple

import numpy as np
from scipy import signal

from corrflow.blocks import EventSource, FileSource, FillGaps

from . import heartbeats

RATE = 250
TUNING, HELD_OUT = range(1, 24, 4), range(3, 24, 4)
"""Records of set A of the PhysioNet/CinC Challenge 2013."""
_BAND = signal.butter(3, [8, 45], "bandpass", fs=RATE, output="sos")


class Abdomen(NamedTuple):
    channels: np.ndarray
    """At 250 Hz, and not yet filtered."""
    beats: np.ndarray
    """The child's, in seconds."""


def abdomen(data, number):
    path = data / f"fetal/a{number:02d}"
    channels = FillGaps()(FileSource(path=path.with_suffix(".hea"))(), rate=1000)
    beats = EventSource(path=path.with_suffix(".fqrs"))()["time"]
    return Abdomen(signal.resample_poly(channels, 1, 4, padtype="line"), beats)


def band_passed(channels):
    return signal.sosfiltfilt(_BAND, channels, axis=0)


def with_impulses(channels, seed, together):
    """Impulses of 20 times the rms at 1% of the samples: in all channels `together`, or in one."""
    random = np.random.default_rng(seed)
    chance = random.random((len(channels), 1) if together else channels.shape)
    struck = chance < (0.01 if together else 0.01 / channels.shape[1])
    return channels + 20 * channels.std() * struck * random.standard_normal(channels.shape)


def fetal_f1(times, beats):
    """In percent, within 50 ms."""
    return heartbeats.f1(heartbeats.counts(times, beats, 0.05))


def best_source_f1(sources, beats):
    """The F1 of the peaks of the best source and sign."""
    peaks = (signal.find_peaks(source, distance=75)[0] for source in np.r_[sources.T, -sources.T])
    return max(fetal_f1(at / RATE, beats) for at in peaks)


def blink_size(channels, eeg):
    """The mean blink in the first channel, peak to peak, where `eeg` has them at 128 Hz."""
    peaks = signal.find_peaks(eeg[:, 0], prominence=200, wlen=128, distance=64)[0]
    return np.ptp(channels[peaks[:, None] + np.arange(-32, 32), 0].mean(axis=0))
