"""The declicker on real clicks, worn records and clean music, beside ffmpeg's adeclick."""

import shutil

import numpy as np
import soundfile
from harness import recordings, table
from reference import declicking as audio
from reference.declicking import RATE, snr

from corrflow.blocks import Declicker, LinearDeclicker

FOLDER = recordings()
SPLITS = {"tuning": (audio.TUNING, 0), "held out": (audio.HELD_OUT, 1)}
COLUMNS = "`Declicker`", "`LinearDeclicker`"
SEEDS = 2


def restore(x, rate=RATE, block=Declicker, **settings):
    return block(**settings)(x, rate=rate).restored


def ours(x, rate=RATE):
    return [restore(x, rate), restore(x, rate, LinearDeclicker)]


def ffmpeg(measure, x, rate=RATE, settings=audio.FFMPEG_SETTINGS):
    """The highest figure that any of the settings gives."""
    if not shutil.which("ffmpeg"):
        return np.nan
    return max(measure(audio.adeclick(x, rate, setting)) for setting in settings)


def shown(figures, digits=1):
    words = {"nan": "not installed", "inf": "untouched"}
    return [words.get(text := f"{figure:.{digits}f}", text).replace("-", "−") for figure in figures]


def scores(clean, x, rate=RATE):
    """The SNR of the input, and after each method."""
    repairs = [snr(clean, y) for y in ours(x, rate)]
    return np.array([snr(clean, x), *repairs, ffmpeg(lambda y: snr(clean, y), x, rate)])


def real_clicks():
    random, rows = np.random.default_rng(0), []
    for kind, sizes in {"Loud": audio.LOUD, "Faint": audio.FAINT}.items():
        for split, (names, channel) in SPLITS.items():
            clicks = audio.real_clicks(FOLDER, channel)
            pieces = [audio.music(FOLDER, name).mean(axis=1) for name in names] * SEEDS
            figures = np.array(
                [scores(x, audio.add_clicks(random, x, clicks, sizes)) for x in pieces]
            )
            gains = (figures[:, 1:] - figures[:, :1]).reshape(SEEDS, len(names), -1).mean(axis=0)
            rows.append([f"{kind}, {split}", *shown([*gains.mean(axis=0), gains[:, 0].min()])])
    table(["Clicks", *COLUMNS, "ffmpeg", "`Declicker`'s worst piece"], rows)


def stereo():
    random, clicks, rows = np.random.default_rng(1), audio.real_clicks(FOLDER, 1), []
    pieces = [audio.music(FOLDER, path.name) for path in sorted(FOLDER.glob("music/*.ogg"))]
    kinds = {
        "In the left channel": [[1, 0], [0, 0]],
        "In the left, and 16 dB lower in the right": [[1, -0.15], [0, 0]],
        "Other ones in each channel": [[1, 0], [0, 1]],
        "The same in both": [[1, 1], [0, 0]],
    }
    for kind, mixing in kinds.items():
        gains = []
        for clean in pieces:
            damage = [audio.add_clicks(random, c, clicks, audio.LOUD) - c for c in clean.T]
            x = clean + np.column_stack(damage) @ mixing
            apart = np.column_stack([restore(channel) for channel in x.T])
            gains.append([snr(clean, y) - snr(clean, x) for y in (restore(x), apart)])
        rows.append([kind, *shown(np.mean(gains, axis=0))])
    table(["Loud clicks", "As a pair", "Each channel alone"], rows)


def worn_records():
    rows = []
    for name in audio.RECORDS:
        x = soundfile.read(FOLDER / "records" / name)[0]
        versions = [x, restore(x, sensitivity=0), restore(x), restore(x, sensitivity=1)]
        versions.append(restore(x, block=LinearDeclicker))
        for split, half in zip(SPLITS, np.split(np.arange(len(x)), 2), strict=True):

            def spikes(y, x=x, half=half):
                return audio.count_spikes(y[half], x[half])

            counts = [*map(spikes, versions), ffmpeg(spikes, x, settings=["=m=s"])]
            rows.append([f"{name}, {split}", *shown(counts, 0)])
    settings = "`sensitivity: 0`", "Default", "`sensitivity: 1`"
    table(["Record", "Before", *settings, COLUMNS[1], "ffmpeg, `m=s`"], rows)


def clean_music():
    rows = []
    for split, (names, _) in SPLITS.items():
        for name in names:
            x = audio.music(FOLDER, name, 30)
            figures = [snr(x, restore(x, sensitivity=each)) for each in (0.5, 1)]
            figures.append(ffmpeg(lambda y, x=x: snr(x, y), x, settings=[""]))
            rows.append([f"{name}, {split}", *shown(figures, 0)])
    table(["Piece", "Default", "`sensitivity: 1`", "ffmpeg's defaults"], rows)


def impulses():
    random, rows, sentences = np.random.default_rng(2), [], audio.sentences(FOLDER) * 3
    for case in (0.02, 0.8, 1), (0.05, 0.8, 1), (0.002, 0.05, 1), (0.005, 0.3, 6), (0.005, 0.3, 16):
        figures = [scores(x, audio.add_impulses(random, x, *case), 16_000) for x in sentences]
        rows.append(["{:.1%}, ±{}, {}".format(*case), *shown(np.mean(figures, axis=0))])
    table(["Samples struck, size, length", "Input", *COLUMNS, "ffmpeg"], rows)


def main():
    print("\n## Declicking\n")
    print(
        "Clicks of 3 ms, cut from a record's silent groove, are added to the first 10 s of eight "
        "pieces of music, ten a second. Loud ones peak at 2 to 10 times the music's rms, and faint "
        "ones at 0.3 to 2. The constants were chosen on four of the pieces with the clicks of the "
        "left channel, on the first halves of the worn records, on the speech, and on some drum "
        "samples. ffmpeg's `adeclick` gets, for each trial, the best of its defaults, `m=s` and "
        "`m=s:t=4:b=4`. The gain in SNR, in dB:"
    )
    real_clicks()
    print("\nThe gain on the four stereo pieces, three of which were used in tuning:")
    stereo()
    print(
        "\nWorn records have no clean version. A spike is half a millisecond in which the sound "
        "above 5 kHz has four times its local level. The spikes in each half of 10 s:"
    )
    worn_records()
    print("\nThe SNR in dB of up to 30 s of clean music, after declicking:")
    clean_music()
    print(
        "\nThe mean SNR in dB of the first 2 s of four CMU ARCTIC sentences, at a peak of 0.1, "
        "with generated, uniform impulses:"
    )
    impulses()


main()
