"""The pitch tracker against the autocorrelation method of Praat. Both use more than one core."""

import sys
from pathlib import Path

import numpy as np
import parselmouth
from harness import heading, race, recordings, restart_steadily, row

from corrflow.blocks import PitchTracker, VowelSource

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference import pitch as reference


def melody(seconds, rate):
    singer = VowelSource(
        notes=[131, 196, 262, 98], vowels="aeiou", rest=0.2, vibrato=0.4, rate=rate
    )
    x = singer.replace(length=round(seconds * rate))().y
    return x + 0.03 * np.random.default_rng(1).standard_normal(len(x))


def pitch(name, x, rate, hop=0.01, fmin=60, fmax=600):
    tracker, sound = PitchTracker(fmin=fmin, fmax=fmax, hop=hop), parselmouth.Sound(x, rate)
    ours, theirs = race(
        lambda: tracker(x, rate=rate), lambda: sound.to_pitch_ac(hop, fmin, pitch_ceiling=fmax)
    )
    job = f"{name}, {len(x) / rate:.3g} s at {rate / 1000:g} kHz, {fmin}–{fmax} Hz, hop {hop:g} s"
    row(job, ours, "Praat `to_pitch_ac`", theirs)


if __name__ == "__main__":
    restart_steadily()
    heading("Pitch")
    if data := recordings():
        speech = reference.read(data / "speech/cmu_arctic_us_aew_a0001.wav")
        song = reference.read(data / "singing/vocadito_1.wav")
        for name, (x, rate) in ("Speech", speech), ("Singing", song):
            pitch(name, x, rate)
            pitch(name, x, rate, hop=0.015, fmax=400)
    for seconds, rate in (0.5, 16000), (60, 16000), (20, 8000), (20, 48000):
        pitch("Melody", melody(seconds, rate), rate)
    x = melody(20, 16000)
    for hop in 0.002, 0.04:
        pitch("Melody", x, 16000, hop=hop)
    pitch("Melody", x, 16000, fmin=75, fmax=1200)
    pitch("Melody", x, 16000, fmin=40, fmax=3500)
    pitch("Melody with digital silence", x * (np.arange(len(x)) < 16000), 16000)
    pitch("Digital silence", 0 * x, 16000)
