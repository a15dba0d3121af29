"""Generated talkers, singers and instruments in generated noises, with their true pitch."""

from typing import NamedTuple

import numba
import numpy as np
import scipy.ndimage
import scipy.signal

RATE = 16000
LENGTH = 40960
"""Samples in a clip: 256 steps of 10 ms."""
TIMES = np.arange(LENGTH) / RATE
_TABLE = 1024  # points in one period of a waveform
_BAND = 5000  # Hz; the tracker hears nothing higher


class Clip(NamedTuple):
    x: np.ndarray
    pitch: np.ndarray
    """In hertz at each sample, also between the notes."""
    voiced: np.ndarray
    """From 0 to 1, as a voice fades in and out."""
    known: np.ndarray
    """False where neither answer about the voicing would be wrong."""


def log_uniform(random, low, high, size=None):
    return np.exp(random.uniform(np.log(low), np.log(high), size))


def decibels(random, low, high, size=None):
    return 10 ** (random.uniform(low, high, size) / 20)


def wander(random, seconds, count=LENGTH):
    """A random curve of about unit size, which changes over so many seconds."""
    knots = np.arange(count) / (seconds * RATE) + random.random()
    values = random.standard_normal(int(knots[-1]) + 2)
    return np.interp(knots, np.arange(len(values)), values)


def smooth(x, seconds):
    return scipy.ndimage.uniform_filter1d(x, max(round(seconds * RATE), 1), mode="nearest")


def unit(x):
    return x / (x.std() + 1e-12)


def coloured(random, x, slope, ripple):
    """Filter by a slope in dB an octave, with random hills of so many dB."""
    octaves = np.log2(np.maximum(np.fft.rfftfreq(len(x), 1 / RATE), 15) / 500)
    gains = slope * octaves + np.interp(octaves, np.arange(-5, 5), random.normal(0, ripple, 10))
    return np.fft.irfft(np.fft.rfft(x) * 10 ** (gains / 20), len(x))


def periodic(harmonics, pitch, start):
    """A wave with these complex harmonics, from the first on, which follows a pitch."""
    harmonics = harmonics[: max(int(_BAND / pitch.max()), 1)]
    table = np.fft.irfft(np.append(0, harmonics), _TABLE)
    turns = (start + np.cumsum(pitch) / RATE) % 1
    return np.interp(turns * _TABLE, np.arange(_TABLE + 1), np.append(table, table[0]))


@numba.njit
def resonate(x, frequencies, bandwidths):
    """Pass a signal through formants that move. Each has unit gain at 0 Hz."""
    y = x.copy()
    for formant in range(len(frequencies)):
        last = before = a = b = 0.0
        for n in range(len(y)):
            if n % 8 == 0:
                radius = np.exp(-np.pi * bandwidths[formant, n] / RATE)
                a, b = 2 * radius * np.cos(2 * np.pi * frequencies[formant, n] / RATE), -(radius**2)
            last, before = (1 - a - b) * y[n] + a * last + b * before, last
            y[n] = last
    return y


def glottal_harmonics(random):
    """The derivative of Rosenberg's pulse, which closes at phase 0, with a random softness."""
    t = (np.arange(_TABLE) / _TABLE - 1) / random.uniform(0.4, 0.9) + 1
    harmonics = np.fft.rfft(np.where(t > 0, 2 * t - 3 * t**2, 0))[1:150]
    return harmonics / (1 + 1j * np.arange(1, 150) / log_uniform(random, 1.5, 30))


def vocal_tract(random, x, size, phone, closed):
    """Shape a source by a run of phones: vowels, and nasals and stops, which are `closed`."""
    ranges = (300, 850), (850, 2300), (2300, 3100), (3200, 4000)
    formants = np.array([random.uniform(*band, 64) for band in ranges])
    formants[0, closed] = random.uniform(180, 320, closed.sum())
    widths = random.uniform(50, 140, (4, 64)) * np.c_[[1, 1, 1.5, 2]]
    widths[1:, closed] *= 3
    glide = log_uniform(random, 0.008, 0.06)
    y = resonate(x, *(smooth(rows[:, phone], glide) for rows in (size * formants, widths)))
    levels = np.where(closed, decibels(random, -20, -3, 64), decibels(random, -6, 0, 64))
    return y * smooth(levels[phone], 0.02)


def talker(random):
    """Bursts of voice whose pitch swings most at their ends, and consonants between them.

    Some sing: they hold longer notes with vibrato, and slide up into them.
    """
    middle = log_uniform(random, 75, 330) if random.random() < 0.9 else log_uniform(random, 55, 600)
    if sings := random.random() < 0.2:
        notes = random.normal(0, 0.15, 16)[(TIMES / random.uniform(0.2, 0.7)).astype(int)]
        vibrato = np.sin(2 * np.pi * random.uniform(4, 7) * TIMES) * random.uniform(0, 0.04)
        octaves = smooth(smooth(notes, random.uniform(0.03, 0.1)), 0.03) + vibrato
    else:
        intonation = smooth(wander(random, random.uniform(0.08, 0.3)), 0.06)
        octaves = random.uniform(0.08, 0.3) * intonation
    unrest = 0.3 if sings else 1.0
    octaves += unrest * random.uniform(0.01, 0.05) * smooth(wander(random, 0.035), 0.015)
    octaves += unrest * log_uniform(random, 0.003, 0.025) * wander(random, 1 / middle)
    phone = np.searchsorted(np.cumsum(log_uniform(random, 0.04, 0.2, 64)), TIMES)
    closed = random.random(64) < 0.3
    dips = closed * random.uniform(0, 0.12, 64)  # a closed mouth slows the folds
    octaves -= smooth(dips[phone], 0.025)
    source, consonants, voiced = np.zeros((3, LENGTH))
    breath, start = decibels(random, -34, -10), round(log_uniform(random, 0.02, 0.8) * RATE)
    shimmer = log_uniform(random, 0.03, 0.2)
    while start < LENGTH - 800:
        part = slice(start, start + round(log_uniform(random, 0.06, 0.5) / unrest * RATE))
        since = TIMES[part] - TIMES[start]
        until = since[::-1]
        # A talker tends to start high and to end low.
        settling = log_uniform(random, 0.008, 0.06)
        octaves[part] += random.normal(-0.1 if sings else 0.13, 0.2) * np.exp(-since / settling)
        octaves[part] += (
            unrest * random.normal(-0.25, 0.3) * np.exp(-until / random.uniform(0.01, 0.03))
        )
        edge = until if random.random() < 0.7 else since
        rough = np.exp(-edge / random.uniform(0.02, 0.06)) * (
            random.random() < 0.35 * unrest
        )  # creak
        octaves[part] += rough * (0.05 * wander(random, 1 / middle, len(since)) - random.random())
        pitch, phase = middle * 2 ** octaves[part], random.random()
        tense, lax = (unit(periodic(glottal_harmonics(random), pitch, phase)) for _ in range(2))
        pulses = lax + (tense - lax) * (0.5 + 0.4 * wander(random, 0.06, len(since))).clip(0, 1)
        # The folds begin and end with a soft, nearly sinusoidal swing.
        soft = unit(periodic(glottal_harmonics(random) / np.arange(1, 150) ** 1.5, pitch, phase))
        rise, fall = log_uniform(random, 0.004, 0.04), log_uniform(random, 0.01, 0.08)
        envelope = np.minimum(since / rise, 1) * np.minimum(until / fall, 1)
        wave = envelope * pulses + (1 - envelope) * soft
        alternation = np.cos(np.pi * np.cumsum(pitch) / RATE) * (0.03 + 0.3 * rough)
        wave *= 1 + alternation * random.random() + shimmer * wander(random, 1 / middle, len(since))
        wave += breath * np.diff(random.standard_normal(len(since) + 1)) * (1 - 0.3 * pulses)
        source[part] = wave * envelope * decibels(random, -12, 0)
        periods = np.minimum(since, until) * pitch  # a pitch needs two pulses
        voiced[part] = np.minimum(envelope / 0.4, periods - 0.25).clip(0, 1)
        pause = log_uniform(random, *((0.03, 0.25) if random.random() < 0.88 else (0.3, 1)))
        gap = slice(part.stop, part.stop + round(pause * RATE))
        start = gap.stop
        source[gap] = random.standard_normal(len(source[gap])) * decibels(random, -60, -22)
        hiss = consonants[gap.stop - round(log_uniform(random, 0.005, 0.12) * RATE) : gap.stop + 80]
        hiss += np.hanning(len(hiss)) ** 0.5 * decibels(random, -35, -3)
    size = random.uniform(0.9, 1.1) * (middle / 120) ** 0.15
    voice = unit(vocal_tract(random, source, size, phone, closed))
    hiss = coloured(random, random.standard_normal(LENGTH), random.uniform(-2, 7), 5)
    x = unit(coloured(random, voice, random.uniform(-4, 4), 3)) + unit(hiss) * consonants
    return Clip(unit(x), middle * 2**octaves, voiced, np.ones(LENGTH, bool))


def instrument_harmonics(random):
    """A falling spectrum with random peaks. Some lack many of their harmonics."""
    numbers = np.arange(1, 150)
    sizes = numbers ** -random.uniform(-0.3, 2.5) * decibels(random, -1, 1, 149) ** random.uniform(
        0, 9
    )
    kind = random.random()
    if kind < 0.15:
        sizes[1:] *= decibels(random, -80, -20)
    elif kind < 0.25:
        sizes[1::2] *= decibels(random, -40, -10)
    elif kind < 0.5:
        sizes /= 1 + (random.uniform(1, 4) / numbers) ** 4
    elif kind < 0.65:  # a buzz, from sharp pulses to chirps
        return numbers ** -random.uniform(0, 0.6) * np.exp(1j * random.uniform(0, 0.3) * numbers**2)
    elif kind < 0.8:  # an organ's stops: octaves, and some fifths
        fifths = np.isin(numbers, [3, 6, 12]) * random.integers(2)
        sizes = (np.isin(numbers, [1, 2, 4, 8, 16]) + fifths) * decibels(random, -12, 0, 149)
    sizes[random.integers(6, 150) :] = 0
    return sizes * np.exp(2j * np.pi * random.random(149) * (random.random() < 0.7))


def musician(random):
    """Notes that are sung, blown or struck, steady or with vibrato, joined or apart."""
    sung, struck = random.random() < 0.25, random.random() < 0.3
    middle = log_uniform(random, 40, 1200) if sung else log_uniform(random, 35, 3800)
    octaves, x = np.full(LENGTH, np.log2(middle)), np.zeros(LENGTH)
    voiced, known = np.zeros(LENGTH), np.ones(LENGTH, bool)
    vibrato = np.sin(2 * np.pi * random.uniform(4, 7) * TIMES) * log_uniform(random, 0.003, 0.08)
    bends = (vibrato + 0.004 * wander(random, 0.03)) * (random.random() < 0.6)
    harmonics = glottal_harmonics(random) if sung else instrument_harmonics(random)
    ring, start, note = log_uniform(random, 0.003, 0.04), 0, octaves[0]
    while start < LENGTH - 800:
        held = round(log_uniform(random, 0.08, 1.2) * RATE)
        part = slice(start, start + held + round(5 * ring * RATE))
        since, before = TIMES[part] - TIMES[start], note
        note = np.clip(np.log2(middle) + random.normal(0, 0.35), np.log2(36), np.log2(3550))
        slide = np.clip(before - note, -0.2, 0.2) * (1 if sung else 0.2 * random.random())
        octaves[start:] = note
        octaves[part] += bends[part] + slide * np.exp(-since / random.uniform(0.01, 0.05))
        varied = harmonics * decibels(random, -3, 3, 149)
        wave = unit(periodic(varied, 2 ** octaves[part], random.random()))
        if struck and not sung:  # a bar's overtones are no harmonics, and die sooner
            overtone = np.sin(2 * np.pi * min(2**note * random.uniform(2.2, 6), 7000) * since)
            wave += overtone * decibels(random, -40, -8) * np.exp(-since / 0.1)
            wave *= np.exp(-since * RATE / held * random.uniform(0, 3))
        wave += (
            random.standard_normal(len(since)) * np.exp(-since / 0.01) * decibels(random, -40, 0)
        )
        rise = np.minimum(since / log_uniform(random, 0.002, 0.04), 1)
        fall = np.exp(-np.maximum(since - held / RATE, 0) / ring)
        x[part] += wave * rise * fall * decibels(random, -8, 0)
        voiced[start : start + held], known[start : start + held] = 1, True
        known[start + held : part.stop + 800] = False
        start += held + round(log_uniform(random, 0.03, 0.4) * RATE) * (random.random() < 0.4)
    if sung:
        formants = np.c_[[random.uniform(300, 850), random.uniform(850, 2300), 2700]]
        x = resonate(x, formants + 0 * TIMES, np.c_[[90, 110, 170]] + 0 * TIMES)
    return Clip(unit(x), 2**octaves, voiced, known)


def synthesiser(random):
    """Steady tones, each with its own pitch, timbre and level, so that all the range is covered."""
    x, voiced, known = np.zeros(LENGTH), np.zeros(LENGTH), np.ones(LENGTH, bool)
    pitch, start = np.zeros(LENGTH), 0
    while start < LENGTH:
        part = slice(start, start + round(random.uniform(0.2, 0.6) * RATE))
        pitch[start:] = note = log_uniform(random, 35, 5000)
        numbers = np.arange(1, random.integers(2, 20) if random.random() < 0.6 else 2)
        harmonics = 1j / numbers if random.random() < 0.45 else instrument_harmonics(random)
        wave = periodic(harmonics, pitch[part], random.random())
        x[part], voiced[part] = unit(wave) * decibels(random, -15, 0), note < 3900
        start = part.stop + random.integers(2) * random.integers(2000)
    return Clip(unit(x), pitch, voiced, known)


def in_room(random, x):
    t = TIMES[: RATE // 2]
    tail = random.standard_normal(len(t)) * 10 ** (-3 * t / random.uniform(0.15, 0.9))
    tail *= (t > random.uniform(0.002, 0.012)) * (random.random(len(t)) < 0.02 + 20 * t)
    response = tail / np.linalg.norm(tail) * decibels(random, -12, 5)
    response[0] = 1
    return unit(scipy.signal.fftconvolve(x, response)[:LENGTH])


def clatter(random):
    """Clicks, drops or knocks: things of very unequal size that ring for a short time."""
    x, longest = np.zeros(LENGTH + 2000), log_uniform(random, 0.001, 0.04)
    lowest = log_uniform(random, 30, 600)
    t = TIMES[: round(min(6 * longest * RATE, 2000))]
    for start in random.integers(LENGTH, size=round(log_uniform(random, 0.05, 0.8) / longest) + 2):
        ring = np.sin(2 * np.pi * log_uniform(random, lowest, 7000, (3, 1)) * t).sum(axis=0)
        ring += random.standard_normal(len(t)) * np.exp(-t / longest * 4)
        x[start:][: len(t)] += (
            random.lognormal() * ring * np.exp(-t / longest / random.random() ** -0.5)
        )
    return unit(x[:LENGTH])


def patter(random):
    """Many small drops or clicks, as of rain, frying or a worn record. They come in gusts."""
    t, x = TIMES[:400], np.zeros(LENGTH)
    density = log_uniform(random, 1, 200) / RATE * np.exp(wander(random, 0.4) * random.random())
    longest, spread = log_uniform(random, 0.0002, 0.005), random.uniform(0.5, 1.5)
    for _ in range(8):
        ring = np.cos(2 * np.pi * log_uniform(random, 200, 7000) * t + 6 * random.random())
        starts = np.flatnonzero(random.random(LENGTH) < density)
        drops = np.zeros(LENGTH)
        signs = random.choice([-1, 1], len(starts))
        drops[starts] = signs * random.lognormal(0, spread, len(starts))
        x += scipy.signal.oaconvolve(drops, ring * np.exp(-t / longest / random.random()))[:LENGTH]
    return unit(x)


def background(random):
    """Coloured noise with a few resonances, as of a room, a sink or a duct. Some has a hum."""
    x = coloured(random, random.standard_normal(LENGTH), random.uniform(-7, 2), 4)
    for _ in range(random.integers(4)):
        peak = scipy.signal.iirpeak(log_uniform(random, 20, 3000), random.uniform(2, 12), RATE)
        x += scipy.signal.lfilter(*peak, x) * random.uniform(1, 6)
    if random.random() < 0.25:
        hum = periodic(instrument_harmonics(random), np.full(LENGTH, random.uniform(45, 125)), 0)
        x = unit(x) + unit(hum) * decibels(random, -15, 0)
    return unit(x)


def rumble(random):
    """Low noise that swells and has narrow peaks, as of a turntable, traffic or wind."""
    x = coloured(random, random.standard_normal(LENGTH), random.uniform(-12, -6), 3)
    x *= np.exp(wander(random, log_uniform(random, 0.1, 1)) * random.random())
    for _ in range(3):
        peak = scipy.signal.iirpeak(random.uniform(30, 150), log_uniform(random, 4, 40), RATE)
        x += scipy.signal.lfilter(*peak, x) * random.uniform(0, 6)
    return unit(x)


def noise(random, talkers):
    """One kind of noise, at a level from harmless to ruinous for a signal of unit power."""
    white, kind = random.standard_normal(LENGTH), random.random()
    if kind < 0.1:
        return white * decibels(random, -15, 6)
    if kind < 0.33:
        x = background(random)
        swell = np.exp(wander(random, log_uniform(random, 0.03, 1)) * random.uniform(0, 0.7))
        return unit(x * swell) * decibels(random, -20, 5)
    if kind < 0.5:
        chosen = random.integers(len(talkers), size=random.integers(3, 9))
        babble = sum(np.roll(talkers[n], random.integers(LENGTH)) for n in chosen)
        return unit(babble) * decibels(random, -20, -2)
    if kind < 0.66:
        x = coloured(random, clatter(random), random.uniform(-6, 1), 3)
        return (unit(x) + background(random) * decibels(random, -30, 0)) * decibels(random, -12, 6)
    if kind < 0.82:
        x = patter(random) + background(random) * decibels(random, -12, 6)
        return unit(x) * decibels(random, -12, 4)
    if kind < 0.96:
        x = rumble(random) + patter(random) * decibels(random, -25, 0)
        return unit(x) * decibels(random, -8, 10)
    return white * (random.random(LENGTH) < log_uniform(random, 0.003, 0.08)) * 20


def clips(count, seed):
    """Generate so many clips: talkers and musicians, in rooms, over telephones and in noise."""
    random = np.random.default_rng(seed)
    talkers = [talker(random).x for _ in range(60)]
    for _ in range(count):
        source = random.choice([talker, musician, synthesiser], p=[0.66, 0.21, 0.13])
        x, pitch, voiced, known = source(random)
        if random.random() < 0.3:
            x, known = in_room(random, x), known if source is talker else voiced > 0
        if random.random() < 0.66:
            x = x + noise(random, talkers)
        elif random.random() < 0.15:  # one softer voice, which is the pitch when it is alone
            x, known = x + musician(random).x * decibels(random, -20, -6), voiced > 0
        if random.random() < 0.85:
            x = x + background(random) * decibels(random, -60, -25)
        if random.random() < 0.25 and pitch.max() < 1200:
            band = log_uniform(random, 120, 400), random.uniform(2500, 3800)
            sections = scipy.signal.butter(
                random.integers(2, 6), band, "band", fs=RATE, output="sos"
            )
            x = scipy.signal.sosfilt(sections, x + 1e-9)
        start, event = random.integers(LENGTH), random.random()
        if event < 0.06:  # a bang
            x[start : start + 800] += background(random)[start : start + 800] * decibels(
                random, 10, 50
            )
        elif event < 0.18:
            x[start:] *= decibels(random, -60, 40)
        elif event < 0.45:  # a cut, as at the ends of a recording
            cut = slice(start, start + 4000)
            x[cut], voiced[cut] = x[start] * random.integers(2), 0
        yield Clip(x, pitch, voiced, known)
