"""ICA on sparse sources, what it gives besides them, and the examples that use it."""

import numpy as np
import pytest
from reference import cancelling, separation
from reference.learning import sir_db

from corrflow.blocks import ICA, RhythmicSource
from corrflow.flowgraphs import examples
from corrflow.runtime import CorrflowError, Flowgraph

ALL_PORTS = ["sources", "cleaned", "mixing", "unmixing"]


def spiky(rng, count=4000, channels=4):
    """Gaussian sources that only their rare spikes tell apart."""
    return rng.normal(size=(count, channels)) * (1 + 30 * (rng.random((count, channels)) < 0.01))


@pytest.mark.parametrize("together", [None, True, False])
def test_spikes_of_sources_count_and_impulses_do_not(together, rng):
    truth = spiky(rng)
    x = truth @ rng.normal(size=(4, 4))
    train = x if together is None else separation.with_impulses(x, 0, together)
    assert sir_db(ICA()(x, train=train), truth) > 33


def test_sparse_sources_that_are_not_mixed_stay_so(rng):
    truth = spiky(rng)
    assert sir_db(ICA()(truth), truth) > 33


def test_cauchy_sources(rng):
    truths = rng.standard_cauchy((4, 2000, 10))
    assert np.mean([sir_db(ICA()(s @ rng.normal(size=(10, 10))), s) for s in truths]) > 38


@pytest.fixture
def mixture(rng):
    """Three sources of unit variance, and a matrix whose columns are in the promised order."""
    truth = np.c_[spiky(rng, channels=1), rng.uniform(-1, 1, 4000), rng.laplace(size=4000)]
    truth = (truth - truth.mean(axis=0)) / truth.std(axis=0)
    return truth, np.array([[9, 1, 0.5], [-4, 3, 1], [1, -2, 1.5]])


@pytest.mark.parametrize("level", [1, 1e-200, 1e200])
def test_matrices_order_sign_and_variance(mixture, level):
    truth, mixing = mixture
    x = (truth @ mixing.T + [5, 6, 7]) * level
    found = ICA()(x, outputs=ALL_PORTS)
    np.testing.assert_allclose(found.sources.var(axis=0), 1)
    np.testing.assert_allclose(found.mixing / level, mixing, atol=0.2)
    np.testing.assert_allclose(found.unmixing @ found.mixing, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(
        np.diff(x @ found.unmixing.T, axis=0), np.diff(found.sources, axis=0)
    )
    np.testing.assert_array_equal(found.cleaned, x)


@pytest.mark.parametrize("choice", [{"remove": [0]}, {"reference": [0]}])
def test_cleaned_lacks_the_chosen_source(mixture, choice, tmp_path):
    truth, mixing = mixture
    x, path = np.c_[truth @ mixing.T, truth @ [2, 1, 1]] + 5, tmp_path / "model.npz"
    found = ICA(components=3, save_to=path, **choice)(x, outputs=ALL_PORTS)
    expected = x - np.outer(truth[:, 0], [9, -4, 1, 2])
    assert np.mean((found.cleaned - expected) ** 2) ** 0.5 < 0.1
    again = ICA(components=3, load_from=path, **choice)(x, outputs=ALL_PORTS)
    np.testing.assert_array_equal(again.cleaned, found.cleaned)


def test_bad_choices_are_named(mixture):
    x = mixture[0] @ mixture[1].T
    with pytest.raises(CorrflowError, match="remove: must be from 0 to 2"):
        ICA(remove=[3])(x)
    with pytest.raises(CorrflowError, match="reference: there is no channel 'EOG'"):
        ICA(reference=["EOG"])(x)
    with pytest.raises(CorrflowError, match="1e150 times the others"):
        ICA(max_samples=100)(np.insert(x, 1, 1e200, axis=0))
    with pytest.warns(UserWarning, match="no source that follows the reference"):
        ICA(reference=[2], min_correlation=0.95)(x)
    with pytest.warns(UserWarning, match="may not separate 10 samples"):
        assert ICA()(x[:10]).var(axis=0) == pytest.approx(1)


def test_rhythmic_source_combines_channels_and_warns_of_noise(rng):
    time = np.arange(10_000) / 250
    pulses, noise = np.exp(-(((time % 0.44 - 0.2) / 0.008) ** 2)), rng.normal(size=(2, len(time)))
    x = np.c_[pulses + 0.1 * noise[0], noise[0] + 0.05 * noise[1]]
    assert np.corrcoef(RhythmicSource()(x, rate=250), pulses)[0, 1] > 0.95
    with pytest.warns(UserWarning, match="steady rhythm in only"):
        RhythmicSource()(noise.T, rate=250)


def test_separates_the_childs_heart_in_a_real_recording(data):
    channels = cancelling.pregnancy(data)
    beats = cancelling.daisy_beats(channels)
    assert max(cancelling.child_over_mother(source, beats) for source in ICA()(channels).T) > 14


def test_the_fetal_example_on_a_real_recording(data, tmp_path):
    settings = {"recording": f"{data}/fetal/a05.hea", "annotations": f"{data}/fetal/a05.fqrs"}
    result = Flowgraph.load(examples()["fetal-ecg"]).run(settings, out=tmp_path)
    assert result["report/score.f1"] > 0.98


def test_the_blink_example_on_a_real_recording(data, tmp_path):
    path = data / "eeg/eeglab-sample.npz"
    settings = {
        "recording": str(path),
        "eyes": [0, 1, 5],
        "save.path": "cleaned.npy",
        "save_sources.enabled": False,
    }
    Flowgraph.load(examples()["remove-blinks"]).run(settings, out=tmp_path)
    eeg, cleaned = np.load(path)["x"], np.load(tmp_path / "cleaned.npy")
    assert separation.blink_size(cleaned, eeg) < 0.12 * separation.blink_size(eeg, eeg)
    assert np.corrcoef(eeg[:, -1], cleaned[:, -1])[0, 1] > 0.98  # the back of the head
