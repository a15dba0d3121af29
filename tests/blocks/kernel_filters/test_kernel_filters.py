"""What a user of the kernel filters relies on: causality, no tuning, budgets, models, messages."""

import itertools

import numpy as np
import pytest

from corrflow import blocks
from corrflow.blocks import KLMSFilter, KLMSPredictor, KRLSPredictor, KRLSTPredictor
from corrflow.flowgraphs import examples
from corrflow.runtime import CorrflowError, Flowgraph

KERNEL_KINDS = ["KLMS", "KNLMS", "KAP", "RandomFeature", "KRLS", "SlidingKRLS", "KRLST"]


@pytest.fixture(params=[*KERNEL_KINDS, "Linear"])
def predictor(request):
    cls = getattr(blocks, f"{request.param}Predictor")
    return cls(budget=60) if "RLS" in request.param else cls()


@pytest.fixture(scope="module")
def series():
    noise = 0.01 * np.random.default_rng(0).standard_normal(3000)
    return blocks.MackeyGlassSource(length=3000)() + noise


def relative_error(error, x):
    return np.mean(error**2) / np.var(x)


def run(block, x):
    stream = block.stream()
    return stream.finish(x), stream.report


@pytest.mark.parametrize("horizon", [1, 4])
def test_prediction_uses_nothing_newer_than_the_horizon(predictor, series, horizon):
    block, x = predictor.replace(horizon=horizon), series[:400]
    before = block(x).prediction
    for changed in 0, 5, 60, 109, 115, 300:
        after = block(np.where(np.arange(400) < changed, x, x + 0.1)).prediction
        assert np.flatnonzero(after != before)[0] == changed + horizon


@pytest.mark.parametrize("horizon", [1, 3])
def test_warm_up_gives_the_running_mean(series, horizon):
    prediction, error = KLMSPredictor(horizon=horizon)(series)
    means = np.cumsum(series[:100]) / np.arange(1, 101)
    np.testing.assert_allclose(prediction[: 100 + horizon], np.r_[np.zeros(horizon), means])
    np.testing.assert_array_equal(error, series - prediction)


def test_horizon_predicts_the_right_sample():
    x = np.sin(0.7 * np.arange(1500)) ** 3
    assert abs(KRLSPredictor(horizon=13)(x).error[-200:]).max() < 0.02


@pytest.mark.parametrize(("gain", "offset"), [(1e-6, 0), (1e4, 0), (1, 1e4), (1e-30, 0)])
def test_scale_and_offset_change_nothing(predictor, series, gain, offset):
    x = series[:600]
    moved = (predictor(x * gain + offset).prediction - offset) / gain
    np.testing.assert_allclose(moved[1:], predictor(x).prediction[1:], atol=1e-5)


def test_auto_kernel_size_is_half_the_median_distance(series):
    points = np.lib.stride_tricks.sliding_window_view(series[:109], 10)
    distances = np.linalg.norm(points[:, None] - points, axis=2)[np.triu_indices(100, 1)]
    assert run(KLMSPredictor(), series)[1]["kernel_size"] == pytest.approx(np.median(distances) / 2)


@pytest.mark.parametrize("level", [0.0, 7.0])
def test_constant_gives_itself(predictor, level):
    outputs = predictor(np.full(500, level), outputs=["prediction", "forecast"])
    assert (outputs.prediction[1:] == level).all() and (outputs.forecast == level).all()


@pytest.mark.parametrize("lead_in", ["silence", "hiss", "click"])
def test_a_quiet_start_does_not_fix_the_scale(series, rng, lead_in):
    start = 1e-4 * rng.standard_normal(700) * (lead_in == "hiss")
    start[200] += lead_in == "click"
    x = np.r_[start, series - series.mean()]
    assert relative_error(KLMSPredictor()(x).error[-500:], series) < 0.02


def test_restarts_do_not_depend_on_the_chunks(series, rng):
    x = np.r_[np.zeros(333), 1e-4 * rng.standard_normal(400), series[:500], 50 * series[:500]]
    block = KLMSPredictor(horizon=2)
    whole, report = run(block, x)
    stream = block.stream()
    pieces = [stream(x[n : n + 1]).prediction for n in range(len(x))]
    assert report["restarts"] == 2
    np.testing.assert_array_equal(np.concatenate(pieces), whole.prediction)


@pytest.mark.parametrize("dtype", ["f", "d"])
def test_measuring_points_together_changes_no_bit(series, dtype):
    """Chunks of three are too short for that. The dictionary fills, and then turns over."""
    x, block = series[:600].astype(dtype), KLMSPredictor(quantization=0, budget=301)
    stream = block.stream()
    pieces = [stream(x[n : n + 3]).prediction for n in range(0, len(x), 3)]
    np.testing.assert_array_equal(np.concatenate(pieces), block(x).prediction)


@pytest.mark.parametrize("kind", ["KLMS", "KRLST"])
@pytest.mark.parametrize("centred", [True, False])
def test_a_drop_of_40_db_is_followed_and_the_loud_model_is_kept(series, kind, centred):
    block = getattr(blocks, f"{kind}Predictor")(budget=100)
    loud = series - centred * series.mean()
    x = np.r_[loud[:1200], loud[1200:2400] / 100, loud[2400:]]
    error, fresh = block(x).error, block(x[1200:2400]).error
    assert np.mean(error[1700:2400] ** 2) < 1.6 * np.mean(fresh[500:] ** 2)
    unbroken = block(loud).error
    assert np.mean(error[2450:2600] ** 2) < 2 * np.mean(unbroken[2450:2600] ** 2)


def test_a_recording_that_ends_in_a_pause_saves_the_model_of_the_signal(series, tmp_path):
    x = np.r_[series, 0.9 + series[:600] / 100]
    assert run(KLMSPredictor(save_to=tmp_path / "model.npz"), x)[1]["restarts"] == 1
    loaded = KLMSPredictor(load_from=tmp_path / "model.npz", frozen=True)
    assert relative_error(loaded(series).error[10:], series) < 0.2


def test_quiet_spells_do_not_depend_on_the_chunks(series):
    x = np.r_[series[:300], series[300:750] / 100, series[750:900]]
    whole, report = run(KLMSPredictor(horizon=2), x)
    stream = KLMSPredictor(horizon=2).stream()
    pieces = [stream(x[n : n + 1]).prediction for n in range(len(x))]
    assert report["restarts"] == 1
    np.testing.assert_array_equal(np.concatenate(pieces), whole.prediction)


@pytest.mark.parametrize("burst", ["noise", "dropout"])
def test_a_passing_burst_does_not_wipe_the_model(series, rng, burst):
    x = series + 10
    x[2000:2050] = 100 * rng.standard_normal(50) * (burst == "noise")
    outputs, report = run(KLMSPredictor(), x)
    assert "restarts" not in report
    assert relative_error(outputs.error[2500:], series) < 0.05


def test_slow_signal_is_learned_although_the_warm_up_sees_little_of_it():
    x = np.sin(np.arange(20_000) / 500)
    assert relative_error(KLMSPredictor()(x).error[-5000:], x) < 0.01


def test_coarse_quantization(predictor):
    x = np.tile([0.0, 0, 0, 0, 0, 0, 1], 300)
    assert abs(predictor(x).error[-50:]).max() < 0.05


@pytest.mark.parametrize("dtype", ["f", "d"])
@pytest.mark.parametrize("at", [3, 50, 1000])
def test_one_huge_outlier_gives_finite_output(predictor, series, dtype, at):
    x = series[:1300].astype(dtype)
    x[at] = 1e12
    assert np.isfinite(predictor(x).prediction).all()


@pytest.mark.parametrize("kind", KERNEL_KINDS)
@pytest.mark.parametrize("at", [50, 1000])
def test_correntropy_shrugs_off_a_huge_outlier(kind, series, at):
    block, x = getattr(blocks, f"{kind}Predictor")(criterion="mcc"), series[:1500].copy()
    clean = relative_error(block(x).error[-300:], x)
    x[at] = 1e12
    assert relative_error(block(x).error[-300:], series) < 1.5 * clean


@pytest.mark.parametrize("kind", ["KLMS", "KNLMS", "KAP", "KRLS", "SlidingKRLS", "KRLST"])
def test_a_full_dictionary_learns_a_new_region(kind, rng):
    x = np.r_[rng.uniform(0, 10, 1000), rng.uniform(20, 25, 3000)]
    block = getattr(blocks, f"{kind}Filter")(length=1, kernel_size=0.7, budget=24)
    stream = block.stream()
    stream(x[:1000], np.sin(x[:1000]))
    assert stream.report["centres"] >= (24 if kind in ("KLMS", "KRLST") else 12)
    error = stream.finish(x[1000:], np.sin(x[1000:])).error
    assert stream.report["centres"] <= 24
    assert relative_error(error[-500:], np.sin(x)) < 0.02


@pytest.mark.parametrize("kind", ["KLMS", "KNLMS", "KAP", "KRLS"])
def test_stale_centres_make_room(kind, rng):
    x = np.r_[rng.uniform(0, 100, 1000), rng.uniform(200, 205, 3000)]
    block = getattr(blocks, f"{kind}Filter")(length=1, kernel_size=0.7, budget=24)
    assert relative_error(block(x, np.sin(x)).error[-500:], np.sin(x)) < 0.02


def test_channels_of_different_scale_count_alike(rng):
    x = rng.uniform(-1, 1, (3000, 2))
    desired = x[:, 0] * x[:, 1]
    error = KLMSFilter(length=1)(x * [1e-3, 1e3], desired).error
    assert relative_error(error[-500:], desired) < 0.01


def test_tracker_variance_matches_its_errors(series):
    error, variance = KRLSTPredictor()(series, outputs=["error", "variance"])
    assert 0.5 < np.mean(error[500:] ** 2 / variance[500:]) < 2


@pytest.mark.parametrize("horizon", [1, 3])
def test_forecast_is_the_frozen_model_fed_its_own_output(predictor, series, horizon):
    block = predictor.replace(horizon=horizon, forecast_length=20)
    forecast = block(series[:500], outputs=["forecast"])
    fed = block.replace(train_for=500)(np.r_[series[:500], forecast]).prediction
    np.testing.assert_allclose(fed[500:], forecast, atol=1e-12)


def test_forecast_follows_the_chaotic_series():
    x = blocks.MackeyGlassSource(length=2030)()
    ours, linear = (
        relative_error(cls(forecast_length=30)(x[:2000], outputs=["forecast"]) - x[2000:], x)
        for cls in (KRLSTPredictor, blocks.LinearPredictor)
    )
    assert ours < 0.02 < linear


def test_freezing_live_equals_train_for(series):
    stream = KLMSPredictor().stream()
    first = stream(series[:700]).prediction
    weights = stream.state.weights.copy()
    stream.set(frozen=True)
    both = np.r_[first, stream.finish(series[700:]).prediction]
    np.testing.assert_array_equal(stream.state.weights, weights)
    np.testing.assert_array_equal(both, KLMSPredictor(train_for=700)(series).prediction)


@pytest.mark.parametrize("frozen", [True, False])
def test_saved_model_carries_on_exactly(predictor, series, tmp_path, frozen):
    predictor.replace(save_to=tmp_path / "model.npz")(series[:600])
    loaded = predictor.replace(load_from=tmp_path / "model.npz", frozen=frozen)
    unbroken = predictor.replace(train_for=600 if frozen else None)(series[:900]).prediction
    np.testing.assert_array_equal(loaded(series[590:900], seed=5).prediction[10:], unbroken[600:])


def test_double_precision_model_runs_on_single_precision(series, tmp_path):
    KLMSPredictor(save_to=tmp_path / "model.npz")(series)
    block = KLMSPredictor(load_from=tmp_path / "model.npz", frozen=True)
    np.testing.assert_allclose(block(series.astype("f"))[0], block(series)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"horizon": 2}, "horizon 1"),
        ({"order": 5}, "other settings"),
        ({"budget": 64}, "other settings"),
        ({"budget": 993}, "must hold the model's 1000 centres"),
        ({"kernel_size": 3}, "kernel_size: differs"),
        ({"offset": 3}, "offset: differs"),
    ],
)
def test_model_for_other_settings_is_refused(series, tmp_path, changes, message):
    KLMSPredictor(save_to=tmp_path / "model.npz")(series)
    with pytest.raises(CorrflowError, match=message):
        KLMSPredictor(load_from=tmp_path / "model.npz", **changes)(series)


@pytest.mark.parametrize(
    ("settings", "length", "outputs"),
    [
        ({"train_for": 12}, 500, None),
        ({"frozen": True}, 500, None),
        ({"frozen": True, "kernel_size": 1, "offset": 0}, 500, None),
        ({}, 15, ["forecast"]),
        ({}, 5, ["forecast"]),
    ],
)
def test_too_little_training_is_named(series, settings, length, outputs):
    with pytest.raises(CorrflowError, match="too short"):
        KLMSPredictor(**settings)(series[:length], outputs=outputs)


def test_training_shorter_than_the_warm_up_is_used(series):
    assert relative_error(KRLSPredictor(train_for=90)(series).error[90:], series) < 0.3


def test_signal_that_ends_in_the_warm_up_is_pointed_out(series):
    with pytest.warns(UserWarning, match="Lower warm_up"):
        KLMSPredictor()(series[:80])


def test_divergence_names_the_setting(series):
    with pytest.raises(CorrflowError, match=r"at sample \d+: diverged. Lower step_size"):
        KLMSPredictor(step_size=1.99, criterion="mee")(np.tile(series, 30))


def test_oversized_dictionary_is_refused():
    with pytest.raises(CorrflowError, match="budget: can be at most"):
        KLMSPredictor(order=4000, budget=10**6)(np.zeros(10))


def test_freezing_in_a_silent_lead_in_is_pointed_out(series):
    with pytest.warns(UserWarning, match="only a constant"):
        KLMSPredictor(train_for=200)(np.r_[np.zeros(300), series])


def test_each_channel_has_a_predictor_of_its_own(series):
    channels, ports = np.column_stack([series, 5 * series[::-1]]), ["prediction", "forecast"]
    together = KLMSPredictor()(channels, outputs=ports)
    for ours, alone in zip(together, KLMSPredictor()(channels[:, 1], outputs=ports), strict=True):
        np.testing.assert_array_equal(ours[:, 1], alone)


def test_example_on_the_santa_fe_laser(data, tmp_path):
    graph = Flowgraph.load(examples()["kernel-prediction"])
    graph.set("recording", str(data / "series" / "santafe.dat"))
    x = np.loadtxt(data / "series" / "santafe.dat")
    score = blocks.ForecastScore(skip=200)
    rivals = [
        score(cls()(x).prediction, x) for cls in (blocks.KLMSPredictor, blocks.LinearPredictor)
    ]
    errors = [graph.run(out=tmp_path)["krls_score.mse"], *(rival["mse"] for rival in rivals)]
    assert rivals[1]["skill_db"] > 3
    assert all(2 * better < worse for better, worse in itertools.pairwise(errors))
    assert len((tmp_path / "forecast.csv").read_text().splitlines()) == 101
