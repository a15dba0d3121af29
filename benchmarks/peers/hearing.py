"""Peers of the cochlea, the correlograms and the pitch trackers."""

import numpy as np
import parselmouth
import scipy.fft
import scipy.signal
from numpy.lib.stride_tricks import sliding_window_view

from corrflow import blocks
from corrflow.blocks.hearing.vowel_source import FORMANTS

from . import RATE, job


def gammatones(block):
    """As one recursion each, which is the faster of SciPy's two forms."""
    centres = np.geomspace(200, block.high, block.channels)
    return [scipy.signal.gammatone(f, "iir", fs=RATE) for f in centres]


@job(blocks.GammatoneCochlea, large={"channels": 128})
def _(block, x):
    filters = gammatones(block)
    return {"SciPy lfilter": lambda: np.array([scipy.signal.lfilter(*ba, x) for ba in filters])}


def frames_of(block, x, filters):
    """Channels × items × samples, in single precision; and the window."""
    window, longest = round(block.window * RATE), round(block.max_lag * RATE)
    channels = np.array([scipy.signal.lfilter(*ba, x) for ba in filters], "f")
    padded = np.pad(channels, ((0, 0), (0, window + longest)))
    frames = sliding_window_view(padded, window + longest, axis=1)
    return frames[:, : len(x) : round(block.hop * RATE)], window


@job(blocks.CorrentropyCorrelogram, large={"channels": 64, "max_lag": 0.04})
def _(block, x):
    filters = gammatones(block)

    def numpy():
        frames, window = frames_of(block, x, filters)
        frames = frames / (0.52 * np.median(abs(frames[..., ::3]), axis=2, keepdims=True) + 1e-30)
        items = []
        for y in frames.reshape(-1, frames.shape[2]):
            lagged = sliding_window_view(y, block.pairs)[: len(y) - window + 1]
            errors = np.square(lagged - lagged[0])
            np.negative(np.minimum(errors, 80, out=errors), out=errors)
            items.append(np.exp(errors, out=errors).sum(axis=1))
        return items

    return {"NumPy": numpy}


@job(blocks.AutocorrelationCorrelogram, large={"channels": 64, "max_lag": 0.04})
def _(block, x):
    filters = gammatones(block)

    def by_fft():
        frames, window = frames_of(block, x, filters)
        size, items = scipy.fft.next_fast_len(frames.shape[2], real=True), []
        for channel in frames:
            spectra = scipy.fft.rfft(np.maximum(channel[:, :window], 0), size, workers=-1)
            curves = scipy.fft.irfft(spectra * spectra.conj(), size, workers=-1)
            items.append(curves[:, : frames.shape[2] - window + 1] / (curves[:, :1] + 1e-30))
        return np.mean(items, axis=0)

    return {"SciPy FFT": by_fft}


@job(
    blocks.PitchTracker,
    blocks.AutocorrelationPitchTracker,
    large={"fmin": 30, "fmax": 1200},
    shortest=2001,
)
def _(block, x):
    sound = parselmouth.Sound(x.astype(float), RATE)
    return {"Praat": lambda: sound.to_pitch_ac(block.hop, block.fmin, pitch_ceiling=block.fmax)}


def pitch_tracks(signal, block):
    truth = signal.random.uniform(60, 600, signal.length) * (signal() > 0)
    return {"f0": (truth + 1) * signal.random.uniform(0.7, 1.3, signal.length), "truth": truth}


@job(blocks.PitchScore, inputs=pitch_tracks)
def _(block, f0, truth):
    def numpy():
        ratios = f0[truth > 0] / truth[truth > 0]
        fine = ratios[abs(ratios - 1) <= block.tolerance]
        return 1 - len(fine) / len(ratios), 1200 * np.median(abs(np.log2(fine)))

    return {"NumPy": numpy}


@job(blocks.VowelSource, large={"vibrato": 1})
def _(block):
    angles = 2 * np.pi * np.array(FORMANTS["a"]) / RATE
    sections = [[1, 0, 0, 1, -0.96, 0], *([1, 0, 0, 1, -1.96 * np.cos(a), 0.96] for a in angles)]

    def scipy_voice():
        pitch = np.full(block.length, block.notes[0])
        if block.vibrato:
            pitch *= 2 ** (
                block.vibrato / 12 * np.sin(np.arange(block.length) * (11 * np.pi / RATE))
            )
        half = np.pi * (np.cumsum(pitch / RATE) % 1) + 1e-9
        return scipy.signal.sosfilt(sections, np.sin(145 * half) / np.sin(half) - 1), pitch

    return {"SciPy sosfilt": scipy_voice}
