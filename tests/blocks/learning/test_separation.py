import numpy as np
import pytest
import soundfile
from reference.learning import sir_db

from corrflow.blocks import ICA, MixedSources, OnlineICA, RenyiEntropy, SeparationScore
from corrflow.runtime import CorrflowError


def mixtures(seed=0, **settings):
    return MixedSources(**settings)(seed=seed)


@pytest.mark.parametrize(
    ("density", "criterion"),
    [("laplace", "shannon"), ("uniform", "shannon"), ("mixed", "shannon"), ("laplace", "mrmi")],
)
def test_ten_sources_reach_22_db(density, criterion):
    problems = [mixtures(seed, channels=10, density=density) for seed in range(4)]
    assert np.mean([sir_db(ICA(criterion=criterion)(x), truth) for x, truth in problems]) > 22


@pytest.mark.parametrize("kind", ["three levels", "skewed"])
def test_sources_without_kurtosis(kind, rng):
    levels, chances = ([-1, 0, 1], [1, 4, 1]) if kind == "three levels" else ([0, 1], [3.732, 1])
    truth = rng.normal(rng.choice(levels, (2000, 6), p=np.divide(chances, sum(chances))), 0.1)
    assert sir_db(ICA()(truth @ rng.normal(size=(6, 6))), truth) > 30


def test_renyi_estimate_prefers_a_mixture_of_uniform_sources(rng):
    sources, entropy = rng.uniform(-1, 1, (20_000, 10)) * 3**0.5, RenyiEntropy(kernel_size=0.23)
    assert entropy(sources.sum(axis=1) / 10**0.5) < entropy(sources[:, 0]) - 0.01


def test_two_gaussian_sources_give_a_warning(rng):
    x = np.c_[rng.normal(size=(3000, 2)), rng.laplace(size=3000)] @ rng.normal(size=(3, 3))
    with pytest.warns(UserWarning, match="2 sources are so nearly Gaussian"):
        ICA()(x)


def test_online_goes_on_from_a_saved_model(tmp_path):
    (x, _), path = mixtures(length=12_000), tmp_path / "model.npz"
    expected = OnlineICA(save_to=path)(x)[-500:]
    found = OnlineICA(load_from=path)(x[-500:])
    assert np.corrcoef(found.T, expected.T)[:3, 3:].diagonal() == pytest.approx(1, abs=0.02)


def test_successive_samples_separate_peaked_sources():
    x, truth = mixtures(density="laplace", length=20_000)
    assert sir_db(ICA(criterion="mrmi_sig")(x), truth) > 20


def test_impulses_scale_and_offset_do_not_matter():
    x, truth = mixtures(channels=10)
    random, scales = np.random.default_rng(0), np.logspace(-6, 4, 10)
    spoilt = x + 20 * x.std() * random.normal(size=x.shape) * (random.random((2000, 1)) < 0.01)
    spoilt[77] = 1e12  # a recorder's mark for a missing sample
    assert sir_db(ICA()((x + 1000) * scales, train=(spoilt + 1000) * scales), truth) > 22


@pytest.mark.parametrize("density", ["laplace", "uniform", "mixed"])
def test_online_reaches_25_db_and_keeps_its_order(density):
    x, truth = mixtures(density=density, length=20_000)
    assert sir_db(OnlineICA()(x)[5000:], truth[5000:]) > 25


def test_online_waits_through_silence_and_follows_a_new_mixing():
    (first, _), (second, truth) = (mixtures(seed, length=14_000) for seed in (1, 2))
    silence = np.zeros((10_000, 3))
    found = OnlineICA()(np.concatenate([silence, first, silence, second]))
    assert sir_db(found[-4000:], truth[-4000:]) > 25


def test_recorded_talkers(data):
    paths = sorted((data / "speech").glob("*.wav"))[1:]
    truth = np.column_stack([soundfile.read(path, 40_000)[0] for path in paths])
    x = truth @ np.random.default_rng(0).normal(size=(3, 3))
    assert sir_db(ICA()(x), truth) > 25
    assert sir_db(OnlineICA()(x)[10_000:], truth[10_000:]) > 20


def test_fewer_sources_than_channels():
    x, truth = mixtures()
    assert sir_db(ICA(components=3)(np.c_[x, x.sum(axis=1), np.ones(2000)]), truth) > 22


@pytest.mark.parametrize("block", [ICA(), OnlineICA()])
def test_refusals_name_the_cause(block):
    x, _ = mixtures()
    for bad, cause in [
        (x[:3], "too few samples"),
        (np.c_[x, np.full(2000, 0.1)], "channel 3 is constant"),
        (np.c_[x, x[:, 0] - x[:, 1]], "combinations of others"),
        (np.c_[x, x[:, 0] - x[:, 1]].astype("f"), "combinations of others"),
        (np.ones((2000, 2)), "constant"),
        (x[:, :1], "at least 2 channels"),
    ]:
        with pytest.raises(CorrflowError, match=cause):
            block(bad)


def test_score_is_the_known_leakage():
    truth = np.random.default_rng(0).normal(size=(3000, 2))
    truth /= truth.std(axis=0)
    score = SeparationScore()(truth @ [[0.1, -5], [1, 0.05]] + 7, truth * [1e-6, 1e4])
    assert score == pytest.approx({"sir_db": 30, "worst_sir_db": 20})
    assert SeparationScore()(truth @ [[1, 1], [0.01, 0.01]], truth)["worst_sir_db"] < -39


@pytest.mark.parametrize("levels", [(0, 0, 1, 1), (0.01, 0.01, 1, 1), (1, 1, 0.01, 0.01), (1, 0.1)])
def test_a_level_that_all_sources_share_does_not_hide_flat_ones(levels):
    x, truth = mixtures(density="uniform", length=8000)
    level = np.interp(np.arange(8000), np.linspace(0, 8000, len(levels)), levels)[:, None]
    assert sir_db(ICA()(x, train=level * x + 3), truth) > 28


@pytest.mark.parametrize("block", [ICA(), OnlineICA()])
def test_a_drift_that_takes_a_sources_place_is_named(block):
    x, _ = mixtures()
    with pytest.warns(UserWarning, match="a drift takes the place of a source"):
        block(x + np.linspace(0, 10 * x.std(), len(x))[:, None])
