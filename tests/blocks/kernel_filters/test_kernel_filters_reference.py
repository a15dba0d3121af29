"""The kernel filters against KAFBOX, closed forms and the published figures."""

from pathlib import Path

import numpy as np
import pytest
from reference import kernel_filters as in_numpy

from corrflow import blocks

KAFBOX = Path(__file__).parents[2] / "reference" / "kafbox"
SERIES = np.loadtxt(KAFBOX / "series.csv", skiprows=1)
PREDICTIONS = np.genfromtxt(KAFBOX / "predictions.csv", delimiter=",", names=True)
SIZE = 0.5**0.5
FEATURES = np.loadtxt(KAFBOX / "features.csv", delimiter=",") * [*[SIZE] * 7, 1]
AS_PRINTED = {"kernel_size": SIZE, "offset": 0}
PROJECTION = {"step_size": 0.5, "coherence": 0.95, "regularization": 0.01}

# Our block and settings, KAFBOX's final number of centres, and the same filter in NumPy.
CASES = {
    "klms": ("KLMS", {"quantization": 0}, 1000, in_numpy.klms, ()),
    "qklms": ("KLMS", {"quantization": 0.2 / SIZE}, 224, in_numpy.klms, (0.2, 0.2 / SIZE)),
    "knlms": ("KNLMS", PROJECTION, 168, in_numpy.affine_projection, (0.5, 0.95, 0.01, 1)),
    "kap": ("KAP", PROJECTION, 168, in_numpy.affine_projection, (0.5, 0.95, 0.01, 5)),
    "krls": ("KRLS", {"threshold": 0.001}, 147, in_numpy.krls, (0.001,)),
    "swkrls": ("SlidingKRLS", {"budget": 100}, 100, in_numpy.sliding_krls, (100, 0.01)),
    "krlst": (
        "KRLST",
        {"budget": 50, "forgetting": 0.999},
        50,
        in_numpy.krls_tracker,
        (50, 0.999, 0.01),
    ),
    "rffklms": (
        "RandomFeature",
        {"budget": 100, "features": FEATURES},
        None,
        in_numpy.random_features,
        (FEATURES,),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_predictor_filter_and_numpy_match_kafbox(name):
    kind, settings, centres, function, arguments = CASES[name]
    stream = getattr(blocks, f"{kind}Predictor")(order=7, **AS_PRINTED, **settings).stream()
    as_filter = getattr(blocks, f"{kind}Filter")(length=7, **AS_PRINTED, **settings)
    points, targets = in_numpy.embed(SERIES, 7)
    for predictions in (
        stream.finish(SERIES).prediction[7:],
        as_filter(SERIES[:-1], SERIES[1:]).output[6:],
        function(points / SIZE, targets, *arguments),
    ):
        assert abs(predictions - PREDICTIONS[name]).max() < (1e-6 if "rls" in name else 1e-9)
    assert stream.report.get("centres") == centres


@pytest.mark.parametrize("name", CASES)
def test_single_precision_agrees(name):
    kind, settings, *_ = CASES[name]
    block = getattr(blocks, f"{kind}Predictor")(order=7, **AS_PRINTED, **settings)
    assert abs(block(SERIES.astype("f")).prediction[7:] - PREDICTIONS[name]).max() < 2e-5


@pytest.mark.parametrize("criterion", ["mcc", "mee"])
def test_robust_criteria_match_numpy(criterion, rng):
    x = SERIES + 0.05 * rng.standard_t(4, len(SERIES))
    points, targets = in_numpy.embed(x, 7)
    block = blocks.KLMSPredictor(order=7, criterion=criterion, quantization=0.5, **AS_PRINTED)
    expected = in_numpy.klms(points / SIZE, targets, 0.2, 0.5, criterion)
    np.testing.assert_allclose(block(x).prediction[7:], expected, atol=1e-5)


def test_mackey_glass_source_matches_an_independent_integration():
    # Chaos amplifies the rounding, so only the start can agree.
    x = blocks.MackeyGlassSource(length=60)()
    np.testing.assert_allclose(x - 0.9, SERIES[:60], atol=1e-5)


def test_mackey_glass_settles_at_one_with_a_short_delay():
    np.testing.assert_allclose(blocks.MackeyGlassSource(length=5, delay=2)(), 1)


def test_tracker_without_forgetting_is_a_gaussian_process(rng):
    x = rng.uniform(-3, 3, (61, 2))
    y = np.sin(x[:, 0]) * x[:, 1] + 0.1 * rng.standard_normal(61)
    block = blocks.KRLSTFilter(length=1, kernel_size=1, offset=0, forgetting=1, regularization=0.05)
    output, variance = block(x, y, outputs=["output", "variance"])
    gram = np.exp(-((x[:, None] - x) ** 2).sum(2) / 2)
    inverse, row = np.linalg.inv(gram[:60, :60] + 0.05 * np.eye(60)), gram[60, :60]
    power = y[:60] @ inverse @ y[:60] / 60
    assert output[60] == pytest.approx(row @ inverse @ y[:60], rel=1e-3)
    assert variance[60] == pytest.approx(power * (1.05 - row @ inverse @ row), rel=1e-3)


def test_sliding_window_stays_exact_through_a_long_run(rng):
    x = blocks.MackeyGlassSource(length=100_000)() + 0.01 * rng.standard_normal(100_000)
    block = blocks.SlidingKRLSPredictor(order=7, budget=30, **AS_PRINTED)
    points, targets = (part[-31:] for part in in_numpy.embed(x, 7))
    gram = np.exp(-((points[:, None] - points) ** 2).sum(2))
    expected = gram[30, :30] @ np.linalg.solve(gram[:30, :30] + 0.01 * np.eye(30), targets[:30])
    assert block(x).prediction[-1] == pytest.approx(expected, abs=1e-9)


def test_linear_predictor_is_least_squares():
    points, targets = in_numpy.embed(SERIES + 5, 10)
    design = np.column_stack([points, np.ones(len(points))])
    expected = design[-1] @ np.linalg.lstsq(design[:-1], targets[:-1])[0]
    assert blocks.LinearPredictor()(SERIES + 5).prediction[-1] == pytest.approx(expected, abs=1e-4)


def mackey_glass_error(block, impulses):
    """Test MSE over ten runs: order 10, 500 training and 200 test samples, noise of 0.04."""
    clean, errors = blocks.MackeyGlassSource(length=4000)(), []
    for seed in range(10):
        random = np.random.default_rng(seed)
        x = clean[300 * seed :][:710] + 0.04 * random.standard_normal(710)
        desired = x[1:] + (random.random(709) < impulses) * random.standard_normal(709)
        output = block.replace(length=10, train_for=509)(x[:-1], desired).output
        errors.append(np.mean((output[509:] - x[510:]) ** 2))
    return np.mean(errors)


@pytest.mark.parametrize(
    ("kind", "settings", "impulses", "limit"),
    [
        ("KLMS", {}, 0, 0.0065),
        ("KLMS", {"quantization": 0}, 0, 0.0065),
        ("KLMS", {"quantization": 0.5}, 0, 0.0065),
        ("KLMS", {"criterion": "mcc"}, 0, 0.007),
        ("KLMS", {"criterion": "mcc"}, 0.05, 0.007),
        ("KLMS", {"criterion": "mee"}, 0, 0.007),
        ("KLMS", {"criterion": "mee"}, 0.05, 0.007),
        ("RandomFeature", {"criterion": "mcc"}, 0.05, 0.0075),
        ("KNLMS", {"criterion": "mcc"}, 0.05, 0.01),
        ("KAP", {"criterion": "mcc"}, 0.05, 0.01),
        ("KRLS", {}, 0, 0.005),
        ("KRLS", {"criterion": "mcc"}, 0.05, 0.005),
        ("SlidingKRLS", {"criterion": "mcc"}, 0.05, 0.005),
        ("KRLST", {"criterion": "mcc"}, 0.05, 0.005),
    ],
)
def test_mackey_glass_figures(kind, settings, impulses, limit):
    assert mackey_glass_error(getattr(blocks, f"{kind}Filter")(**settings), impulses) <= limit


@pytest.mark.parametrize(("kind", "decibels"), [("KLMS", 6), ("KRLS", 10), ("KRLST", 12)])
def test_santa_fe_laser_beats_linear_prediction(kind, decibels, data):
    x = np.loadtxt(data / "series" / "santafe.dat")
    linear, ours = (
        np.mean(block(x).error[1000:] ** 2)
        for block in (blocks.LinearPredictor(), getattr(blocks, f"{kind}Predictor")())
    )
    assert 10 * np.log10(linear / ours) > decibels
