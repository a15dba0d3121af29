"""Praat as the peer in pitch, and the recordings and noises on which the two are compared."""

import numpy as np
import parselmouth
import scipy.signal
import soundfile

HOP = 0.01


def praat(x, rate, fmax, forced=True):
    """Praat's pitch at each multiple of HOP; 0 where it hears no voice, unless `forced`."""
    voicing = {"voicing_threshold": 0, "silence_threshold": 0} if forced else {}
    pitch = parselmouth.Sound(x, rate).to_pitch_ac(HOP, 60, pitch_ceiling=fmax, **voicing)
    times = HOP * np.arange(np.ceil(len(x) / round(HOP * rate)))
    nearest = np.rint((times - pitch.x1) / pitch.dx).astype(int).clip(0, pitch.nx - 1)
    return pitch.selected_array["frequency"][nearest]


def speech(data, fmax):
    """Each sentence, its rate and its pitch, for which Praat on the clean sound has to stand."""
    sounds = [soundfile.read(path) for path in sorted(data.glob("speech/*.wav"))]
    return [(x, rate, praat(x, rate, fmax, forced=False)) for x, rate in sounds]


def singing(data, fmax):
    """The same for the song, whose pitch was annotated by the makers of vocadito."""
    x, rate = soundfile.read(data / "singing/vocadito_1.wav")
    times, pitch = np.loadtxt(data / "singing/vocadito_1_f0.csv", delimiter=",").T
    nearest = np.rint(HOP * np.arange(np.ceil(len(x) / round(HOP * rate))) / times[1])
    return [(x, rate, pitch[nearest.astype(int).clip(0, len(pitch) - 1)])]


def noise(kind, x, rate, data, random):
    """Impulses of 20 times the rms in 5% of samples, dishes at −5 dB, or white noise at 0 dB."""
    white = x.std() * random.standard_normal(len(x))
    if kind == "dishes":
        dishes, own_rate = soundfile.read(data / "noise/dishes.wav")
        dishes = np.roll(dishes, random.integers(len(dishes)))
        dishes = np.resize(dishes, len(x) * own_rate // rate + 1)
        dishes = scipy.signal.resample_poly(dishes, rate, own_rate)[: len(x)]
        return dishes * x.std() / dishes.std() * 10 ** (5 / 20)
    return white * {"clean": 0, "white": 1, "impulses": 20 * (random.random(len(x)) < 0.05)}[kind]


def gross_errors(trackers, recordings, kind, data):
    """For each tracker, the percentage of voiced frames that are over 20% wrong.

    The recordings are repeated, with new noise, to about 100 s.
    """
    random, wrong = np.random.default_rng(0), []
    seconds = sum(len(x) / rate for x, rate, _ in recordings)
    for x, rate, truth in recordings * (1 if kind == "clean" else round(100 / seconds)):
        noisy, voiced = x + noise(kind, x, rate, data, random), truth > 0
        wrong.append([abs(f(noisy, rate)[voiced] / truth[voiced] - 1) > 0.2 for f in trackers])
    return 100 * np.concatenate(wrong, axis=1).mean(axis=1)
