import numpy as np
import pytest
import soundfile
from reference.learning import forward, mackey_glass, nmse_db, nonlinear_plant, online_network

from corrflow import blocks
from corrflow.blocks import MCCNetwork, MEENetwork, MSENetwork, OnlineMEENetwork, QMINetwork
from corrflow.blocks.learning.layers import initial_weights, propagate
from corrflow.runtime import CorrflowError


def prediction_error(network, outliers, seeds=4):
    errors = []
    for seed in range(seeds):
        train, desired, x, truth = mackey_glass(outliers, np.random.default_rng(seed))
        scale = [1e-6, 1e4][seed % 2]
        output = network(length=6)(
            (x + 10) * scale, desired * scale, (train + 10) * scale, seed=seed
        )
        errors.append(nmse_db(output[5:] / scale, truth[5:]))
    return np.mean(errors)


@pytest.mark.parametrize(
    ("network", "outliers"),
    [(MEENetwork, 0), (MEENetwork, 0.1), (MCCNetwork, 0.1), (MSENetwork, 0)],
)
def test_mackey_glass_reaches_minus_21_db(network, outliers):
    assert prediction_error(network, outliers) < -21


@pytest.mark.parametrize("network", [MSENetwork, MEENetwork, MCCNetwork])
def test_pauses_do_not_set_the_scale(network):
    x = np.random.default_rng(0).normal(size=1000) * np.where(np.arange(1000) < 700, 1e-4, 1)
    assert nmse_db(network()(x, np.sin(x)), np.sin(x)) < -15


def test_outliers_ruin_the_squared_error():
    assert prediction_error(MSENetwork, 0.1, seeds=2) > -5


def identification_error(network, impulses):
    plants = [nonlinear_plant(9000, impulses, np.random.default_rng(seed)) for seed in range(5)]
    return np.mean(
        [
            nmse_db(network(length=4)(x, measured, seed=seed)[8000:], clean[8000:])
            for seed, (x, clean, measured) in enumerate(plants)
        ]
    )


@pytest.mark.parametrize("impulses", [0, 0.05])
def test_online_entropy_reaches_minus_17_db(impulses):
    assert identification_error(OnlineMEENetwork, impulses) < -17


def test_online_correntropy_resists_what_backpropagation_does_not():
    plain = identification_error(blocks.OnlineMSENetwork, 0.05)
    assert identification_error(blocks.OnlineMCCNetwork, 0.05) < plain - 6
    assert identification_error(blocks.OnlineMSENetwork, 0) < plain - 6


def test_online_is_causal_and_waits_through_silence():
    x, _, measured = nonlinear_plant(9000, 0, np.random.default_rng(0))
    network = OnlineMEENetwork(length=4)
    changed = np.where(np.arange(9000) < 500, measured, 9)
    assert np.array_equal(network(x, measured)[:501], network(x, changed)[:501])
    late = network(*(1e4 * np.r_[np.zeros(990), signal] for signal in (x, measured)))
    assert late[1000:2000] / 1e4 == pytest.approx(network(x[10:], measured[10:])[:1000], abs=1e-6)


def test_online_recovers_from_a_quiet_start():
    x, clean, measured = nonlinear_plant(9000, 0, np.random.default_rng(1))
    hiss = np.random.default_rng(0).normal(0, 1e-3, (2, 1100))
    output = OnlineMEENetwork(length=4)(np.r_[hiss[0], x], np.r_[hiss[1], measured])
    assert nmse_db(output[-1000:], clean[-1000:]) < -17


def test_online_learns_from_recorded_speech(data):
    x, _ = soundfile.read(data / "speech" / "cmu_arctic_us_aew_a0002.wav")
    clean = np.tanh(5 * np.convolve(x, [0.8, 0.5, -0.3, 0.2])[: len(x)])
    output = OnlineMEENetwork(length=4)(x, np.random.default_rng(0).normal(clean, 0.005))
    assert nmse_db(output[20_000:], clean[20_000:]) < -25


def test_frequency_doubler_reaches_minus_17_db():
    phase = 2 * np.pi * np.arange(305) / 40.3
    for seed in range(6):
        random = np.random.default_rng(seed)
        x, desired = random.normal(np.sin(phase), 0.01), np.sin(2 * phase + random.uniform(0, 7))
        output = QMINetwork(length=5)(x, desired[:104], x[:104], seed=seed)
        assert nmse_db(output[104:], desired[104:]) < -17


@pytest.mark.parametrize(
    ("network", "plain"),
    [
        (MSENetwork, lambda e: np.mean(e**2)),
        (MCCNetwork, lambda e: -np.log(np.exp(-(e**2) / (2 * 0.7**2)).mean())),
        (MEENetwork, lambda e: -np.log(np.exp(-((e - e[:, None]) ** 2) / (4 * 0.7**2)).mean())),
    ],
)
def test_backpropagated_forces_match_finite_differences(network, plain):
    random, sizes = np.random.default_rng(0), np.array([3, 4, 2, 1])
    x, targets = random.normal(size=(200, 3)), random.standard_t(2, 200)
    weights, direction = initial_weights(sizes, random), initial_weights(sizes, random)

    def errors(shift):
        return targets - forward(weights + shift * direction, sizes, x)

    (value, forces), gradient = network().error_cost(errors(0).astype("f"), 0.7), 0 * weights
    propagate(x.T.astype("f", "C"), weights.astype("f"), sizes, 0, -forces, gradient)
    slope = (plain(errors(1e-6)) - plain(errors(-1e-6))) / 2e-6
    assert gradient @ direction == pytest.approx(slope, rel=1e-4, abs=1e-5)
    far = network().error_cost(errors(1).astype("f"), 0.7)[0]
    assert far - value == pytest.approx(plain(errors(1)) - plain(errors(0)), abs=1e-4)


@pytest.mark.parametrize("hidden", [1, 6, 37])
@pytest.mark.parametrize("network", [blocks.OnlineMSENetwork, OnlineMEENetwork])
def test_online_networks_follow_their_equations(network, hidden, tmp_path):
    x, _, desired = nonlinear_plant(260, 0, np.random.default_rng(0))
    settings, path = {"hidden": hidden, "length": 3, "step_size": 0.3}, tmp_path / "model.npz"
    settings |= {"kernel_size": 2} if network is OnlineMEENetwork else {}
    network(**settings, save_to=path)(x[:200], desired[:200])
    model = np.load(path)
    (x, target), scale = (
        ((np.c_[x, desired] - model["0/centres"]) / model["0/scales"])[200:].T,
        model["0/scales"][1],
    )
    size = 2 / scale if network is OnlineMEENetwork else None
    expected = online_network(
        x, target, model["0/weights"], 3, 0.3, size, network is OnlineMEENetwork
    )
    found = network(**settings, load_from=path)(
        *(np.c_[x, target] * model["0/scales"] + model["0/centres"]).T
    )
    assert (found - model["0/centres"][1])[:40] / scale == pytest.approx(expected[:40], abs=0.01)


@pytest.mark.parametrize(
    ("block", "targets"),
    [
        (blocks.ICA(), None),
        (blocks.CSClustering(), None),
        (blocks.QMIFeatures(starts=1), "labels"),
        (blocks.ParzenClassifier(), "labels"),
        (blocks.TemplateClassifier(), "labels"),
        (blocks.SVMClassifier(), "labels"),
        (MEENetwork(stages=1, length=3, hidden=[3, 2]), "desired"),
        (QMINetwork(starts=1), "desired"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*nearly Gaussian")
def test_a_loaded_model_gives_the_same(block, targets, tmp_path):
    (train, labels), (x, _) = (blocks.PatternSource(length=100)(seed=seed) for seed in (0, 1))
    taught = {"train": train} | ({targets: labels} if targets else {})
    expected = block.replace(save_to=tmp_path / "model.npz")(x, **taught)
    loaded = block.replace(load_from=tmp_path / "model.npz")
    assert np.array_equal(loaded(x), expected)
    with pytest.raises(CorrflowError, match="saved for 2 channel"):
        loaded(np.c_[x, x])
    with pytest.raises(CorrflowError, match="Keep one"):
        loaded(x, **taught)


def test_a_loaded_online_network_runs_without_a_target(tmp_path):
    x, clean, measured = nonlinear_plant(9000, 0, np.random.default_rng(0))
    OnlineMEENetwork(length=4, save_to=tmp_path / "model.npz")(x[:8000], measured[:8000])
    loaded = OnlineMEENetwork(length=4, load_from=tmp_path / "model.npz")
    assert nmse_db(loaded(x[8000:])[3:], clean[8003:]) < -17
    with pytest.raises(CorrflowError, match=r"length 4, hidden \[6\]"):
        loaded.replace(length=2, hidden=9)(x)  # as many weights


@pytest.mark.parametrize("network", [MEENetwork(), OnlineMEENetwork()])
def test_refusals_name_the_cause(network):
    x = np.sin(np.arange(500.0))
    for inputs, cause in [
        ((x[:5], x[:5]), "too few samples"),
        ((np.ones(500), x), "constant"),
        ((x, np.ones(500)), "constant"),
        ((x, np.c_[x, x]), "one channel"),
        ((x,), "needs 'desired'"),
    ]:
        with pytest.raises(CorrflowError, match=cause):
            network(*inputs)
