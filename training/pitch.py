"""Learn the weights of the pitch tracker's two networks, from generated sounds alone.

    python training/pitch.py

It takes about two minutes on one core, and replaces the two .npy files in blocks/hearing.
"""

from pathlib import Path

import numpy as np
import voices
from learning import learn

from corrflow.blocks.hearing import evidence, path, salience
from corrflow.blocks.hearing.network import GROUP
from corrflow.blocks.hearing.refinement import LIMIT, TRUST, Harmonics, Refiner
from corrflow.blocks.hearing.voice import WIDEST, Grid, RoughTracker
from corrflow.blocks.hearing.waveform import Conditioner

FOLDER = Path(__file__).parents[1] / "blocks/hearing"
GRID = Grid.choose(*WIDEST, voices.RATE)
CLIPS = 1500
STRETCH = 64  # steps of a clip that are learned from at a time
WARM_UP = 10  # steps at the start of a stretch, in which a network's memory is of another
SPREAD = 0.55  # of the target about the true pitch, in candidates
CENT = 1 / 1200


def conditioned(clip):
    condition = Conditioner(GRID.step, GRID.inner_step, float, robust=True)
    waveform, levels = condition(clip.x)
    return waveform, levels[:, 0]


def truth(clip, delay):
    """The pitch over a period or so, the voicing and whether that is known, so many steps late."""
    pitch = 2 ** voices.smooth(np.log2(clip.pitch), 0.008)
    rows = [np.roll(part[:: GRID.step], delay) for part in (pitch, clip.voiced, clip.known)]
    rows[1][:delay] = rows[2][:delay] = 0
    return rows


def salience_example(clip):
    features = evidence.Evidence(1)(*conditioned(clip))
    pitch, voiced, known = truth(clip, Conditioner.DELAY + evidence.Evidence.DELAY + salience.DELAY)
    places = evidence.PER_OCTAVE * np.log2(pitch / evidence.LOWEST)
    return (
        features,
        places.clip(0, features.shape[2] - 1).astype(np.float32),
        voiced.astype("f"),
        known,
    )


def salience_loss(outputs, places, voiced, known):
    """Cross-entropy over the candidates and one more class, for no pitch, whose score is 0."""
    scores = outputs[:, 0].clip(-30, 60)
    distances = (np.arange(scores.shape[1], dtype=np.float32) - places[:, None]) / SPREAD
    target = np.exp(-0.5 * np.minimum(distances**2, 50))
    target *= (voiced / target.sum(axis=1))[:, None]
    odds = np.exp(scores)
    sums = 1 + odds.sum(axis=1)
    counted = known & (np.arange(len(known)) >= WARM_UP)
    errors = np.zeros_like(outputs)
    errors[:, 0] = (odds / sums[:, None] - target) * counted[:, None]
    return np.mean(counted * (np.log(sums) - (target * scores).sum(axis=1))), errors


def trust_example(clip):
    """The features, and how far from the truth each measurement puts the pitch."""
    waveform, levels = conditioned(clip)
    tracker = RoughTracker(GRID, 8)
    found = tracker(evidence.Evidence(1)(waveform, levels))
    harmonics = Harmonics(GRID.inner_step, tracker.delay)
    pitches, features = harmonics(waveform, found[path.PLACE], found[path.STRENGTH])
    pitch, voiced, _ = truth(clip, Conditioner.DELAY + tracker.delay + Refiner.DELAY)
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
    return np.mean(counted * value), slope[:, None, None] * weights * (
        offsets - error[:, None, None]
    )


def train(design, example, loss, clips, changes):
    weights = learn(design, [example(clip) for clip in clips], loss, STRETCH, changes, 0.01)
    np.save(FOLDER / f"{design.name}.npy", weights)


if __name__ == "__main__":
    clips = list(voices.clips(CLIPS, seed=0))
    train(salience.SALIENCE, salience_example, salience_loss, clips, 7000)
    train(TRUST, trust_example, trust_loss, clips, 2500)
