"""The recordings, noises and measures on which pitch trackers are compared, and Praat as a peer."""

import functools
import zlib
from typing import NamedTuple

import numpy as np
import parselmouth
import scipy.signal
import soundfile

from corrflow.blocks import PitchTracker

TUNING, HELD_OUT = range(16, 51, 4), range(18, 51, 4)
"""The numbers of the FDA sentences, each of which a man and a woman read."""
HOP = 0.01


class Sound(NamedTuple):
    name: str
    x: np.ndarray
    rate: int
    times: np.ndarray
    pitch: np.ndarray
    """The truth at those times, and 0 where there is no voice."""


class Track(NamedTuple):
    times: np.ndarray
    f0: np.ndarray
    """The best guess, voiced or not."""
    voiced: np.ndarray


def read(path):
    x, rate = soundfile.read(path, always_2d=True)
    return x[:, 0].copy(), rate


def sentences(data, numbers):
    """FDA sentences, with the laryngograph's pitch."""
    sounds = []
    for name in (f"{speaker}{number:03}" for number in numbers for speaker in ("rl", "sb")):
        pitch = np.loadtxt(data / f"pitch/{name}.f0ref")
        times = 0.015 * np.arange(len(pitch))
        sounds.append(Sound(name, *read(data / f"pitch/{name}.wav"), times, pitch))
    return sounds


def song(data):
    """The first song of vocadito, with its makers' annotation."""
    times, pitch = np.loadtxt(data / "singing/vocadito_1_f0.csv", delimiter=",").T
    return Sound("song", *read(data / "singing/vocadito_1.wav"), times, pitch)


def tracked(x, rate, block=PitchTracker, **settings):
    f0, voiced = block(**settings)(x, rate=rate)
    return Track(HOP * np.arange(len(f0)), f0, voiced)


def praat(x, rate, fmin=60, fmax=600):
    """Praat's pitch when it is forced to give one in every frame, and its usual voicing."""
    analyse = functools.partial(parselmouth.Sound(x, rate).to_pitch_ac, HOP, fmin)
    forced = analyse(pitch_ceiling=fmax, voicing_threshold=0, silence_threshold=0)
    usual = analyse(pitch_ceiling=fmax).selected_array["frequency"]
    return Track(forced.xs(), np.where(usual, usual, forced.selected_array["frequency"]), usual > 0)


def _looped(path, sound, random):
    x, rate = read(path)
    x = np.resize(np.roll(x, random.integers(len(x))), len(sound.x) * rate // sound.rate + 1)
    return scipy.signal.resample_poly(x, sound.rate, rate)[: len(sound.x)]


def _rain(sound, random):
    """Hiss, and 300 drops a second of very unequal sizes, which ring for a few milliseconds."""
    count, t = len(sound.x), np.arange(sound.rate // 50) / sound.rate
    drops = np.zeros(count + len(t))
    for start in random.integers(count, size=300 * count // sound.rate):
        ring = np.sin(2 * np.pi * 400 * 15 ** random.random() * t)
        drops[start:][: len(t)] += (
            random.lognormal() * ring * np.exp(-t / random.uniform(3e-4, 3e-3))
        )
    hiss = scipy.signal.lfilter([1], [1, -0.85], random.standard_normal(count))
    return drops[:count] / drops.std() + hiss / hiss.std()


def _in_room(sound, random):
    """The direct sound, and as much again in a tail that falls by 60 dB in 0.6 s."""
    t = np.arange(round(0.6 * sound.rate)) / sound.rate
    response = random.standard_normal(len(t)) * 10 ** (-3 * t / 0.6) * (t > 0.003)
    response /= np.linalg.norm(response)
    response[0] = 1
    return scipy.signal.fftconvolve(sound.x, response)[: len(sound.x)]


CONDITIONS = {
    "clean": "Clean",
    "white": "White noise, 0 dB",
    "telephone": "Telephone band",
    "babble": "Babble, 5 dB",
    "rain": "Generated rain, 0 dB",
    "room": "Generated room, 0.6 s",
    "crackle": "Real crackle, −5 dB",
    "dishes": "Real dishes, −5 dB",
    "impulses": "5% impulses at 20× rms",
}


def spoilt(sound, condition, data):
    """The sound's samples under one of the `CONDITIONS`."""
    x, random = sound.x, np.random.default_rng(zlib.crc32(f"{sound.name} {condition}".encode()))

    def mixed(noise, decibels):
        return x + noise * x.std() / noise.std() * 10 ** (-decibels / 20)

    match condition:
        case "white":
            return mixed(random.standard_normal(len(x)), 0)
        case "telephone":
            band = scipy.signal.butter(4, [300, 3400], "bandpass", fs=sound.rate, output="sos")
            return scipy.signal.sosfilt(band, x)
        case "babble":
            talkers = [_looped(path, sound, random) for path in sorted(data.glob("speech/*"))]
            return mixed(sum(talker / talker.std() for talker in talkers), 5)
        case "rain":
            return mixed(_rain(sound, random), 0)
        case "room":
            return _in_room(sound, random)
        case "crackle":
            return mixed(_looped(data / "records/crackle.wav", sound, random), -5)
        case "dishes":
            return mixed(_looped(data / "noise/dishes.wav", sound, random), -5)
        case "impulses":
            return x + 20 * x.std() * random.standard_normal(len(x)) * (
                random.random(len(x)) < 0.05
            )
    return x


def at_times(track, times):
    """Read a track at other times: along a line, but across a leap from the nearer item."""
    nearest = np.rint(np.interp(times, track.times, np.arange(len(track.times)))).astype(int)
    octaves = np.log2(np.maximum(track.f0, 1))
    between = np.interp(times, track.times, octaves)
    octaves = np.where(abs(between - octaves[nearest]) < 0.1, between, octaves[nearest])
    return Track(times, 2**octaves, track.voiced[nearest])


def scores(tracks, sounds):
    """In percent: the truly voiced frames that are met within 50 cents, and F1 of the voicing."""
    found = [at_times(track, sound.times) for track, sound in zip(tracks, sounds, strict=True)]
    _, f0, voiced = map(np.concatenate, zip(*found, strict=True))
    pitch = np.concatenate([sound.pitch for sound in sounds])
    sung = pitch > 0
    accuracy = np.mean(abs(1200 * np.log2(f0[sung] / pitch[sung])) < 50)
    return 100 * accuracy, 200 * (voiced & sung).sum() / (voiced.sum() + sung.sum())
