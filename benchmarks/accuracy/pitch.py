"""`PitchTracker` beside SwiftF0 and Praat, on speech, song and instruments."""

import functools
import warnings

import numpy as np
import parselmouth
from harness import recordings, table
from pages import versions
from reference import pitch as reference

from corrflow.blocks import AutocorrelationPitchTracker

try:
    import swift_f0
except ImportError:
    swift_f0 = None

DATA = recordings()
WIDE = {"fmin": 40, "fmax": 3500}
MUSIC = {
    "Trumpet": "trumpet.ogg",
    "Saxophone": "sax-phrase.wav",
    "Vibraphone": "vibraphone-C6.wav",
    "A woman singing": "singing-female.wav",
}


@functools.cache
def network():
    return swift_f0.SwiftF0(threads=1, spin=False)


def swift(x, rate, fmin=60, fmax=600):
    found = network().detect(x / abs(x).max(), rate, fmin, fmax)
    return reference.Track(found.timestamps, found.pitch_hz, found.confidence >= 0.5)


TRACKERS = {
    "corrflow": reference.tracked,
    "Without its impulse filter": functools.partial(
        reference.tracked, block=AutocorrelationPitchTracker
    ),
    "SwiftF0": swift if swift_f0 else None,
    "Praat": reference.praat,
}


def cells(sounds, condition, trackers, **limits):
    spoilt = [(reference.spoilt(sound, condition, DATA), sound.rate) for sound in sounds]
    for track in trackers.values():
        if track:
            tracks = [track(*sound, **limits) for sound in spoilt]
            yield "{:.1f} ({:.1f})".format(*reference.scores(tracks, sounds))
        else:
            yield "not installed"


def compare(title, sounds, trackers=TRACKERS):
    rows = ([name, *cells(sounds, key, trackers)] for key, name in reference.CONDITIONS.items())
    table([title, *trackers], rows)


def agreed(path):
    """A recording whose truth is the pitch on which both rivals agree within 25 cents."""
    x, rate = reference.read(path)
    one = swift(x, rate, **WIDE)
    other = reference.at_times(reference.praat(x, rate, **WIDE), one.times)
    sure = one.voiced & other.voiced & (abs(np.log2(one.f0 / other.f0)) < 25 / 1200)
    return reference.Sound(path.stem, x, rate, one.times, np.sqrt(one.f0 * other.f0) * sure)


def unlabelled():
    print("""
Other recordings have no labels, so the truth is where SwiftF0 and Praat agree on the clean sound,
which favours them. All look from 40 to 3,500 Hz, as the `pitch` example does (SwiftF0 from 47 to
2,094 Hz). The cells have no F1. The music had a part in the design.""")
    groups = {name: [agreed(DATA / "music" / file)] for name, file in MUSIC.items()}
    groups["Six readings, CMU ARCTIC and LibriSpeech"] = [
        agreed(path) for path in sorted(DATA.glob("speech/*"))
    ]
    trackers = {name: TRACKERS[name] for name in ("corrflow", "SwiftF0", "Praat")}
    conditions = "clean", "white", "crackle"
    rows = (
        [name]
        + [
            " / ".join(cell.split()[0] for cell in cells(sounds, key, trackers, **WIDE))
            for key in conditions
        ]
        for name, sounds in groups.items()
    )
    table([" / ".join(trackers), *map(reference.CONDITIONS.get, conditions)], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # noise has pitches of its own, outside the range
    print(f"""
## Pitch

[`PitchTracker`](pitch.md) on 36 sentences of the FDA database (Paul Bagshaw, CSTR Edinburgh), by a
man and a woman, against a laryngograph. Each cell is the percentage of voiced frames whose best
guess is within 50 cents, and in brackets F1 of the voicing. All look from 60 to 600 Hz. The
networks learned from generated sounds alone. Half of the sentences guided the design of those
sounds and the constants, and the other half, by the same speakers, were held out. Each half has
about 1,750 voiced frames, so differences under a point are within chance.
Rivals: Praat {parselmouth.PRAAT_VERSION}{", " + versions("swift-f0") if swift_f0 else ""}.""")
    compare("Held-out sentences", reference.sentences(DATA, reference.HELD_OUT))
    compare("Tuning sentences", reference.sentences(DATA, reference.TUNING))
    print("""
The first song of vocadito (Bittner et al. 2021) has its makers' annotation. A loss on it
led to generated singers among those sounds, so it is not strictly held out.""")
    compare("The song", [reference.song(DATA)])
    if swift_f0:
        unlabelled()
