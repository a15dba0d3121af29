"""The pitch tracker, on one core, against the autocorrelation method of Praat, on all of them."""

import sys
from pathlib import Path

import numpy as np
import parselmouth
from harness import heading, race, recordings, row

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
    heading("Pitch")
    if data := recordings():
        for name, voice in ("Speech", reference.speech), ("Singing", reference.singing):
            x, rate, _ = voice(data, 600)[0]
            pitch(name, x, rate)
            pitch(name, x, rate, hop=0.015, fmax=400)
    for seconds, rate in (0.5, 16000), (60, 16000), (20, 8000), (20, 48000):
        pitch("Melody", melody(seconds, rate), rate)
    x = melody(20, 16000)
    for hop in 0.002, 0.04:
        pitch("Melody", x, 16000, hop=hop)
    pitch("Melody", x, 16000, fmin=75, fmax=1200)
