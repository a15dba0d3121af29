"""Radio links and their scores, in plain NumPy and SciPy, for the receiver."""

import numpy as np
from scipy import ndimage, signal

from .links import POINTS

ECHOES = {0: 1, 0.75: 0.4 * np.exp(1j), 1.75: 0.2 * np.exp(-2j)}
"""Each path's gain, by its delay in symbols."""
FLAT = {0: 1}
FINE = 8
SATELLITES = {"picsat_9k6": (9600, 12000), "pwsat2": (1200, 1500), "fmn1": (9600, 12000)}
"""The symbol rate and the centre of each recording."""


def gaussian(random, count):
    return random.standard_normal(2 * count).view(complex) / 2**0.5


def waveform(sent, ratio=2, carrier=0.01, ppm=300, drift=0, paths=ECHOES, rolloff=0.35):
    """Root-raised-cosine pulses of unit power, at `ratio` samples a symbol. Zeros are silence.

    `carrier` is in cycles a symbol, `drift` is its change in each symbol, and a positive `ppm`
    makes the symbols come faster.
    """
    size = FINE << len(sent).bit_length()
    f = np.fft.fftfreq(size, 1 / FINE)
    edge = np.clip((abs(f) - 0.5) / rolloff + 0.5, 0, 1)
    channel = sum(gain * np.exp(-2j * np.pi * f * delay) for delay, gain in paths.items())
    response = np.cos(np.pi / 2 * edge) * channel
    response /= np.sqrt(np.mean(abs(response) ** 2) / FINE)
    fine = np.fft.ifft(np.tile(np.fft.fft(sent, size // FINE), FINE) * response)
    t = np.arange(0.16, len(sent), (1 + ppm * 1e-6) / ratio)
    turns = 0.1 + carrier * t + drift * t**2 / 2
    return ndimage.map_coordinates(fine, [FINE * t], mode="wrap") * np.exp(2j * np.pi * turns)


def impulses(random, count, share, kind="one sample"):
    """Impulses of ten times the signal's rms on a share of the samples.

    Those that are "low-passed" keep 80% of the band, and "between samples" they also come at any
    time, as they do at an antenna.
    """
    struck = 10 * gaussian(random, count) * (random.random(count) < share)
    if kind == "one sample":
        return struck
    if kind == "low-passed":
        return np.convolve(struck, signal.firwin(25, 0.8), "same")
    fine = np.zeros(FINE * count, complex)
    fine[FINE * np.arange(count) + random.integers(FINE, size=count)] = struck
    taps = FINE * signal.firwin(24 * FINE + 1, 0.8 / FINE)
    return signal.oaconvolve(fine, taps, "same")[::FINE]


def link(name, es_n0, seed, count=10_000, share=0.01, kind="one sample", lead=1500, **settings):
    """The samples of one burst that starts after `lead` symbols, and its symbols."""
    random = np.random.default_rng(seed)
    sent = random.choice(POINTS[name], count)
    x = waveform(np.pad(sent, (lead, 100)), **settings)
    x += gaussian(random, len(x)) * (settings.get("ratio", 2) / 10 ** (es_n0 / 10)) ** 0.5
    return (x + impulses(random, len(x), share, kind)).astype(np.complex64), sent


def bit_error_rate(symbols, sent, name, skip=0):
    """With Gray labels, after one alignment in delay and quarter turns: a later slip counts."""
    sent = sent[skip:]
    matches = signal.correlate(
        np.pad(symbols / (abs(symbols) + 1e-9), len(sent)), sent[:500], "valid"
    )
    best = abs(matches).argmax()
    turn = 1j ** -round(np.angle(matches[best]) / (np.pi / 2))
    found = turn * np.pad(symbols, len(sent))[best : best + len(sent)]

    def bits(z):
        signs_and_rings = [z.real > 0, z.imag > 0, z.real**2 > 0.4, z.imag**2 > 0.4]
        return np.array(signs_and_rings[: len(POINTS[name]).bit_length() - 1])

    return np.mean(bits(found) != bits(sent))


def ax25_symbols(frames, flags=40):
    """BPSK symbols of frames: HDLC with its checksum, the G3RUH scrambler, and NRZI."""
    text = flag = "01111110" * flags
    for frame in frames:
        bits, check = [byte >> k & 1 for byte in frame for k in range(8)], 0xFFFF
        for bit in bits:
            check = check >> 1 ^ 0x8408 * (check & 1 ^ bit)
        bits += [~check >> k & 1 for k in range(16)]
        text += "".join(map(str, bits)).replace("11111", "111110") + flag
    scrambled = [0] * 17
    for bit in text:
        scrambled.append(int(bit) ^ scrambled[-12] ^ scrambled[-17])
    return np.cumprod(2.0 * np.array(scrambled) - 1)
