"""Calls with a known echo, the measure of its removal, and the textbook canceller."""

from typing import NamedTuple

import numpy as np
import soundfile
from scipy import signal

RATE = 16_000
TUNING = ["test01", "test499_-4.47dB_epc4.31s"]
HELD_OUT = ["test199_-0.67dB_epc3.51s", "test199_-9.76dB", "test299_9.11dB"]


class Call(NamedTuple):
    far: np.ndarray
    microphone: np.ndarray
    near: np.ndarray
    """All that the microphone hears but the echo."""


def echo_reduction(call, error):
    """The echo's power over what is left of it, in dB, over the second half."""
    half = len(error) // 2
    echo, left = (call.microphone - call.near)[half:], (error - call.near)[half:]
    return 10 * np.log10(np.sum(echo**2) / np.sum(left**2))


def recorded(data, name):
    parts = (soundfile.read(data / f"echo/{name}__{part}.wav")[0] for part in ("ref", "mic", "gt"))
    return Call(*parts)


def device(data, talk):
    """It has no truth, so all that the microphone hears counts as echo."""
    far, microphone = (
        soundfile.read(data / f"echo/device_{talk}_talk_{part}.wav")[0] for part in ("lpb", "mic")
    )
    count = min(len(far), len(microphone))
    return Call(far[:count], microphone[:count], np.zeros(count))


def room(random, length=1500, delay=0):
    """A response of unit energy: a direct path, then reflections that fade by 40 dB."""
    tail = random.standard_normal(length) * 0.01 ** (np.arange(length) / length)
    tail *= random.uniform(0.3, 1.5) / np.linalg.norm(tail)
    response = np.r_[np.zeros(delay + random.integers(10, 120)), 1, tail]
    return response / np.linalg.norm(response)


def through(response, far):
    return signal.fftconvolve(far, response)[: len(far)]


def talkers(data, random, count):
    """Two different voices at 16 kHz and unit rms, from the recordings of speech."""
    voices = [sorted(data.glob(f"pitch/{speaker}*.wav")) for speaker in ("rl", "sb")]
    voices += [[path] for path in sorted(data.glob("speech/libri_*"))]
    for voice in random.choice(len(voices), 2, replace=False):
        parts = [soundfile.read(path) for path in random.permutation(voices[voice])[:8]]
        speech = signal.resample_poly(np.concatenate([x for x, _ in parts]), RATE, parts[0][1])
        speech = np.resize(np.roll(speech, random.integers(len(speech))), count)
        yield (speech - speech.mean()) / speech.std()


def simulated(data, seed, near_db=0.0, change=False, count=8 * RATE, **path):
    """Real voices in a generated room, over noise 40 dB below the echo.

    With `change`, the room is another one from 45% of the call on.
    """
    random = np.random.default_rng(seed)
    far, near = talkers(data, random, count)
    echo = through(room(random, **path), far)
    if change:
        echo[int(0.45 * count) :] = through(room(random, **path), far)[int(0.45 * count) :]
    near = echo.std() * (near * 10 ** (near_db / 20) + 0.01 * random.standard_normal(count))
    gain = 10 ** random.uniform(-0.6, 0.2)
    return Call(0.03 * far, 0.03 * gain * (echo + near), 0.03 * gain * near)


def textbook_kalman(call, length, frame=256, transition=0.9995):
    """The error of the partitioned Kalman filter of Kuech, Mabande and Enzner (2014)."""
    count = len(call.far)
    far, microphone = np.pad(call.far, frame), np.pad(call.microphone, (0, frame))
    weights, spectra = np.zeros((2, length // frame, frame + 1), complex)
    variances, noise, errors = np.ones(weights.shape), 0.0, []
    for start in range(0, count, frame):
        spectra = np.vstack([np.fft.rfft(far[start : start + 2 * frame]), spectra[:-1]])
        echo = np.fft.irfft((weights * spectra).sum(axis=0))[frame:]
        errors.append(microphone[start : start + frame] - echo)
        error, powers = np.fft.rfft(np.r_[np.zeros(frame), errors[-1]]), abs(spectra) ** 2
        noise = (noise + abs(error) ** 2) / 2
        gains = variances / ((variances * powers).sum(axis=0) + 2 * noise + 1e-10)
        weights += np.fft.rfft(np.fft.irfft(gains * spectra.conj() * error)[:, :frame], 2 * frame)
        variances *= transition**2 * (1 - gains * powers / 2)
        variances += (1 - transition**2) * abs(weights) ** 2
    return np.concatenate(errors)[:count]
