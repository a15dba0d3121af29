"""Which threshold holds in each frame: calibrating is slow, so each kind of noise gets it once."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..maths.sharing import shared_out
from .calibration import calibrate
from .scorer import Scorer

SETTLING_FRAMES = 8
"""A threshold from one frame is replaced once this many of its kind have followed each other."""
_REFRESH_FRAMES = 1024
_MOST_KINDS = 256


@dataclass
class _Kind:
    frames_left: int
    threshold: float = math.nan


class Thresholds:
    def __init__(self, scorer: Scorer, false_alarm: float, frame: int):
        self.scorer = scorer
        self.false_alarm = false_alarm
        self.frame = frame
        self.kinds: list[_Kind] = []
        self.traits = np.empty((0, 4))
        self.current = -1
        self.run_length = 0
        """Frames since the kind of noise last changed."""
        self.waiting: list[tuple[_Kind, NDArray[Any], int]] = []
        """Kinds that have no threshold yet, with their samples and number of chains."""

    def _traits_of(self, noise: NDArray[Any]) -> NDArray[Any]:
        """What the threshold depends on, scaled so that a difference of 1 matters."""
        traits = np.zeros((len(noise), 4))
        traits[:, 0] = np.sqrt(noise["outliers"] + 0.01) / 0.06
        traits[:, 1] = np.arctanh(noise["colour"]) / 0.2
        if self.scorer.kernel_size or not self.scorer.fits_amplitude:
            traits[:, 2] = np.log(noise["scale"]) / 0.15
        if not (self.scorer.fits_amplitude and self.scorer.centred):
            traits[:, 3] = (
                np.arcsinh((noise["centre"].real + noise["centre"].imag) / noise["scale"]) / 0.2
            )
        return traits

    def __call__(self, x: NDArray[Any], first: int, noise: NDArray[Any]) -> NDArray[Any]:
        """The threshold of each frame that `noise` describes, from `x[first]` on."""
        traits, runs, index = self._traits_of(noise), [], 0
        while index < len(noise):
            distances = abs(self.traits - traits[index]).max(axis=1)
            if self.current < 0 or distances[self.current] > 1:
                self.run_length = 0
                self.current = int(distances.argmin()) if (distances <= 1).any() else -1
            if self.current < 0 or self.kinds[self.current].frames_left == 0:
                self._enlist(
                    x[: first + (index + 1) * self.frame + len(self.scorer.template) - 1],
                    traits[index],
                )
            kind = self.kinds[self.current]
            alike = abs(traits[index:] - self.traits[self.current]).max(axis=1) <= 1
            count = min(int(np.append(alike, False).argmin()), kind.frames_left)
            runs.append((kind, count))
            kind.frames_left -= count
            self.run_length += count
            index += count
        if self.waiting:
            shared_out(self._calibrate, self.waiting[::-1], 1e6)  # the later ones are dearer
            self.waiting.clear()
        return np.repeat([kind.threshold for kind, _ in runs], [count for _, count in runs])

    def _calibrate(self, job: tuple[_Kind, NDArray[Any], int]) -> None:
        kind, samples, chains = job
        kind.threshold = calibrate(samples, self.scorer, self.false_alarm, self.frame, chains)

    def _enlist(self, past: NDArray[Any], traits: NDArray[Any]) -> None:
        frames = min(self.run_length + 1, SETTLING_FRAMES)
        if self.current >= 0 and frames < SETTLING_FRAMES:  # too little to improve on it yet
            self.kinds[self.current].frames_left = SETTLING_FRAMES - frames
            return
        samples = past[-(frames * self.frame + len(self.scorer.template) - 1) :]
        # One frame says too little about the noise to be worth a long simulation, and
        # a long template makes each chain dear.
        chains = 512 if frames == SETTLING_FRAMES else 192
        chains = min(chains, max(2**17 // len(self.scorer.template) // 32 * 32, 128))
        kind = _Kind(_REFRESH_FRAMES if frames == SETTLING_FRAMES else SETTLING_FRAMES - 1)
        self.waiting.append((kind, samples, chains))
        if self.current < 0:
            self.kinds = [*self.kinds[1 - _MOST_KINDS :], kind]
            self.traits = np.vstack([self.traits[1 - _MOST_KINDS :], traits])
            self.current = len(self.kinds) - 1
        self.kinds[self.current] = kind
