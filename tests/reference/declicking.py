"""Damaged audio to test the declicker on, the measures of its repair, and ffmpeg as its rival."""

import subprocess

import numpy as np
import scipy.ndimage
import scipy.signal
import soundfile

RATE = 44_100
LOUD, FAINT = (2, 10), (0.3, 2)
"""The ranges of a click's peak, as multiples of the music's rms."""
TUNING = "trumpet.ogg", "drumbass.ogg", "brahms.ogg", "sax-phrase.wav"
HELD_OUT = "vibeace.ogg", "mridangam.wav", "singing-female.wav", "vibraphone-C6.wav"
RECORDS = "opera.wav", "aura_of_mistery.wav"
FFMPEG_SETTINGS = "", "=m=s", "=m=s:t=4:b=4"
_BEFORE, _LENGTH = 24, 132  # samples of a click before its peak, and in all: 3 ms


def snr(clean, estimate):
    error = np.sum((clean - estimate) ** 2)
    return 10 * np.log10(np.sum(clean**2) / error) if error else np.inf


def music(folder, name, seconds=10):
    """The start of a clean piece, with a channel in each column."""
    return soundfile.read(folder / "music" / name, seconds * RATE, always_2d=True)[0]


def sentences(folder):
    """The first two seconds of each sentence at 16 kHz, at a peak of 0.1."""
    starts = [soundfile.read(path, 32_000)[0] for path in sorted(folder.glob("speech/*.wav"))]
    return [0.1 * x / abs(x).max() for x in starts]


def real_clicks(folder, channel):
    """The larger clicks of one channel of a record without music, in rows, with peaks of 1."""
    crackle = soundfile.read(folder / "records/crackle.wav")[0][:, channel]
    no_rumble = scipy.signal.butter(2, 250, "highpass", fs=RATE, output="sos")
    x = scipy.signal.sosfilt(no_rumble, crackle)
    peaks, _ = scipy.signal.find_peaks(abs(x), 25 * np.median(abs(x)), distance=300)
    starts = peaks[(peaks > _BEFORE) & (peaks < len(x) - _LENGTH)] - _BEFORE
    rows = x[starts[:, None] + np.arange(_LENGTH)] * scipy.signal.windows.tukey(_LENGTH, 0.15)
    return rows / abs(rows).max(axis=1, keepdims=True)


def ringing_clicks(random, count=20):
    """Generated clicks like those: a few quick swings, and a slow tail of the opposite sign."""
    n = np.maximum(np.arange(_LENGTH) - _BEFORE, 0)
    decay, period = random.uniform(3, 10, (count, 1)), random.uniform(5, 25, (count, 1))
    swings = np.exp(-n / decay) * np.sin(2 * np.pi * n / period)
    rows = swings - 0.1 * np.sin(np.pi * n / n[-1]) * np.exp(-n / 40)
    return rows / abs(rows).max(axis=1, keepdims=True)


def add_clicks(random, clean, clicks, sizes):
    """Ten clicks a second, of either sign, whose peaks are log-uniform over `sizes`."""
    x, count = clean.copy(), 10 * len(clean) // RATE
    starts = random.choice(np.arange(2000, len(x) - 2000, 400), count, replace=False)
    peaks = np.exp(random.uniform(*np.log(sizes), count)) * random.choice([-1, 1], count)
    shapes = clicks[random.integers(len(clicks), size=count)]
    x[starts[:, None] + np.arange(_LENGTH)] += clean.std() * peaks[:, None] * shapes
    return x


def add_impulses(random, clean, share, size=0.8, length=1):
    """Add uniform noise of ±`size` to a `share` of the samples, in runs of `length`."""
    starts = random.random(len(clean)) < share / length
    struck = np.convolve(starts, np.ones(length))[: len(clean)] > 0
    return clean + struck * random.uniform(-size, size, len(clean))


def count_spikes(x, record):
    """The half milliseconds of x whose treble peaks at four times the record's local level."""
    treble = scipy.signal.butter(4, 5000, "highpass", fs=RATE, output="sos")
    both = scipy.signal.sosfiltfilt(treble, [x, record])[:, : len(x) // 22 * 22]
    own, reference = np.sqrt(np.mean(both.reshape(2, -1, 22) ** 2, axis=2))
    ratios = own / scipy.ndimage.median_filter(reference, 101)
    return len(scipy.signal.find_peaks(ratios, 4, distance=6)[0])


def adeclick(x, rate=RATE, settings=""):
    """ffmpeg's declicker."""
    source = f"-f f64le -ar {rate} -ac {x.size // len(x)} -i -"
    command = f"ffmpeg -v error {source} -af adeclick{settings} -f f64le -"
    raw = subprocess.check_output(command.split(), input=x.tobytes())
    return np.frombuffer(raw)[: x.size].reshape(x.shape)
