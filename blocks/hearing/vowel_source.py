"""A synthetic voice whose pitch is known."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Out, Outlet, Param, Real, kernel, state

from ..common.generated import Generated

FORMANTS = {
    "a": (730, 1090, 2440),
    "e": (530, 1840, 2480),
    "i": (270, 2290, 3010),
    "o": (570, 840, 2410),
    "u": (300, 870, 2240),
}
"""The first three formants in hertz: the means for men that Peterson and Barney measured."""

_BANDWIDTHS = np.array([90, 110, 170])  # Hz, of the three formants
_GLOTTIS = 100  # Hz; above this the pulses fall by 6 dB an octave
_VIBRATO_RATE = 5.5  # Hz
_FADE = 0.01  # s; a note between rests fades in and out, so that it does not click
_HIGHEST = 0.45  # the highest harmonic, over the sample rate, so that none aliases


class VowelSource(
    Generated,
    examples=[
        {},
        {"notes": [110, 220], "vowels": "ui", "duration": 0.1, "rest": 0.02, "vibrato": 1},
    ],
):
    """A synthetic voice of known pitch: band-limited pulses through three formants, at unit rms.

    It sings its notes and vowels in turn, again and again. `pitch` is the truth at each sample,
    in hertz, and 0 in the rests.

    >>> VowelSource(notes=[100, 200], duration=0.5, length=16000)().pitch[[0, 8000]]
    array([100., 200.])
    """

    notes: Annotated[tuple[float, ...], Param("The pitch of each note", unit="Hz")] = (100.0,)
    vowels: Annotated[str, Param("The vowel of each note, as a letter of aeiou")] = "a"
    duration: Annotated[float, Param("Duration of each note", unit="s", ge=0.01, le=1e6)] = 0.5
    rest: Annotated[float, Param("The silence after each note", unit="s", ge=0, le=1e6)] = 0.0
    vibrato: Annotated[
        float,
        Param("Depth of the vibrato, to either side of the note", unit="semitones", ge=0, le=12),
    ] = 0.0
    rate: Annotated[float, Param("Sample rate", unit="Hz", ge=8000, le=1e6)] = 16000.0
    dtype: Annotated[Literal["float32", "float64"], Param("Number type of the samples")] = "float64"

    voices: NDArray[Any] = state()
    """For each note and vowel: the pitch, the harmonics, the gain, and each filter's feedback."""
    memory: NDArray[Any] = state()
    """The last two outputs of each of the four filters."""
    turns: NDArray[Any] = state()
    """The phase of the pulses, in turns."""

    def setup(self, y: Outlet, pitch: Outlet) -> None:  # type: ignore[override]
        if not 0 < len(self.vowels) <= 100 or set(self.vowels) - FORMANTS.keys():
            raise BlockError("must be 1 to 100 of the letters a, e, i, o, u.", parameter="vowels")
        top = _HIGHEST * self.rate / 2 ** (self.vibrato / 12)
        if not 0 < len(self.notes) <= 100 or not all(20 <= note <= top for note in self.notes):
            raise BlockError(f"must be 1 to 100 pitches from 20 to {top:g} Hz.", parameter="notes")
        super().setup(y)
        super().setup(pitch)
        pitch.unit = "Hz"
        self.voices = np.array(
            [[self._design(f, int(top / f), v) for v in self.vowels] for f in self.notes]
        )
        self.memory, self.turns = np.zeros((4, 2)), np.zeros(1)

    def _design(self, pitch: float, harmonics: int, vowel: str) -> list[float]:
        """Return one row of `voices`."""
        radii = np.exp(-math.pi * _BANDWIDTHS / self.rate)
        cosines = np.cos(math.tau * np.array(FORMANTS[vowel]) / self.rate)
        feedback = [(math.exp(-math.tau * _GLOTTIS / self.rate), 0)]
        feedback += zip(2 * radii * cosines, -(radii**2), strict=True)
        z = np.exp(-1j * math.tau * pitch / self.rate * np.arange(1, harmonics + 1))
        response = 1 / np.prod([1 - a * z - b * z**2 for a, b in feedback], axis=0)
        return [
            pitch,
            harmonics,
            math.sqrt(2) / float(np.linalg.norm(response)),
            *np.ravel(feedback),
        ]

    def work(self, y: Out[Real], pitch: Out[Real]) -> None:
        timing = float(self.rate), self.duration, self.rest, self.vibrato
        _sing(self.voices, self.memory, self.turns, self.position, *timing, y, pitch)


@kernel(inline=False)
def _sing(
    voices: NDArray[Any],
    memory: NDArray[Any],
    turns: NDArray[Any],
    position: int,
    rate: float,
    duration: float,
    rest: float,
    vibrato: float,
    y: NDArray[Any],
    pitch: NDArray[Any],
) -> None:
    """Fill `y` and `pitch` with the samples from `position` on."""
    sung, beat = round(duration * rate), round((duration + rest) * rate)
    for n in range(len(y)):
        note, since = divmod(position + n, beat)
        voice = voices[note % voices.shape[0], note % voices.shape[1]]
        frequency, harmonics = voice[0], voice[1] + 0.5
        if vibrato:
            frequency *= 2 ** (vibrato / 12 * math.sin(math.tau * _VIBRATO_RATE * since / rate))
        # Σ cos(hθ) over the harmonics, in closed form.
        half = math.pi * turns[0]
        pulse = math.sin(2 * harmonics * half) / (2 * math.sin(half)) if half else harmonics
        value = voice[2] * (pulse - 0.5)
        for stage in range(len(memory)):
            last, before = memory[stage, 0], memory[stage, 1]
            value += voice[3 + 2 * stage] * last + voice[4 + 2 * stage] * before
            memory[stage, 0], memory[stage, 1] = value, last
        turns[0] += frequency / rate
        turns[0] -= round(turns[0])
        fade = min(max(min(since, sung - since) / (_FADE * rate), 0), 1) if rest else 1.0
        y[n], pitch[n] = fade * value, frequency if since < sung else 0
