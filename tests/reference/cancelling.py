"""Recordings with noise that references can cancel, and the measures of its removal."""

from typing import NamedTuple

import numpy as np
import soundfile
from scipy import signal

from corrflow.blocks import FileSource

ECG_RATE = 360
_BEAT = 6  # samples on each side of a beat's peak, at 250 Hz


class Noisy(NamedTuple):
    references: np.ndarray
    primary: np.ndarray
    wanted: np.ndarray


def noise_reduction(case, cleaned):
    """The noise's power over what is left of it, in dB, over the second half."""
    half = len(cleaned) // 2
    noise, left = (case.primary - case.wanted)[half:], (cleaned - case.wanted)[half:]
    return 10 * np.log10(np.sum(noise**2) / np.sum(left**2))


def ecg(data, record, seconds=60):
    return FileSource(path=data / f"ecg/{record}.hea", channel=0, span=f"..{seconds}")()


def with_mains(wanted, detuning=0.0):
    """Hum of 0.3 mV near 50 Hz, with a sine at exactly 50 Hz as its reference."""
    time = np.arange(len(wanted)) / ECG_RATE
    hum = 0.3 * np.sin(2 * np.pi * (50 + detuning) * time + 1)
    return Noisy(np.sin(2 * np.pi * 50 * time)[:, None], wanted + hum, wanted)


def with_noise(wanted, sources, seed, taps=12, change=False):
    """Columns of noise, each through a random filter, at three times the wanted signal's rms.

    With `change`, the filters are others from 40% of the record on.
    """
    random, count = np.random.default_rng(seed), len(wanted)
    sources = sources[:count].reshape(count, -1)
    sources = sources - sources.mean(axis=0)

    def coupled():
        filters = random.standard_normal((sources.shape[1], taps)) * 0.1 ** (np.arange(taps) / taps)
        pairs = zip(filters, sources.T, strict=True)
        noise = sum(signal.lfilter(h, 1, x / x.std()) for h, x in pairs)
        return 3 * wanted.std() * noise / noise.std()

    noise = coupled()
    if change:
        noise[int(0.4 * count) :] = coupled()[int(0.4 * count) :]
    return Noisy(sources, wanted + noise, wanted)


def coloured(seed, count, channels=1):
    """Noise whose spectrum falls by 32 dB from the lowest frequency to the highest."""
    white = np.random.default_rng(seed).standard_normal((count, channels))
    return signal.lfilter([1], [1, -0.95], white, axis=0)


def sound(data, name):
    return soundfile.read(data / name)[0]


def pregnancy(data):
    """The DaISy recording: five abdominal and three thoracic channels at 250 Hz."""
    return np.loadtxt(data / "fetal/foetal_ecg.dat")[:, 1:]


def daisy_beats(channels):
    """The child's beats and the mother's, without those that overlap. These are model-labelled.

    The child's are the peaks of what is left of the first channel after a plain regression on the
    thoracic ones.
    """
    mother = signal.find_peaks(channels[:, 6], height=400, distance=100)[0]
    chest = np.hstack([np.roll(channels[:, 5:], lag, axis=0) for lag in range(-2, 6)])
    left = channels[:, 0] - chest @ np.linalg.lstsq(chest, channels[:, 0])[0]
    child = signal.find_peaks(left, height=10, distance=75)[0]
    apart = abs(child[:, None] - mother) > 2.5 * _BEAT
    return child[apart.all(axis=1)], mother[apart.all(axis=0)]


def child_over_mother(y, beats, first=0):
    """The ratio of the two mean beats from sample `first` on, peak to peak, in dB."""
    offsets = np.arange(-_BEAT, _BEAT + 1)
    inside = (at[(at >= first + _BEAT) & (at < len(y) - _BEAT)] for at in beats)
    child, mother = (np.ptp(y[at[:, None] + offsets].mean(axis=0)) for at in inside)
    return 20 * np.log10(child / mother)
