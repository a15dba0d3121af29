"""Generated bearings, signals in which nothing repeats, and the textbook envelope spectrum."""

import numpy as np
from scipy import io, signal

RATE = 12_000
INNER, OUTER = 5.415, 3.585
RECORDS = {"IR007_0": INNER, "OR007@3_1": OUTER, "OR021@6_2": OUTER, "Normal_0": None}
"""Of Case Western Reserve University, with the strikes of the fault in each turn."""


def recorded(folder, name):
    """Each channel's name, samples and rate, with the rate of the fault if there is one."""
    variables = io.loadmat(folder / f"{name}.mat")
    rpm = next(value.item() for key, value in variables.items() if key.endswith("RPM"))
    fault = RECORDS[name] and RECORDS[name] * rpm / 60
    for key, value in variables.items():
        if key.endswith("_time"):
            yield key[-7:-5], value[:, 0], RATE if fault else 48_000, fault


def coloured(random, length):
    """Noise with a slope and three resonances, of unit rms."""
    x = signal.lfilter([1], [1, -0.7], random.normal(size=length))
    for centre in random.uniform(200, 5500, 3):
        x += 4 * signal.lfilter(*signal.iirpeak(centre, 10, fs=RATE), random.normal(size=length))
    return x / x.std()


def hum(random, length, harmonics, in_phase=False):
    numbers = np.arange(1, harmonics + 1)
    phases = 0 if in_phase else random.uniform(0, 2 * np.pi, harmonics)
    turns = random.uniform(25, 60) * np.arange(length)[:, None] / RATE
    return np.sin(2 * np.pi * turns * numbers + phases) @ (1 / numbers)


def impulses(random, length, share=0.01):
    """Of one sample each, Cauchy in size, typically ten times a unit rms."""
    return 10 * random.standard_cauchy(length) * (random.random(length) < share)


def ringing(random, times, sizes, length):
    strikes = np.bincount((times * RATE).astype(int), sizes, length)[:length]
    lags = np.arange(200) / RATE
    decay, pitch = random.uniform(500, 1500), random.uniform(1500, 5000)
    return np.convolve(strikes, np.exp(-decay * lags) * np.cos(2 * np.pi * pitch * lags))[:length]


def regular_knocks(random, length, snr_db):
    """Exactly periodic ringing in coloured noise. Returns it and its rate, from 10 to 150 Hz."""
    rate, decay = 10 * 15 ** random.random(), random.uniform(300, 1200)
    since = (np.arange(length) / RATE + random.random()) % (1 / rate)
    knocks = np.exp(-decay * since) * np.sin(2 * np.pi * random.uniform(800, 4500) * since)
    return knocks / knocks.std() * 10 ** (snr_db / 20) + coloured(random, length), rate


def bearing(random, length, snr_db, inner, slip=0.01):
    """A fault in coloured noise and the hum of a shaft. Returns it, its rate and its strikes.

    The intervals vary by `slip`. An inner race strikes only while it is in the load zone.
    """
    shaft = random.uniform(15, 35)
    fault = shaft * (INNER if inner else OUTER)
    times = np.cumsum(random.normal(1, slip, int(length / RATE * fault))) / fault
    load = np.cos(2 * np.pi * shaft * times)
    sizes = np.maximum(0.4 + 0.6 * load, 0) ** 1.5 if inner else 1 + 0.2 * load
    knocks = ringing(random, times, sizes * random.normal(1, 0.1 * bool(slip), len(times)), length)
    tones = np.sin(2 * np.pi * shaft * np.arange(length)[:, None] / RATE * [1, 2, 3, 23, 24])
    noise = coloured(random, length) + tones @ [3, 1, 1, 1, 0.5]
    return knocks / knocks.std() * 10 ** (snr_db / 20) + noise, fault, times


def _random_knocks(random, length, per_second):
    times = random.uniform(0, length / RATE, per_second * length // RATE)
    return ringing(random, times, 30 * random.lognormal(size=len(times)), length)


def _swelling(random, length):
    level = signal.resample(random.normal(size=random.integers(5, 200)), length)
    return random.normal(size=length) * np.exp(level)


def _tones(random, length):
    turns = random.uniform(0.01, 0.4) + random.uniform(0, 0.02, 3)
    return np.sin(2 * np.pi * turns * np.arange(length)[:, None]).sum(axis=1)


def _gear(random, length):
    """A tone that each turn of its shaft modulates smoothly, in size and in phase."""
    turns = 2 * np.pi * random.uniform(15, 60) * np.arange(length) / RATE
    phases = random.uniform(0, 2 * np.pi, (2, 3, 1))
    swell, wobble = [0.3, 0.15, 0.05] @ np.cos(np.c_[1:4] * turns + phases)
    return (1 + swell) * np.cos(random.integers(17, 60) * turns + random.uniform(0, 5) * wobble)


STEADY = {
    "white noise": lambda r, n: r.normal(size=n),
    "coloured noise": coloured,
    "Cauchy noise": lambda r, n: r.standard_cauchy(n),
    "coloured noise with impulses": lambda r, n: coloured(r, n) + impulses(r, n),
    "3 random knocks a second": lambda r, n: r.normal(size=n) + _random_knocks(r, n, 3),
    "100 random knocks a second": lambda r, n: r.normal(size=n) + _random_knocks(r, n, 100),
    "noise that swells at random": _swelling,
    "noise after silence": lambda r, n: r.normal(size=n) * (np.arange(n) > r.uniform(0, 0.9) * n),
    "three tones that beat": lambda r, n: _tones(r, n) + r.normal(0, 0.1, n),
    "tones without noise": _tones,
    "a gear's modulated tone": lambda r, n: _gear(r, n) + r.normal(0, 0.1, n),
    "hum of 15 harmonics in phase": lambda r, n: hum(r, n, 15, True) + r.normal(0, 0.01, n),
    "hum of 60 harmonics": lambda r, n: hum(r, n, 60) + r.normal(0, 0.01, n),
    "hum with impulses": lambda r, n: 30 * hum(r, n, 5) + r.normal(size=n) + impulses(r, n),
    "hum rounded to 8 bits": lambda r, n: np.round(60 * hum(r, n, 3) + r.normal(0, 0.3, n)),
}
"""Signals in which no transient repeats, each made from a generator and a length."""


def envelope_spectrum(x, rate, band=None):
    """The highest line of the envelope's spectrum from 5 to 500 Hz, in a band if one is given."""
    if band:
        x = signal.sosfilt(signal.butter(4, band, "bandpass", fs=rate, output="sos"), x)
    envelope = abs(signal.hilbert(x - x.mean()))
    lines = abs(np.fft.rfft(envelope - envelope.mean()))
    bins = np.fft.rfftfreq(len(x), 1 / rate)
    return bins[np.argmax(lines * (bins > 5) * (bins < 500))]


def most_impulsive_band(x, rate):
    """As a kurtogram picks it: of 2, 4 or 8 equal bands, the one with the highest kurtosis."""
    spectrum, kurtosis = np.fft.rfft(x - x.mean())[: len(x) // 16 * 8], {}
    for split in 2, 4, 8:
        for index, power in enumerate(abs(np.fft.ifft(spectrum.reshape(split, -1))) ** 2):
            edges = np.clip(np.array([index, index + 1]) / split, 0.002, 0.998) * rate / 2
            kurtosis[tuple(edges)] = np.mean(power**2) / np.mean(power) ** 2
    return max(kurtosis, key=kurtosis.get)
