"""The pitch tracker's stages against plain NumPy, and the script that trains its networks."""

import importlib
from pathlib import Path

import numpy as np
import pytest

from corrflow.blocks.hearing import evidence
from corrflow.blocks.hearing.network import GROUP, Design, Network, taps_of
from corrflow.blocks.hearing.refinement import TRUST, Harmonics
from corrflow.blocks.hearing.salience import SALIENCE

SMALL = Design(
    "small",
    2,
    (
        (8, taps_of([0, 1], [(0, 0), (1, -3), (7, 40)])),
        (GROUP, taps_of(range(2, 10), [(0, 1), (2, 0)])),
    ),
)


def in_numpy(design, features, weights):
    steps, _, places = features.shape
    rows, weights = list(features.transpose(1, 0, 2)), iter(weights)
    for layer, (outputs, taps) in enumerate(design.layers, 1):
        padded = np.pad(rows, ((0, 0), (8, 0), (64, 64)))
        for _ in range(outputs // GROUP):
            sums = next(weights)[:, None, None] + sum(
                next(weights)[:, None, None] * padded[c, 8 - back :, 64 + along :][:steps, :places]
                for c, back, along in taps
            )
            rows += list(sums if layer == len(design.layers) else np.maximum(sums, 0.1 * sums))
    return np.stack(rows[-GROUP:], axis=1)


@pytest.mark.parametrize(("design", "places"), [(SALIENCE, 128), (TRUST, 32)])
def test_network_is_its_convolutions(rng, design, places):
    features = rng.normal(size=(20, design.inputs, places)).astype("f")
    network = Network(design, places)
    found = [network(part, design.weights, GROUP) for part in np.split(features, [3, 14])]
    expected = in_numpy(design, features, design.weights)
    np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-3, rtol=1e-4)


def test_evidence_has_the_spectrum_of_each_window(rng):
    x = rng.normal(size=80 * 50).astype("f")
    found = evidence.Evidence(1)(x, np.zeros(50, "f"))[(40 + evidence.Evidence.DELAY) // 2]
    bins = 35 * 2 ** (np.arange(70) / 19) * 512 / 8000  # so low that they only interpolate
    for channel, length in zip(evidence.MAGNITUDE, (512, 256), strict=True):
        frame = x[40 * 80 + 40 - length // 2 :][:length] * np.hanning(length + 1)[:-1]
        spectrum = abs(np.fft.rfft(frame, 512))[:256]
        expected = np.interp(bins[:60], np.arange(256), np.sqrt(spectrum / spectrum.max()))
        np.testing.assert_allclose(found[channel, :60], expected, atol=1e-4)


def test_each_harmonic_measures_the_pitch():
    turns = 0.02 * np.arange(80 * 20)
    x = sum(np.cos(2 * np.pi * h * turns + h**2) for h in range(1, 13)).astype("f")
    rough = np.full(20, np.log2(0.02) + 8 / 1200)
    pitches = Harmonics(80, 4)(x, rough, np.ones(20))[0][-1].reshape(2, 16)[:, :12]
    assert abs(pitches - np.log2(0.02)).max() < 2 / 1200


@pytest.fixture
def training(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "training")
    return importlib.import_module


def test_learning_recovers_a_known_network(rng, training, capsys):
    def loss(outputs, wanted):
        errors = (outputs - wanted) * (np.arange(16) >= 9)[:, None, None].astype("f")
        return np.mean(errors**2), errors

    teacher = rng.normal(0, 0.4, (len(SMALL.wiring[0]), GROUP))
    inputs = rng.normal(size=(9, 16, 2, 64)).astype("f")
    (unseen, wanted), *examples = ((x, in_numpy(SMALL, x, teacher).astype("f")) for x in inputs)
    weights = training("learning").learn(SMALL, examples, loss, 16, 500, 0.03)
    assert np.mean((in_numpy(SMALL, unseen, weights) - wanted)[9:] ** 2) < 0.1 * wanted[9:].var()


@pytest.mark.slow
def test_the_training_script_lowers_both_losses(training, capsys):
    script = training("pitch")
    clips = [script.Heard.of(clip) for clip in training("voices").clips(30, seed=1)]
    for design, example, loss in (
        (SALIENCE, script.salience_example, script.salience_loss),
        (TRUST, script.trust_example, script.trust_loss),
    ):
        script.learn(design, [example(clip) for clip in clips], loss, script.STRETCH, 300, 0.01)
        losses = [float(line.split()[2]) for line in capsys.readouterr().out.splitlines()]
        assert losses[-1] < losses[0]
