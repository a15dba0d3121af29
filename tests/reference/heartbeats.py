"""Recorded heartbeats, ways to spoil them, and how a detector is scored on them.

An `ECG` has samples, their rate, and the true times of its beats in seconds.
"""

import functools
import warnings
from typing import NamedTuple

import numpy as np
from scipy import io, ndimage, signal

from corrflow.blocks import CorrentropyPulseTracker, EventSource, FileSource

TUNING = 100, 102, 106, 108, 112, 116, 118, 122, 201, 203, 207, 209, 223
"""The records of the MIT-BIH Arrhythmia Database that chose the tracker's constants."""
HELD_OUT = 101, 107, 109, 114, 115, 119, 124, 205, 208, 215, 220, 230
RATE = 360
TOLERANCE = 0.15


class ECG(NamedTuple):
    x: np.ndarray
    beats: np.ndarray
    rate: float = RATE

    def cut(self, start, stop):
        x = self.x[round(start * self.rate) : round(stop * self.rate)]
        return ECG(x, self.beats[(self.beats >= start) & (self.beats < stop)] - start, self.rate)

    def plus(self, noise):
        return self._replace(x=self.x + noise)

    @property
    def time(self):
        return np.arange(len(self.x)) / self.rate


@functools.cache
def record(data, number, channel=0):
    """With `channel=None`, both leads."""
    x = FileSource(path=data / f"ecg/{number}.hea", channel=channel)()
    return ECG(x, EventSource(path=data / f"ecg/{number}.atr", labels=["beats"])()["time"])


@functools.cache
def motion_noise(data):
    """Two channels of electrode motion, from the MIT-BIH Noise Stress Test Database."""
    (noise,) = (v for name, v in io.loadmat(data / "ecg/EM.mat").items() if name[0] != "_")
    return noise - noise.mean(axis=0)


def tracked(ecg, block=CorrentropyPulseTracker, **settings):
    """The times of the beats that are found, without the warnings of gaps."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return block(**settings)(ecg.x, rate=ecg.rate)["time"]


def timing_errors(found, beats, tolerance=TOLERANCE):
    """One for each true beat that is found. A detection accounts for one beat only."""
    found, errors, index = np.sort(found).tolist(), [], 0
    for beat in beats.tolist():
        while index < len(found) and found[index] < beat - tolerance:
            index += 1
        if index < len(found) and found[index] <= beat + tolerance:
            errors.append(found[index] - beat)
            index += 1
    return np.array(errors)


def counts(found, beats, tolerance=TOLERANCE):
    """Hits, misses and false alarms."""
    hits = len(timing_errors(found, beats, tolerance))
    return np.array([hits, len(beats) - hits, len(found) - hits])


def total(ecgs, detector=tracked):
    return sum(counts(detector(ecg), ecg.beats) for ecg in ecgs)


def f1(counted):
    """In percent."""
    return 200 * counted[0] / (counted[0] + counted.sum())


def with_motion(ecg, noise, decibels):
    """After five clean minutes, two noisy ones in every four, as in the Noise Stress Test.

    The signal's power is an eighth of the square of the QRS complex's height, and the noise's is
    its typical variance within a second.
    """
    around = np.rint(ecg.beats[1:300] * RATE).astype(int)[:, None] + np.arange(-18, 18)
    signal_power = np.median(np.ptp(ecg.x[around], axis=1), axis=0) ** 2 / 8
    seconds = noise[: 300 * RATE].reshape(300, RATE, *noise.shape[1:])
    gain = np.sqrt(signal_power / np.median(seconds.var(axis=1), axis=0) / 10 ** (decibels / 10))
    noisy = (ecg.time >= 300) & ((ecg.time - 300) % 240 < 120)
    return ecg.plus(gain * (noise[: len(ecg.x)].T * noisy).T)


def with_impulses(ecg, scale, seed=0):
    return ecg.plus(scale * np.random.default_rng(seed).standard_cauchy(ecg.x.shape))


def with_hum(ecg, frequency, amplitude):
    return ecg.plus(amplitude * np.sin(2 * np.pi * frequency * ecg.time))


def resampled(ecg, rate):
    return ECG(signal.resample_poly(ecg.x, rate, RATE, padtype="line"), ecg.beats, rate)


def without_baseline(ecg):
    return ecg._replace(x=ecg.x - ndimage.median_filter(ecg.x, round(0.6 * ecg.rate) | 1))


def with_gain_steps(ecg, gains=(1, 0.2, 1, 5, 0.5)):
    """The gain jumps to the next of these every 47 s."""
    return ecg._replace(x=ecg.x * np.take(gains, (ecg.time // 47).astype(int), mode="wrap"))


def typical_beat(ecg, first, stop):
    """The median of the first beats, between two times from their peaks, fading at both ends."""
    offsets = np.arange(round(first * ecg.rate), round(stop * ecg.rate))
    peaks = np.rint(ecg.beats[2:100] * ecg.rate).astype(int)
    wave = np.median(ecg.x[peaks[:, None] + offsets], axis=0)
    return (wave - np.linspace(wave[0], wave[-1], len(wave))) * signal.windows.tukey(len(wave), 0.2)


def at_heart_rate(ecg, per_minute, seconds=120, seed=0):
    """The record's typical beat, repeated with 3% of jitter. Fast beats run into each other."""
    random = np.random.default_rng(seed)
    intervals = 60 / per_minute * random.normal(1, 0.03, round(seconds * per_minute / 60))
    starts = np.rint(intervals.cumsum() * ecg.rate).astype(int)
    train = np.zeros(starts[-1] + round(0.5 * ecg.rate))
    train[starts] = 1
    x = np.convolve(train, typical_beat(ecg, -0.25, 0.45))[: len(train)]
    return ECG(x + random.normal(0, 0.02, len(x)), starts / ecg.rate + 0.25, ecg.rate)


PAUSES = "noise", "P waves", "flat line", "lead off"


def with_pause(ecg, kind, seconds, seed=0):
    """A pause of one of the `PAUSES`, which starts and ends between two beats after a minute."""
    ecg, random = without_baseline(ecg), np.random.default_rng(seed)
    middles = 0.35 * ecg.beats[:-1] + 0.65 * ecg.beats[1:]
    start = middles[middles > 60][0]
    stop = middles[middles > start + seconds][0]
    inside = (ecg.time >= start) & (ecg.time < stop)
    time = ecg.time[inside] - start
    filling = np.zeros(len(time)) if kind == "flat line" else random.normal(0, 0.015, len(time))
    if kind == "P waves":
        cycle = np.pad(typical_beat(ecg, -0.3, -0.08), round(0.3 * ecg.rate))
        filling += np.resize(cycle, len(time))
    if kind == "lead off":  # the amplifier jumps to its limit, and picks up hum
        filling += 5 + 0.2 * np.sin(2 * np.pi * 60 * time)
    x = ecg.x.copy()
    x[inside] = filling
    return ECG(x, ecg.beats[(ecg.beats < start) | (ecg.beats >= stop)], ecg.rate)


def noises(seconds, seed=0):
    """Noise alone, by kind."""
    random, length = np.random.default_rng(seed), seconds * RATE
    white = random.normal(size=length)
    return {
        "White": white,
        "Brown": white.cumsum(),
        "Band of 5 to 15 Hz": signal.sosfilt(
            signal.butter(2, [5, 15], "bandpass", fs=RATE, output="sos"), white
        ),
        "Cauchy": random.standard_cauchy(length),
        "Rare impulses": white * np.where(random.random(length) < 0.01, 100, 1),
        "Mains": 100 * np.sin(2 * np.pi * 50.02 * np.arange(length) / RATE) + white,
        "Last bit": np.round(white / 5),
    }
