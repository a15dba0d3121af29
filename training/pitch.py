"""Learn the weights of the pitch tracker's two networks, from generated sounds alone.

    python training/pitch.py

It takes about three minutes on one core, and 3 GB of memory. It replaces the two .npy files in
blocks/hearing.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import voices
from learning import learn

from corrflow.blocks.hearing import evidence, path, salience
from corrflow.blocks.hearing.evidence import FRAME
from corrflow.blocks.hearing.network import GROUP
from corrflow.blocks.hearing.refinement import LIMIT, TRUST, Harmonics, Refiner
from corrflow.blocks.hearing.voice import WIDEST, Grid, RoughTracker
from corrflow.blocks.hearing.waveform import Conditioner

FOLDER = Path(__file__).parents[1] / "blocks/hearing"
GRID = Grid.choose(*WIDEST, voices.RATE)
CLIPS = 3000
STRETCH = 64  # of a network's steps, which are learned from at a time
WARM_UP = 4  # of those at the start of a stretch, whose outputs are for a time before it
LEARNING_RATE = 0.015
SPREAD = 0.55  # of the target about the true pitch, in candidates
CENT = 1 / 1200


class Heard(NamedTuple):
    """A clip as the tracker's first stage leaves it, and its truth at each step."""

    waveform: np.ndarray
    levels: np.ndarray
    truth: np.ndarray
    """Rows of the pitch over a period or so, the voicing, and whether that is known."""

    @classmethod
    def of(cls, clip):
        waveform, levels = Conditioner(GRID.step, GRID.inner_step, float, robust=True)(clip.x)
        pitch = 2 ** voices.smooth(np.log2(clip.pitch), 0.008)
        truth = [row[:: GRID.step] for row in (pitch, clip.voiced, clip.known)]
        return cls(waveform, levels[:, 0], np.array(truth))

    def features(self):
        return evidence.Evidence(1)(self.waveform, self.levels)

    def delayed_truth(self, steps):
        """The truth, so many steps later than the waveform."""
        rows = np.roll(self.truth, Conditioner.DELAY + steps, axis=1)
        rows[1:, : Conditioner.DELAY + steps] = 0
        return rows


def salience_example(heard):
    features = heard.features()
    pitch, voiced, known = heard.delayed_truth(evidence.Evidence.DELAY + salience.DELAY)
    places = evidence.PER_OCTAVE * np.log2(pitch / evidence.LOWEST)
    places = places.clip(0, features.shape[2] - 1)
    return features, *(row.reshape(-1, FRAME, 1).astype("f") for row in (places, voiced, known))


def salience_loss(outputs, places, voiced, known):
    """Cross-entropy over the candidates and one more class, for no pitch, whose score is 0."""
    scores = outputs[:, :FRAME].clip(-30, 60)
    distances = (np.arange(scores.shape[2], dtype=np.float32) - places) / SPREAD
    target = np.exp(-0.5 * np.minimum(distances**2, 50))
    target *= voiced / target.sum(axis=2, keepdims=True)
    odds = np.exp(scores)
    sums = 1 + odds.sum(axis=2, keepdims=True)
    counted = known * (np.arange(len(known)) >= WARM_UP)[:, None, None]
    errors = np.zeros_like(outputs)
    errors[:, :FRAME] = (odds / sums - target) * counted
    return np.mean(counted * (np.log(sums) - (target * scores).sum(axis=2, keepdims=True))), errors


def trust_example(heard):
    """The features, and how far from the truth each measurement puts the pitch."""
    tracker = RoughTracker(GRID, 8)
    found = tracker(heard.features())
    harmonics = Harmonics(GRID.inner_step, tracker.delay)
    pitches, features = harmonics(heard.waveform, found[path.PLACE], found[path.STRENGTH])
    pitch, voiced, _ = heard.delayed_truth(tracker.delay + Refiner.DELAY)
    rough = np.roll(found[path.PLACE], Refiner.DELAY)
    miss = rough - np.log2(pitch / GRID.inner_rate)
    recent = np.stack([np.roll(pitches, back, axis=0) for back in range(GROUP)], axis=1)
    offsets = (recent - rough[:, None, None]).clip(-LIMIT, LIMIT) + miss[:, None, None]
    return features, offsets.astype(np.float32), (voiced > 0.2) & (abs(miss) < 1.2 * LIMIT)


def trust_loss(outputs, offsets, counted):
    """The log of the weighted mean's error: it cares for 5 cents in quiet, and for 50 in noise."""
    weights = np.exp2(np.maximum(outputs - outputs.max(axis=(1, 2), keepdims=True), -60))
    weights /= weights.sum(axis=(1, 2), keepdims=True)
    error = (weights * offsets).sum(axis=(1, 2))
    counted = counted & (np.arange(len(counted)) >= WARM_UP)
    fine, coarse = error**2 + (2 * CENT) ** 2, error**2 + (40 * CENT) ** 2
    slope = (counted * error * (0.3 / fine + 1 / coarse)).astype(np.float32)
    value = 0.3 * np.log(fine / (2 * CENT) ** 2) + np.log(coarse / (40 * CENT) ** 2)
    errors = slope[:, None, None] * weights * (offsets - error[:, None, None])
    return np.mean(counted * value), errors


def train(design, example, loss, clips, changes):
    weights = learn(
        design, [example(clip) for clip in clips], loss, STRETCH, changes, LEARNING_RATE
    )
    np.save(FOLDER / f"{design.name}.npy", weights)


if __name__ == "__main__":
    clips = [Heard.of(clip) for clip in voices.clips(CLIPS, seed=0)]
    train(salience.SALIENCE, salience_example, salience_loss, clips, 10_000)
    train(TRUST, trust_example, trust_loss, clips, 6000)
