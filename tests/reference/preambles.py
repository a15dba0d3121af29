"""Radio preambles and their recordings, for the tests and the benchmarks."""

import numpy as np
import scipy.signal

from corrflow.blocks import FileSource
from corrflow.flowgraphs import examples
from corrflow.runtime import Flowgraph

WIFI_RATE, GPS_RATE, ADSB_RATE = 20e6, 4e6, 2e6
WIFI_CARRIER = -35e3
"""Where the recording's packets lie, in Hz."""

# IEEE 802.11a's long training sequence, on subcarriers −26 to −1 and 1 to 26.
_BELOW = [1, 1, -1, -1, 1, 1, -1, 1, -1, 1, 1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1, 1, 1, 1]
_ABOVE = [1, -1, -1, 1, 1, -1, 1, -1, 1, -1, -1, -1, -1, -1, 1, 1, -1, -1, 1, -1, 1, -1, 1, 1, 1, 1]
# By how many chips each GPS satellite's code delays the second register.
_DELAYS = [5, 6, 7, 8, 17, 18, 139, 140, 141, 251, 252, 254, 255, 256, 257, 258, 469, 470, 471]
_DELAYS += [472, 473, 474, 509, 512, 513, 514, 515, 516, 859, 860, 861, 862]


def long_training_field():
    """Two symbols of 64 samples behind a guard of 32."""
    symbol = np.fft.ifft([0, *_ABOVE, *[0] * 11, *_BELOW])
    return np.tile(symbol, 3)[32:]


def wifi(data, offset=None, impulses=0.0, seed=0):
    """The recording, with its packets moved to `offset` Hz and impulses of ten times its rms."""
    x, random = FileSource(path=data / "radio/wifi24.cs16")(), np.random.default_rng(seed)
    shift = 0 if offset is None else offset - WIFI_CARRIER
    struck = complex_noise(random, len(x)) * (random.random(len(x)) < impulses)
    x = x * np.exp(2j * np.pi * shift / WIFI_RATE * np.arange(len(x))) + 10 * x.std() * struck
    return x.astype("c8")


def wifi_starts(data):
    """By plain correlation of the clean recording, with its known offset taken out."""
    size = abs(np.correlate(wifi(data, 0), long_training_field()))
    return scipy.signal.find_peaks(size, height=0.7 * size.max(), distance=160)[0]


def complex_noise(random, length):
    return (random.standard_normal(2 * length).view(complex) / np.sqrt(2)).astype("c8")


def gps_codes():
    """The 32 C/A codes, a millisecond of each at 4 MS/s."""

    def register(taps):
        bits = [1] * 10
        while len(bits) < 1023:
            bits.append(sum(bits[-tap] for tap in taps) % 2)
        return 1 - 2 * np.array(bits, "f4")

    first, second = register([3, 10]), register([2, 3, 6, 8, 9, 10])
    codes = np.array([first * np.roll(second, delay) for delay in _DELAYS])
    return np.ascontiguousarray(codes[:, np.arange(4000) * 1023 // 4000])


def gps_sky(random, length, amplitude=0.14):
    """Eight satellites in noise: the samples, and each one's code, start and Doppler shift."""
    x, codes, satellites = complex_noise(random, length), gps_codes(), []
    for code in np.sort(random.choice(32, 8, replace=False)):
        start, doppler = random.integers(4000), random.uniform(-5e3, 5e3)
        carrier = np.exp(2j * np.pi * (doppler / GPS_RATE * np.arange(length) + random.random()))
        x += amplitude * np.resize(np.roll(codes[code], start), length) * carrier
        satellites.append((code, start, doppler))
    return x, satellites


def adsb_messages(data):
    """The samples at which the messages that dump1090 decodes start."""
    return np.round(np.loadtxt(data / "radio/modes1-messages.csv", skiprows=1) * ADSB_RATE)


def adsb_candidates(data, out, **settings):
    """Those that the example writes."""
    graph = Flowgraph.load(examples()["adsb-preambles"])
    for name, value in {"recording": str(data / "radio/modes1.cu8"), **settings}.items():
        graph.set(name, value)
    graph.run(out=out, keep=())
    return np.loadtxt(out / "preambles.csv", delimiter=",", skiprows=1, usecols=0, ndmin=1)


def count_found(candidates, starts, tolerance):
    return int((abs(np.subtract.outer(starts, candidates)) <= tolerance).any(axis=1).sum())
